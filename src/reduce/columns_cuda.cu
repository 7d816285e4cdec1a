/* A block takes some neighbouring columns and a part of their rows. Its threads are teams that
 * each span those columns, and take turns of a few rows. If a column has several parts, a second
 * launch merges their totals. */
#include "cuda/compensated.cuh"
#include "cuda/scaled.cuh"
#include "reduce/columns.h"
#include "reduce/least.cuh"

namespace {

enum { THREADS = 256, RESIDENT = 5, TURN_ROWS = 8, FEWEST_TURNS = 4 };

/* Each of these rules folds a turn's elements, merges totals, and stores one. T is unsigned for any
 * integer. */

template <typename T>
struct wrapping {
    using total = uint64_t;

    LWI_DEVICE total nothing(const lwi_columns_job &job) {
        return job.reduce.op == LW_PRODUCT;
    }
    LWI_DEVICE total merge(const lwi_columns_job &job, total a, total b) {
        return job.reduce.op == LW_PRODUCT ? a * b : a + b;
    }
    LWI_DEVICE total of(const lwi_columns_job &job, uint64_t, T element, int64_t) {
        const total sign = total(lwi_is_signed_integer(job.reduce.type)) << (8 * sizeof(T) - 1);
        return (element ^ sign) - sign;
    }
    LWI_DEVICE void store(const lwi_columns_job &job, uint64_t, int64_t group, total all) {
        all = merge(job, all, job.reduce.initial.u64);
        if (job.reduce.result_type != job.reduce.type) {
            static_cast<uint64_t *>(job.reduce.output)[group] = all;
        } else {
            static_cast<T *>(job.reduce.output)[group] = T(all);
        }
    }
};

template <typename T>
struct float_sum {
    using total = lwi_compensated;

    LWI_DEVICE total nothing(const lwi_columns_job &) {
        return {-0.0, 0.0};
    }
    /* Doubles leave floats nothing to compensate. */
    LWI_DEVICE total merge(const lwi_columns_job &, total a, total b) {
        return sizeof(T) == 8 ? a + b : total{a.sum + b.sum, 0.0};
    }
    LWI_DEVICE total of(const lwi_columns_job &, uint64_t, T element, int64_t) {
        return {element, -0.0};
    }
    LWI_DEVICE void store(const lwi_columns_job &job, uint64_t, int64_t group, total all) {
        const total initial = {lwi_bit_cast<T>(job.reduce.initial), 0.0};
        static_cast<T *>(job.reduce.output)[group] = T(double(initial + all));
    }
};

template <typename T>
struct float_product {
    using total = lwi_scaled<double>;

    LWI_DEVICE total nothing(const lwi_columns_job &) {
        return total(1);
    }
    LWI_DEVICE total merge(const lwi_columns_job &, total a, total b) {
        return a * b;
    }
    LWI_DEVICE total of(const lwi_columns_job &, uint64_t, T element, int64_t) {
        return total(element);
    }
    LWI_DEVICE void store(const lwi_columns_job &job, uint64_t, int64_t group, total all) {
        const total initial(lwi_bit_cast<T>(job.reduce.initial));
        static_cast<T *>(job.reduce.output)[group] = T(double(initial * all));
    }
};

template <typename T>
struct extreme {
    using total = lwi_promoted<T>;

    LWI_DEVICE total nothing(const lwi_columns_job &) {
        return lwi_neutral<LW_MIN, total>();
    }
    LWI_DEVICE total merge(const lwi_columns_job &, total a, total b) {
        return lwi_combine<LW_MIN>(a, b);
    }
    LWI_DEVICE total of(const lwi_columns_job &, uint64_t flip, T element, int64_t) {
        return lwi_flip(element, flip);
    }
    LWI_DEVICE void store(const lwi_columns_job &job, uint64_t flip, int64_t group, total all) {
        all = merge(job, all, lwi_flip(lwi_bit_cast<T>(job.reduce.initial), flip));
        static_cast<T *>(job.reduce.output)[group] = lwi_flip(T(all), flip);
    }
};

template <typename T>
struct place {
    /* The row is inverted if the last tie wins. */
    struct total {
        lwi_word<sizeof(lwi_promoted<T>)> score;
        int64_t row;
    };

    LWI_DEVICE total nothing(const lwi_columns_job &) {
        return {decltype(total::score)(~0ULL), INT64_MAX};
    }
    LWI_DEVICE total merge(const lwi_columns_job &, total a, total b) {
        return b.score < a.score || (b.score == a.score && b.row < a.row) ? b : a;
    }
    LWI_DEVICE total of(const lwi_columns_job &job, uint64_t flip, T element, int64_t row) {
        return {score_of(lwi_flip(element, flip)), job.last ? ~row : row};
    }
    LWI_DEVICE void store(const lwi_columns_job &job, uint64_t, int64_t group, total all) {
        static_cast<int64_t *>(job.reduce.output)[group] = all.row == INT64_MAX ? -1
                                                           : job.last           ? ~all.row
                                                                                : all.row;
    }
};

struct columns_task {
    lwi_columns_job job;
    uint64_t flip;
    int width; /* columns of a block */
    int64_t tiles;
    int64_t parts;
    int64_t part_rows;
    void *totals; /* NULL, or a row of all the groups for each part */
    bool merging; /* the totals, and not the input */
};

template <typename Rule>
struct block_totals {
    typename Rule::total of_thread[THREADS];
};

template <typename T, typename Rule>
LWI_DEVICE auto fold_rows(const columns_task &task, int64_t group, int64_t part, int team,
                          int teams) {
    const lwi_columns_job &job = task.job;
    const int64_t pitch = job.reduce.shape.pitch;
    const int64_t column = group % pitch;
    const T *first = static_cast<const T *>(job.reduce.input) +
                     (group - column) * job.reduce.shape.length + column;
    const int64_t end = lwi_min(job.reduce.shape.length, (part + 1) * task.part_rows);
    auto total = Rule::nothing(job);
    int64_t row = part * task.part_rows + team;
    for (; row + (TURN_ROWS - 1) * teams < end; row += TURN_ROWS * teams) {
        T elements[TURN_ROWS];
#pragma unroll
        for (int i = 0; i < TURN_ROWS; i++) {
            elements[i] = first[(row + i * teams) * pitch];
        }
#pragma unroll
        for (int i = 0; i < TURN_ROWS; i++) {
            total = Rule::merge(job, total, Rule::of(job, task.flip, elements[i], row + i * teams));
        }
    }
#pragma unroll 4
    for (; row < end; row += teams) {
        total = Rule::merge(job, total, Rule::of(job, task.flip, first[row * pitch], row));
    }
    return total;
}

template <typename T, typename Rule>
LWI_DEVICE void reduce_columns(const columns_task &task, block_totals<Rule> &shared) {
    const lwi_columns_job &job = task.job;
    const int64_t groups = job.reduce.shape.groups;
    const int thread = int(threadIdx.x);
    const int teams = THREADS / task.width;
    const int team = thread / task.width;
    const int64_t part = blockIdx.x / unsigned(task.tiles);
    const int64_t group = (blockIdx.x - part * task.tiles) * task.width + thread % task.width;
    const bool works = team < teams && group < groups;
    auto *totals = static_cast<typename Rule::total *>(task.totals);
    auto total = Rule::nothing(job);
    if (works && task.merging) {
#pragma unroll 4
        for (int64_t earlier = team; earlier < task.parts; earlier += teams) {
            total = Rule::merge(job, total, totals[earlier * groups + group]);
        }
    } else if (works) {
        total = fold_rows<T, Rule>(task, group, part, team, teams);
    }
    for (int left = teams; left > 1; left = (left + 1) / 2) {
        const int half = (left + 1) / 2;
        if (team >= half && team < left) {
            shared.of_thread[thread] = total;
        }
        __syncthreads();
        if (team + half < left) {
            total = Rule::merge(job, total, shared.of_thread[thread + half * task.width]);
        }
    }
    if (works && team == 0) {
        if (totals != NULL && !task.merging) {
            totals[part * groups + group] = total;
        } else {
            Rule::store(job, task.flip, group, total);
        }
    }
}

/* Short columns take a thread each. Longer ones are shared among as many teams as fit, with a warp
 * or a whole row to a team. */
int choose_width(const lw_shape &shape) {
    const int64_t teams = lwi_max(1, shape.length / TURN_ROWS);
    return int(lwi_max(lwi_min(shape.pitch, LWI_WARP), THREADS / teams));
}

template <typename T, template <typename> class Rules>
lw_status reduce_by(lw_context *context, const lwi_columns_job *job) {
    using rule = Rules<T>;
    const lw_shape shape = job->reduce.shape;
    columns_task task = {};
    task.job = *job;
    task.flip = lwi_order_flip(job->reduce.op, job->reduce.type);
    task.width = choose_width(shape);
    task.tiles = lwi_divide_up(shape.groups, task.width);
    const int64_t turn_rows = int64_t(THREADS / task.width) * TURN_ROWS;
    const int64_t wanted =
        lwi_max(1, lwi_resident_blocks(context, INT32_MAX, RESIDENT) / lwi_max(1, task.tiles));
    task.part_rows = lwi_max(FEWEST_TURNS * turn_rows,
                             lwi_round_up(lwi_divide_up(shape.length, wanted), turn_rows));
    task.parts = lwi_max(1, lwi_divide_up(shape.length, task.part_rows));
    if (task.parts > 1) {
        const size_t bytes = size_t(task.parts * shape.groups) * sizeof(typename rule::total);
        LWI_TRY(lwi_gpu_scratch(context, bytes, &task.totals));
    }
    const auto launch = [&](int64_t blocks) {
        return lwi_launch<reduce_columns<T, rule>, THREADS, RESIDENT>(context, blocks, task);
    };
    LWI_TRY(launch(task.tiles * task.parts));
    if (task.parts == 1) {
        return LW_OK;
    }
    task.merging = true;
    task.width = int(lwi_min(LWI_WARP, lwi_divide_up(THREADS, task.parts)));
    task.tiles = lwi_divide_up(shape.groups, task.width);
    return launch(task.tiles);
}

} // namespace

lw_status lwi_reduce_columns_cuda(lw_context *context, const void *untyped) {
    const auto *job = static_cast<const lwi_columns_job *>(untyped);
    if (job->reduce.shape.groups == 0) {
        return LW_OK;
    }
    const lw_op op = job->reduce.op;
    return lwi_with_element(job->reduce.type, [&](auto element) {
        using T = decltype(element);
        if (op == LW_MIN || op == LW_MAX) {
            return job->places ? reduce_by<T, place>(context, job)
                               : reduce_by<T, extreme>(context, job);
        }
        if constexpr (lwi_floating<T>) {
            return op == LW_SUM ? reduce_by<T, float_sum>(context, job)
                                : reduce_by<T, float_product>(context, job);
        } else {
            return reduce_by<T, wrapping>(context, job);
        }
    });
}
