/* The kernel that merges neighbouring sorted runs in every long group, a chunk of output to a tile,
 * by merge paths (Green, McColl and Bader, 2012). Ties go to the left run. */
#ifndef LWI_SEGMENTED_MERGE_TILES_CUH
#define LWI_SEGMENTED_MERGE_TILES_CUH

#include "segmented/tile.cuh"

template <typename Number>
struct merge_tiles_shared {
    tile_keys<Number> keys; /* the bits of the left run's part, then the right's */
    tile_origins origins;
    int64_t cuts[2];
    uint32_t ticket;
};

/* The right run follows the left. */
struct run_pair {
    int64_t begin;
    int64_t left;
    int64_t right;
};

/* A warp finds how many of the first `merged` keys come from the left run. */
template <typename Number>
LWI_DEVICE int64_t find_cut(const key_format &format, const void *keys, run_pair runs,
                            int64_t merged) {
    int64_t low = lwi_max(0, merged - runs.right);
    int64_t high = lwi_min(merged, runs.left);
    while (low < high) {
        const int64_t step = (high - low) / LWI_WARP + 1;
        const int64_t probe = low + (lwi_lane() + 1) * step - 1;
        bool is_taken = false;
        if (probe < high) {
            Number pair[] = {
                load_key<Number>(format, keys, runs.begin + probe),
                load_key<Number>(format, keys, runs.begin + runs.left + merged - 1 - probe)};
            to_numbers(format, pair);
            is_taken = pair[0] <= pair[1];
        }
        low += __popc(__ballot_sync(LWI_ALL_LANES, is_taken)) * step;
        high = lwi_min(high, low + step - 1);
    }
    return low;
}

/* Slots below `middle` hold the left part, and those from there to `end` the right. */
template <typename Key, typename Number>
LWI_DEVICE void merge_slots(lwi_key_order order, int middle, int end,
                            merge_tiles_shared<Number> &shared) {
    const auto number_at = [&](int slot) {
        return number_of<Key>(key_at(shared.keys, slot), order);
    };
    const int merged = min(int(held_slot(0)), end);
    int left = max(0, merged - (end - middle));
    for (int high = min(merged, middle); left < high;) {
        const int probe = int(unsigned(left + high) / 2);
        const bool is_taken = number_at(probe) <= number_at(middle + merged - 1 - probe);
        left = is_taken ? probe + 1 : left;
        high = is_taken ? high : probe;
    }
    int right = middle + merged - left;
    Number left_number = number_at(left);
    Number right_number = number_at(right);
    uint32_t origins[NETWORK_HELD];
#pragma unroll
    for (int i = 0; i < NETWORK_HELD; i++) {
        const bool from_left = right >= end || (left < middle && left_number <= right_number);
        const int origin = from_left ? left : right;
        const Number next = number_at(origin + 1);
        origins[i] = origin;
        left = from_left ? origin + 1 : left;
        right = from_left ? right : origin + 1;
        left_number = from_left ? next : left_number;
        right_number = from_left ? right_number : next;
    }
    store_origins(origins, shared.origins);
}

/* Where a tile's slots are in the arrays. */
struct merge_window {
    int64_t left_begin;  /* the index of slot 0 */
    int64_t right_begin; /* the same for the slots from `middle` on */
    int64_t target_begin;
    int middle;
    int end;
};

LWI_DEVICE int64_t source_index(const merge_window &window, int slot) {
    return (slot < window.middle ? window.left_begin : window.right_begin) + slot;
}

template <typename Number>
LWI_DEVICE merge_window find_window(const segmented_arguments &sort, const void *keys,
                                    list_entry entry, int merging_level,
                                    merge_tiles_shared<Number> &shared) {
    const int64_t run = int64_t(1) << (merging_level - 1);
    const int64_t merged = entry.skipped & (2 * run - 1);
    const int64_t rest = entry.length - (entry.skipped - merged);
    const run_pair runs = {entry.begin + entry.skipped - merged, lwi_min(run, rest),
                           lwi_min(run, rest - lwi_min(run, rest))};
    const int end = int(lwi_min(NETWORK_SLOTS, entry.length - entry.skipped));
    if (lwi_warp() < 2) {
        shared.cuts[lwi_warp()] =
            find_cut<Number>(sort.keys, keys, runs, merged + int64_t(lwi_warp()) * end);
    }
    __syncthreads();
    const int64_t cut = shared.cuts[0];
    const int middle = int(shared.cuts[1] - cut);
    return {runs.begin + cut, runs.begin + runs.left + merged - cut - middle, runs.begin + merged,
            middle, end};
}

template <typename Unit>
LWI_DEVICE void merge_values(const merge_window &window, int units, const void *source,
                             void *target, const tile_origins &origins) {
    constexpr int in_flight = 8;
#pragma unroll 1
    for (int turn = 0; turn < units * NETWORK_HELD; turn += in_flight) {
        const int unit = turn / NETWORK_HELD;
        const int first = int(row_slot(turn % NETWORK_HELD));
        Unit held[in_flight];
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            const int origin = origins.slots[min(first + i * NETWORK_THREADS, window.end - 1)];
            held[i] =
                static_cast<const Unit *>(source)[source_index(window, origin) * units + unit];
        }
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            const int slot = first + i * NETWORK_THREADS;
            if (slot < window.end) {
                static_cast<Unit *>(target)[(window.target_begin + slot) * units + unit] = held[i];
            }
        }
    }
}

template <typename Number>
LWI_DEVICE void merge_tile(const segmented_arguments &sort, int merging_level, int level,
                           int64_t tile, merge_tiles_shared<Number> &shared) {
    const int later_merges = level - merging_level;
    const sort_arrays &source = sort.sides[1 - later_merges % 2];
    const sort_arrays &target = sort.sides[later_merges % 2];
    const merge_window window =
        find_window(sort, source.keys, entry_at(sort, level, tile), merging_level, shared);
    Number bits[NETWORK_HELD];
    with_key_bits<Number>(sort.keys, [&](auto zero) {
        const auto *keys = lwi_global(static_cast<const decltype(zero) *>(source.keys));
#pragma unroll
        for (int row = 0; row < NETWORK_HELD; row++) {
            const int slot = int(row_slot(row));
            bits[row] = slot < window.end ? keys[source_index(window, slot)] : 0;
        }
    });
#pragma unroll
    for (int row = 0; row < NETWORK_HELD; row++) {
        row_key(shared.keys, row) = bits[row];
    }
    __syncthreads();
    with_key_kind<Number>(sort.keys, [&](auto zero) {
        merge_slots<decltype(zero)>(sort.keys.order, window.middle, window.end, shared);
    });
    __syncthreads();
    const int written = sort.argsort && later_merges == 0 ? 0 : window.end;
    with_key_bits<Number>(sort.keys, [&](auto zero) {
        using Bits = decltype(zero);
        Bits *keys = lwi_global(static_cast<Bits *>(target.keys)) + window.target_begin;
#pragma unroll 4
        for (int slot = int(threadIdx.x); slot < written; slot += NETWORK_THREADS) {
            keys[slot] = Bits(key_at(shared.keys, shared.origins.slots[slot]));
        }
    });
    with_unit(sort.values.unit, [&](auto zero) {
        merge_values<decltype(zero)>(window, sort.values.size / int(sizeof zero), source.values,
                                     target.values, shared.origins);
    });
}

/* Waits until the rounds before the ticket's are done. Tickets are drawn in order, so a block waits
 * only for blocks that are running. */
LWI_DEVICE uint32_t draw_merging_ticket(list_summary &summary, int rounds) {
    const uint32_t ticket = atomicAdd(&summary.merging_tickets, 1U);
    while (int(ticket / gridDim.x) < rounds &&
           lwi_load_relaxed(&summary.merging_done) < ticket - ticket % gridDim.x) {
        lwi_spin();
    }
    __threadfence();
    return ticket;
}

/* A round doubles the runs, and has a ticket for each hand of tiles. A launch for each round is
 * faster than drawing them, but only if the host knows that the rounds have work. */
template <typename Number>
LWI_DEVICE void merge_tiles(const segmented_arguments &sort, merge_tiles_shared<Number> &shared) {
    const int rounds = most_level_found(sort) - NETWORK_LEVEL;
    const bool draws = sort.merging_round == ALL_ROUNDS;
    while (rounds > 0) {
        if (threadIdx.x == 0) {
            shared.ticket = draws ? draw_merging_ticket(*sort.summary, rounds)
                                  : sort.merging_round * gridDim.x + blockIdx.x;
        }
        __syncthreads();
        const int round = int(shared.ticket / gridDim.x);
        if (round >= rounds) {
            return;
        }
        const int merging_level = NETWORK_LEVEL + 1 + round;
        for_each_tile(sort, merging_level, shared.ticket % gridDim.x, [&](int level, int64_t tile) {
            merge_tile(sort, merging_level, level, tile, shared);
        });
        if (!draws) {
            return;
        }
        __syncthreads();
        if (threadIdx.x == 0) {
            __threadfence();
            atomicAdd(&sort.summary->merging_done, 1U);
        }
    }
}

#endif
