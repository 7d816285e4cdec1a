/* Segments are listed by length, tiles of short groups and chunks are sorted, and the chunks of
 * long groups are merged. The host knows only a bound on the lengths of segments, so it launches
 * merges that may find nothing to do. Long rows go to the sample sort if it takes their types. */
#include "core/layout.h"
#include "segmented/crowding.cuh"
#include "segmented/merge_tiles.cuh"
#include "segmented/rank_groups.cuh"
#include "segmented/sort_tiles.cuh"

/* Gives each level's list room for the most entries that good offsets can make. */
static void size_lists(segmented_arguments &sort) {
    const int64_t count = sort.shape.length;
    const int64_t segments = sort.shape.groups;
    const int mean_level = level_of(lwi_max(1, count / lwi_max(1, segments)));
    sort.least_level = int(lwi_max(segmented_tuning::least_level,
                                   lwi_min(mean_level, segmented_tuning::most_joined_level)));
    for (int level = sort.least_level; level <= sort.most_level; level++) {
        const int64_t groups =
            level == sort.least_level ? segments : lwi_min(segments, count >> (level - 1));
        sort.list_starts[level + 1] =
            sort.list_starts[level] + groups + (level > NETWORK_LEVEL ? chunks_in(count) : 0);
    }
}

static void describe_short_rows(segmented_arguments &sort) {
    const lw_shape &shape = sort.shape;
    const int level = sort.most_level;
    const int64_t step = (NETWORK_THREADS >> level) * shape.pitch;
    const bool abut = shape.pitch == shape.length;
    sort.row_step = abut && shape.length == 1 << level ? uint32_t(NETWORK_THREADS)
                    : step <= UINT32_MAX               ? uint32_t(step)
                                                       : 0;
    sort.tile_bytes = abut ? (NETWORK_SLOTS >> level) * shape.length * sort.keys.size : 0;
    sort.key_bytes = shape.groups * shape.length * sort.keys.size;
}

static lw_status allocate(lw_context *context, int64_t extent, segmented_arguments &sort) {
    const int64_t spares = sort.most_level > NETWORK_LEVEL ? extent : 0;
    void *more_keys = nullptr;
    const lwi_array_part parts[] = {LWI_PART(sort.summary, 1),
                                    LWI_PART(sort.entries, sort.list_starts[sort.most_level + 1]),
                                    {&sort.sides[1].keys, spares * sort.keys.size},
                                    {&sort.sides[1].values, spares * sort.values.size},
                                    {&more_keys, sort.argsort ? spares * sort.keys.size : 0}};
    LWI_TRY(lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts)));
    if (sort.argsort) {
        sort.sides[0].keys = more_keys;
    }
    return LW_OK;
}

static lw_status launch_listing(lw_context *context, segmented_arguments &sort) {
    constexpr int threads = segmented_tuning::listing_threads;
    const int64_t work = lwi_max(sort.shape.groups, sort.shape.length / NETWORK_HELD + 1);
    void *tallies = nullptr;
    LWI_TRY(lwi_gpu_persistent(context, LWI_COUNTERS, sizeof(list_tallies), &tallies));
    sort.tallies = static_cast<list_tallies *>(tallies);
    return lwi_launch<list_segments, threads, 2>(
        context, lwi_resident_blocks(context, lwi_divide_up(work, threads), 2), sort);
}

template <typename Number>
static lw_status launch_sorting(lw_context *context, segmented_arguments &sort) {
    constexpr int resident = segmented_tuning::resident<Number>;
    const lw_shape &shape = sort.shape;
    const int64_t tiles = shape.kind == LW_ROWS
                              ? tiles_of(shape.groups * chunks_in(shape.length), sort.most_level)
                              : 2 * chunks_in(shape.length) + sort.most_level;
    const int64_t blocks = lwi_resident_blocks(context, tiles, resident);
    LWI_TRY((lwi_launch<sort_tiles<Number>, NETWORK_THREADS, resident>(context, blocks, sort)));
    const bool certain = shape.kind == LW_ROWS && sort.earlier == nullptr;
    const int rounds = sort.most_level - NETWORK_LEVEL;
    for (int round = 0; round < (certain ? rounds : lwi_min(rounds, 1)); round++) {
        sort.merging_round = certain ? round : ALL_ROUNDS;
        LWI_TRY(
            (lwi_launch<merge_tiles<Number>, NETWORK_THREADS, resident>(context, blocks, sort)));
    }
    return LW_OK;
}

static lw_status sort_by_tiles(lw_context *context, const lwi_segmented_job &job,
                               const uint32_t *earlier = nullptr) {
    const lwi_sort_job &items = job.sort;
    segmented_arguments sort = {};
    sort.shape = job.shape;
    sort.keys = key_format_of(items.type, items.order);
    sort.values = value_format_of(items.value_size, items.values, items.sorted_values);
    sort.input = {const_cast<void *>(items.keys), const_cast<void *>(items.values)};
    sort.sides[0] = {items.sorted_keys, items.sorted_values};
    sort.argsort = items.sorted_keys == nullptr;
    sort.most_level =
        int(lwi_max(segmented_tuning::least_level, level_of(lwi_max(1, job.shape.length))));
    sort.least_level = sort.most_level;
    sort.earlier = earlier;
    sort.problem = context->gpu->problem;
    if (job.shape.kind == LW_SEGMENTS) {
        size_lists(sort);
    } else if (sort.most_level <= NETWORK_LEVEL) {
        describe_short_rows(sort);
    }
    LWI_TRY(allocate(context, items.count, sort));
    if (job.shape.kind == LW_SEGMENTS) {
        LWI_TRY(launch_listing(context, sort));
    }
    return sort.keys.size == 8 ? launch_sorting<uint64_t>(context, sort)
                               : launch_sorting<uint32_t>(context, sort);
}

static int64_t keys_in(const lw_shape &shape) {
    return shape.kind == LW_ROWS ? shape.groups * shape.length : shape.length;
}

static bool suits_ranking(const lw_context *context, const lwi_segmented_job &job) {
    using tuning = group_rank_tuning;
    const lwi_sort_job &items = job.sort;
    const lw_shape &shape = job.shape;
    const int64_t count = keys_in(shape);
    const int64_t multiprocessors = context->gpu->multiprocessors;
    const bool in_place = items.keys == items.sorted_keys ||
                          (items.value_size != 0 && items.values == items.sorted_values);
    if (in_place || count == 0 ||
        lwi_max(count, shape.groups) > multiprocessors * tuning::most_keys) {
        return false;
    }
    const int64_t pairs = count * count / lwi_max(1, shape.groups); /* if the groups are equal */
    return shape.kind == LW_ROWS
               ? shape.groups > 1 && pairs <= multiprocessors * tuning::most_row_pairs
               : count <= multiprocessors * tuning::most_segment_keys &&
                     pairs <= multiprocessors * tuning::most_segment_pairs;
}

static lw_status sort_by_ranking(lw_context *context, const lwi_segmented_job &job) {
    using tuning = group_rank_tuning;
    const lwi_sort_job &items = job.sort;
    const int64_t count = keys_in(job.shape);
    const int team_level =
        level_of(lwi_min(lwi_divide_up(job.shape.length, tuning::keys_per_lane), LWI_WARP));
    const group_rank_arguments arguments = {
        {items, value_format_of(items.value_size, items.values, items.sorted_values)},
        job.shape,
        key_format_of(items.type, items.order),
        int(count),
        team_level,
        context->gpu->problem};
    const int64_t blocks =
        lwi_divide_up(lwi_max(count << team_level, job.shape.groups), tuning::threads);
    return arguments.keys.size == 8
               ? lwi_launch<rank_groups<uint64_t>, tuning::threads>(context, blocks, arguments)
               : lwi_launch<rank_groups<uint32_t>, tuning::threads>(context, blocks, arguments);
}

/* Offers the first rows to the sample sort, and says how many it took. */
static lw_status sort_by_samples(lw_context *context, lwi_segmented_job job, int64_t &sorted) {
    lw_shape &shape = job.shape;
    const lwi_sort_job first = lwi_part_of(job.sort, 0, 0, shape.length);
    sorted = lwi_rows_sampled(context, first, shape.groups, shape.pitch);
    const bool may_crowd = shape.length < segmented_tuning::uncrowded_row;
    const int64_t least =
        context->gpu->multiprocessors * segmented_tuning::least_sampled(shape.length);
    if (sorted == 0 || (may_crowd && sorted * shape.length < least)) {
        sorted = 0;
        return LW_OK;
    }
    void *memory = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, sizeof(uint32_t), &memory));
    auto *outcome = static_cast<uint32_t *>(memory);
    const int scratch_used = context->gpu->scratch.used;
    LWI_TRY((lwi_launch<judge_crowding, CROWDING_THREADS>(context, 1,
                                                          {key_format_of(first.type, first.order),
                                                           first.keys, may_crowd ? shape.length : 0,
                                                           outcome})));
    LWI_TRY(lwi_sample_sort_rows(context, first, sorted, shape.pitch, outcome));
    context->gpu->scratch.used = scratch_used;
    shape.groups = sorted;
    job.sort.count = lwi_extent(shape);
    return may_crowd ? sort_by_tiles(context, job, outcome) : LW_OK;
}

/* Sorts the first rows, as many as suit one method, and says how many. */
static lw_status sort_some_rows(lw_context *context, const lwi_segmented_job &job,
                                int64_t &sorted) {
    const lw_shape &shape = job.shape;
    const lwi_sort_job first = lwi_part_of(job.sort, 0, 0, shape.length);
    sorted = 0;
    if (shape.length > NETWORK_SLOTS) {
        LWI_TRY(sort_by_samples(context, job, sorted));
    }
    if (sorted != 0) {
        return LW_OK;
    }
    const bool by_tiles = shape.groups > 1 && shape.length < segmented_tuning::long_row;
    sorted = by_tiles ? shape.groups : 1;
    return by_tiles ? sort_by_tiles(context, job) : lwi_sort_cuda(context, &first);
}

lw_status lwi_segmented_sort_cuda(lw_context *context, const void *untyped) {
    lwi_segmented_job rest = *static_cast<const lwi_segmented_job *>(untyped);
    const int scratch_used = context->gpu->scratch.used;
    if (suits_ranking(context, rest)) {
        return sort_by_ranking(context, rest);
    }
    if (rest.shape.kind == LW_SEGMENTS) {
        LWI_TRY(sort_by_tiles(context, rest));
        context->gpu->scratch.used = scratch_used;
        return LW_OK;
    }
    while (rest.shape.groups > 0 && rest.shape.length > 0) {
        int64_t sorted = 0;
        LWI_TRY(sort_some_rows(context, rest, sorted));
        context->gpu->scratch.used = scratch_used;
        const int64_t passed = lwi_min(sorted * rest.shape.pitch, rest.sort.count);
        rest.sort =
            lwi_part_of(rest.sort, lw_type_size(rest.sort.type), passed, rest.sort.count - passed);
        rest.shape.groups -= sorted;
    }
    return LW_OK;
}
