/* Bringing strays home by cuckoo eviction (Pagh and Rodler, 2004), on every device.
 *
 * By now each key is in the table once, with its final value. A thread takes a stray in hand and
 * swaps it for a random pair of one of its nests, until the pair in hand has a nest with room. It
 * locks a bucket to change it, so a pair of any size moves whole. A full bucket never gains an
 * empty slot, so searches may still end at the first that has one. */
#ifndef LWI_HASH_EVICT_H
#define LWI_HASH_EVICT_H

#include "hash/table.h"

enum { LWI_MOST_EVICTIONS = 200, LWI_LOCK_BITS = 1 << 20 };

typedef struct lwi_pair_in_hand {
    uint64_t code;
    uint64_t value;
} lwi_pair_in_hand;

/* Strays are listed by slot number. Any beyond this many stay where they are. */
LWI_SCALAR int64_t lwi_stray_room(int64_t keys) {
    return lwi_min(keys, keys / 8 + (1 << 16));
}

/* Of a zeroed array that has a bit for each bucket, or for several. */
LWI_SCALAR size_t lwi_lock_bytes(const lwi_table *table) {
    return (size_t)lwi_round_up(lwi_min(table->buckets, LWI_LOCK_BITS), 64) / 8;
}

LWI_SCALAR void lwi_lock_bucket(uint32_t *locks, uint32_t bucket) {
    uint32_t *word = locks + bucket % LWI_LOCK_BITS / 32;
    const uint32_t bit = 1U << bucket % 32;
#ifdef __CUDA_ARCH__
    while ((atomicOr(word, bit) & bit) != 0) {
    }
    __threadfence();
#else
    while ((__atomic_fetch_or(word, bit, __ATOMIC_ACQUIRE) & bit) != 0) {
    }
#endif
}

LWI_SCALAR void lwi_unlock_bucket(uint32_t *locks, uint32_t bucket) {
    uint32_t *word = locks + bucket % LWI_LOCK_BITS / 32;
    const uint32_t bit = 1U << bucket % 32;
#ifdef __CUDA_ARCH__
    __threadfence();
    atomicAnd(word, ~bit);
#else
    __atomic_fetch_and(word, ~bit, __ATOMIC_RELEASE);
#endif
}

/* Codes and values, which other threads may be looking at. */
LWI_SCALAR uint64_t lwi_peek(const char *words, int slot, int size) {
#ifdef __CUDA_ARCH__
    return size == 4 ? ((const volatile uint32_t *)words)[slot]
                     : ((const volatile uint64_t *)words)[slot];
#else
    return size == 4 ? __atomic_load_n((const uint32_t *)words + slot, __ATOMIC_RELAXED)
                     : __atomic_load_n((const uint64_t *)words + slot, __ATOMIC_RELAXED);
#endif
}

LWI_SCALAR uint64_t lwi_swap_word(char *words, int slot, int size, uint64_t word) {
    const uint64_t held = lwi_peek(words, slot, size);
#ifdef __CUDA_ARCH__
    if (size == 4) {
        ((volatile uint32_t *)words)[slot] = (uint32_t)word;
    } else {
        ((volatile uint64_t *)words)[slot] = word;
    }
#else
    if (size == 4) {
        __atomic_store_n((uint32_t *)words + slot, (uint32_t)word, __ATOMIC_RELAXED);
    } else {
        __atomic_store_n((uint64_t *)words + slot, word, __ATOMIC_RELAXED);
    }
#endif
    return held;
}

/* One thread's view of the table, and what it has done to it. */
typedef struct lwi_evictor {
    lwi_table table;
    uint32_t *locks;
    lwi_pair_in_hand hand;
    int buried; /* slots marked as erased, less those reused */
    bool overflowed;
} lwi_evictor;

LWI_SCALAR char *lwi_bucket_at(const lwi_table *table, uint32_t bucket) {
    return table->memory + bucket * lwi_bucket_bytes(table->key_size, table->value_size);
}

/* A bit for each erased slot, and above those one for each empty slot. */
LWI_SCALAR uint32_t lwi_free_slots(const lwi_table *table, uint32_t bucket, int key_size) {
    const int slots = LWI_CODE_BYTES / key_size;
    const uint64_t empty = key_size == 4 ? UINT32_MAX : UINT64_MAX;
    uint32_t bits = 0;
    for (int slot = 0; slot < slots; slot++) {
        const uint64_t code = lwi_peek(lwi_bucket_at(table, bucket), slot, key_size);
        bits |= ((uint32_t)(code == table->erased) | (uint32_t)(code == empty) << slots) << slot;
    }
    return bits;
}

LWI_SCALAR void lwi_swap_pair(lwi_evictor *own, uint32_t bucket, int slot, int key_size) {
    char *codes = lwi_bucket_at(&own->table, bucket);
    own->hand.code = lwi_swap_word(codes, slot, key_size, own->hand.code);
    own->hand.value =
        lwi_swap_word(codes + LWI_CODE_BYTES, slot, own->table.value_size, own->hand.value);
}

/* Puts the pair in hand in a free slot and returns true, or else swaps it for that of the slot
 * `victim`, unless that is -1. */
LWI_SCALAR bool lwi_enter_bucket(lwi_evictor *own, uint32_t bucket, int victim, int key_size) {
    const int slots = LWI_CODE_BYTES / key_size;
    lwi_lock_bucket(own->locks, bucket);
    const uint32_t bits = lwi_free_slots(&own->table, bucket, key_size);
    int first = 0;
    while (bits != 0 && (bits >> first & 1) == 0) {
        first++;
    }
    if (bits != 0 || victim >= 0) {
        lwi_swap_pair(own, bucket, bits != 0 ? first % slots : victim, key_size);
    }
    lwi_unlock_bucket(own->locks, bucket);
    own->buried -= bits != 0 && first < slots;
    return bits != 0;
}

/* An eviction may have given the listed slot to another pair, which does no harm. */
LWI_SCALAR void lwi_take_stray(lwi_evictor *own, uint64_t number, int key_size) {
    const int slots = LWI_CODE_BYTES / key_size;
    const uint32_t bucket = (uint32_t)(number / slots);
    lwi_lock_bucket(own->locks, bucket);
    const bool full = lwi_free_slots(&own->table, bucket, key_size) >> slots == 0;
    own->hand.code = full ? own->table.erased : UINT64_MAX;
    own->hand.value = UINT64_MAX;
    lwi_swap_pair(own, bucket, (int)(number % slots), key_size);
    lwi_unlock_bucket(own->locks, bucket);
    own->buried += full;
}

LWI_SCALAR void lwi_find_nests(const lwi_table *table, uint64_t code, int key_size,
                               uint32_t *nests) {
    nests[0] = lwi_home_bucket(table->buckets, (uint32_t)(code >> (8 * key_size - 32)));
    for (int nest = 1; nest < LWI_NESTS; nest++) {
        nests[nest] = lwi_next_bucket(table, nests[nest - 1], (uint32_t)code, (uint32_t)nest);
    }
}

/* For a pair whose evictions ran out. Some bucket has room, because every thread with a pair in
 * hand has freed a slot. */
LWI_SCALAR void lwi_overflow(lwi_evictor *own, int key_size) {
    uint32_t nests[LWI_NESTS];
    lwi_find_nests(&own->table, own->hand.code, key_size, nests);
    uint32_t bucket = nests[0];
    for (uint32_t probes = 1; !lwi_enter_bucket(own, bucket, -1, key_size);
         probes += probes <= LWI_STRIDED_PROBES) {
        bucket = lwi_next_bucket(&own->table, bucket, (uint32_t)own->hand.code, probes);
    }
    own->overflowed = true;
}

/* All the nests are read at once, so that their cache misses overlap. */
LWI_SCALAR void lwi_bring_home(lwi_evictor *own, uint64_t number, int key_size) {
    lwi_take_stray(own, number, key_size);
    uint32_t random = (uint32_t)number;
    for (int evictions = 0; evictions < LWI_MOST_EVICTIONS; evictions++) {
        uint32_t nests[LWI_NESTS];
        lwi_find_nests(&own->table, own->hand.code, key_size, nests);
        random = lwi_hash_32(random + (uint32_t)own->hand.code, own->table.multiplier);
        uint32_t chosen = 0;
        int victim = (int)(random >> 16) % (LWI_CODE_BYTES / key_size);
        for (int nest = LWI_NESTS - 1; nest >= 0; nest--) {
            const bool room = lwi_free_slots(&own->table, nests[nest], key_size) != 0;
            const bool drawn = victim >= 0 && nest == (int)(random % LWI_NESTS);
            chosen = room || drawn ? nests[nest] : chosen;
            victim = room ? -1 : victim;
        }
        if (lwi_enter_bucket(own, chosen, victim, key_size)) {
            return;
        }
    }
    lwi_overflow(own, key_size);
}

#endif
