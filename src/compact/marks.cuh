/* Moving marked elements to the front of an output in one launch.
 *
 * A warp takes 32 rows of 32 elements, and lane r holds row r's marks as the bits of a word. The
 * block looks back with the count alone. Only then are the elements read, and only the kept ones.
 */
#ifndef LWI_COMPACT_MARKS_CUH
#define LWI_COMPACT_MARKS_CUH

#include "cuda/look_back.cuh"
#include "cuda/warp_scan.cuh"

struct compact_tuning {
    static constexpr int threads_resident = 2048;
    static constexpr int bytes_in_flight = 32; /* for each thread */
    /* Large blocks look back less often, and small ones spread a small input more widely. */
    static constexpr int small_block = 256;
    static constexpr int large_block = 1024;
    static constexpr int64_t large_from = 1 << 22;
};

enum { WARP_ELEMENTS = LWI_WARP * LWI_WARP };

struct compact_plan {
    int64_t capacity;
    int64_t *kept;
    lwi_chain chain;
    uint64_t *problem;
};

struct compact_shared {
    lwi_look_back_shared<uint64_t> look_back;
    uint32_t warp_counts[LWI_WARP];
    uint64_t kept_before;
    lwi_ticket ticket;
};

template <typename T>
constexpr int rows_in_flight = compact_tuning::bytes_in_flight / (sizeof(T) < 4 ? 4 : sizeof(T));

/* `row_start` counts what the warp keeps before this lane's row. */
template <typename T>
LWI_DEVICE void move_kept(const T *input, T *output, uint32_t own_row, uint32_t row_start) {
    const unsigned own_bit = 1U << lwi_lane();
#pragma unroll 1
    for (int first = 0; first < LWI_WARP; first += rows_in_flight<T>) {
        T elements[rows_in_flight<T>];
#pragma unroll
        for (int i = 0; i < rows_in_flight<T>; i++) {
            const uint32_t row = __shfl_sync(LWI_ALL_LANES, own_row, first + i);
            elements[i] = (row & own_bit) != 0 ? input[(first + i) * LWI_WARP + lwi_lane()] : T(0);
        }
#pragma unroll
        for (int i = 0; i < rows_in_flight<T>; i++) {
            const uint32_t row = __shfl_sync(LWI_ALL_LANES, own_row, first + i);
            const uint32_t start = __shfl_sync(LWI_ALL_LANES, row_start, first + i);
            if ((row & own_bit) != 0) {
                output[start + __popc(row & (own_bit - 1))] = elements[i];
            }
        }
    }
}

/* Takes the block's tile, and returns where this warp's part of it begins. */
LWI_DEVICE int64_t open_tile(const compact_plan &plan, compact_shared &shared) {
    if (threadIdx.x == 0) {
        shared.ticket = lwi_take_ticket<uint64_t>(plan.chain);
    }
    __syncthreads();
    return int64_t(shared.ticket.tile) * blockDim.x * LWI_WARP + lwi_warp() * WARP_ELEMENTS;
}

/* The number kept by earlier tiles. The last tile also reports the total. */
LWI_DEVICE uint64_t count_earlier(const compact_plan &plan, compact_shared &shared) {
    const uint64_t own = lwi_sum_before(shared.warp_counts, int(blockDim.x / LWI_WARP));
    const uint64_t earlier =
        lwi_look_back<LW_SUM>(plan.chain, shared.ticket, uint64_t(0), own, false, shared.look_back);
    if (shared.ticket.tile == gridDim.x - 1 && lwi_lane() == 0) {
        const auto total = int64_t(earlier + own);
        *plan.kept = total;
        if (total > plan.capacity) {
            lwi_report(plan.problem, LWI_OUTPUT_FULL, total);
        }
    }
    return earlier;
}

/* Returns where the warp's output starts, and drops the marks that have no room there. */
LWI_DEVICE int64_t place_marks(const compact_plan &plan, compact_shared &shared, uint32_t &own_row,
                               uint32_t &row_start) {
    const uint32_t row_end = lwi_warp_scan<LW_SUM>(uint32_t(__popc(own_row)));
    row_start = row_end - __popc(own_row);
    if (lwi_lane() == LWI_WARP - 1) {
        shared.warp_counts[lwi_warp()] = row_end;
    }
    __syncthreads();
    if (lwi_warp() == 0) {
        const uint64_t earlier = count_earlier(plan, shared);
        if (lwi_lane() == 0) {
            shared.kept_before = earlier;
        }
    }
    __syncthreads();

    const auto warp_start =
        int64_t(shared.kept_before + lwi_sum_before(shared.warp_counts, lwi_warp()));
    while (own_row != 0 && warp_start + row_start + __popc(own_row) > plan.capacity) {
        own_row ^= 1U << (LWI_WARP - 1 - __clz(int(own_row)));
    }
    return warp_start;
}

template <auto Kernel, int Threads>
static lw_status launch_tiles_of(lw_context *context, int64_t count,
                                 lwi_arguments_of<Kernel> &arguments) {
    arguments.plan.problem = context->gpu->problem;
    const int64_t tiles = lwi_max(1, lwi_divide_up(count, Threads * LWI_WARP));
    if (tiles > 1) {
        LWI_TRY(lwi_open_chain(context, tiles, &arguments.plan.chain));
    }
    return lwi_launch<Kernel, Threads, compact_tuning::threads_resident / Threads>(context, tiles,
                                                                                   arguments);
}

/* Completes the arguments' `plan`, and launches a tile for every part of `count` elements. */
template <auto Kernel>
static lw_status launch_tiles(lw_context *context, int64_t count,
                              lwi_arguments_of<Kernel> &arguments) {
    return count < compact_tuning::large_from
               ? launch_tiles_of<Kernel, compact_tuning::small_block>(context, count, arguments)
               : launch_tiles_of<Kernel, compact_tuning::large_block>(context, count, arguments);
}

#endif
