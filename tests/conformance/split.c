/* lw_multisplit and lw_multisplit_pairs, and the arguments that they and their kin refuse. */
#include "lanewise/split.h"
#include "lanewise/segmented_sort.h"
#include "lanewise/top_k.h"
#include "sort_order.h"

#include <inttypes.h>

#define REFUSED(words, call) REQUIRE_FAILURE(LW_ERROR_ARGUMENT, words, call)

enum { MOST_BUCKET_BITS = 15 };

typedef struct parameters {
    lw_mapper mapper;
    lw_sort_options ascending;
    int64_t buckets;
    int64_t value_size;
    array *keys;
    array *values;
    array *table; /* the ids or the splitters */
    array *split_keys;
    array *split_values;
    array *offsets;
} parameters;

static void draw_ids(trial *t) {
    parameters *p = t->parameters;
    const lw_type type = (lw_type)draw_below(t, LW_F32);
    const uint64_t highest = low_bits(width_of(type) - is_signed(type));
    const int64_t reach = (uint64_t)p->buckets <= highest ? p->buckets : (int64_t)highest + 1;
    const int64_t used = one_in(t, 3) ? draw_size(t, reach) : reach;
    note(t, " ids=%s", lw_type_name(type));
    p->mapper = lw_by_ids(type, NULL);
    p->table = add_input(t, "ids", type, t->count);
    for (int64_t i = 0; i < t->count; i++) {
        store_bits(type, p->table->values, i, reach - 1 - random_below(&t->data, used));
    }
    const uint64_t bad[] = {p->buckets, UINT64_MAX, (uint64_t)1 << (width_of(type) - 1)};
    const uint64_t id = bad[draw_below(t, COUNT_OF(bad))] & low_bits(width_of(type));
    if (unusually(t, 6) && t->count > 0 && id >= (uint64_t)reach) {
        store_bits(type, p->table->values, random_place(t, t->count), id);
        t->bad_array = "ids";
    }
}

/* Most splitters are keys, so that there are ties. */
static void draw_splitters(trial *t) {
    parameters *p = t->parameters;
    const lw_type type = p->keys->type;
    const int64_t count = p->buckets - 1;
    note(t, " splitters");
    p->mapper = lw_by_splitters(NULL);
    p->table = add_input(t, "splitters", type, count);
    array drawn = *p->table;
    drawn.values = allocate(drawn.bytes);
    for (int64_t i = 0; i < count; i++) {
        const bool is_key = t->count > 0 && i % 4 != 3;
        store_bits(type, drawn.values, i,
                   is_key ? load_bits(type, p->keys->values, random_below(&t->data, t->count))
                          : random_bits(&t->data));
    }
    ranked *order = order_of_keys(&drawn, &p->ascending);
    const bool spoilt = unusually(t, 6) && count > 0 && order[0].rank != order[count - 1].rank;
    for (int64_t i = 0; i < count; i++) {
        expect_item(p->table, i, &drawn, order[(i + spoilt) % count].position, width_of(type) / 8);
    }
    t->bad_array = spoilt ? "splitters" : NULL;
    free(order);
    free(drawn.values);
}

static void draw_mapper(trial *t) {
    parameters *p = t->parameters;
    const lw_type type = p->keys->type;
    const int64_t kind = draw_below(t, is_float(type) ? 3 : 5);
    if (kind == 0) {
        draw_ids(t);
    } else if (kind == 1) {
        draw_splitters(t);
    } else if (kind == 2) {
        const double scale = ldexp(1, (int)draw_below(t, is_float(type) ? 4 : width_of(type) + 1));
        const double lower = one_in(t, 2) ? 0 : -scale * random_fraction(&t->choices);
        p->mapper = lw_by_ranges(lower, lower + scale);
        note(t, " ranges=%.17g..%.17g", p->mapper.lower, p->mapper.upper);
    } else if (kind == 3) {
        const int bits =
            (int)least(ilogb((double)p->buckets), least(width_of(type), MOST_BUCKET_BITS));
        p->buckets = (int64_t)1 << bits;
        p->mapper = lw_by_bits(width_of(type) - bits -
                               (one_in(t, 3) ? 0 : (int)draw_below(t, width_of(type) - bits + 1)));
        note(t, " begin_bit=%d", p->mapper.begin_bit);
    } else {
        p->mapper = lw_by_modulo();
        note(t, " modulo");
    }
}

static void draw_split(trial *t) {
    parameters *p = t->parameters;
    lw_sort_options_init(&p->ascending);
    p->keys = add_input(t, "keys", draw_type(t), t->count);
    draw_elements(t, p->keys);
    p->buckets = 1 + draw_size(t, one_in(t, 2) ? 300 : 1 << MOST_BUCKET_BITS) - unusually(t, 3);
    draw_mapper(t);
    note(t, " count=%" PRId64 " buckets=%" PRId64, t->count, p->buckets);
    p->split_keys = add_output(t, "split_keys", p->keys->type, t->count);
    p->offsets = add_output(t, "offsets", LW_I64, p->buckets + 1);
    if (one_in(t, 2)) {
        p->values = draw_values(t, t->count, &p->value_size);
        p->split_values = add_output(t, "split_values", LW_U8, length_of(p->values));
    }
}

static lw_status call_split(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    lw_mapper mapper = p->mapper;
    mapper.array = memory_of(p->table);
    if (p->values == NULL) {
        return lw_multisplit(context, p->keys->type, p->keys->memory, t->count, mapper, p->buckets,
                             p->split_keys->memory, p->offsets->memory);
    }
    return lw_multisplit_pairs(context, p->keys->type, p->keys->memory, (size_t)p->value_size,
                               p->values->memory, t->count, mapper, p->buckets,
                               p->split_keys->memory, p->split_values->memory, p->offsets->memory);
}

static bool reaches_bucket(const parameters *p, int64_t i, int64_t bucket) {
    if (p->mapper.kind == LW_BY_SPLITTERS) {
        return rank_of_key(p->table, &p->ascending, bucket - 1) <=
               rank_of_key(p->keys, &p->ascending, i);
    }
    const double width = (p->mapper.upper - p->mapper.lower) / (double)p->buckets;
    const double key = to_double(p->keys->type, load(p->keys->type, p->keys->values, i));
    return isnan(key) || key >= p->mapper.lower + (double)bucket * width;
}

static int64_t bucket_of(const parameters *p, int64_t i) {
    const number key = load(p->keys->type, p->keys->values, i);
    if (p->mapper.kind == LW_BY_IDS) {
        return load(p->table->type, p->table->values, i).i;
    }
    if (p->mapper.kind == LW_BY_BITS) {
        return p->buckets == 1 ? 0 : (int64_t)((key.u >> p->mapper.begin_bit) % p->buckets);
    }
    if (p->mapper.kind == LW_BY_MODULO) {
        return is_signed(p->keys->type) ? (key.i % p->buckets + p->buckets) % p->buckets
                                        : (int64_t)(key.u % p->buckets);
    }
    int64_t bucket = 0;
    for (int64_t step = 1 << MOST_BUCKET_BITS; step > 0; step /= 2) {
        bucket += bucket + step < p->buckets && reaches_bucket(p, i, bucket + step) ? step : 0;
    }
    return bucket;
}

static void split_oracle(trial *t) {
    const parameters *p = t->parameters;
    if (excused(t)) {
        return;
    }
    ranked *order = allocate((size_t)t->count * sizeof *order);
    for (int64_t i = 0; i < t->count; i++) {
        order[i] = (ranked){bucket_of(p, i), i};
    }
    order = sort_by_rank(order, t->count, MOST_BUCKET_BITS + 1);
    int64_t i = 0;
    for (int64_t bucket = 0; bucket <= p->buckets; bucket++) {
        store_bits(LW_I64, p->offsets->values, bucket, i);
        for (; i < t->count && order[i].rank == (uint64_t)bucket; i++) {
            expect_item(p->split_keys, i, p->keys, order[i].position, width_of(p->keys->type) / 8);
            if (p->values != NULL) {
                expect_item(p->split_values, i, p->values, order[i].position, p->value_size);
            }
        }
    }
    free(order);
}

const operation multisplit = {"multisplit", sizeof(parameters), draw_split,
                              call_split,   split_oracle,       2};

static void refusals(const session *on) {
    lw_context *context = on->context;
    const int32_t keys[4] = {0};
    int32_t output[4];
    int64_t offsets[9];
    const struct {
        const char *words;
        lw_type type;
        lw_mapper mapper;
        int64_t buckets;
    } cases[] = {
        {"buckets", LW_I32, lw_by_modulo(), 0},
        {"buckets", LW_I32, lw_by_modulo(), LW_MAX_BINS + 1},
        {"power of two", LW_I32, lw_by_bits(0), 6},
        {"power of two", LW_U8, lw_by_bits(0), 512},
        {"begin_bit", LW_I32, lw_by_bits(30), 8},
        {"begin_bit", LW_I32, lw_by_bits(-1), 8},
        {"integers", LW_F32, lw_by_bits(0), 8},
        {"integers", LW_F32, lw_by_modulo(), 8},
        {"id_type", LW_I32, lw_by_ids(LW_F32, keys), 8},
        {"lower", LW_I32, lw_by_ranges(1, 1), 8},
        {"lower", LW_I32, lw_by_ranges(0, INFINITY), 8},
        {"mapper", LW_I32, {.kind = (lw_mapper_kind)(LW_BY_SPLITTERS + 1)}, 8},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        REFUSED(cases[i].words, lw_multisplit(context, cases[i].type, keys, 4, cases[i].mapper,
                                              cases[i].buckets, output, offsets));
    }
    REFUSED("apart", lw_multisplit(context, LW_I32, output, 4, lw_by_modulo(), 8, output, offsets));
    REFUSED("k:", lw_top_k(context, LW_I32, keys, lw_rows(2, 2, 2), 3, output, NULL, NULL));
    REFUSED("k:", lw_top_k(context, LW_I32, keys, lw_whole(4), -1, output, NULL, NULL));
    REFUSED("rows",
            lw_top_k(context, LW_I32, keys, lw_segments(4, offsets, 1), 1, output, NULL, NULL));
    REFUSED("index_type", lw_segmented_argsort(context, LW_U8, keys, lw_whole((int64_t)3 << 30),
                                               LW_I32, output, NULL));
}

const test split_tests[] = {{"split.refusals", refusals, EACH_BACK_END}, {0}};
