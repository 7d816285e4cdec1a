#include "reduce/search.h"

/* Matches are gathered a word at a time, so a short group takes no branch that depends on data. */
enum { WORD = 64 };

LWI_INLINE bool is_nan(lw_type type, lwi_value value) {
    return type == LW_F32 ? __builtin_isnan(value.f32)
                          : type == LW_F64 && __builtin_isnan(value.f64);
}

/* Bit i says whether element i of up to WORD matches. Bits past `count` are anything. */
LWI_INLINE uint64_t match_word(lw_type type, const char *input, int64_t count, const char *end,
                               lwi_value wanted) {
    const int size = lwi_lane_size(type);
    const lwi_vector pattern = lwi_splat(wanted.u64, size);
    const bool nan = __builtin_expect(is_nan(type, wanted), 0);
    uint64_t equal = 0;
#pragma GCC unroll 1
    for (int64_t at = 0; at < count; at += LWI_VECTOR_BYTES / size) {
        const lwi_vector elements = lwi_load_before(input + at * size, end);
        equal |= lwi_equal_bits(elements, nan ? elements : pattern, type) << at;
    }
    return nan ? ~equal : equal;
}

LWI_INLINE int64_t place_in_word(uint64_t matches, bool last) {
    return last ? WORD - 1 - __builtin_clzll(matches) : __builtin_ctzll(matches);
}

LWI_INLINE int64_t search_run(lw_type type, const char *input, int64_t count, const char *end,
                              lwi_value wanted, bool last) {
    const int64_t words = lwi_divide_up(count, WORD);
    for (int64_t word = 0; word < words; word++) {
        const int64_t begin = (last ? words - 1 - word : word) * WORD;
        const int64_t length = lwi_min(WORD, count - begin);
        const uint64_t matches =
            match_word(type, input + begin * lwi_lane_size(type), length, end, wanted) &
            lwi_low_bits(length);
        if (matches != 0) {
            return begin + place_in_word(matches, last);
        }
    }
    return -1;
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
