/* The primitives of simd.h for AVX-512 with BW, DQ, VL, VBMI and VBMI2. */
#ifndef LWI_SIMD_AVX512_H
#define LWI_SIMD_AVX512_H

#include <immintrin.h>

LWI_INLINE lwi_vector lwi_load_part(const void *source, int64_t bytes) {
    return _mm512_maskz_loadu_epi8(_bzhi_u64(UINT64_MAX, (unsigned)bytes), source);
}

LWI_INLINE void lwi_store_part(void *target, lwi_vector vector, int64_t bytes) {
    _mm512_mask_storeu_epi8(target, _bzhi_u64(UINT64_MAX, (unsigned)bytes), vector);
}

LWI_INLINE void lwi_stream(void *target, lwi_vector vector) {
    _mm512_stream_si512(target, vector);
}

LWI_INLINE void lwi_stream_fence(void) {
    _mm_sfence();
}

LWI_INLINE uint64_t lwi_mask_bits(lwi_vector mask, int size) {
    switch (size) {
    case 1:
        return _mm512_movepi8_mask(mask);
    case 2:
        return _mm512_movepi16_mask(mask);
    case 4:
        return _mm512_movepi32_mask(mask);
    default:
        return _mm512_movepi64_mask(mask);
    }
}

LWI_INLINE lwi_vector lwi_permute(lwi_vector vector, lwi_u32s indices) {
    return _mm512_permutexvar_epi32((__m512i)indices, vector);
}

/* Compressing straight to memory is very slow on Zen 4, and the zeroing forms wait there for their
 * target register. */
LWI_INLINE void lwi_store_kept(void *target, lwi_vector vector, uint64_t bits, int size) {
    switch (size) {
    case 1:
        lwi_store(target, _mm512_mask_compress_epi8(vector, bits, vector));
        break;
    case 2:
        lwi_store(target, _mm512_mask_compress_epi16(vector, (__mmask32)bits, vector));
        break;
    case 4:
        lwi_store(target, _mm512_mask_compress_epi32(vector, (__mmask16)bits, vector));
        break;
    default:
        lwi_store(target, _mm512_mask_compress_epi64(vector, (__mmask8)bits, vector));
    }
}

#endif
