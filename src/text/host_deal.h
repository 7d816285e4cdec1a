/* Dealing items to the buckets of their bytes, in order, for files named *_cpu.c.
 *
 * In text an item often goes where the last one went, and often not. A processor that guesses which
 * counter a load depends on then guesses wrong, so the items go in hands: a hand's counters are all
 * read before any is written, and each item adds its rank among those for the same bucket. */
#ifndef LWI_TEXT_HOST_DEAL_H
#define LWI_TEXT_HOST_DEAL_H

#include "cpu/simd.h"

enum {
    LWI_HAND = 8,
    LWI_MOST_DEALT = 1024,
    LWI_PREFETCH_ONE_IN = 4, /* of the items asks for memory further on in its bucket */
    LWI_DEALT_AHEAD = 256    /* bytes */
};

/* For each byte, minus the number of equal ones that its hand deals before it. */
LWI_INLINE lwi_i8s lwi_negated_ranks(lwi_vector bytes, bool backward) {
    lwi_i8s ranks = {0};
#pragma GCC unroll 8
    for (int bits = 8; bits < 8 * LWI_HAND; bits += 8) {
        const lwi_u64s others = backward ? (lwi_u64s)bytes >> bits : (lwi_u64s)bytes << bits;
        const uint64_t absent = backward ? ~(UINT64_MAX >> bits) : ~(UINT64_MAX << bits);
        ranks += (lwi_u8s)((others ^ (lwi_u64s)bytes) | absent) == 0;
    }
    return ranks;
}

/* `edges` point at each bucket's next item or, going backwards from the last item, just after it.
 * `bytes` has room for whole vectors. */
LWI_INLINE void lwi_deal(const uint8_t *bytes, const void *items, int64_t count, int size,
                         bool backward, char **edges) {
    int8_t steps[LWI_MOST_DEALT] = {0};
    for (int64_t i = 0; i < count; i += LWI_VECTOR_BYTES) {
        const lwi_i8s ranks = lwi_negated_ranks(lwi_load(bytes + i), backward);
        lwi_store(steps + i, (lwi_vector)(backward ? ranks - 1 : 1 - ranks));
    }
    const int64_t in_hands = count - count % LWI_HAND;
    for (int64_t i = count - 1; backward && i >= in_hands; i--) {
        memcpy(edges[bytes[i]] -= size, (const char *)items + i * size, (size_t)size);
    }
    for (int64_t done = 0; done < in_hands; done += LWI_HAND) {
        const int64_t first = backward ? in_hands - LWI_HAND - done : done;
        char *moved[LWI_HAND];
#pragma GCC unroll 8
        for (int i = 0; i < LWI_HAND; i++) {
            moved[i] = edges[bytes[first + i]] + (ptrdiff_t)steps[first + i] * size;
        }
#pragma GCC unroll 8
        for (int turn = 0; turn < LWI_HAND; turn++) {
            const int i = backward ? LWI_HAND - 1 - turn : turn;
            edges[bytes[first + i]] = moved[i];
            if (i % LWI_PREFETCH_ONE_IN == 0) {
                lwi_prefetch(moved[i], (uint64_t)(backward ? -LWI_DEALT_AHEAD : LWI_DEALT_AHEAD));
            }
            memcpy(moved[i] - (backward ? 0 : size), (const char *)items + (first + i) * size,
                   (size_t)size);
        }
    }
    for (int64_t i = in_hands; !backward && i < count; i++) {
        memcpy((edges[bytes[i]] += size) - size, (const char *)items + i * size, (size_t)size);
    }
}

#endif
