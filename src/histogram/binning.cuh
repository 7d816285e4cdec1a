/* What the histogram's kernels share: reading the elements, and finding their bins. */
#ifndef LWI_HISTOGRAM_BINNING_CUH
#define LWI_HISTOGRAM_BINNING_CUH

#include "cuda/operators.cuh"
#include "histogram/bins.h"
#include "histogram/histogram.h"

constexpr int THREADS = 512;
constexpr int IN_FLIGHT = 4;
constexpr int TILE_PACKETS = THREADS * IN_FLIGHT;
constexpr uint32_t NO_BIN = UINT32_MAX;

struct histogram_arguments {
    lwi_histogram_job job;
    uint64_t *problem;
    uint64_t sign;  /* the sign bit of a signed integer, or 0 */
    uint64_t limit; /* counting by value, elements read as unsigned must be below it */
    lwi_bins bins;
    float scale; /* with `shift`, takes the bounds to 0 and 1 */
    float shift;

    int head; /* elements before the first aligned packet */
    int64_t packets;
    int windows;
    int window_bins;
    int copy_shift; /* log2 of the counters that a bin has */
};

/* How an element finds its bin. Bins are wide if the rounding of their edges is small beside them,
 * and can have a table if that holds for floats too. */
enum rule { BY_VALUE, TABLED_BINS, WIDE_BINS, ANY_BINS };

static __device__ __noinline__ uint32_t find_any_bin(const lwi_bins &bins, double value) {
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

template <typename Count>
LWI_DEVICE auto one_by_one(const Count &count) {
    return [&count](const auto &packet) {
#pragma unroll
        for (const auto element : packet.items) {
            count(element);
        }
    };
}

/* Calls `count` with the block's packets, and `after_tile` in all threads after each tile. */
template <typename T, rule Rule, typename Count, typename AfterTile>
LWI_DEVICE void read_elements(const histogram_arguments &arguments, reader place,
                              const Count &count, const AfterTile &after_tile) {
    constexpr int items = LWI_PACKET_BYTES / sizeof(T);
    const T *input = static_cast<const T *>(arguments.job.input);
    int64_t suspect = -1; /* an element at most a packet before one that has no bin */
    const auto take = [&](const auto &packet, int64_t position) {
        count(packet);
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

#endif
