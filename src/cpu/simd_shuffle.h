/* Fixed rearrangements of lanes. Their patterns fold to constants, for which the compiler chooses
 * the instructions, except where it chooses badly. */
#ifndef LWI_SIMD_SHUFFLE_H
#define LWI_SIMD_SHUFFLE_H

#include "cpu/simd.h"

#if defined(__AVX2__) && LWI_VECTOR_BYTES == 32
#define LWI_TWO_CELLS 1 /* shuffles within a cell are much cheaper than those across */
#else
#define LWI_TWO_CELLS 0
#endif

/* Lane i holds i. */
LWI_INLINE lwi_vector lwi_lane_numbers(int size) {
#if LWI_VECTOR_BYTES == 64
    const lwi_u64s words = {0, 1, 2, 3, 4, 5, 6, 7};
#elif LWI_VECTOR_BYTES == 32
    const lwi_u64s words = {0, 1, 2, 3};
#else
    const lwi_u64s words = {0, 1};
#endif
    switch (size) {
    case 1:
        return (lwi_vector)(words * 0x0808080808080808 + 0x0706050403020100);
    case 2:
        return (lwi_vector)(words * 0x0004000400040004 + 0x0003000200010000);
    case 4:
        return (lwi_vector)(words * 0x0000000200000002 + 0x0000000100000000);
    default:
        return (lwi_vector)words;
    }
}

/* A mask of the first `bytes`, 0 to LWI_VECTOR_BYTES. */
LWI_INLINE lwi_vector lwi_first_bytes(int64_t bytes) {
    return (lwi_vector)((lwi_i8s)lwi_lane_numbers(1) < (int8_t)bytes);
}

/* Lane i is lane pattern[i] of `low` followed by `high`. */
LWI_INLINE lwi_vector lwi_shuffle(lwi_vector low, lwi_vector high, lwi_vector pattern, int size) {
#if defined(__clang__)
    lwi_u8s shuffled = {0};
#pragma unroll
    for (int byte = 0; byte < LWI_VECTOR_BYTES; byte++) {
        const int from = ((lwi_u8s)pattern)[byte - byte % size] * size + byte % size;
        shuffled[byte] = ((lwi_u8s)(from < LWI_VECTOR_BYTES ? low : high))[from % LWI_VECTOR_BYTES];
    }
    return (lwi_vector)shuffled;
#else
    switch (size) {
    case 1:
        return (lwi_vector)__builtin_shuffle((lwi_u8s)low, (lwi_u8s)high, (lwi_u8s)pattern);
    case 2:
        return (lwi_vector)__builtin_shuffle((lwi_u16s)low, (lwi_u16s)high, (lwi_u16s)pattern);
    case 4:
        return (lwi_vector)__builtin_shuffle((lwi_u32s)low, (lwi_u32s)high, (lwi_u32s)pattern);
    default:
        return __builtin_shuffle(low, high, pattern);
    }
#endif
}

LWI_INLINE lwi_vector lwi_reverse(lwi_vector vector, int size) {
    const lwi_vector last = lwi_splat(LWI_VECTOR_BYTES / size - 1, size);
    return lwi_shuffle(vector, vector, last ^ lwi_lane_numbers(size), size);
}

#if LWI_TWO_CELLS
LWI_INLINE lwi_vector lwi_splat_last_in_cells(lwi_vector vector, int size) {
    return _mm256_shuffle_epi8(vector, lwi_splat(0x0f0e0d0c0b0a0908 >> (64 - 8 * size), size));
}

LWI_INLINE lwi_vector lwi_shift_up_in_cells(lwi_vector vector, lwi_vector below, int bytes) {
    switch (bytes) {
    case 1:
        return _mm256_alignr_epi8(vector, below, 15);
    case 2:
        return _mm256_alignr_epi8(vector, below, 14);
    case 4:
        return _mm256_alignr_epi8(vector, below, 12);
    case 8:
        return _mm256_alignr_epi8(vector, below, 8);
    default:
        return below;
    }
}
#endif

LWI_INLINE lwi_vector lwi_splat_last(lwi_vector vector, int size) {
#if LWI_TWO_CELLS
    const __m256i lasts = lwi_splat_last_in_cells(vector, size);
    return _mm256_permute2x128_si256(lasts, lasts, 0x11);
#else
    return lwi_shuffle(vector, vector, lwi_splat(LWI_VECTOR_BYTES / size - 1, size), size);
#endif
}

/* Moves everything up by `bytes`, a power of two below the vector's size. The top of `below` comes
 * in at the bottom. */
LWI_INLINE lwi_vector lwi_shift_up(lwi_vector vector, lwi_vector below, int bytes) {
#if LWI_TWO_CELLS
    return lwi_shift_up_in_cells(vector, _mm256_permute2x128_si256(below, vector, 0x21), bytes);
#else
    const int size = bytes < 8 ? bytes : 8;
    if (LWI_VECTOR_BYTES == LWI_CELL_BYTES && bytes < 8) {
        const lwi_u64s words = (lwi_u64s)lwi_shuffle(below, vector, lwi_lane_numbers(8) + 1, 8);
        return (lwi_vector)((lwi_u64s)vector << 8 * size | words >> (64 - 8 * size));
    }
    const lwi_vector first = lwi_splat((LWI_VECTOR_BYTES - bytes) / size, size);
    return lwi_shuffle(below, vector, first + lwi_lane_numbers(size), size);
#endif
}

/* One step of a scan within a vector. If each lane is joined to the lane that this brings it, for
 * `bytes` = size, 2 * size and so on up to half a vector, it has then taken in every lower lane
 * once. A lane that needs nothing gets `fill`, which is the same in all lanes. */
LWI_INLINE lwi_vector lwi_scan_partners(lwi_vector vector, lwi_vector fill, int bytes, int size) {
#if LWI_TWO_CELLS
    if (bytes < LWI_CELL_BYTES) {
        return lwi_shift_up_in_cells(vector, fill, bytes);
    }
    const __m128i lasts = _mm256_castsi256_si128(lwi_splat_last_in_cells(vector, size));
    return _mm256_inserti128_si256(fill, lasts, 1);
#else
    (void)size;
    return lwi_shift_up(vector, fill, bytes);
#endif
}

/* The even or the odd lanes of `low` followed by `high`, in an order that lwi_unzipped puts right.
 * Lane-wise work can come in between, so that one correction serves both. */
LWI_INLINE lwi_vector lwi_unzip(lwi_vector low, lwi_vector high, bool odd, int size) {
#if LWI_TWO_CELLS
    switch (size) {
    case 1:
        return odd ? _mm256_packus_epi16(_mm256_srli_epi16(low, 8), _mm256_srli_epi16(high, 8))
                   : _mm256_packus_epi16(low & lwi_splat(0xff, 2), high & lwi_splat(0xff, 2));
    case 2:
        return odd ? _mm256_packus_epi32(_mm256_srli_epi32(low, 16), _mm256_srli_epi32(high, 16))
                   : _mm256_packus_epi32(low & lwi_splat(0xffff, 4), high & lwi_splat(0xffff, 4));
    case 4:
        return (lwi_vector)(odd ? _mm256_shuffle_ps((__m256)low, (__m256)high, 0xdd)
                                : _mm256_shuffle_ps((__m256)low, (__m256)high, 0x88));
    default:
        return odd ? _mm256_unpackhi_epi64(low, high) : _mm256_unpacklo_epi64(low, high);
    }
#else
    return lwi_shuffle(low, high, lwi_lane_numbers(size) * 2 + lwi_splat(odd, size), size);
#endif
}

LWI_INLINE lwi_vector lwi_unzipped(lwi_vector vector) {
#if LWI_TWO_CELLS
    return _mm256_permute4x64_epi64(vector, 0xd8);
#else
    return vector;
#endif
}

#endif
