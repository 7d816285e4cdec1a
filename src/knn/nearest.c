/* The k nearest neighbours, and their coordinates. */
#include "core/check.h"
#include "core/portable.h"
#include "knn/index.h"
#include "knn/steps.h"

void lw_knn_search_options_init(lw_knn_search_options *options) {
    if (options != NULL) {
        *options = (lw_knn_search_options){sizeof *options, INFINITY, 1};
    }
}

lw_status lwi_knn_start_search(const lw_knn_index *index, const void *queries, int64_t query_count,
                               const lw_knn_search_options *given, lwi_knn_search *search) {
    lw_knn_search_options options;
    lw_knn_search_options_init(&options);
    LWI_TRY(lwi_take_options(&options, given));
    LWI_TRY(lwi_check_range("query_count", query_count, 0, LW_KNN_MAX_POINTS));
    LWI_TRY(lwi_check_count("query_count x dimensions", query_count * index->metric.dimensions));
    LWI_TRY(lwi_check_range("probes", options.probes, 1, LW_MAX_COUNT));
    if (!(options.max_distance >= 0)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "max_distance: must not be negative or NaN");
    }
    *search = (lwi_knn_search){.queries = queries,
                               .query_count = query_count,
                               .limit = lwi_sum_limit(&index->metric, options.max_distance),
                               .probes = options.probes};
    return LW_OK;
}

typedef struct nearest_job {
    const lw_knn_index *index;
    lwi_knn_search search;
} nearest_job;

enum { SEARCH_ARRAYS = 3 };

static lw_status ask_for_nearest(nearest_job *job, int64_t k, void *distances, int64_t *indices,
                                 lwi_array *arrays) {
    lwi_knn_search *search = &job->search;
    const lwi_metric *metric = &job->index->metric;
    LWI_TRY(lwi_check_range("k", k, 0, LW_KNN_MAX_POINTS));
    const int64_t places = search->query_count * k;
    LWI_TRY(lwi_check_count("query_count x k", places));
    search->task = LWI_NEAREST;
    search->k = k;
    search->distances = distances;
    search->indices = indices;
    arrays[0] = lwi_elements("queries", &search->queries, LWI_READ,
                             search->query_count * metric->dimensions, metric->type);
    arrays[1] = lwi_elements("distances", &search->distances, LWI_WRITE, places, metric->type);
    arrays[2] = lwi_elements("indices", &search->indices, LWI_WRITE, places, LW_I64);
    return LW_OK;
}

/* For a method that cannot skip a point itself: finds one more, and takes the point out. */
static lw_status find_and_drop_self(lw_context *context, const lwi_knn_method *method,
                                    const nearest_job *job) {
    const lw_knn_index *index = job->index;
    lwi_knn_step_job drop = {LWI_DROP_SELF, index->count * job->search.k, index->metric,
                             .search = job->search};
    lwi_knn_search *wider = &drop.search;
    wider->skip_self = false;
    wider->k++;
    const size_t places = (size_t)(index->count * wider->k);
    void *memory = NULL;
    LWI_TRY(lwi_device_scratch(context, places * sizeof(int64_t), &memory));
    wider->indices = memory;
    LWI_TRY(lwi_device_scratch(context, places * lw_type_size(index->metric.type), &memory));
    wider->distances = memory;
    LWI_TRY(method->search(context, index, wider));
    drop.reals = job->search.distances;
    drop.numbers = job->search.indices;
    return lwi_knn_run_step(context, &drop);
}

static lw_status find_nearest(lw_context *context, const void *untyped) {
    const nearest_job *job = untyped;
    const lw_knn_index *index = job->index;
    const int64_t places = job->search.query_count * job->search.k;
    if (places == 0 || index->count == 0) {
        const lwi_knn_step_job empty = {LWI_FIND_NOTHING, places, index->metric,
                                        .search = job->search};
        return lwi_knn_run_step(context, &empty);
    }
    const lwi_knn_method *method =
        index->method == LW_KNN_TREE && lwi_too_long_for_tree(context, index->count, &job->search)
            ? &lwi_brute_method
            : lwi_knn_method_of(index);
    return job->search.skip_self && !method->skips_self
               ? find_and_drop_self(context, method, job)
               : method->search(context, index, &job->search);
}

static lw_status run_nearest(lw_context *context, nearest_job *job, int64_t k, void *distances,
                             int64_t *indices) {
    lwi_array arrays[SEARCH_ARRAYS];
    LWI_TRY(ask_for_nearest(job, k, distances, indices, arrays));
    return lwi_run(context, LWI_PORTABLE(find_nearest), job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_knn_query(lw_context *context, const lw_knn_index *index, const void *queries,
                       int64_t query_count, int64_t k, void *distances, int64_t *indices,
                       const lw_knn_search_options *options) {
    LWI_TRY(lwi_knn_check_index(context, index));
    nearest_job job = {.index = index};
    LWI_TRY(lwi_knn_start_search(index, queries, query_count, options, &job.search));
    return run_nearest(context, &job, k, distances, indices);
}

lw_status lw_knn_graph(lw_context *context, const lw_knn_index *index, int64_t k, void *distances,
                       int64_t *indices, const lw_knn_search_options *options) {
    LWI_TRY(lwi_knn_check_index(context, index));
    nearest_job job = {.index = index};
    LWI_TRY(lwi_knn_start_search(index, index->points, index->count, options, &job.search));
    job.search.skip_self = true;
    return run_nearest(context, &job, k, distances, indices);
}

typedef struct once_job {
    nearest_job nearest;
    lw_space space;
    lw_knn_options options;
    lw_knn_index *index;
} once_job;

static lw_status build_and_find(lw_context *context, const void *untyped) {
    const once_job *job = untyped;
    LWI_TRY(lwi_knn_build(context, job->space, &job->options, &job->nearest.search, job->index));
    return find_nearest(context, &job->nearest);
}

lw_status lw_knn(lw_context *context, lw_space space, const void *points, int64_t count,
                 const void *queries, int64_t query_count, int64_t k, void *distances,
                 int64_t *indices, const lw_knn_options *options,
                 const lw_knn_search_options *search_options) {
    lw_knn_index index;
    once_job job = {.nearest.index = &index, .space = space, .index = &index};
    LWI_TRY(lwi_knn_start(space, points, count, options, &job.options, &index));
    LWI_TRY(
        lwi_knn_start_search(&index, queries, query_count, search_options, &job.nearest.search));
    lwi_array arrays[LWI_KNN_BUILD_ARRAYS + SEARCH_ARRAYS];
    lwi_knn_list_inputs(&index, &job.options, arrays);
    LWI_TRY(ask_for_nearest(&job.nearest, k, distances, indices, arrays + LWI_KNN_BUILD_ARRAYS));
    return lwi_run(context, LWI_PORTABLE(build_and_find), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_knn_gather(lw_context *context, const lw_knn_index *index, const int64_t *indices,
                        int64_t count, void *coordinates) {
    LWI_TRY(lwi_knn_check_index(context, index));
    LWI_TRY(lwi_check_count("count", count));
    lwi_knn_step_job job = {LWI_GATHER_POINTS,     count * index->metric.dimensions,
                            index->metric,         .points = index->points,
                            .count = index->count, .wanted = indices,
                            .reals = coordinates};
    LWI_TRY(lwi_check_count("count x dimensions", job.items));
    const lwi_array arrays[] = {
        lwi_elements("indices", &job.wanted, LWI_READ, count, LW_I64),
        lwi_elements("coordinates", &job.reals, LWI_WRITE, job.items, index->metric.type),
    };
    return lwi_run(context, LWI_SCALAR_BACKENDS(lwi_knn_step), &job, arrays, LWI_COUNT_OF(arrays));
}
