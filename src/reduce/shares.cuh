/* Reducing segments whose lengths the host does not know.
 *
 * Lay the work out on a line, as merge path does: each segment's elements, then a fixed weight for
 * the segment itself. Element e of segment s is at e + s * weight. Each warp takes an equal share
 * of the line and owns the segments that start there. It gives each a thread, a few threads or all
 * 32, by length. A second launch joins the segments that cross from one share to the next.
 *
 * The shares' first segments run from 0 to the last whatever the offsets hold, so some warp checks
 * every segment, and no offset is followed unchecked. */
#ifndef LWI_SHARES_CUH
#define LWI_SHARES_CUH

#include "reduce/rows.cuh"

struct lwi_segment_plan {
    const int64_t *offsets;
    int64_t segments;
    int64_t extent;
    int weight;
    int share_length;
    int shares;
    uint64_t *problem;
    /* For each reducer and share: */
    lwi_slot *continued; /* its part of the segment that started before it */
    lwi_slot *opened;    /* its part of its last segment, if that goes on */
    int64_t *last_owned; /* that segment, or -1 if it owns none */
};

template <typename Task>
struct lwi_segment_arguments {
    lwi_segment_plan plan;
    Task task;
};

struct lwi_segment_shared {
    /* Each warp's ranges in order of team size, which their partials replace. */
    lwi_slot queue[lwi_reduce_tuning::WARPS][LWI_WARP];
};

LWI_DEVICE int64_t lwi_share_start(const lwi_segment_plan &plan, int share) {
    return int64_t(share) * plan.share_length;
}

/* The first segment that starts in `share` or later, for the lower half of the warp, and the same
 * of the next share for the upper half. Each half tries 16 places at once. */
LWI_DEVICE int64_t lwi_find_owned(const lwi_segment_plan &plan, int share) {
    constexpr int ways = LWI_WARP / 2;
    const int half = lwi_lane() / ways;
    const int64_t target = lwi_share_start(plan, share + half);
    int64_t low = 0;
    int64_t high = plan.segments;
    while (__any_sync(LWI_ALL_LANES, low < high)) {
        const int64_t step = (high - low) / (ways + 1) + 1;
        const int64_t probe = low + (lwi_lane() % ways + 1) * step - 1;
        const bool before =
            probe < high &&
            lwi_min(lwi_max(plan.offsets[probe], 0), plan.extent) + probe * plan.weight < target;
        const unsigned votes = __ballot_sync(LWI_ALL_LANES, before) >> (half * ways);
        const int passed = __popc(votes & ((1U << ways) - 1));
        low += passed * step;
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
LWI_DEVICE void lwi_fold_share(const Reducer &reducer, const lwi_segment_plan &plan, int share,
                               int slot, int64_t first_owned, int64_t end_owned, lwi_slot *queue) {
#pragma unroll 1
    for (int64_t first = lwi_max(first_owned - 1, 0); first < end_owned; first += LWI_WARP) {
        const int64_t segment = first + lwi_lane();
        const bool present = segment < end_owned;
        if (segment + 2 * LWI_WARP < end_owned) {
            lwi_prefetch(&plan.offsets[segment + 2 * LWI_WARP]);
        }
        const lwi_group group =
            present ? lwi_read_segment(plan.offsets, segment, plan.extent, plan.problem)
                    : lwi_group{};
        const int64_t end = group.begin + group.length;
        const int64_t share_begin = lwi_share_start(plan, share) - segment * plan.weight;
        const int64_t share_end = share_begin + plan.share_length;
        const int64_t from = lwi_max(group.begin, share_begin);
        const lwi_range range = {from, int(lwi_max(lwi_min(end, share_end) - from, 0))};
        lwi_prefetch_ranges(reducer.input, range);
        const auto partial = lwi_fold_ranges(reducer, plan.extent, range, queue);
        if (present && segment >= first_owned && end <= share_end) {
            reducer.write(group, partial);
        } else if (present) {
            (segment < first_owned ? plan.continued : plan.opened)[slot] = lwi_to_slot(partial);
        }
    }
}

LWI_DEVICE int lwi_share_of(lwi_turn turn) {
    return turn.block * lwi_reduce_tuning::WARPS + lwi_warp();
}

template <typename Task>
LWI_DEVICE void lwi_shares_kernel(const lwi_segment_arguments<Task> &arguments,
                                  lwi_segment_shared &shared) {
    const lwi_segment_plan &plan = arguments.plan;
    const lwi_turn turn = lwi_take_turn(arguments.task);
    const int share = lwi_share_of(turn);
    if (share >= plan.shares) {
        return;
    }
    const int slot = turn.reducer * plan.shares + share;
    const int64_t found = lwi_find_owned(plan, share);
    const int64_t first_owned = __shfl_sync(LWI_ALL_LANES, found, 0);
    const int64_t end_owned = __shfl_sync(LWI_ALL_LANES, found, LWI_WARP - 1);
    if (lwi_lane() == 0) {
        plan.last_owned[slot] = first_owned < end_owned ? end_owned - 1 : -1;
    }
    lwi_reducers_of<Task>::visit(arguments.task, turn.reducer, [&](const auto &reducer) {
        lwi_fold_share(reducer, plan, share, slot, first_owned, end_owned,
                       shared.queue[lwi_warp()]);
    });
}

/* After bad offsets a slot may hold junk, so a reducer's `write` trusts only the group. */
template <typename Reducer>
LWI_DEVICE void lwi_join_shares(const Reducer &reducer, const lwi_segment_plan &plan, int slot,
                                int later_shares, lwi_group group) {
    auto partial = lwi_merge_slots<Reducer, lwi_reduce_tuning::SHARES_IN_FLIGHT>(
        plan.continued + slot + 1, later_shares, lwi_lane(), LWI_WARP);
    partial = lwi_merge_warp<Reducer>(partial);
    if (lwi_lane() == 0) {
        reducer.write(group,
                      Reducer::merge(lwi_bit_cast<decltype(partial)>(plan.opened[slot]), partial));
    }
}

template <typename Task>
LWI_DEVICE void lwi_join_kernel(const lwi_segment_arguments<Task> &arguments, lwi_no_shared &) {
    const lwi_segment_plan &plan = arguments.plan;
    const lwi_turn turn = lwi_take_turn(arguments.task);
    const int share = lwi_share_of(turn);
    const int slot = turn.reducer * plan.shares + share;
    const int64_t segment = share < plan.shares ? plan.last_owned[slot] : -1;
    if (segment < 0) {
        return;
    }
    const lwi_group group = lwi_read_segment(plan.offsets, segment, plan.extent, plan.problem);
    const int64_t beyond =
        group.begin + group.length + segment * plan.weight - lwi_share_start(plan, share + 1);
    if (beyond <= 0) {
        return;
    }
    const int later_shares = int(lwi_divide_up(beyond, plan.share_length));
    lwi_reducers_of<Task>::visit(arguments.task, turn.reducer, [&](const auto &reducer) {
        lwi_join_shares(reducer, plan, slot, later_shares, group);
    });
}

static inline lw_status lwi_plan_segments(lw_context *context, lw_shape shape, int element_size,
                                          int reducers, lwi_segment_plan *plan) {
    using namespace lwi_reduce_tuning;
    plan->offsets = shape.offsets;
    plan->segments = shape.groups;
    plan->extent = shape.length;
    plan->weight = SEGMENT_BYTES / element_size;
    plan->problem = context->gpu->problem;
    const int64_t line = shape.length + shape.groups * plan->weight;
    const int64_t warps = int64_t(context->gpu->multiprocessors) * RESIDENT * WARPS;
    const int64_t even_length = lwi_divide_up(line * reducers, warps);
    plan->share_length =
        int(lwi_min(lwi_round_up(even_length, LEAST_SHARE_BYTES / element_size), LONGEST_RANGE));
    plan->shares = int(lwi_divide_up(line, plan->share_length));
    const size_t slots = size_t(reducers) * plan->shares;
    void *memory = NULL;
    LWI_TRY(lwi_gpu_scratch(context, slots * (2 * sizeof(lwi_slot) + sizeof(int64_t)), &memory));
    plan->continued = static_cast<lwi_slot *>(memory);
    plan->opened = plan->continued + slots;
    plan->last_owned = reinterpret_cast<int64_t *>(plan->opened + slots);
    return LW_OK;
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
    /* One launch will do if each segment can have enough blocks to be the whole array. */
    const int64_t parts =
        int64_t(context->gpu->multiprocessors) * RESIDENT / (reducers * shape.groups);
    if (parts > 0 && shape.length * element_size <= parts * BLOCK_SEGMENT_BYTES) {
        return lwi_reduce_long_rows(context, task, shape);
    }
    lwi_segment_arguments<Task> arguments = {{}, task};
    LWI_TRY(lwi_plan_segments(context, shape, element_size, reducers, &arguments.plan));
    const int64_t blocks = reducers * lwi_divide_up(arguments.plan.shares, WARPS);
    LWI_TRY((lwi_launch<lwi_shares_kernel<Task>, THREADS, RESIDENT>(context, blocks, arguments)));
    return lwi_launch<lwi_join_kernel<Task>, THREADS>(
        context, arguments.plan.shares > 1 ? blocks : 0, arguments);
}

#endif
