/* Chooses how a GPU sorts, by the job's size and types, and finds the memory. */
#include "core/layout.h"
#include "sort/methods.cuh"
#include "sort/ranges.cuh"

/* For each multiprocessor. From this many on, 64-bit integers lose little by a vain try as 32-bit
 * ones. */
enum { LEAST_NARROWED_KEYS = 200000 };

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
    return with_key_type(lw_type_size(job.type), lwi_is_float(job.type), [&](auto key) {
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
                                  size_t workspace_bytes, int64_t count, sort_work &work) {
    const auto key_size = int64_t(lw_type_size(job.type));
    const bool argsort = job.sorted_keys == nullptr;
    const bool needs_spare = key_size > 1 || work.any_in_place;
    /* An argsort has no output for keys, but wide indices have room for keys beside narrow ones. */
    const bool keys_fit_output = work.widens && key_size <= 4;
    const bool needs_more_keys = argsort && key_size > 2 && !keys_fit_output;

    sort_arrays &spare = work.buffers[FIRST_SPARE];
    void *more_keys = nullptr;
    const lwi_array_part parts[] = {{&work.workspace, int64_t(workspace_bytes)},
                                    LWI_PART(work.outcome, 2),
                                    {&spare.keys, needs_spare ? count * key_size : 0},
                                    {&spare.values, needs_spare ? count * work.values.size : 0},
                                    {&more_keys, needs_more_keys ? count * key_size : 0}};
    LWI_TRY(lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts)));
    work.buffers[INPUT] = {const_cast<void *>(job.keys), const_cast<void *>(job.values)};
    work.buffers[OUTPUT] = {job.sorted_keys, job.sorted_values};
    work.buffers[SECOND_SPARE] = work.buffers[OUTPUT];
    if (argsort) {
        work.buffers[SECOND_SPARE].keys =
            keys_fit_output ? static_cast<char *>(job.sorted_values) + count * work.values.size
                            : more_keys;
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
                               int64_t pitch, uint32_t *outcome) {
    sort_work work = describe(first);
    work.rows = rows;
    work.pitch = pitch;
    const sample_sort_needs needs = lwi_sample_sort_needs(context, work);
    const int64_t extent = (rows - 1) * pitch + first.count;
    LWI_TRY(allocate_buffers(context, first, needs.workspace_bytes, needs.in_leaves ? 0 : extent,
                             work));
    work.outcome = outcome;
    return lwi_sample_sort(context, work);
}

/* In place, a first level would move the values and not their keys. */
static bool may_narrow(const lw_context *context, const sort_work &work) {
    return (work.type == LW_I64 || work.type == LW_U64) && work.order.mask == UINT64_MAX &&
           !(work.any_in_place && work.values.size != 0) &&
           work.count >= int64_t(LEAST_NARROWED_KEYS) * context->gpu->multiprocessors;
}

static sort_work narrowed(sort_work work) {
    const auto low_flip = uint32_t(work.order.flip);
    const uint32_t sign = work.type == LW_I64 ? 1U << 31 : 0;
    work.type = work.type == LW_I64 ? LW_I32 : LW_U32;
    work.order = {low_flip ^ sign, UINT32_MAX};
    work.narrowed = true;
    return work;
}

static lw_status sort_in_passes(lw_context *context, const lwi_sort_job &job) {
    sort_work work = describe(job);
    const sample_sort_needs sampled = lwi_sample_sort_needs(context, work);
    const sample_sort_needs narrow = may_narrow(context, work)
                                         ? lwi_sample_sort_needs(context, narrowed(work))
                                         : sample_sort_needs{};
    const size_t bytes = lwi_max(lwi_radix_sort_bytes(context, work),
                                 lwi_max(sampled.workspace_bytes, narrow.workspace_bytes));
    LWI_TRY(allocate_buffers(context, job, bytes, job.count, work));
    if (narrow.levels == 2 && sampled.levels != 1) {
        sort_work attempt = narrowed(work);
        /* Both of its spare arrays of keys fit in one of the job's. */
        attempt.buffers[SECOND_SPARE].keys =
            static_cast<uint32_t *>(work.buffers[FIRST_SPARE].keys) + job.count;
        LWI_TRY(lwi_sample_sort(context, attempt));
        work.earlier = work.outcome++;
    }
    if (sampled.levels != 0) {
        LWI_TRY(lwi_sample_sort(context, work));
        work.earlier = work.outcome;
    }
    return sampled.levels == 1 ? LW_OK : lwi_radix_sort(context, work);
}

lw_status lwi_sort_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_sort_job *>(untyped);
    const int64_t blocks = lwi_min(range_tuning::most_blocks, context->gpu->multiprocessors);
    const int block_keys = lw_type_size(job.type) == 8 ? range_tuning::most_wide_block_keys
                                                       : range_tuning::most_narrow_block_keys;
    return job.count <= blocks * block_keys ? sort_in_one_launch(context, job)
                                            : sort_in_passes(context, job);
}
