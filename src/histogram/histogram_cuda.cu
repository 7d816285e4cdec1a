/* Histograms on the GPU. Blocks count in shared memory and add their totals to the output.
 *
 * Few bins: each has a counter for every lane, so no data can cause a bank conflict. Elements that
 * floats can hold are compared with a table of edges beside the counters, which spares the doubles.
 * More: the bins divide into windows, and a block counts one window of the input that it reads.
 * Very many: shared memory caches the bins that a block meets first, which absorbs frequent values
 * and runs, and the other elements go straight to the output.
 * Bytes are counted by value, and only the 256 totals are binned. */
#include "histogram/binning.cuh"

#include <float.h>

namespace {

constexpr int RESIDENT = 2;
constexpr int COUNTERS = 24 << 10;
constexpr int TABLE_SLOTS = COUNTERS / 2;
constexpr int MOST_TABLED_BINS = 4096; /* more cost a small input too much */
constexpr int MOST_WINDOWS = 8;
constexpr int CACHE_BITS = 13;
constexpr int CACHE_TILES = 4;                /* between flushes of the cache */
constexpr int64_t MOST_BLOCK_TILES = 1 << 16; /* keeps a block's counts in 32 bits */

constexpr int BYTE_VALUES = 256;

struct window_shared {
    uint32_t counters[COUNTERS];
};

/* Neighbouring threads start at different copies, which are in different banks. */
LWI_DEVICE uint32_t sum_copies(const uint32_t *counters, int copies) {
    uint32_t total = 0;
    for (int copy = 0; copy < copies; copy++) {
        total += counters[(threadIdx.x + copy) & (copies - 1)];
    }
    return total;
}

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
    read_elements<T, Rule>(arguments, place, one_by_one(count), [] {});
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < window_bins; i += THREADS) {
        const uint32_t total = sum_copies(&shared.counters[i * copies], copies);
        const uint32_t bin = bytes ? bin_of<Rule>(arguments, T(i)) : first_bin + i;
        if (total != 0 && bin != NO_BIN) {
            add_to_output(arguments, bin, total);
        }
    }
}

/* Slot s counts what lies from edge s - 1 up to edge s, so the first and the last are no bins. */
struct table_shared {
    uint32_t counters[TABLE_SLOTS];
    float edges[TABLE_SLOTS];
};

/* The least float of a bin, or beyond the last. */
LWI_DEVICE float float_edge(const lwi_bins &bins, int bin) {
    const bool beyond = bin > bins.last;
    const double edge = beyond ? bins.upper : lwi_lower_edge(bins, bin);
    const auto nearest = float(edge);
    return nearest < edge || (beyond && nearest == edge) ? nextafterf(nearest, INFINITY) : nearest;
}

/* Exact below 2^24. Larger integers stay outside the bounds of a table. */
template <typename T>
LWI_DEVICE float as_float(T element, uint32_t sign) {
    if constexpr (lwi_floating<T>) {
        return element;
    } else if constexpr (sizeof(T) == 4) {
        return float(int32_t(min(element, sign | INT32_MAX)));
    } else {
        return float(int32_t((element ^ sign) - sign));
    }
}

template <typename T>
LWI_DEVICE T *at_byte(T *array, uint32_t byte) {
    return reinterpret_cast<T *>(reinterpret_cast<char *>(array) + byte);
}

template <typename T>
LWI_DEVICE void table_kernel(const histogram_arguments &arguments, table_shared &shared) {
    const int copies = 1 << arguments.copy_shift;
    const int bins = arguments.bins.last + 1;
    for (int slot = int(threadIdx.x); slot <= bins; slot += THREADS) {
        const float edge = float_edge(arguments.bins, slot);
        for (int copy = 0; copy < copies; copy++) {
            const int place = slot * copies + ((slot + copy) & (copies - 1));
            shared.edges[place] = edge;
            shared.counters[place] = 0;
        }
    }
    __syncthreads();
    /* A fraction of this subnormal number rounds to the one whose bits number the nearest edge. */
    const auto last_edge = lwi_bit_cast<float>(bins);
    const uint32_t slot_bytes = lwi_opaque(uint32_t(copies * sizeof(uint32_t)));
    const uint32_t copy_bytes = (threadIdx.x & (copies - 1)) * sizeof(uint32_t);
    const auto count = [&](const auto &packet) {
        uint32_t places[LWI_COUNT_OF(packet.items)];
#pragma unroll
        for (int i = 0; i < LWI_COUNT_OF(places); i++) {
            const float value = as_float(packet.items[i], uint32_t(arguments.sign));
            const float fraction = fmaf(value, arguments.scale, arguments.shift);
            const auto slot = lwi_bit_cast<uint32_t>(fminf(fmaxf(fraction, 0), 1) * last_edge);
            places[i] = slot * slot_bytes + copy_bytes;
            places[i] += value >= *at_byte(shared.edges, places[i]) ? slot_bytes : 0;
        }
#pragma unroll
        for (const uint32_t place : places) {
            atomicAdd(at_byte(shared.counters, place), 1);
        }
    };
    read_elements<T, TABLED_BINS>(arguments, {int(blockIdx.x), int(gridDim.x)}, count, [] {});
    __syncthreads();
    for (int bin = int(threadIdx.x); bin < bins; bin += THREADS) {
        const uint32_t total = sum_copies(&shared.counters[(bin + 1) * copies], copies);
        if (total != 0) {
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
    read_elements<T, Rule>(arguments, {int(blockIdx.x), int(gridDim.x)}, one_by_one(count),
                           after_tile);
    empty_cache(arguments, cache, true);
}

int copy_shift_for(int64_t counters, int room) {
    int shift = 0;
    while (1 << shift < LWI_WARP && counters << (shift + 1) <= room) {
        shift++;
    }
    return shift;
}

int64_t readers_for(const lw_context *context, int64_t tiles, int windows) {
    return lwi_max(lwi_resident_blocks(context, tiles * windows, RESIDENT) / windows,
                   lwi_divide_up(tiles, MOST_BLOCK_TILES));
}

template <typename T>
lw_status count_by_table(lw_context *context, histogram_arguments arguments, int64_t tiles) {
    const lwi_histogram_job &job = arguments.job;
    arguments.scale = float(1 / (job.upper - job.lower));
    arguments.shift = float(-job.lower / (job.upper - job.lower));
    arguments.copy_shift = copy_shift_for(job.bins + 2, TABLE_SLOTS);
    return lwi_launch<table_kernel<T>, THREADS, RESIDENT>(context, readers_for(context, tiles, 1),
                                                          arguments);
}

template <typename T, rule Rule>
lw_status count_in_windows(lw_context *context, histogram_arguments arguments, int64_t bins,
                           int64_t tiles) {
    arguments.windows = int(lwi_divide_up(bins, COUNTERS));
    arguments.window_bins = int(lwi_divide_up(bins, arguments.windows));
    arguments.copy_shift = copy_shift_for(arguments.window_bins, COUNTERS);
    const int64_t readers = readers_for(context, tiles, arguments.windows);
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
    } else if constexpr (Rule == TABLED_BINS) {
        return count_by_table<T>(context, arguments, tiles);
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

/* Whether rounding by `epsilon` moves an edge or an estimate by less than an eighth of a bin. */
bool are_wide(const lwi_bins &bins, double epsilon) {
    return bins.width >= 16 * epsilon * fmax(fabs(bins.lower), fabs(bins.upper));
}

bool can_have_table(const lwi_bins &bins, bool integers) {
    constexpr double exact_integers = 0x1p24;
    constexpr double far_from_limits = 0x1p100; /* of floats, for the scale and the edges */
    const double reach = fmax(fabs(bins.lower), fabs(bins.upper));
    return bins.last < MOST_TABLED_BINS && are_wide(bins, FLT_EPSILON) &&
           reach < (integers ? exact_integers : far_from_limits) &&
           bins.width > 1 / far_from_limits;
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
    return lwi_with_element(job->type, [&](auto element) {
        using T = decltype(element);
        if constexpr (!lwi_floating<T>) {
            if (job->by_value) {
                return count_elements<T, BY_VALUE>(context, arguments);
            }
        }
        if constexpr (sizeof(T) == 2 || sizeof(T) == 4) {
            if (can_have_table(arguments.bins, !lwi_floating<T>)) {
                return count_elements<T, TABLED_BINS>(context, arguments);
            }
        }
        if constexpr (sizeof(T) > 1) {
            if (are_wide(arguments.bins, DBL_EPSILON)) {
                return count_elements<T, WIDE_BINS>(context, arguments);
            }
        }
        return count_elements<T, ANY_BINS>(context, arguments);
    });
}
