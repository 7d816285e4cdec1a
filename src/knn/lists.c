#include "knn/lists.h"

#include "core/portable.h"
#include "knn/steps.h"
#include "lanewise/move.h"
#include "lanewise/reduce.h"
#include "lanewise/scan.h"
#include "lanewise/segmented_sort.h"

enum { MOST_LISTED_AT_ONCE = 1 << 24 };

typedef struct list_job {
    const lw_knn_index *index;
    lwi_knn_search search;
} list_job;

static lw_status run_method(lw_context *context, const void *untyped) {
    const list_job *job = untyped;
    return lwi_knn_method_of(job->index)->search(context, job->index, &job->search);
}

lw_status lwi_count_lists(lw_context *context, const lw_knn_index *index, lwi_knn_search search) {
    if (search.query_count == 0 || index->count == 0) {
        return lw_fill(context, LW_I64, &(int64_t){0}, search.query_count, search.offsets);
    }
    search.task = LWI_COUNT_WITHIN;
    search.k = 0;
    return lwi_run(context, LWI_PORTABLE(run_method), &(list_job){index, search}, NULL, 0);
}

lw_status lwi_add_up_lists(lw_context *context, int64_t *counts, int64_t length, int64_t *total) {
    lw_scan_options options;
    lw_scan_options_init(&options);
    options.exclusive = true;
    LWI_TRY(lw_scan(context, LW_SUM, LW_I64, counts, lw_whole(length + 1), counts, &options));
    return lw_copy(context, counts + length, sizeof *total, total);
}

lw_status lwi_write_lists(lw_context *context, const lw_knn_index *index, int64_t total,
                          lwi_knn_search *search) {
    const lw_type type = index->metric.type;
    const size_t size = lw_type_size(type);
    LWI_TRY(lwi_device_scratch(context, (size_t)total * (size + sizeof(int32_t)), &search->sums));
    if (total == 0) {
        return LW_OK;
    }
    search->members = (int32_t *)((char *)search->sums + (size_t)total * size);
    list_job job = {index, *search};
    job.search.task = LWI_LIST_WITHIN;
    job.search.k = 0;
    const lwi_knn_step_job logged = {LWI_LIST_LOGGED, total, index->metric, .search = job.search};
    LWI_TRY(total <= search->log.room ? lwi_knn_run_step(context, &logged)
                                      : lwi_run(context, LWI_PORTABLE(run_method), &job, NULL, 0));
    const lw_shape lists = lw_segments(total, search->offsets, search->query_count);
    LWI_TRY(lw_segmented_sort_pairs(context, LW_I32, search->members, size, search->sums, lists,
                                    search->members, search->sums, NULL));
    return lw_segmented_sort_pairs(context, type, search->sums, sizeof(int32_t), search->members,
                                   lists, search->sums, search->members, NULL);
}

/* The search's offsets hold its counts. */
static lw_status find_batch(lw_context *context, const void *untyped) {
    const list_job *job = untyped;
    lwi_knn_step_job store = {LWI_STORE_LISTS, job->search.query_count * job->search.k,
                              job->index->metric, .search = job->search};
    int64_t total = 0;
    LWI_TRY(lwi_add_up_lists(context, job->search.offsets, job->search.query_count, &total));
    LWI_TRY(lwi_write_lists(context, job->index, total, &store.search));
    return lwi_knn_run_step(context, &store);
}

lw_status lwi_nearest_by_lists(lw_context *context, const lw_knn_index *index,
                               const lwi_knn_search *search) {
    const int64_t queries = search->query_count;
    void *memory = NULL;
    LWI_TRY(lwi_device_scratch(context, 2 * (size_t)(queries + 1) * sizeof(int64_t), &memory));
    LWI_TRY(lw_fill(context, LW_I64, &(int64_t){0}, 2 * (queries + 1), memory));
    int64_t *counts = memory;
    list_job job = {index, *search};
    job.search.offsets = counts;
    LWI_TRY(lwi_count_lists(context, index, job.search));
    int64_t longest = 0;
    LWI_TRY(lw_reduce(context, LW_MAX, LW_I64, counts, lw_whole(queries), &longest, NULL));
    const int64_t batch = lwi_divide_up(MOST_LISTED_AT_ONCE, lwi_max(1, longest));
    for (int64_t first = 0; first < queries; first += batch) {
        job.search = lwi_some_queries(&index->metric, *search, first, batch);
        job.search.offsets = counts + queries;
        LWI_TRY(lw_copy(context, counts + first, (size_t)job.search.query_count * sizeof *counts,
                        job.search.offsets));
        LWI_TRY(lwi_run(context, LWI_PORTABLE(find_batch), &job, NULL, 0));
    }
    return LW_OK;
}
