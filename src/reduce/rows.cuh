/* Reducing rows in one launch.
 *
 * A short row gets 1 to 32 lanes of a warp. A long one gets a block, or a block for each of several
 * parts if rows are few. The block that finishes a row's last part merges the parts in a fixed
 * order, so results do not depend on timing. Segments can be treated as either. */
#ifndef LWI_ROWS_CUH
#define LWI_ROWS_CUH

#include "reduce/fold.cuh"
#include "reduce/segments.h"

/* Segments longer than `longest_done` are left to a second launch, which has work if the word holds
 * the call's number. A word that holds it by chance only wastes time. */
struct lwi_leftovers {
    int64_t longest_done;
    uint64_t *word;
    uint64_t call;
};

struct lwi_row_plan {
    int64_t rows;
    int64_t length;
    int64_t pitch;
    int64_t extent;
    const int64_t *offsets; /* NULL, unless they are segments */
    uint64_t *problem;

    /* Short rows: */
    int team_shift; /* log2 of the threads for a row */
    int turns;      /* rows for each team */
    lwi_leftovers leftovers;

    /* Long rows: */
    int parts;
    int part_length;
    lwi_slot *partials; /* for each reducer, row and part, if there are several parts */
    uint32_t *arrivals; /* for each reducer and row, likewise */
};

/* A bad segment is reported, and counts as empty. */
LWI_DEVICE lwi_group lwi_read_segment(const int64_t *offsets, int64_t segment, int64_t extent,
                                      uint64_t *problem) {
    const int64_t begin = __ldg(&offsets[segment]);
    const int64_t end = __ldg(&offsets[segment + 1]);
    if (!lwi_is_segment(begin, end, extent)) {
        lwi_report(problem, LWI_BAD_OFFSET, segment);
        return {segment, 0, 0};
    }
    return {segment, begin, end - begin};
}

template <typename Task>
struct lwi_row_arguments {
    lwi_row_plan plan;
    Task task;
};

struct lwi_row_shared {
    lwi_slot warp_partials[lwi_reduce_tuning::WARPS];
    bool arrived_last;
};

template <bool Segments, typename Reducer>
LWI_DEVICE void lwi_fold_short_rows(const Reducer &reducer, const lwi_row_plan &plan, int block) {
    using namespace lwi_reduce_tuning;
    const int threads = 1 << plan.team_shift;
    const int rank = int(threadIdx.x) & (threads - 1);
    const int teams = THREADS >> plan.team_shift;
    int64_t row = int64_t(block) * teams * plan.turns + (threadIdx.x >> plan.team_shift);
    int64_t begin = row * plan.pitch;
#pragma unroll 1
    for (int left = plan.turns; left > 0; left--, row += teams, begin += teams * plan.pitch) {
        bool present = row < plan.rows;
        lwi_group group = {row, begin, int(plan.length)};
        if (Segments && present) {
            group = lwi_read_segment(plan.offsets, row, plan.extent, plan.problem);
            present = group.length <= plan.leftovers.longest_done;
            if (!present) {
                lwi_store_relaxed(plan.leftovers.word, plan.leftovers.call);
            }
        }
        const int length = int(group.length);
        const auto partial = lwi_merge_team<Reducer>(
            lwi_fold(reducer, plan.extent, {group.begin, present ? length : 0}, rank, threads),
            threads);
        if (present && rank == 0) {
            reducer.write({row, group.begin, length}, partial);
        }
    }
}

LWI_DEVICE lwi_group lwi_long_row(const lwi_row_plan &plan, int row) {
    if (plan.offsets == NULL) {
        return {row, row * plan.pitch, plan.length};
    }
    return lwi_read_segment(plan.offsets, row, plan.extent, plan.problem);
}

/* This thread's part of `count` stored partials. */
template <typename Reducer>
LWI_DEVICE typename Reducer::partial lwi_merge_slots(const lwi_slot *slots, int count) {
    using namespace lwi_reduce_tuning;
    typename Reducer::partial merged = Reducer::nothing();
#pragma unroll 1
    for (int first = 0; first < count; first += PARTS_IN_FLIGHT * THREADS) {
        lwi_slot loaded[PARTS_IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < PARTS_IN_FLIGHT; i++) {
            const int slot = first + i * THREADS + int(threadIdx.x);
            loaded[i] = slot < count ? __ldcg(&slots[slot]) : lwi_to_slot(Reducer::nothing());
        }
#pragma unroll
        for (const lwi_slot slot : loaded) {
            merged = Reducer::merge(merged, lwi_bit_cast<typename Reducer::partial>(slot));
        }
    }
    return merged;
}

/* Gives the block's first thread the merge of all its partials. */
template <typename Reducer>
LWI_DEVICE typename Reducer::partial lwi_merge_block(typename Reducer::partial mine,
                                                     lwi_row_shared &shared) {
    using namespace lwi_reduce_tuning;
    mine = lwi_merge_warp<Reducer>(mine);
    if (lwi_lane() == 0) {
        shared.warp_partials[lwi_warp()] = lwi_to_slot(mine);
    }
    __syncthreads();
    if (lwi_warp() != 0) {
        return mine;
    }
    const lwi_slot slot = shared.warp_partials[lwi_lane() % WARPS];
    return lwi_merge_lanes<Reducer>(lwi_bit_cast<decltype(mine)>(slot), WARPS);
}

template <typename Reducer>
LWI_DEVICE void lwi_fold_long_row(const Reducer &reducer, const lwi_row_plan &plan, lwi_turn turn,
                                  lwi_row_shared &shared) {
    using namespace lwi_reduce_tuning;
    const int rank = int(threadIdx.x);
    const int row = plan.rows == 1 ? 0 : turn.block / plan.parts;
    const int part = turn.block - row * plan.parts;
    const lwi_group group = lwi_long_row(plan, row);
    const int64_t before = int64_t(part) * plan.part_length;
    const lwi_range range = {group.begin + before,
                             int(lwi_max(0, lwi_min(plan.part_length, group.length - before)))};
    auto partial =
        lwi_merge_block<Reducer>(lwi_fold(reducer, plan.extent, range, rank, THREADS), shared);
    if (plan.parts > 1) {
        const int64_t slot = turn.reducer * plan.rows + row;
        lwi_slot *partials = plan.partials + slot * plan.parts;
        if (rank == 0) {
            partials[part] = lwi_to_slot(partial);
            shared.arrived_last = lwi_arrive(&plan.arrivals[slot], plan.parts);
        }
        __syncthreads();
        if (!shared.arrived_last) {
            return;
        }
        partial = lwi_merge_block<Reducer>(lwi_merge_slots<Reducer>(partials, plan.parts), shared);
    }
    if (rank == 0) {
        reducer.write(group, partial);
    }
}

template <typename Task, bool Segments>
LWI_DEVICE void lwi_short_rows_kernel(const lwi_row_arguments<Task> &arguments, lwi_no_shared &) {
    const lwi_turn turn = lwi_take_turn(arguments.task, blockIdx.x);
    lwi_reducers_of<Task>::visit(arguments.task, turn.reducer, [&](const auto &reducer) {
        lwi_fold_short_rows<Segments>(reducer, arguments.plan, turn.block);
    });
}

template <typename Task>
LWI_DEVICE void lwi_long_rows_kernel(const lwi_row_arguments<Task> &arguments,
                                     lwi_row_shared &shared) {
    const lwi_turn turn = lwi_take_turn(arguments.task, blockIdx.x);
    lwi_reducers_of<Task>::visit(arguments.task, turn.reducer, [&](const auto &reducer) {
        lwi_fold_long_row(reducer, arguments.plan, turn, shared);
    });
}

static inline lwi_row_plan lwi_plan_rows(const lw_context *context, lw_shape shape) {
    lwi_row_plan plan = {};
    plan.rows = shape.groups;
    plan.length = shape.length;
    plan.pitch = shape.pitch;
    plan.extent = lwi_extent(shape);
    plan.offsets = shape.kind == LW_SEGMENTS ? shape.offsets : NULL;
    plan.problem = context->gpu->problem;
    return plan;
}

/* One wave of blocks is fastest if it nearly fills the GPU. Otherwise many even out the load. */
static inline int64_t lwi_parts_wanted(const lw_context *context, int64_t rows, int64_t row_bytes,
                                       bool segments) {
    using namespace lwi_reduce_tuning;
    const int64_t resident = int64_t(context->gpu->multiprocessors) * RESIDENT;
    if (segments && row_bytes <= BLOCK_SEGMENT_BYTES) {
        return 1;
    }
    if (segments) {
        return lwi_max(1, resident / rows);
    }
    if (row_bytes <= UNDIVIDED_ROW_BYTES) {
        return 1;
    }
    if (resident / rows * rows * 100 >= resident * FULL_WAVE_PERCENT) {
        return resident / rows;
    }
    return lwi_min(lwi_divide_up(resident * LONG_ROW_WAVES, rows),
                   lwi_divide_up(row_bytes, UNDIVIDED_ROW_BYTES));
}

static inline lw_status lwi_plan_parts(lw_context *context, int element_size, int reducers,
                                       lwi_row_plan *plan) {
    using namespace lwi_reduce_tuning;
    const int64_t parts_wanted = lwi_parts_wanted(
        context, reducers * plan->rows, plan->length * element_size, plan->offsets != NULL);
    const int64_t even_length = lwi_max(1, lwi_divide_up(plan->length, parts_wanted));
    plan->part_length = int(
        lwi_min(lwi_round_up(even_length, THREADS * THREAD_BYTES / element_size), LONGEST_RANGE));
    plan->parts = int(lwi_max(1, lwi_divide_up(plan->length, plan->part_length)));
    if (plan->parts == 1) {
        return LW_OK;
    }
    const size_t rows = size_t(reducers) * plan->rows;
    void *partials = NULL;
    void *arrivals = NULL;
    LWI_TRY(lwi_gpu_scratch(context, rows * plan->parts * sizeof(lwi_slot), &partials));
    LWI_TRY(lwi_gpu_persistent(context, LWI_COUNTERS, rows * sizeof(uint32_t), &arrivals));
    plan->partials = static_cast<lwi_slot *>(partials);
    plan->arrivals = static_cast<uint32_t *>(arrivals);
    return LW_OK;
}

/* Right for one or more rows of any length, or segments. */
template <typename Task>
static lw_status lwi_reduce_long_rows(lw_context *context, const Task &task, lw_shape shape) {
    using namespace lwi_reduce_tuning;
    const int reducers = lwi_reducers_of<Task>::count(task);
    lwi_row_arguments<Task> arguments = {lwi_plan_rows(context, shape), task};
    LWI_TRY(lwi_plan_parts(context, lwi_reducers_of<Task>::widest_element(task), reducers,
                           &arguments.plan));
    return lwi_launch<lwi_long_rows_kernel<Task>, THREADS, RESIDENT>(
        context, reducers * shape.groups * arguments.plan.parts, arguments);
}

static inline int64_t lwi_plan_teams(const lw_context *context, int element_size,
                                     lwi_row_plan *plan) {
    using namespace lwi_reduce_tuning;
    const int64_t resident = int64_t(context->gpu->multiprocessors) * RESIDENT;
    const int64_t row_bytes = plan->length * element_size;
    int shift = 0;
    while (row_bytes > TEAM_ROW_BYTES[shift]) {
        shift++;
    }
    /* Threads that would be idle cut the wait for a small input. */
    while (1 << shift < LWI_WARP && LWI_PACKET_BYTES << shift < row_bytes &&
           plan->rows << (shift + 1) <= resident * THREADS) {
        shift++;
    }
    const int64_t block_turns = lwi_divide_up(plan->rows, THREADS >> shift);
    plan->team_shift = shift;
    plan->turns = int(lwi_divide_up(block_turns, resident * SHORT_ROW_WAVES));
    return lwi_divide_up(block_turns, plan->turns);
}

template <typename Task>
static lw_status lwi_reduce_rows(lw_context *context, const Task &task, lw_shape shape) {
    using namespace lwi_reduce_tuning;
    const int element_size = lwi_reducers_of<Task>::widest_element(task);
    const int64_t for_a_warp = lwi_max(LWI_WARP * THREAD_BYTES, shape.groups * WARP_BYTES_PER_ROW);
    if (shape.length * element_size >
        lwi_min(for_a_warp, TEAM_ROW_BYTES[LWI_COUNT_OF(TEAM_ROW_BYTES) - 1])) {
        return lwi_reduce_long_rows(context, task, shape);
    }
    lwi_row_arguments<Task> arguments = {lwi_plan_rows(context, shape), task};
    const int64_t blocks = lwi_plan_teams(context, element_size, &arguments.plan);
    return lwi_launch<lwi_short_rows_kernel<Task, false>, THREADS, RESIDENT>(
        context, lwi_reducers_of<Task>::count(task) * blocks, arguments);
}

#endif
