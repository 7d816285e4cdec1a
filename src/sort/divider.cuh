/* The rule that gives each key of a segment its bin, and how a sample of the keys chooses it.
 *
 * Where the sample is even, the bins are a ruler's cells. Otherwise they end at splitters from the
 * sorted sample, and a table of finer cells leaves a key only a few of those to search. A value
 * that would be a splitter twice gets a bin to itself, which needs no more sorting. */
#ifndef LWI_SORT_DIVIDER_CUH
#define LWI_SORT_DIVIDER_CUH

#include "sort/places.cuh"
#include "sort/sample.cuh"

enum { DIVIDER_CELLS = 2048 };

/* A ruler is kept if no bin is this many standard deviations over its share of the sample. */
constexpr float MOST_DEVIATIONS = 5.0F;

template <typename Number>
struct alignas(LWI_PACKET_BYTES) divider {
    ruler<Number> rule;
    uint32_t first_step; /* of the search, or 0 if the cells are the bins */
    bool by_magnitude;   /* whether the cells widen with their distance from the ruler's low end */
    alignas(LWI_PACKET_BYTES) uint16_t first_bins[DIVIDER_CELLS];
    Number splitters[ALL_BINS]; /* the highest number that each bin takes */
};

/* The part of the keys that one divider serves: all of them, or a bin of the first level. */
struct segment {
    uint32_t position;
    uint32_t count;
    uint32_t first_tile;
    uint32_t tiles;
    uint32_t one_value;
    uint32_t bins_of_one_value[ALL_BINS / LWI_WARP];
    uint32_t bin_counts[ALL_BINS];
};

LWI_DEVICE bool has_one_value(const segment &part, uint32_t bin) {
    return (part.bins_of_one_value[bin / LWI_WARP] >> bin % LWI_WARP & 1) != 0;
}

/* As a float would hold it: an exponent, and as many of the next bits as the cells allow. */
template <typename Number>
LWI_DEVICE uint32_t magnitude_cell(const ruler<Number> &rule, Number number) {
    constexpr int bits = NUMBER_BITS<Number>;
    constexpr uint32_t per_doubling = DIVIDER_CELLS / bits;
    const Number distance = (max(number, rule.low) - rule.low) | 1;
    const int zeros = leading_zeros(distance);
    return (bits - 2 - zeros) * per_doubling +
           uint32_t(distance << zeros >> (bits - 32)) / ((1U << 31) / per_doubling);
}

template <typename Number, int Count>
LWI_DEVICE void find_bins(const divider<Number> &divide, const Number (&numbers)[Count],
                          uint32_t *bins) {
    const ruler<Number> rule = divide.rule;
    if (divide.by_magnitude) {
#pragma unroll
        for (int i = 0; i < Count; i++) {
            bins[i] = magnitude_cell(rule, numbers[i]);
        }
    } else {
#pragma unroll
        for (int i = 0; i < Count; i++) {
            bins[i] = cell_of(rule, numbers[i]);
        }
    }
    uint32_t step = divide.first_step;
    if (step == 0) {
        return;
    }
#pragma unroll
    for (int i = 0; i < Count; i++) {
        bins[i] = divide.first_bins[bins[i]];
    }
#pragma unroll 1
    for (; step != 0; step /= 2) {
#pragma unroll
        for (int i = 0; i < Count; i++) {
            const uint32_t probe = min(bins[i] + step - 1, uint32_t(PADDING_BIN));
            bins[i] += divide.splitters[probe] < numbers[i] ? step : 0;
        }
    }
}

template <typename Number>
struct divider_shared {
    key_sample<Number> sample;
    union {
        uint32_t counts[ALL_BINS];
        Number splitters[ALL_BINS];
    };
    uint16_t cells[2][ALL_BINS]; /* of the splitters */
    warp_words crowds[2];
    warp_words totals;
};

template <typename Number>
LWI_DEVICE bool is_even(uint32_t count, const ruler<Number> &rule, uint32_t bins,
                        divider_shared<Number> &shared) {
    shared.counts[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll 4
    for (uint32_t i = threadIdx.x; i < count; i += TILE_THREADS) {
        atomicAdd(&shared.counts[cell_of(rule, sampled(shared.sample, i))], 1U);
    }
    __syncthreads();
    const float share = float(count) / float(bins);
    const float most = share + MOST_DEVIATIONS * sqrtf(share);
    return __syncthreads_or(float(shared.counts[threadIdx.x]) > most) == 0;
}

/* Takes splitters from the sorted sample, and fills the rest with the highest number. */
template <typename Number>
LWI_DEVICE void pick_splitters(uint32_t count, uint32_t bins, divider_shared<Number> &shared) {
    const int own = int(threadIdx.x);
    const int picks = int(bins) - 1;
    Number near[4]; /* two picks back to one ahead */
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const uint32_t rank = uint32_t(min(max(own + i - 1, 1), picks)) * count / bins;
        near[i] = sampled(shared.sample, rank);
    }
    const bool repeats = own > 0 && near[1] == near[2];
    const bool repeats_again = own > 1 && near[0] == near[2];
    /* The first of equal picks ends the bin before theirs, unless another pick does. */
    const bool opens = !repeats && own + 1 < picks && near[3] == near[2];
    const Number floor = own > 0 ? near[1] + 1 : 0;
    const bool kept = own < picks && !repeats_again && !(opens && near[2] == floor);
    shared.splitters[own] = ~Number(0);
    const uint32_t index = sum_earlier_threads(kept ? 1 : 0, shared.totals);
    if (kept) {
        shared.splitters[index] = near[2] - (opens ? 1 : 0);
    }
    __syncthreads();
}

/* How many of the splitters' sorted cells are before this one. */
LWI_DEVICE uint32_t splitters_before(const uint16_t *cells, uint32_t cell) {
    uint32_t count = 0;
#pragma unroll
    for (uint32_t step = ALL_BINS / 2; step != 0; step /= 2) {
        count += cells[count + step - 1] < cell ? step : 0;
    }
    return count;
}

/* Of the two kinds of cells, takes the one that leaves the shorter search. */
template <typename Number>
LWI_DEVICE void write_splitters(const ruler<Number> &rule, divider<Number> &divide, segment &part,
                                divider_shared<Number> &shared) {
    const uint32_t own = threadIdx.x;
    const Number splitter = shared.splitters[own];
    const Number floor = own > 0 ? shared.splitters[own - 1] + 1 : 0;
    const bool passable = splitter != ~Number(0);
    const uint32_t cells[] = {cell_of(rule, splitter), magnitude_cell(rule, splitter)};
    for (int kind = 0; kind < 2; kind++) {
        shared.cells[kind][own] = uint16_t(passable ? cells[kind] : uint32_t(DIVIDER_CELLS));
    }
    __syncthreads();
    for (int kind = 0; kind < 2; kind++) {
        const uint32_t in_cell = own + 1 - splitters_before(shared.cells[kind], cells[kind]);
        leave_most(passable ? in_cell : 1, shared.crowds[kind]);
    }
    const uint32_t alone = __ballot_sync(LWI_ALL_LANES, splitter == floor);
    __syncthreads();
    const uint32_t steps[] = {1U << (31 - __clz(int(most_of_warps(shared.crowds[0])))),
                              1U << (31 - __clz(int(most_of_warps(shared.crowds[1]))))};
    const bool by_magnitude = steps[1] < steps[0];
#pragma unroll
    for (uint32_t first = 0; first < DIVIDER_CELLS; first += TILE_THREADS) {
        divide.first_bins[first + own] =
            uint16_t(splitters_before(shared.cells[by_magnitude], first + own));
    }
    divide.splitters[own] = splitter;
    if (lwi_lane() == 0) {
        part.bins_of_one_value[lwi_warp()] = alone;
    }
    if (own == 0) {
        divide.rule = rule;
        divide.first_step = min(steps[0], steps[1]);
        divide.by_magnitude = by_magnitude;
    }
}

/* `even` is a ruler of `bins` over the sample. */
template <typename Number>
LWI_DEVICE void choose_divider(uint32_t count, const ruler<Number> &even, uint32_t bins,
                               divider<Number> &divide, segment &part,
                               divider_shared<Number> &shared) {
    if (is_even(count, even, bins, shared)) {
        if (threadIdx.x < ALL_BINS / LWI_WARP) {
            part.bins_of_one_value[threadIdx.x] = 0;
        }
        if (threadIdx.x == 0) {
            divide.rule = even;
            divide.first_step = 0;
            divide.by_magnitude = false;
        }
        return;
    }
    sort_sample(count, shared.sample);
    pick_splitters(count, bins, shared);
    write_splitters(make_ruler(even.low, even.high, DIVIDER_CELLS), divide, part, shared);
}

#endif
