/* Partitioning wide words in place, for files named *_cpu.c (Bramas, "A novel hybrid quicksort
 * algorithm vectorized using AVX-512", 2017). */
#ifndef LWI_TEXT_HOST_PARTITION_H
#define LWI_TEXT_HOST_PARTITION_H

#include "cpu/simd_bits.h"
#include "text/host_suffixes.h"

enum { LWI_STRIDE_VECTORS = 8, LWI_STRIDE = LWI_STRIDE_VECTORS * LWI_WIDE_LANES };

/* Words below the bound go up from `low`, and the others down from `high`. */
typedef struct lwi_parting {
    lwi_valley_word *low;
    lwi_valley_word *high;
} lwi_parting;

/* Both sides need a vector of room. */
LWI_INLINE void lwi_part_vector(lwi_parting *into, lwi_vector words, lwi_vector bound) {
    const uint64_t below = lwi_less_bits(words, bound, LW_F64);
    const lwi_vector parted = lwi_part_wide_lanes(words, below);
    const int64_t lows = lwi_count_wide_lanes(below);
    lwi_store(into->low, parted);
    lwi_store(into->high - LWI_WIDE_LANES, parted);
    into->low += lows;
    into->high += lows - LWI_WIDE_LANES;
}

/* Moves the words below `bound` to the front, and counts them. Takes at least three strides. */
static inline int64_t lwi_partition(lwi_valley_word *words, int64_t count, uint64_t bound) {
    const lwi_vector bounds = lwi_splat(bound, 8);
    /* Words from both ends are set aside, to make room. */
    uint64_t aside[3 * LWI_STRIDE];
    memcpy(aside, words + count - LWI_STRIDE, LWI_STRIDE * sizeof *words);
    memcpy(aside + LWI_STRIDE, words, 2 * LWI_STRIDE * sizeof *words);
    const int64_t odd = count % LWI_STRIDE;
    lwi_parting unread = {words + LWI_STRIDE + odd, words + count - LWI_STRIDE};
    lwi_parting into = {words, words + count};
    while (unread.low < unread.high) {
        const int64_t from_low = -(int64_t)(unread.low - into.low < LWI_STRIDE);
        unread.high -= ~from_low & LWI_STRIDE;
        const lwi_valley_word *source = unread.high + (from_low & (unread.low - unread.high));
        unread.low += from_low & LWI_STRIDE;
        lwi_vector held[LWI_STRIDE_VECTORS];
#pragma GCC unroll 8
        for (int i = 0; i < LWI_STRIDE_VECTORS; i++) {
            held[i] = lwi_load(source + i * LWI_WIDE_LANES);
        }
#pragma GCC unroll 8
        for (int i = 0; i < LWI_STRIDE_VECTORS; i++) {
            lwi_part_vector(&into, held[i], bounds);
        }
    }
    int64_t left = 2 * LWI_STRIDE + odd;
    while (left % LWI_WIDE_LANES != 0) {
        const uint64_t word = aside[--left];
        *into.low = word;
        into.high[-1] = word;
        into.low += word < bound;
        into.high -= word >= bound;
    }
    for (int64_t i = 0; i < left; i += LWI_WIDE_LANES) {
        lwi_part_vector(&into, lwi_load(aside + i), bounds);
    }
    return into.low - words;
}

#endif
