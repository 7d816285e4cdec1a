/* The loops of host_collector.h for one type. tiles_typed.h includes it. */

static void TYPED(start)(lwi_collector *collector) {
    TYPED(lwi_entries) *list = collector->list;
    for (int64_t i = 0; i * LWI_ENTRY_LANES < collector->of->keep; i++) {
        list[i] = TYPED(lwi_entries_of)((REAL)collector->bound, LWI_NO_POINT);
    }
}

LWI_INLINE void TYPED(offer)(lwi_collector *collector, REAL sum, int64_t point) {
    TYPED(lwi_entries) *list = collector->list;
    const int64_t size = lwi_min(collector->size + 1, collector->of->keep);
    const TYPED(lwi_entries) added = TYPED(lwi_entries_of)(sum, (WHOLE)point);
    TYPED(lwi_entries) below = added;
    for (int64_t i = 0; i * LWI_ENTRY_LANES < size; i++) {
        const TYPED(lwi_entries) own = list[i];
        list[i] = TYPED(lwi_insert_entry)(own, below, added);
        below = own;
    }
    collector->size = size;
}

/* The list is full. */
LWI_INLINE REAL TYPED(worst_sum)(const lwi_collector *collector) {
    REAL worst = 0;
    WHOLE point = 0;
    TYPED(lwi_read_entry)(collector->list, (uint64_t)collector->of->keep - 1, &worst, &point);
    return worst;
}

/* The greatest value below a sum, or -1 below 0. */
LWI_INLINE REAL TYPED(next_below)(REAL sum) {
    const REALS lower = (REALS)((WHOLES)(sum - (REALS){0}) - 1);
    return sum > 0 ? lower[0] : -1;
}

/* Points rise within a run, so if the first would lose a tie with the worst kept, all would. */
LWI_INLINE double TYPED(bound_from)(const lwi_collector *collector, const int64_t *numbers,
                                    int64_t first) {
    const lwi_collection *of = collector->of;
    if (of->rising || collector->size < of->keep) {
        return collector->bound;
    }
    REAL worst = 0;
    WHOLE point = 0;
    TYPED(lwi_read_entry)(collector->list, (uint64_t)of->keep - 1, &worst, &point);
    const bool loses = worst <= collector->bound && lwi_number_at(numbers, first) > point;
    return loses ? TYPED(next_below)(worst) : collector->bound;
}

static void TYPED(keep_nearest)(lwi_collector *collector, const REAL *sums, int64_t count,
                                int64_t first, const int64_t *numbers) {
    const lwi_collection *of = collector->of;
    const int64_t few = lwi_few_hits(of);
    int32_t hits[LWI_LONGEST_RUN];
    const double bound = TYPED(bound_from)(collector, numbers, first);
    int64_t found = collector->size == 0 && count > few
                        ? count
                        : TYPED(list_hits)(sums, count, bound, few, hits);
    if (found > few) {
        lwi_tighten(collector, TYPED(find_cut)(sums, count, of->keep));
        found = TYPED(list_hits)(sums, count, collector->bound, count, hits);
    }
    for (int64_t i = 0; i < found; i++) {
        TYPED(offer)(collector, sums[hits[i]], lwi_number_at(numbers, first + hits[i]));
    }
    if (found > 0 && collector->size == of->keep) {
        const REAL worst = TYPED(worst_sum)(collector);
        lwi_tighten(collector, of->rising ? TYPED(next_below)(worst) : worst);
    }
}

static void TYPED(keep_within)(lwi_collector *collector, const REAL *sums, int64_t count,
                               int64_t first, const int64_t *numbers) {
    const lwi_knn_search *search = collector->of->search;
    int32_t hits[LWI_LONGEST_RUN];
    const int64_t found = TYPED(list_hits)(sums, count, collector->bound, count, hits);
    if (found == 0) {
        return;
    }
    const int64_t earlier =
        __atomic_fetch_add(&collector->of->counts[collector->query], found, __ATOMIC_RELAXED);
    /* Once the log has overflowed, threads stop contending for it. */
    const lwi_pair_log *log = &search->log;
    const bool logs = search->task == LWI_COUNT_WITHIN && log->count != NULL &&
                      __atomic_load_n(log->count, __ATOMIC_RELAXED) < log->room;
    const int64_t logged = logs ? __atomic_fetch_add(log->count, found, __ATOMIC_RELAXED) : 0;
    for (int64_t i = 0; i < found && (logs || search->task == LWI_LIST_WITHIN); i++) {
        const lwi_counted_pair pair = {sums[hits[i]],
                                       (int32_t)lwi_number_at(numbers, first + hits[i]),
                                       (int32_t)(earlier + i)};
        lwi_keep_pair(TYPE, search, collector->query, pair, logged + i);
    }
}

static void TYPED(collect)(lwi_collector *collector, const void *sums, int64_t count, int64_t first,
                           const int64_t *numbers) {
    (collector->of->keep > 0 ? TYPED(keep_nearest) : TYPED(keep_within))(collector, sums, count,
                                                                         first, numbers);
}

static void TYPED(merge)(lwi_collector *collector, const lwi_collector *other) {
    for (int64_t rank = 0; rank < other->size; rank++) {
        REAL sum = 0;
        WHOLE point = 0;
        TYPED(lwi_read_entry)(other->list, (uint64_t)rank, &sum, &point);
        if (collector->size == collector->of->keep && sum > TYPED(worst_sum)(collector)) {
            return;
        }
        TYPED(offer)(collector, sum, point);
    }
}

static void TYPED(finish)(const lwi_collector *collector) {
    const lwi_knn_search search = *collector->of->search;
    const lwi_metric metric = {TYPE, .kind = collector->of->metric->kind};
    for (int64_t rank = 0; rank < search.k && search.task == LWI_NEAREST; rank++) {
        REAL sum = 0;
        WHOLE point = -1;
        if (rank < collector->size) {
            TYPED(lwi_read_entry)(collector->list, (uint64_t)rank, &sum, &point);
        }
        lwi_store_neighbor(&metric, &search, collector->query * search.k + rank, sum, point);
    }
}
