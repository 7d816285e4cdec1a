/* Radix sort in two launches: a survey that makes a plan, and one kernel that runs all its steps.
 *
 * Blocks draw tickets that run through every tile of every step in order. A block waits only for
 * lower tickets, which running blocks hold, so the grid need not be resident all at once. */
#include "sort/finish.cuh"
#include "sort/rank.cuh"
#include "sort/survey.cuh"

/* As many rows as registers allow, because the runs that a tile writes are as long as it has rows.
 * An odd number, or keys spread evenly over the bins would all meet in one bank. */
template <typename Key, typename Word>
static constexpr auto large_tuning() {
    if constexpr (sizeof(Word) >= 4 && (sizeof(Key) == 8 || sizeof(Word) == 8)) {
        return split_tuning<Key, Word, 33>();
    } else if constexpr (sizeof(Word) >= 4) {
        return split_tuning<Key, Word, 59>();
    } else if constexpr (sizeof(Key) == 8) {
        return split_tuning<Key, Word, 37>();
    } else {
        return split_tuning<Key, Word, 63>();
    }
}

template <typename Key, typename Word>
using small_tuning = split_tuning<Key, Word, 13>;

LWI_DEVICE void await_tiles(const sort_plan &plan, uint32_t tiles) {
    while (lwi_load_relaxed(&plan.tiles_done) < tiles) {
        lwi_spin();
    }
    __threadfence();
}

/* Waits until every step before the ticket's is done, and describes that one. */
LWI_DEVICE void enter_stage(const sort_arguments &sort, uint32_t ticket, split_stage &stage) {
    const sort_plan &plan = *sort.plan;
    const uint32_t index = ticket / sort.tiles;
    const sort_step step = plan.steps[min(index, uint32_t(MAX_STEPS - 1))];
    const uint32_t certain_steps = plan.certain_steps;
    stage.stops = index >= plan.step_count;
    if (stage.stops) {
        return;
    }
    stage.first_ticket = index * sort.tiles;
    stage.source = sort.buffers[step.source];
    stage.target = sort.buffers[step.target];
    stage.splits_before = step.splits_before;
    stage.order = sort.order;
    stage.digit = step.digit;
    stage.shift = step.shift;
    stage.bin_flip = uint32_t(sort.order.flip >> step.shift);
    stage.bin_mask = step.digit == MAX_DIGITS ? 0 : uint32_t(sort.order.mask >> step.shift) % BINS;
    stage.finishes = step.finishes;
    stage.widens = sort.widens && step.target == OUTPUT;
    if (index >= certain_steps) {
        await_tiles(plan, certain_steps * sort.tiles);
        stage.stops = lwi_load_relaxed(&plan.finish_failed) == 0;
    }
    if (!stage.stops) {
        await_tiles(plan, stage.first_ticket);
    }
}

template <typename Tuning>
LWI_DEVICE void run_steps(const sort_arguments &sort, split_shared<Tuning> &shared) {
    const split_stage &stage = shared.stage;
    clear_bins(shared.warp_bins[lwi_warp()]);
    if (threadIdx.x == 0) {
        shared.next_ticket = atomicAdd(&sort.plan->next_ticket, 1U);
    }
    for (;;) {
        if (threadIdx.x == 0) {
            enter_stage(sort, shared.next_ticket, shared.stage);
        }
        __syncthreads();
        if (stage.stops) {
            return;
        }
        uint32_t done = 0;
        for (uint32_t tile = shared.next_ticket - stage.first_ticket; tile < sort.tiles;
             tile = shared.next_ticket - stage.first_ticket) {
            done++;
            if constexpr (sizeof(typename Tuning::key) == 8) {
                if (stage.finishes) {
                    finish_tile(sort, tile, shared);
                    continue;
                }
            }
            split_tile(sort, tile, shared);
        }
        __syncthreads();
        if (threadIdx.x == 0) {
            __threadfence();
            atomicAdd(&sort.plan->tiles_done, done);
        }
    }
}

static lw_status allocate_buffers(lw_context *context, const lwi_sort_job &job,
                                  sort_arguments &sort) {
    const size_t key_size = lw_type_size(job.type);
    const auto count = size_t(job.count);
    const bool argsort = job.sorted_keys == nullptr;
    const bool needs_spare = key_size > 1 || sort.any_in_place;
    /* An argsort has no output for keys, but 64-bit indices have room for them beside 32-bit ones.
     */
    const bool keys_fit_output = sort.widens && key_size <= 4;
    const bool needs_more_keys = argsort && key_size > 2 && !keys_fit_output;

    size_t bytes = 0;
    const size_t plan = reserve(bytes, sizeof(sort_plan));
    const size_t chain = reserve(bytes, sort.chain_bytes);
    const size_t keys = reserve(bytes, needs_spare ? count * key_size : 0);
    const size_t values = reserve(bytes, needs_spare ? count * sort.values.size : 0);
    const size_t more_keys = reserve(bytes, needs_more_keys ? count * key_size : 0);
    void *memory = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, bytes, &memory));
    char *scratch = static_cast<char *>(memory);

    sort.plan = reinterpret_cast<sort_plan *>(scratch + plan);
    sort.chain = scratch + chain;
    sort.buffers[INPUT] = {const_cast<void *>(job.keys), const_cast<void *>(job.values)};
    sort.buffers[FIRST_SPARE] = {scratch + keys, scratch + values};
    sort.buffers[OUTPUT] = {job.sorted_keys, job.sorted_values};
    sort.buffers[SECOND_SPARE] = sort.buffers[OUTPUT];
    if (argsort) {
        sort.buffers[SECOND_SPARE].keys =
            keys_fit_output ? static_cast<char *>(job.sorted_values) + count * sort.values.size
                            : scratch + more_keys;
    }
    return LW_OK;
}

static bool widens(const lwi_sort_job &job) {
    return job.sorted_keys == nullptr && job.value_size == 8 &&
           job.count <= lwi_index_reach(LW_U32);
}

static value_format format_of(const lwi_sort_job &job) {
    const size_t size = widens(job) ? 4 : job.value_size;
    const uintptr_t all = uintptr_t(job.values) | uintptr_t(job.sorted_values) | size;
    return {int(size), int(lwi_common_alignment(all, LWI_PACKET_BYTES))};
}

static sort_arguments describe(const lwi_sort_job &job, int tile) {
    sort_arguments sort = {};
    sort.count = job.count;
    sort.order = job.order;
    sort.first_bit = job.order.mask == 0 ? 0 : __builtin_ctzll(job.order.mask);
    sort.widens = widens(job);
    sort.values = format_of(job);
    const bool keys_in_place = job.keys == job.sorted_keys;
    const bool values_in_place = job.values == job.sorted_values;
    sort.any_in_place = keys_in_place || (job.value_size != 0 && values_in_place);
    sort.all_in_place = keys_in_place && values_in_place;
    sort.tiles = uint32_t(lwi_divide_up(job.count, tile));
    sort.chain_bytes = chain_bytes(sort.tiles);
    return sort;
}

template <typename Tuning>
static lw_status launch_sort(lw_context *context, const lwi_sort_job &job) {
    survey_arguments survey = {describe(job, Tuning::tile), nullptr};
    LWI_TRY(allocate_buffers(context, job, survey.sort));
    void *totals = nullptr;
    LWI_TRY(lwi_gpu_persistent(context, LWI_COUNTERS, sizeof(survey_totals), &totals));
    survey.totals = static_cast<survey_totals *>(totals);

    const int64_t batches = lwi_divide_up(job.count, survey_tuning::batch);
    const int64_t wave = lwi_resident_blocks(context, batches, survey_tuning::resident);
    const int64_t blocks = lwi_round_up(lwi_divide_up(batches, survey_tuning::most_batches), wave);
    LWI_TRY((lwi_launch<survey_keys<typename Tuning::key>, survey_tuning::threads,
                        survey_tuning::resident>(context, blocks, survey)));
    return lwi_launch<run_steps<Tuning>, Tuning::threads, Tuning::resident>(
        context, lwi_resident_blocks(context, survey.sort.tiles, Tuning::resident), survey.sort);
}

/* Large tiles write longer runs, but only pay once every multiprocessor has one. */
template <typename Key, typename Word>
static lw_status sort_by_size(lw_context *context, const lwi_sort_job &job) {
    using large = decltype(large_tuning<Key, Word>());
    if constexpr (sizeof(Key) >= 4) {
        if (job.count < int64_t(context->gpu->multiprocessors) * large::tile / 2) {
            return launch_sort<small_tuning<Key, Word>>(context, job);
        }
    }
    return launch_sort<large>(context, job);
}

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
static lw_status sort_by_rank(lw_context *context, lwi_sort_job job) {
    LWI_TRY(set_aside(context, job.keys, job.sorted_keys, job.count * sizeof(Key)));
    LWI_TRY(set_aside(context, job.values, job.sorted_values, job.count * job.value_size));
    return lwi_launch<rank_keys<Key>, rank_tuning::threads>(
        context, lwi_divide_up(job.count, LWI_WARP), {job, format_of(job)});
}

template <typename Key>
static lw_status sort_as(lw_context *context, const lwi_sort_job &job) {
    if (job.count <= lwi_min(rank_tuning::most_keys, int64_t(rank_tuning::keys_per_multiprocessor) *
                                                         context->gpu->multiprocessors)) {
        return sort_by_rank<Key>(context, job);
    }
    const value_format values = format_of(job);
    if (values.size == 0) {
        return sort_by_size<Key, no_values>(context, job);
    }
    if (values.size == 8 && values.unit == 8) {
        return sort_by_size<Key, uint64_t>(context, job);
    }
    return sort_by_size<Key, uint32_t>(context, job);
}

lw_status lwi_sort_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_sort_job *>(untyped);
    if (job.count == 0) {
        return LW_OK;
    }
    switch (lw_type_size(job.type)) {
    case 1:
        return sort_as<uint8_t>(context, job);
    case 2:
        return sort_as<uint16_t>(context, job);
    case 4:
        return job.type == LW_F32 ? sort_as<float>(context, job) : sort_as<uint32_t>(context, job);
    default:
        return job.type == LW_F64 ? sort_as<double>(context, job) : sort_as<uint64_t>(context, job);
    }
}
