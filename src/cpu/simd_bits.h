/* Comparing bytes into bits, and moving lanes of 8 bytes by such bits. */
#ifndef LWI_SIMD_BITS_H
#define LWI_SIMD_BITS_H

#include "cpu/simd_order.h"
#include "cpu/simd_tables.h"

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

/* The bits that are set, of one for each lane of 8 bytes. The baseline has no such instruction. */
LWI_INLINE int64_t lwi_count_wide_lanes(uint64_t bits) {
    return LWI_WIDE_LANES == 2 ? (int64_t)(bits - bits / 2) : __builtin_popcountll(bits);
}

/* Moves the lanes of 8 bytes whose bits are set to the front, and the others to the back. */
LWI_INLINE lwi_vector lwi_part_wide_lanes(lwi_vector vector, uint64_t bits) {
#if defined(__AVX512F__)
    return _mm512_permutexvar_epi64(lwi_load_extended(&lwi_set_places[bits], 1, 8), vector);
#elif defined(__AVX2__)
    return lwi_permute(vector, (lwi_u32s)lwi_load_extended(&lwi_set_pair_places[bits], 1, 4));
#else
    const lwi_vector swapped = {vector[1], vector[0]};
    return lwi_select(lwi_splat(-(uint64_t)(bits == 2), 8), swapped, vector);
#endif
}

#endif
