/* The matrix of distances, as its back ends see it. */
#ifndef LWI_KNN_DISTANCES_H
#define LWI_KNN_DISTANCES_H

#include "knn/metric.h"

LWI_BEGIN_C

typedef struct lwi_distances_job {
    lwi_metric metric;
    const void *queries;
    int64_t query_count; /* not 0 */
    const void *points;
    int64_t count; /* not 0 */
    void *distances;
} lwi_distances_job;

lwi_backend lwi_distances_host, lwi_distances_cuda;

LWI_END_C
#endif
