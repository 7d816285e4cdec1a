/* Reducing rows in one launch.
 *
 * A piece is a row, or a part of one if rows are long and few. A team folds each piece: 1 to 32
 * lanes if rows are short, or else a block. The block that finishes a row's last part merges the
 * parts in a fixed order, so results do not depend on timing. */
#ifndef LWI_ROWS_CUH
#define LWI_ROWS_CUH

#include "reduce/fold.cuh"

struct lwi_row_plan {
    int64_t rows;
    int64_t length;
    int64_t pitch;
    int64_t extent;
    int64_t pieces;
    int blocks;     /* for each reducer */
    int team_shift; /* log2 of the threads in a team */
    int parts;      /* of a row */
    int part_length;
    lwi_slot *partials; /* for each reducer and piece, if rows have several parts */
    uint32_t *arrivals; /* for each reducer and row, likewise */
};

template <typename Task>
struct lwi_row_arguments {
    lwi_row_plan plan;
    Task task;
};

struct lwi_row_shared {
    lw_block_storage<lwi_slot> storage;
    bool arrived_last;
};

/* Merges the block's partials of one piece. True if `partial` is then the whole row's. */
template <typename Reducer>
LWI_DEVICE bool lwi_merge_piece(const lwi_row_plan &plan, int which, int64_t row, int part,
                                typename Reducer::partial &partial, lwi_row_shared &shared) {
    using namespace lwi_reduce_tuning;
    auto block = lw_block(shared.storage);
    block.size = THREADS; /* as a constant, it removes the code for other sizes */
    partial = lwi_merge_team<Reducer>(block, partial);
    if (plan.parts == 1) {
        return true;
    }
    const int64_t first_piece = which * plan.pieces + row * plan.parts;
    if (threadIdx.x == 0) {
        plan.partials[first_piece + part] = lwi_to_slot(partial);
        uint32_t *arrivals = &plan.arrivals[which * plan.rows + row];
        shared.arrived_last = lwi_arrive(arrivals, plan.parts);
    }
    __syncthreads();
    if (!shared.arrived_last) {
        return false;
    }
    partial =
        lwi_merge_slots<Reducer>(plan.partials + first_piece, plan.parts, block.rank, THREADS);
    partial = lwi_merge_team<Reducer>(block, partial);
    return true;
}

template <typename Reducer>
LWI_DEVICE void lwi_fold_rows(const Reducer &reducer, const lwi_row_plan &plan, lwi_turn turn,
                              lwi_row_shared &shared) {
    using namespace lwi_reduce_tuning;
    constexpr int thread_items = THREAD_BYTES / sizeof(typename Reducer::element);
    const int threads = 1 << plan.team_shift;
    const int teams = THREADS >> plan.team_shift;
    const int team = int(threadIdx.x) >> plan.team_shift;
    const int rank = int(threadIdx.x) & (threads - 1);
    const int stride = plan.blocks * teams;
#pragma unroll 1
    for (int64_t first = turn.block * teams; first < plan.pieces; first += stride) {
        const int64_t piece = first + team;
        const bool present = piece < plan.pieces;
        int64_t row = piece;
        int part = 0;
        lwi_range range = {row * plan.pitch, present ? plan.part_length : 0};
        if (plan.parts > 1) {
            row = unsigned(piece) / unsigned(plan.parts);
            part = int(piece - row * plan.parts);
            const int64_t before = int64_t(part) * plan.part_length;
            range = {row * plan.pitch + before, int(lwi_min(range.count, plan.length - before))};
        } else if (piece + stride < plan.pieces && rank * thread_items < range.count) {
            /* A short row gives a thread too few loads to keep memory busy. */
            lwi_prefetch(reducer.input + (range.begin + stride * plan.pitch + rank * thread_items));
        }
        auto partial = lwi_fold(reducer, plan.extent, range, rank, threads);
        bool complete = present;
        if (threads <= LWI_WARP) {
            partial = lwi_merge_team<Reducer>(lw_warp_part_in_step(threads), partial);
        } else {
            complete = lwi_merge_piece<Reducer>(plan, turn.reducer, row, part, partial, shared);
        }
        if (complete && rank == 0) {
            reducer.write({row, row * plan.pitch, plan.length}, partial);
        }
    }
}

template <typename Task>
LWI_DEVICE void lwi_rows_kernel(const lwi_row_arguments<Task> &arguments, lwi_row_shared &shared) {
    const lwi_turn turn = lwi_take_turn(arguments.task);
    lwi_reducers_of<Task>::visit(arguments.task, turn.reducer, [&](const auto &reducer) {
        lwi_fold_rows(reducer, arguments.plan, turn, shared);
    });
}

static inline lw_status lwi_plan_rows(lw_context *context, lw_shape shape, int element_size,
                                      int reducers, lwi_row_plan *plan) {
    using namespace lwi_reduce_tuning;
    const int64_t resident = int64_t(context->gpu->multiprocessors) * RESIDENT;
    const int64_t row_bytes = shape.length * element_size;
    const bool rows_are_many = shape.groups >= resident * (THREADS / LWI_WARP);
    plan->rows = shape.groups;
    plan->length = shape.length;
    plan->pitch = shape.pitch;
    plan->extent = lwi_extent(shape);
    plan->pieces = shape.groups;
    plan->team_shift = 0;
    plan->parts = 1;
    if (row_bytes <= (rows_are_many ? WARP_ROW_BYTES : 2 * LWI_WARP * THREAD_BYTES)) {
        while ((1 << plan->team_shift) < LWI_WARP &&
               (THREAD_BYTES << plan->team_shift) < row_bytes) {
            plan->team_shift++;
        }
        const int64_t blocks = lwi_divide_up(shape.groups, THREADS >> plan->team_shift);
        plan->blocks = int(lwi_min(blocks, resident * SHORT_ROW_WAVES));
        plan->part_length = int(shape.length);
        return LW_OK;
    }
    const int64_t parts_wanted = lwi_divide_up(resident * LONG_ROW_WAVES, shape.groups);
    const int64_t part_length = lwi_round_up(lwi_divide_up(shape.length, parts_wanted),
                                             THREADS * THREAD_BYTES / element_size);
    plan->team_shift = __builtin_ctz(THREADS);
    plan->part_length = int(lwi_min(lwi_min(part_length, shape.length), LONGEST_RANGE));
    plan->parts = int(lwi_divide_up(shape.length, plan->part_length));
    plan->pieces = shape.groups * plan->parts;
    plan->blocks = int(lwi_min(plan->pieces, 4 * resident * LONG_ROW_WAVES));
    if (plan->parts == 1) {
        return LW_OK;
    }
    void *partials = NULL;
    void *arrivals = NULL;
    LWI_TRY(lwi_gpu_scratch(context, reducers * plan->pieces * sizeof(lwi_slot), &partials));
    LWI_TRY(lwi_gpu_persistent(context, LWI_COUNTERS, reducers * shape.groups * sizeof(uint32_t),
                               &arrivals));
    plan->partials = static_cast<lwi_slot *>(partials);
    plan->arrivals = static_cast<uint32_t *>(arrivals);
    return LW_OK;
}

/* The shape has at least one row. */
template <typename Task>
static lw_status lwi_reduce_rows(lw_context *context, const Task &task, lw_shape shape) {
    using namespace lwi_reduce_tuning;
    const int reducers = lwi_reducers_of<Task>::count(task);
    lwi_row_arguments<Task> arguments = {{}, task};
    LWI_TRY(lwi_plan_rows(context, shape, lwi_reducers_of<Task>::widest_element(task), reducers,
                          &arguments.plan));
    return lwi_launch<lwi_rows_kernel<Task>, THREADS, RESIDENT>(
        context, int64_t(reducers) * arguments.plan.blocks, arguments);
}

#endif
