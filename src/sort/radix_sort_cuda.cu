/* Radix sort in two launches: a survey that makes a plan, and one kernel that runs all its steps.
 *
 * Blocks draw tickets that run through every tile of every step in order. A block waits only for
 * lower tickets, which running blocks hold, so the grid need not be resident all at once. */
#include "sort/finish.cuh"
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
    if (!is_needed(sort.earlier)) {
        return;
    }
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

/* Large tiles write longer runs, but only pay once every multiprocessor has one. */
template <typename Key, typename Word, typename Body>
static auto with_tile_size(const lw_context *context, int64_t count, Body body) {
    using large = decltype(large_tuning<Key, Word>());
    if constexpr (sizeof(Key) >= 4) {
        if (count < int64_t(context->gpu->multiprocessors) * large::tile / 2) {
            return body(small_tuning<Key, Word>());
        }
    }
    return body(large());
}

/* Calls `body` with the job's tuning. */
template <typename Body>
static auto with_tuning(const lw_context *context, const sort_work &work, Body body) {
    return with_key_type(lw_type_size(work.type), lwi_is_float(work.type), [&](auto key) {
        using Key = decltype(key);
        if (work.values.size == 0) {
            return with_tile_size<Key, no_values>(context, work.count, body);
        }
        if (work.values.size == 8 && work.values.unit == 8) {
            return with_tile_size<Key, uint64_t>(context, work.count, body);
        }
        return with_tile_size<Key, uint32_t>(context, work.count, body);
    });
}

template <typename Tuning>
static lw_status launch_sort(lw_context *context, const sort_work &work) {
    const auto tiles = uint32_t(lwi_divide_up(work.count, Tuning::tile));
    auto *plan = static_cast<sort_plan *>(work.workspace);
    const int first_bit = work.order.mask == 0 ? 0 : __builtin_ctzll(work.order.mask);
    const sort_arguments sort = {work, first_bit, tiles, plan, plan + 1, chain_bytes(tiles)};
    void *totals = nullptr;
    LWI_TRY(lwi_gpu_persistent(context, LWI_COUNTERS, sizeof(survey_totals), &totals));

    const int64_t batches = lwi_divide_up(work.count, survey_tuning::batch);
    const int64_t wave = lwi_resident_blocks(context, batches, survey_tuning::resident);
    const int64_t blocks = lwi_round_up(lwi_divide_up(batches, survey_tuning::most_batches), wave);
    LWI_TRY((lwi_launch<survey_keys<typename Tuning::key>, survey_tuning::threads,
                        survey_tuning::resident>(context, blocks,
                                                 {sort, static_cast<survey_totals *>(totals)})));
    return lwi_launch<run_steps<Tuning>, Tuning::threads, Tuning::resident>(
        context, lwi_resident_blocks(context, tiles, Tuning::resident), sort);
}

size_t lwi_radix_sort_bytes(const lw_context *context, const sort_work &work) {
    return with_tuning(context, work, [&](auto tuning) {
        return sizeof(sort_plan) + chain_bytes(lwi_divide_up(work.count, tuning.tile));
    });
}

lw_status lwi_radix_sort(lw_context *context, const sort_work &work) {
    return with_tuning(context, work,
                       [&](auto tuning) { return launch_sort<decltype(tuning)>(context, work); });
}
