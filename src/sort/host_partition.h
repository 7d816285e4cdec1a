/* Partitioning in place, for files named *_cpu.c (Bramas, "A novel hybrid quicksort algorithm
 * vectorized using AVX-512", 2017). The stores go to lines that have just been read. */
#ifndef LWI_SORT_HOST_PARTITION_H
#define LWI_SORT_HOST_PARTITION_H

#include "cpu/simd_sort.h"

enum {
    LWI_STRIDE_VECTORS = LWI_VECTOR_BYTES == 64 ? 8 : 4, /* two strides fit the registers */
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

/* Parts the words that `bytes` has beyond whole vectors. They go first, so that the gap is then
 * whole vectors and no store crosses it. */
LWI_INLINE void lwi_part_odd_words(lw_type type, lwi_parting *into, lwi_vector words,
                                   int64_t bytes) {
    const int size = lwi_lane_size(type);
    const uint64_t present = lwi_low_bits(bytes % LWI_VECTOR_BYTES / size);
    const uint64_t below = lwi_goes_low(type, into, words) & present;
    const uint64_t above = below ^ present;
    lwi_store(into->low, lwi_part_lanes(words, below, size));
    lwi_store(into->high - LWI_VECTOR_BYTES,
              lwi_part_lanes(words, above ^ lwi_low_bits(LWI_VECTOR_BYTES / size), size));
    into->low += lwi_count_lanes(below) * size;
    into->high -= lwi_count_lanes(above) * size;
}

/* lwi_partition for less than three strides, which are parted into a buffer. */
LWI_INLINE int64_t lwi_partition_few(lw_type type, lwi_parting into) {
    char *words = into.low;
    const int64_t bytes = into.high - words;
    const int64_t whole = bytes - bytes % LWI_VECTOR_BYTES;
    char parted[3 * LWI_STRIDE_BYTES + 2 * LWI_VECTOR_BYTES];
    into.low = parted;
    into.high = parted + sizeof parted;
    lwi_part_odd_words(type, &into, lwi_load_part(words + whole, bytes - whole), bytes);
    for (int64_t done = 0; done < whole; done += LWI_VECTOR_BYTES) {
        lwi_part_vector(type, &into, lwi_load(words + done));
    }
    const int64_t low_bytes = into.low - parted;
    memcpy(words, parted, (size_t)low_bytes);
    memcpy(words + low_bytes, into.high, (size_t)(bytes - low_bytes));
    return low_bytes / lwi_lane_size(type);
}

/* Also asks for the lines `ahead` bytes away, unless that is 0. */
LWI_INLINE void lwi_load_stride(lwi_vector *stride, const char *source, int64_t ahead) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < LWI_STRIDE_VECTORS; i++) {
        stride[i] = lwi_load(source + i * LWI_VECTOR_BYTES);
        if (ahead != 0 && i * LWI_VECTOR_BYTES % LWI_CACHE_LINE == 0) {
            lwi_prefetch(source + i * LWI_VECTOR_BYTES, (uint64_t)ahead);
        }
    }
}

/* Moves the words that are below `bound`, once XORed with `flip`, to the front and counts them.
 * Takes a constant type: a signed integer that lwi_part_lanes takes, or
 * LW_F64. */
LWI_INLINE int64_t lwi_partition(lw_type type, void *untyped, int64_t count, uint64_t flip,
                                 uint64_t bound) {
    const int size = lwi_lane_size(type);
    char *words = untyped;
    lwi_parting into = {lwi_splat(flip, size), lwi_splat(bound, size), words, words + count * size};
    if (count * size < 3L * LWI_STRIDE_BYTES) {
        return lwi_partition_few(type, into);
    }
    /* Words from both ends are taken out, to make room. */
    lwi_vector held[LWI_STRIDE_VECTORS];
    lwi_vector aside[2 * LWI_STRIDE_VECTORS];
    lwi_load_stride(held, into.high - LWI_STRIDE_BYTES, 0);
    lwi_load_stride(aside, words, 0);
    lwi_load_stride(aside + LWI_STRIDE_VECTORS, words + LWI_STRIDE_BYTES, 0);
    const int64_t odd = count * size % LWI_STRIDE_BYTES;
    const char *unread_low = words + LWI_STRIDE_BYTES + odd;
    const char *unread_high = into.high - LWI_STRIDE_BYTES;
    /* A stride is parted a turn after it is read, because the choice of a side waits for that. */
    while (unread_low < unread_high) {
        const int64_t from_low = -(int64_t)(unread_low - into.low < LWI_STRIDE_BYTES);
        unread_high -= ~from_low & LWI_STRIDE_BYTES;
        const char *source = unread_high + (from_low & (unread_low - unread_high));
        unread_low += from_low & LWI_STRIDE_BYTES;
        lwi_vector next[LWI_STRIDE_VECTORS];
        lwi_load_stride(next, source, (from_low & 2L * LWI_PARTITION_AHEAD) - LWI_PARTITION_AHEAD);
#pragma GCC unroll 8
        for (int i = 0; i < LWI_STRIDE_VECTORS; i++) {
            lwi_part_vector(type, &into, held[i]);
            held[i] = next[i];
        }
    }
    lwi_part_odd_words(type, &into, aside[LWI_STRIDE_VECTORS + odd / LWI_VECTOR_BYTES], odd);
#pragma GCC unroll 8
    for (int i = 0; i < LWI_STRIDE_VECTORS; i++) {
        lwi_part_vector(type, &into, held[i]);
    }
    for (int64_t i = 0; i < LWI_STRIDE_VECTORS + odd / LWI_VECTOR_BYTES; i++) {
        lwi_part_vector(type, &into, aside[i]);
    }
    return (into.low - words) / size;
}

#endif
