/* Searching 32 bytes of words, whatever the vectors' width. */
#ifndef LWI_SIMD_MATCH_H
#define LWI_SIMD_MATCH_H

#include "cpu/simd.h"

/* A bit for each word of `size` bytes, 4 or 8, that equals `wanted`, and above those a bit for each
 * that is all ones. */
LWI_INLINE uint32_t lwi_match_words(const void *words, uint64_t wanted, int size) {
#if defined(__AVX512F__)
    const __m512i twice = _mm512_broadcast_i64x4(_mm256_loadu_si256(words));
    const __m512i ones = _mm512_set1_epi32(-1);
    return size == 4
               ? _mm512_cmpeq_epi32_mask(twice, _mm512_mask_set1_epi32(ones, 0xff, (int)wanted))
               : _mm512_cmpeq_epi64_mask(twice, _mm512_mask_set1_epi64(ones, 0xf, (int64_t)wanted));
#else
    enum { BYTES = 32 };
    uint64_t bits = 0;
    if (LWI_VECTOR_BYTES < BYTES && size == 8) { /* such vectors may not compare wide lanes */
        for (int i = 0; i < BYTES / size; i++) {
            const uint64_t word = ((const uint64_t *)words)[i];
            bits |= ((uint64_t)(word == wanted) | (uint64_t)(word == UINT64_MAX) << BYTES / size)
                    << i;
        }
        return (uint32_t)bits;
    }
    for (int at = 0; at < BYTES; at += LWI_VECTOR_BYTES) {
        const lwi_vector held = lwi_load((const char *)words + at);
        const lw_type type = size == 4 ? LW_I32 : LW_I64;
        bits |= lwi_equal_bits(held, lwi_splat(wanted, size), type) << (at / size);
        bits |= lwi_equal_bits(held, ~(lwi_vector){0}, type) << ((BYTES + at) / size);
    }
    return (uint32_t)bits;
#endif
}

#endif
