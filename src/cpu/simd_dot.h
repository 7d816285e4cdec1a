/* Dot products of 16-bit integers. */
#ifndef LWI_SIMD_DOT_H
#define LWI_SIMD_DOT_H

#include "cpu/simd.h"

#if defined(__SSE2__)
#include <immintrin.h>
#endif

/* Adds to each lane the products of its two signed halves in `a` and `b`. */
LWI_INLINE lwi_i32s lwi_add_products(lwi_i32s sums, lwi_i32s a, lwi_i32s b) {
#if defined(__AVX512F__)
    /* Every processor with VBMI2 has this VNNI instruction. */
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
#elif defined(__AVX2__)
    return sums + (lwi_i32s)_mm256_madd_epi16((lwi_vector)a, (lwi_vector)b);
#elif defined(__SSE2__) && LWI_VECTOR_BYTES == 16
    return sums + (lwi_i32s)_mm_madd_epi16((lwi_vector)a, (lwi_vector)b);
#else
    const lwi_i32s low_a = (lwi_i32s)((lwi_u32s)a << 16) >> 16;
    const lwi_i32s low_b = (lwi_i32s)((lwi_u32s)b << 16) >> 16;
    return sums + low_a * low_b + (a >> 16) * (b >> 16);
#endif
}

#endif
