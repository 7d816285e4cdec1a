/* Orders every group of a tile by its keys, at a cost that follows the groups' lengths.
 *
 * A key's place is the number of lower keys in its group, which is counted pair by pair. A long
 * group is first divided into buckets between and at splitters, one from each stratum of its keys.
 * The keys of a bucket at a splitter, which in text are most, need no more comparing. */
#ifndef LWI_TEXT_TILE_ORDER_CUH
#define LWI_TEXT_TILE_ORDER_CUH

#include "cuda/ptx.cuh"
#include "text/keys.cuh"

enum { STRATA = suffix_tuning::tile / suffix_tuning::stratum };

/* Items of a tile. */
struct alignas(4) item_range {
    uint16_t begin;
    uint16_t end;
};

struct order_shared : key_shared {
    union {
        item_range ranges[suffix_tuning::tile + 1]; /* each item's group */
        uint32_t gains[suffix_tuning::tile];
    };
    uint64_t samples[STRATA];
    uint64_t splitters[STRATA];
    uint32_t equal_samples[STRATA];
    scan_shared scan;
};

/* For an item, its group's first item above the 16 bits of the spot where its key now is. */
using tile_route = uint32_t;

LWI_DEVICE uint32_t scramble(uint32_t number) {
    number *= 0x9e3779b1;
    return (number ^ number >> 15) * 0x85ebca6b;
}

LWI_DEVICE bool is_long(item_range group) {
    return group.end - group.begin > suffix_tuning::short_group;
}

/* The most splitters that a search of so many steps covers. The longer steps are odd, because with
 * powers of two the splitters that a warp probes would share a bank. */
template <int Steps>
constexpr int SEARCH_SPAN = 2 * SEARCH_SPAN<Steps - 1> +
                            (Steps <= 3 || SEARCH_SPAN<Steps - 1> % 2 == 0);
template <>
inline constexpr int SEARCH_SPAN<0> = 0;

/* Searches count in bytes, which saves an instruction in each step. */
LWI_DEVICE uint64_t splitter_at(const uint64_t *splitters, int offset) {
    return *reinterpret_cast<const uint64_t *>(reinterpret_cast<const char *>(splitters) + offset);
}

/* Moves `below` on to the last splitter that is below the key. */
template <int Steps>
LWI_DEVICE int search(const uint64_t *splitters, int below, int last, uint64_t key) {
    if constexpr (Steps == 0) {
        return below;
    } else {
        const int probe =
            min(below + (SEARCH_SPAN<Steps> - SEARCH_SPAN<Steps - 1>)*KEY_BYTES, last);
        return search<Steps - 1>(splitters, splitter_at(splitters, probe) < key ? probe : below,
                                 last, key);
    }
}

/* 2k for a key just below splitter begin + k, and 2k + 1 for one equal to it. */
template <int Steps>
LWI_DEVICE int bucket_among(const uint64_t *splitters, int begin, int end, uint64_t key) {
    const int last = (end - 1) * KEY_BYTES;
    const int next = search<Steps>(splitters, (begin - 1) * KEY_BYTES, last, key) + KEY_BYTES;
    const bool equal = splitter_at(splitters, min(next, last)) == key;
    return int(unsigned(next) / (KEY_BYTES / 2)) - 2 * begin + (equal ? 1 : 0);
}

LWI_DEVICE int count_below(const uint64_t *keys, int begin, int end, uint64_t own) {
    constexpr int batch = 4;
    int negative = 0;
    const uint64_t *next = keys + begin;
    int left = end - begin;
#pragma unroll 1
    for (; left >= batch; left -= batch, next += batch) {
#pragma unroll
        for (int i = 0; i < batch; i++) {
            lwi_drop_if_less(negative, next[i], own);
        }
    }
#pragma unroll
    for (int i = 0; i < batch - 1; i++) {
        lwi_drop_if_less(negative, i < left ? next[i] : own, own);
    }
    return -negative;
}

/* Those that give a group its splitters, which lie wholly in it. */
LWI_DEVICE item_range strata_of(item_range group) {
    constexpr int most = SEARCH_SPAN<suffix_tuning::tile_search_steps>;
    const int first = (group.begin + suffix_tuning::stratum - 1) / suffix_tuning::stratum;
    return {uint16_t(first), uint16_t(min(group.end / suffix_tuning::stratum, first + most))};
}

LWI_DEVICE void choose_splitters(int count, order_shared &shared) {
    constexpr int team = suffix_tuning::threads / STRATA;
    const int stratum = int(threadIdx.x) / team;
    const int member = int(threadIdx.x) % team;
    const int first = stratum * suffix_tuning::stratum;
    const item_range group = first < count ? shared.ranges[first] : item_range{};
    const item_range strata = strata_of(group);
    const bool sampled = is_long(group) && stratum < strata.end;
    const uint64_t own =
        sampled ? shared.keys[first + __umulhi(scramble(stratum), suffix_tuning::stratum)] : 0;
    if (member == 0) {
        shared.samples[stratum] = own;
        shared.equal_samples[stratum] = 0;
    }
    __syncthreads();
    const int samples = sampled ? strata.end - strata.begin : 0;
    int below = count_below(shared.samples + strata.begin, samples * member / team,
                            samples * (member + 1) / team, own);
#pragma unroll
    for (int distance = 1; distance < team; distance *= 2) {
        below += __shfl_xor_sync(LWI_ALL_LANES, below, distance);
    }
    if (sampled && member == 0) {
        const int head = strata.begin + below;
        shared.splitters[head + atomicAdd(&shared.equal_samples[head], 1U)] = own;
    }
}

/* Turns the counters into the sums of those before them. */
LWI_DEVICE void sum_counters(order_shared &shared) {
    constexpr int packets = suffix_tuning::rows / 4;
    uint32_t *own = shared.counters + threadIdx.x * suffix_tuning::rows;
    lwi_packet<uint32_t> counts[packets];
    uint32_t sum = 0;
#pragma unroll
    for (int i = 0; i < packets; i++) {
        counts[i] = lwi_load_packet<4>(own + 4 * i);
        for (uint32_t &count : counts[i].items) {
            sum += count;
            count = sum - count;
        }
    }
    const uint32_t before = sum_before(sum, shared.scan);
#pragma unroll
    for (int i = 0; i < packets; i++) {
        for (uint32_t &count : counts[i].items) {
            count += before;
        }
        lwi_store_packet(own + 4 * i, counts[i]);
    }
}

/* Moves the keys of long groups into buckets, which become their ranges. A bucket of equal keys
 * gets an empty one. A group has more items than buckets, so it counts them in its own counters. */
LWI_DEVICE void fill_buckets(int count, tile_route (&routes)[suffix_tuning::rows],
                             order_shared &shared) {
    constexpr uint32_t unmoved = UINT32_MAX;
    choose_splitters(count, shared);
    __syncthreads();
    uint64_t keys[suffix_tuning::rows];
    uint32_t tickets[suffix_tuning::rows]; /* from the top: arrival, counter, whether equal */
#pragma unroll
    for (int row = 0; row < suffix_tuning::rows; row++) {
        const int item = row_item(row);
        const item_range group = item < count ? shared.ranges[item] : item_range{};
        tickets[row] = unmoved;
        if (is_long(group)) {
            const item_range strata = strata_of(group);
            keys[row] = shared.keys[item];
            const int bucket = bucket_among<suffix_tuning::tile_search_steps>(
                shared.splitters, strata.begin, strata.end, keys[row]);
            const int counter = group.begin + bucket;
            tickets[row] =
                atomicAdd(&shared.counters[counter], 1U) << 16 | counter << 1 | bucket % 2;
        }
    }
    __syncthreads();
    sum_counters(shared);
    __syncthreads();
#pragma unroll
    for (int row = 0; row < suffix_tuning::rows; row++) {
        if (tickets[row] != unmoved) {
            const uint32_t *bounds = &shared.counters[uint16_t(tickets[row]) / 2];
            const uint32_t begin = bounds[0];
            const uint32_t spot = begin + (tickets[row] >> 16);
            routes[row] += spot - row_item(row);
            shared.keys[spot] = keys[row];
            shared.ranges[spot] = {uint16_t(begin),
                                   uint16_t(tickets[row] % 2 != 0 ? begin : bounds[1])};
        }
    }
    __syncthreads();
}

/* Afterwards the place of the first key that equals keys[spot] is ranges[spot].begin, and the
 * counters are zero. Synchronises before it reads the keys, and last. */
LWI_DEVICE void order_tile(int count, tile_route (&routes)[suffix_tuning::rows],
                           order_shared &shared) {
    bool any_long = false;
#pragma unroll
    for (int row = 0; row < suffix_tuning::rows; row++) {
        const item_range group =
            row_item(row) < count ? shared.ranges[row_item(row)] : item_range{};
        routes[row] = lwi_opaque(uint32_t(group.begin << 16 | row_item(row)));
        any_long |= is_long(group);
        shared.counters[row_item(row)] = group.end != 0 && !is_long(group) ? 1 : 0;
    }
    if (__syncthreads_or(any_long) != 0) {
        fill_buckets(count, routes, shared);
    }
#pragma unroll 1
    for (int spot = int(threadIdx.x); spot < count; spot += suffix_tuning::threads) {
        const item_range range = shared.ranges[spot];
        const int place =
            range.begin + count_below(shared.keys, range.begin, range.end, shared.keys[spot]);
        shared.ranges[spot].begin = uint16_t(place);
        shared.counters[spot] = 0;
    }
    __syncthreads();
}

#endif
