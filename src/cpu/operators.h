/* The four operators on vectors.
 *
 * Kernels are compiled only for sum, product and minimum, of signed integers and floats. Unsigned
 * sums and products have the same bits as signed ones. Maxima and unsigned minima are signed minima
 * of elements with some bits flipped, and which bits is known only at run time. */
#ifndef LWI_CPU_OPERATORS_H
#define LWI_CPU_OPERATORS_H

#include "cpu/simd_shuffle.h"

LWI_INLINE lw_op lwi_kernel_op(lw_op op) {
    return op == LW_MAX ? LW_MIN : op;
}

LWI_INLINE lw_type lwi_kernel_type(lw_type type) {
    return lwi_is_float(type) || lwi_is_signed_integer(type) ? type : (lw_type)(type - 1);
}

LWI_INLINE uint64_t lwi_sign_bit(lw_type type) {
    return (uint64_t)1 << (8 * lwi_lane_size(type) - 1);
}

/* The bits to flip for LW_MIN or LW_MAX. */
LWI_INLINE uint64_t lwi_order_flip(lw_op op, lw_type type) {
    if (lwi_is_float(type)) {
        return op == LW_MAX ? lwi_sign_bit(type) : 0;
    }
    const uint64_t to_signed = lwi_is_signed_integer(type) ? 0 : lwi_sign_bit(type);
    return op == LW_MAX ? ~to_signed : to_signed;
}

/* Whether the order of operations can change the result. */
LWI_INLINE bool lwi_rounds(lw_op op, lw_type type) {
    return lwi_is_float(type) && lwi_kernel_op(op) != LW_MIN;
}

/* Long sums and products of floats are carried in doubles. */
LWI_INLINE lw_type lwi_total_type(lw_op op, lw_type result_type) {
    return lwi_rounds(op, result_type) ? LW_F64 : result_type;
}

LWI_INLINE lwi_value lwi_as_total(lw_op op, lw_type result_type, lwi_value result) {
    const bool same = lwi_total_type(op, result_type) == result_type;
    return same ? result : (lwi_value){.f64 = result.f32};
}

/* The identity of a kernel's operator, in every lane. */
LWI_INLINE lwi_vector lwi_neutral(lw_op op, lw_type type) {
    if (op == LW_SUM) {
        return (lwi_vector){0};
    }
    if (type == LW_F32) {
        return (lwi_vector)((lwi_f32s){0} + (op == LW_MIN ? __builtin_inff() : 1.0F));
    }
    if (type == LW_F64) {
        return (lwi_vector)((lwi_f64s){0} + (op == LW_MIN ? __builtin_inf() : 1.0));
    }
    return lwi_splat(op == LW_MIN ? lwi_sign_bit(type) - 1 : 1, lwi_lane_size(type));
}

LWI_INLINE lwi_vector lwi_combine(lw_op op, lw_type type, lwi_vector a, lwi_vector b) {
    if (op == LW_MIN) {
        /* The two orders differ only for a NaN or two zeros, where OR keeps the NaN or the sign. */
        const lwi_vector lesser = lwi_lesser(a, b, type);
        return lwi_is_float(type) ? lesser | lwi_lesser(b, a, type) : lesser;
    }
    const bool sum = op == LW_SUM;
    switch (type) {
    case LW_I8:
        return (lwi_vector)(sum ? (lwi_u8s)a + (lwi_u8s)b : (lwi_u8s)a * (lwi_u8s)b);
    case LW_I16:
        return (lwi_vector)(sum ? (lwi_u16s)a + (lwi_u16s)b : (lwi_u16s)a * (lwi_u16s)b);
    case LW_I32:
        return (lwi_vector)(sum ? (lwi_u32s)a + (lwi_u32s)b : (lwi_u32s)a * (lwi_u32s)b);
    case LW_F32:
        return (lwi_vector)(sum ? (lwi_f32s)a + (lwi_f32s)b : (lwi_f32s)a * (lwi_f32s)b);
    case LW_F64:
        return (lwi_vector)(sum ? (lwi_f64s)a + (lwi_f64s)b : (lwi_f64s)a * (lwi_f64s)b);
    default:
        return (lwi_vector)(sum ? (lwi_u64s)a + (lwi_u64s)b : (lwi_u64s)a * (lwi_u64s)b);
    }
}

/* Elements as lwi_combine takes them. */
LWI_INLINE lwi_vector lwi_to_operands(lw_op op, lw_type type, uint64_t flip, lwi_vector elements) {
    return op == LW_MIN ? elements ^ lwi_splat(flip, lwi_lane_size(type)) : elements;
}

/* The way back. A minimum's NaN has collected stray bits, so the usual one replaces it. */
LWI_INLINE lwi_vector lwi_to_results(lw_op op, lw_type type, uint64_t flip, lwi_vector operands) {
    const lwi_vector results = lwi_to_operands(op, type, flip, operands);
    if (op != LW_MIN || !lwi_is_float(type)) {
        return results;
    }
    const lwi_vector nan =
        type == LW_F32 ? lwi_splat(0x7fc00000, 4) : lwi_splat(0x7ff8ULL << 48, 8);
    return lwi_select(lwi_equal(results, results, type), results, nan);
}

LWI_INLINE lwi_vector lwi_value_to_operands(lw_op op, lw_type type, uint64_t flip,
                                            lwi_value value) {
    return lwi_to_operands(op, type, flip, lwi_splat(value.u64, lwi_lane_size(type)));
}

LWI_INLINE lwi_value lwi_last_result(lw_op op, lw_type type, uint64_t flip, lwi_vector operands) {
    const lwi_u64s words = (lwi_u64s)lwi_to_results(op, type, flip, operands);
    return (lwi_value){.u64 = words[LWI_VECTOR_BYTES / 8 - 1] >> (64 - 8 * lwi_lane_size(type))};
}

/* Expands to DEFINE(name, op, type) for every kernel type. */
#define LWI_FOR_KERNEL_TYPES(DEFINE, name, op)                                                     \
    DEFINE(name##_i8, op, LW_I8)                                                                   \
    DEFINE(name##_i16, op, LW_I16)                                                                 \
    DEFINE(name##_i32, op, LW_I32)                                                                 \
    DEFINE(name##_i64, op, LW_I64)                                                                 \
    DEFINE(name##_f32, op, LW_F32)                                                                 \
    DEFINE(name##_f64, op, LW_F64)

#define LWI_FOR_KERNELS(DEFINE)                                                                    \
    LWI_FOR_KERNEL_TYPES(DEFINE, sum, LW_SUM)                                                      \
    LWI_FOR_KERNEL_TYPES(DEFINE, product, LW_PRODUCT)                                              \
    LWI_FOR_KERNEL_TYPES(DEFINE, min, LW_MIN)

#endif
