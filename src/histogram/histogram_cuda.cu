/* Histograms on the GPU. Blocks count in shared memory and add their totals to the output.
 *
 * Few bins: each has a counter for every lane, so no data can cause a bank conflict.
 * More: the bins divide into windows, and a block counts one window of the input that it reads.
 * Very many: shared memory caches the bins that a block meets first, which absorbs frequent values
 * and runs, and the other elements go straight to the output.
 * Bytes are counted by value, and only the 256 totals are binned. */
#include "cuda/operators.cuh"
#include "histogram/bins.h"
#include "histogram/histogram.h"

#include <float.h>

namespace {

constexpr int THREADS = 512;
constexpr int RESIDENT = 2;
constexpr int IN_FLIGHT = 4;
constexpr int TILE_PACKETS = THREADS * IN_FLIGHT;
constexpr int COUNTERS = 24 << 10;
constexpr int MOST_WINDOWS = 8;
constexpr int CACHE_BITS = 13;
constexpr int CACHE_TILES = 4;                /* between flushes of the cache */
constexpr int64_t MOST_BLOCK_TILES = 1 << 16; /* keeps a block's counts in 32 bits */

constexpr uint32_t NO_BIN = UINT32_MAX;
constexpr int BYTE_VALUES = 256;

struct histogram_arguments {
    lwi_histogram_job job;
    uint64_t *problem;
    uint64_t sign;  /* the sign bit of a signed integer, or 0 */
    uint64_t limit; /* counting by value, elements read as unsigned must be below it */
    lwi_bins bins;
    bool bins_are_wide; /* beside the rounding of their edges */
    int head;           /* elements before the first aligned packet */
    int64_t packets;
    int windows;
    int window_bins;
    int copy_shift; /* log2 of the counters that a bin has */
};

__device__ __noinline__ int32_t find_narrow_bin(const lwi_bins &bins, double value) {
    return lwi_find_bin(bins, value);
}

/* As lwi_find_bin. If bins are wide, one comparison with the nearest edge settles it. Adding 2^52
 * rounds to that edge's number without the slow conversion instructions. */
LWI_DEVICE uint32_t bin_of_double(const histogram_arguments &arguments, double value) {
    const lwi_bins &bins = arguments.bins;
    if (!arguments.bins_are_wide) {
        return uint32_t(find_narrow_bin(bins, value));
    }
    constexpr double rounder = 0x1p52;
    const double nearest = fma(value - bins.lower, bins.per_unit, rounder);
    const double edge = bins.lower + (nearest - rounder) * bins.width;
    const uint32_t bin = lwi_bit_cast<uint32_t>(nearest) - (value < edge ? 1 : 0);
    return value >= bins.lower && value <= bins.upper ? min(bin, uint32_t(bins.last)) : NO_BIN;
}

template <bool ByValue, typename T>
LWI_DEVICE uint32_t bin_of(const histogram_arguments &arguments, T element) {
    if constexpr (ByValue) {
        return element <= T(arguments.limit - 1) ? uint32_t(element) : NO_BIN;
    } else if constexpr (lwi_floating<T>) {
        return bin_of_double(arguments, element);
    } else if constexpr (sizeof(T) == 8) {
        return bin_of_double(arguments,
                             arguments.sign != 0 ? double(int64_t(element)) : double(element));
    } else {
        const auto sign = uint32_t(arguments.sign);
        return bin_of_double(arguments, double(element ^ sign) - double(sign));
    }
}

LWI_DEVICE void add_to_output(const histogram_arguments &arguments, uint32_t bin, uint32_t count) {
    atomicAdd(reinterpret_cast<unsigned long long *>(arguments.job.counts) + bin, count);
}

/* A block's place among those of its window. */
struct reader {
    int block;
    int blocks;
};

/* Calls `count` with the block's elements, and `after_tile` in all threads after each tile. */
template <typename T, bool ByValue, typename Count, typename AfterTile>
LWI_DEVICE void read_elements(const histogram_arguments &arguments, reader place,
                              const Count &count, const AfterTile &after_tile) {
    constexpr int items = LWI_PACKET_BYTES / sizeof(T);
    const T *input = static_cast<const T *>(arguments.job.input);
    int64_t suspect = -1; /* an element at most a packet before one that has no bin */
    const auto take = [&](const auto &packet, int64_t position) {
        bool bad = false;
#pragma unroll
        for (const T element : packet.items) {
            count(element);
            bad |= ByValue && bin_of<ByValue>(arguments, element) == NO_BIN;
        }
        suspect = bad ? position : suspect;
    };
#pragma unroll 1
    for (int64_t tile = place.block; tile * TILE_PACKETS < arguments.packets;
         tile += place.blocks) {
        const int64_t first = tile * TILE_PACKETS + threadIdx.x;
        const int left = int(lwi_min(arguments.packets - first, TILE_PACKETS));
        const int64_t position = arguments.head + first * items;
        uint4 packets[IN_FLIGHT] = {};
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            if (i * THREADS < left) {
                packets[i] = lwi_read_bits(input + position + i * THREADS * items);
            }
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            if (i * THREADS < left) {
                take(lwi_bit_cast<lwi_packet<T>>(packets[i]), position + i * THREADS * items);
            }
        }
        after_tile();
    }
    const int64_t loose =
        threadIdx.x + (int(threadIdx.x) < arguments.head ? 0 : arguments.packets * items);
    if (place.block == 0 && loose < arguments.job.count) {
        take(lwi_packet<T, 1>{{input[loose]}}, loose);
    }
    if (ByValue && suspect >= 0) {
        while (bin_of<ByValue>(arguments, input[suspect]) != NO_BIN) {
            suspect++;
        }
        lwi_report(arguments.problem, LWI_BAD_BIN, suspect);
    }
}

struct window_shared {
    uint32_t counters[COUNTERS];
};

template <typename T, bool ByValue>
LWI_DEVICE void window_kernel(const histogram_arguments &arguments, window_shared &shared) {
    constexpr bool bytes = sizeof(T) == 1;
    const int copies = 1 << arguments.copy_shift;
    const uint32_t window_bins = arguments.window_bins;
    for (uint32_t i = threadIdx.x; i < window_bins * copies; i += THREADS) {
        shared.counters[i] = 0;
    }
    __syncthreads();
    /* Neighbouring blocks read the same tiles, so all but one find them in the L2 cache. */
    const uint32_t first_bin = blockIdx.x % arguments.windows * window_bins;
    const reader place = {int(blockIdx.x / arguments.windows), int(gridDim.x / arguments.windows)};
    uint32_t *mine = &shared.counters[threadIdx.x & (copies - 1)];
    const auto count = [&](T element) {
        const uint32_t bin =
            bytes ? uint32_t(element) : bin_of<ByValue>(arguments, element) - first_bin;
        if (bytes || bin < window_bins) {
            atomicAdd(&mine[bin * copies], 1);
        }
    };
    read_elements<T, ByValue>(arguments, place, count, [] {});
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < window_bins; i += THREADS) {
        uint32_t total = 0;
        for (int copy = 0; copy < copies; copy++) {
            total += shared.counters[i * copies + ((i + copy) & (copies - 1))];
        }
        const uint32_t bin = bytes ? bin_of<ByValue>(arguments, T(i)) : first_bin + i;
        if (total != 0 && bin != NO_BIN) {
            add_to_output(arguments, bin, total);
        }
    }
}

struct cache_shared {
    uint32_t bins[1 << CACHE_BITS]; /* NO_BIN if the line is free */
    uint32_t counts[1 << CACHE_BITS];
};

LWI_DEVICE void empty_cache(const histogram_arguments &arguments, cache_shared &cache, bool used) {
    __syncthreads();
    for (int line = threadIdx.x; line < LWI_COUNT_OF(cache.bins); line += THREADS) {
        if (used && cache.bins[line] != NO_BIN) {
            add_to_output(arguments, cache.bins[line], cache.counts[line]);
        }
        cache.bins[line] = NO_BIN;
        cache.counts[line] = 0;
    }
    __syncthreads();
}

template <typename T, bool ByValue>
LWI_DEVICE void cache_kernel(const histogram_arguments &arguments, cache_shared &cache) {
    const auto count = [&](T element) {
        const uint32_t bin = bin_of<ByValue>(arguments, element);
        if (bin == NO_BIN) {
            return;
        }
        constexpr uint32_t golden_ratio = 0x9e3779b1;
        const uint32_t line = bin * golden_ratio >> (32 - CACHE_BITS);
        uint32_t holder = atomicOr(&cache.bins[line], 0);
        if (holder == NO_BIN) {
            holder = atomicCAS(&cache.bins[line], NO_BIN, bin);
        }
        if (holder == NO_BIN || holder == bin) {
            atomicAdd(&cache.counts[line], 1);
        } else {
            add_to_output(arguments, bin, 1);
        }
    };
    int tiles = 0;
    const auto after_tile = [&] {
        if (++tiles % CACHE_TILES == 0) {
            empty_cache(arguments, cache, true);
        }
    };
    empty_cache(arguments, cache, false);
    read_elements<T, ByValue>(arguments, {int(blockIdx.x), int(gridDim.x)}, count, after_tile);
    empty_cache(arguments, cache, true);
}

template <typename T, bool ByValue>
lw_status count_elements(lw_context *context, histogram_arguments arguments) {
    const lwi_histogram_job &job = arguments.job;
    arguments.head =
        int(lwi_min(job.count, lwi_items_before_packet(static_cast<const T *>(job.input))));
    arguments.packets = (job.count - arguments.head) / int64_t(LWI_PACKET_BYTES / sizeof(T));
    const int64_t tiles = lwi_max(1, lwi_divide_up(arguments.packets, TILE_PACKETS));
    const int64_t blocks = lwi_resident_blocks(context, tiles, RESIDENT);
    const int64_t bins = sizeof(T) == 1 ? BYTE_VALUES
                         : ByValue      ? int64_t(arguments.limit)
                                        : job.bins;
    if constexpr (sizeof(T) > 1) {
        if (bins > MOST_WINDOWS * COUNTERS) {
            return lwi_launch<cache_kernel<T, ByValue>, THREADS, RESIDENT>(context, blocks,
                                                                           arguments);
        }
    }
    arguments.windows = int(lwi_divide_up(bins, COUNTERS));
    arguments.window_bins = int(lwi_divide_up(bins, arguments.windows));
    while (1 << arguments.copy_shift < LWI_WARP &&
           arguments.window_bins << (arguments.copy_shift + 1) <= COUNTERS) {
        arguments.copy_shift++;
    }
    const int64_t resident = lwi_resident_blocks(context, tiles * arguments.windows, RESIDENT);
    const int64_t readers =
        lwi_max(resident / arguments.windows, lwi_divide_up(tiles, MOST_BLOCK_TILES));
    return lwi_launch<window_kernel<T, ByValue>, THREADS, RESIDENT>(
        context, readers * arguments.windows, arguments);
}

} // namespace

lw_status lwi_histogram_cuda(lw_context *context, const void *untyped) {
    const auto *job = static_cast<const lwi_histogram_job *>(untyped);
    LWI_TRY_CUDA(
        cudaMemsetAsync(job->counts, 0, size_t(job->bins) * sizeof(int64_t), context->gpu->stream));
    if (job->count == 0) {
        return LW_OK;
    }
    histogram_arguments arguments = {};
    arguments.job = *job;
    arguments.problem = context->gpu->problem;
    arguments.sign = lwi_order_flip(LW_MIN, job->type);
    if (job->by_value) {
        const int value_bits = 8 * int(lw_type_size(job->type)) - (arguments.sign != 0 ? 1 : 0);
        arguments.limit = uint64_t(lwi_min(job->bins, int64_t(1) << lwi_min(value_bits, 32)));
    } else {
        arguments.bins = lwi_equal_bins(job->lower, job->upper, job->bins);
        /* An edge is then within an eighth of a bin of its exact place. */
        const double largest = fmax(fabs(job->lower), fabs(job->upper));
        arguments.bins_are_wide = arguments.bins.width >= 16 * DBL_EPSILON * largest;
    }
    return lwi_with_element(job->type, [&](auto element) {
        using T = decltype(element);
        if constexpr (!lwi_floating<T>) {
            if (job->by_value) {
                return count_elements<T, true>(context, arguments);
            }
        }
        return count_elements<T, false>(context, arguments);
    });
}
