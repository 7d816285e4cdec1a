#include "sort/host_split.h"

enum { GROUP = 8, READ_AHEAD = 1024 };

/* The address may lie past the end of the array. */
LWI_INLINE void prefetch_after(const char *item, size_t bytes) {
    __builtin_prefetch(
        (const void *)((uintptr_t)item + bytes)); /* NOLINT(performance-no-int-to-ptr) */
}

/* Long blocks mispredict less often, and short ones take less cache. */
static uint32_t block_items(size_t key_size, size_t value_size) {
    return key_size + value_size <= 4 ? 64 : 32;
}

size_t lwi_split_bytes(size_t key_size, size_t value_size, bool streams) {
    const size_t block_bytes = block_items(key_size, value_size) * (key_size + value_size);
    return sizeof(uint32_t) + (streams ? block_bytes + sizeof(int64_t) : 0);
}

void lwi_split_begin(lwi_splitter *splitter, void *memory) {
    if (!splitter->streams) {
        splitter->slots = memory;
        for (int bucket = 0; bucket < splitter->buckets; bucket++) {
            splitter->slots[bucket] = (uint32_t)splitter->starts[bucket];
        }
        return;
    }
    const uint32_t block = block_items(splitter->key_size, splitter->value_size);
    const size_t items = (size_t)splitter->buckets * block;
    splitter->block = block;
    splitter->key_blocks = memory;
    splitter->value_blocks = splitter->key_blocks + items * splitter->key_size;
    splitter->places = (int64_t *)(splitter->value_blocks + items * splitter->value_size);
    splitter->slots = (uint32_t *)(splitter->places + splitter->buckets);
    /* Blocks are cut where the target's cache lines begin. */
    const size_t phase = (uintptr_t)splitter->keys % LWI_CACHE_LINE / splitter->key_size;
    for (int bucket = 0; bucket < splitter->buckets; bucket++) {
        const uint32_t skipped = (uint32_t)((size_t)splitter->starts[bucket] + phase) & (block - 1);
        splitter->places[bucket] = splitter->starts[bucket] - skipped;
        splitter->slots[bucket] = skipped;
    }
}

LWI_INLINE void write_bytes(char *target, const char *source, size_t bytes) {
    if (((uintptr_t)target | bytes) % LWI_CACHE_LINE != 0) {
        memcpy(target, source, bytes);
        return;
    }
    for (size_t line = 0; line < bytes; line += LWI_CACHE_LINE) {
        for (size_t part = 0; part < LWI_CACHE_LINE; part += LWI_VECTOR_BYTES) {
            lwi_stream(target + line + part, lwi_load(source + line + part));
        }
    }
}

/* Writes a bucket's block, which is filled up to item `end`. */
static void write_block(const lwi_splitter *splitter, size_t bucket, int64_t end) {
    const int64_t place = splitter->places[bucket];
    const int64_t skipped = lwi_max(0, splitter->starts[bucket] - place);
    const size_t to = (size_t)(place + skipped);
    const size_t from = bucket * splitter->block + (size_t)skipped;
    const size_t count = (size_t)(end - skipped);
    splitter->places[bucket] = place + splitter->block;
    size_t size = splitter->key_size;
    write_bytes(splitter->keys + to * size, splitter->key_blocks + from * size, count * size);
    size = splitter->value_size;
    if (size != 0) {
        write_bytes(splitter->values + to * size, splitter->value_blocks + from * size,
                    count * size);
    }
}

/* A load of a slot sometimes follows a store to it, so the processor learns to hold such loads
 * until every earlier store has its address. Taking a group's slots before storing its items avoids
 * that. */
LWI_INLINE void split_group(const lwi_splitter *splitter, lwi_splitter held,
                            const uint32_t *buckets, const char *keys, const char *values,
                            size_t count) {
    uint32_t slots[GROUP];
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        slots[i] = held.slots[buckets[i]]++;
    }
    const uint32_t block = block_items(held.key_size, held.value_size);
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        const size_t slot = held.streams ? buckets[i] * block + (slots[i] & (block - 1)) : slots[i];
        char *key = (held.streams ? held.key_blocks : held.keys) + slot * held.key_size;
        memcpy(key, keys + i * held.key_size, held.key_size);
        if (!held.streams) {
            prefetch_after(key, LWI_CACHE_LINE);
        }
        if (held.value_size != 0) {
            char *value = (held.streams ? held.value_blocks : held.values) + slot * held.value_size;
            lwi_copy_item(value, values + i * held.value_size, held.value_size);
            if (!held.streams) {
                prefetch_after(value, LWI_CACHE_LINE);
            }
        }
        if (held.streams && __builtin_expect((slots[i] & (block - 1)) == block - 1, 0)) {
            write_block(splitter, buckets[i], block);
        }
    }
}

/* `held` is a copy of the splitter that can live in registers, with constant sizes. */
LWI_INLINE void split_groups(const lwi_splitter *splitter, lwi_splitter held,
                             const uint32_t *buckets, const char *keys, const char *values,
                             size_t count) {
    for (size_t i = 0; i < count; i += GROUP) {
        prefetch_after(keys + i * held.key_size, READ_AHEAD * held.key_size);
        split_group(splitter, held, buckets + i, keys + i * held.key_size,
                    values + i * held.value_size, GROUP);
    }
}

LWI_INLINE void split_sized(const lwi_splitter *splitter, const uint32_t *buckets, const char *keys,
                            const char *values, size_t count, size_t key_size, size_t value_size) {
    lwi_splitter held = *splitter;
    held.key_size = key_size;
    held.value_size = value_size;
    if (splitter->streams) {
        held.streams = true;
        split_groups(splitter, held, buckets, keys, values, count);
    } else {
        held.streams = false;
        split_groups(splitter, held, buckets, keys, values, count);
    }
}

LWI_INLINE void split_by_value_size(const lwi_splitter *splitter, const uint32_t *buckets,
                                    const char *keys, const char *values, size_t count,
                                    size_t key_size) {
    switch (splitter->value_size) {
    case 0:
        split_sized(splitter, buckets, keys, values, count, key_size, 0);
        break;
    case 4:
        split_sized(splitter, buckets, keys, values, count, key_size, 4);
        break;
    case 8:
        split_sized(splitter, buckets, keys, values, count, key_size, 8);
        break;
    default:
        split_sized(splitter, buckets, keys, values, count, key_size, splitter->value_size);
    }
}

void lwi_split_items(const lwi_splitter *splitter, const uint32_t *buckets, const void *keys,
                     const void *values, int count) {
    values = splitter->value_size != 0 ? values : keys;
    const size_t grouped = (size_t)count / GROUP * GROUP;
    switch (splitter->key_size) {
    case 1:
        split_by_value_size(splitter, buckets, keys, values, grouped, 1);
        break;
    case 2:
        split_by_value_size(splitter, buckets, keys, values, grouped, 2);
        break;
    case 4:
        split_by_value_size(splitter, buckets, keys, values, grouped, 4);
        break;
    default:
        split_by_value_size(splitter, buckets, keys, values, grouped, 8);
    }
    for (size_t i = grouped; i < (size_t)count; i++) {
        split_group(splitter, *splitter, buckets + i, (const char *)keys + i * splitter->key_size,
                    (const char *)values + i * splitter->value_size, 1);
    }
}

void lwi_split_end(const lwi_splitter *splitter) {
    if (!splitter->streams) {
        return;
    }
    for (int bucket = 0; bucket < splitter->buckets; bucket++) {
        write_block(splitter, (size_t)bucket, splitter->slots[bucket] & (splitter->block - 1));
    }
    lwi_stream_fence();
}

void lwi_tally(const uint32_t *buckets, int count, uint32_t *tallies, size_t pitch,
               const void *keys, size_t key_size) {
    ptrdiff_t i = 0;
    for (; i + GROUP <= count; i += GROUP) {
        prefetch_after((const char *)keys + (size_t)i * key_size, READ_AHEAD * key_size);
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
