/* A search, as a method sees it: checked, and with its arrays where the context works. */
#ifndef LWI_KNN_SEARCH_H
#define LWI_KNN_SEARCH_H

#include "knn/metric.h"

LWI_BEGIN_C

typedef enum lwi_knn_task {
    LWI_NEAREST,      /* give every one of query_count x k places to lwi_store_neighbor */
    LWI_COUNT_WITHIN, /* set offsets[q] to the number of points whose sum is at most `limit` */
    LWI_LIST_WITHIN   /* write those to `sums` and `members` from offsets[q], in any order */
} lwi_knn_task;

/* A pair that was counted as the `rank`th of its query. */
typedef struct lwi_counted_pair {
    double sum;
    int32_t point;
    int32_t rank;
} lwi_counted_pair;

/* The first pairs to be counted. If that is all of them, they need not be found again. */
typedef struct lwi_pair_log {
    lwi_counted_pair *pairs;
    int32_t *queries;
    int64_t room;
    int64_t *count; /* NULL for no log. It starts at 0, and may pass the room. */
} lwi_pair_log;

typedef struct lwi_knn_search {
    lwi_knn_task task;
    const void *queries;
    int64_t query_count;
    double limit; /* the greatest sum of a neighbour: finite, and exact in the points' type */
    int64_t probes;
    /* Query i is point i, which is not its own neighbour. Set only if the method allows it. */
    bool skip_self;

    int64_t k; /* may be above the number of points */
    void *distances;
    int64_t *indices;

    int64_t *offsets;
    void *sums;
    int32_t *members;
    lwi_pair_log log; /* for LWI_COUNT_WITHIN */
} lwi_knn_search;

/* The part of LWI_NEAREST for up to `most` queries from `first`. */
static inline lwi_knn_search lwi_some_queries(const lwi_metric *metric, lwi_knn_search search,
                                              int64_t first, int64_t most) {
    search.queries = lwi_row(metric, search.queries, first);
    search.query_count = lwi_min(most, search.query_count - first);
    search.distances =
        (char *)search.distances + (size_t)(first * search.k) * lw_type_size(metric->type);
    search.indices += first * search.k;
    return search;
}

/* Lists or logs a pair within the limit, as the task asks. */
LWI_SCALAR void lwi_keep_pair(lw_type type, const lwi_knn_search *search, int64_t query,
                              lwi_counted_pair pair, int64_t logged) {
    if (search->task == LWI_LIST_WITHIN) {
        lwi_write_real(type, search->sums, search->offsets[query] + pair.rank, pair.sum);
        search->members[search->offsets[query] + pair.rank] = pair.point;
    } else if (logged < search->log.room) {
        search->log.pairs[logged] = pair;
        search->log.queries[logged] = (int32_t)query;
    }
}

/* Writes one place of the results of LWI_NEAREST. It is empty if the sum is NaN or over the limit,
 * or if the point is negative. */
LWI_SCALAR void lwi_store_neighbor(const lwi_metric *metric, const lwi_knn_search *search,
                                   int64_t place, double sum, int64_t point) {
    const bool found = sum <= search->limit && point >= 0;
    search->indices[place] = found ? point : -1;
    if (metric->type == LW_F32) {
        ((float *)search->distances)[place] =
            found ? lwi_distance_f32(metric->kind, (float)sum) : INFINITY;
    } else {
        ((double *)search->distances)[place] =
            found ? lwi_distance_f64(metric->kind, sum) : (double)INFINITY;
    }
}

LWI_END_C
#endif
