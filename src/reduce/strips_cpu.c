#include "reduce/strips.h"

#include "cpu/simd_order.h"

enum { PREFETCH_BYTES = 512 };

LWI_INLINE lwi_vector operands_at(lw_op op, lw_type type, uint64_t flip, const char *source) {
    lwi_prefetch(source, PREFETCH_BYTES);
    return lwi_to_operands(op, type, flip, lwi_load(source));
}

LWI_INLINE lwi_vector fold_four(lw_op op, lw_type type, uint64_t flip, const char *first,
                                int64_t pitch) {
    lwi_vector pairs[2];
#pragma GCC unroll 2
    for (int64_t pair = 0; pair < 2; pair++) {
        pairs[pair] = lwi_combine(op, type, operands_at(op, type, flip, first + 2 * pair * pitch),
                                  operands_at(op, type, flip, first + (2 * pair + 1) * pitch));
    }
    return lwi_combine(op, type, pairs[0], pairs[1]);
}

LWI_INLINE lwi_vector load_some(const char *source, int64_t bytes) {
    return bytes >= LWI_VECTOR_BYTES ? lwi_load(source) : lwi_load_part(source, bytes);
}

LWI_INLINE void fold_strip(lw_op op, lw_type type, uint64_t flip, lwi_strip strip, lwi_value start,
                           char *results) {
    const lwi_vector begun = lwi_value_to_operands(op, type, flip, start);
    /* The last vector overlaps the one before it. */
    const int64_t last = lwi_max(0, strip.bytes - LWI_VECTOR_BYTES);
    const bool full = strip.rows == LWI_STRIP_ROWS && strip.bytes >= LWI_VECTOR_BYTES;
    for (int64_t next = 0; next < strip.bytes; next += LWI_VECTOR_BYTES) {
        const int64_t at = lwi_min(next, last);
        const char *first = strip.first + at;
        lwi_vector total = lwi_neutral(op, type);
        if (full) {
            total = lwi_combine(op, type, fold_four(op, type, flip, first, strip.pitch),
                                fold_four(op, type, flip, first + 4 * strip.pitch, strip.pitch));
        } else {
#pragma GCC unroll 1
            for (int64_t row = 0; row < strip.rows; row++) {
                const lwi_vector elements = load_some(first + row * strip.pitch, strip.bytes);
                total = lwi_combine(op, type, total, lwi_to_operands(op, type, flip, elements));
            }
        }
        total = lwi_to_results(op, type, flip, lwi_combine(op, type, begun, total));
        if (strip.bytes >= LWI_VECTOR_BYTES) {
            lwi_store(results + at, total);
        } else {
            lwi_store_part(results, total, strip.bytes);
        }
    }
}

/* NaN beats every number, and nothing beats it. */
LWI_INLINE lwi_vector beats(lw_type type, lwi_vector a, lwi_vector b) {
    switch (type) {
    case LW_I8:
        return (lwi_vector)((lwi_i8s)a < (lwi_i8s)b);
    case LW_F32:
        return ~(lwi_vector)((lwi_f32s)a >= (lwi_f32s)b) & lwi_equal(b, b, type);
    case LW_F64:
        return ~(lwi_vector)((lwi_f64s)a >= (lwi_f64s)b) & lwi_equal(b, b, type);
    default:
        return lwi_less(a, b, type);
    }
}

LWI_INLINE void beat_strip(lw_type type, uint64_t flip, lwi_strip strip, int number, char *best,
                           char *numbers) {
    const int size = lwi_lane_size(type);
    for (int64_t at = 0; at < strip.bytes; at += LWI_VECTOR_BYTES) {
        const char *first = strip.first + at;
        lwi_vector least = lwi_load(best + at);
        /* In all but the first rows, there is seldom a new winner. */
        if (strip.rows == LWI_STRIP_ROWS && strip.bytes - at >= LWI_VECTOR_BYTES) {
            const lwi_vector rival =
                lwi_combine(LW_MIN, type, fold_four(LW_MIN, type, flip, first, strip.pitch),
                            fold_four(LW_MIN, type, flip, first + 4 * strip.pitch, strip.pitch));
            if (lwi_mask_bits(beats(type, rival, least), size) == 0) {
                continue;
            }
        }
        lwi_vector which = lwi_load(numbers + at);
#pragma GCC unroll 1
        for (int64_t row = 0; row < strip.rows; row++) {
            const lwi_vector rival = lwi_to_operands(
                LW_MIN, type, flip, load_some(first + row * strip.pitch, strip.bytes - at));
            const lwi_vector won = beats(type, rival, least);
            least = lwi_select(won, rival, least);
            which = lwi_select(won, lwi_splat((uint64_t)(number + row), size), which);
        }
        lwi_store(best + at, least);
        lwi_store(numbers + at, which);
    }
}

#define DEFINE_FOLD(name, op, type)                                                                \
    static void name(uint64_t flip, const lwi_strip *strip, lwi_value start, char *results) {      \
        fold_strip(op, type, flip, *strip, start, results);                                        \
    }
#define DEFINE_BEAT(name, op, type)                                                                \
    static void name(uint64_t flip, const lwi_strip *strip, int number, char *best,                \
                     char *numbers) {                                                              \
        beat_strip(type, flip, *strip, number, best, numbers);                                     \
    }
#define FOLD_ENTRY(name, op, type) [op][type] = (name),
#define BEAT_ENTRY(name, op, type) [type] = (name),

LWI_FOR_KERNELS(DEFINE_FOLD)
LWI_FOR_KERNEL_TYPES(DEFINE_BEAT, beat, LW_MIN)

lwi_fold_strip *LWI_CPU(lwi_choose_strip_fold)(lw_op op, lw_type type) {
    static lwi_fold_strip *const kernels[][LWI_TYPE_COUNT] = {LWI_FOR_KERNELS(FOLD_ENTRY)};
    return kernels[lwi_kernel_op(op)][lwi_kernel_type(type)];
}

lwi_beat_strip *LWI_CPU(lwi_choose_strip_beat)(lw_type type) {
    static lwi_beat_strip *const kernels[LWI_TYPE_COUNT] = {
        LWI_FOR_KERNEL_TYPES(BEAT_ENTRY, beat, LW_MIN)};
    return kernels[lwi_kernel_type(type)];
}
