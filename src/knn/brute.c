/* Chooses brute force's way: the filter, exact tiles alone, or top-k of rows of the matrix. */
#include "knn/brute.h"

#include "core/portable.h"
#include "knn/steps.h"
#include "lanewise/top_k.h"

static const lwi_brute_device *device_of(const lw_context *context) {
#ifdef LWI_WITH_CUDA
    if (context->gpu != NULL) {
        return &lwi_brute_cuda;
    }
#endif
    (void)context;
    return &lwi_brute_host;
}

static lw_status run(lw_context *context, lwi_backend *backend, const lwi_brute_job *job) {
    return lwi_run(context, LWI_PORTABLE(backend), job, NULL, 0);
}

/* For any k, a few rows of the matrix at a time. */
static lw_status search_by_rows(lw_context *context, const lwi_brute_device *device,
                                const lwi_brute_job *job) {
    const lwi_knn_search *search = &job->search;
    const size_t size = lw_type_size(job->metric.type);
    const int64_t count = job->count;
    const int64_t keep = lwi_min(search->k, count);
    const int64_t batch =
        lwi_min(search->query_count, lwi_divide_up(device->most_row_entries, count));
    lwi_brute_job some = *job;
    lwi_knn_step_job store = {LWI_STORE_ROWS, 0, job->metric, *search, .count = keep};
    LWI_TRY(lwi_device_scratch(context, (size_t)(batch * count) * size, &some.rows));
    void *memory = NULL;
    LWI_TRY(
        lwi_device_scratch(context, (size_t)(batch * keep) * (sizeof(int64_t) + size), &memory));
    store.numbers = memory;
    store.reals = store.numbers + batch * keep;
    for (int64_t first = 0; first < search->query_count; first += batch) {
        store.search = some.search = lwi_some_queries(&job->metric, *search, first, batch);
        LWI_TRY(run(context, device->fill_rows, &some));
        LWI_TRY(lw_top_k(context, job->metric.type, some.rows,
                         lw_rows(some.search.query_count, count, count), keep, store.reals,
                         store.numbers, NULL));
        store.items = some.search.query_count * search->k;
        LWI_TRY(lwi_knn_run_step(context, &store));
    }
    return LW_OK;
}

static lw_status search_points(lw_context *context, const void *untyped) {
    lwi_brute_job job = *(const lwi_brute_job *)untyped;
    const lwi_brute_device *device = device_of(context);
    const lwi_brute_way way = device->choose(context, &job);
    if (way.filtered && job.codes == NULL) {
        const size_t bytes = device->code_bytes(job.count, job.metric.dimensions);
        LWI_TRY(lwi_device_scratch(context, bytes, &job.codes));
        LWI_TRY(device->encode(context, &job));
    }
    job.codes = way.filtered ? job.codes : NULL;
    return way.search != NULL ? way.search(context, &job) : search_by_rows(context, device, &job);
}

lw_status lwi_brute_search(lw_context *context, const lwi_metric *metric, const void *points,
                           int64_t count, const lwi_knn_search *search) {
    const lwi_brute_job job = {*metric, points, count, NULL, *search, NULL};
    return run(context, search_points, &job);
}

/* An index for one search leaves the choice to that search, which knows its queries. */
static lw_status build(lw_context *context, lw_knn_index *index, const lw_knn_options *options) {
    (void)options;
    const lwi_brute_device *device = device_of(context);
    lwi_brute_job job = {.metric = index->metric, .points = index->points, .count = index->count};
    if (index->owner == NULL || !lwi_can_filter(device, &job)) {
        return LW_OK;
    }
    const size_t bytes = device->code_bytes(job.count, job.metric.dimensions);
    LWI_TRY(lwi_knn_keep(context, index, bytes, &index->codes));
    job.codes = index->codes;
    return run(context, device->encode, &job);
}

static lw_status search_index(lw_context *context, const lw_knn_index *index,
                              const lwi_knn_search *search) {
    const lwi_brute_job job = {index->metric, index->points, index->count,
                               index->codes,  *search,       NULL};
    return run(context, search_points, &job);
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
