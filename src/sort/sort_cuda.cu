/* Chooses how a GPU sorts, by the job's size and types, and finds the memory. */
#include "sort/any_key.cuh"
#include "sort/methods.cuh"
#include "sort/ranges.cuh"

/* Points `input` at a copy if it is also the output. */
static lw_status set_aside(lw_context *context, const void *&input, const void *output,
                           size_t bytes) {
    if (input != output || bytes == 0) {
        return LW_OK;
    }
    void *copy = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, bytes, &copy));
    LWI_TRY(lwi_gpu_copy(context, copy, input, bytes));
    input = copy;
    return LW_OK;
}

template <typename Key>
static lw_status launch_ranges(lw_context *context, const rank_arguments &sort) {
    using tuning = range_tuning;
    const int64_t count = sort.job.count;
    const int64_t blocks =
        lwi_min(tuning::most_blocks, lwi_divide_up(count, tuning::least_block_keys));
    const int64_t samples = lwi_min(tuning::threads, blocks * tuning::samples_per_block);
    return lwi_launch<sort_ranges<Key>, tuning::threads>(
        context, blocks,
        {sort, lwi_sample_stride(uint32_t(count), uint32_t(samples)),
         uint32_t(tuning::room * count / blocks)});
}

static lw_status sort_in_one_launch(lw_context *context, lwi_sort_job job) {
    LWI_TRY(set_aside(context, job.keys, job.sorted_keys, job.count * lw_type_size(job.type)));
    LWI_TRY(set_aside(context, job.values, job.sorted_values, job.count * job.value_size));
    const rank_arguments sort = {job,
                                 value_format_of(job.value_size, job.values, job.sorted_values)};
    const int64_t most_ranked =
        lwi_min(rank_tuning::most_keys,
                int64_t(rank_tuning::keys_per_multiprocessor) * context->gpu->multiprocessors);
    return with_key_type(job.type, [&](auto key) {
        using Key = decltype(key);
        return job.count > most_ranked ? launch_ranges<Key>(context, sort)
                                       : lwi_launch<rank_keys<Key>, rank_tuning::threads>(
                                             context, lwi_divide_up(job.count, LWI_WARP), sort);
    });
}

static sort_work describe(const lwi_sort_job &job) {
    sort_work work = {};
    work.rows = 1;
    work.count = job.count;
    work.type = job.type;
    work.order = job.order;
    work.widens =
        job.sorted_keys == nullptr && job.value_size == 8 && job.count <= lwi_index_reach(LW_U32);
    work.values = value_format_of(work.widens ? 4 : job.value_size, job.values, job.sorted_values);
    const bool keys_in_place = job.keys == job.sorted_keys;
    const bool values_in_place = job.values == job.sorted_values;
    work.any_in_place = keys_in_place || (job.value_size != 0 && values_in_place);
    work.all_in_place = keys_in_place && values_in_place;
    return work;
}

static lw_status allocate_buffers(lw_context *context, const lwi_sort_job &job,
                                  size_t workspace_bytes, size_t count, sort_work &work) {
    const size_t key_size = lw_type_size(job.type);
    const bool argsort = job.sorted_keys == nullptr;
    const bool needs_spare = key_size > 1 || work.any_in_place;
    /* An argsort has no output for keys, but 64-bit indices have room for them beside 32-bit ones.
     */
    const bool keys_fit_output = work.widens && key_size <= 4;
    const bool needs_more_keys = argsort && key_size > 2 && !keys_fit_output;

    size_t bytes = 0;
    const size_t workspace = reserve(bytes, workspace_bytes);
    const size_t by_radix = reserve(bytes, sizeof *work.by_radix);
    const size_t keys = reserve(bytes, needs_spare ? count * key_size : 0);
    const size_t values = reserve(bytes, needs_spare ? count * work.values.size : 0);
    const size_t more_keys = reserve(bytes, needs_more_keys ? count * key_size : 0);
    void *memory = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, bytes, &memory));
    char *scratch = static_cast<char *>(memory);

    work.workspace = scratch + workspace;
    work.by_radix = reinterpret_cast<uint32_t *>(scratch + by_radix);
    work.buffers[INPUT] = {const_cast<void *>(job.keys), const_cast<void *>(job.values)};
    work.buffers[FIRST_SPARE] = {scratch + keys, scratch + values};
    work.buffers[OUTPUT] = {job.sorted_keys, job.sorted_values};
    work.buffers[SECOND_SPARE] = work.buffers[OUTPUT];
    if (argsort) {
        work.buffers[SECOND_SPARE].keys =
            keys_fit_output ? static_cast<char *>(job.sorted_values) + count * work.values.size
                            : scratch + more_keys;
    }
    return LW_OK;
}

int64_t lwi_rows_sampled(const lw_context *context, const lwi_sort_job &first, int64_t rows,
                         int64_t pitch) {
    sort_work work = describe(first);
    work.rows = lwi_min(rows, lwi_min(MOST_SAMPLED_ROWS, MOST_SAMPLED_EXTENT / pitch));
    const int levels = work.rows > 1 ? lwi_sample_sort_needs(context, work).levels : 0;
    /* A second level would keep narrow positions in the output, even between its rows. */
    const bool spoils_gaps = levels == 2 && work.widens && pitch != first.count;
    return levels == 0 || spoils_gaps ? 0 : work.rows;
}

lw_status lwi_sample_sort_rows(lw_context *context, const lwi_sort_job &first, int64_t rows,
                               int64_t pitch, uint32_t *declined) {
    sort_work work = describe(first);
    work.rows = rows;
    work.pitch = pitch;
    const sample_sort_needs needs = lwi_sample_sort_needs(context, work);
    const int64_t extent = (rows - 1) * pitch + first.count;
    LWI_TRY(allocate_buffers(context, first, needs.workspace_bytes, needs.in_leaves ? 0 : extent,
                             work));
    work.by_radix = declined;
    return lwi_sample_sort(context, work);
}

lw_status lwi_sort_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_sort_job *>(untyped);
    const int64_t blocks = lwi_min(range_tuning::most_blocks, context->gpu->multiprocessors);
    const int block_keys = lw_type_size(job.type) == 8 ? range_tuning::most_wide_block_keys
                                                       : range_tuning::most_narrow_block_keys;
    if (job.count <= blocks * block_keys) {
        return sort_in_one_launch(context, job);
    }
    sort_work work = describe(job);
    const sample_sort_needs sampled = lwi_sample_sort_needs(context, work);
    const size_t radix_bytes = lwi_radix_sort_bytes(context, work);
    LWI_TRY(allocate_buffers(
        context, job, radix_bytes > sampled.workspace_bytes ? radix_bytes : sampled.workspace_bytes,
        job.count, work));
    if (sampled.levels == 0) {
        work.by_radix = nullptr;
    } else {
        LWI_TRY(lwi_sample_sort(context, work));
    }
    return sampled.levels == 1 ? LW_OK : lwi_radix_sort(context, work);
}
