/* Choosing and queueing the kernels for a step of a hash table.
 *
 * Random writes to memory are slow, so a large batch is first put in order of its codes' top bits.
 * A vacant table is then built in shared memory. In any other, the threads that run at one time
 * work on a stretch that fits the L2 cache. */
#include "core/layout.h"
#include "hash/claims.cuh"
#include "hash/parts.cuh"
#include "hash/sweep.cuh"
#include "lanewise/sort.h"

struct plan_tuning {
    static constexpr int evicting_resident = 4;
    static constexpr int far_resident = 6;
    static constexpr int64_t sweep_bytes_per_key = 40;
    static constexpr int least_sweep_bits = 6;
    static constexpr int sweep_part_percent = 40;        /* of the L2 cache */
    static constexpr int64_t unlisted_slots_per_key = 8; /* a sparser batch lists its slots */
    static constexpr int64_t ordered_from_bytes = 64 << 20;
    static constexpr int64_t ordered_bytes_per_key = 128;
    static constexpr int64_t repeated_from = 8; /* keys for each slot */
    static constexpr int64_t ahead_from = 1 << 14;
    static constexpr int ordered_bits = 8;
    static constexpr int64_t in_parts_from_bytes = 32 << 20;
};

namespace {

template <auto Kernel>
lw_status launch(lw_context *context, int64_t items, const probe_arguments &step,
                 int items_per_thread = 1) {
    const int64_t blocks = lwi_divide_up(items, int64_t(probe_tuning::threads) * items_per_thread);
    return lwi_launch<Kernel, probe_tuning::threads, probe_tuning::resident>(context, blocks, step);
}

template <typename Code, typename Value>
lw_status find_by_sweep(lw_context *context, const lwi_table_job &job, int bits) {
    using Word = sweep_word<Code, Value>;
    const int64_t tiles = lwi_divide_up(job.count, sweep_tuning::tile);
    sweep_arguments sweep = {job, bits, uint32_t(tiles), nullptr, nullptr, nullptr};
    const bool in_results = job.results != nullptr && sizeof(Word) == sizeof(Value);
    Word *words = nullptr;
    const lwi_array_part parts[] = {LWI_PART(sweep.places, job.count),
                                    LWI_PART(sweep.starts, (tiles << bits) + tiles),
                                    LWI_PART(words, in_results ? 0 : job.count)};
    LWI_TRY(lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts)));
    sweep.words = in_results ? job.results : words;
    constexpr int threads = sweep_tuning::threads;
    constexpr int grouping = sizeof(Code) == 4 ? 3 : 2; /* resident blocks */
    constexpr int finding = sizeof(Code) < sizeof(Value) ? 4 : plan_tuning::far_resident;
    LWI_TRY((lwi_launch<group_keys<Code, Word>, threads, grouping>(context, tiles, sweep)));
    const int64_t blocks = lwi_divide_up((tiles << bits) * LWI_WARP, probe_tuning::threads);
    LWI_TRY((lwi_launch<find_groups<Code, Value>, probe_tuning::threads, finding>(context, blocks,
                                                                                  sweep)));
    return lwi_launch<ungroup_results<Word, Value>, threads, 2>(context, tiles, sweep);
}

template <typename Code, typename Value>
lw_status find_far(lw_context *context, const probe_arguments &step, int cache_bytes) {
    const auto bytes = int64_t(lwi_table_bytes(&step.job.table));
    int bits = plan_tuning::least_sweep_bits;
    while (bytes >> bits > cache_bytes / 100 * plan_tuning::sweep_part_percent) {
        bits++;
    }
    if (bits <= sweep_tuning::most_bits &&
        bytes <= step.job.count * plan_tuning::sweep_bytes_per_key) {
        return find_by_sweep<Code, Value>(context, step.job, bits);
    }
    return lwi_launch<find_far_keys<Code, Value>, probe_tuning::threads, plan_tuning::far_resident>(
        context, lwi_divide_up(step.job.count, probe_tuning::threads), step);
}

template <typename Code>
lw_status find(lw_context *context, const probe_arguments &step) {
    int cache_bytes = 0;
    LWI_TRY_CUDA(
        cudaDeviceGetAttribute(&cache_bytes, cudaDevAttrL2CacheSize, context->gpu->ordinal));
    if (lwi_table_bytes(&step.job.table) <= size_t(cache_bytes)) {
        return launch<find_keys<Code>>(context, step.job.count, step);
    }
    return step.job.table.value_size == 4 ? find_far<Code, uint32_t>(context, step, cache_bytes)
                                          : find_far<Code, uint64_t>(context, step, cache_bytes);
}

/* Replaces the keys by their codes, in order of the top bits. The sort is stable. */
template <typename Code>
lw_status put_in_order(lw_context *context, probe_arguments &step, int bits) {
    lwi_table_job &job = step.job;
    const auto value_size = size_t(job.table.value_size);
    void *sorted_codes = nullptr;
    void *sorted_values = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, size_t(job.count) * sizeof(Code), &step.codes));
    LWI_TRY(lwi_gpu_scratch(context, size_t(job.count) * sizeof(Code), &sorted_codes));
    LWI_TRY(lwi_gpu_scratch(context, size_t(job.count) * value_size, &sorted_values));
    if (job.values == nullptr) {
        LWI_TRY(lwi_gpu_scratch(context, size_t(job.count) * value_size, &step.positions));
    }
    LWI_TRY(launch<hash_keys<Code>>(context, job.count, step,
                                    probe_tuning::items_per_streaming_thread));
    lw_sort_options options;
    lw_sort_options_init(&options);
    options.begin_bit = 8 * int(sizeof(Code)) - bits;
    LWI_TRY(lw_sort_pairs(context, sizeof(Code) == 4 ? LW_U32 : LW_U64, step.codes, value_size,
                          job.values != nullptr ? job.values : step.positions, job.count,
                          sorted_codes, sorted_values, &options));
    job.keys = sorted_codes;
    job.values = sorted_values;
    step.hashed = true;
    return LW_OK;
}

/* Leaves as the step's claims those keys that did not stay in their parts. */
template <typename Code>
lw_status build_in_parts(lw_context *context, probe_arguments &step) {
    const int bits = bits_for_parts(step.job.table);
    const int64_t count = int64_t(1) << bits;
    void *bounds = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, size_t(count + 1) * sizeof(uint32_t), &bounds));
    /* The unsorted codes are no longer needed. */
    auto *left_over = static_cast<uint32_t *>(step.codes);
    const parts_arguments parts = {step.job,
                                   bits,
                                   static_cast<uint32_t *>(bounds),
                                   left_over,
                                   &step.counters->left_over,
                                   &step.counters->changed};
    constexpr int threads = parts_tuning::threads;
    LWI_TRY((lwi_launch<bound_parts<Code>, threads>(context, count / threads + 1, parts)));
    LWI_TRY((lwi_launch<build_part<Code>, threads, parts_tuning::resident>(context, count, parts)));
    /* Plain CUDA calls leave earlier calls' bad data to be reported once the table is whole. */
    auto *claims = reinterpret_cast<uint32_t *>(context->gpu->mailbox);
    LWI_TRY_CUDA(cudaMemcpyAsync(claims, parts.left_count, sizeof *claims, cudaMemcpyDefault,
                                 context->gpu->stream));
    LWI_TRY_CUDA(cudaStreamSynchronize(context->gpu->stream));
    step.chosen = left_over;
    step.claims = *claims;
    return LW_OK;
}

/* Where keys must repeat many times, a few go ahead. The rest then find them in place, and do not
 * all compete for the same slots. */
template <typename Code>
lw_status claim_all(lw_context *context, probe_arguments step) {
    const int64_t ahead = lwi_round_up(lwi_slot_count(&step.job.table), probe_tuning::threads);
    if (step.claims >= lwi_max(ahead * plan_tuning::repeated_from, plan_tuning::ahead_from)) {
        LWI_TRY(launch<claim_keys<Code>>(context, ahead, step));
        step.first_claim = ahead;
    }
    return launch<claim_keys<Code>>(context, step.claims - step.first_claim, step);
}

bool is_large_batch(const lwi_table_job &job, int64_t from_table_bytes) {
    const auto bytes = int64_t(lwi_table_bytes(&job.table));
    return bytes >= from_table_bytes && bytes <= job.count * plan_tuning::ordered_bytes_per_key;
}

bool is_built_in_parts(const lwi_table_job &job) {
    return job.vacant && is_large_batch(job, plan_tuning::in_parts_from_bytes);
}

/* Whatever may fail comes here, before the first change to the table or the counters. */
template <typename Code>
lw_status prepare_insertion(lw_context *context, probe_arguments &step) {
    const lwi_table_job &job = step.job;
    const bool in_parts = is_built_in_parts(job);
    const bool sparse =
        lwi_slot_count(&job.table) > job.count * plan_tuning::unlisted_slots_per_key;
    if (job.step == LWI_ASSIGN && (sparse || in_parts || !job.vacant)) {
        void *memory = nullptr;
        LWI_TRY(lwi_gpu_scratch(context, size_t(job.count) * sizeof(void *), &memory));
        step.ranked = static_cast<void **>(memory);
    }
    step.claims = job.count;
    if (in_parts) {
        return put_in_order<Code>(context, step, bits_for_parts(job.table));
    }
    return is_large_batch(job, plan_tuning::ordered_from_bytes)
               ? put_in_order<Code>(context, step, plan_tuning::ordered_bits)
               : LW_OK;
}

template <typename Code>
lw_status insert(lw_context *context, probe_arguments step) {
    const lwi_table_job &job = step.job;
    if (is_built_in_parts(job)) {
        LWI_TRY(build_in_parts<Code>(context, step));
    }
    if (job.step == LWI_ADMIT) {
        return claim_all<Code>(context, step);
    }
    LWI_TRY(launch<find_keys<Code>>(context, job.vacant ? 0 : job.count, step));
    LWI_TRY(claim_all<Code>(context, step));
    return launch<replace_ranks<Code>>(
        context, step.ranked != nullptr ? step.claims : lwi_slot_count(&job.table), step,
        probe_tuning::items_per_streaming_thread);
}

template <typename Code>
lw_status queue_step(lw_context *context, const probe_arguments &step) {
    const lwi_table_job &job = step.job;
    switch (job.step) {
    case LWI_ERASE:
        return launch<erase_keys<Code>>(context, job.count, step);
    case LWI_SKETCH:
        return launch<sketch_keys<Code>>(context, job.count, step,
                                         probe_tuning::items_per_streaming_thread);
    case LWI_ADOPT:
        return launch<adopt_pairs<Code>>(context, lwi_slot_count(&job.source), step);
    default:
        return insert<Code>(context, step);
    }
}

/* After any sort, which shares the counters' memory and may move it. */
lw_status open_counters(lw_context *context, probe_arguments &step) {
    const bool adding = lwi_adds_keys(step.job.step);
    void *memory = nullptr;
    if (adding) {
        step.stray_room = uint32_t(lwi_min(lwi_stray_room(step.job.count), INT32_MAX));
        LWI_TRY(lwi_gpu_scratch(context, step.stray_room * sizeof *step.strays, &memory));
        step.strays = static_cast<uint64_t *>(memory);
    }
    const size_t bytes = probe_tuning::counters * sizeof(counter) +
                         (adding ? lwi_lock_bytes(&step.job.table) : LWI_SKETCH_BITS / 8);
    LWI_TRY(lwi_gpu_persistent(context, LWI_COUNTERS, bytes, &memory));
    step.counters = static_cast<counter *>(memory);
    step.sketch = reinterpret_cast<uint32_t *>(step.counters + probe_tuning::counters);
    step.posted = reinterpret_cast<lwi_table_tally *>(context->gpu->mailbox);
    return LW_OK;
}

/* The wait may report an earlier call's bad data, and the tally is right even then. */
template <typename Code>
lw_status await_tally(lw_context *context, const probe_arguments &step) {
    constexpr int resident = plan_tuning::evicting_resident;
    const int64_t blocks = step.stray_room / probe_tuning::threads + 1;
    *step.posted = {};
    LWI_TRY((lwi_launch<close_step<Code>, probe_tuning::threads, resident>(
        context, lwi_resident_blocks(context, blocks, resident), step)));
    const lw_status status = lwi_gpu_wait(context);
    *step.job.tally = *step.posted;
    return status;
}

/* If every key was new, each has the value that it came with. */
template <typename Code>
lw_status find_admitted(lw_context *context, const lwi_table_job &job) {
    probe_arguments step = {};
    step.job = job;
    if (step.job.tally->changed == step.job.count) {
        step.positions = step.job.results;
        return launch<hash_keys<Code>>(context, step.job.count, step,
                                       probe_tuning::items_per_streaming_thread);
    }
    step.job.probes = lwi_enough_probes(&step.job.table);
    return find<Code>(context, step);
}

template <typename Code>
lw_status take_step(lw_context *context, const lwi_table_job &job) {
    probe_arguments step = {};
    step.job = job;
    if (job.step == LWI_FIND) {
        return find<Code>(context, step);
    }
    if (job.step == LWI_ASSIGN || job.step == LWI_ADMIT) {
        LWI_TRY(prepare_insertion<Code>(context, step));
    }
    LWI_TRY(open_counters(context, step));
    LWI_TRY(queue_step<Code>(context, step));
    LWI_TRY(await_tally<Code>(context, step));
    return job.step == LWI_ADMIT && !job.tally->crowded ? find_admitted<Code>(context, job) : LW_OK;
}

} // namespace

lw_status lwi_probe_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_table_job *>(untyped);
    return job.table.key_size == 4 ? take_step<unsigned>(context, job)
                                   : take_step<wide_word>(context, job);
}
