/* Brute force: every pair is compared, either exactly or first by the filter of filter.h. */
#ifndef LWI_KNN_BRUTE_H
#define LWI_KNN_BRUTE_H

#include "knn/filter.h"
#include "knn/index.h"

LWI_BEGIN_C

typedef struct lwi_brute_job {
    lwi_metric metric;
    const void *points;
    int64_t count;
    void *codes; /* NULL, or the frame and the points' codes, as the device lays them out */
    lwi_knn_search search;
    void *rows; /* of `count` sums for each query */
} lwi_brute_job;

typedef struct lwi_brute_way {
    bool filtered;       /* the job is to have codes, and otherwise none */
    lwi_backend *search; /* NULL for top-k of rows */
} lwi_brute_way;

typedef struct lwi_brute_device {
    /* The job has codes only if its index does. */
    lwi_brute_way (*choose)(const lw_context *context, const lwi_brute_job *job);
    lwi_backend *encode; /* writes the job's codes */
    /* Writes the job's `rows`, in which a sum may be NaN if it is not among its query's k least. */
    lwi_backend *fill_rows;
    size_t (*code_bytes)(int64_t count, int dimensions);
    /* Below either of these there are no codes. */
    int least_dimensions;
    int64_t least_points;
    int64_t most_row_entries; /* that top-k is given at once */
} lwi_brute_device;

extern const lwi_brute_device lwi_brute_host, lwi_brute_cuda;

static inline bool lwi_can_filter(const lwi_brute_device *device, const lwi_brute_job *job) {
    const lwi_metric *metric = &job->metric;
    return metric->kind != LW_MANHATTAN && job->count >= device->least_points &&
           metric->dimensions >= device->least_dimensions &&
           metric->dimensions <= LWI_FILTER_MOST_DIMENSIONS;
}

/* Whether k is too large for sorted lists, which take time in its square. */
static inline bool lwi_is_long(const lwi_knn_search *search, int64_t count) {
    enum { MOST_LISTED = 512 };
    return search->task == LWI_NEAREST && lwi_min(search->k, count) > MOST_LISTED;
}

/* Searches points that have no index, inside a back end. There are points and queries. */
lw_status lwi_brute_search(lw_context *context, const lwi_metric *metric, const void *points,
                           int64_t count, const lwi_knn_search *search);

/* A step near count / golden ratio that visits all of 0..count - 1, modulo count. Every start of
 * that walk is spread evenly, so it samples sorted points as well as shuffled ones. */
int64_t lwi_scattering_step(int64_t count);

LWI_END_C
#endif
