/* Keys that fit the L2 cache many times over are sorted in one launch, in which no block waits for
 * another. Every block takes the same sample, and from it the bounds of its own range. It then
 * reads all the keys, counts those below its range, and collects and sorts those within it.
 *
 * Keys are compared together with their positions, so no two are equal and no data is special. */
#ifndef LWI_SORT_RANGES_CUH
#define LWI_SORT_RANGES_CUH

#include "sort/rank.cuh"
#include "sort/sample_place.h"

struct range_tuning {
    static constexpr int threads = 1024; /* and the most samples */
    static constexpr int keys_in_flight = 16;
    static constexpr int slots = 4096;
    static constexpr int room = 4; /* for this many times a block's mean share */
    static constexpr int least_block_keys = 256;
    /* Up to which this beats the radix sort. */
    static constexpr int most_narrow_block_keys = 768;
    static constexpr int most_wide_block_keys = 448;
    static_assert(most_narrow_block_keys * room <= slots);
    static constexpr int most_blocks = 128;
    static constexpr int samples_per_block = 16;
};

struct range_arguments {
    rank_arguments sort;
    uint32_t stride; /* of the sample */
    uint32_t slots;  /* that a block may fill */
};

template <typename Number>
struct alignas(sizeof(Number) == 4 ? 8 : 4) range_entry {
    uint32_t position;
    uint32_t words[sizeof(Number) / 4];
};

template <typename Number>
LWI_DEVICE range_entry<Number> make_entry(Number number, uint32_t position) {
    range_entry<Number> entry = {position, {}};
    memcpy(entry.words, &number, sizeof number);
    return entry;
}

template <typename Number>
LWI_DEVICE Number number_in(const range_entry<Number> &entry) {
    if constexpr (sizeof(Number) == 4) {
        return entry.words[0];
    } else {
        return uint64_t(entry.words[1]) << 32 | entry.words[0];
    }
}

template <typename Number>
LWI_DEVICE bool precedes(range_entry<Number> a, range_entry<Number> b) {
    const bool low =
        (uint64_t(a.words[0]) << 32 | a.position) < (uint64_t(b.words[0]) << 32 | b.position);
    if constexpr (sizeof(Number) == 4) {
        return low;
    } else {
        return (a.words[1] < b.words[1]) | ((a.words[1] == b.words[1]) & low);
    }
}

/* The entries are first split around this many of themselves. */
enum { RANGE_PIVOTS = LWI_WARP - 1 };

template <typename Number>
struct range_shared {
    static constexpr int own_slots = range_tuning::slots / range_tuning::threads;
    range_entry<Number> entries[range_tuning::slots];
    range_entry<Number> pivots[RANGE_PIVOTS];
    range_entry<Number> bounds[2];
    uint8_t parts[range_tuning::slots];
    uint32_t part_counts[RANGE_PIVOTS + 1];
    uint32_t below;
    uint32_t within;
};

template <typename Number>
LWI_DEVICE uint32_t count_preceding(const range_entry<Number> *entries, uint32_t count,
                                    range_entry<Number> own) {
    uint32_t preceding = 0;
#pragma unroll 4
    for (uint32_t i = 0; i < count; i++) {
        preceding += precedes(entries[i], own) ? 1 : 0;
    }
    return preceding;
}

/* Calls visit(entry, rank) for at least those of the `count` entries that rank from `first` to
 * `last`. Synchronise before and after. */
template <typename Number, typename Visit>
LWI_DEVICE void rank_entries(uint32_t count, uint32_t first, uint32_t last,
                             range_shared<Number> &shared, Visit visit) {
    constexpr int own_slots = range_shared<Number>::own_slots;
    if (threadIdx.x <= RANGE_PIVOTS) {
        shared.part_counts[threadIdx.x] = 0;
    }
    if (threadIdx.x < RANGE_PIVOTS) {
        shared.pivots[threadIdx.x] = shared.entries[(threadIdx.x + 1) * count / (RANGE_PIVOTS + 1)];
    }
    __syncthreads();
    range_entry<Number> own[own_slots] = {};
    uint32_t parts[own_slots] = {};
    uint32_t places[own_slots] = {};
#pragma unroll
    for (int row = 0; row < own_slots; row++) {
        if (row * range_tuning::threads + threadIdx.x < count) {
            own[row] = shared.entries[row * range_tuning::threads + threadIdx.x];
            parts[row] = count_preceding(shared.pivots, RANGE_PIVOTS, own[row]);
            places[row] = atomicAdd(&shared.part_counts[parts[row]], 1U);
        }
    }
    __syncthreads();
    const uint32_t size = shared.part_counts[lwi_lane()];
    const uint32_t start = lwi_warp_scan<LW_SUM>(size) - size;
#pragma unroll
    for (int row = 0; row < own_slots; row++) {
        const uint32_t place = places[row] + __shfl_sync(LWI_ALL_LANES, start, int(parts[row]));
        if (row * range_tuning::threads + threadIdx.x < count) {
            shared.entries[place] = own[row];
            shared.parts[place] = uint8_t(parts[row]);
        }
    }
    __syncthreads();
    for (uint32_t slot = threadIdx.x; slot - lwi_lane() < count; slot += range_tuning::threads) {
        const int part = slot < count ? shared.parts[slot] : 0;
        const uint32_t begin = __shfl_sync(LWI_ALL_LANES, start, part);
        const uint32_t length = __shfl_sync(LWI_ALL_LANES, size, part);
        if (slot < count && begin <= last && begin + length > first) {
            const range_entry<Number> entry = shared.entries[slot];
            visit(entry, begin + count_preceding(shared.entries + begin, length, entry));
        }
    }
}

template <typename Key>
LWI_DEVICE range_entry<key_number<Key>> entry_at(const lwi_sort_job &job, uint32_t position) {
    const auto *keys = static_cast<const key_bits<Key> *>(job.keys);
    return make_entry(number_of<Key>(keys[position], job.order), position);
}

template <typename Key, typename Number>
LWI_DEVICE void choose_bounds(const range_arguments &ranges, range_shared<Number> &shared) {
    const uint32_t samples = uint32_t(ranges.sort.job.count) / ranges.stride;
    if (threadIdx.x < samples) {
        shared.entries[threadIdx.x] =
            entry_at<Key>(ranges.sort.job, lwi_sample_place(threadIdx.x, ranges.stride));
    }
    if (threadIdx.x == 0) {
        shared.bounds[0] = make_entry(Number(0), 0);
        shared.bounds[1] = make_entry(~Number(0), UINT32_MAX);
    }
    __syncthreads();
    const uint32_t first = blockIdx.x * samples / gridDim.x;
    const uint32_t last = (blockIdx.x + 1) * samples / gridDim.x;
    rank_entries(samples, first, last, shared, [&](range_entry<Number> entry, uint32_t rank) {
        if ((rank == first && blockIdx.x != 0) || rank == last) {
            shared.bounds[rank == last] = entry;
        }
    });
    __syncthreads();
}

/* Counts the entries below `low` and those from there to just before `high`, and keeps as many of
 * the second kind as there is room for. */
template <typename Key, typename Number>
LWI_DEVICE void collect_range(const range_arguments &ranges, range_entry<Number> low,
                              range_entry<Number> high, range_shared<Number> &shared) {
    constexpr int held = range_tuning::keys_in_flight;
    constexpr uint32_t batch = held * range_tuning::threads;
    const lwi_sort_job &job = ranges.sort.job;
    const auto count = uint32_t(job.count);
    const Number span = number_in(high) - number_in(low);
    if (threadIdx.x == 0) {
        shared.below = 0;
        shared.within = 0;
    }
    __syncthreads();
    uint32_t below = 0;
    for (uint32_t first = threadIdx.x; first < count; first += batch) {
        const auto *keys = static_cast<const key_bits<Key> *>(job.keys) + first;
        const int left = int(count - first);
        key_bits<Key> bits[held];
#pragma unroll
        for (int i = 0; i < held; i++) {
            bits[i] = i * range_tuning::threads < left ? keys[i * range_tuning::threads] : 0;
        }
#pragma unroll
        for (int i = 0; i < held; i++) {
            const Number number = number_of<Key>(bits[i], job.order);
            const bool present = i * range_tuning::threads < left;
            below += present && number < number_in(low) ? 1 : 0;
            if (present && number - number_in(low) <= span) {
                const auto entry = make_entry(number, first + i * range_tuning::threads);
                below += precedes(entry, low) ? 1 : 0;
                if (!precedes(entry, low) && precedes(entry, high)) {
                    const uint32_t slot = atomicAdd(&shared.within, 1U);
                    if (slot < range_tuning::slots) {
                        shared.entries[slot] = entry;
                    }
                }
            }
        }
    }
    below = __reduce_add_sync(LWI_ALL_LANES, below);
    if (lwi_lane() == 0) {
        atomicAdd(&shared.below, below);
    }
    __syncthreads();
}

template <typename Key>
LWI_DEVICE void sort_ranges(const range_arguments &ranges, range_shared<key_number<Key>> &shared) {
    using entry_type = range_entry<key_number<Key>>;
    const lwi_sort_job &job = ranges.sort.job;
    choose_bounds<Key>(ranges, shared);
    entry_type low = shared.bounds[0];
    entry_type high = shared.bounds[1];
    /* One turn, unless the sample misled. Then the range is taken in pieces. */
    while (precedes(low, high)) {
        collect_range<Key>(ranges, low, high, shared);
        const uint32_t below = shared.below;
        if (shared.within > ranges.slots) {
            const entry_type one = shared.entries[ranges.slots / 3];
            const entry_type other = shared.entries[ranges.slots / 2];
            high = precedes(one, other) ? other : one;
        } else {
            rank_entries(
                shared.within, 0, UINT32_MAX, shared, [&](entry_type entry, uint32_t rank) {
                    if (job.sorted_keys != nullptr) {
                        static_cast<key_bits<Key> *>(job.sorted_keys)[below + rank] =
                            static_cast<const key_bits<Key> *>(job.keys)[entry.position];
                    }
                    place_value(ranges.sort, entry.position, below + rank, int(entry.position));
                });
            low = high;
            high = shared.bounds[1];
        }
        __syncthreads();
    }
}

#endif
