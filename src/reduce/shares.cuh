/* Reducing segments whose lengths the host does not know.
 *
 * Lay the work out on a line, as merge path does: each segment's elements, then a fixed weight for
 * the segment itself. Element e of segment s is at e + s * weight. Each warp takes an equal share
 * of the line and owns the segments that start there. It gives each a thread, a few threads or all
 * 32, by length. It publishes its part of the last segment that it meets, and the share in which a
 * segment ends joins the parts.
 *
 * The shares' first segments run from 0 to the last whatever the offsets hold, so some warp checks
 * every segment, and no offset is followed unchecked. */
#ifndef LWI_SHARES_CUH
#define LWI_SHARES_CUH

#include "cuda/chain.cuh"
#include "reduce/rows.cuh"

struct lwi_segment_plan {
    const int64_t *offsets;
    int64_t segments;
    int64_t extent;
    int weight;
    int share_length;
    int shares;
    int64_t landmark_step; /* in segments */
    uint64_t *problem;
    lwi_leftovers leftovers; /* without a word, no segment is done yet */
    lwi_chain chain;         /* a ticket for each block, and a slot for each reducer and share */
};

template <typename Task>
struct lwi_segment_arguments {
    lwi_segment_plan plan;
    Task task;
};

/* A warp's share, and the segments that start in it. */
struct lwi_share {
    int number;
    lwi_ticket slot;
    int64_t first_owned;
    int64_t end_owned;
};

/* A warp keeps here what it needs after its folds, which take all the registers. */
struct lwi_segment_shared {
    lwi_share shares[lwi_reduce_tuning::WARPS];
    lwi_group groups[lwi_reduce_tuning::THREADS];
    /* Each warp's ranges in order of team size, which their partials replace. */
    lwi_slot queue[lwi_reduce_tuning::WARPS][LWI_WARP];
    lwi_slot continued[lwi_reduce_tuning::WARPS];  /* its part of the segment before its own */
    int64_t landmarks[lwi_reduce_tuning::THREADS]; /* where evenly spaced segments start */
    lwi_ticket ticket;
};

LWI_DEVICE int64_t lwi_share_start(const lwi_segment_plan &plan, int share) {
    return int64_t(share) * plan.share_length;
}

/* Where a share begins, as an index among a segment's elements. */
LWI_DEVICE int64_t lwi_share_begin(const lwi_segment_plan &plan, const lwi_share &share,
                                   int64_t segment) {
    return lwi_share_start(plan, share.number) - segment * plan.weight;
}

/* Where a segment starts on the line, or beyond any share if it is not below `end`. */
LWI_DEVICE int64_t lwi_segment_start(const lwi_segment_plan &plan, int64_t segment, int64_t end) {
    return segment < end
               ? lwi_min(lwi_max(plan.offsets[segment], 0), plan.extent) + segment * plan.weight
               : INT64_MAX;
}

/* The first segment that starts in `share` or later, for the lower half of the warp, and the same
 * of the next share for the upper half. After the landmarks, each half tries 16 places at once. */
LWI_DEVICE int64_t lwi_find_owned(const lwi_segment_plan &plan, int share,
                                  const int64_t *landmarks) {
    constexpr int ways = LWI_WARP / 2;
    const int half = lwi_lane() / ways;
    const int64_t target = lwi_share_start(plan, share + half);
    const auto count_before = [&](int64_t start) {
        const unsigned votes = __ballot_sync(LWI_ALL_LANES, start < target) >> (half * ways);
        return __popc(votes & ((1U << ways) - 1));
    };
    static_assert(ways * ways == lwi_reduce_tuning::THREADS);
    const int rank = lwi_lane() % ways;
    const int row = min(count_before(landmarks[rank * ways + ways - 1]), ways - 1) * ways;
    int64_t low = (row + count_before(landmarks[row + rank])) * plan.landmark_step;
    int64_t high = lwi_min(plan.segments, low + plan.landmark_step - 1);
    while (__any_sync(LWI_ALL_LANES, low < high)) {
        const int64_t step = (high - low) / (ways + 1) + 1;
        low += step * count_before(lwi_segment_start(plan, low + (rank + 1) * step - 1, high));
        high = lwi_min(high, low + step - 1);
    }
    return low;
}

/* Each lane brings a range and gets its partial. */
template <typename Reducer>
LWI_DEVICE typename Reducer::partial lwi_fold_ranges(const Reducer &reducer, int64_t extent,
                                                     lwi_range mine, lwi_slot *queue) {
    using namespace lwi_reduce_tuning;
    using partial = typename Reducer::partial;
    constexpr int size = sizeof(typename Reducer::element);
    unsigned waiting = __ballot_sync(LWI_ALL_LANES, mine.count > 0);
    if (__all_sync(LWI_ALL_LANES, mine.count <= THREAD_SEGMENT_BYTES / size)) {
        return lwi_fold(reducer, extent, mine, 0, 1);
    }
    /* A few ranges divide the warp between them, and finish in one pass. */
    const int spare = LWI_WARP >> (32 - __clz(__popc(waiting) - 1));
    const int wanted = mine.count <= THREAD_SEGMENT_BYTES / size ? spare
                       : mine.count <= TEAM_SEGMENT_BYTES / size ? max(spare, SEGMENT_TEAM)
                                                                 : LWI_WARP;
    partial result = reducer.nothing();
#pragma unroll 1
    while (waiting != 0) {
        const int threads = __shfl_sync(LWI_ALL_LANES, wanted, __ffs(int(waiting)) - 1);
        const bool joins = mine.count > 0 && wanted == threads;
        const unsigned joined = __ballot_sync(LWI_ALL_LANES, joins);
        const int turn = __popc(joined & ((1U << lwi_lane()) - 1));
        if (joins) {
            queue[turn] = lwi_to_slot(mine);
        }
        __syncwarp();
        const int rank = lwi_lane() & (threads - 1);
        const int shift = __ffs(threads) - 1;
#pragma unroll 1
        for (int done = 0; done < __popc(joined); done += LWI_WARP >> shift) {
            const int place = done + (lwi_lane() >> shift);
            const bool present = place < __popc(joined);
            const lwi_range range = lwi_bit_cast<lwi_range>(present ? queue[place] : lwi_slot{});
            const partial folded =
                lwi_merge_lanes<Reducer>(lwi_fold(reducer, extent, range, rank, threads), threads);
            __syncwarp();
            if (present && rank == 0) {
                queue[place] = lwi_to_slot(folded);
            }
        }
        __syncwarp();
        if (joins) {
            result = lwi_bit_cast<partial>(lwi_slot(queue[turn]));
        }
        __syncwarp();
        waiting &= ~joined;
    }
    return result;
}

/* Asks for the start of the lanes' consecutive ranges, which short ones would fetch piecemeal. */
template <typename T>
LWI_DEVICE void lwi_prefetch_ranges(const T *input, lwi_range mine) {
    using namespace lwi_reduce_tuning;
    const unsigned present = __ballot_sync(LWI_ALL_LANES, mine.count > 0);
    if (__all_sync(LWI_ALL_LANES, mine.count <= int(THREAD_BYTES / sizeof(T)))) {
        return;
    }
    const int64_t begin = __shfl_sync(LWI_ALL_LANES, mine.begin, __ffs(int(present)) - 1);
    const int64_t end =
        __shfl_sync(LWI_ALL_LANES, mine.begin + mine.count, 31 - __clz(int(present)));
    if (lwi_lane() == 0) {
        constexpr int64_t size = sizeof(T);
        lwi_prefetch_range(input, begin * size,
                           lwi_min(end * size, begin * size + SEGMENT_PREFETCH_BYTES));
    }
}

template <typename Reducer>
LWI_DEVICE void lwi_fold_share(const Reducer &reducer, const lwi_segment_plan &plan,
                               const lwi_share &share, lwi_segment_shared &shared) {
    if (share.end_owned <= lwi_max(share.first_owned - 1, 0) && lwi_lane() == 0) {
        lwi_publish(plan.chain, share.slot, LWI_TILE_AGGREGATE, lwi_to_slot(reducer.nothing()));
    }
#pragma unroll 1
    for (int64_t first = lwi_max(share.first_owned - 1, 0); first < share.end_owned;
         first += LWI_WARP) {
        const int64_t segment = first + lwi_lane();
        if (segment + 2 * LWI_WARP < share.end_owned) {
            lwi_prefetch(&plan.offsets[segment + 2 * LWI_WARP]);
        }
        lwi_group &group = shared.groups[threadIdx.x];
        group = segment < share.end_owned
                    ? lwi_read_segment(plan.offsets, segment, plan.extent, plan.problem)
                    : lwi_group{segment, 0, -1};
        const int64_t begin = lwi_share_begin(plan, share, segment);
        const int64_t from = lwi_max(group.begin, begin);
        const int64_t to = lwi_min(group.begin + group.length, begin + plan.share_length);
        const bool left = group.length > plan.leftovers.longest_done;
        const lwi_range range = {from, left ? int(lwi_max(to - from, 0)) : 0};
        lwi_prefetch_ranges(reducer.input, range);
        const auto partial = lwi_fold_ranges(reducer, plan.extent, range, shared.queue[lwi_warp()]);
        __syncwarp();
        if (group.number == share.end_owned - 1) {
            lwi_publish(plan.chain, share.slot, LWI_TILE_AGGREGATE, lwi_to_slot(partial));
        }
        if (group.number < share.first_owned) {
            shared.continued[lwi_warp()] = lwi_to_slot(partial);
        } else if (group.length > plan.leftovers.longest_done &&
                   group.begin + group.length <=
                       lwi_share_begin(plan, share, group.number) + plan.share_length) {
            reducer.write(group, partial);
        }
    }
}

/* This lane's part of what the `count` shares before the slot have published. */
template <typename Reducer>
LWI_DEVICE typename Reducer::partial lwi_await_shares(const lwi_chain &chain, lwi_ticket slot,
                                                      int count) {
    using namespace lwi_reduce_tuning;
    using partial = typename Reducer::partial;
    partial merged = Reducer::nothing();
    for (int done = 0; done < count; lwi_spin()) {
        partial batch = merged;
        bool ready = true;
        lwi_slot loaded[SHARES_IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < SHARES_IN_FLIGHT; i++) {
            const int back = done + i * LWI_WARP + lwi_lane();
            loaded[i] = lwi_to_slot(Reducer::nothing());
            if (back < count) {
                ready &= lwi_read_tile(chain, slot.tile - 1 - back, slot.tag, loaded[i]) ==
                         LWI_TILE_AGGREGATE;
            }
        }
#pragma unroll
        for (const lwi_slot part : loaded) {
            batch = Reducer::merge(batch, lwi_bit_cast<partial>(part));
        }
        if (__all_sync(LWI_ALL_LANES, ready)) {
            merged = batch;
            done += SHARES_IN_FLIGHT * LWI_WARP;
        }
    }
    return merged;
}

/* Finishes the segment that started before the share, if it ends there. After bad offsets the parts
 * may be of other segments, so a reducer's `write` trusts only the group. */
template <typename Reducer>
LWI_DEVICE void lwi_join_shares(const Reducer &reducer, const lwi_segment_plan &plan,
                                const lwi_share &share, const lwi_slot &continued) {
    const int64_t segment = share.first_owned - 1;
    if (segment < 0 || segment >= share.end_owned) {
        return;
    }
    const lwi_group group = lwi_read_segment(plan.offsets, segment, plan.extent, plan.problem);
    const int64_t earlier = lwi_share_begin(plan, share, segment) - group.begin;
    if (earlier <= 0 || group.length <= lwi_max(earlier, plan.leftovers.longest_done) ||
        group.length > earlier + plan.share_length) {
        return;
    }
    const int shares = earlier <= plan.share_length ? 1 : lwi_divide_up(earlier, plan.share_length);
    const auto partial =
        lwi_merge_warp<Reducer>(lwi_await_shares<Reducer>(plan.chain, share.slot, shares));
    if (lwi_lane() == 0) {
        reducer.write(group,
                      Reducer::merge(partial, lwi_bit_cast<typename Reducer::partial>(continued)));
    }
}

template <typename Task>
LWI_DEVICE void lwi_shares_kernel(const lwi_segment_arguments<Task> &arguments,
                                  lwi_segment_shared &shared) {
    const lwi_segment_plan &plan = arguments.plan;
    if (plan.leftovers.word != NULL && *plan.leftovers.word != plan.leftovers.call) {
        return;
    }
    const uint64_t answer = threadIdx.x == 0 ? lwi_ask_for_ticket(plan.chain) : 0;
    shared.landmarks[threadIdx.x] =
        lwi_segment_start(plan, (threadIdx.x + 1) * plan.landmark_step - 1, plan.segments);
    if (threadIdx.x == 0) {
        shared.ticket = lwi_receive_ticket(plan.chain, answer);
    }
    __syncthreads();
    const lwi_turn turn = lwi_take_turn(arguments.task, shared.ticket.tile);
    const int number = turn.block * lwi_reduce_tuning::WARPS + lwi_warp();
    const int64_t found = lwi_find_owned(plan, number, shared.landmarks);
    const int64_t end_owned = __shfl_sync(LWI_ALL_LANES, found, LWI_WARP - 1);
    lwi_share &share = shared.shares[lwi_warp()];
    if (lwi_lane() == 0) {
        const lwi_ticket slot = {uint32_t(turn.reducer * plan.shares + number), shared.ticket.tag};
        share = {number, slot, found, end_owned};
    }
    __syncwarp();
    lwi_reducers_of<Task>::visit(arguments.task, turn.reducer, [&](const auto &reducer) {
        lwi_fold_share(reducer, plan, share, shared);
        lwi_join_shares(reducer, plan, share, shared.continued[lwi_warp()]);
    });
}

static inline lw_status lwi_plan_segments(lw_context *context, lw_shape shape, int element_size,
                                          int reducers, lwi_segment_plan *plan) {
    using namespace lwi_reduce_tuning;
    plan->offsets = shape.offsets;
    plan->segments = shape.groups;
    plan->extent = shape.length;
    plan->weight = SEGMENT_BYTES / element_size;
    plan->landmark_step = shape.groups / (THREADS + 1) + 1;
    plan->leftovers.longest_done = -1;
    plan->problem = context->gpu->problem;
    const int64_t line = shape.length + shape.groups * plan->weight;
    const int64_t warps = int64_t(context->gpu->multiprocessors) * RESIDENT * WARPS;
    const int64_t even_length =
        lwi_max(lwi_divide_up(line * reducers, warps), LEAST_SHARE_BYTES / element_size);
    plan->share_length =
        int(lwi_min(lwi_round_up(even_length, SHARE_UNIT_BYTES / element_size), LONGEST_RANGE));
    /* A chain of one block has no words. */
    const int64_t blocks = lwi_max(2, lwi_divide_up(line, int64_t(plan->share_length) * WARPS));
    plan->shares = int(blocks * WARPS);
    return lwi_open_chain(context, reducers * blocks, reducers * blocks,
                          int64_t(reducers) * plan->shares * lwi_words_of<lwi_slot>, &plan->chain);
}

/* Finding shares can take longer than folding them. So segments are first tried as short rows, if
 * they can all have a team at once or a thread will do for the mean. Otherwise teams would wait too
 * long for their neighbours' longer segments. */
template <typename Task>
static lw_status lwi_try_short_segments(lw_context *context, const Task &task, lw_shape shape,
                                        lwi_segment_plan *later) {
    using namespace lwi_reduce_tuning;
    const int reducers = lwi_reducers_of<Task>::count(task);
    const int element_size = lwi_reducers_of<Task>::widest_element(task);
    lwi_row_arguments<Task> arguments = {lwi_plan_rows(context, shape), task};
    lwi_row_plan &plan = arguments.plan;
    plan.length = shape.length / shape.groups;
    if (plan.length * element_size > DIRECT_MEAN_BYTES) {
        return LW_OK;
    }
    const int64_t blocks = reducers * lwi_plan_teams(context, element_size, &plan);
    if (plan.team_shift > 0 && blocks > lwi_resident_blocks(context, blocks, RESIDENT)) {
        return LW_OK;
    }
    const int64_t longest =
        lwi_min(DIRECT_THREAD_BYTES << plan.team_shift, DIRECT_SEGMENT_BYTES) / element_size;
    static uint64_t calls;
    plan.leftovers = {longest, lwi_spare_word(later->chain),
                      __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED)};
    later->leftovers = plan.leftovers;
    return lwi_launch<lwi_short_rows_kernel<Task, true>, THREADS, RESIDENT>(context, blocks,
                                                                            arguments);
}

/* Runs a task on a shape of either kind. */
template <typename Task>
static lw_status lwi_reduce_groups(lw_context *context, const Task &task, lw_shape shape) {
    using namespace lwi_reduce_tuning;
    if (shape.groups == 0) {
        return LW_OK;
    }
    if (shape.kind == LW_ROWS) {
        return lwi_reduce_rows(context, task, shape);
    }
    const int reducers = lwi_reducers_of<Task>::count(task);
    const int element_size = lwi_reducers_of<Task>::widest_element(task);
    /* Blocks will do if each segment can have enough of them to be the whole array. */
    const int64_t parts =
        int64_t(context->gpu->multiprocessors) * RESIDENT / (reducers * shape.groups);
    if (parts > 0 && shape.length * element_size <= parts * BLOCK_SEGMENT_BYTES) {
        return lwi_reduce_long_rows(context, task, shape);
    }
    lwi_segment_arguments<Task> arguments = {{}, task};
    LWI_TRY(lwi_plan_segments(context, shape, element_size, reducers, &arguments.plan));
    LWI_TRY(lwi_try_short_segments(context, task, shape, &arguments.plan));
    return lwi_launch<lwi_shares_kernel<Task>, THREADS, RESIDENT>(
        context, arguments.plan.chain.tiles, arguments);
}

#endif
