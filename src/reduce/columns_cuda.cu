/* Reductions down columns. If a column has several parts, a second launch merges their totals. */
#include "core/layout.h"
#include "reduce/arithmetic.cuh"
#include "reduce/columns.cuh"

namespace {

enum { THREADS = LWI_COLUMN_THREADS, RESIDENT = 5, TURN_ROWS = 8 };

/* An arithmetic, as far as columns need one, for the row of the least or greatest. */
template <typename T>
struct winning_row {
    using element = T;
    /* The row is inverted if the last tie wins. */
    struct partial {
        lwi_word<sizeof(lwi_promoted<T>)> score;
        int64_t row;
    };

    uint64_t flip;
    bool last;
    int64_t *rows;

    LWI_DEVICE partial nothing() {
        return {decltype(partial::score)(~0ULL), INT64_MAX};
    }
    LWI_DEVICE partial merge(partial a, partial b) {
        return b.score < a.score || (b.score == a.score && b.row < a.row) ? b : a;
    }
    LWI_METHOD partial of_element(T item, int64_t row) const {
        return {score_of(lwi_flip(item, flip)), last ? ~row : row};
    }
    LWI_METHOD void store(int64_t group, partial best) const {
        rows[group] = best.row == INT64_MAX ? -1 : last ? ~best.row : best.row;
    }
};

template <typename Arithmetic>
struct columns_task {
    Arithmetic arithmetic;
    const typename Arithmetic::element *input;
    lw_shape shape;
    lwi_column_grid grid;
    typename Arithmetic::partial *totals; /* NULL, or a row of all the groups for each part */
    bool merging;                         /* the totals, and not the input */
};

template <typename Arithmetic>
struct block_totals {
    typename Arithmetic::partial of_thread[THREADS];
};

template <typename Arithmetic>
LWI_DEVICE auto fold_rows(const columns_task<Arithmetic> &task, const lwi_column_share &share) {
    const Arithmetic &rule = task.arithmetic;
    const int teams = task.grid.teams;
    const int64_t pitch = task.shape.pitch;
    const auto *top = task.input + share.top;
    const int64_t end = lwi_min(task.shape.length, (share.part + 1) * task.grid.part_rows);
    auto total = rule.nothing();
    int64_t row = share.part * task.grid.part_rows + share.team;
    for (; row + (TURN_ROWS - 1) * teams < end; row += TURN_ROWS * teams) {
        typename Arithmetic::element elements[TURN_ROWS];
#pragma unroll
        for (int i = 0; i < TURN_ROWS; i++) {
            elements[i] = top[(row + i * teams) * pitch];
        }
#pragma unroll
        for (int i = 0; i < TURN_ROWS; i++) {
            total = rule.merge(total, rule.of_element(elements[i], row + i * teams));
        }
    }
#pragma unroll 4
    for (; row < end; row += teams) {
        total = rule.merge(total, rule.of_element(top[row * pitch], row));
    }
    return total;
}

template <typename Arithmetic>
LWI_DEVICE void reduce_columns(const columns_task<Arithmetic> &task,
                               block_totals<Arithmetic> &shared) {
    const lwi_column_grid &grid = task.grid;
    const lwi_column_share share = lwi_find_column(grid, task.shape);
    const int64_t groups = task.shape.groups;
    auto total = Arithmetic::nothing();
    if (share.works && task.merging) {
#pragma unroll 4
        for (int64_t part = share.team; part < grid.parts; part += grid.teams) {
            total = Arithmetic::merge(total, task.totals[part * groups + share.group]);
        }
    } else if (share.works) {
        total = fold_rows(task, share);
    }
    for (int left = grid.teams; left > 1; left = (left + 1) / 2) {
        const int half = (left + 1) / 2;
        if (share.team >= half && share.team < left) {
            shared.of_thread[threadIdx.x] = total;
        }
        __syncthreads();
        if (share.team + half < left) {
            total = Arithmetic::merge(total, shared.of_thread[threadIdx.x + half * grid.width]);
        }
    }
    if (share.works && share.team == 0) {
        if (task.totals != NULL && !task.merging) {
            task.totals[share.part * groups + share.group] = total;
        } else {
            task.arithmetic.store(share.group, total);
        }
    }
}

template <typename Arithmetic>
lw_status reduce_by(lw_context *context, const lwi_reduce_job *job, Arithmetic arithmetic) {
    const lw_shape shape = job->shape;
    columns_task<Arithmetic> task = {
        arithmetic, static_cast<const typename Arithmetic::element *>(job->input),
        shape,      lwi_plan_columns(context, shape, TURN_ROWS, RESIDENT),
        NULL,       false};
    const auto launch = [&](int64_t blocks) {
        return lwi_launch<reduce_columns<Arithmetic>, THREADS, RESIDENT>(context, blocks, task);
    };
    const int64_t parts = task.grid.parts;
    if (parts > 1) {
        const lwi_array_part totals = LWI_PART(task.totals, parts * shape.groups);
        LWI_TRY(lwi_scratch_parts(context, &totals, 1));
        LWI_TRY(launch(task.grid.tiles * parts));
        task.merging = true;
        lwi_set_column_width(&task.grid, shape, lwi_min(LWI_WARP, lwi_divide_up(THREADS, parts)));
    }
    return launch(task.grid.tiles);
}

} // namespace

lw_status lwi_reduce_columns_cuda(lw_context *context, const void *untyped) {
    const auto *job = static_cast<const lwi_reduce_job *>(untyped);
    if (job->shape.groups == 0) {
        return LW_OK;
    }
    if (!lwi_wants_places(job)) {
        return with_arithmetic(job, [&](auto chosen) { return reduce_by(context, job, chosen); });
    }
    return lwi_with_element(job->type, [&](auto element) {
        return reduce_by(context, job,
                         winning_row<decltype(element)>{lwi_order_flip(job->op, job->type),
                                                        job->wanted == LWI_LAST_PLACES,
                                                        static_cast<int64_t *>(job->output)});
    });
}
