/* The CPU's vector loops for comparing points, shared by the matrix, brute force and ball covers.
 *
 * A panel holds LWI_PANEL_BYTES of each dimension in turn, a lane for each point, so that a vector
 * adds the terms of many pairs in the metric's order. It is the same for every instruction set. */
#ifndef LWI_KNN_HOST_TILES_H
#define LWI_KNN_HOST_TILES_H

#include "knn/metric.h"

enum {
    LWI_PANEL_BYTES = 128,
    LWI_LONGEST_RUN = 1024,        /* of points that are compared at once */
    LWI_HIT_SLACK = 64,            /* how far beyond their values the kernels may read */
    LWI_ESTIMATED_DIMENSIONS = 16, /* the widest vector */
    LWI_TILE_QUERIES = 4,
    LWI_TILE_PITCH = LWI_LONGEST_RUN + LWI_HIT_SLACK + 16, /* rows fall in different cache sets */
    LWI_TILE_BYTES = LWI_TILE_QUERIES * LWI_TILE_PITCH * 8
};

typedef struct lwi_collector lwi_collector; /* see host_collector.h */

/* Arrays without a type have the metric's. */
typedef struct lwi_tile_kernels {
    /* Makes panels of the points with these numbers, or of the first ones if there are none. */
    void (*pack)(const lwi_metric *metric, const void *points, const int64_t *numbers,
                 int64_t count, void *panels);
    /* A row of sums for each of 1 to LWI_TILE_QUERIES queries, to the end of the last vector. */
    void (*measure)(const lwi_metric *metric, const void *queries, int query_count,
                    const void *panels, int64_t count, void *sums);
    /* Sum i is between the rows query_numbers[i] and numbers[i]. */
    void (*measure_pairs)(const lwi_metric *metric, const void *queries,
                          const int64_t *query_numbers, const void *points, const int64_t *numbers,
                          int64_t count, void *sums);
    /* A row of sums with rows of points for each query, added in any order and rounded to floats.
     * It needs LWI_ESTIMATED_DIMENSIONS, and may write to the end of the last panel. From
     * LWI_TILE_QUERIES on it needs squares too, and overwrites a panel. */
    void (*estimate)(const lwi_metric *metric, const void *queries, int query_count,
                     const void *points, int64_t count, void *panel, float *estimates);
    void (*find_distances)(lw_metric kind, const void *sums, int64_t count, void *distances);
    /* Lists and counts the places of the values up to `bound`, which the type holds exactly. It
     * lists only some if there are more than `enough`, and then stops counting. */
    int64_t (*list_hits)(const void *values, int64_t count, double bound, int64_t enough,
                         int32_t *hits);
    /* A low value that at least k of the values do not exceed, or infinity. */
    double (*find_cut)(const void *values, int64_t count, int64_t k);

    void (*start)(lwi_collector *collector);
    /* Takes up to LWI_LONGEST_RUN sums. Sum i is of the point lwi_number_at(numbers, first + i). */
    void (*collect)(lwi_collector *collector, const void *sums, int64_t count, int64_t first,
                    const int64_t *numbers);
    /* Takes what another collector of the same query has kept. */
    void (*merge)(lwi_collector *collector, const lwi_collector *other);
    void (*finish)(const lwi_collector *collector);
} lwi_tile_kernels;

/* For floats, then for doubles. */
extern const lwi_tile_kernels lwi_tile_kernels_baseline[2], lwi_tile_kernels_avx2[2],
    lwi_tile_kernels_avx512[2];

static inline const lwi_tile_kernels *lwi_tile_kernels_for(const lw_context *context,
                                                           lw_type type) {
    const lwi_tile_kernels *const tables[] = {LWI_CPU_BACKENDS(lwi_tile_kernels)};
    return &tables[context->isa][type == LW_F64];
}

static inline int64_t lwi_number_at(const int64_t *numbers, int64_t place) {
    return numbers != NULL ? numbers[place] : place;
}

static inline int64_t lwi_panel_points(const lwi_metric *metric) {
    return metric->type == LW_F32 ? LWI_PANEL_BYTES / 4 : LWI_PANEL_BYTES / 8;
}

static inline size_t lwi_panel_bytes(const lwi_metric *metric, int64_t count) {
    return (size_t)(lwi_divide_up(count, lwi_panel_points(metric)) * metric->dimensions) *
           LWI_PANEL_BYTES;
}

/* How many points to compare at once: whole panels of either type, which stay in the cache. */
static inline int64_t lwi_run_length(const lwi_metric *metric) {
    enum { MOST_COORDINATES = 1 << 17, UNIT = LWI_PANEL_BYTES / 4 };
    return lwi_min(LWI_LONGEST_RUN,
                   lwi_round_up(lwi_divide_up(MOST_COORDINATES, metric->dimensions), UNIT));
}

#endif
