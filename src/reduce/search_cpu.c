#include "reduce/search.h"

#include "cpu/simd_order.h"

/* A window's matches are gathered in one word, with no branch that depends on data. A longer run is
 * first narrowed down to a window, a step at a time. */
enum {
    WORD = 64,
    STEP_VECTORS = LWI_LOCATE_BYTES / LWI_VECTOR_BYTES,
    WINDOWS_AHEAD = (4 << 10) / LWI_LOCATE_BYTES
};

/* The first two are constants. */
typedef struct query {
    lw_type type;
    bool nan;
    bool last;
    lwi_vector wanted;
} query;

LWI_INLINE uint64_t matches_in(query q, lwi_vector elements) {
    const int lanes = LWI_VECTOR_BYTES / lwi_lane_size(q.type);
    return q.nan ? lwi_equal_bits(elements, elements, q.type) ^ lwi_low_bits(lanes)
                 : lwi_equal_bits(elements, q.wanted, q.type);
}

/* A window is a vector to a WORD long and holds a match. Its last vector may overlap the others. */
LWI_INLINE int64_t search_window(query q, const char *input, int64_t count) {
    const int size = lwi_lane_size(q.type);
    const int64_t last = count - LWI_VECTOR_BYTES / size;
    uint64_t matches = matches_in(q, lwi_load(input + last * size)) << last;
#pragma GCC unroll 1
    for (int64_t at = 0; at < last; at += LWI_VECTOR_BYTES / size) {
        matches |= matches_in(q, lwi_load(input + at * size)) << at;
    }
    return lwi_place_in_word(matches, q.last);
}

LWI_INLINE bool step_matches(query q, const char *input, int64_t bytes) {
    uint64_t matches = 0;
#pragma GCC unroll 4
    for (int64_t at = 0; at < bytes; at += LWI_VECTOR_BYTES) {
        matches |= matches_in(q, lwi_load(input + at));
    }
    return matches != 0;
}

LWI_INLINE int64_t search(query q, const char *input, int64_t count, const char *end) {
    const int size = lwi_lane_size(q.type);
    if (count * size <= LWI_VECTOR_BYTES) {
        const uint64_t matches = matches_in(q, lwi_load_before(input, end)) & lwi_low_bits(count);
        return count != 0 ? lwi_place_in_word(matches, q.last) : -1;
    }
    int64_t begin = 0;
    if (count > WORD) {
        const int64_t step = lwi_min(WORD, STEP_VECTORS * LWI_VECTOR_BYTES / size);
        const int64_t top = count - step;
        const int64_t stride = q.last ? -step : step;
        begin = q.last ? top : 0;
        for (int64_t left = top; left > 0; left -= step, begin += stride) {
            if (step_matches(q, input + begin * size, step * size)) {
                break;
            }
        }
        begin = lwi_max(0, lwi_min(begin, top));
        count = step;
    }
    return begin + search_window(q, input + begin * size, count);
}

static __attribute__((noinline)) int64_t search_nan(lw_type type, const char *input, int64_t count,
                                                    const char *end, bool last) {
    return type == LW_F32 ? search((query){LW_F32, true, last, {0}}, input, count, end)
                          : search((query){LW_F64, true, last, {0}}, input, count, end);
}

LWI_INLINE int64_t search_run(lw_type type, const char *input, int64_t count, const char *end,
                              lwi_value wanted, bool last) {
    const bool nan = type == LW_F32 ? __builtin_isnan(wanted.f32) : __builtin_isnan(wanted.f64);
    if (lwi_is_float(type) && __builtin_expect(nan, 0)) {
        return search_nan(type, input, count, end, last);
    }
    const query q = {type, false, last, lwi_splat(wanted.u64, lwi_lane_size(type))};
    return search(q, input, count, end);
}

LWI_INLINE lwi_value value_at(lw_type type, const char *values, int64_t index) {
    const int size = lwi_lane_size(type);
    lwi_value value = {.u64 = 0};
    memcpy(&value, values + index * size, (size_t)size);
    return value;
}

/* Rows of at most one vector, none of them near the array's end. */
LWI_INLINE void search_tiny_rows(lw_type type, lwi_batch batch, const char *wanted, bool last,
                                 int64_t *places) {
    const int size = lwi_lane_size(type);
    const uint64_t in_row = lwi_low_bits(batch.length);
    for (int64_t row = 0; row < batch.count; row++) {
        const lwi_vector elements = lwi_load(batch.input + row * batch.pitch * size);
        const lwi_vector pattern = lwi_splat(value_at(type, wanted, row).u64, size);
        uint64_t matches = lwi_equal_bits(elements, pattern, type) & in_row;
        if (lwi_is_float(type) && __builtin_expect(matches == 0, 0)) {
            matches = ~lwi_equal_bits(elements, elements, type) & in_row;
        }
        places[row] = lwi_place_in_word(matches, last);
    }
}

LWI_INLINE void search_batch(lw_type type, lwi_batch batch, const char *wanted, bool last,
                             int64_t *places) {
    const int size = lwi_lane_size(type);
    if (batch.offsets == NULL && batch.length > 0 && batch.length * size <= LWI_VECTOR_BYTES &&
        (batch.count - 1) * batch.pitch * size + LWI_VECTOR_BYTES <= batch.end - batch.input) {
        search_tiny_rows(type, batch, wanted, last, places);
        return;
    }
    for (int64_t group = 0; group < batch.count; group++) {
        const int64_t begin = batch.offsets != NULL ? batch.offsets[group] : group * batch.pitch;
        const int64_t count =
            batch.offsets != NULL ? batch.offsets[group + 1] - begin : batch.length;
        places[group] =
            search_run(type, batch.input + begin * size, count * size > LWI_SHORT_BYTES ? 0 : count,
                       batch.end, value_at(type, wanted, group), last);
    }
}

LWI_INLINE lwi_vector least_in_every_lane(lw_type type, lwi_vector vector) {
    const int size = lwi_lane_size(type);
    if (size >= 4) {
        return lwi_splat_least(vector, type);
    }
#pragma GCC unroll 6
    for (int level = __builtin_ctz(size); level < __builtin_ctz(LWI_VECTOR_BYTES); level++) {
        vector = lwi_lesser(lwi_scan_partners(vector, vector, 1 << level, size), vector, type);
    }
    return lwi_splat_last(vector, size);
}

/* Windows of LWI_LOCATE_BYTES that cover a run, numbered in the order of searching. All are aligned
 * but the outer two, which overlap their neighbours. */
typedef struct windows {
    int64_t count;
    int64_t first; /* where window 0 would start if it could lie outside the run */
    int64_t stride;
    int64_t top;
} windows;

LWI_INLINE windows cover(const char *input, int64_t bytes, bool last) {
    const int64_t before = (int64_t)((uintptr_t)input % LWI_VECTOR_BYTES);
    const int64_t count = lwi_divide_up(before + bytes, LWI_LOCATE_BYTES);
    return (windows){count, (last ? (count - 1) * LWI_LOCATE_BYTES : 0) - before,
                     last ? -LWI_LOCATE_BYTES : LWI_LOCATE_BYTES, bytes - LWI_LOCATE_BYTES};
}

LWI_INLINE int64_t window_start(windows w, int64_t number) {
    return lwi_max(0, lwi_min(w.first + number * w.stride, w.top));
}

/* For each lane: its least value, and the number of the first window that had it. Numbers are
 * negated, so that a minimum updates them. */
typedef struct leaders {
    lwi_vector least;
    lwi_vector numbers;
    lwi_vector sum; /* of floats, to show a NaN */
} leaders;

LWI_INLINE lw_type number_type(lw_type type) {
    return lwi_lane_size(type) < 4 ? type : LW_I32;
}

LWI_INLINE leaders take_window(lw_type type, uint64_t flip, leaders old, const char *window,
                               lwi_vector negated) {
    lwi_vector v[STEP_VECTORS];
#pragma GCC unroll 4
    for (int64_t i = 0; i < STEP_VECTORS; i++) {
        v[i] = lwi_to_operands(LW_MIN, type, flip, lwi_load(window + i * LWI_VECTOR_BYTES));
    }
    const lwi_vector sum = lwi_combine(LW_SUM, type, lwi_combine(LW_SUM, type, v[0], v[1]),
                                       lwi_combine(LW_SUM, type, v[2], v[3]));
    const lwi_vector own =
        lwi_lesser(lwi_lesser(v[0], v[1], type), lwi_lesser(v[2], v[3], type), type);
    const lwi_vector least = lwi_lesser(own, old.least, type);
    const lwi_vector improved = ~lwi_equal(least, old.least, type);
    return (leaders){least, lwi_lesser(old.numbers, improved & negated, number_type(type)),
                     lwi_combine(LW_SUM, type, old.sum, sum)};
}

/* Only the winning window is read again. Lanes of one byte cannot number many windows, so 2^shared
 * of them then share a number. */
LWI_INLINE int64_t locate(lw_type type, uint64_t flip, const char *input, int64_t count, bool last,
                          bool cached) {
    const int size = lwi_lane_size(type);
    const int number_size = lwi_lane_size(number_type(type));
    const windows w = cover(input, count * size, last);
    const int shared = size == 1 ? WORD - 1 - __builtin_clzll((uint64_t)w.count >> 6 | 1) : 0;
    lwi_vector negated = {0};
    leaders lead = {.least = lwi_neutral(LW_MIN, type)};
    lead = take_window(type, flip, lead, input + window_start(w, 0), negated);
    for (int64_t number = 1; number < w.count - 1; number++) {
        const char *window = input + (w.first + number * w.stride);
        for (int64_t line = 0; !cached && line < LWI_LOCATE_BYTES; line += LWI_CACHE_LINE) {
            lwi_prefetch(window + line, (uint64_t)(w.stride * WINDOWS_AHEAD));
        }
        negated = size == 1 ? lwi_splat((uint64_t) - (number >> shared), 1)
                            : lwi_combine(LW_SUM, number_type(type), negated, ~(lwi_vector){0});
        lead = take_window(type, flip, lead, window, negated);
    }
    negated = lwi_splat((uint64_t) - ((w.count - 1) >> shared), number_size);
    lead = take_window(type, flip, lead, input + window_start(w, w.count - 1), negated);
    if (lwi_is_float(type) && matches_in((query){type, true, last, {0}}, lead.sum) != 0) {
        return -1;
    }
    const lwi_vector best = least_in_every_lane(type, lead.least);
    const lwi_vector candidates = lwi_select(lwi_equal(lead.least, best, type), ~lead.numbers,
                                             lwi_neutral(LW_MIN, number_type(type)));
    const lwi_vector earliest = least_in_every_lane(number_type(type), candidates);
    const int64_t number = 1 + (size == 1 ? ((lwi_i8s)earliest)[0] : ((lwi_i16s)earliest)[0]);
    const int64_t one_end = window_start(w, number << shared);
    const int64_t other_end = window_start(w, ((number + 1) << shared) - 1);
    const int64_t begin = lwi_min(one_end, other_end);
    const int64_t bytes = LWI_LOCATE_BYTES + (size == 1 ? lwi_max(one_end, other_end) - begin : 0);
    const query q = {type, false, last, lwi_to_operands(LW_MIN, type, flip, best)};
    return begin / size + search(q, input + begin, bytes / size, input + count * size);
}

#define DEFINE_KERNELS(name, op, type)                                                             \
    static int64_t name##_run(const char *input, int64_t count, const char *end, lwi_value wanted, \
                              bool last) {                                                         \
        return search_run(type, input, count, end, wanted, last);                                  \
    }                                                                                              \
    static int64_t name##_locate(uint64_t flip, const char *input, int64_t count, bool last,       \
                                 bool cached) {                                                    \
        return locate(type, flip, input, count, last, cached);                                     \
    }                                                                                              \
    static void name##_batch(const lwi_batch *batch, const char *wanted, bool last,                \
                             int64_t *places) {                                                    \
        search_batch(type, *batch, wanted, last, places);                                          \
    }
#define ENTRY(name, op, type) [type] = {name##_run, name##_batch, name##_locate},

LWI_FOR_KERNEL_TYPES(DEFINE_KERNELS, search, LW_MIN)

const lwi_search *LWI_CPU(lwi_choose_search)(lw_type type) {
    static const lwi_search searches[] = {LWI_FOR_KERNEL_TYPES(ENTRY, search, LW_MIN)};
    return &searches[lwi_kernel_type(type)];
}
