/* Keeping what one query has found, for tree_typed.h. */

typedef struct TYPED(found) {
    const lwi_knn_search *search;
    int64_t k;                 /* 0 for a radius */
    TYPED(lwi_entries) * list; /* sorted, in whole vectors; not used for a k of 1 */
    int64_t listed;            /* how many have been kept, or for a radius the next place */
    REAL worst_sum;            /* with worst_point, what a neighbour must come before */
    WORD worst_point;
} TYPED(found);

/* A bit for each of `count` sums, set if it is within the bound. */
LWI_INLINE uint64_t TYPED(lanes_within)(const REALS *sums, int count, lwi_vector bound) {
    uint64_t lanes = 0;
#pragma GCC unroll 16
    for (int part = 0; part < count / LANES; part++) {
        lanes |= lwi_at_most_bits((lwi_vector)sums[part], bound, TYPE) << part * LANES;
    }
    return lanes;
}

/* A bound that k of a leaf's sums are within, or infinity. */
LWI_INLINE lwi_vector TYPED(kth_bound)(const REALS *sums, int64_t k) {
    lwi_vector least = TYPED(splat)(INFINITY);
#pragma GCC unroll 16
    for (int part = 0; part < LWI_LEAF / LANES; part++) {
        least = lwi_lesser((lwi_vector)sums[part], least, TYPE);
    }
    if (k > 1) {
        WORDS within = {0};
#pragma GCC unroll 16
        for (int lane = 0; lane < LANES; lane++) {
            within -= ((REALS)least)[lane] <= (REALS)least;
        }
        least = lwi_select((lwi_vector)(within >= (WORD)k), least, TYPED(splat)(INFINITY));
    }
    return lwi_splat_least(least, TYPE);
}

/* The candidates are the `slots` of a leaf, of which there is at least one. */
LWI_INLINE void TYPED(insert_all)(TYPED(lwi_entries) * list, int64_t vectors, const REAL *sums,
                                  const REAL *points, uint64_t slots) {
    do {
        const int slot = __builtin_ctzll(slots);
        const WORD point = TYPED(word_at)(points + slot);
        const TYPED(lwi_entries) added = TYPED(lwi_entries_of)(sums[slot], point);
        TYPED(lwi_entries) below = added;
        for (int64_t i = 0; i < vectors; i++) {
            const TYPED(lwi_entries) own = list[i];
            list[i] = TYPED(lwi_insert_entry)(own, below, added);
            below = own;
        }
        slots &= slots - 1;
    } while (slots != 0);
}

/* The same through registers, for a constant number of vectors. */
LWI_INLINE void TYPED(insert_held)(TYPED(lwi_entries) * list, int vectors, const REAL *sums,
                                   const REAL *points, uint64_t slots) {
    TYPED(lwi_entries) held[HELD_VECTORS];
    for (int i = 0; i < vectors; i++) {
        held[i] = list[i];
    }
    TYPED(insert_all)(held, vectors, sums, points, slots);
    for (int i = 0; i < vectors; i++) {
        list[i] = held[i];
    }
}

static void TYPED(keep_all)(TYPED(found) * found, const REAL *sums, const REAL *points,
                            uint64_t slots) {
    if (found->search->task == LWI_COUNT_WITHIN) {
        found->listed += __builtin_popcountll(slots);
        return;
    }
    for (; slots != 0; slots &= slots - 1) {
        const int slot = __builtin_ctzll(slots);
        ((REAL *)found->search->sums)[found->listed] = sums[slot];
        found->search->members[found->listed++] = (int32_t)TYPED(word_at)(points + slot);
    }
}

static __attribute__((noinline)) void TYPED(keep)(TYPED(found) * found, const REALS *vectors,
                                                  const REAL *points, uint64_t slots) {
    const REAL *sums = (const REAL *)vectors;
    const int64_t k = found->k;
    if (k == 0) {
        TYPED(keep_all)(found, sums, points, slots);
        return;
    }
    /* Most of the first leaf would only be pushed out again. */
    if (found->worst_point == LWI_NO_POINT && k <= LANES - LANES / 4) {
        slots &= TYPED(lanes_within)(vectors, LWI_LEAF, TYPED(kth_bound)(vectors, k));
    }
    if (k <= LWI_ENTRY_LANES) {
        TYPED(insert_held)(found->list, 1, sums, points, slots);
    } else if (k <= 2 * LWI_ENTRY_LANES) {
        TYPED(insert_held)(found->list, 2, sums, points, slots);
    } else if (k <= HELD_VECTORS * LWI_ENTRY_LANES) {
        TYPED(insert_held)(found->list, HELD_VECTORS, sums, points, slots);
    } else {
        found->listed += __builtin_popcountll(slots);
        const int64_t used = lwi_divide_up(lwi_min(k, found->listed), LWI_ENTRY_LANES);
        TYPED(insert_all)(found->list, used, sums, points, slots);
    }
    TYPED(lwi_read_entry)(found->list, (uint64_t)k - 1, &found->worst_sum, &found->worst_point);
}

/* Some of the leaf's sums are within the worst. */
LWI_INLINE void TYPED(keep_one)(TYPED(found) * found, const REALS *sums, const REAL *points) {
    const lwi_vector least = TYPED(kth_bound)(sums, 1);
    const REAL sum = ((REALS)least)[0];
    WORD point = sum < found->worst_sum ? LWI_NO_POINT : found->worst_point;
    uint64_t slots = TYPED(lanes_within)(sums, LWI_LEAF, least);
    do {
        point = (WORD)lwi_min(point, TYPED(word_at)(points + __builtin_ctzll(slots)));
        slots &= slots - 1;
    } while (slots != 0);
    found->worst_sum = sum;
    found->worst_point = point;
}

/* Offers a leaf's points, with their sums. */
LWI_INLINE void TYPED(offer)(TYPED(found) * found, const REALS *sums, const REAL *points) {
    const uint64_t slots = TYPED(lanes_within)(sums, LWI_LEAF, TYPED(splat)(found->worst_sum));
    if (slots != 0 && found->k == 1) {
        TYPED(keep_one)(found, sums, points);
    } else if (slots != 0) {
        REALS stored[LWI_LEAF / LANES];
        memcpy(stored, sums, sizeof stored);
        TYPED(keep)(found, stored, points, slots);
    }
}

LWI_INLINE void TYPED(start_finding)(TYPED(found) * found, int64_t query) {
    const lwi_knn_search *search = found->search;
    found->listed = search->task == LWI_LIST_WITHIN ? search->offsets[query] : 0;
    found->worst_sum = (REAL)search->limit;
    found->worst_point = LWI_NO_POINT;
    for (int64_t i = 0; found->k > 1 && i < list_vectors(found->k); i++) {
        found->list[i] = TYPED(lwi_entries_of)(found->worst_sum, LWI_NO_POINT);
    }
}

static void TYPED(finish_finding)(const TYPED(found) * found, lw_metric kind, int64_t query) {
    const lwi_knn_search search = *found->search;
    const lwi_metric metric = {TYPE, .kind = kind};
    if (search.task == LWI_COUNT_WITHIN) {
        search.offsets[query] = found->listed;
    }
    for (int64_t rank = 0; rank < search.k; rank++) {
        REAL sum = found->worst_sum;
        WORD point = rank < found->k ? found->worst_point : LWI_NO_POINT;
        if (rank < found->k - 1) {
            TYPED(lwi_read_entry)(found->list, (uint64_t)rank, &sum, &point);
        }
        lwi_store_neighbor(&metric, &search, query * search.k + rank, sum,
                           point != LWI_NO_POINT ? point : -1);
    }
}
