/* Combining the values of runs whose heads an earlier launch has marked.
 *
 * A warp puts its part in shared memory, and each lane folds one row of 32 values, leaving the
 * totals of the runs that end there at the row's front. The first of those also needs what earlier
 * rows carry in. For the first of a part, that comes by a look-back once the other work is done. */
#include "cuda/look_back.cuh"
#include "cuda/warp_scan.cuh"
#include "runs/runs.h"

struct by_key_tuning {
    static constexpr int threads = 256;
    static constexpr int resident_bytes = 24; /* blocks, times the size of an operand */
    static constexpr int rows_in_flight = 8;
    static constexpr uint32_t few_totals = 8;
};

namespace {

constexpr int warps = by_key_tuning::threads / LWI_WARP;
constexpr int part_size = LWI_WARP * LWI_WARP;

struct by_key_arguments {
    lwi_by_key_job job;
    int value_size;
    int result_size;
    uint64_t sign; /* the values' top bit if it must be extended */
    uint64_t flip; /* see operators.cuh */
    lwi_chain chain;
};

/* What passes from part to part. Long sums of floats are carried in doubles. */
template <typename T>
struct carried_as {
    using type = T;
};
template <>
struct carried_as<float> {
    using type = double;
};
template <typename T>
using carried = typename carried_as<T>::type;

template <typename T>
struct by_key_shared {
    lwi_look_back_shared<carried<T>> look_back;
    T rows[warps][LWI_WARP][LWI_WARP + 1]; /* padded, so that a column spans the banks */
    T leads[warps];                        /* up to the part's first end of a run */
    T trails[warps];                       /* after its last, or else all of it */
    bool has_end[warps];
    lwi_ticket ticket;
};

template <lw_op Op, typename T>
LWI_DEVICE T to_operand(const by_key_arguments &by_key, T value) {
    return Op == LW_MIN ? lwi_flip(value, by_key.flip) : value;
}

/* Reads rows of a part of `present` values. Narrower integers are extended. */
template <typename T, int Rows>
LWI_DEVICE void read_rows(const by_key_arguments &by_key, int64_t begin, int first_row, int present,
                          T (&rows)[Rows]) {
    const auto read_as = [&](auto element) {
        const auto *values = static_cast<const decltype(element) *>(by_key.job.values) + begin;
#pragma unroll
        for (int i = 0; i < Rows; i++) {
            rows[i] = values[min((first_row + i) * LWI_WARP + lwi_lane(), present - 1)];
        }
    };
    if (lwi_floating<T> || by_key.value_size == sizeof(T)) {
        read_as(T{});
    } else if constexpr (!lwi_floating<T>) {
        by_key.value_size == 1   ? read_as(uint8_t{})
        : by_key.value_size == 2 ? read_as(uint16_t{})
                                 : read_as(uint32_t{});
#pragma unroll
        for (T &value : rows) {
            value = (value ^ T(by_key.sign)) - T(by_key.sign);
        }
    }
}

template <lw_op Op, typename T>
LWI_DEVICE void write_result(const by_key_arguments &by_key, int64_t run, T total) {
    void *results = by_key.job.results;
    total = to_operand<Op>(by_key, total);
    if (lwi_floating<T> || sizeof(T) == 8 || by_key.result_size == sizeof(T)) {
        static_cast<T *>(results)[run] = total;
    } else if (by_key.result_size == 2) {
        static_cast<uint16_t *>(results)[run] = uint16_t(total);
    } else {
        static_cast<uint8_t *>(results)[run] = uint8_t(total);
    }
}

/* Bits for the elements of this lane's row that end a run. */
LWI_DEVICE uint32_t read_ends(const lwi_runs_job &runs, int64_t begin) {
    const int64_t row = begin / LWI_WARP + lwi_lane();
    const int64_t left = runs.count - row * LWI_WARP;
    if (left <= 0) {
        return 0;
    }
    return runs.heads[row] >> 1 | (left > LWI_WARP ? runs.heads[row + 1] << 31 : 1U << (left - 1));
}

template <typename T>
using part_rows = T[LWI_WARP][LWI_WARP + 1];

/* Past the array's end the last value repeats, and no run includes it. */
template <lw_op Op, typename T>
LWI_DEVICE void load_part(const by_key_arguments &by_key, int64_t begin, part_rows<T> &rows) {
    constexpr int in_flight = by_key_tuning::rows_in_flight;
    const int present = int(lwi_min(part_size, by_key.job.runs.count - begin));
#pragma unroll 1
    for (int first = 0; first < LWI_WARP; first += in_flight) {
        T values[in_flight];
        read_rows(by_key, begin, first, present, values);
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            rows[first + i][lwi_lane()] = to_operand<Op>(by_key, values[i]);
        }
    }
    __syncwarp();
}

/* Returns the part's trail in the last lane. */
template <lw_op Op, typename T>
LWI_DEVICE T fold_rows(uint32_t own_ends, part_rows<T> &rows) {
    T *row = rows[lwi_lane()];
    T *next_total = row;
    T total = lwi_neutral<Op, T>();
#pragma unroll 1
    for (int first = 0; first < LWI_WARP; first += by_key_tuning::rows_in_flight) {
        T values[by_key_tuning::rows_in_flight];
#pragma unroll
        for (int i = 0; i < by_key_tuning::rows_in_flight; i++) {
            values[i] = row[first + i];
        }
#pragma unroll
        for (int i = 0; i < by_key_tuning::rows_in_flight; i++) {
            total = lwi_combine<Op>(total, values[i]);
            if ((own_ends >> first & 1U << i) != 0) {
                *next_total++ = total;
                total = lwi_neutral<Op, T>();
            }
        }
    }
    const unsigned ended = __ballot_sync(LWI_ALL_LANES, own_ends != 0)
                           << (LWI_WARP - 1 - lwi_lane());
    const T open = lwi_warp_scan<Op>(total, min(lwi_lane(), __clz(int(ended))));
    const T before = __shfl_up_sync(LWI_ALL_LANES, open, 1);
    if (own_ends != 0 && lwi_lane() != 0) {
        row[0] = lwi_combine<Op>(before, row[0]);
    }
    __syncwarp();
    return open;
}

/* Writes every total but the first, which goes to `lead`. Rows with few totals write their own. */
template <lw_op Op, typename T>
LWI_DEVICE void write_totals(const by_key_arguments &by_key, uint32_t own_ends, int64_t first_run,
                             const part_rows<T> &rows, T &lead) {
    const int room = int(lwi_max(0, lwi_min(part_size, by_key.job.runs.capacity - first_run)));
    const auto totals = uint32_t(__popc(own_ends));
    const uint32_t start = lwi_warp_scan<LW_SUM>(totals) - totals;
    const auto write = [&](int run, T total) {
        if (run != 0 && run < room) {
            write_result<Op>(by_key, first_run + run, total);
        }
    };
    if (start == 0 && totals != 0) {
        lead = rows[lwi_lane()][0];
    }
    if (__all_sync(LWI_ALL_LANES, totals <= by_key_tuning::few_totals)) {
        for (uint32_t i = 0; i < totals; i++) {
            write(int(start + i), rows[lwi_lane()][i]);
        }
        return;
    }
#pragma unroll 4
    for (int row = 0; row < LWI_WARP; row++) {
        const uint32_t both = __shfl_sync(LWI_ALL_LANES, start << 8 | totals, row);
        if (lwi_lane() < int(both & 0xff)) {
            write(int(both >> 8) + lwi_lane(), rows[row][lwi_lane()]);
        }
    }
}

/* Continues `total` through the block's first `parts`. */
template <lw_op Op, typename T>
LWI_DEVICE carried<T> carry_through(const by_key_shared<T> &shared, carried<T> total, int parts) {
    for (int part = 0; part < parts; part++) {
        const carried<T> trail = shared.trails[part];
        total = shared.has_end[part] ? trail : lwi_combine<Op>(total, trail);
    }
    return total;
}

template <lw_op Op, typename T>
LWI_DEVICE void reduce_runs(const by_key_arguments &by_key, by_key_shared<T> &shared) {
    const lwi_runs_job &runs = by_key.job.runs;
    if (threadIdx.x == 0) {
        shared.ticket = lwi_take_ticket<carried<T>>(by_key.chain);
    }
    __syncthreads();
    const int64_t part = int64_t(shared.ticket.tile) * warps + lwi_warp();
    const int64_t begin = part * part_size;
    const bool present = begin < runs.count;
    if (present && lwi_lane() == 0) {
        lwi_prefetch_range(by_key.job.values, begin * by_key.value_size,
                           lwi_min(begin + part_size, runs.count) * by_key.value_size);
    }
    const uint32_t own_ends = read_ends(runs, begin);
    const bool has_end = __any_sync(LWI_ALL_LANES, own_ends != 0);
    const int64_t first_run = present ? runs.first_runs[part] : 0;
    T trail = lwi_neutral<Op, T>();
    if (present) {
        part_rows<T> &rows = shared.rows[lwi_warp()];
        load_part<Op>(by_key, begin, rows);
        trail = fold_rows<Op>(own_ends, rows);
        write_totals<Op>(by_key, own_ends, first_run, rows, shared.leads[lwi_warp()]);
    }
    if (lwi_lane() == LWI_WARP - 1) {
        shared.trails[lwi_warp()] = trail;
        shared.has_end[lwi_warp()] = has_end;
    }
    const bool restarts = __syncthreads_or(has_end) != 0;
    if (lwi_warp() == 0) {
        const auto nothing = lwi_neutral<Op, carried<T>>();
        const carried<T> before = lwi_look_back<Op>(by_key.chain, shared.ticket, nothing,
                                                    carry_through<Op>(shared, nothing, warps),
                                                    restarts, shared.look_back);
        const int own = lwi_lane();
        const int64_t run =
            own < warps && shared.has_end[own] ? runs.first_runs[part + own] : INT64_MAX;
        if (run < runs.capacity) {
            const carried<T> lead = shared.leads[own];
            write_result<Op>(by_key, run,
                             T(lwi_combine<Op>(carry_through<Op>(shared, before, own), lead)));
        }
    }
}

template <typename T>
lw_status launch_for(lw_context *context, by_key_arguments &by_key) {
    constexpr int threads = by_key_tuning::threads;
    constexpr int resident = by_key_tuning::resident_bytes / sizeof(T);
    const int64_t count = by_key.job.runs.capacity != 0 ? by_key.job.runs.count : 0;
    const int64_t tiles = lwi_divide_up(count, int64_t(warps) * part_size);
    LWI_TRY(tiles > 1 ? lwi_open_chain(context, tiles, &by_key.chain) : LW_OK);
    switch (by_key.job.op) {
    case LW_SUM:
        return lwi_launch<reduce_runs<LW_SUM, T>, threads, resident>(context, tiles, by_key);
    case LW_PRODUCT:
        return lwi_launch<reduce_runs<LW_PRODUCT, T>, threads, resident>(context, tiles, by_key);
    default:
        return lwi_launch<reduce_runs<LW_MIN, T>, threads, resident>(context, tiles, by_key);
    }
}

} // namespace

lw_status lwi_by_key_cuda(lw_context *context, const void *untyped) {
    by_key_arguments by_key = {};
    by_key.job = *static_cast<const lwi_by_key_job *>(untyped);
    lwi_by_key_job &job = by_key.job;
    const auto parts = size_t(lwi_divide_up(job.runs.count, part_size));
    void *memory = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, (parts + 1) * (sizeof(int64_t) + part_size / 8), &memory));
    job.runs.first_runs = static_cast<int64_t *>(memory);
    job.runs.heads = reinterpret_cast<uint32_t *>(job.runs.first_runs + parts);
    LWI_TRY(lwi_runs_cuda(context, &job.runs));

    by_key.value_size = int(lw_type_size(job.type));
    by_key.result_size = int(lw_type_size(job.result_type));
    const bool extends = by_key.result_size > by_key.value_size && lwi_is_signed_integer(job.type);
    by_key.sign = extends ? uint64_t(1) << (8 * by_key.value_size - 1) : 0;
    by_key.flip = lwi_order_flip(job.op, job.type);
    if (lwi_is_float(job.type)) {
        return job.type == LW_F32 ? launch_for<float>(context, by_key)
                                  : launch_for<double>(context, by_key);
    }
    return by_key.result_size == 8 ? launch_for<uint64_t>(context, by_key)
                                   : launch_for<uint32_t>(context, by_key);
}
