/* What sorting networks need beyond simd.h, on lanes of 32 bits. */
#ifndef LWI_SIMD_SORT_H
#define LWI_SIMD_SORT_H

#include "cpu/simd.h"

enum { LWI_WORD_LANES = LWI_VECTOR_BYTES / 4 };

/* Lane i of the result is lane pick(i, argument) of `a` followed by `b`. The compilers want the
 * lanes spelled out as constants. */
#define LWI_FOUR_PICKS(pick, argument, first)                                                      \
    pick((first), argument), pick((first) + 1, argument), pick((first) + 2, argument),             \
        pick((first) + 3, argument)
#if LWI_VECTOR_BYTES == 16
#define LWI_PICKS(pick, argument) LWI_FOUR_PICKS(pick, argument, 0)
#elif LWI_VECTOR_BYTES == 32
#define LWI_PICKS(pick, argument)                                                                  \
    LWI_FOUR_PICKS(pick, argument, 0), LWI_FOUR_PICKS(pick, argument, 4)
#else
#define LWI_PICKS(pick, argument)                                                                  \
    LWI_FOUR_PICKS(pick, argument, 0), LWI_FOUR_PICKS(pick, argument, 4),                          \
        LWI_FOUR_PICKS(pick, argument, 8), LWI_FOUR_PICKS(pick, argument, 12)
#endif
#define LWI_SHUFFLE(a, b, pick, argument) __builtin_shufflevector(a, b, LWI_PICKS(pick, argument))

/* The same for an argument of 1, 2, 4 or 8 that is constant only after inlining. */
#define LWI_SHUFFLE_BY(a, b, pick, bit)                                                            \
    ((bit) == 1   ? LWI_SHUFFLE(a, b, pick, 1)                                                     \
     : (bit) == 2 ? LWI_SHUFFLE(a, b, pick, 2)                                                     \
     : (bit) == 4 ? LWI_SHUFFLE(a, b, pick, 4 % LWI_WORD_LANES)                                    \
                  : LWI_SHUFFLE(a, b, pick, 8 % LWI_WORD_LANES))

#define LWI_PICK_PARTNER(lane, bit) ((lane) ^ (bit))
#define LWI_PICK_MIRROR(lane, bit) ((lane) ^ ((2 * (bit)-1) & (LWI_WORD_LANES - 1)))
#define LWI_PICK_BLEND(lane, bit) ((lane) + ((lane) & (bit) ? LWI_WORD_LANES : 0))
#define LWI_PICK_LOWS(lane, bit) ((lane) + ((lane) & (bit) ? LWI_WORD_LANES - (bit) : 0))
#define LWI_PICK_HIGHS(lane, bit) ((lane) + ((lane) & (bit) ? LWI_WORD_LANES : (bit)))
#define LWI_PICK_EVERY_OTHER(lane, first) (2 * (lane) + (first))
#define LWI_PICK_ITSELF(lane, unused) (lane)

LWI_INLINE lwi_u32s lwi_lane_numbers(void) {
    return (lwi_u32s){LWI_PICKS(LWI_PICK_ITSELF, 0)};
}

/* In the following, `bit` is a power of two below LWI_WORD_LANES. */

/* Lane i is lane i ^ bit. */
LWI_INLINE lwi_u32s lwi_partner_lanes(lwi_u32s words, int bit) {
    return LWI_SHUFFLE_BY(words, words, LWI_PICK_PARTNER, bit);
}

/* Reverses each group of 2 * bit lanes. */
LWI_INLINE lwi_u32s lwi_mirror_lanes(lwi_u32s words, int bit) {
    return LWI_SHUFFLE_BY(words, words, LWI_PICK_MIRROR, bit);
}

/* Lane i comes from `set` if i has the bit, and otherwise from `clear`. */
LWI_INLINE lwi_u32s lwi_blend_lanes(lwi_u32s clear, lwi_u32s set, int bit) {
    return LWI_SHUFFLE_BY(clear, set, LWI_PICK_BLEND, bit);
}

/* Swaps a's lanes that have the bit with b's that lack it: one step of a transposition. */
LWI_INLINE void lwi_trade_lanes(lwi_u32s *a, lwi_u32s *b, int bit) {
    const lwi_u32s lows = LWI_SHUFFLE_BY(*a, *b, LWI_PICK_LOWS, bit);
    *b = LWI_SHUFFLE_BY(*a, *b, LWI_PICK_HIGHS, bit);
    *a = lows;
}

/* Transposes a square of LWI_WORD_LANES vectors. */
LWI_INLINE void lwi_transpose_words(lwi_u32s *square) {
#pragma GCC unroll 4
    for (int stage = 0; stage < 4; stage++) {
        const int bit = 1 << stage;
#pragma GCC unroll 16
        for (int i = 0; i < LWI_WORD_LANES; i++) {
            if (bit < LWI_WORD_LANES && (i & bit) == 0) {
                lwi_trade_lanes(&square[i], &square[i + bit], bit);
            }
        }
    }
}

/* Reads up to `count` words, which may be 0, and repeats `filler` after them. */
LWI_INLINE lwi_u32s lwi_load_words(const void *source, int count, uint32_t filler) {
    const lwi_vector present = (lwi_vector)((lwi_i32s)lwi_lane_numbers() < count);
#if defined(__AVX2__) && !defined(__AVX512F__)
    const lwi_vector words = _mm256_maskload_epi32(source, present);
#else
    const lwi_vector words =
        count >= LWI_WORD_LANES ? lwi_load(source) : lwi_load_part(source, 4L * count);
#endif
    return (lwi_u32s)lwi_select(present, words, lwi_splat(filler, 4));
}

/* The low halves of a's lanes, then of b's. */
LWI_INLINE lwi_u32s lwi_low_halves(lwi_u64s a, lwi_u64s b) {
    return LWI_SHUFFLE((lwi_u32s)a, (lwi_u32s)b, LWI_PICK_EVERY_OTHER, 0);
}

LWI_INLINE lwi_u32s lwi_lesser_words(lwi_u32s a, lwi_u32s b) {
#if defined(__AVX512F__)
    return (lwi_u32s)_mm512_min_epu32((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
    return (lwi_u32s)_mm256_min_epu32((__m256i)a, (__m256i)b);
#else
    return a ^ ((a ^ b) & (lwi_u32s)(a > b));
#endif
}

LWI_INLINE lwi_u32s lwi_greater_words(lwi_u32s a, lwi_u32s b) {
#if defined(__AVX512F__)
    /* Intel has one port for wide minima and maxima, and two for logic. Callers need both results,
     * so the lesser is at hand, and XOR with both inputs gives the greater. */
    enum { XOR_OF_THREE = 0x96 };
    return (lwi_u32s)_mm512_ternarylogic_epi32((__m512i)a, (__m512i)b,
                                               (__m512i)lwi_lesser_words(a, b), XOR_OF_THREE);
#elif defined(__AVX2__)
    return (lwi_u32s)_mm256_max_epu32((__m256i)a, (__m256i)b);
#else
    return b ^ ((a ^ b) & (lwi_u32s)(a > b));
#endif
}

/* Moves the lanes of 4 or 8 bytes whose bits are set to the front, and the others to the back. */
LWI_INLINE lwi_vector lwi_part_lanes(lwi_vector vector, uint64_t bits, int size) {
#if defined(__AVX512F__)
    if (size == 4) {
        const __m512i rest = _mm512_mask_compress_epi32(vector, (__mmask16)~bits, vector);
        const __m512i back = (__m512i)lwi_mirror_lanes((lwi_u32s)rest, LWI_WORD_LANES / 2);
        return _mm512_mask_compress_epi32(back, (__mmask16)bits, vector);
    }
    const __m512i rest = _mm512_mask_compress_epi64(vector, (__mmask8)~bits, vector);
    const __m512i back = __builtin_shufflevector(rest, rest, 7, 6, 5, 4, 3, 2, 1, 0);
    return _mm512_mask_compress_epi64(back, (__mmask8)bits, vector);
#elif defined(__AVX2__)
    const uint64_t *row = size == 4 ? &lwi_set_places[bits] : &lwi_set_pair_places[bits];
    return lwi_permute(vector, (lwi_u32s)_mm256_cvtepu8_epi32(_mm_loadu_si64(row)));
#else
    lwi_vector parted = vector;
    int ends[] = {LWI_VECTOR_BYTES, 0};
    for (int lane = 0; lane < LWI_VECTOR_BYTES / size; lane++) {
        const int place = bits >> lane & 1 ? (ends[1] += size) - size : (ends[0] -= size);
        memcpy((char *)&parted + place, (const char *)&vector + lane * size, (size_t)size);
    }
    return parted;
#endif
}

#endif
