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

    int head; /* elements before the first aligned packet */
    int64_t packets;
    int windows;
    int window_bins;
    int copy_shift; /* log2 of the counters that a bin has */
};

/* How an element finds its bin. Bins are wide if the rounding of their edges is small beside them.
 */
enum rule { BY_VALUE, WIDE_BINS, ANY_BINS };

__device__ __noinline__ uint32_t find_any_bin(const lwi_bins &bins, double value) {
    return uint32_t(lwi_find_bin(bins, value));
}

/* As lwi_find_bin, by one comparison with the nearest edge. Adding 2^52 rounds to that edge's
 * number without the slow conversion instructions. */
LWI_DEVICE uint32_t find_wide_bin(const lwi_bins &bins, double value) {
    constexpr double rounder = 0x1p52;
    const double nearest = fma(value - bins.lower, bins.per_unit, rounder);
    const double edge = bins.lower + (nearest - rounder) * bins.width;
    const uint32_t bin = lwi_bit_cast<uint32_t>(nearest) - (value < edge ? 1 : 0);
    return value >= bins.lower && value <= bins.upper ? min(bin, uint32_t(bins.last)) : NO_BIN;
}

template <typename T>
LWI_DEVICE double as_double(T element, uint64_t sign) {
    if constexpr (lwi_floating<T>) {
        return element;
    } else if constexpr (sizeof(T) == 8) {
        return sign != 0 ? double(int64_t(element)) : double(element);
    } else {
        return double(element ^ uint32_t(sign)) - double(uint32_t(sign));
    }
}

template <rule Rule, typename T>
LWI_DEVICE uint32_t bin_of(const histogram_arguments &arguments, T element) {
    if constexpr (Rule == BY_VALUE) {
        return element <= T(arguments.limit - 1) ? uint32_t(element) : NO_BIN;
    } else {
        const double value = as_double(element, arguments.sign);
        return Rule == WIDE_BINS ? find_wide_bin(arguments.bins, value)
                                 : find_any_bin(arguments.bins, value);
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
template <typename T, rule Rule, typename Count, typename AfterTile>
LWI_DEVICE void read_elements(const histogram_arguments &arguments, reader place,
                              const Count &count, const AfterTile &after_tile) {
    constexpr int items = LWI_PACKET_BYTES / sizeof(T);
    const T *input = static_cast<const T *>(arguments.job.input);
    int64_t suspect = -1; /* an element at most a packet before one that has no bin */
    const auto take = [&](const auto &packet, int64_t position) {
#pragma unroll
        for (const T element : packet.items) {
            count(element);
        }
        if (Rule == BY_VALUE && T(arguments.limit) == arguments.limit) {
            T highest = 0;
#pragma unroll
            for (const T element : packet.items) {
                highest = element > highest ? element : highest;
            }
            suspect = highest >= T(arguments.limit) ? position : suspect;
        }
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
    if (Rule == BY_VALUE && suspect >= 0) {
        while (bin_of<Rule>(arguments, input[suspect]) != NO_BIN) {
            suspect++;
        }
        lwi_report(arguments.problem, LWI_BAD_BIN, suspect);
    }
}

struct window_shared {
    uint32_t counters[COUNTERS];
};

template <typename T, rule Rule>
LWI_DEVICE void window_kernel(const histogram_arguments &arguments, window_shared &shared) {
    constexpr bool bytes = sizeof(T) == 1;
    const int copies = bytes ? LWI_WARP : 1 << arguments.copy_shift;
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
            bytes ? uint32_t(element) : bin_of<Rule>(arguments, element) - first_bin;
        if (bytes || bin < window_bins) {
            atomicAdd(&mine[bin * copies], 1);
        }
    };
    read_elements<T, Rule>(arguments, place, count, [] {});
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < window_bins; i += THREADS) {
        uint32_t total = 0;
        for (int copy = 0; copy < copies; copy++) {
            total += shared.counters[i * copies + ((i + copy) & (copies - 1))];
        }
        const uint32_t bin = bytes ? bin_of<Rule>(arguments, T(i)) : first_bin + i;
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

template <typename T, rule Rule>
LWI_DEVICE void cache_kernel(const histogram_arguments &arguments, cache_shared &cache) {
    const auto count = [&](T element) {
        const uint32_t bin = bin_of<Rule>(arguments, element);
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
    read_elements<T, Rule>(arguments, {int(blockIdx.x), int(gridDim.x)}, count, after_tile);
    empty_cache(arguments, cache, true);
}

template <typename T, rule Rule>
lw_status count_in_windows(lw_context *context, histogram_arguments arguments, int64_t bins,
                           int64_t tiles) {
    arguments.windows = int(lwi_divide_up(bins, COUNTERS));
    arguments.window_bins = int(lwi_divide_up(bins, arguments.windows));
    while (1 << arguments.copy_shift < LWI_WARP &&
           arguments.window_bins << (arguments.copy_shift + 1) <= COUNTERS) {
        arguments.copy_shift++;
    }
    const int64_t resident = lwi_resident_blocks(context, tiles * arguments.windows, RESIDENT);
    const int64_t readers =
        lwi_max(resident / arguments.windows, lwi_divide_up(tiles, MOST_BLOCK_TILES));
    return lwi_launch<window_kernel<T, Rule>, THREADS, RESIDENT>(
        context, readers * arguments.windows, arguments);
}

template <typename T, rule Rule>
lw_status count_elements(lw_context *context, histogram_arguments arguments) {
    const lwi_histogram_job &job = arguments.job;
    arguments.head =
        int(lwi_min(job.count, lwi_items_before_packet(static_cast<const T *>(job.input))));
    arguments.packets = (job.count - arguments.head) / int64_t(LWI_PACKET_BYTES / sizeof(T));
    const int64_t tiles = lwi_max(1, lwi_divide_up(arguments.packets, TILE_PACKETS));
    if constexpr (sizeof(T) == 1) {
        return count_in_windows<T, Rule>(context, arguments, BYTE_VALUES, tiles);
    } else {
        /* Narrow bins are too rare for a window kernel of their own. */
        if constexpr (Rule != ANY_BINS) {
            const int64_t bins = Rule == BY_VALUE ? int64_t(arguments.limit) : job.bins;
            if (bins <= MOST_WINDOWS * COUNTERS) {
                return count_in_windows<T, Rule>(context, arguments, bins, tiles);
            }
        }
        const int64_t blocks = lwi_resident_blocks(context, tiles, RESIDENT);
        return lwi_launch<cache_kernel<T, Rule>, THREADS, RESIDENT>(context, blocks, arguments);
    }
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
    }
    /* An edge is then within an eighth of a bin of its exact place. */
    const bool wide =
        arguments.bins.width >= 16 * DBL_EPSILON * fmax(fabs(job->lower), fabs(job->upper));
    return lwi_with_element(job->type, [&](auto element) {
        using T = decltype(element);
        if constexpr (!lwi_floating<T>) {
            if (job->by_value) {
                return count_elements<T, BY_VALUE>(context, arguments);
            }
        }
        if constexpr (sizeof(T) > 1) {
            if (wide) {
                return count_elements<T, WIDE_BINS>(context, arguments);
            }
        }
        return count_elements<T, ANY_BINS>(context, arguments);
    });
}
