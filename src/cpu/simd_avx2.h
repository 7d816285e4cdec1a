/* The primitives of simd.h for AVX2. */
#ifndef LWI_SIMD_AVX2_H
#define LWI_SIMD_AVX2_H

#include "cpu/simd_parts.h"
#include "cpu/simd_tables.h"

#include <immintrin.h>

LWI_INLINE void lwi_stream(void *target, lwi_vector vector) {
    _mm256_stream_si256(target, vector);
}

LWI_INLINE void lwi_stream_fence(void) {
    _mm_sfence();
}

LWI_INLINE void lwi_stream_cells(void *target, lwi_vector vector) {
    __m128i *cells = target;
    _mm_stream_si128(cells, _mm256_castsi256_si128(vector));
    _mm_stream_si128(cells + 1, _mm256_extracti128_si256(vector, 1));
}

LWI_INLINE lwi_vector lwi_lesser(lwi_vector a, lwi_vector b, lw_type type) {
    switch (type) {
    case LW_I8:
        return _mm256_min_epi8(a, b);
    case LW_I16:
        return _mm256_min_epi16(a, b);
    case LW_I32:
        return _mm256_min_epi32(a, b);
    case LW_F32:
        return (lwi_vector)_mm256_min_ps((__m256)a, (__m256)b);
    case LW_F64:
        return (lwi_vector)_mm256_min_pd((__m256d)a, (__m256d)b);
    default:
        return _mm256_blendv_epi8(b, a, _mm256_cmpgt_epi64(b, a));
    }
}

LWI_INLINE lwi_vector lwi_load_extended(const void *source, int from, int size) {
    if (from == size) {
        return lwi_load(source);
    }
    if (from > 1) {
        return from == 2 ? _mm256_cvtepu16_epi64(_mm_loadu_si64(source))
                         : _mm256_cvtepu32_epi64(_mm_loadu_si128(source));
    }
    if (size == 8) {
        int32_t four = 0;
        memcpy(&four, source, sizeof four);
        return _mm256_cvtepu8_epi64(_mm_cvtsi32_si128(four));
    }
    return size == 2 ? _mm256_cvtepu8_epi16(_mm_loadu_si128(source))
                     : _mm256_cvtepu8_epi32(_mm_loadu_si64(source));
}

LWI_INLINE uint64_t lwi_mask_bits(lwi_vector mask, int size) {
    switch (size) {
    case 1:
        return (uint32_t)_mm256_movemask_epi8(mask);
    case 2:
        return (uint32_t)_mm_movemask_epi8(
            _mm_packs_epi16(_mm256_castsi256_si128(mask), _mm256_extracti128_si256(mask, 1)));
    case 4:
        return (uint32_t)_mm256_movemask_ps((__m256)mask);
    default:
        return (uint32_t)_mm256_movemask_pd((__m256d)mask);
    }
}

LWI_INLINE lwi_vector lwi_permute(lwi_vector vector, lwi_u32s indices) {
    return _mm256_permutevar8x32_epi32(vector, (__m256i)indices);
}

/* Bytes and 16-bit lanes move eight at a time, because the table has a row for eight bits. */
LWI_INLINE void lwi_store_kept(void *target, lwi_vector vector, uint64_t bits, int size) {
    if (size >= 4) {
        const uint64_t *row = size == 4 ? &lwi_set_places[bits] : &lwi_set_pair_places[bits];
        const __m256i places = _mm256_cvtepu8_epi32(_mm_loadu_si64(row));
        lwi_store(target, lwi_permute(vector, (lwi_u32s)places));
        return;
    }
    const __m128i halves[] = {_mm256_castsi256_si128(vector), _mm256_extracti128_si256(vector, 1)};
    char *next = target;
    const int eights = 4 / size;
#pragma GCC unroll 4
    for (int eight = 0; eight < eights; eight++) {
        const uint8_t kept = (uint8_t)(bits >> (8 * eight));
        const __m128i places = _mm_loadu_si64(&lwi_set_places[kept]);
        if (size == 1) {
            const __m128i bytes = _mm_add_epi8(places, _mm_set1_epi8((char)(eight % 2 * 8)));
            _mm_storeu_si64(next, _mm_shuffle_epi8(halves[eight / 2], bytes));
        } else {
            const __m128i low = _mm_add_epi8(places, places);
            const __m128i bytes = _mm_unpacklo_epi8(low, _mm_add_epi8(low, _mm_set1_epi8(1)));
            _mm_storeu_si128((void *)next, _mm_shuffle_epi8(halves[eight], bytes));
        }
        next += (ptrdiff_t)__builtin_popcount(kept) * size;
    }
}

#endif
