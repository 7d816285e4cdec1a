#include "sort/host_split.h"

enum { GROUP = 8, READ_AHEAD = 1024 };

void lwi_tally(const uint32_t *buckets, int count, uint32_t *tallies, size_t pitch,
               const void *keys, size_t key_size) {
    ptrdiff_t i = 0;
    for (; i + GROUP <= count; i += GROUP) {
        lwi_prefetch((const char *)keys + (size_t)i * key_size, READ_AHEAD * key_size);
#pragma GCC unroll 8
        for (int turn = 0; turn < GROUP; turn++) {
            uint32_t *tally = tallies + (size_t)(turn % LWI_TALLIES) * pitch;
            tally[buckets[i + turn]]++;
        }
    }
    for (; i < count; i++) {
        tallies[buckets[i]]++;
    }
}

void lwi_sum_tallies(const uint32_t *tallies, size_t buckets, int64_t *counts) {
    for (size_t bucket = 0; bucket < buckets; bucket++) {
        uint32_t count = 0;
        for (size_t tally = 0; tally < LWI_TALLIES; tally++) {
            count += tallies[tally * buckets + bucket];
        }
        counts[bucket] = count;
    }
}

/* A load of a place sometimes follows a store to it, so the processor learns to hold such loads
 * until every earlier store has its address. Taking a group's places before storing its items
 * avoids that. Fetching each bucket's next line ahead is then as fast as gathering lines and
 * streaming them. */
LWI_INLINE void split_group(lwi_split_target target, const uint32_t *buckets, const char *keys,
                            const char *values, size_t count) {
    size_t places[GROUP];
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        places[i] = (size_t)target.places[buckets[i]]++;
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        char *key = target.keys + places[i] * target.key_size;
        lwi_copy_item(key, keys + i * target.key_size, target.key_size);
        lwi_prefetch(key, LWI_CACHE_LINE);
        if (target.value_size != 0) {
            char *value = target.values + places[i] * target.value_size;
            lwi_copy_item(value, values + i * target.value_size, target.value_size);
            lwi_prefetch(value, LWI_CACHE_LINE);
        }
    }
}

LWI_INLINE void split_groups(lwi_split_target target, size_t value_size, const uint32_t *buckets,
                             const char *keys, const char *values, size_t count) {
    target.value_size = value_size;
    for (size_t i = 0; i < count; i += GROUP) {
        lwi_prefetch(keys + i * target.key_size, READ_AHEAD * target.key_size);
        split_group(target, buckets + i, keys + i * target.key_size, values + i * value_size,
                    GROUP);
    }
}

LWI_INLINE void split_by_value_size(lwi_split_target target, size_t key_size,
                                    const uint32_t *buckets, const char *keys, const char *values,
                                    size_t count) {
    target.key_size = key_size;
    switch (target.value_size) {
    case 0:
        split_groups(target, 0, buckets, keys, values, count);
        break;
    case 4:
        split_groups(target, 4, buckets, keys, values, count);
        break;
    case 8:
        split_groups(target, 8, buckets, keys, values, count);
        break;
    default:
        split_groups(target, target.value_size, buckets, keys, values, count);
    }
}

void lwi_split_items(const lwi_split_target *target, const uint32_t *buckets, const void *keys,
                     const void *values, int count) {
    values = target->value_size != 0 ? values : keys; /* C forbids NULL + 0 */
    const size_t grouped = (size_t)count / GROUP * GROUP;
    switch (target->key_size) {
    case 1:
        split_by_value_size(*target, 1, buckets, keys, values, grouped);
        break;
    case 2:
        split_by_value_size(*target, 2, buckets, keys, values, grouped);
        break;
    case 4:
        split_by_value_size(*target, 4, buckets, keys, values, grouped);
        break;
    default:
        split_by_value_size(*target, 8, buckets, keys, values, grouped);
    }
    for (size_t i = grouped; i < (size_t)count; i++) {
        split_group(*target, buckets + i, (const char *)keys + i * target->key_size,
                    (const char *)values + i * target->value_size, 1);
    }
}
