/* Bringing strays home by cuckoo eviction (Pagh and Rodler, 2004), on every device.
 *
 * By now each key is in the table once, with its final value. A thread takes a stray in hand and
 * swaps it for a random pair of one of its nests, until the pair in hand has a nest with room. It
 * locks a bucket to change it, so a pair of any size moves whole. A full bucket never gains an
 * empty slot, so searches may still end at the first that has one. */
#ifndef LWI_HASH_EVICT_H
#define LWI_HASH_EVICT_H

#include "hash/table.h"

#ifdef __CUDA_ARCH__
#include "cuda/ptx_lock.cuh"
#elif !defined(__cplusplus)
#include "cpu/simd_match.h"
#endif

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

LWI_SCALAR bool lwi_try_lock_bucket(uint32_t *locks, uint32_t bucket) {
    if (locks == NULL) {
        return true;
    }
    uint32_t *word = locks + bucket % LWI_LOCK_BITS / 32;
    const uint32_t bit = 1U << bucket % 32;
#ifdef __CUDA_ARCH__
    return lwi_try_lock_bit(word, bit);
#else
    return (__atomic_fetch_or(word, bit, __ATOMIC_ACQUIRE) & bit) == 0;
#endif
}

LWI_SCALAR void lwi_unlock_bucket(uint32_t *locks, uint32_t bucket) {
    if (locks == NULL) {
        return;
    }
    uint32_t *word = locks + bucket % LWI_LOCK_BITS / 32;
    const uint32_t bit = 1U << bucket % 32;
#ifdef __CUDA_ARCH__
    lwi_unlock_bit(word, bit);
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

LWI_SCALAR void lwi_peek_codes(const char *codes, int key_size, uint64_t *words) {
#ifdef __CUDA_ARCH__
    (void)key_size;
    lwi_peek_packet(codes, words);
    lwi_peek_packet(codes + LWI_CODE_BYTES / 2, words + 2);
#else
    for (int i = 0; i < LWI_CODE_BYTES / (int)sizeof *words; i++) {
        words[i] = key_size == 4 ? lwi_peek(codes, 2 * i, 4) | lwi_peek(codes, 2 * i + 1, 4) << 32
                                 : lwi_peek(codes, i, 8);
    }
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
    uint32_t *locks; /* NULL if the thread is alone */
    lwi_pair_in_hand hand;
    uint64_t stray;
    int moves;       /* of the pair in hand, or -1 until the stray has been taken */
    uint32_t bucket; /* that was entered last */
    uint32_t random;
    int buried; /* slots marked as erased, less those reused */
    bool overflowed;
} lwi_evictor;

LWI_SCALAR char *lwi_bucket_at(const lwi_table *table, uint32_t bucket) {
    return table->memory + bucket * lwi_bucket_bytes(table->key_size, table->value_size);
}

/* A bit for each erased slot, and above those one for each empty slot. Other threads may be
 * changing the bucket. A wide load reads each aligned word whole, which ThreadSanitizer cannot
 * know. */
LWI_SCALAR uint32_t lwi_free_slots(const lwi_table *table, uint32_t bucket, int key_size) {
    const char *codes = lwi_bucket_at(table, bucket);
#if !defined(__cplusplus) && !defined(__SANITIZE_THREAD__)
    return lwi_match_words(codes, table->erased, key_size);
#else
    const int slots = LWI_CODE_BYTES / key_size;
    const uint64_t empty = key_size == 4 ? UINT32_MAX : UINT64_MAX;
    uint64_t words[LWI_CODE_BYTES / sizeof(uint64_t)];
    lwi_peek_codes(codes, key_size, words);
    uint32_t bits = 0;
    for (int slot = 0; slot < slots; slot++) {
        const uint64_t code =
            key_size == 4 ? (uint32_t)(words[slot / 2] >> slot % 2 * 32) : words[slot];
        bits |= ((uint32_t)(code == table->erased) | (uint32_t)(code == empty) << slots) << slot;
    }
    return bits;
#endif
}

LWI_SCALAR void lwi_swap_pair(lwi_evictor *own, uint32_t bucket, int slot, int key_size) {
    char *codes = lwi_bucket_at(&own->table, bucket);
    own->hand.code = lwi_swap_word(codes, slot, key_size, own->hand.code);
    own->hand.value =
        lwi_swap_word(codes + LWI_CODE_BYTES, slot, own->table.value_size, own->hand.value);
}

LWI_SCALAR void lwi_find_nests(const lwi_table *table, uint64_t code, int key_size,
                               uint32_t *nests) {
    nests[0] = lwi_home_bucket(table->buckets, (uint32_t)(code >> (8 * key_size - 32)));
    for (int nest = 1; nest < LWI_NESTS; nest++) {
        nests[nest] = lwi_next_bucket(table, nests[nest - 1], (uint32_t)code, (uint32_t)nest);
    }
}

/* A bucket to enter, and the slot whose pair to take if none is free, or else -1. */
typedef struct lwi_move {
    uint32_t bucket;
    int victim;
} lwi_move;

/* All the nests are read at once, so that their cache misses overlap. A pair whose evictions have
 * run out goes along its sequence. Some bucket there has room, because every thread with a pair in
 * hand has freed a slot. */
LWI_SCALAR lwi_move lwi_choose_move(lwi_evictor *own, int key_size) {
    const int slots = LWI_CODE_BYTES / key_size;
    const uint32_t code = (uint32_t)own->hand.code;
    uint32_t nests[LWI_NESTS];
    lwi_find_nests(&own->table, own->hand.code, key_size, nests);
    lwi_move move = {nests[0], -1};
    if (own->moves > LWI_MOST_EVICTIONS) {
        const uint32_t probes = (uint32_t)(own->moves - LWI_MOST_EVICTIONS);
        move.bucket = lwi_next_bucket(&own->table, own->bucket, code, probes);
    }
    if (own->moves >= LWI_MOST_EVICTIONS) {
        return move;
    }
    own->random = lwi_hash_32(own->random + code, own->table.multiplier);
    move.victim = (int)(own->random >> 16) % slots;
    for (int nest = LWI_NESTS - 1; nest >= 0; nest--) {
        const bool room = lwi_free_slots(&own->table, nests[nest], key_size) != 0;
        const bool drawn = move.victim >= 0 && nest == (int)(own->random % LWI_NESTS);
        move.bucket = room || drawn ? nests[nest] : move.bucket;
        move.victim = room ? -1 : move.victim;
    }
    return move;
}

/* An eviction may have given the listed slot to another pair, which does no harm. */
LWI_SCALAR void lwi_take_stray(lwi_evictor *own, lwi_move move, uint32_t free_slots, int key_size) {
    const bool full = free_slots >> (LWI_CODE_BYTES / key_size) == 0;
    own->hand.code = full ? own->table.erased : UINT64_MAX;
    own->hand.value = UINT64_MAX;
    lwi_swap_pair(own, move.bucket, move.victim, key_size);
    own->buried += full;
}

LWI_SCALAR void lwi_enter_bucket(lwi_evictor *own, lwi_move move, uint32_t free_slots,
                                 int key_size) {
    const int slots = LWI_CODE_BYTES / key_size;
#ifdef __CUDA_ARCH__
    const int first = __ffs((int)free_slots) - 1;
#else
    const int first = __builtin_ffs((int)free_slots) - 1;
#endif
    if (first >= 0 || move.victim >= 0) {
        lwi_swap_pair(own, move.bucket, first >= 0 ? first % slots : move.victim, key_size);
    }
    own->buried -= first >= 0 && first < slots;
    own->overflowed |= own->moves >= LWI_MOST_EVICTIONS;
}

LWI_SCALAR void lwi_start_stray(lwi_evictor *own, uint64_t number) {
    own->stray = number;
    own->moves = -1;
    own->random = (uint32_t)number;
}

/* Tries one move, and says whether every pair is in the table again. It never waits, so a lane that
 * holds a lock is not kept from releasing it by a neighbour that wants one. */
LWI_SCALAR bool lwi_move_stray(lwi_evictor *own, int key_size) {
    const int slots = LWI_CODE_BYTES / key_size;
    const bool taking = own->moves < 0;
    const lwi_move listed = {(uint32_t)(own->stray / slots), (int)(own->stray % slots)};
    const lwi_move move = taking ? listed : lwi_choose_move(own, key_size);
    if (!lwi_try_lock_bucket(own->locks, move.bucket)) {
        return false;
    }
    const uint32_t free_slots = lwi_free_slots(&own->table, move.bucket, key_size);
    if (taking) {
        lwi_take_stray(own, move, free_slots, key_size);
    } else {
        lwi_enter_bucket(own, move, free_slots, key_size);
    }
    lwi_unlock_bucket(own->locks, move.bucket);
    own->bucket = move.bucket;
    own->moves += own->moves <= LWI_MOST_EVICTIONS + LWI_STRIDED_PROBES;
    return !taking && free_slots != 0;
}

#endif
