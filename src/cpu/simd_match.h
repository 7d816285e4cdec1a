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
    const __m512i sought = size == 4 ? _mm512_mask_set1_epi32(ones, 0xff, (int)wanted)
                                     : _mm512_mask_set1_epi64(ones, 0xf, (int64_t)wanted);
    return (uint32_t)lwi_equal_bits(twice, sought, size == 4 ? LW_I32 : LW_I64);
#elif defined(__SSE2__) && LWI_VECTOR_BYTES == 16
    const __m128i first = lwi_load(words);
    const __m128i second = lwi_load((const char *)words + 16);
    const __m128i own = lwi_splat(wanted, size);
    const __m128i ones = _mm_set1_epi32(-1);
    const __m128i matched =
        _mm_packs_epi32(_mm_cmpeq_epi32(first, own), _mm_cmpeq_epi32(second, own));
    const __m128i empty =
        _mm_packs_epi32(_mm_cmpeq_epi32(first, ones), _mm_cmpeq_epi32(second, ones));
    const __m128i halves = _mm_packs_epi16(matched, empty); /* a byte for every four */
    return (uint32_t)_mm_movemask_epi8(
        size == 4 ? halves : _mm_packs_epi16(_mm_cmpeq_epi16(halves, ones), _mm_setzero_si128()));
#else
    enum { BYTES = 32 };
    uint64_t bits = 0;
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
