/* All neighbours within a radius: count them, ask the caller for arrays, list them and sort. */
#include "core/check.h"
#include "core/layout.h"
#include "core/portable.h"
#include "core/refusals.h"
#include "knn/lists.h"
#include "knn/steps.h"
#include "lanewise/move.h"

typedef struct radius_job {
    const lw_knn_index *index;
    lwi_knn_search search;
    lw_knn_provider *provide;
    void *user;

    /* The method lists each point as its own neighbour, so `search.offsets` leave room for that. */
    bool drops_self;
    int64_t listed;
    int64_t *offsets; /* the caller's */
    int64_t pairs;
    lw_knn_arrays arrays;
} radius_job;

/* A pair is listed, and then written to at least one output. */
static int64_t pair_bytes(const radius_job *job) {
    return 2 * (int64_t)lw_type_size(job->index->metric.type) + (int64_t)sizeof(int32_t);
}

static lw_status count_first(lw_context *context, const void *untyped, int64_t queries,
                             int64_t *pairs) {
    const radius_job *job = untyped;
    lwi_knn_search search = job->search;
    search.query_count = queries;
    LWI_TRY(lwi_count_lists(context, job->index, search));
    return lwi_add_up_lists(context, search.offsets, queries, pairs);
}

/* Brute force takes long over few pairs, so it logs them as it counts. `count` is a zero. */
static lw_status start_log(lw_context *context, radius_job *job, int64_t *count) {
    enum { PAIRS_PER_QUERY = 1024, MOST_PAIRS = 1 << 23 };
    if (job->index->method != LW_KNN_BRUTE) {
        return LW_OK;
    }
    lwi_pair_log *log = &job->search.log;
    log->count = count;
    log->room =
        lwi_min(MOST_PAIRS, job->search.query_count * lwi_min(PAIRS_PER_QUERY, job->index->count));
    const lwi_array_part parts[] = {LWI_PART(log->pairs, log->room),
                                    LWI_PART(log->queries, log->room)};
    return lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts));
}

static lw_status count_pairs(lw_context *context, radius_job *job) {
    lwi_knn_search *search = &job->search;
    const int64_t queries = search->query_count;
    const int64_t counters = 2 * (queries + 1) + 1;
    void *memory = NULL;
    LWI_TRY(lwi_device_scratch(context, (size_t)counters * sizeof(int64_t), &memory));
    search->offsets = memory;
    job->offsets = search->offsets + (job->drops_self ? queries + 1 : 0);
    const int64_t zero = 0;
    LWI_TRY(lw_fill(context, LW_I64, &zero, counters, memory));
    const lwi_pair_search all = {"radius",        queries,     job->index->count,
                                 pair_bytes(job), count_first, job};
    LWI_TRY(lwi_refuse_pairs_early(context, &all));
    LWI_TRY(start_log(context, job, search->offsets + counters - 1));
    LWI_TRY(lwi_count_lists(context, job->index, *search));
    if (job->drops_self) {
        const lwi_knn_step_job fewer = {LWI_UNCOUNT_SELF, queries, .search = *search,
                                        .numbers = job->offsets};
        LWI_TRY(lwi_knn_run_step(context, &fewer));
        LWI_TRY(lwi_add_up_lists(context, search->offsets, queries, &job->listed));
    }
    LWI_TRY(lwi_add_up_lists(context, job->offsets, queries, &job->pairs));
    job->listed = job->drops_self ? job->listed : job->pairs;
    return LW_OK;
}

static lw_status write_pairs(lw_context *context, const void *untyped) {
    const radius_job *job = untyped;
    const lwi_metric *metric = &job->index->metric;
    const int64_t queries = job->search.query_count;
    if (job->arrays.offsets != NULL) {
        LWI_TRY(lw_copy(context, job->offsets, (size_t)(queries + 1) * sizeof(int64_t),
                        job->arrays.offsets));
    }
    if (job->pairs == 0 || (job->arrays.distances == NULL && job->arrays.indices == NULL)) {
        return LW_OK;
    }
    lwi_knn_step_job finish = {LWI_FINISH_LISTS,
                               job->pairs,
                               *metric,
                               .search = job->search,
                               .wanted = job->drops_self ? job->offsets : NULL,
                               .reals = job->arrays.distances,
                               .numbers = job->arrays.indices};
    LWI_TRY(lwi_write_lists(context, job->index, job->listed, &finish.search));
    return lwi_knn_run_step(context, &finish);
}

static lwi_array output(const char *name, void *field, int64_t count, lw_type type) {
    lwi_array array = lwi_elements(name, field, LWI_WRITE, count, type);
    array.count = lwi_array_memory(&array) != NULL ? count : 0;
    return array;
}

static lwi_array queries_of(radius_job *job) {
    const lwi_metric *metric = &job->index->metric;
    return lwi_elements("queries", &job->search.queries, LWI_READ,
                        job->search.query_count * metric->dimensions, metric->type);
}

static lw_status find_within(lw_context *context, const void *untyped) {
    radius_job job = *(const radius_job *)untyped;
    LWI_TRY(count_pairs(context, &job));
    LWI_TRY(lwi_check_pairs_fit(context, "radius", job.pairs, pair_bytes(&job)));
    lwi_set_message("provide: it failed");
    LWI_TRY(job.provide(job.user, job.pairs, &job.arrays));
    const lwi_array arrays[] = {
        queries_of(&job),
        output("offsets", &job.arrays.offsets, job.search.query_count + 1, LW_I64),
        output("distances", &job.arrays.distances, job.pairs, job.index->metric.type),
        output("indices", &job.arrays.indices, job.pairs, LW_I64),
    };
    return lwi_run(context, LWI_PORTABLE(write_pairs), &job, arrays, LWI_COUNT_OF(arrays));
}

static lw_status run_radius(lw_context *context, radius_job *job, double radius) {
    LWI_TRY(lwi_check_may_wait(context));
    if (job->provide == NULL) {
        return lwi_check_pointer("provide", NULL);
    }
    if (!(radius >= 0)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "radius: must not be negative or NaN");
    }
    job->search.limit = fmin(job->search.limit, lwi_sum_limit(&job->index->metric, radius));
    const lwi_array queries = queries_of(job);
    return lwi_run(context, LWI_PORTABLE(find_within), job, &queries, 1);
}

lw_status lw_knn_radius(lw_context *context, const lw_knn_index *index, const void *queries,
                        int64_t query_count, double radius, lw_knn_provider *provide, void *user,
                        const lw_knn_search_options *options) {
    LWI_TRY(lwi_knn_check_index(context, index));
    radius_job job = {index, .provide = provide, .user = user};
    LWI_TRY(lwi_knn_start_search(index, queries, query_count, options, &job.search));
    return run_radius(context, &job, radius);
}

lw_status lw_knn_radius_graph(lw_context *context, const lw_knn_index *index, double radius,
                              lw_knn_provider *provide, void *user,
                              const lw_knn_search_options *options) {
    LWI_TRY(lwi_knn_check_index(context, index));
    radius_job job = {index, .provide = provide, .user = user};
    LWI_TRY(lwi_knn_start_search(index, index->points, index->count, options, &job.search));
    job.search.skip_self = lwi_knn_method_of(index)->skips_self;
    job.drops_self = !job.search.skip_self;
    return run_radius(context, &job, radius);
}
