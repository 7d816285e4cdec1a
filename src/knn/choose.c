/* Choosing between the tree and brute force. Both give the same bits, so only time is at stake.
 *
 * In the middle dimensions the tree is many times faster or slower, by how many directions the data
 * really spreads in. So it is built, and tried on a few queries. */
#include "core/portable.h"
#include "knn/index.h"
#include "lanewise/move.h"

enum {
    SURE_DIMENSIONS = 8, /* up to here the tree wins on any data */
    TRIAL_QUERIES = 32,
    TRIAL_K = 8, /* if the real one is not known */
    MOST_TRIAL_K = 32,
    BRUTE_OVERHEAD = 8192,   /* for each query, in points */
    SELECTION_OVERHEAD = 512 /* the same in a small search */
};

typedef struct costs {
    int64_t least_queries; /* that repay building a tree */
    double least_pairs;    /* the same */
    int64_t least_trial_queries;
    int64_t least_trial_points;
    /* A point in a leaf costs as much as this many in brute force. Its filter, which needs squares,
     * takes nearly the same time in any of these dimensions. */
    double filtered_per_dimension;
    double unfiltered;
    /* Beyond `long_k` the tree's sorted lists take k^2 steps, for no fewer queries than can run at
     * once. Brute force takes `steps_per_point`. */
    int64_t long_k;
    int64_t queries_at_once;
    double steps_per_point;
} costs;

static const costs *costs_of(const lw_context *context) {
    static const costs on_cpu = {128, 0, 1 << 9, 1 << 10, 0.5, 2, 1 << 7, 1, 16};
    static const costs on_gpu = {64, 12e6, 1 << 14, 1 << 15, 2.5, 8, 1 << 6, 1 << 11, 16};
    return context->gpu != NULL ? &on_gpu : &on_cpu;
}

bool lwi_too_long_for_tree(const lw_context *context, int64_t count, const lwi_knn_search *search) {
    const costs *cost = costs_of(context);
    const double k = (double)lwi_min(search->k, count);
    return k > (double)cost->long_k &&
           k * k * (double)lwi_max(search->query_count, cost->queries_at_once) >
               cost->steps_per_point * (double)count * (double)search->query_count;
}

typedef struct trial {
    const lw_knn_index *index;
    lwi_knn_search search; /* to draw queries from */
    int32_t most_visits;
    int32_t *visits; /* TRIAL_QUERIES, on the host */
} trial;

static lw_status run_trial(lw_context *context, const void *untyped) {
    const trial *given = untyped;
    const lwi_metric *metric = &given->index->metric;
    lwi_tree_search_job job = {given->index->tree, given->search,
                               .most_visits = given->most_visits};
    const size_t size = lw_type_size(metric->type);
    const size_t point_bytes = size * (size_t)metric->dimensions;
    const size_t places = (size_t)(TRIAL_QUERIES * job.search.k);
    void *memory = NULL;
    LWI_TRY(lwi_device_scratch(context,
                               places * (sizeof(int64_t) + size) +
                                   TRIAL_QUERIES * (point_bytes + sizeof(int32_t)),
                               &memory));
    job.search.indices = memory;
    job.search.distances = job.search.indices + places;
    char *sample = (char *)job.search.distances + places * size;
    job.visits = (int32_t *)(sample + TRIAL_QUERIES * point_bytes);
    int64_t drawn[TRIAL_QUERIES];
    for (uint32_t i = 0; i < TRIAL_QUERIES; i++) {
        drawn[i] = lwi_scattered(i, (uint32_t)job.search.query_count);
    }
    LWI_TRY(lw_gather(context, point_bytes, job.search.queries, job.search.query_count, LW_I64,
                      drawn, TRIAL_QUERIES, sample));
    job.search.queries = sample;
    job.search.query_count = TRIAL_QUERIES;
    LWI_TRY(lwi_search_tree(context, &job));
    return lw_copy(context, job.visits, TRIAL_QUERIES * sizeof(int32_t), given->visits);
}

static lw_status try_tree(lw_context *context, const lw_knn_index *index,
                          const lwi_knn_search *only, bool *wins) {
    const costs *cost = costs_of(context);
    const lwi_metric *metric = &index->metric;
    const double dearer = metric->kind == LW_MANHATTAN
                              ? cost->unfiltered
                              : cost->filtered_per_dimension * metric->dimensions;
    const double even = (double)(index->count + BRUTE_OVERHEAD) / dearer / LWI_LEAF;
    int32_t visits[TRIAL_QUERIES];
    trial job = {
        index,
        {LWI_NEAREST, index->points, index->count, lwi_sum_limit(metric, INFINITY), .k = TRIAL_K},
        (int32_t)(2 * even),
        visits};
    if (only != NULL) {
        job.search = *only;
        job.search.k = lwi_min(only->k, MOST_TRIAL_K);
    }
    LWI_TRY(lwi_run(context, LWI_PORTABLE(run_trial), &job, NULL, 0));
    double total = 0;
    for (int i = 0; i < TRIAL_QUERIES; i++) {
        total += visits[i];
    }
    *wins = total <= even * TRIAL_QUERIES;
    return LW_OK;
}

static bool tree_may_win(const lw_context *context, const lw_knn_index *index,
                         const lwi_knn_search *only) {
    const costs *cost = costs_of(context);
    if (only != NULL && (only->k == 0 || lwi_too_long_for_tree(context, index->count, only))) {
        return false;
    }
    const int64_t queries = only != NULL ? only->query_count : INT64_MAX;
    if (index->metric.dimensions <= SURE_DIMENSIONS) {
        return queries >= cost->least_queries &&
               (double)queries * (double)(index->count + SELECTION_OVERHEAD) >= cost->least_pairs;
    }
    return index->metric.dimensions <= LW_KNN_MAX_TREE_DIMENSIONS &&
           queries >= cost->least_trial_queries && index->count >= cost->least_trial_points &&
           (context->gpu == NULL || !lwi_gpu.capturing(context));
}

lw_status lwi_knn_build_fastest(lw_context *context, lw_knn_index *index,
                                const lw_knn_options *options, const lwi_knn_search *only) {
    if (tree_may_win(context, index, only)) {
        const lw_knn_index bare = *index;
        index->method = LW_KNN_TREE;
        LWI_TRY(lwi_knn_build_method(context, index, options));
        bool wins = true;
        if (index->metric.dimensions > SURE_DIMENSIONS) {
            LWI_TRY(try_tree(context, index, only, &wins));
        }
        if (wins) {
            return LW_OK;
        }
        lwi_knn_free_blocks(index, bare.block_count);
        *index = bare;
    }
    index->method = LW_KNN_BRUTE;
    return lwi_knn_build_method(context, index, options);
}
