#include "reduce/search.h"

/* A window's matches are gathered in one word, with no branch that depends on data. A longer run is
 * first narrowed down to a window, a step at a time. */
enum { WORD = 64, STEP_VECTORS = 4 };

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

LWI_INLINE int64_t place_in_word(uint64_t matches, bool last) {
    return last ? WORD - 1 - __builtin_clzll(matches) : __builtin_ctzll(matches);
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
    return place_in_word(matches, q.last);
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
        return count != 0 ? place_in_word(matches, q.last) : -1;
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
        places[row] = place_in_word(matches, last);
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

#define DEFINE_KERNELS(name, op, type)                                                             \
    static int64_t name##_run(const char *input, int64_t count, const char *end, lwi_value wanted, \
                              bool last) {                                                         \
        return search_run(type, input, count, end, wanted, last);                                  \
    }                                                                                              \
    static void name##_batch(const lwi_batch *batch, const char *wanted, bool last,                \
                             int64_t *places) {                                                    \
        search_batch(type, *batch, wanted, last, places);                                          \
    }
#define ENTRY(name, op, type) [type] = {name##_run, name##_batch},

LWI_FOR_KERNEL_TYPES(DEFINE_KERNELS, search, LW_MIN)

const lwi_search *LWI_CPU(lwi_choose_search)(lw_type type) {
    static const lwi_search searches[] = {LWI_FOR_KERNEL_TYPES(ENTRY, search, LW_MIN)};
    return &searches[lwi_kernel_type(type)];
}
