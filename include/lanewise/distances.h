/* Distances between all pairs of two sets of points.
 *
 * Both sets are rows of `dimensions` coordinates, with no gaps, and have at most LW_KNN_MAX_POINTS.
 * Distances come from the coordinates' differences as metric.h says, so they are accurate however
 * far the points are from the origin, and have the same bits on every device. */
#ifndef LANEWISE_DISTANCES_H
#define LANEWISE_DISTANCES_H

#include "knn.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Writes a query_count x count matrix. A pair with a NaN coordinate has a NaN distance. */
LW_API lw_status lw_distances(lw_context *context, lw_space space, const void *queries,
                              int64_t query_count, const void *points, int64_t count,
                              void *distances);

/* The least finite entry in each row of that matrix, which is never stored, and its column. Both
 * outputs have query_count elements. Ties, holes and rows with no such entry are as in lw_knn with
 * k = 1. */
LW_API lw_status lw_nearest(lw_context *context, lw_space space, const void *queries,
                            int64_t query_count, const void *points, int64_t count, void *distances,
                            int64_t *indices);

#ifdef __cplusplus
}
#endif
#endif
