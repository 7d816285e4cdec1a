/* Comparing bytes into bits. */
#ifndef LWI_SIMD_BITS_H
#define LWI_SIMD_BITS_H

#include "cpu/simd_sort.h"

enum { LWI_WIDE_LANES = LWI_VECTOR_BYTES / 8 };

/* Bit i says whether unsigned byte i of `a` is below that of `b`. */
LWI_INLINE uint64_t lwi_below_bits(lwi_vector a, lwi_vector b) {
#if defined(__AVX512F__)
    return _mm512_cmplt_epu8_mask(a, b);
#else
    return lwi_mask_bits((lwi_vector)((lwi_u8s)a < (lwi_u8s)b), 1);
#endif
}

/* Bit i says whether a[i] equals b[i], for 32 bytes. Unaligned vectors of 64 would nearly always
 * touch two cache lines. */
LWI_INLINE uint32_t lwi_equal_32_bytes(const uint8_t *a, const uint8_t *b) {
#if defined(__AVX2__)
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)a),
                                                            _mm256_loadu_si256((const void *)b)));
#else
    uint64_t bits = 0;
    for (int i = 0; i < 32; i += LWI_VECTOR_BYTES) {
        bits |= lwi_equal_bits(lwi_load(a + i), lwi_load(b + i), LW_U8) << i;
    }
    return (uint32_t)bits;
#endif
}

#endif
