/* Compaction in one launch.
 *
 * A warp takes 32 rows of 32 elements, and lane r holds row r's flags as the bits of a word. The
 * block looks back with the count alone. Only then are the elements read, and only the kept ones.
 */
#include "compact/compact.h"
#include "cuda/flags.cuh"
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

struct compact_arguments {
    lwi_compact_job job;
    uint64_t value_bits; /* without flags, an element is kept if it has any of these */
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

template <typename T>
LWI_DEVICE uint32_t find_nonzero(const compact_arguments &compact, int64_t begin) {
    const T *input = static_cast<const T *>(compact.job.input);
    const int present = int(lwi_max(0, lwi_min(WARP_ELEMENTS, compact.job.count - begin)));
    uint32_t own_row = 0;
    for (int first = 0; first < LWI_WARP; first += rows_in_flight<T>) {
        T elements[rows_in_flight<T>];
#pragma unroll
        for (int i = 0; i < rows_in_flight<T>; i++) {
            const int place = (first + i) * LWI_WARP + lwi_lane();
            elements[i] = place < present ? input[begin + place] : T(0);
        }
#pragma unroll
        for (int i = 0; i < rows_in_flight<T>; i++) {
            const uint32_t row =
                __ballot_sync(LWI_ALL_LANES, (elements[i] & T(compact.value_bits)) != 0);
            own_row = first + i == lwi_lane() ? row : own_row;
        }
    }
    return own_row;
}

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

/* The number kept by earlier tiles. The last tile also reports the total. */
LWI_DEVICE uint64_t count_earlier(const compact_arguments &compact, compact_shared &shared) {
    const uint64_t own = lwi_sum_before(shared.warp_counts, int(blockDim.x / LWI_WARP));
    const uint64_t earlier = lwi_look_back<LW_SUM>(compact.chain, shared.ticket, uint64_t(0), own,
                                                   false, shared.look_back);
    if (shared.ticket.tile == gridDim.x - 1 && lwi_lane() == 0) {
        const auto total = int64_t(earlier + own);
        *compact.job.kept = total;
        if (total > compact.job.capacity) {
            lwi_report(compact.problem, LWI_OUTPUT_FULL, total);
        }
    }
    return earlier;
}

template <typename T>
LWI_DEVICE void compact_tile(const compact_arguments &compact, compact_shared &shared) {
    const lwi_compact_job &job = compact.job;
    if (threadIdx.x == 0) {
        shared.ticket = lwi_take_ticket<uint64_t>(compact.chain);
    }
    __syncthreads();

    const int64_t begin =
        int64_t(shared.ticket.tile) * blockDim.x * LWI_WARP + lwi_warp() * WARP_ELEMENTS;
    const int64_t row_begin = begin + lwi_lane() * LWI_WARP;
    uint32_t own_row =
        job.flags != nullptr
            ? uint32_t(lwi_flag_bits<LWI_WARP>(job.flags, job.count, row_begin, LWI_WARP))
            : find_nonzero<T>(compact, begin);
    const uint32_t row_end = lwi_warp_scan<LW_SUM>(uint32_t(__popc(own_row)));
    const uint32_t row_start = row_end - __popc(own_row);
    if (lwi_lane() == LWI_WARP - 1) {
        shared.warp_counts[lwi_warp()] = row_end;
    }
    __syncthreads();
    if (lwi_warp() == 0) {
        const uint64_t earlier = count_earlier(compact, shared);
        if (lwi_lane() == 0) {
            shared.kept_before = earlier;
        }
    }
    __syncthreads();

    const auto warp_start =
        int64_t(shared.kept_before + lwi_sum_before(shared.warp_counts, lwi_warp()));
    while (own_row != 0 && warp_start + row_start + __popc(own_row) > job.capacity) {
        own_row ^= 1U << (LWI_WARP - 1 - __clz(int(own_row)));
    }
    if (__any_sync(LWI_ALL_LANES, own_row != 0)) {
        move_kept(static_cast<const T *>(job.input) + begin,
                  static_cast<T *>(job.output) + warp_start, own_row, row_start);
    }
}

template <typename T, int Threads>
static lw_status launch_blocks(lw_context *context, const lwi_compact_job &job) {
    compact_arguments compact = {};
    compact.job = job;
    compact.value_bits = T(~T(0)) >> (lwi_is_float(job.type) ? 1 : 0);
    compact.problem = context->gpu->problem;
    const int64_t tiles = lwi_max(1, lwi_divide_up(job.count, Threads * LWI_WARP));
    if (tiles > 1) {
        LWI_TRY(lwi_open_chain(context, tiles, &compact.chain));
    }
    return lwi_launch<compact_tile<T>, Threads, compact_tuning::threads_resident / Threads>(
        context, tiles, compact);
}

template <typename T>
static lw_status launch_compact(lw_context *context, const lwi_compact_job &job) {
    return job.count < compact_tuning::large_from
               ? launch_blocks<T, compact_tuning::small_block>(context, job)
               : launch_blocks<T, compact_tuning::large_block>(context, job);
}

lw_status lwi_compact_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_compact_job *>(untyped);
    switch (lw_type_size(job.type)) {
    case 1:
        return launch_compact<uint8_t>(context, job);
    case 2:
        return launch_compact<uint16_t>(context, job);
    case 4:
        return launch_compact<uint32_t>(context, job);
    default:
        return launch_compact<uint64_t>(context, job);
    }
}
