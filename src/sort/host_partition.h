/* Partitioning in place, for files named *_cpu.c (Bramas, "A novel hybrid quicksort algorithm
 * vectorized using AVX-512", 2017). The stores go to lines that have just been read. */
#ifndef LWI_SORT_HOST_PARTITION_H
#define LWI_SORT_HOST_PARTITION_H

#include "cpu/simd_sort.h"

enum {
    LWI_STRIDE_VECTORS = 8,
    LWI_STRIDE_BYTES = LWI_STRIDE_VECTORS * LWI_VECTOR_BYTES,
    LWI_PARTITION_AHEAD = 2048 /* bytes */
};

/* Words that are below `bound` once XORed with `flip` go up from `low`, and others down from
 * `high`.
 */
typedef struct lwi_parting {
    lwi_vector flip;
    lwi_vector bound;
    char *low;
    char *high;
} lwi_parting;

LWI_INLINE uint64_t lwi_goes_low(lw_type type, const lwi_parting *into, lwi_vector words) {
    return lwi_less_bits(words ^ into->flip, into->bound, type);
}

/* Both sides need a vector of room. */
LWI_INLINE void lwi_part_vector(lw_type type, lwi_parting *into, lwi_vector words) {
    const int size = lwi_lane_size(type);
    const uint64_t below = lwi_goes_low(type, into, words);
    const lwi_vector parted = lwi_part_lanes(words, below, size);
    const int64_t low_bytes = lwi_count_lanes(below) * size;
    lwi_store(into->low, parted);
    lwi_store(into->high - LWI_VECTOR_BYTES, parted);
    into->low += low_bytes;
    into->high += low_bytes - LWI_VECTOR_BYTES;
}

/* Moves the words that are below `bound`, once XORed with `flip`, to the front and counts them.
 * Takes at least three strides of a constant type: a signed integer that lwi_part_lanes takes, or
 * LW_F64. */
LWI_INLINE int64_t lwi_partition(lw_type type, void *untyped, int64_t count, uint64_t flip,
                                 uint64_t bound) {
    const int size = lwi_lane_size(type);
    char *words = untyped;
    lwi_parting into = {lwi_splat(flip, size), lwi_splat(bound, size), words, words + count * size};
    /* Words from both ends are set aside, to make room. */
    lwi_vector aside[3 * LWI_STRIDE_VECTORS];
    memcpy(aside, into.high - LWI_STRIDE_BYTES, LWI_STRIDE_BYTES);
    memcpy(aside + LWI_STRIDE_VECTORS, words, 2L * LWI_STRIDE_BYTES);
    const int64_t odd = count * size % LWI_STRIDE_BYTES;
    const char *unread_low = words + LWI_STRIDE_BYTES + odd;
    const char *unread_high = into.high - LWI_STRIDE_BYTES;
    while (unread_low < unread_high) {
        const int64_t from_low = -(int64_t)(unread_low - into.low < LWI_STRIDE_BYTES);
        unread_high -= ~from_low & LWI_STRIDE_BYTES;
        const char *source = unread_high + (from_low & (unread_low - unread_high));
        unread_low += from_low & LWI_STRIDE_BYTES;
        const int64_t ahead = (from_low & 2L * LWI_PARTITION_AHEAD) - LWI_PARTITION_AHEAD;
        lwi_vector held[LWI_STRIDE_VECTORS];
#pragma GCC unroll 8
        for (int64_t i = 0; i < LWI_STRIDE_VECTORS; i++) {
            held[i] = lwi_load(source + i * LWI_VECTOR_BYTES);
            if (i * LWI_VECTOR_BYTES % LWI_CACHE_LINE == 0) {
                lwi_prefetch(source + i * LWI_VECTOR_BYTES, (uint64_t)ahead);
            }
        }
#pragma GCC unroll 8
        for (int i = 0; i < LWI_STRIDE_VECTORS; i++) {
            lwi_part_vector(type, &into, held[i]);
        }
    }
    /* The odd words go first, so that the gap is then whole vectors and no store crosses it. */
    const int64_t whole = 2L * LWI_STRIDE_VECTORS + odd / LWI_VECTOR_BYTES;
    const int64_t rest = odd % LWI_VECTOR_BYTES / size;
    const uint64_t below = lwi_goes_low(type, &into, aside[whole]) & lwi_low_bits(rest);
    const uint64_t above = below ^ lwi_low_bits(rest);
    lwi_store(into.low, lwi_part_lanes(aside[whole], below, size));
    lwi_store(into.high - LWI_VECTOR_BYTES,
              lwi_part_lanes(aside[whole], above ^ lwi_low_bits(LWI_VECTOR_BYTES / size), size));
    into.low += lwi_count_lanes(below) * size;
    into.high -= lwi_count_lanes(above) * size;
    for (int64_t i = 0; i < whole; i++) {
        lwi_part_vector(type, &into, aside[i]);
    }
    return (into.low - words) / size;
}

#endif
