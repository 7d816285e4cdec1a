/* Bad arguments are refused by name, before anything is written. */
#include "lanewise/compact.h"
#include "lanewise/histogram.h"
#include "lanewise/move.h"
#include "lanewise/reduce.h"
#include "lanewise/scan.h"
#include "lanewise/sort.h"
#include "trial.h"

#define REFUSED(words, call) REQUIRE_FAILURE(LW_ERROR_ARGUMENT, words, call)

enum { FEW = 200 };

static void refused_with(trial *t, array *changed, void *memory, const char *words) {
    void *right = changed->memory;
    changed->memory = memory;
    REFUSED(words, t->operation->call(t, t->on->context));
    REQUIRE(strstr(lw_last_error(), changed->name) != NULL, "\"%s\" does not name %s",
            lw_last_error(), changed->name);
    changed->memory = right;
}

static void refuse_bad_pointers(trial *t) {
    REFUSED("context", t->operation->call(t, NULL));
    for (array *next = t->arrays; next < t->arrays + t->array_count; next++) {
        if (!next->optional) {
            refused_with(t, next, NULL, "NULL");
        }
        if (width_of(next->type) > 8) {
            refused_with(t, next, (char *)next->memory + 1, "aligned");
        }
    }
    trial_check_failed(t, false);
    trial_run(t, t->on->context);
}

static void bad_pointers(const session *on) {
    for_every_operation(on, PLAIN, 6, FEW, refuse_bad_pointers);
}

/* Each output in turn starts in the last element of each other array. */
static void refuse_overlaps(trial *t) {
    const array *end = t->arrays + t->array_count;
    for (array *output = t->arrays; output < end; output++) {
        for (const array *other = t->arrays; other < end && output->is_output; other++) {
            char *last = (char *)other->memory + other->bytes - 1;
            void *right = output->memory;
            if (other != output) {
                output->memory = last - (uintptr_t)last % (width_of(output->type) / 8);
                REFUSED("overlaps", t->operation->call(t, t->on->context));
                output->memory = right;
            }
        }
    }
    trial_check_failed(t, false);
}

static void overlaps(const session *on) {
    for_every_operation(on, PLAIN, 4, FEW, refuse_overlaps);

    lw_context *context = on->context;
    int64_t data[8] = {0};
    int64_t kept = 0;
    lw_scan_options widening;
    lw_scan_options_init(&widening);
    widening.widen = true;
    REFUSED("overlaps", lw_scan(context, LW_SUM, LW_I32, data, lw_whole(4), data, &widening));
    REFUSED("overlaps", lw_compact_nonzero(context, LW_I64, data, 4, data, &kept, NULL));
    REFUSED("overlaps", lw_argsort(context, LW_I64, data, 4, LW_I64, data, NULL));
    REFUSED("overlaps", lw_sort_pairs(context, LW_I64, data, 8, data + 4, 4, data + 4, data, NULL));
}

static void bad_types(const session *on) {
    lw_context *context = on->context;
    const int64_t in[4] = {0};
    const uint8_t flags[4] = {0};
    int64_t out[4];
    int64_t other[4];
    const lw_shape four = lw_whole(4);
    const lw_type bad[] = {(lw_type)TYPE_COUNT, (lw_type)-1};
    for (const lw_type *type = bad; type < bad + COUNT_OF(bad); type++) {
        REFUSED("type", lw_reduce(context, LW_SUM, *type, in, four, out, NULL));
        REFUSED("type", lw_minmax(context, *type, in, four, out, other));
        REFUSED("type", lw_argmin(context, *type, in, four, LW_TIES_FIRST, out));
        REFUSED("type", lw_argmax(context, *type, in, four, LW_TIES_FIRST, out));
        REFUSED("type", lw_reduce_key_value(
                            context, &(lw_key){.op = LW_MIN, .type = *type, .keys = in}, 1, four));
        REFUSED("type", lw_scan(context, LW_SUM, *type, in, four, out, NULL));
        REFUSED("type", lw_compact(context, *type, in, flags, 4, out, other, NULL));
        REFUSED("type", lw_compact_nonzero(context, *type, in, 4, out, other, NULL));
        REFUSED("type", lw_count_nonzero(context, *type, in, 4, out));
        REFUSED("type", lw_fill(context, *type, in, 4, out));
        REFUSED("index_type", lw_gather(context, 1, flags, 4, *type, in, 4, out));
        REFUSED("type", lw_histogram(context, *type, in, 4, 0, 1, 4, out));
        REFUSED("type", lw_bincount(context, *type, in, 4, 4, out));
        REFUSED("type", lw_sort(context, *type, in, 4, out, NULL));
        REFUSED("type", lw_sort_pairs(context, *type, in, 1, flags, 4, out, other, NULL));
        REFUSED("type", lw_argsort(context, *type, in, 4, LW_I64, out, NULL));
        REQUIRE(lw_type_size(*type) == 0 && lw_type_name(*type) == NULL, "%d passes for a type",
                *type);
    }
    REFUSED("type", lw_bincount(context, LW_F64, in, 4, 4, out));
    REFUSED("index_type", lw_gather(context, 1, flags, 4, LW_F64, in, 4, out));
    REFUSED("index_type", lw_scatter(context, 1, flags, LW_U16, in, 4, out, 4, NULL));
    REFUSED("index_type", lw_argsort(context, LW_I64, in, 4, LW_F32, out, NULL));
    REFUSED("index_type",
            lw_argsort(context, LW_U8, in, (int64_t)INT32_MAX + 2, LW_I32, out, NULL));
    REFUSED("op", lw_reduce(context, (lw_op)4, LW_I64, in, four, out, NULL));
    REFUSED("op", lw_scan(context, (lw_op)-1, LW_I64, in, four, out, NULL));
    REFUSED("ties", lw_argmin(context, LW_I64, in, four, (lw_ties)3, out));
}

static void bad_sizes(const session *on) {
    lw_context *context = on->context;
    const int64_t in[4] = {0};
    const uint8_t flags[4] = {0};
    int64_t out[4];
    int64_t other[4];
    const int64_t bad[] = {-1, LW_MAX_COUNT + 1, INT64_MAX, INT64_MIN};
    for (const int64_t *count = bad; count < bad + COUNT_OF(bad); count++) {
        REFUSED("shape", lw_reduce(context, LW_SUM, LW_I64, in, lw_whole(*count), out, NULL));
        REFUSED("shape", lw_minmax(context, LW_I64, in, lw_rows(*count, 1, 1), out, other));
        REFUSED("shape",
                lw_argmin(context, LW_I64, in, lw_segments(*count, in, 1), LW_TIES_FIRST, out));
        REFUSED("shape",
                lw_argmax(context, LW_I64, in, lw_segments(4, in, *count), LW_TIES_FIRST, out));
        REFUSED("shape", lw_scan(context, LW_SUM, LW_I64, in, lw_rows(2, 1, *count), out, NULL));
        REFUSED("count", lw_compact(context, LW_I64, in, flags, *count, out, other, NULL));
        REFUSED("count", lw_count_nonzero(context, LW_I64, in, *count, out));
        REFUSED("count", lw_fill(context, LW_I64, in, *count, out));
        REFUSED("input_count", lw_gather(context, 1, flags, *count, LW_I64, in, 4, out));
        REFUSED("output_count", lw_scatter(context, 1, flags, LW_I64, in, 4, out, *count, NULL));
        REFUSED("bins", lw_bincount(context, LW_I64, in, 4, *count, out));
        REFUSED("count", lw_histogram(context, LW_I64, in, *count, 0, 1, 4, out));
        REFUSED("count", lw_sort(context, LW_I64, in, *count, out, NULL));
        REFUSED("count", lw_sort_pairs(context, LW_I64, in, 1, flags, *count, out, other, NULL));
        REFUSED("count", lw_argsort(context, LW_I64, in, *count, LW_I64, out, NULL));
    }
    REFUSED("pitch", lw_reduce(context, LW_SUM, LW_I64, in, lw_rows(2, 2, 1), out, NULL));
    REFUSED("shape", lw_reduce(context, LW_SUM, LW_I64, in, lw_rows(LW_MAX_COUNT, 1, LW_MAX_COUNT),
                               out, NULL));
    REFUSED("shape", lw_scan(context, LW_SUM, LW_I64, in, lw_segments(4, in, 1), out, NULL));
    REFUSED("shape", lw_scan(context, LW_SUM, LW_I64, in, lw_columns(-1, 2, 2), out, NULL));
    REFUSED("shape", lw_minmax(context, LW_I64, in, lw_columns(2, LW_MAX_COUNT, 2), out, other));
    REFUSED("item_size", lw_gather(context, 0, flags, 4, LW_I64, in, 4, out));
    REFUSED("item_size", lw_scatter(context, SIZE_MAX, flags, LW_I64, in, 4, out, 4, NULL));
    REFUSED("value_size", lw_sort_pairs(context, LW_I64, in, 0, flags, 4, out, other, NULL));
    REFUSED("value_size",
            lw_sort_pairs(context, LW_I64, in, LW_MAX_VALUE_SIZE + 1, flags, 0, out, other, NULL));
    REFUSED("bytes", lw_copy(context, in, SIZE_MAX, out));
    REFUSED("value", lw_fill(context, LW_I64, NULL, 4, out));
    REFUSED("bins", lw_histogram(context, LW_I64, in, 4, 0, 1, 0, out));
    REFUSED("bins", lw_histogram(context, LW_I64, in, 4, 1, nextafter(1, 2), 4, out));
    REFUSED("upper", lw_histogram(context, LW_I64, in, 4, 1, 1, 4, out));
    REFUSED("upper", lw_histogram(context, LW_I64, in, 4, 0, INFINITY, 4, out));
    REFUSED("lower", lw_histogram(context, LW_I64, in, 4, NAN, 1, 4, out));
}

static void bad_keys(const session *on) {
    const int64_t in[4] = {0};
    int64_t out[LW_MAX_COLUMNS + 1];
    const lw_shape four = lw_whole(4);
    lw_column columns[LW_MAX_COLUMNS + 1];
    for (int i = 0; i < COUNT_OF(columns); i++) {
        columns[i] = (lw_column){in, sizeof *in, &out[i]};
    }
    lw_key keys[2] = {{.op = LW_MIN,
                       .type = LW_I64,
                       .keys = in,
                       .columns = columns,
                       .column_count = LW_MAX_COLUMNS},
                      {.op = LW_MAX,
                       .type = LW_I64,
                       .keys = in,
                       .columns = columns + LW_MAX_COLUMNS,
                       .column_count = 1}};
    REFUSED("keys", lw_reduce_key_value(on->context, NULL, 1, four));
    REFUSED("key_count", lw_reduce_key_value(on->context, keys, 0, four));
    REFUSED("key_count", lw_reduce_key_value(on->context, keys, LW_MAX_KEYS + 1, four));
    REFUSED("column_count", lw_reduce_key_value(on->context, keys, 2, four));
    columns[0].value_size = 0;
    REFUSED("value_size", lw_reduce_key_value(on->context, keys, 1, four));
    keys[0].columns = NULL;
    REFUSED("columns", lw_reduce_key_value(on->context, keys, 1, four));
    keys[0].op = LW_SUM;
    REFUSED("op", lw_reduce_key_value(on->context, keys, 1, four));
}

static void bad_options(const session *on) {
    lw_context *context = on->context;
    const int64_t in[4] = {0};
    int64_t out[4];
    int64_t kept = 0;
    const lw_shape rows = lw_rows(2, 2, 2);
    REFUSED("options", lw_reduce(context, LW_SUM, LW_I64, in, rows, out, &(lw_reduce_options){0}));
    REFUSED("options", lw_scan(context, LW_SUM, LW_I64, in, rows, out, &(lw_scan_options){0}));
    REFUSED("options",
            lw_compact_nonzero(context, LW_I64, in, 4, out, &kept, &(lw_compact_options){0}));
    REFUSED("options", lw_scatter(context, 8, in, LW_I64, in, 4, out, 4, &(lw_scatter_options){0}));
    REFUSED("options", lw_sort(context, LW_I64, in, 4, out, &(lw_sort_options){.size = SIZE_MAX}));

    lw_scan_options scan;
    lw_scan_options_init(&scan);
    scan.output_pitch = 1;
    REFUSED("output_pitch", lw_scan(context, LW_SUM, LW_I64, in, rows, out, &scan));
    const lw_shape columns = lw_columns(1, 2, 2);
    scan.output_pitch = 2;
    REFUSED("output_pitch", lw_scan(context, LW_SUM, LW_I64, in, columns, out, &scan));
    scan.output_pitch = -1;
    scan.heads = (const uint8_t *)in;
    REFUSED("heads", lw_scan(context, LW_SUM, LW_I64, in, columns, out, &scan));
    lw_compact_options compact;
    lw_compact_options_init(&compact);
    compact.capacity = -2;
    REFUSED("capacity", lw_compact_nonzero(context, LW_I64, in, 4, out, &kept, &compact));
    lw_sort_options sort;
    lw_sort_options_init(&sort);
    sort.end_bit = 33;
    REFUSED("end_bit", lw_sort(context, LW_I32, in, 4, out, &sort));
    REFUSED("bit range", lw_sort(context, LW_F64, in, 4, out, &sort));
    sort.begin_bit = 34;
    REFUSED("begin_bit", lw_sort(context, LW_I64, in, 4, out, &sort));
}

const test argument_tests[] = {{"arguments.pointers", bad_pointers, EACH_BACK_END},
                               {"arguments.overlaps", overlaps, EACH_BACK_END},
                               {"arguments.types", bad_types, EACH_BACK_END},
                               {"arguments.sizes", bad_sizes, EACH_BACK_END},
                               {"arguments.keys", bad_keys, EACH_BACK_END},
                               {"arguments.options", bad_options, EACH_BACK_END},
                               {0}};
