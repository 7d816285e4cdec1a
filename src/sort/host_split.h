/* One thread's share of a stable split into buckets, given each item's bucket number.
 *
 * Where the targets fit in cache, items go straight to them. Otherwise they gather in a block for
 * each bucket, and whole blocks are streamed out, which reads no target line and thrashes no cache
 * set. */
#ifndef LWI_SORT_HOST_SPLIT_H
#define LWI_SORT_HOST_SPLIT_H

#include "cpu/simd.h"

/* Keys of 1, 2, 4 or 8 bytes, and values of up to LW_MAX_VALUE_SIZE or none. */
typedef struct lwi_splitter {
    /* The caller sets these. */
    int buckets;
    size_t key_size;
    size_t value_size;
    char *keys; /* the targets */
    char *values;
    const int64_t *starts; /* where this thread's items of each bucket begin in the targets */
    bool streams;          /* required if the targets have 2^32 items or more */

    uint32_t *slots; /* each bucket's next place in the targets, or in its block modulo the size */
    uint32_t block;  /* items in one */
    int64_t *places; /* where each bucket's block goes; the first may begin before its start */
    char *key_blocks;
    char *value_blocks;
} lwi_splitter;

/* The memory that a splitter needs for each bucket. */
size_t lwi_split_bytes(size_t key_size, size_t value_size, bool streams);

/* `memory` is aligned to LWI_ALIGNMENT. */
void lwi_split_begin(lwi_splitter *splitter, void *memory);
void lwi_split_items(const lwi_splitter *splitter, const uint32_t *buckets, const void *keys,
                     const void *values, int count);
void lwi_split_end(const lwi_splitter *splitter);

enum { LWI_TALLIES = 4 };

/* Counts the items of each bucket. They take turns among LWI_TALLIES tallies, `pitch` counts apart,
 * so that a run of equal items does not wait on one counter. The pitch may be 0. Meanwhile the keys
 * after these `keys` are prefetched. */
void lwi_tally(const uint32_t *buckets, int count, uint32_t *tallies, size_t pitch,
               const void *keys, size_t key_size);

/* Copies 1 to 16 bytes without a call, even if the size is not a constant. */
LWI_INLINE void lwi_copy_item(char *target, const char *source, size_t size) {
    if (size >= 8) {
        memcpy(target, source, 8);
        if (size > 8) {
            memcpy(target + size - 8, source + size - 8, 8);
        }
    } else if (size >= 4) {
        memcpy(target, source, 4);
        if (size > 4) {
            memcpy(target + size - 4, source + size - 4, 4);
        }
    } else if (size >= 2) {
        memcpy(target, source, 2);
        if (size > 2) {
            target[2] = source[2];
        }
    } else {
        *target = *source;
    }
}

#endif
