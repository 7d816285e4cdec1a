/* lw_argsort_strings. */
#include "draw.h"
#include "lanewise/string_sort.h"

#include <inttypes.h>

typedef struct parameters {
    lw_string_sort_options options;
    int64_t count;
    array *data;
    array *offsets;
    array *indices;
} parameters;

typedef struct text {
    const uint8_t *bytes;
    int64_t length;
    int64_t position;
} text;

static int compare_texts(const void *left, const void *right, void *descending) {
    const text *a = left;
    const text *b = right;
    int order = memcmp(a->bytes, b->bytes, (size_t)least(a->length, b->length));
    if (order == 0) {
        order = (a->length > b->length) - (a->length < b->length);
    }
    if (order == 0) {
        return (a->position > b->position) - (a->position < b->position);
    }
    return (order < 0) == *(bool *)descending ? 1 : -1;
}

static int64_t offset_at(const parameters *p, int64_t i) {
    return load(p->offsets->type, p->offsets->values, i).i;
}

static void oracle(trial *t) {
    parameters *p = t->parameters;
    const int64_t count = excused(t) ? 0 : p->count;
    const bool arrow = p->options.terminator < 0;
    text *texts = allocate((size_t)count * sizeof *texts);
    for (int64_t i = 0; i < count; i++) {
        const uint8_t *bytes = (const uint8_t *)p->data->values + offset_at(p, i);
        const int64_t room = (arrow ? offset_at(p, i + 1) : length_of(p->data)) - offset_at(p, i);
        const uint8_t *end = arrow ? NULL : memchr(bytes, p->options.terminator, (size_t)room);
        texts[i] = (text){bytes, end != NULL ? end - bytes : room, i};
    }
    qsort_r(texts, (size_t)count, sizeof *texts, compare_texts, &p->options.descending);
    for (int64_t i = 0; i < count; i++) {
        store_bits(p->indices->type, p->indices->values, i, texts[i].position);
    }
    free(texts);
}

/* Each string starts with some or all of an earlier one, which gives repeats, prefixes and tries of
 * every shape. The bytes are few and include 0 and 255, or are any. */
static void draw_texts(trial *t, int64_t usual_length) {
    static const uint8_t few_bytes[] = {0, 255, 1, 'a', 128, 127};
    const parameters *p = t->parameters;
    uint8_t *data = p->data->values;
    const int64_t alphabet = 1 + draw_below(t, COUNT_OF(few_bytes) + 2);
    const int64_t models = draw_size(t, p->count);
    const int64_t whole_one_in = draw_size(t, 8);
    const int64_t shortest = one_in(t, 2) ? 0 : usual_length - draw_below(t, 2);
    note(t, " alphabet=%" PRId64 " models=%" PRId64, alphabet, models);
    draw_bytes(t, p->data);
    int64_t end = draw_below(t, 3);
    for (int64_t i = 0; i < p->count; i++) {
        store_bits(p->offsets->type, p->offsets->values, i, end);
        const int64_t length = shortest + random_below(&t->data, usual_length - shortest + 1);
        const int64_t model = offset_at(p, random_below(&t->data, least(i, models)));
        const int64_t copied =
            random_below(&t->data, whole_one_in) == 0 ? length : random_below(&t->data, length + 1);
        for (int64_t j = 0; j < length; j++) {
            if (j < copied && model + j < end) {
                data[end + j] = data[model + j];
            } else if (alphabet <= COUNT_OF(few_bytes)) {
                data[end + j] = few_bytes[data[end + j] % alphabet];
            }
        }
        end += length;
        if (p->options.terminator >= 0 && i < p->count - 1) {
            data[end++] = (uint8_t)p->options.terminator;
        }
    }
    if (p->options.terminator < 0) {
        store_bits(p->offsets->type, p->offsets->values, p->count, end);
    }
}

static void spoil_offset(trial *t) {
    const parameters *p = t->parameters;
    const int64_t place = random_place(t, length_of(p->offsets));
    const bool may_go_back = p->options.terminator < 0 && place > 0;
    const int64_t bad[] = {-1, length_of(p->data) + 1, INT32_MAX, INT64_MIN + INT32_MAX,
                           may_go_back ? offset_at(p, place - 1) - 1 : -2};
    const int64_t offset = bad[draw_below(t, COUNT_OF(bad))];
    store_bits(p->offsets->type, p->offsets->values, place, offset);
    t->bad_array = "offsets";
    note(t, " offsets[%" PRId64 "]=%" PRId64, place, offset);
}

static void draw_strings(trial *t) {
    static const int terminators[] = {0, '\n', 255};
    parameters *p = t->parameters;
    lw_string_sort_options_init(&p->options);
    p->options.descending = draw_flag(t, "descending", 3);
    p->options.terminator = one_in(t, 3) ? terminators[draw_below(t, COUNT_OF(terminators))] : -1;
    const int64_t length = 1 + draw_size(t, one_in(t, 4) ? 3000 : 40);
    p->count = (t->count * 4 + length + 15) / (length + 16);
    note(t, " count=%" PRId64 " length=%" PRId64 " terminator=%d", p->count, length,
         p->options.terminator);
    p->data = add_input(t, "data", LW_U8, p->count * (length + 1) + 2);
    p->offsets =
        add_input(t, "offsets", draw_index_type(t), p->count + (p->options.terminator < 0));
    p->indices = add_output(t, "indices", draw_index_type(t), p->count);
    draw_texts(t, length);
    /* Terminated strings may overlap, come in any order, and start at the very end. */
    const bool scattered = p->options.terminator >= 0 && draw_flag(t, "scattered", 3);
    for (int64_t i = 0; scattered && i < p->count; i += 2) {
        const int64_t offset = length_of(p->data) - random_below(&t->data, 1 + i * (length + 1));
        store_bits(p->offsets->type, p->offsets->values, i, offset);
    }
    if (unusually(t, 10) && p->count > 0) {
        spoil_offset(t);
    }
}

static lw_status call_strings(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    return lw_argsort_strings(context, p->data->memory, length_of(p->data), p->offsets->type,
                              p->offsets->memory, p->count, p->indices->type, p->indices->memory,
                              &p->options);
}

const operation argsort_strings = {
    "argsort_strings", sizeof(parameters), draw_strings, call_strings, oracle, 1};

static void repeats_and_empty(const session *on) {
    const int32_t offsets[] = {0, 1, 2, 3, 3, 4};
    const int32_t expected[] = {3, 1, 4, 0, 2};
    int32_t order[5];
    REQUIRE_OK(lw_argsort_strings(on->context, "baba", 4, LW_I32, offsets, 5, LW_I32, order, NULL));
    assert_memory_equal(order, expected, sizeof order);
}

/* The strings end in their places in the order, as three digits of base 256. */
static void sort_after_prefix(const session *on, int64_t count, int64_t prefix) {
    const int64_t prime = 2147483659;
    const int64_t length = prefix + 3;
    trial *t = trial_new(on, "strings with a shared prefix");
    const array *data = add_input(t, "data", LW_U8, count * length);
    const array *offsets = add_input(t, "offsets", LW_I64, count + 1);
    const array *indices = add_output(t, "indices", LW_I64, count);
    memset(data->values, 'x', data->bytes);
    for (int64_t i = 0; i <= count; i++) {
        store_bits(LW_I64, offsets->values, i, i * length);
    }
    for (int64_t i = 0; i < count; i++) {
        const int64_t place = (i + 1) * prime % count;
        for (int digit = 0; digit < 3; digit++) {
            store_bits(LW_U8, data->values, (i + 1) * length - 1 - digit, place >> 8 * digit);
        }
        store_bits(LW_I64, indices->values, place, i);
    }
    trial_place(t);
    trial_check(t, on->context,
                lw_argsort_strings(on->context, data->memory, count * length, LW_I64,
                                   offsets->memory, count, LW_I64, indices->memory, NULL));
    trial_free(t);
}

static void shared_prefixes(const session *on) {
    static const int64_t counts[] = {
        [SMALL] = 5000, [NORMAL] = 70000, [LARGE] = 1000000, [HUGE_ARRAYS] = 1000000};
    sort_after_prefix(on, counts[on->tier], 1000);
    sort_after_prefix(on, 3, 10 * counts[on->tier]);
}

static void bad_arguments(const session *on) {
    lw_context *context = on->context;
    const int64_t in[3] = {0};
    int64_t out[2];
    lw_string_sort_options options;
    lw_string_sort_options_init(&options);
    options.terminator = 256;
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "terminator",
                    lw_argsort_strings(context, "", 0, LW_I64, in, 2, LW_I64, out, &options));
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "bytes",
                    lw_argsort_strings(context, "", -1, LW_I64, in, 2, LW_I64, out, NULL));
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "count",
                    lw_argsort_strings(context, "", 0, LW_I64, in, -1, LW_I64, out, NULL));
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "offset_type",
                    lw_argsort_strings(context, "", 0, LW_U16, in, 2, LW_I64, out, NULL));
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "index_type",
                    lw_argsort_strings(context, "", 0, LW_I64, in, 2, LW_F64, out, NULL));
}

const test string_tests[] = {{"known.strings", repeats_and_empty, EVERYWHERE},
                             {"known.strings_shared_prefix", shared_prefixes, EACH_BACK_END},
                             {"strings.arguments", bad_arguments, EACH_BACK_END},
                             {0}};
