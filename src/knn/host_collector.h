/* Takes the sums of one query on the CPU, run by run, and does what the search asks with them. */
#ifndef LWI_KNN_HOST_COLLECTOR_H
#define LWI_KNN_HOST_COLLECTOR_H

#include "knn/host_tiles.h"
#include "knn/search.h"

#include <string.h>

/* What all the collectors of a search share. */
typedef struct lwi_collection {
    const lwi_metric *metric;
    const lwi_knn_search *search;
    const lwi_tile_kernels *kernels;
    int64_t keep;      /* k or the number of points, whichever is less; 0 for a radius */
    size_t list_bytes; /* a multiple of LWI_ALIGNMENT */
    bool rising;       /* each collector meets its points in rising order, so a later tie loses */
    int64_t *counts;   /* of each query's neighbours within a radius so far; accessed atomically */
} lwi_collection;

struct lwi_collector {
    const lwi_collection *of;
    int64_t query;
    double bound; /* no greater sum is wanted */
    void *list;   /* sorted, as in entries.h */
    int64_t size;
};

static inline lw_status lwi_start_collection(lw_context *context, const lwi_metric *metric,
                                             const lwi_knn_search *search, int64_t count,
                                             bool rising, lwi_collection *collection) {
    const int64_t keep = search->task == LWI_NEAREST ? lwi_min(search->k, count) : 0;
    const size_t list_bytes = (size_t)lwi_round_up(keep, LWI_ALIGNMENT / sizeof(int64_t)) * 2 *
                              lw_type_size(metric->type);
    *collection = (lwi_collection){metric, search,     lwi_tile_kernels_for(context, metric->type),
                                   keep,   list_bytes, rising,
                                   NULL};
    if (keep == 0) {
        const size_t bytes = (size_t)search->query_count * sizeof(int64_t);
        void *counts = search->offsets;
        if (search->task == LWI_LIST_WITHIN) {
            LWI_TRY(lwi_host_scratch(context, bytes, &counts));
        }
        collection->counts = memset(counts, 0, bytes);
    }
    return LW_OK;
}

static inline void lwi_start_collector(const lwi_collection *of, int64_t query, void *list,
                                       lwi_collector *collector) {
    *collector = (lwi_collector){of, query, of->search->limit, list, 0};
    of->kernels->start(collector);
}

/* With more hits in a run than this, it pays to find a cut first. */
static inline int64_t lwi_few_hits(const lwi_collection *of) {
    return of->keep > 0 ? 2 * of->keep + 4 : LWI_LONGEST_RUN;
}

static inline void lwi_tighten(lwi_collector *collector, double bound) {
    collector->bound = bound < collector->bound ? bound : collector->bound;
}

#endif
