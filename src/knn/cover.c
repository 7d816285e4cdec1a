/* Builds a ball cover and starts its searches, from primitives, on either device. */
#include "knn/cover.h"

#include "core/portable.h"
#include "core/refusals.h"
#include "knn/brute.h"
#include "knn/lists.h"
#include "knn/steps.h"
#include "lanewise/compact.h"
#include "lanewise/move.h"
#include "lanewise/random.h"
#include "lanewise/reduce.h"
#include "lanewise/split.h"
#include "lanewise/top_k.h"

#include <inttypes.h>

/* Scratch for building, with an element for each point. */
typedef struct building {
    lw_context *context;
    lw_knn_index *index;
    int64_t *owners;
    int64_t *numbers;
    void *sums;
    void *listed_sums;
} building;

static size_t row_bytes(const lwi_metric *metric) {
    return (size_t)metric->dimensions * lw_type_size(metric->type);
}

static lw_status check_chosen(lw_context *context, const lw_knn_options *options, int64_t count) {
    const size_t bytes = (size_t)options->representatives * sizeof(int64_t);
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(context, bytes, &memory));
    LWI_TRY(lw_copy(context, options->chosen, bytes, memory));
    const int64_t *chosen = memory;
    for (int64_t i = 0; i < options->representatives; i++) {
        if (chosen[i] < 0 || chosen[i] >= count) {
            return LWI_FAIL(LW_ERROR_DATA,
                            "chosen: the index at position %" PRId64 " is out of range", i);
        }
    }
    return LW_OK;
}

/* Leaves a random lot for each point in `numbers`, and says how many of the highest are to win. */
static lw_status cast_lots(const building *b, const lw_knn_options *options, int64_t *lists) {
    const lw_knn_index *index = b->index;
    LWI_TRY(lw_random(b->context, LW_RANDOM_BITS, LW_U64, options->seed, 0, index->count, 1,
                      b->numbers, NULL));
    const lwi_knn_step_job voiding = {LWI_VOID_LOTS, index->count, index->metric,
                                      .points = index->points, .numbers = b->numbers};
    LWI_TRY(lwi_knn_run_step(b->context, &voiding));
    int64_t usable = 0;
    LWI_TRY(lw_count_nonzero(b->context, LW_U64, b->numbers, index->count, &usable));
    *lists = options->representatives > 0 ? lwi_min(options->representatives, usable)
                                          : (int64_t)ceil(sqrt((double)usable));
    return LW_OK;
}

static lw_status choose_representatives(const building *b, const lw_knn_options *options) {
    lw_context *context = b->context;
    lw_knn_index *index = b->index;
    int64_t lists = options->representatives;
    LWI_TRY(options->chosen != NULL ? check_chosen(context, options, index->count)
                                    : cast_lots(b, options, &lists));
    if (lists >= LW_MAX_BINS) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "representatives: must be under %" PRId64, LW_MAX_BINS);
    }
    /* The holes are one more bucket, so the offsets have one more entry than they show. */
    void *memory = NULL;
    LWI_TRY(lwi_knn_keep(context, index, (size_t)(2 * lists + 2 + index->count) * sizeof(int64_t),
                         &memory));
    int64_t *winners = memory;
    index->cover = (lw_knn_cover){lists, winners, winners + lists, winners + 2 * lists + 2};
    if (options->chosen != NULL) {
        return lw_copy(context, options->chosen, (size_t)lists * sizeof *winners, winners);
    }
    lw_sort_options highest;
    lw_sort_options_init(&highest);
    highest.descending = true;
    return lw_top_k(context, LW_U64, b->numbers, lw_whole(index->count), lists, NULL, winners,
                    &highest);
}

/* Writes `probes` lists, and the sums with their representatives, for each row. */
static lw_status find_lists(lw_context *context, const lw_knn_index *index, const void *rows,
                            int64_t count, int64_t probes, void *sums, int64_t *lists) {
    const lwi_metric metric = lwi_without_root(index->metric);
    const lwi_knn_search search = {LWI_NEAREST,     rows,
                                   count,           lwi_sum_limit(&metric, INFINITY),
                                   .k = probes,     .distances = sums,
                                   .indices = lists};
    if (index->cover.lists == 0) {
        const lwi_knn_step_job none = {LWI_FIND_NOTHING, count * probes, metric, .search = search};
        return lwi_knn_run_step(context, &none);
    }
    return lwi_brute_search(context, &metric, index->balls.centre_rows, index->cover.lists,
                            &search);
}

static lw_status fill_lists(const building *b) {
    lw_context *context = b->context;
    lw_knn_index *index = b->index;
    const lw_knn_cover *cover = &index->cover;
    const lwi_metric *metric = &index->metric;
    LWI_TRY(lwi_knn_keep(context, index, (size_t)(cover->lists + 1) * row_bytes(metric),
                         &index->balls.centre_rows));
    LWI_TRY(lw_gather(context, row_bytes(metric), index->points, index->count, LW_I64,
                      cover->representatives, cover->lists, index->balls.centre_rows));
    LWI_TRY(find_lists(context, index, index->points, index->count, 1, b->sums, b->owners));
    const lwi_knn_step_job joining = {LWI_JOIN_LISTS,
                                      index->count,
                                      *metric,
                                      .search = {.distances = b->sums, .indices = b->owners},
                                      .points = index->points,
                                      .count = cover->lists,
                                      .numbers = b->numbers};
    LWI_TRY(lwi_knn_run_step(context, &joining));
    return lw_multisplit_pairs(context, metric->type, b->sums, sizeof *b->numbers, b->numbers,
                               index->count, lw_by_ids(LW_I64, b->owners), cover->lists + 1,
                               b->listed_sums, (int64_t *)cover->permutation,
                               (int64_t *)cover->offsets);
}

static lw_status find_radii(const building *b) {
    lw_knn_index *index = b->index;
    const lw_type type = index->metric.type;
    const int64_t groups = index->cover.lists + 1;
    lwi_balls *balls = &index->balls;
    LWI_TRY(lwi_knn_keep(b->context, index, (size_t)groups * lw_type_size(type), &balls->radii));
    const lwi_value zero = {.f64 = 0};
    lw_reduce_options options;
    lw_reduce_options_init(&options);
    options.initial = &zero;
    LWI_TRY(lw_reduce(b->context, LW_MAX, type, b->listed_sums,
                      lw_segments(index->count, index->cover.offsets, groups), balls->radii,
                      &options));
    lwi_value greatest;
    LWI_TRY(lw_reduce(b->context, LW_MAX, type, balls->radii, lw_whole(groups), &greatest, NULL));
    balls->prunable = isfinite(lwi_read_real(type, &greatest, 0));
    return LW_OK;
}

static lw_status lay_out(const building *b, const int64_t *numbers, int64_t count, void **memory) {
    const lwi_metric *metric = &b->index->metric;
    const size_t rows = (size_t)lwi_round_up(lwi_max(1, count), LWI_LAYOUT_UNIT);
    LWI_TRY(lwi_knn_keep(b->context, b->index, rows * row_bytes(metric), memory));
    const lwi_layout_job job = {*metric, b->index->points, b->index->count, numbers,
                                count,   *memory};
    return lwi_run(b->context, LWI_SCALAR_BACKENDS(lwi_lay_out), &job, NULL, 0);
}

static lw_status build(lw_context *context, lw_knn_index *index, const lw_knn_options *options) {
    LWI_TRY(lwi_check_may_wait(context));
    const int64_t count = index->count;
    void *memory = NULL;
    LWI_TRY(lwi_device_scratch(context, 4 * (size_t)count * sizeof(int64_t), &memory));
    int64_t *words = memory;
    const building b = {context, index, words, words + count, words + 2 * count, words + 3 * count};
    LWI_TRY(choose_representatives(&b, options));
    LWI_TRY(fill_lists(&b));
    LWI_TRY(find_radii(&b));
    LWI_TRY(lay_out(&b, index->cover.representatives, index->cover.lists, &index->balls.centres));
    return lay_out(&b, index->cover.permutation, count, &index->balls.members);
}

static lw_status search_cover(lw_context *context, const lw_knn_index *index,
                              const lwi_knn_search *search) {
    const bool exact = index->method == LW_KNN_BALL_COVER;
    LWI_TRY(lwi_check_may_wait(context));
    if (!exact && lwi_is_long(search, index->count)) {
        return lwi_nearest_by_lists(context, index, search);
    }
    if (exact && (!index->balls.prunable || lwi_is_long(search, index->count))) {
        return lwi_brute_search(context, &index->metric, index->points, index->count, search);
    }
    lwi_cover_job job = {index->metric,
                         index->count,
                         index->cover,
                         index->balls,
                         *search,
                         exact,
                         .probes =
                             exact ? 1 : lwi_max(1, lwi_min(search->probes, index->cover.lists))};
    const size_t places = (size_t)(search->query_count * job.probes);
    void *memory = NULL;
    LWI_TRY(lwi_device_scratch(context, 2 * places * sizeof(int64_t), &memory));
    job.probed_lists = memory;
    job.probed_sums = job.probed_lists + places;
    LWI_TRY(find_lists(context, index, search->queries, search->query_count, job.probes,
                       job.probed_sums, job.probed_lists));
    return lwi_run(context, LWI_SCALAR_BACKENDS(lwi_search_cover), &job, NULL, 0);
}

const lwi_knn_method lwi_cover_method = {build, search_cover, false};
