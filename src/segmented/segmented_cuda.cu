/* Segments are listed by length, tiles of short groups and chunks are sorted, and the chunks of
 * long groups are merged. The host knows only a bound on the lengths of segments, so it launches
 * merges that may find nothing to do. */
#include "segmented/merge_tiles.cuh"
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

static lw_status allocate(lw_context *context, int64_t extent, segmented_arguments &sort) {
    const bool merges = sort.most_level > NETWORK_LEVEL;
    const size_t key_bytes = merges ? size_t(extent) * sort.keys.size : 0;
    const size_t entry_bytes = size_t(sort.list_starts[sort.most_level + 1]) * sizeof(uint64_t);
    size_t bytes = 0;
    const size_t counts = reserve(bytes, sizeof(list_counts));
    const size_t entries = reserve(bytes, entry_bytes);
    const size_t keys = reserve(bytes, key_bytes);
    const size_t values = reserve(bytes, merges ? size_t(extent) * sort.values.size : 0);
    const size_t more_keys = reserve(bytes, sort.argsort ? key_bytes : 0);
    void *memory = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, bytes, &memory));
    char *scratch = static_cast<char *>(memory);
    sort.counts = reinterpret_cast<list_counts *>(scratch + counts);
    sort.entries = reinterpret_cast<uint64_t *>(scratch + entries);
    sort.sides[1] = {scratch + keys, scratch + values};
    if (sort.argsort) {
        sort.sides[0].keys = scratch + more_keys;
    }
    return LW_OK;
}

static lw_status launch_listing(lw_context *context, const segmented_arguments &sort) {
    constexpr int threads = segmented_tuning::listing_threads;
    const int64_t work = lwi_max(sort.shape.groups, sort.shape.length / NETWORK_HELD + 1);
    LWI_TRY_CUDA(cudaMemsetAsync(sort.counts, 0, sizeof(list_counts), context->gpu->stream));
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
    for (sort.merging_level = NETWORK_LEVEL + 1; sort.merging_level <= sort.most_level;
         sort.merging_level++) {
        LWI_TRY(
            (lwi_launch<merge_tiles<Number>, NETWORK_THREADS, resident>(context, blocks, sort)));
    }
    return LW_OK;
}

static lw_status sort_by_tiles(lw_context *context, const lwi_segmented_job &job) {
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
    sort.problem = context->gpu->problem;
    if (job.shape.kind == LW_SEGMENTS) {
        size_lists(sort);
    }
    LWI_TRY(allocate(context, items.count, sort));
    if (job.shape.kind == LW_SEGMENTS) {
        LWI_TRY(launch_listing(context, sort));
    }
    return sort.keys.size == 8 ? launch_sorting<uint64_t>(context, sort)
                               : launch_sorting<uint32_t>(context, sort);
}

lw_status lwi_segmented_sort_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_segmented_job *>(untyped);
    const lw_shape &shape = job.shape;
    const int scratch_used = context->gpu->scratch.used;
    if (shape.kind == LW_ROWS && job.sort.count == 0) {
        return LW_OK;
    }
    if (shape.kind == LW_SEGMENTS ||
        (shape.groups > 1 && shape.length < segmented_tuning::long_row)) {
        LWI_TRY(sort_by_tiles(context, job));
        context->gpu->scratch.used = scratch_used;
        return LW_OK;
    }
    for (int64_t row = 0; row < shape.groups; row++) {
        const lwi_sort_job part =
            lwi_part_of(job.sort, lw_type_size(job.sort.type), row * shape.pitch, shape.length);
        LWI_TRY(lwi_sort_cuda(context, &part));
        context->gpu->scratch.used = scratch_used;
    }
    return LW_OK;
}
