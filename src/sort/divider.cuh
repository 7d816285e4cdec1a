/* The rule that gives each key of a segment its bin, and how a sample of the keys chooses it.
 *
 * Where the sample is even, the bins are a ruler's cells. Otherwise a table joins finer cells into
 * bins, if those spread the sample. Failing that, bins end at splitters from the sorted sample, and
 * the table leaves a key only a few of those to search. A value that would be a splitter twice gets
 * a bin to itself, which needs no more sorting. */
#ifndef LWI_SORT_DIVIDER_CUH
#define LWI_SORT_DIVIDER_CUH

#include "sort/places.cuh"
#include "sort/sample.cuh"

enum { DIVIDER_CELLS = 4 * TILE_THREADS };

/* Cells are kept if none is this many standard deviations over its share of the sample. */
constexpr float MOST_DEVIATIONS = 5.0F;

/* The share of a cell that is joined with others, as a part of a bin's. */
constexpr float FINE_SHARE = 0.6F;

/* A float whose order is that of the numbers. */
LWI_DEVICE float real_in(uint32_t number) {
    return lwi_bit_cast<float>(key_of<float>(number, {}));
}

LWI_DEVICE double real_in(uint64_t number) {
    return lwi_bit_cast<double>(key_of<double>(number, {}));
}

enum cell_kind : uint8_t {
    BY_VALUE,    /* of equal width as floats */
    BY_NUMBER,   /* the ruler's own */
    BY_MAGNITUDE /* which widen with their distance from its low end */
};

template <typename Number>
using real_of = decltype(real_in(Number()));

template <typename Number>
struct cell_rule : ruler<Number> {
    cell_kind kind;
    real_of<Number> origin; /* these two are for BY_VALUE */
    real_of<Number> cells_per_unit;
};

template <typename Number>
struct alignas(LWI_PACKET_BYTES) divider {
    cell_rule<Number> rule;
    bool has_table;      /* or the cells are the bins */
    uint32_t first_step; /* of the search among splitters, or 0 */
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
LWI_DEVICE void find_cells(const cell_rule<Number> &rule, const Number (&numbers)[Count],
                           uint32_t *cells) {
    const auto for_each = [&](auto cell) {
#pragma unroll
        for (int i = 0; i < Count; i++) {
            cells[i] = cell(numbers[i]);
        }
    };
    if (rule.kind == BY_NUMBER) {
        for_each([&](Number number) { return cell_of(rule, number); });
    } else if (rule.kind == BY_MAGNITUDE) {
        for_each([&](Number number) { return magnitude_cell(rule, number); });
    } else {
        for_each([&](Number number) {
            const auto real = real_in(min(max(number, rule.low), rule.high));
            return uint32_t((real - rule.origin) * rule.cells_per_unit);
        });
    }
}

template <typename Number, int Count>
LWI_DEVICE void look_up_bins(const divider<Number> &divide, const Number (&numbers)[Count],
                             uint32_t *bins) {
    find_cells(divide.rule, numbers, bins);
#pragma unroll
    for (int i = 0; i < Count; i++) {
        bins[i] = divide.first_bins[bins[i]];
    }
#pragma unroll 1
    for (uint32_t step = divide.first_step; step != 0; step /= 2) {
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
        uint4 counts[TILE_THREADS]; /* of four cells each */
        Number splitters[ALL_BINS];
    };
    uint16_t cells[2][ALL_BINS]; /* of the splitters */
    warp_words crowds[2];
    warp_words totals;
};

/* Counts the sample into cells, and returns whether none is far over `share`. */
template <typename Number>
LWI_DEVICE bool spreads(const cell_rule<Number> &rule, uint32_t count, float share,
                        divider_shared<Number> &shared) {
    shared.counts[threadIdx.x] = uint4{};
    __syncthreads();
#pragma unroll 2
    for (uint32_t i = threadIdx.x; i < count; i += TILE_THREADS) {
        const Number number[] = {sampled(shared.sample, i)};
        uint32_t cell = 0;
        find_cells(rule, number, &cell);
        atomicAdd(reinterpret_cast<uint32_t *>(shared.counts) + cell, 1U);
    }
    __syncthreads();
    const uint4 own = shared.counts[threadIdx.x];
    const float most = share + MOST_DEVIATIONS * sqrtf(share);
    return __syncthreads_or(float(max(max(own.x, own.y), max(own.z, own.w))) > most) == 0;
}

/* Gives each counted cell the bin of its middle sample. */
template <typename Number>
LWI_DEVICE void join_cells(uint32_t count, uint32_t bins, divider<Number> &divide,
                           divider_shared<Number> &shared) {
    const uint4 own = shared.counts[threadIdx.x];
    const uint32_t counts[] = {own.x, own.y, own.z, own.w};
    uint32_t before = sum_earlier_threads(own.x + own.y + own.z + own.w, shared.totals);
    lwi_packet<uint16_t, 4> joined;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        joined.items[i] = uint16_t((before + counts[i] / 2) * bins / (count + 1));
        before += counts[i];
    }
    lwi_store_packet(divide.first_bins + 4 * threadIdx.x, joined);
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
        divide.rule = {rule, by_magnitude ? BY_MAGNITUDE : BY_NUMBER, 0, 0};
        divide.has_table = true;
        divide.first_step = min(steps[0], steps[1]);
    }
}

/* Cells by value need floats whose range can be measured and divided. */
template <typename Number>
LWI_DEVICE cell_rule<Number> fine_cells(const ruler<Number> &range, bool floats) {
    using real = real_of<Number>;
    const real origin = real_in(range.low);
    const real span = real_in(range.high) - origin;
    const bool by_value = floats && span > real(0x1p-100) && span < real(0x1p100);
    return {make_ruler(range.low, range.high, DIVIDER_CELLS), by_value ? BY_VALUE : BY_NUMBER,
            origin, by_value ? real(DIVIDER_CELLS - 1) / span : 0};
}

/* `even` is a ruler of `bins` over the sample. */
template <typename Number>
LWI_DEVICE void choose_divider(uint32_t count, const ruler<Number> &even, uint32_t bins,
                               bool floats, divider<Number> &divide, segment &part,
                               divider_shared<Number> &shared) {
    const cell_rule<Number> fine = fine_cells(even, floats);
    cell_rule<Number> rule = {even, BY_NUMBER, 0, 0};
    const float share = float(count) / float(bins);
    bool has_table = false;
#pragma unroll 1
    for (int kind = fine.kind;
         !spreads(rule, count, has_table ? share * FINE_SHARE : share, shared); kind++) {
        if (kind == BY_MAGNITUDE) {
            sort_sample(count, shared.sample);
            pick_splitters(count, bins, shared);
            write_splitters<Number>(fine, divide, part, shared);
            return;
        }
        rule = fine;
        rule.kind = cell_kind(kind);
        has_table = true;
    }
    if (has_table) {
        join_cells(count, bins, divide, shared);
    }
    if (threadIdx.x < ALL_BINS / LWI_WARP) {
        part.bins_of_one_value[threadIdx.x] = 0;
    }
    if (threadIdx.x == 0) {
        divide.rule = rule;
        divide.has_table = has_table;
        divide.first_step = 0;
    }
}

#endif
