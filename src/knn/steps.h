/* The small loops around a search, an item at a time, for both devices. */
#ifndef LWI_KNN_STEPS_H
#define LWI_KNN_STEPS_H

#include "knn/search.h"

#include <float.h>

LWI_BEGIN_C

enum { LWI_WEIGHTS_A_STEP = 64 };

typedef enum lwi_knn_step_kind {
    LWI_SET_WEIGHTS,   /* `weights` to `reals` */
    LWI_FIND_NOTHING,  /* empties the search's results */
    LWI_DROP_SELF,     /* the search's rows, each without its own point or else without its last */
    LWI_UNCOUNT_SELF,  /* the search's counts, each without its own point, to `numbers` */
    LWI_LIST_LOGGED,   /* the search's lists, from its log */
    LWI_FINISH_LISTS,  /* sorted lists; if `wanted` has their offsets, without their own points */
    LWI_GATHER_POINTS, /* the coordinates of the `wanted` points */
    LWI_STORE_ROWS,    /* the search's results, from rows of `count` `reals` and `numbers` */
    LWI_STORE_LISTS,   /* the search's results, from the starts of its sorted lists */
    LWI_VOID_LOTS,     /* random `numbers` become 0 for the holes, and only for them */
    LWI_JOIN_LISTS,    /* see lwi_join_list */
} lwi_knn_step_kind;

typedef struct lwi_knn_step_job {
    lwi_knn_step_kind kind;
    int64_t items;
    lwi_metric metric;
    lwi_knn_search search;
    const void *points;
    int64_t count;
    const int64_t *wanted;
    void *reals;      /* an output of the points' type */
    int64_t *numbers; /* an output */
    double weights[LWI_WEIGHTS_A_STEP];
} lwi_knn_step_job;

lwi_backend lwi_knn_step_host, lwi_knn_step_cuda;

lw_status lwi_knn_run_step(lw_context *context, const lwi_knn_step_job *job);

/* A point is at distance 0 from itself, so only copies with lower numbers come before it. */
LWI_SCALAR bool lwi_precedes_self(double distance, int64_t point, int64_t self) {
    return distance == 0 && point < self;
}

LWI_SCALAR void lwi_drop_self(const lwi_knn_step_job *job, int64_t item) {
    const lw_type type = job->metric.type;
    const lwi_knn_search *wider = &job->search;
    const int64_t self = item / (wider->k - 1);
    int64_t from = item + self;
    from +=
        !lwi_precedes_self(lwi_read_real(type, wider->distances, from), wider->indices[from], self);
    lwi_write_real(type, job->reals, item, lwi_read_real(type, wider->distances, from));
    job->numbers[item] = wider->indices[from];
}

LWI_SCALAR void lwi_finish_list_item(const lwi_knn_step_job *job, int64_t item) {
    const lw_type type = job->metric.type;
    const lwi_knn_search *search = &job->search;
    int64_t from = item;
    if (job->wanted != NULL) {
        int64_t self = 0;
        for (int64_t left = search->query_count; left > 1; left -= left / 2) {
            self += job->wanted[self + left / 2] <= item ? left / 2 : 0;
        }
        from += search->offsets[self] - job->wanted[self];
        from += !lwi_precedes_self(lwi_read_real(type, search->sums, from), search->members[from],
                                   self);
    }
    if (job->reals != NULL) {
        /* A float's root, taken in double precision, still rounds correctly. */
        const double sum = lwi_read_real(type, search->sums, from);
        lwi_write_real(type, job->reals, item, lwi_distance_f64(job->metric.kind, sum));
    }
    if (job->numbers != NULL) {
        job->numbers[item] = search->members[from];
    }
}

LWI_SCALAR bool lwi_gather_coordinate(const lwi_knn_step_job *job, int64_t item) {
    const int dimensions = job->metric.dimensions;
    const int64_t point = job->wanted[item / dimensions];
    const bool exists = point >= 0 && point < job->count;
    const int64_t from = exists ? point * dimensions + item % dimensions : 0;
    lwi_write_real(job->metric.type, job->reals, item,
                   exists ? lwi_read_real(job->metric.type, job->points, from) : (double)NAN);
    return exists || point == -1;
}

LWI_SCALAR void lwi_store_row_item(const lwi_knn_step_job *job, int64_t item) {
    const int64_t rank = item % job->search.k;
    const int64_t from = item / job->search.k * job->count + lwi_min(rank, job->count - 1);
    lwi_store_neighbor(&job->metric, &job->search, item,
                       lwi_read_real(job->metric.type, job->reals, from),
                       rank < job->count ? job->numbers[from] : -1);
}

LWI_SCALAR void lwi_store_list_item(const lwi_knn_step_job *job, int64_t item) {
    const lwi_knn_search *search = &job->search;
    const int64_t *ends = search->offsets + item / search->k;
    const int64_t from = ends[0] + item % search->k;
    const bool listed = from < ends[1];
    lwi_store_neighbor(&job->metric, search, item,
                       listed ? lwi_read_real(job->metric.type, search->sums, from) : 0,
                       listed ? search->members[from] : -1);
}

LWI_SCALAR bool lwi_is_point_within(const lwi_knn_step_job *job, int64_t point, double extent) {
    return lwi_is_within(&job->metric, lwi_row(&job->metric, job->points, point), extent);
}

/* The search has found each point's list, of `count`. A hole goes after them all, and a point with
 * no finite sum to the first. The sum of that one is infinite, and so becomes that of a point large
 * enough for a difference to overflow. `numbers` become 0, 1, 2 and so on. */
LWI_SCALAR void lwi_join_list(const lwi_knn_step_job *job, int64_t point) {
    const lw_type type = job->metric.type;
    int64_t *list = &job->search.indices[point];
    *list = lwi_max(0, *list);
    if (!lwi_is_point_within(job, point, type == LW_F32 ? 0x1p102 : 0x1p969)) {
        const bool hole = !lwi_is_point_within(job, point, DBL_MAX);
        *list = hole ? job->count : *list;
        lwi_write_real(type, job->search.distances, point, hole ? 0 : INFINITY);
    }
    job->numbers[point] = point;
}

/* False if the item is a coordinate of a point that is out of range. */
LWI_SCALAR bool lwi_knn_do_item(const lwi_knn_step_job *job, int64_t item) {
    switch (job->kind) {
    case LWI_SET_WEIGHTS:
        lwi_write_real(job->metric.type, job->reals, item, fabs(job->weights[item]));
        return true;
    case LWI_FIND_NOTHING:
        lwi_store_neighbor(&job->metric, &job->search, item, 0, -1);
        return true;
    case LWI_DROP_SELF:
        lwi_drop_self(job, item);
        return true;
    case LWI_UNCOUNT_SELF:
        job->numbers[item] = lwi_max(0, job->search.offsets[item] - 1);
        return true;
    case LWI_LIST_LOGGED:
        lwi_keep_pair(job->metric.type, &job->search, job->search.log.queries[item],
                      job->search.log.pairs[item], 0);
        return true;
    case LWI_FINISH_LISTS:
        lwi_finish_list_item(job, item);
        return true;
    case LWI_STORE_ROWS:
        lwi_store_row_item(job, item);
        return true;
    case LWI_STORE_LISTS:
        lwi_store_list_item(job, item);
        return true;
    case LWI_VOID_LOTS:
        job->numbers[item] = lwi_is_point_within(job, item, DBL_MAX) ? job->numbers[item] | 1 : 0;
        return true;
    case LWI_JOIN_LISTS:
        lwi_join_list(job, item);
        return true;
    default:
        return lwi_gather_coordinate(job, item);
    }
}

LWI_END_C
#endif
