/* The widening multiplication, which the compiler does not find by itself. */
#ifndef LWI_SIMD_MULTIPLY_H
#define LWI_SIMD_MULTIPLY_H

#include "cpu/simd.h"

#if defined(__SSE2__)
#include <immintrin.h>
#endif

/* The full products of the lanes' low halves. */
LWI_INLINE lwi_u64s lwi_multiply_halves(lwi_u64s a, lwi_u64s b) {
#if defined(__AVX512F__)
    return (lwi_u64s)_mm512_mul_epu32((lwi_vector)a, (lwi_vector)b);
#elif defined(__AVX2__)
    return (lwi_u64s)_mm256_mul_epu32((lwi_vector)a, (lwi_vector)b);
#elif defined(__SSE2__) && LWI_VECTOR_BYTES == 16
    return (lwi_u64s)_mm_mul_epu32((lwi_vector)a, (lwi_vector)b);
#else
    return (a & UINT32_MAX) * (b & UINT32_MAX);
#endif
}

#endif
