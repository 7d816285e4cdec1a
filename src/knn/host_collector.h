/* Takes the sums of one query on the CPU, run by run, and does what the search asks with them. */
#ifndef LWI_KNN_HOST_COLLECTOR_H
#define LWI_KNN_HOST_COLLECTOR_H

#include "knn/host_tiles.h"
#include "knn/search.h"

typedef struct lwi_found {
    double sum;
    int64_t point;
} lwi_found;

/* What all the collectors of a search share. */
typedef struct lwi_collection {
    const lwi_metric *metric;
    const lwi_knn_search *search;
    const lwi_tile_kernels *kernels;
    int64_t keep;    /* k or the number of points, whichever is less; 0 for a radius */
    bool rising;     /* each collector meets its points in rising order, so a later tie loses */
    int64_t *counts; /* of each query's neighbours within a radius so far; accessed atomically */
} lwi_collection;

typedef struct lwi_collector {
    const lwi_collection *of;
    int64_t query;
    double bound;    /* no greater sum is wanted */
    lwi_found *heap; /* room for `keep`; the worst is on top */
    int64_t size;
} lwi_collector;

lw_status lwi_start_collection(lw_context *context, const lwi_metric *metric,
                               const lwi_knn_search *search, int64_t count, bool rising,
                               lwi_collection *collection);

static inline lwi_collector lwi_start_collector(const lwi_collection *of, int64_t query,
                                                lwi_found *heap) {
    return (lwi_collector){of, query, of->search->limit, heap, 0};
}

/* With more hits in a run than this, it pays to find a cut first. */
static inline int64_t lwi_few_hits(const lwi_collection *of) {
    return of->keep > 0 ? 2 * of->keep + 2 : LWI_LONGEST_RUN;
}

/* Takes up to LWI_LONGEST_RUN sums, which LWI_HIT_SLACK readable ones follow. Sum i belongs to
 * point first + i, or to the number at that place if there are `numbers`. */
void lwi_collect(lwi_collector *collector, const void *sums, int64_t count, int64_t first,
                 const int64_t *numbers);

/* Takes what another collector of the same query has kept. */
void lwi_merge_collector(lwi_collector *collector, const lwi_collector *other);

void lwi_finish_collector(lwi_collector *collector);

#endif
