/* Turning the bits of a word into a list of their places. */
#ifndef LWI_SIMD_LIST_H
#define LWI_SIMD_LIST_H

#include "cpu/simd.h"

/* Lists first + i for each bit i, with up to a vector of junk after them, and returns the end. */
LWI_INLINE uint16_t *lwi_list_bits(uint64_t bits, int first, uint16_t *next) {
    if (LWI_VECTOR_BYTES == 16) { /* such vectors have no instruction for it */
        for (; bits != 0; bits &= bits - 1) {
            *next++ = (uint16_t)(first + __builtin_ctzll(bits));
        }
        return next;
    }
    enum { LANES = LWI_VECTOR_BYTES / sizeof *next };
    lwi_u16s lanes;
    for (int lane = 0; lane < LANES; lane++) {
        lanes[lane] = (uint16_t)lane;
    }
#pragma GCC unroll 4
    for (int at = 0; at < 64; at += LANES) {
        const uint64_t kept = bits >> at & lwi_low_bits(LANES);
        lwi_store_kept(next, (lwi_vector)(lanes + (uint16_t)(first + at)), kept, sizeof *next);
        next += __builtin_popcountll(kept);
    }
    return next;
}

#endif
