/* What sorting networks and partitions need beyond simd.h. */
#ifndef LWI_SIMD_SORT_H
#define LWI_SIMD_SORT_H

#include "cpu/simd_order.h"
#include "cpu/simd_tables.h"

enum { LWI_WORD_LANES = LWI_VECTOR_BYTES / 4 };

/* Word i of the result is word pick(i, argument) of `a` followed by `b`. The compilers want the
 * words spelled out as constants. */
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

/* The same for an argument of bytes / 4, which is constant only after inlining. */
#define LWI_SHUFFLE_BY(a, b, pick, bytes)                                                          \
    ((bytes) == 4    ? LWI_SHUFFLE(a, b, pick, 1)                                                  \
     : (bytes) == 8  ? LWI_SHUFFLE(a, b, pick, 2)                                                  \
     : (bytes) == 16 ? LWI_SHUFFLE(a, b, pick, 4 % LWI_WORD_LANES)                                 \
                     : LWI_SHUFFLE(a, b, pick, 8 % LWI_WORD_LANES))

#define LWI_PICK_PARTNER(word, bit) ((word) ^ (bit))
#define LWI_PICK_MIRROR(word, bit) ((word) ^ ((2 * (bit)-1) & (LWI_WORD_LANES - 1)))
#define LWI_PICK_WIDE_MIRROR(word, bit) ((word) ^ ((2 * (bit)-1) & (LWI_WORD_LANES - 2)))
#define LWI_PICK_BLEND(word, bit) ((word) + ((word) & (bit) ? LWI_WORD_LANES : 0))
#define LWI_PICK_LOWS(word, bit) ((word) + ((word) & (bit) ? LWI_WORD_LANES - (bit) : 0))
#define LWI_PICK_HIGHS(word, bit) ((word) + ((word) & (bit) ? LWI_WORD_LANES : (bit)))

/* The following see a vector as pairs of blocks, a lower and an upper one, of `bytes` each: a power
 * of two from 2 to half a vector. */

/* Swaps the blocks of each pair. */
LWI_INLINE lwi_u32s lwi_swap_blocks(lwi_u32s words, int bytes) {
    return bytes == 2 ? words << 16 | words >> 16
                      : LWI_SHUFFLE_BY(words, words, LWI_PICK_PARTNER, bytes);
}

/* Reverses the lanes of `size` bytes within each pair. */
LWI_INLINE lwi_u32s lwi_mirror_blocks(lwi_u32s words, int bytes, int size) {
    if (size == 8) {
        return LWI_SHUFFLE_BY(words, words, LWI_PICK_WIDE_MIRROR, bytes);
    }
    words = bytes == 2 ? words : LWI_SHUFFLE_BY(words, words, LWI_PICK_MIRROR, bytes);
    return size == 2 ? lwi_swap_blocks(words, 2) : words;
}

LWI_INLINE lwi_u32s lwi_blend_blocks(lwi_u32s lower, lwi_u32s upper, int bytes) {
    if (bytes != 2) {
        return LWI_SHUFFLE_BY(lower, upper, LWI_PICK_BLEND, bytes);
    }
#if LWI_TWO_CELLS
    return (lwi_u32s)_mm256_blend_epi16((__m256i)lower, (__m256i)upper, 0xaa);
#else
    return lower ^ ((lower ^ upper) & 0xffff0000);
#endif
}

/* Swaps a's upper blocks with b's lower ones: one step of a transposition. */
LWI_INLINE void lwi_trade_blocks(lwi_u32s *a, lwi_u32s *b, int bytes) {
    const lwi_u32s lows = bytes == 2 ? lwi_blend_blocks(*a, *b << 16, 2)
                                     : LWI_SHUFFLE_BY(*a, *b, LWI_PICK_LOWS, bytes);
    *b = bytes == 2 ? lwi_blend_blocks(*a >> 16, *b, 2)
                    : LWI_SHUFFLE_BY(*a, *b, LWI_PICK_HIGHS, bytes);
    *a = lows;
}

#if defined(__AVX512F__)
enum { LWI_XOR_OF_THREE = 0x96 };
#endif

/* Intel has one port for wide minima and maxima, and two for logic. So given the lesser of two
 * vectors, it pays to find the greater by XOR with both, unless a file defines LWI_CHEAP_MAXIMA. */
LWI_INLINE lwi_u32s lwi_xor_of_three(lwi_u32s a, lwi_u32s b, lwi_u32s c) {
#if defined(__AVX512F__)
    return (lwi_u32s)_mm512_ternarylogic_epi32((__m512i)a, (__m512i)b, (__m512i)c,
                                               LWI_XOR_OF_THREE);
#else
    return a ^ b ^ c;
#endif
}

/* For LW_U32, and the types that lwi_lesser takes. */
LWI_INLINE lwi_u32s lwi_lesser_words(lwi_u32s a, lwi_u32s b, lw_type type) {
    if (type != LW_U32) {
        return (lwi_u32s)lwi_lesser((lwi_vector)a, (lwi_vector)b, type);
    }
#if defined(__AVX512F__)
    return (lwi_u32s)_mm512_min_epu32((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
    return (lwi_u32s)_mm256_min_epu32((__m256i)a, (__m256i)b);
#else
    return a ^ ((a ^ b) & (lwi_u32s)(a > b));
#endif
}

/* For callers that need the lesser too. */
LWI_INLINE lwi_u32s lwi_greater_words(lwi_u32s a, lwi_u32s b, lw_type type) {
#if LWI_TWO_CELLS
    if (type == LW_U32 || type == LW_I16) {
        return (lwi_u32s)(type == LW_U32 ? _mm256_max_epu32((__m256i)a, (__m256i)b)
                                         : _mm256_max_epi16((__m256i)a, (__m256i)b));
    }
    if (type == LW_F64) {
        return (lwi_u32s)lwi_greater((lwi_vector)a, (lwi_vector)b, type);
    }
#elif defined(__AVX512F__) && defined(LWI_CHEAP_MAXIMA)
    if (type == LW_U32 || type == LW_I16) {
        return (lwi_u32s)(type == LW_U32 ? _mm512_max_epu32((__m512i)a, (__m512i)b)
                                         : _mm512_max_epi16((__m512i)a, (__m512i)b));
    }
#endif
    return lwi_xor_of_three(a, b, lwi_lesser_words(a, b, type));
}

/* Compares the blocks of each pair lane by lane, and puts the lesser lanes in the lower one. */
LWI_INLINE lwi_u32s lwi_order_blocks(lwi_u32s words, int bytes, lw_type type) {
    const lwi_u32s partners = lwi_swap_blocks(words, bytes);
    const lwi_u32s lesser = lwi_lesser_words(words, partners, type);
#if defined(__AVX512F__)
    const __mmask16 upper = (__mmask16)(0xffff / ((1 << bytes / 4) + 1) << bytes / 4);
#if defined(LWI_CHEAP_MAXIMA)
    const __mmask32 upper_halves = UINT32_MAX / ((1U << bytes / 2) + 1) << bytes / 2;
    if (type == LW_U32 || type == LW_I16) {
        return (lwi_u32s)(type == LW_U32
                              ? _mm512_mask_max_epu32((__m512i)lesser, upper, (__m512i)words,
                                                      (__m512i)partners)
                              : _mm512_mask_max_epi16((__m512i)lesser, upper_halves, (__m512i)words,
                                                      (__m512i)partners));
    }
#endif
    if (bytes > 2) {
        return (lwi_u32s)_mm512_mask_ternarylogic_epi32((__m512i)lesser, upper, (__m512i)words,
                                                        (__m512i)partners, LWI_XOR_OF_THREE);
    }
#endif
    return lwi_blend_blocks(lesser, lwi_greater_words(words, partners, type), bytes);
}

/* Transposes a square of vectors whose lanes have `size` bytes. */
LWI_INLINE void lwi_transpose_lanes(lwi_u32s *square, int size) {
    const int lanes = LWI_VECTOR_BYTES / size;
#pragma GCC unroll 5
    for (int stage = 0; stage < 5; stage++) {
        const int bit = 1 << stage;
#pragma GCC unroll 32
        for (int i = 0; i < lanes; i++) {
            if (bit < lanes && (i & bit) == 0) {
                lwi_trade_blocks(&square[i], &square[i + bit], bit * size);
            }
        }
    }
}

/* lwi_load_part for whole lanes of `size` bytes, which AVX2 does faster. */
LWI_INLINE lwi_u32s lwi_load_lanes(const void *source, int64_t bytes, int size) {
#if LWI_TWO_CELLS
    if (size >= 4) {
        return (lwi_u32s)_mm256_maskload_epi32(source, lwi_first_bytes(bytes));
    }
#endif
    (void)size;
    return (lwi_u32s)lwi_load_part(source, bytes);
}

/* Adds 1 to each lane of `counts` where `a` equals `b`. Lanes have 2, 4 or 8 bytes. */
LWI_INLINE lwi_vector lwi_count_equal(lwi_vector counts, lwi_vector a, lwi_vector b, int size) {
    const lw_type type = size == 2 ? LW_I16 : size == 4 ? LW_I32 : LW_I64;
#if defined(__AVX512F__)
    const uint64_t bits = lwi_equal_bits(a, b, type);
    const lwi_vector one = lwi_splat(1, size);
    return size == 2   ? _mm512_mask_add_epi16(counts, (__mmask32)bits, counts, one)
           : size == 4 ? _mm512_mask_add_epi32(counts, (__mmask16)bits, counts, one)
                       : _mm512_mask_add_epi64(counts, (__mmask8)bits, counts, one);
#else
    const lwi_vector mask = lwi_equal(a, b, type);
    return size == 2   ? (lwi_vector)((lwi_u16s)counts - (lwi_u16s)mask)
           : size == 4 ? (lwi_vector)((lwi_u32s)counts - (lwi_u32s)mask)
                       : counts - mask;
#endif
}

/* The bits that are set, of one for each lane of 4 or 8 bytes. The baseline has no instruction. */
LWI_INLINE int64_t lwi_count_lanes(uint64_t bits) {
    return LWI_VECTOR_BYTES == 16 ? (int64_t)(0x4332322132212110 >> 4 * bits & 7)
                                  : __builtin_popcountll(bits);
}

/* Moves the lanes whose bits are set to the front, and the others to the back. They have 4 or 8
 * bytes, or with AVX-512 they may have 2. */
LWI_INLINE lwi_vector lwi_part_lanes(lwi_vector vector, uint64_t bits, int size) {
#if defined(__AVX512F__)
    if (size == 2) {
        const __m512i rest = _mm512_mask_compress_epi16(vector, (__mmask32)~bits, vector);
        return _mm512_mask_compress_epi16(lwi_reverse(rest, size), (__mmask32)bits, vector);
    }
    if (size == 4) {
        const __m512i rest = _mm512_mask_compress_epi32(vector, (__mmask16)~bits, vector);
        return _mm512_mask_compress_epi32(lwi_reverse(rest, size), (__mmask16)bits, vector);
    }
    return _mm512_permutexvar_epi64(lwi_load_extended(&lwi_set_places[bits], 1, 8), vector);
#else
    if (LWI_VECTOR_BYTES == 16 && size == 8) {
        const lwi_vector swapped = {vector[1], vector[0]};
        return lwi_select(lwi_splat(-(uint64_t)(bits == 2), 8), swapped, vector);
    }
    const uint64_t *row = size == 4 ? &lwi_set_places[bits] : &lwi_set_pair_places[bits];
    return lwi_permute(vector, (lwi_u32s)lwi_load_extended(row, 1, 4));
#endif
}

#endif
