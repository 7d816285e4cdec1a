#include "knn/distances.h"

#include "core/check.h"
#include "core/portable.h"
#include "lanewise/distances.h"

typedef struct matrix_job {
    lw_space space;
    lwi_distances_job distances;
} matrix_job;

static lw_status fill_matrix(lw_context *context, const void *untyped) {
    const matrix_job *matrix = untyped;
    lwi_distances_job job = matrix->distances;
    if (job.query_count == 0 || job.count == 0) {
        return LW_OK;
    }
    void *weights = NULL;
    LWI_TRY(lwi_device_scratch(context, lwi_weight_bytes(matrix->space), &weights));
    LWI_TRY(lwi_make_metric(context, matrix->space, weights, &job.metric));
    return lwi_run(context, LWI_SCALAR_BACKENDS(lwi_distances), &job, NULL, 0);
}

lw_status lw_distances(lw_context *context, lw_space space, const void *queries,
                       int64_t query_count, const void *points, int64_t count, void *distances) {
    LWI_TRY(lwi_check_space(space));
    LWI_TRY(lwi_check_range("query_count", query_count, 0, LW_KNN_MAX_POINTS));
    LWI_TRY(lwi_check_range("count", count, 0, LW_KNN_MAX_POINTS));
    LWI_TRY(lwi_check_count("query_count x dimensions", query_count * space.dimensions));
    LWI_TRY(lwi_check_count("count x dimensions", count * space.dimensions));
    LWI_TRY(lwi_check_count("query_count x count", query_count * count));
    matrix_job matrix = {space, {{0}, queries, query_count, points, count, distances}};
    lwi_distances_job *job = &matrix.distances;
    const lwi_array arrays[] = {
        lwi_elements("queries", &job->queries, LWI_READ, query_count * space.dimensions,
                     space.type),
        lwi_elements("points", &job->points, LWI_READ, count * space.dimensions, space.type),
        lwi_elements("distances", &job->distances, LWI_WRITE, query_count * count, space.type),
    };
    return lwi_run(context, LWI_PORTABLE(fill_matrix), &matrix, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_nearest(lw_context *context, lw_space space, const void *queries, int64_t query_count,
                     const void *points, int64_t count, void *distances, int64_t *indices) {
    lw_knn_options options;
    lw_knn_options_init(&options);
    options.method = LW_KNN_BRUTE;
    return lw_knn(context, space, points, count, queries, query_count, 1, distances, indices,
                  &options, NULL);
}
