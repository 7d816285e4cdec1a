/* The parts of sort_valleys_cpu.c's quicksort, and the stack on which workers share them. */
#ifndef LWI_TEXT_HOST_PARTS_H
#define LWI_TEXT_HOST_PARTS_H

#include "text/host_suffixes.h"

enum {
    SHARED_WORDS = 8192, /* parts of this size are offered to other workers */
    MOST_SHARED = 1024   /* parts on offer */
};

/* Words whose suffixes share `depth` bytes. Their keys describe what follows. */
typedef struct part {
    int64_t begin;
    int64_t count;
    int64_t depth;
    bool coded;
} part;

typedef struct shared_parts {
    const lwi_suffix_sort *sort;
    int64_t all_valleys;
    bool locked;
    int count; /* these two change under the lock, and are read without it */
    int busy;
    part parts[MOST_SHARED];
} shared_parts;

static void lock(shared_parts *shared) {
    for (int turns = 0; __atomic_test_and_set(&shared->locked, __ATOMIC_ACQUIRE);) {
        lwi_wait_turn(&turns);
    }
}

static void unlock(shared_parts *shared) {
    __atomic_clear(&shared->locked, __ATOMIC_RELEASE);
}

static bool offer(shared_parts *shared, part offered) {
    if (offered.count < SHARED_WORDS || shared->sort->workers == 1) {
        return false;
    }
    lock(shared);
    const bool fits = shared->count < MOST_SHARED;
    if (fits) {
        shared->parts[shared->count] = offered;
        __atomic_store_n(&shared->count, shared->count + 1, __ATOMIC_RELAXED);
    }
    unlock(shared);
    return fits;
}

/* Waits for a part, or until nobody can offer one any more. */
static bool take(shared_parts *shared, bool was_busy, part *taken) {
    for (int turns = 0;; was_busy = false) {
        lock(shared);
        const bool found = shared->count > 0;
        if (found) {
            *taken = shared->parts[shared->count - 1];
        }
        const int busy = shared->busy + found - was_busy;
        __atomic_store_n(&shared->count, shared->count - found, __ATOMIC_RELAXED);
        __atomic_store_n(&shared->busy, busy, __ATOMIC_RELAXED);
        unlock(shared);
        if (found || busy == 0) {
            return found;
        }
        while (__atomic_load_n(&shared->count, __ATOMIC_RELAXED) == 0 &&
               __atomic_load_n(&shared->busy, __ATOMIC_RELAXED) > 0) {
            lwi_wait_turn(&turns);
        }
    }
}

/* Offers each first byte's words. The largest go on top, to be started first. */
static void offer_buckets(shared_parts *shared, const lwi_suffix_sort *sort) {
    shared->sort = sort;
    shared->locked = false;
    shared->count = 0;
    shared->busy = 0;
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        const int64_t begin = sort->valley_starts[byte];
        const part next = {begin, sort->valley_starts[byte + 1] - begin, 1, false};
        if (next.count > 1) {
            int place = shared->count++;
            for (; sort->workers > 1 && place > 0 && shared->parts[place - 1].count > next.count;
                 place--) {
                shared->parts[place] = shared->parts[place - 1];
            }
            shared->parts[place] = next;
        }
    }
}

#endif
