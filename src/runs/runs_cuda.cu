/* Runs are a compaction whose marks are the keys that differ from the one before.
 *
 * A warp knows the length of every run that starts in its part but the last. For that one it writes
 * minus the start, and a second launch adds the position of the next head, wherever that is. */
#include "compact/marks.cuh"
#include "runs/runs.h"

namespace {

enum { JOINING_THREADS = 256 };

/* The first run that starts in a warp's part. */
struct first_head {
    int64_t run; /* 0 if there is none */
    int64_t position;
};

struct runs_arguments {
    lwi_runs_job job;
    compact_plan plan;
    uint64_t infinity;       /* the bits of a float type's; 0 for integers */
    first_head *first_heads; /* if lengths are wanted */
};

/* The same bits for keys that are equal. */
template <typename T>
LWI_DEVICE T canonical(T key, T infinity) {
    if (sizeof(T) < 4 || infinity == 0) {
        return key;
    }
    const T magnitude = key & T(T(~T(0)) >> 1);
    return magnitude > infinity ? T(~T(0)) : magnitude == 0 ? T(0) : key;
}

template <typename T>
LWI_DEVICE uint32_t mark_heads(const runs_arguments &runs, int64_t begin) {
    const int present = int(lwi_max(0, lwi_min(WARP_ELEMENTS, runs.job.count - begin)));
    if (present == 0) {
        return 0;
    }
    const T *keys = static_cast<const T *>(runs.job.keys) + begin;
    if (lwi_lane() == 0) {
        lwi_prefetch_range(keys, 0, present * int64_t(sizeof(T)));
    }
    const auto infinity = T(runs.infinity);
    T above = canonical(keys[begin != 0 ? -1 : 0], infinity);
    uint32_t own_row = 0;
#pragma unroll 1
    for (int first = 0; first < LWI_WARP; first += rows_in_flight<T>) {
        T rows[rows_in_flight<T>];
#pragma unroll
        for (int i = 0; i < rows_in_flight<T>; i++) {
            /* Repeating the last key makes no head. */
            rows[i] = keys[min((first + i) * LWI_WARP + lwi_lane(), present - 1)];
        }
#pragma unroll
        for (int i = 0; i < rows_in_flight<T>; i++) {
            const T key = canonical(rows[i], infinity);
            const auto before =
                T(__shfl_sync(LWI_ALL_LANES, lwi_lane() == LWI_WARP - 1 ? above : key,
                              lwi_lane() + LWI_WARP - 1));
            const uint32_t row = __ballot_sync(LWI_ALL_LANES, key != before);
            own_row = first + i == lwi_lane() ? row : own_row;
            above = key;
        }
    }
    return own_row | uint32_t(begin == 0 && lwi_lane() == 0);
}

/* Goes through the rows that have heads from the last, so that the next head is always known. */
LWI_DEVICE void write_extents(const runs_arguments &runs, int64_t begin, int64_t first_run,
                              uint32_t own_row, uint32_t row_start) {
    const lwi_runs_job &job = runs.job;
    int next_head = -1;
    unsigned rows = __ballot_sync(LWI_ALL_LANES, own_row != 0);
#pragma unroll 1
    while (rows != 0) {
        const int number = LWI_WARP - 1 - __clz(int(rows));
        rows ^= 1U << number;
        const uint32_t row = __shfl_sync(LWI_ALL_LANES, own_row, number);
        const int64_t run = first_run + (__shfl_sync(LWI_ALL_LANES, row_start, number) +
                                         __popc(row & lwi_lanes_below()));
        const int place = number * LWI_WARP + lwi_lane();
        const uint32_t onwards = row >> lwi_lane();
        if ((onwards & 1) != 0 && job.starts != nullptr) {
            job.starts[run] = begin + place;
        }
        if ((onwards & 1) != 0 && job.lengths != nullptr) {
            job.lengths[run] = onwards != 1     ? __ffs(int(onwards >> 1))
                               : next_head >= 0 ? next_head - place
                                                : -(begin + place);
        }
        next_head = number * LWI_WARP + __ffs(int(row)) - 1;
    }
    if (job.lengths != nullptr && begin < job.count && lwi_lane() == 0) {
        runs.first_heads[begin / WARP_ELEMENTS] = {next_head >= 0 ? first_run : 0,
                                                   begin + next_head};
    }
}

template <typename T>
LWI_DEVICE void runs_tile(const runs_arguments &runs, compact_shared &shared) {
    const lwi_runs_job &job = runs.job;
    const int64_t begin = open_tile(runs.plan, shared);
    uint32_t own_row = mark_heads<T>(runs, begin);
    uint32_t row_start = 0;
    const int64_t first_run = place_marks(runs.plan, shared, own_row, row_start);
    if (job.heads != nullptr && begin < job.count) {
        job.heads[begin / LWI_WARP + lwi_lane()] = own_row;
        if (lwi_lane() == 0) {
            job.first_runs[begin / WARP_ELEMENTS] = first_run + (own_row & 1) - 1;
        }
    }
    if (job.unique != nullptr && __any_sync(LWI_ALL_LANES, own_row != 0)) {
        move_kept(static_cast<const T *>(job.keys) + begin,
                  static_cast<T *>(job.unique) + first_run, own_row, row_start);
    }
    if (job.starts != nullptr || job.lengths != nullptr) {
        write_extents(runs, begin, first_run, own_row, row_start);
    }
}

/* The array's end counts as one more part, with a head at its start. */
LWI_DEVICE void join_parts(const runs_arguments &runs, lwi_no_shared &) {
    const lwi_runs_job &job = runs.job;
    const int64_t parts = lwi_divide_up(job.count, WARP_ELEMENTS);
    const int64_t part = int64_t(blockIdx.x) * JOINING_THREADS + threadIdx.x;
    if (part > parts) {
        return;
    }
    const first_head head =
        part < parts ? runs.first_heads[part] : first_head{*job.runs, job.count};
    if (head.run > 0 && head.run <= job.capacity) {
        job.lengths[head.run - 1] += head.position;
    }
}

} // namespace

lw_status lwi_runs_cuda(lw_context *context, const void *untyped) {
    runs_arguments runs = {};
    runs.job = *static_cast<const lwi_runs_job *>(untyped);
    const lwi_runs_job &job = runs.job;
    runs.plan.capacity = job.capacity;
    runs.plan.kept = job.runs;
    runs.infinity = job.type == LW_F32   ? 0x7f800000
                    : job.type == LW_F64 ? uint64_t(0x7ff) << 52
                                         : 0;
    const int64_t parts = lwi_divide_up(job.count, WARP_ELEMENTS);
    const bool joined = job.lengths != nullptr && parts != 0;
    if (joined) {
        void *memory = nullptr;
        LWI_TRY(lwi_gpu_scratch(context, size_t(parts) * sizeof(first_head), &memory));
        runs.first_heads = static_cast<first_head *>(memory);
    }
    LWI_TRY(lwi_with_element(job.type, [&](auto element) {
        return launch_tiles<runs_tile<lwi_word<sizeof element>>>(context, job.count, runs);
    }));
    return lwi_launch<join_parts, JOINING_THREADS>(
        context, joined ? lwi_divide_up(parts + 1, JOINING_THREADS) : 0, runs);
}
