/* The table of a stable split by several threads: a row for each piece of the input, and in it a
 * count, and later a place, for each bucket. */
#ifndef LWI_SPLIT_HOST_PLACES_H
#define LWI_SPLIT_HOST_PLACES_H

#include "cpu/simd.h"

/* Rows share no cache line, nor the neighbouring one that a prefetcher would take. */
static inline size_t lwi_places_pitch(int64_t buckets) {
    return (size_t)lwi_round_up(buckets + LWI_CACHE_LINE / 2, LWI_CACHE_LINE / 4);
}

/* Turns counts into places, and writes where each bucket starts, and then the end. It goes row by
 * row, since the rows are in other threads' caches. */
static inline void lwi_find_places(int64_t *table, int64_t pieces, size_t pitch, size_t buckets,
                                   int64_t *restrict offsets) {
    int64_t *ends = offsets + 1;
    memset(offsets, 0, (buckets + 1) * sizeof *offsets);
    for (const int64_t *row = table; row < table + (size_t)pieces * pitch; row += pitch) {
        for (size_t bucket = 0; bucket < buckets; bucket++) {
            ends[bucket] += row[bucket];
        }
    }
    int64_t start = 0;
    for (size_t bucket = 0; bucket < buckets; bucket++) {
        start += ends[bucket];
        ends[bucket] = start - ends[bucket];
    }
    for (int64_t *row = table; row < table + (size_t)pieces * pitch; row += pitch) {
        for (size_t bucket = 0; bucket < buckets; bucket++) {
            ends[bucket] += row[bucket];
            row[bucket] = ends[bucket] - row[bucket];
        }
    }
}

#endif
