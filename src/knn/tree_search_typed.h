/* Searching, for tree_typed.h. */

/* One query's state. Its neighbours so far are sorted, in whole vectors. */
typedef struct TYPED(walk) {
    const lwi_tree *tree;
    const lwi_knn_search *search;
    REAL query[LW_KNN_MAX_TREE_DIMENSIONS];
    REAL weights[LW_KNN_MAX_TREE_DIMENSIONS];
    bool manhattan;
    WORD self;
    int64_t k; /* 0 for a radius */
    TYPED(lwi_entries) *list;
    int64_t listed; /* how many have been kept, or for a radius the next place */
    REAL worst_sum; /* with worst_point, what a neighbour must come before */
    WORD worst_point;
} TYPED(walk);

/* The children of a node on the way down. A key is a bound's leading bits and then the child. */
typedef struct TYPED(children) {
    WORDS keys[FAN / LANES];
    REALS bounds[FAN / LANES];
    WORD nearest; /* the least key not yet taken */
    const REAL *least_points;
} TYPED(children);

LWI_INLINE REALS TYPED(terms)(REALS differences, REAL weight, bool manhattan) {
    const WORDS sign = (WORDS)TYPED(splat)((REAL)-0.0);
    return manhattan ? weight * (REALS)((WORDS)differences & ~sign)
                     : weight * differences * differences;
}

LWI_INLINE void TYPED(add_terms)(const TYPED(walk) * walk, const REAL *columns, bool boxes,
                                 bool plain, bool manhattan, REALS *sums) {
    const int parts = (boxes ? FAN : LWI_LEAF) / LANES;
    const int dimensions = plain ? 3 : walk->tree->metric.dimensions;
#pragma GCC unroll 16
    for (int part = 0; part < parts; part++) {
        sums[part] = (REALS){0};
    }
    for (int i = 0; i < dimensions; i++, columns += boxes ? 2 * FAN : LWI_LEAF) {
        const lwi_vector query = TYPED(splat)(walk->query[i]);
#pragma GCC unroll 16
        for (int part = 0; part < parts; part++) {
            lwi_vector nearest = lwi_load(columns + part * LANES);
            if (boxes) {
                nearest = lwi_lesser(lwi_greater(query, nearest, TYPE),
                                     lwi_load(columns + FAN + part * LANES), TYPE);
            }
            const REALS terms = TYPED(terms)((REALS)query - (REALS)nearest,
                                             plain ? 1 : walk->weights[i], manhattan);
            sums[part] = plain && i == 0 ? terms : sums[part] + terms;
        }
    }
}

/* The sums to a leaf's points, or to the nearest corners of a node's boxes. */
LWI_INLINE void TYPED(measure)(const TYPED(walk) * walk, const REAL *columns, bool boxes,
                               bool plain, REALS *sums) {
    if (!plain && walk->manhattan) {
        TYPED(add_terms)(walk, columns, boxes, plain, true, sums);
    } else {
        TYPED(add_terms)(walk, columns, boxes, plain, false, sums);
    }
}

LWI_INLINE void TYPED(take_nearest)(TYPED(children) * children) {
    const WORDS taken = ~(WORDS)TYPED(splat)((REAL)-0.0);
    lwi_vector least = (lwi_vector)children->keys[0];
#pragma GCC unroll 8
    for (int part = 1; part < FAN / LANES; part++) {
        least = lwi_lesser(least, (lwi_vector)children->keys[part], WORD_TYPE);
    }
    const WORDS nearest = (WORDS)lwi_splat_least(least, WORD_TYPE);
#pragma GCC unroll 8
    for (int part = 0; part < FAN / LANES; part++) {
        children->keys[part] |= (children->keys[part] == nearest) & taken;
    }
    children->nearest = nearest[0];
}

LWI_INLINE void TYPED(open_node)(const TYPED(walk) * walk, int dimensions, bool plain, int level,
                                 int64_t node, TYPED(children) * children) {
    const REAL *columns = TYPED(node_at)(walk->tree, dimensions, level, node);
    REALS bounds[FAN / LANES];
    TYPED(measure)(walk, columns, true, plain, bounds);
    const WORDS leading = ~(WORDS)TYPED(splat)((REAL)-0.0) & ~(FAN - 1);
#pragma GCC unroll 8
    for (int part = 0; part < FAN / LANES; part++) {
        children->bounds[part] = bounds[part];
        children->keys[part] =
            ((WORDS)bounds[part] & leading) | ((WORDS)lwi_lane_numbers(SIZE) + part * LANES);
    }
    children->least_points = columns + 2 * dimensions * FAN;
    TYPED(take_nearest)(children);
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

LWI_INLINE uint64_t TYPED(slots_within)(const REALS *sums, lwi_vector bound) {
    uint64_t slots = 0;
#pragma GCC unroll 16
    for (int part = 0; part < LWI_LEAF / LANES; part++) {
        slots |= lwi_at_most_bits((lwi_vector)sums[part], bound, TYPE) << part * LANES;
    }
    return slots;
}

LWI_INLINE TYPED(lwi_entries) TYPED(take_slot)(const REAL *sums, const REAL *points, uint64_t *slots) {
    const int slot = __builtin_ctzll(*slots);
    *slots &= *slots - 1;
    return TYPED(lwi_entries_of)(sums[slot], TYPED(word_at)(points + slot));
}

LWI_INLINE void TYPED(insert)(TYPED(lwi_entries) *list, int64_t vectors, TYPED(lwi_entries) added) {
    TYPED(lwi_entries) below = added;
    for (int64_t i = 0; i < vectors; i++) {
        const TYPED(lwi_entries) own = list[i];
        list[i] = TYPED(lwi_insert_entry)(own, below, added);
        below = own;
    }
}

/* For a list that fits in registers. */
LWI_INLINE void TYPED(keep_few)(TYPED(walk) *walk, int vectors, const REAL *sums, const REAL *points,
                                uint64_t slots) {
    TYPED(lwi_entries) list[HELD_VECTORS];
    for (int i = 0; i < vectors; i++) {
        list[i] = walk->list[i];
    }
    do {
        TYPED(insert)(list, vectors, TYPED(take_slot)(sums, points, &slots));
    } while (slots != 0);
    for (int i = 0; i < vectors; i++) {
        walk->list[i] = list[i];
    }
}

static void TYPED(keep_many)(TYPED(walk) *walk, const REAL *sums, const REAL *points,
                             uint64_t slots) {
    if (walk->k <= 2 * LWI_ENTRY_LANES) {
        TYPED(keep_few)(walk, 2, sums, points, slots);
    } else if (walk->k <= HELD_VECTORS * LWI_ENTRY_LANES) {
        TYPED(keep_few)(walk, HELD_VECTORS, sums, points, slots);
    } else {
        walk->listed += __builtin_popcountll(slots);
        const int64_t vectors = lwi_divide_up(lwi_min(walk->k, walk->listed), LWI_ENTRY_LANES);
        do {
            TYPED(insert)(walk->list, vectors, TYPED(take_slot)(sums, points, &slots));
        } while (slots != 0);
    }
}

static void TYPED(keep_all)(TYPED(walk) * walk, const REAL *sums, const REAL *points,
                            uint64_t slots) {
    if (walk->search->task == LWI_COUNT_WITHIN) {
        walk->listed += __builtin_popcountll(slots);
        return;
    }
    for (; slots != 0; slots &= slots - 1) {
        const int slot = __builtin_ctzll(slots);
        ((REAL *)walk->search->sums)[walk->listed] = sums[slot];
        walk->search->members[walk->listed++] = (int32_t)TYPED(word_at)(points + slot);
    }
}

LWI_INLINE void TYPED(visit_leaf)(TYPED(walk) * walk, int dimensions, bool plain, int64_t leaf) {
    const REAL *columns = TYPED(leaf_at)(walk->tree, dimensions, leaf);
    const REAL *points = columns + dimensions * LWI_LEAF;
    REALS sums[LWI_LEAF / LANES];
    TYPED(measure)(walk, columns, false, plain, sums);
    if (walk->self >= 0) {
#pragma GCC unroll 16
        for (int part = 0; part < LWI_LEAF / LANES; part++) {
            const WORDS is_self = (WORDS)lwi_load(points + part * LANES) == walk->self;
            sums[part] = (REALS)((WORDS)sums[part] | is_self); /* NaN */
        }
    }
    uint64_t slots = TYPED(slots_within)(sums, TYPED(splat)(walk->worst_sum));
    if (slots == 0) {
        return;
    }
    REAL stored[LWI_LEAF];
    memcpy(stored, sums, sizeof stored);
    if (walk->k == 0) {
        TYPED(keep_all)(walk, stored, points, slots);
        return;
    }
    if (walk->k == 1 || (walk->worst_point == LWI_NO_POINT && 4 * walk->k <= 3 * LANES)) {
        slots &= TYPED(slots_within)(sums, TYPED(kth_bound)(sums, walk->k));
    }
    if (walk->k <= LWI_ENTRY_LANES) {
        TYPED(keep_few)(walk, 1, stored, points, slots);
    } else {
        TYPED(keep_many)(walk, stored, points, slots);
    }
    TYPED(lwi_read_entry)(walk->list, (uint64_t)walk->k - 1, &walk->worst_sum, &walk->worst_point);
}

LWI_INLINE void TYPED(walk_tree)(TYPED(walk) * walk, int dimensions, bool plain) {
    TYPED(children) path[LWI_TREE_LEVELS];
    const int levels = walk->tree->levels;
    int level = levels - 1;
    int64_t node = 0;
    TYPED(open_node)(walk, dimensions, plain, level, node, &path[level]);
    while (true) {
        TYPED(children) *children = &path[level];
        if (children->nearest > (TYPED(word_at)(&walk->worst_sum) | (FAN - 1))) {
            if (++level == levels) {
                return;
            }
            node >>= LWI_CPU_FAN_BITS;
            continue;
        }
        const int child = (int)(children->nearest & (FAN - 1));
        TYPED(take_nearest)(children);
        const REAL bound = ((const REAL *)children->bounds)[child];
        if (bound >= walk->worst_sum &&
            (bound > walk->worst_sum ||
             TYPED(word_at)(children->least_points + child) >= walk->worst_point)) {
            continue;
        }
        if (level == 0) {
            TYPED(visit_leaf)(walk, dimensions, plain, node * FAN + child);
        } else {
            node = node * FAN + child;
            level--;
            TYPED(open_node)(walk, dimensions, plain, level, node, &path[level]);
        }
    }
}

LWI_INLINE void TYPED(start_query)(TYPED(walk) * walk, int dimensions, int64_t query) {
    const lwi_knn_search *search = walk->search;
    for (int i = 0; i < dimensions; i++) {
        walk->query[i] = ((const REAL *)search->queries)[query * dimensions + i];
    }
    walk->self = search->skip_self ? (WORD)query : -1;
    walk->listed = search->task == LWI_LIST_WITHIN ? search->offsets[query] : 0;
    walk->worst_sum = (REAL)search->limit;
    walk->worst_point = LWI_NO_POINT;
    for (int64_t i = 0; i < list_vectors(walk->k); i++) {
        walk->list[i] = TYPED(lwi_entries_of)(walk->worst_sum, LWI_NO_POINT);
    }
}

static void TYPED(finish_query)(const TYPED(walk) * walk, int64_t query) {
    const lwi_knn_search search = *walk->search;
    const lwi_metric metric = {TYPE, .kind = walk->tree->metric.kind};
    if (search.task == LWI_COUNT_WITHIN) {
        search.offsets[query] = walk->listed;
    }
    for (int64_t rank = 0; rank < search.k; rank++) {
        REAL sum = 0;
        WORD point = LWI_NO_POINT;
        if (rank < walk->k) {
            TYPED(lwi_read_entry)(walk->list, (uint64_t)rank, &sum, &point);
        }
        lwi_store_neighbor(&metric, &search, query * search.k + rank, sum,
                           point != LWI_NO_POINT ? point : -1);
    }
}

LWI_INLINE void TYPED(prefetch_query)(const lwi_knn_search *search, int dimensions, int64_t query) {
    lwi_prefetch(search->queries, (uint64_t)(query * dimensions * SIZE));
    for (int64_t rank = 0; rank < lwi_min(search->k, LWI_LEAF); rank += LWI_CACHE_LINE / 8) {
        const uint64_t place = (uint64_t)(query * search->k + lwi_min(search->k - 1, rank + 7));
        lwi_prefetch(search->distances, place * SIZE);
        lwi_prefetch(search->indices, place * 8);
    }
    lwi_prefetch(search->distances, (uint64_t)(query * search->k * SIZE));
    lwi_prefetch(search->indices, (uint64_t)(query * search->k * 8));
}

LWI_INLINE void TYPED(search_queries)(const searcher *shared, int64_t task, int worker,
                                      bool plain) {
    const lwi_tree_search_job *job = shared->job;
    const lwi_metric *metric = &job->tree.metric;
    const int dimensions = plain ? 3 : metric->dimensions;
    TYPED(walk) walk = {&job->tree, &job->search, .manhattan = metric->kind == LW_MANHATTAN,
                        .k = shared->k,
                        .list = (TYPED(lwi_entries) *)shared->lists + worker * shared->list_pitch};
    for (int i = 0; i < dimensions; i++) {
        walk.weights[i] = metric->weights != NULL ? ((const REAL *)metric->weights)[i] : 1;
    }
    const int64_t end = lwi_min(job->search.query_count, (task + 1) * shared->queries_per_task);
    for (int64_t place = task * shared->queries_per_task; place < end; place++) {
        const int64_t query = job->order != NULL ? job->order[place] : place;
        if (job->order != NULL && place + tuning.prefetched_queries < end) {
            TYPED(prefetch_query)
            (&job->search, dimensions, job->order[place + tuning.prefetched_queries]);
        }
        TYPED(start_query)(&walk, dimensions, query);
        TYPED(walk_tree)(&walk, dimensions, plain);
        TYPED(finish_query)(&walk, query);
    }
}

static void TYPED(search_plain)(void *shared, int64_t task, int worker) {
    TYPED(search_queries)(shared, task, worker, true);
}

static void TYPED(search_any)(void *shared, int64_t task, int worker) {
    TYPED(search_queries)(shared, task, worker, false);
}

/* Several queries descend together, so that their loads overlap. */
static void TYPED(locate)(void *untyped, int64_t task, int worker) {
    (void)worker;
    const searcher *shared = untyped;
    const lwi_tree_search_job *job = shared->job;
    const lwi_tree tree = job->tree;
    const int64_t end = lwi_min(job->search.query_count, (task + 1) * shared->queries_per_task);
    for (int64_t first = task * shared->queries_per_task; first < end; first += LOCATED_TOGETHER) {
        const int64_t count = lwi_min(LOCATED_TOGETHER, end - first);
        uint32_t *paths = (uint32_t *)job->order + first;
        for (int i = 0; i < count; i++) {
            paths[i] = 1;
        }
        for (int below = tree.splits - 1; below >= 0; below--) {
            for (int i = 0; i < count; i++) {
                paths[i] = lwi_descend(&tree, TYPE, (first + i) * tree.metric.dimensions,
                                       job->search.queries, paths[i], below);
            }
        }
    }
}
