/* Scans down columns.
 *
 * A block goes down its part in turns. It moves a turn's rows in the order of memory, and if it has
 * several teams, shared memory gives each thread a run of consecutive rows to scan. If a column has
 * several parts, a launch before this one totals them. */
#include "core/layout.h"
#include "reduce/columns.cuh"
#include "scan/arithmetic.cuh"

namespace {

enum { THREADS = LWI_COLUMN_THREADS, RESIDENT = 4 };

/* Odd, so that the runs of a narrow matrix start in different banks. */
template <typename T>
constexpr int RUN = sizeof(T) == 4 ? 15 : 7;

template <typename Total>
struct columns_task {
    lwi_scan_job job;
    lw_shape shape;
    lwi_column_grid grid;
    int input_size;
    int output_size;
    uint64_t flip;
    uint64_t sign;
    Total *totals;  /* a row of all the groups for each part but the last */
    bool totalling; /* and not scanning */
};

template <typename T, typename Total>
struct columns_shared {
    T turn[RUN<T> * THREADS];
    Total totals[2][THREADS];
};

/* A thread's way down the rows that it moves, in the scan's order. */
template <lw_op Op, typename T, typename Total>
struct walk {
    using word = lwi_word<sizeof(T)>;
    static constexpr bool narrow = !lwi_floating<T>;

    const columns_task<Total> &task;
    int64_t place;
    int64_t step;
    int64_t left; /* of the part's rows, from this one on */

    LWI_METHOD T flipped(T value) const {
        return Op == LW_MIN ? lwi_flip(value, task.flip) : value;
    }
    LWI_METHOD T operand(word bits) const {
        const word sign = narrow && sizeof(T) == 8 && Op != LW_MIN ? word(task.sign) : 0;
        return flipped(lwi_bit_cast<T>(word((bits ^ sign) - sign)));
    }
    LWI_METHOD walk next_turn() const {
        return {task, place + RUN<T> * step, step, lwi_max(0, left - RUN<T> * task.grid.teams)};
    }
    LWI_METHOD void advance() {
        place = next_turn().place;
        left = next_turn().left;
    }

    /* Calls visit(i, element) for this turn's rows of an array. */
    template <typename Element, typename Visit>
    LWI_METHOD void each_row(Element *array, const Visit &visit) const {
        const int rows = int(lwi_min(left, RUN<T> * task.grid.teams));
        array += place;
#pragma unroll
        for (int i = 0; i < RUN<T>; i++, array += step) {
            if (i * task.grid.teams < rows) {
                visit(i, *array);
            }
        }
    }
    /* Rows past the end change nothing. */
    LWI_METHOD void load(word (&loaded)[RUN<T>]) const {
#pragma unroll
        for (int i = 0; i < RUN<T>; i++) {
            loaded[i] = lwi_bit_cast<word>(flipped(lwi_neutral<Op, T>()));
        }
        with_element<narrow, word>(task.input_size, [&](auto element) {
            each_row(static_cast<const decltype(element) *>(task.job.input),
                     [&](int i, auto item) { loaded[i] = item; });
        });
    }
    /* Stores result(i), an operand, in each row in order. */
    template <typename Result>
    LWI_METHOD void store(const Result &result) const {
        with_element<(narrow && sizeof(T) == 4), word>(task.output_size, [&](auto element) {
            using Element = decltype(element);
            each_row(static_cast<Element *>(task.job.output), [&](int i, Element &item) {
                item = Element(lwi_bit_cast<word>(flipped(result(i))));
            });
        });
    }
};

/* Returns the total of this column's earlier teams, and sets that of all of them. */
template <lw_op Op, typename Total>
LWI_DEVICE Total scan_teams(const lwi_column_grid &grid, int team, Total own,
                            Total (&totals)[2][THREADS], Total &all) {
    const int thread = int(threadIdx.x);
    int side = 0;
    for (int distance = 1;; distance *= 2, side ^= 1) {
        totals[side][thread] = own;
        __syncthreads();
        if (distance >= grid.teams) {
            break;
        }
        if (team >= distance) {
            own = lwi_combine<Op>(totals[side][thread - distance * grid.width], own);
        }
    }
    all = totals[side][thread + (grid.teams - 1 - team) * grid.width];
    return team > 0 ? totals[side][thread - grid.width] : lwi_neutral<Op, Total>();
}

/* Takes an element into a run's `own` total, which is kept apart from the `prefix` that may dwarf
 * it, and returns its result. */
template <lw_op Op, typename T, typename Total>
LWI_DEVICE T take(bool exclusive, Total prefix, Total &own, T item) {
    const Total before = own;
    own = lwi_combine<Op>(own, Total(item));
    return T(lwi_combine<Op>(prefix, exclusive ? before : own));
}

/* Scans a turn that has been put in shared memory, and returns the next carry. */
template <lw_op Op, typename T, typename Total>
LWI_DEVICE Total scan_turn(const columns_task<Total> &task, const lwi_column_share &share,
                           Total carry, columns_shared<T, Total> &shared) {
    const int width = task.grid.width;
    T *run = shared.turn + threadIdx.x + share.team * (RUN<T> - 1) * width;
    Total own = lwi_neutral<Op, Total>();
    if (share.works) {
#pragma unroll
        for (int i = 0; i < RUN<T>; i++) {
            own = lwi_combine<Op>(own, Total(run[i * width]));
        }
    }
    Total all;
    const Total prefix =
        lwi_combine<Op>(carry, scan_teams<Op>(task.grid, share.team, own, shared.totals, all));
    own = lwi_neutral<Op, Total>();
    if (share.works) {
#pragma unroll
        for (int i = 0; i < RUN<T>; i++) {
            run[i * width] = take<Op>(task.job.exclusive, prefix, own, run[i * width]);
        }
    }
    return lwi_combine<Op>(carry, all);
}

/* This team's share of the totals of the column's earlier parts. */
template <lw_op Op, typename Total>
LWI_DEVICE Total earlier_parts(const columns_task<Total> &task, const lwi_column_share &share) {
    constexpr int in_flight = sizeof(Total) <= 8 ? 48 / sizeof(Total) : 4;
    const int end = share.works ? int(share.part) : 0;
    Total total = lwi_neutral<Op, Total>();
#pragma unroll 1
    for (int first = share.team; first < end; first += in_flight * task.grid.teams) {
        Total loaded[in_flight];
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            const int part = first + i * task.grid.teams;
            loaded[i] = part < end ? task.totals[part * task.shape.groups + share.group]
                                   : lwi_neutral<Op, Total>();
        }
#pragma unroll
        for (const Total &part : loaded) {
            total = lwi_combine<Op>(total, part);
        }
    }
    return total;
}

template <lw_op Op, typename T, typename Total>
LWI_DEVICE void scan_columns(const columns_task<Total> &task, columns_shared<T, Total> &shared) {
    const lwi_scan_job &job = task.job;
    const lwi_column_grid &grid = task.grid;
    const lwi_column_share share = lwi_find_column(grid, task.shape);
    const int64_t first = share.part * grid.part_rows;
    const int64_t rows = lwi_min(grid.part_rows, job.length - first);
    const int64_t row = first + share.team;
    walk<Op, T, Total> mine = {
        task, share.top + (job.reverse ? job.length - 1 - row : row) * job.pitch,
        (job.reverse ? -job.pitch : job.pitch) * grid.teams, share.works ? rows - share.team : 0};
    lwi_word<sizeof(T)> loaded[RUN<T>];
    mine.load(loaded);

    Total carry = task.totalling ? lwi_neutral<Op, Total>() : earlier_parts<Op>(task, share);
    for (; task.totalling && mine.left > 0; mine.advance(), mine.load(loaded)) {
        Total own = lwi_neutral<Op, Total>();
#pragma unroll
        for (int i = 0; i < RUN<T>; i++) {
            own = lwi_combine<Op>(own, Total(mine.operand(loaded[i])));
        }
        carry = lwi_combine<Op>(carry, own);
    }
    if (grid.parts > 1) {
        (void)scan_teams<Op>(grid, share.team, carry, shared.totals, carry);
    }
    if (task.totalling) {
        if (share.works && share.team == 0) {
            task.totals[share.part * task.shape.groups + share.group] = carry;
        }
        return;
    }

    carry = lwi_combine<Op>(Total(mine.flipped(lwi_bit_cast<T>(job.initial))), carry);
    for (; grid.teams == 1 && mine.left > 0; mine.advance(), mine.load(loaded)) {
        Total own = lwi_neutral<Op, Total>();
        mine.store(
            [&](int i) { return take<Op>(job.exclusive, carry, own, mine.operand(loaded[i])); });
        carry = lwi_combine<Op>(carry, own);
    }
    T *moved = shared.turn + threadIdx.x;
    const int across = grid.teams * grid.width;
    for (int64_t done = 0; grid.teams > 1 && done < rows; done += RUN<T> * grid.teams) {
        if (share.works) {
#pragma unroll
            for (int i = 0; i < RUN<T>; i++) {
                moved[i * across] = mine.operand(loaded[i]);
            }
        }
        mine.next_turn().load(loaded);
        __syncthreads();
        carry = scan_turn<Op>(task, share, carry, shared);
        __syncthreads();
        mine.store([&](int i) { return moved[i * across]; });
        mine.advance();
    }
}

template <lw_op Op, typename T, typename Total>
lw_status launch_columns(lw_context *context, const lwi_scan_job &job,
                         scan_arithmetic<Op, T, Total>) {
    columns_task<Total> task = {};
    task.job = job;
    task.shape = {LW_COLUMNS, job.rows, job.length, job.pitch, nullptr};
    task.grid = lwi_plan_columns(context, task.shape, RUN<T>, RESIDENT);
    task.input_size = int(lw_type_size(job.type));
    task.output_size = int(lw_type_size(job.result_type));
    task.flip = lwi_order_flip(job.op, job.type);
    task.sign = sign_to_extend(job);
    const auto launch = [&](int64_t parts) {
        return lwi_launch<scan_columns<Op, T, Total>, THREADS, RESIDENT>(
            context, parts * task.grid.tiles, task);
    };
    if (task.grid.parts > 1) {
        const lwi_array_part totals = LWI_PART(task.totals, (task.grid.parts - 1) * job.rows);
        LWI_TRY(lwi_scratch_parts(context, &totals, 1));
        task.totalling = true;
        LWI_TRY(launch(task.grid.parts - 1));
        task.totalling = false;
    }
    return launch(task.grid.parts);
}

} // namespace

lw_status lwi_scan_columns_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_scan_job *>(untyped);
    if (job.rows == 0) {
        return LW_OK;
    }
    return with_arithmetic(job, [&](auto kind) { return launch_columns(context, job, kind); });
}
