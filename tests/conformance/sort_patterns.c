/* Keys made to send a sort down its rarer paths. The calls and the oracle are those of sort.c. */
#include "sort_order.h"

#include "../../src/sort/host_sample.h"
#include "../../src/sort/sample_place.h"

extern const operation sort, sort_pairs, argsort;

typedef struct key_source {
    lw_type type;
    int width;
    uint64_t sign;
    uint64_t seed; /* the same for all of a case's keys */
    uint64_t state;
    int64_t position;
    int64_t count;
    bool descending;
} key_source;

/* Gives the bits of the next key. */
typedef uint64_t pattern(key_source *from);

static uint64_t one_of_few(key_source *from, int64_t few) {
    return scramble(from->seed + random_below(&from->state, few));
}

/* A sample of the keys is unlikely to meet any of these. */
static bool rarely(key_source *from) {
    return random_below(&from->state, from->count / 4 + 1) == 0;
}

static uint64_t clusters_in_clusters(key_source *from) {
    const int quarter = from->width / 4;
    const int64_t clusters = 1 << from->seed % 10;
    return one_of_few(from, clusters) ^ (one_of_few(from, 5) & low_bits(2 * quarter)) ^
           (random_bits(&from->state) & low_bits(quarter));
}

static uint64_t every_magnitude(key_source *from) {
    const uint64_t bits = random_bits(&from->state) & low_bits(from->width);
    return bits >> random_below(&from->state, from->width);
}

static uint64_t common_among_rare(key_source *from) {
    const bool common = random_below(&from->state, 8) != 0;
    return common ? one_of_few(from, 1 << from->seed % 7) : random_bits(&from->state);
}

/* Too many to count apart. Sometimes one is a large share, and sometimes it is the greatest key. */
static uint64_t many_with_copies(key_source *from) {
    if (random_below(&from->state, 8) < (int64_t)(from->seed % 4)) {
        return from->seed / 4 % 2 == 0 ? one_of_few(from, 1) : UINT64_MAX;
    }
    return one_of_few(from, 30 << from->seed / 8 % 8) & ~(from->sign / 2);
}

/* Most stretches of these have no other key. */
static uint64_t few_and_a_stranger(key_source *from) {
    return rarely(from) ? random_bits(&from->state) : one_of_few(from, 2 + from->seed % 30);
}

/* For floats, the rare key with only its sign set equals the common zero. */
static uint64_t zeros_and_a_rare_sign(key_source *from) {
    if (rarely(from)) {
        return from->sign;
    }
    return random_below(&from->state, 2) == 0 ? 0 : one_of_few(from, 3) & low_bits(from->width - 2);
}

static uint64_t narrow_with_outliers(key_source *from) {
    const uint64_t base = from->seed & low_bits(from->width - 2);
    return rarely(from) ? random_bits(&from->state)
                        : base + random_below(&from->state, 2 << from->seed % 14);
}

/* One descent, on a boundary between threads' pieces if the count allows. */
static uint64_t two_rising_halves(key_source *from) {
    const int64_t half = (from->count + 1) / 2;
    const uint64_t highest = low_bits(from->width - 2);
    return (uint64_t)((__uint128_t)(from->position % half) * highest / (uint64_t)half);
}

/* In order, with ties. Half the cases have one key out of place: where a GPU's first block ends,
 * or just before the last. */
static uint64_t in_order_or_nearly(key_source *from) {
    const int64_t last = from->count - 1;
    const int64_t stray = from->seed / 2 % 2 == 0 ? 6143 : last - 1;
    const int64_t position =
        from->seed % 2 == 0 && from->position == stray ? last + 3 : from->position;
    const int64_t rank = from->descending ? last + 3 - position : position;
    return (uint64_t)(rank / 3) << (from->width - 26);
}

/* Even keys, but for a few lumps that overflow the cells of a fine spread by a little or a lot. */
static uint64_t even_with_lumps(key_source *from) {
    const uint64_t even = random_bits(&from->state) & low_bits(from->width - 2);
    if (random_below(&from->state, from->count) >= 30 << from->seed % 6) {
        return even;
    }
    return (one_of_few(from, 4) & low_bits(from->width - 2)) ^ (even & low_bits(from->width / 4));
}

/* Floats of both signs that lie evenly by value and not by their bits, with rare ones far out. */
static uint64_t bell_of_values(key_source *from) {
    int64_t sum = 0;
    for (int term = 0; term < 3; term++) {
        sum += random_below(&from->state, 1 << 24) - (1 << 23);
    }
    if (from->seed % 2 == 0 && rarely(from)) {
        return random_bits(&from->state) | (from->sign - (from->sign >> 7));
    }
    const union {
        float single;
        double real;
        uint64_t bits;
    } as_single = {.single = (float)sum / 1000}, as_real = {.real = (double)sum / 1000};
    return from->type == LW_F32   ? as_single.bits
           : from->type == LW_F64 ? as_real.bits
                                  : (uint64_t)sum;
}

/* A GPU's sample sees keys spread widely, while most are close together. */
static uint64_t close_where_unsampled(key_source *from) {
    const uint32_t position = (uint32_t)from->position;
    const uint64_t bits = random_bits(&from->state);
    return lwi_place_in(position / LWI_SAMPLE_GRAIN, LWI_SAMPLE_GRAIN) == position
               ? bits
               : from->seed ^ (bits & low_bits(from->width / 3));
}

/* Whether a CPU's sample of that many keys takes this one. */
static bool is_sampled(const key_source *from, int64_t samples) {
    const int64_t stretch = from->count / samples;
    return stretch > 0 && lwi_sampled_place(from->position / stretch, stretch) == from->position;
}

/* The large sample that sets a CPU's scale sees a narrow range. The small one that then judges the
 * scale sees keys far outside it. */
static uint64_t far_where_sampled_again(key_source *from) {
    const uint64_t bits = random_bits(&from->state);
    const uint64_t middle = from->sign / 2;
    return is_sampled(from, 64) && !is_sampled(from, 1024)
               ? bits
               : middle + (bits & low_bits(from->width * 5 / 8)) * 5 / 8;
}

/* Floats that strain a scale by value: denormals, or a range that overflows, or one that only seems
 * small. Rare ones are infinite or NaN. */
static uint64_t extreme_floats(key_source *from) {
    const int fraction_bits = from->width == 64 ? 52 : from->width * 23 / 32;
    const uint64_t infinity = (from->sign - 1) & ~low_bits(fraction_bits);
    const uint64_t bits = random_bits(&from->state);
    const uint64_t sign = from->seed % 2 == 0 ? bits & from->sign : 0;
    if (from->seed / 2 % 2 == 0 && rarely(from)) {
        return sign | infinity | (bits & from->seed / 4 % 2);
    }
    const uint64_t small = bits & low_bits(fraction_bits + (int)(from->seed / 8 % 4));
    switch (from->seed / 32 % 3) {
    case 0:
        return sign | small;
    case 1:
        return sign | (infinity - 1 - small);
    default:
        return sign | (rarely(from) ? infinity - 1 : small);
    }
}

/* For 64-bit types, keys that fit 32 bits: an end of that range, and many copies of some. */
static uint64_t half_width(key_source *from) {
    const int kind = (int)random_below(&from->state, 16);
    const uint32_t word = kind == 0   ? (from->type == LW_I64 ? 1U << 31 : UINT32_MAX)
                          : kind == 1 ? (uint32_t)one_of_few(from, 3)
                                      : (uint32_t)random_bits(&from->state);
    return from->type == LW_I64 ? (uint64_t)(int64_t)(int32_t)word : word;
}

static uint64_t half_width_but_one(key_source *from) {
    const uint64_t key = half_width(from);
    return from->position == from->count / 3 ? key ^ (uint64_t)1 << 32 : key;
}

static const lw_sort_options *options_of(const trial *t) {
    return t->parameters; /* which start with them */
}

static void run_case(const session *on, const operation *call, pattern *next, int64_t index,
                     int64_t count) {
    trial *t = trial_draw(on, call, VARIED, index, count);
    array *keys = &t->arrays[0];
    key_source from = {.type = keys->type,
                       .width = width_of(keys->type),
                       .seed = t->data,
                       .state = t->choices,
                       .count = count,
                       .descending = options_of(t)->descending};
    from.sign = (uint64_t)1 << (from.width - 1);
    for (; from.position < count; from.position++) {
        store_bits(from.type, keys->values, from.position, next(&from));
    }
    note(t, ", with the test's own keys");
    trial_reset(t);
    trial_run(t, on->context);
    trial_free(t);
}

static bool has_wide_keys(const session *on, int64_t index) {
    trial *t = trial_draw(on, &sort, VARIED, index, 1);
    const bool wide = width_of(t->arrays[0].type) >= 32;
    trial_free(t);
    return wide;
}

/* Narrow types are sorted in one launch. Wide ones take turns at that, one level of the sample sort
 * and two. The stand-in has few multiprocessors, and so reaches each with fewer keys. */
static void run_pattern_on_gpu(const session *on, pattern *next) {
    const operation *const calls[] = {&argsort, &sort, &sort_pairs};
    const int64_t least_counts[2][3] = {{40000, 850000, 4700000}, {1000, 21000, 90000}};
    const int methods[] = {2, 1, 0, 1, 1, 2};
    uint64_t state = on->seed;
    int turn = 0;
    for (int index = 0; index < on->rounds * TYPE_COUNT; index++) {
        const bool wide = has_wide_keys(on, index);
        const int64_t from = least_counts[gpu_is_stand_in][wide ? methods[turn % 6] : 0];
        const int64_t count = from + random_below(&state, from / 5);
        if (turn % on->every == 0 || turn == 1) {
            run_case(on, calls[(wide ? turn : index) % COUNT_OF(calls)], next, index, count);
        }
        turn += wide;
    }
}

/* Each type is sorted within one leaf, after one split, and then, in turns, by many threads. */
static void run_pattern(const session *on, pattern *next) {
    if (on->kind == DEVICE_ARRAYS) {
        run_pattern_on_gpu(on, next);
        return;
    }
    const operation *const with_values[] = {&sort_pairs, &argsort};
    uint64_t state = on->seed;
    for (int index = 0; index < on->rounds * TYPE_COUNT; index++) {
        const bool threaded =
            on->kind == THREADED && on->tier != SMALL && random_below(&state, 3) == 0;
        const int64_t counts[] = {size_in_octave(&state, 9 + index % 5),
                                  size_in_octave(&state, threaded ? 19 : 15)};
        for (int size = 0; size < COUNT_OF(counts); size++) {
            run_case(on, &sort, next, index, counts[size]);
            run_case(on, with_values[random_below(&state, 2)], next, index, counts[size]);
        }
    }
}

static void clusters(const session *on) {
    run_pattern(on, clusters_in_clusters);
}

static void magnitudes(const session *on) {
    run_pattern(on, every_magnitude);
}

static void common_keys(const session *on) {
    run_pattern(on, common_among_rare);
}

static void copies(const session *on) {
    run_pattern(on, many_with_copies);
}

static void few_keys(const session *on) {
    run_pattern(on, few_and_a_stranger);
}

static void common_zeros(const session *on) {
    run_pattern(on, zeros_and_a_rare_sign);
}

static void outliers(const session *on) {
    run_pattern(on, narrow_with_outliers);
}

static void halves(const session *on) {
    run_pattern(on, two_rising_halves);
}

/* With enough keys for two levels of a GPU's sample sort. */
static void in_order(const session *on) {
    const operation *const calls[] = {&sort, &argsort, &sort_pairs};
    int turn = 0;
    for (int index = 0; index < 2 * on->rounds * TYPE_COUNT; index++) {
        if (has_wide_keys(on, index) && turn++ % on->every == 0) {
            run_case(on, calls[index % COUNT_OF(calls)], in_order_or_nearly, index,
                     (gpu_is_stand_in ? 190000 : 7900000) + index);
        }
    }
}

static void lumps(const session *on) {
    run_pattern(on, even_with_lumps);
}

static void bell(const session *on) {
    run_pattern(on, bell_of_values);
}

static void extremes(const session *on) {
    run_pattern(on, extreme_floats);
}

static void samples_that_disagree(const session *on) {
    enum { SAMPLED_FROM = 1 << 18 };
    for (int index = 0; index < TYPE_COUNT; index++) {
        run_case(on, index % 3 == 0 ? &sort : &argsort, far_where_sampled_again, index,
                 SAMPLED_FROM + index);
    }
}

static void misleading(const session *on) {
    run_pattern(on, close_where_unsampled);
    /* So many that the sample sort gives up after it has moved them. */
    for (int index = 0; on->tier == LARGE && !gpu_is_stand_in && index < 2; index++) {
        int wide = index * TYPE_COUNT;
        while (!has_wide_keys(on, wide)) {
            wide++;
        }
        run_case(on, index == 0 ? &sort : &argsort, close_where_unsampled, wide,
                 9000000 + index * 4000000);
    }
}

/* Draws cases until each call has had both 64-bit integer types with no bit range, and enough keys
 * for a GPU to try them as 32-bit ones. */
static void narrowed(const session *on) {
    const operation *const calls[] = {&sort, &argsort, &sort_pairs};
    const int64_t count = gpu_is_stand_in ? 600000 : 26400000;
    int turn = 0;
    for (int index = 0; turn < 8 * on->rounds; index++) {
        const operation *call = calls[turn % COUNT_OF(calls)];
        trial *t = trial_draw(on, call, VARIED, index, 1);
        const bool suits =
            t->arrays[0].type == (turn % 2 == 0 ? LW_I64 : LW_U64) && options_of(t)->end_bit == -1;
        trial_free(t);
        if (suits && turn % on->every == 0) {
            run_case(on, call, turn % 8 < 6 ? half_width : half_width_but_one, index, count);
        }
        turn += suits;
    }
}

const test sort_pattern_tests[] = {{"sort.clusters", clusters, CPU | DEVICE_ARRAYS},
                                   {"sort.magnitudes", magnitudes, CPU | DEVICE_ARRAYS},
                                   {"sort.common_keys", common_keys, CPU | DEVICE_ARRAYS},
                                   {"sort.copies", copies, CPU},
                                   {"sort.few_keys", few_keys, CPU | DEVICE_ARRAYS},
                                   {"sort.common_zeros", common_zeros, CPU | DEVICE_ARRAYS},
                                   {"sort.outliers", outliers, CPU | DEVICE_ARRAYS},
                                   {"sort.halves", halves, CPU | DEVICE_ARRAYS},
                                   {"sort.in_order", in_order, DEVICE_ARRAYS},
                                   {"sort.lumps", lumps, CPU | DEVICE_ARRAYS},
                                   {"sort.bell", bell, CPU | DEVICE_ARRAYS},
                                   {"sort.extremes", extremes, CPU},
                                   {"sort.samples_disagree", samples_that_disagree, CPU},
                                   {"sort.misleading", misleading, DEVICE_ARRAYS},
                                   {"sort.narrowed", narrowed, DEVICE_ARRAYS},
                                   {0}};
