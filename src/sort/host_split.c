#include "sort/host_split.h"

/* Long blocks mispredict less often, and short ones take less cache. */
static uint32_t block_items(size_t key_size, size_t value_size) {
    return key_size + value_size <= 4 ? 64 : 32;
}

size_t lwi_split_bytes(size_t key_size, size_t value_size) {
    return block_items(key_size, value_size) * (key_size + value_size) + sizeof(int64_t) +
           sizeof(uint32_t);
}

void lwi_split_begin(lwi_splitter *splitter, void *memory) {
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
        splitter->slots[bucket] = (uint32_t)bucket * block + skipped;
    }
}

LWI_INLINE void write_bytes(char *target, const char *source, size_t bytes, bool streams) {
    if (!streams || ((uintptr_t)target | bytes) % LWI_CACHE_LINE != 0) {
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
    write_bytes(splitter->keys + to * size, splitter->key_blocks + from * size, count * size,
                splitter->streams);
    size = splitter->value_size;
    if (size != 0) {
        write_bytes(splitter->values + to * size, splitter->value_blocks + from * size,
                    count * size, splitter->streams);
    }
}

LWI_INLINE void split_sized(const lwi_splitter *splitter, const uint32_t *buckets, const char *keys,
                            const char *values, size_t count, size_t key_size, size_t value_size) {
    const uint32_t block = block_items(key_size, value_size);
    uint32_t *slots = splitter->slots;
    char *key_blocks = splitter->key_blocks;
    char *value_blocks = splitter->value_blocks;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        const size_t bucket = buckets[i];
        const uint32_t slot = slots[bucket];
        slots[bucket] = slot + 1;
        memcpy(key_blocks + slot * key_size, keys + i * key_size, key_size);
        if (value_size != 0) {
            lwi_copy_item(value_blocks + slot * value_size, values + i * value_size, value_size);
        }
        if (__builtin_expect(((slot + 1) & (block - 1)) == 0, 0)) {
            slots[bucket] = slot + 1 - block;
            write_block(splitter, bucket, block);
        }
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
    switch (splitter->key_size) {
    case 1:
        split_by_value_size(splitter, buckets, keys, values, (size_t)count, 1);
        break;
    case 2:
        split_by_value_size(splitter, buckets, keys, values, (size_t)count, 2);
        break;
    case 4:
        split_by_value_size(splitter, buckets, keys, values, (size_t)count, 4);
        break;
    default:
        split_by_value_size(splitter, buckets, keys, values, (size_t)count, 8);
    }
}

void lwi_split_end(const lwi_splitter *splitter) {
    for (int bucket = 0; bucket < splitter->buckets; bucket++) {
        write_block(splitter, (size_t)bucket, splitter->slots[bucket] & (splitter->block - 1));
    }
    if (splitter->streams) {
        lwi_stream_fence();
    }
}

void lwi_tally(const uint32_t *buckets, int count, uint32_t *tallies, size_t pitch) {
    ptrdiff_t i = 0;
#pragma GCC unroll 2
    for (; i + LWI_TALLIES <= count; i += LWI_TALLIES) {
        for (int turn = 0; turn < LWI_TALLIES; turn++) {
            uint32_t *tally = tallies + (size_t)turn * pitch;
            tally[buckets[i + turn]]++;
        }
    }
    for (; i < count; i++) {
        tallies[buckets[i]]++;
    }
}
