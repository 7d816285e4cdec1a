/* Comparisons, and extremes across a vector. */
#ifndef LWI_SIMD_ORDER_H
#define LWI_SIMD_ORDER_H

#include "cpu/simd_shuffle.h"

/* A mask of the lanes where a < b, for floats and for signed integers of 2 bytes or more. */
LWI_INLINE lwi_vector lwi_less(lwi_vector a, lwi_vector b, lw_type type) {
    switch (type) {
    case LW_I16:
        return (lwi_vector)((lwi_i16s)a < (lwi_i16s)b);
    case LW_I32:
        return (lwi_vector)((lwi_i32s)a < (lwi_i32s)b);
    case LW_F32:
        return (lwi_vector)((lwi_f32s)a < (lwi_f32s)b);
    case LW_F64:
        return (lwi_vector)((lwi_f64s)a < (lwi_f64s)b);
    default:
        return (lwi_vector)(a < b);
    }
}

/* The same as a bit for each lane. */
LWI_INLINE uint64_t lwi_less_bits(lwi_vector a, lwi_vector b, lw_type type) {
#if defined(__AVX512F__)
    switch (type) {
    case LW_I16:
        return LWI_WIDENED(_mm512_cmplt_epi16_mask(a, b));
    case LW_I32:
        return LWI_WIDENED(_mm512_cmplt_epi32_mask(a, b));
    case LW_F32:
        return LWI_WIDENED(_mm512_cmp_ps_mask((__m512)a, (__m512)b, _CMP_LT_OQ));
    case LW_F64:
        return LWI_WIDENED(_mm512_cmp_pd_mask((__m512d)a, (__m512d)b, _CMP_LT_OQ));
    default:
        return LWI_WIDENED(_mm512_cmplt_epi64_mask(a, b));
    }
#else
    return lwi_mask_bits(lwi_less(a, b, type), lwi_lane_size(type));
#endif
}

/* a < b ? chosen : other in each lane. */
LWI_INLINE lwi_vector lwi_where_less(lwi_vector a, lwi_vector b, lw_type type, lwi_vector chosen,
                                     lwi_vector other) {
#if defined(__AVX512F__)
    const uint64_t bits = lwi_less_bits(a, b, type);
    const int size = lwi_lane_size(type);
    return size == 2   ? _mm512_mask_mov_epi16(other, (__mmask32)bits, chosen)
           : size == 4 ? _mm512_mask_mov_epi32(other, (__mmask16)bits, chosen)
                       : _mm512_mask_mov_epi64(other, (__mmask8)bits, chosen);
#else
    return lwi_select(lwi_less(a, b, type), chosen, other);
#endif
}

/* Bit i says whether a <= b in lane i, for floats. */
LWI_INLINE uint64_t lwi_at_most_bits(lwi_vector a, lwi_vector b, lw_type type) {
#if defined(__AVX512F__)
    return type == LW_F32 ? LWI_WIDENED(_mm512_cmp_ps_mask((__m512)a, (__m512)b, _CMP_LE_OQ))
                          : LWI_WIDENED(_mm512_cmp_pd_mask((__m512d)a, (__m512d)b, _CMP_LE_OQ));
#else
    return type == LW_F32 ? lwi_mask_bits((lwi_vector)((lwi_f32s)a <= (lwi_f32s)b), 4)
                          : lwi_mask_bits((lwi_vector)((lwi_f64s)a <= (lwi_f64s)b), 8);
#endif
}

/* a > b ? a : b in each lane, for floats. */
LWI_INLINE lwi_vector lwi_greater(lwi_vector a, lwi_vector b, lw_type type) {
#if defined(__AVX512F__)
    return type == LW_F32 ? (lwi_vector)_mm512_max_ps((__m512)a, (__m512)b)
                          : (lwi_vector)_mm512_max_pd((__m512d)a, (__m512d)b);
#elif defined(__AVX2__)
    return type == LW_F32 ? (lwi_vector)_mm256_max_ps((__m256)a, (__m256)b)
                          : (lwi_vector)_mm256_max_pd((__m256d)a, (__m256d)b);
#else
    return lwi_select(type == LW_F32 ? (lwi_vector)((lwi_f32s)a > (lwi_f32s)b)
                                     : (lwi_vector)((lwi_f64s)a > (lwi_f64s)b),
                      a, b);
#endif
}

/* The least lane in every lane, for signed integers and floats of 4 or 8 bytes, with no NaN. */
LWI_INLINE lwi_vector lwi_splat_least(lwi_vector vector, lw_type type) {
    const int size = lwi_lane_size(type);
#pragma GCC unroll 4
    for (int stage = 0; stage < 4; stage++) {
        if (size << stage < LWI_VECTOR_BYTES) {
            const lwi_vector partners = lwi_lane_numbers(size) ^ lwi_splat(1U << stage, size);
            vector = lwi_lesser(vector, lwi_shuffle(vector, vector, partners, size), type);
        }
    }
    return vector;
}

#endif
