/* Multiplying and adding at once, for sums that may round differently between instruction sets. */
#ifndef LWI_SIMD_FUSED_H
#define LWI_SIMD_FUSED_H

#include "cpu/simd.h"

LWI_INLINE lwi_f32s lwi_add_f32_products(lwi_f32s sums, lwi_f32s a, lwi_f32s b) {
#if defined(__AVX512F__)
    return _mm512_fmadd_ps(a, b, sums);
#elif defined(__AVX2__) && defined(__FMA__)
    return _mm256_fmadd_ps(a, b, sums);
#else
    return sums + a * b;
#endif
}

/* Bit i is the sign of lane i. */
LWI_INLINE uint64_t lwi_sign_bits(lwi_i32s vector) {
#if defined(__AVX2__)
    return lwi_mask_bits((lwi_vector)vector, 4);
#else
    return lwi_mask_bits((lwi_vector)(vector >> 31), 4);
#endif
}

#endif
