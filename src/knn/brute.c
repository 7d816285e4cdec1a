/* Decides whether brute force filters, and where the codes live. */
#include "knn/brute.h"

#include "core/portable.h"
#include "knn/filter.h"

static const lwi_brute_device *device_of(const lw_context *context) {
#ifdef LWI_WITH_CUDA
    if (context->gpu != NULL) {
        return &lwi_brute_cuda;
    }
#endif
    (void)context;
    return &lwi_brute_host;
}

static bool can_filter(const lwi_brute_device *device, const lwi_brute_job *job) {
    const lwi_metric *metric = &job->metric;
    return metric->kind != LW_MANHATTAN && job->count >= device->least_points &&
           metric->dimensions >= device->least_dimensions &&
           metric->dimensions <= LWI_FILTER_MOST_DIMENSIONS;
}

static lw_status run(lw_context *context, lwi_backend *backend, const lwi_brute_job *job) {
    return lwi_run(context, LWI_PORTABLE(backend), job, NULL, 0);
}

static lw_status search_once(lw_context *context, const void *untyped) {
    lwi_brute_job job = *(const lwi_brute_job *)untyped;
    const lwi_brute_device *device = device_of(context);
    const int dimensions = job.metric.dimensions;
    const int64_t queries = job.search.query_count;
    if (can_filter(device, &job) && queries >= device->least_queries &&
        queries >= device->least_terms / (job.count * dimensions)) {
        LWI_TRY(lwi_device_scratch(context, device->code_bytes(job.count, dimensions), &job.codes));
        LWI_TRY(device->encode(context, &job));
    }
    return device->search(context, &job);
}

lw_status lwi_brute_search(lw_context *context, const lwi_metric *metric, const void *points,
                           int64_t count, const lwi_knn_search *search) {
    const lwi_brute_job job = {*metric, points, count, NULL, *search};
    return run(context, search_once, &job);
}

/* An index for one search leaves the choice to that search, which knows its queries. */
static lw_status build(lw_context *context, lw_knn_index *index, const lw_knn_options *options) {
    (void)options;
    const lwi_brute_device *device = device_of(context);
    lwi_brute_job job = {.metric = index->metric, .points = index->points, .count = index->count};
    if (index->owner == NULL || !can_filter(device, &job)) {
        return LW_OK;
    }
    const size_t bytes = device->code_bytes(job.count, job.metric.dimensions);
    LWI_TRY(lwi_knn_keep(context, index, bytes, &index->codes));
    job.codes = index->codes;
    return run(context, device->encode, &job);
}

static lw_status search_index(lw_context *context, const lw_knn_index *index,
                              const lwi_knn_search *search) {
    const lwi_brute_job job = {index->metric, index->points, index->count, index->codes, *search};
    return run(context, job.codes != NULL ? device_of(context)->search : search_once, &job);
}

const lwi_knn_method lwi_brute_method = {build, search_index, false};

static int64_t common_divisor(int64_t a, int64_t b) {
    return b == 0 ? a : common_divisor(b, a % b);
}

int64_t lwi_scattering_step(int64_t count) {
    const double golden_fraction = 0.6180339887498949;
    int64_t step = (int64_t)((double)count * golden_fraction);
    while (common_divisor(count, step) != 1) {
        step++;
    }
    return step;
}
