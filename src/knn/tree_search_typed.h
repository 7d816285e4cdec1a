/* Searching, for tree_typed.h. */

/* One query's state. */
typedef struct TYPED(walk) {
    const lwi_tree *tree;
    REAL query[LW_KNN_MAX_TREE_DIMENSIONS];
    REAL weights[LW_KNN_MAX_TREE_DIMENSIONS];
    bool manhattan;
    WORD self; /* the point to leave out, or -1 */
    int32_t visits_left;
    TYPED(found) found;
} TYPED(walk);

/* The children of a node on the way down. A key is a bound's leading bits and then the child. */
typedef struct TYPED(children) {
    WORDS keys[FAN / LANES];
    REALS bounds[FAN / LANES];
    uint64_t hopeful; /* those not yet taken that were within the worst sum when last looked at */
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

LWI_INLINE int TYPED(take_nearest)(TYPED(children) * children) {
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
    return (int)(nearest[0] & (FAN - 1));
}

/* `visited` is one of the children, or -1. */
LWI_INLINE void TYPED(open_node)(const TYPED(walk) * walk, int dimensions, bool plain, int level,
                                 int64_t node, int visited, TYPED(children) * children) {
    const REAL *columns = TYPED(node_at)(walk->tree, dimensions, level, node);
    REALS bounds[FAN / LANES];
    TYPED(measure)(walk, columns, true, plain, bounds);
    const WORDS leading = ~(WORDS)TYPED(splat)((REAL)-0.0) & ~(FAN - 1);
#pragma GCC unroll 8
    for (int part = 0; part < FAN / LANES; part++) {
        const WORDS numbers = (WORDS)lwi_lane_numbers(SIZE) + part * LANES;
        children->bounds[part] = bounds[part];
        children->keys[part] = (((WORDS)bounds[part] | (numbers == visited)) & leading) | numbers;
    }
    children->hopeful = visited < 0 ? UINT64_MAX : ~((uint64_t)1 << visited);
    children->least_points = columns + 2 * dimensions * FAN;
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
    walk->visits_left--;
    TYPED(offer)(&walk->found, sums, points);
}

/* Searches the children of a node, except one that has been. */
LWI_INLINE void TYPED(search_around)(TYPED(walk) * walk, int dimensions, bool plain, int top,
                                     int64_t visited) {
    TYPED(children) path[LWI_TREE_LEVELS];
    int level = top;
    int64_t node = visited >> LWI_CPU_FAN_BITS;
    const int visited_child = (int)(visited & (FAN - 1));
    TYPED(open_node)(walk, dimensions, plain, level, node, visited_child, &path[level]);
    while (true) {
        TYPED(children) *children = &path[level];
        children->hopeful &=
            TYPED(lanes_within)(children->bounds, FAN, TYPED(splat)(walk->found.worst_sum));
        if (children->hopeful == 0 || walk->visits_left == 0) {
            if (level++ == top) {
                return;
            }
            node >>= LWI_CPU_FAN_BITS;
            continue;
        }
        const bool any_order =
            walk->found.k == 0 || (children->hopeful & (children->hopeful - 1)) == 0;
        const int child =
            any_order ? __builtin_ctzll(children->hopeful) : TYPED(take_nearest)(children);
        children->hopeful &= ~((uint64_t)1 << child);
        if (((const REAL *)children->bounds)[child] == walk->found.worst_sum &&
            TYPED(word_at)(children->least_points + child) >= walk->found.worst_point) {
            continue;
        }
        if (level == 0) {
            TYPED(visit_leaf)(walk, dimensions, plain, node * FAN + child);
        } else {
            node = node * FAN + child;
            level--;
            TYPED(open_node)(walk, dimensions, plain, level, node, -1, &path[level]);
        }
    }
}

/* Starts in the query's own leaf, whose neighbours spare most nodes above it a closer look. */
LWI_INLINE void TYPED(search_one)(TYPED(walk) * walk, const lwi_tree_search_job *job,
                                  int dimensions, bool plain, int64_t query) {
    for (int i = 0; i < dimensions; i++) {
        walk->query[i] = ((const REAL *)job->search.queries)[query * dimensions + i];
    }
    walk->self = job->search.skip_self ? (WORD)query : -1;
    walk->visits_left = job->most_visits;
    TYPED(start_finding)(&walk->found, query);
    int64_t home = job->homes[query];
    TYPED(visit_leaf)(walk, dimensions, plain, home);
    for (int level = 0; level < job->tree.levels; level++, home >>= LWI_CPU_FAN_BITS) {
        TYPED(search_around)(walk, dimensions, plain, level, home);
    }
    TYPED(finish_finding)(&walk->found, job->tree.metric.kind, query);
    if (job->visits != NULL) {
        job->visits[query] = job->most_visits - walk->visits_left;
    }
}

/* Several queries descend together, so that their loads overlap. */
static void TYPED(locate)(void *untyped, int64_t task, int worker) {
    (void)worker;
    const searcher *shared = untyped;
    const lwi_tree_search_job *job = shared->job;
    const lwi_tree tree = job->tree;
    const int64_t end = lwi_min(job->search.query_count, (task + 1) * shared->queries_per_task);
    for (int64_t first = task * shared->queries_per_task; first < end; first += LOCATED_TOGETHER) {
        uint32_t paths[LOCATED_TOGETHER];
        const REAL *queries[LOCATED_TOGETHER];
        for (int i = 0; i < LOCATED_TOGETHER; i++) {
            paths[i] = 1;
            queries[i] = (const REAL *)job->search.queries +
                         lwi_min(first + i, end - 1) * tree.metric.dimensions;
        }
        for (int below = tree.splits - 1; below >= 0; below--) {
#pragma GCC unroll 8
            for (int i = 0; i < LOCATED_TOGETHER; i++) {
                paths[i] = lwi_descend(&tree, TYPE, queries[i], paths[i]);
            }
        }
        for (int i = 0; i < LOCATED_TOGETHER && first + i < end; i++) {
            job->homes[first + i] = (int32_t)(paths[i] - (1U << tree.splits));
        }
    }
}

LWI_INLINE void TYPED(search_queries)(searcher *shared, int64_t task, int worker, bool plain) {
    const lwi_tree_search_job *job = shared->job;
    const lwi_metric *metric = &job->tree.metric;
    const int dimensions = plain ? 3 : metric->dimensions;
    TYPED(walk) walk = {&job->tree, .manhattan = metric->kind == LW_MANHATTAN};
    walk.found.search = &job->search;
    walk.found.k = shared->k;
    walk.found.list = (TYPED(lwi_entries) *)shared->lists + worker * shared->list_pitch;
    for (int i = 0; i < dimensions; i++) {
        walk.weights[i] = metric->weights != NULL ? ((const REAL *)metric->weights)[i] : 1;
    }
    if (job->order == NULL) {
        TYPED(locate)(shared, task, worker);
    }
    const int64_t end = lwi_min(job->search.query_count, (task + 1) * shared->queries_per_task);
    for (int64_t place = task * shared->queries_per_task;
         place < end && !lwi_cancel_pending(shared->context); place++) {
        if (job->order != NULL && place + tuning.prefetched_queries < end) {
            prefetch_query(job, SIZE, job->order[place + tuning.prefetched_queries]);
        }
        const int64_t query = job->order != NULL ? job->order[place] : place;
        TYPED(search_one)(&walk, job, dimensions, plain, query);
    }
}

static void TYPED(search_plain)(void *shared, int64_t task, int worker) {
    TYPED(search_queries)(shared, task, worker, true);
}

static void TYPED(search_any)(void *shared, int64_t task, int worker) {
    TYPED(search_queries)(shared, task, worker, false);
}
