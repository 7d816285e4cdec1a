/* The Random Ball Cover (Cayton, "Accelerating nearest neighbor search on manycore systems", 2012).
 * cover.c builds it and finds each query's nearest lists. A device then searches those lists, and
 * for an exact search all others that it cannot rule out. */
#ifndef LWI_KNN_COVER_H
#define LWI_KNN_COVER_H

#include "knn/rounding.h"
#include "knn/search.h"
#include "lanewise/knn.h"

LWI_BEGIN_C

/* What a search needs beyond an lw_knn_cover. */
typedef struct lwi_balls {
    void *centre_rows; /* the representatives' coordinates */
    void *centres;     /* the same, as the device lays points out */
    void *members;     /* the points, laid out in the order of the permutation */
    void *radii;       /* each list's greatest sum with its representative */
    bool prunable;     /* no sum overflowed for a list, and no difference of coordinates can */
} lwi_balls;

typedef struct lwi_layout_job {
    lwi_metric metric;
    const void *points;
    int64_t point_count;
    const int64_t *numbers;
    int64_t count;
    void *laid_out; /* room for a multiple of LWI_LAYOUT_UNIT rows */
} lwi_layout_job;

enum { LWI_LAYOUT_UNIT = 32 };

typedef struct lwi_cover_job {
    lwi_metric metric;
    int64_t count;
    lw_knn_cover cover;
    lwi_balls balls;
    lwi_knn_search search;
    bool exact;
    int64_t probes;
    int64_t *probed_lists; /* `probes` for each query, nearest first and then -1 */
    void *probed_sums;
} lwi_cover_job;

lwi_backend lwi_lay_out_host, lwi_lay_out_cuda, lwi_search_cover_host, lwi_search_cover_cuda;

/* The greatest sum that a query can have with the representative of a list that holds a neighbour,
 * one whose sum is at most `bound`. `nearest` is the query's least sum with any representative.
 *
 * The neighbour is at most R from the query, and so at most R + D from that nearest representative.
 * It chose its own for having no greater a sum, which is also at most the list's radius. The query
 * is at most R farther from there. Every step from a sum to a distance or back errs upwards. */
LWI_SCALAR double lwi_list_reach(const lwi_metric *metric, double bound, double nearest,
                                 double radius) {
    const double distance = lwi_most_distance(metric, bound);
    const double own = lwi_most_sum(metric, distance + lwi_most_distance(metric, nearest));
    const double reach =
        lwi_most_sum(metric, distance + lwi_most_distance(metric, own < radius ? own : radius));
    return metric->type == LW_F32 ? (float)reach : reach;
}

LWI_END_C
#endif
