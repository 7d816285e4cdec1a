/* One thread's share of a stable split into buckets, given each item's bucket number. Both passes
 * take a batch of items at a time, and prefetch the keys that follow it. */
#ifndef LWI_SORT_HOST_SPLIT_H
#define LWI_SORT_HOST_SPLIT_H

#include "cpu/items.h"

enum { LWI_TALLIES = 4 };

/* Counts the items of each bucket. They take turns among LWI_TALLIES tallies, `pitch` counts apart,
 * so that a run of equal items does not wait on one counter. The pitch may be 0. */
void lwi_tally(const uint32_t *buckets, int count, uint32_t *tallies, size_t pitch,
               const void *keys, size_t key_size);

/* Adds up tallies whose pitch is `buckets`, modulo 2^32. */
void lwi_sum_tallies(const uint32_t *tallies, size_t buckets, int64_t *counts);

/* Keys of 1, 2, 4 or 8 bytes, and values of up to LW_MAX_VALUE_SIZE or none. */
typedef struct lwi_split_target {
    size_t key_size;
    size_t value_size;
    char *keys;
    char *values;
    int64_t *places; /* where each bucket's next item goes */
} lwi_split_target;

void lwi_split_items(const lwi_split_target *target, const uint32_t *buckets, const void *keys,
                     const void *values, int count);

/* Repeats a vector of equal keys over `bytes`. */
LWI_INLINE void lwi_write_copies(char *target, size_t bytes, lwi_vector copies) {
    const size_t rest = bytes % sizeof copies;
#pragma GCC unroll 4
    for (size_t done = 0; done < bytes - rest; done += sizeof copies) {
        lwi_store(target + done, copies);
    }
    lwi_store_part(target + bytes - rest, copies, (int64_t)rest);
}

#endif
