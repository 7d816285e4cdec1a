/* The primitives of simd.h for AVX-512 with BW, DQ, VL, VBMI and VBMI2. */
#ifndef LWI_SIMD_AVX512_H
#define LWI_SIMD_AVX512_H

#include <immintrin.h>

/* A mask of under 64 lanes as an integer. If GCC 12 sees that it comes from a comparison, it may
 * spill the mask's bytes and reload the integer's, with whatever lay beside them. */
#define LWI_WIDENED(mask)                                                                          \
    __extension__({                                                                                \
        __auto_type narrow = (mask);                                                               \
        __asm__("" : "+k"(narrow));                                                                \
        (uint64_t) narrow;                                                                         \
    })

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

LWI_INLINE void lwi_stream_cells(void *target, lwi_vector vector) {
    __m128i *cells = target;
    _mm_stream_si128(cells, _mm512_castsi512_si128(vector));
    _mm_stream_si128(cells + 1, _mm512_extracti32x4_epi32(vector, 1));
    _mm_stream_si128(cells + 2, _mm512_extracti32x4_epi32(vector, 2));
    _mm_stream_si128(cells + 3, _mm512_extracti32x4_epi32(vector, 3));
}

LWI_INLINE lwi_vector lwi_lesser(lwi_vector a, lwi_vector b, lw_type type) {
    switch (type) {
    case LW_I8:
        return _mm512_min_epi8(a, b);
    case LW_I16:
        return _mm512_min_epi16(a, b);
    case LW_I32:
        return _mm512_min_epi32(a, b);
    case LW_F32:
        return (lwi_vector)_mm512_min_ps((__m512)a, (__m512)b);
    case LW_F64:
        return (lwi_vector)_mm512_min_pd((__m512d)a, (__m512d)b);
    default:
        return _mm512_min_epi64(a, b);
    }
}

LWI_INLINE uint64_t lwi_equal_bits(lwi_vector a, lwi_vector b, lw_type type) {
    if (lwi_is_float(type)) {
        return type == LW_F32 ? LWI_WIDENED(_mm512_cmp_ps_mask((__m512)a, (__m512)b, _CMP_EQ_OQ))
                              : LWI_WIDENED(_mm512_cmp_pd_mask((__m512d)a, (__m512d)b, _CMP_EQ_OQ));
    }
    switch (lwi_lane_size(type)) {
    case 1:
        return _mm512_cmpeq_epi8_mask(a, b);
    case 2:
        return LWI_WIDENED(_mm512_cmpeq_epi16_mask(a, b));
    case 4:
        return LWI_WIDENED(_mm512_cmpeq_epi32_mask(a, b));
    default:
        return LWI_WIDENED(_mm512_cmpeq_epi64_mask(a, b));
    }
}

LWI_INLINE lwi_vector lwi_load_extended(const void *source, int from, int size) {
    if (from == size) {
        return lwi_load(source);
    }
    if (from > 1) {
        return from == 2 ? _mm512_cvtepu16_epi64(_mm_loadu_si128(source))
                         : _mm512_cvtepu32_epi64(_mm256_loadu_si256(source));
    }
    return size == 2   ? _mm512_cvtepu8_epi16(_mm256_loadu_si256(source))
           : size == 4 ? _mm512_cvtepu8_epi32(_mm_loadu_si128(source))
                       : _mm512_cvtepu8_epi64(_mm_loadu_si64(source));
}

LWI_INLINE uint64_t lwi_mask_bits(lwi_vector mask, int size) {
    switch (size) {
    case 1:
        return _mm512_movepi8_mask(mask);
    case 2:
        return LWI_WIDENED(_mm512_movepi16_mask(mask));
    case 4:
        return LWI_WIDENED(_mm512_movepi32_mask(mask));
    default:
        return LWI_WIDENED(_mm512_movepi64_mask(mask));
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
