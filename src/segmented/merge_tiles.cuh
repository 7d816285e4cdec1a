/* The kernel that merges neighbouring sorted runs in every long group, a chunk of output to a tile,
 * by merge paths (Green, McColl and Bader, 2012). Ties go to the left run. */
#ifndef LWI_SEGMENTED_MERGE_TILES_CUH
#define LWI_SEGMENTED_MERGE_TILES_CUH

#include "cuda/team_search.cuh"
#include "segmented/tile.cuh"

/* A search for a cut waits long for memory, so a block makes one in each warp, two for a tile. */
enum { CUT_TILES = NETWORK_THREADS / LWI_WARP / 2 };

/* The right run follows the left. */
struct run_pair {
    int64_t begin;
    int64_t left;
    int64_t right;
};

struct cut_tile {
    run_pair runs;
    int64_t merged; /* keys of the pair before the tile's */
    int64_t cuts[2];
    int count; /* 0 if there is no such tile */
    int later_merges;
};

template <typename Number>
struct merge_tiles_shared {
    tile_keys<Number> keys; /* the bits of the left run's part, then the right's */
    tile_origins origins;
    cut_tile tiles[CUT_TILES];
    uint32_t ticket;
};

/* A warp finds how many of the first `merged` keys come from the left run. */
template <typename Number>
LWI_DEVICE int64_t find_cut(const key_format &format, const void *keys, run_pair runs,
                            int64_t merged) {
    const auto is_taken = [&](int64_t probe) {
        Number pair[] = {
            load_key<Number>(format, keys, runs.begin + probe),
            load_key<Number>(format, keys, runs.begin + runs.left + merged - 1 - probe)};
        to_numbers(format, pair);
        return pair[0] <= pair[1];
    };
    return lwi_search_by_team(lwi_max(0, merged - runs.right), lwi_min(merged, runs.left), LWI_WARP,
                              is_taken);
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

/* Two warps call this for each tile. */
template <typename Number>
LWI_DEVICE void cut_runs(const segmented_arguments &sort, int merging_level, tile_cursor at,
                         cut_tile &tile) {
    const int side = lwi_warp() % 2;
    const bool describes = side == 0 && lwi_lane() == 0;
    if (!find_level(sort, merging_level, at)) {
        if (describes) {
            tile.count = 0;
        }
        return;
    }
    const list_entry entry = entry_at(sort, at.level, at.tile);
    const int later_merges = at.level - merging_level;
    const int64_t run = int64_t(1) << (merging_level - 1);
    const int64_t merged = entry.skipped & (2 * run - 1);
    const int64_t rest = entry.length - (entry.skipped - merged);
    const run_pair runs = {entry.begin + entry.skipped - merged, lwi_min(run, rest),
                           lwi_min(run, rest - lwi_min(run, rest))};
    const int count = int(lwi_min(NETWORK_SLOTS, entry.length - entry.skipped));
    if (describes) {
        tile.runs = runs;
        tile.merged = merged;
        tile.count = count;
        tile.later_merges = later_merges;
    }
    const int64_t cut = find_cut<Number>(sort.keys, sort.sides[1 - later_merges % 2].keys, runs,
                                         merged + int64_t(side) * count);
    if (lwi_lane() == 0) {
        tile.cuts[side] = cut;
    }
}

LWI_DEVICE merge_window window_of(const cut_tile &tile) {
    const run_pair &runs = tile.runs;
    const int middle = int(tile.cuts[1] - tile.cuts[0]);
    return {runs.begin + tile.cuts[0], runs.begin + runs.left + tile.merged - tile.cuts[1],
            runs.begin + tile.merged, middle, tile.count};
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
LWI_DEVICE void merge_tile(const segmented_arguments &sort, const cut_tile &tile,
                           merge_tiles_shared<Number> &shared) {
    const int later_merges = tile.later_merges;
    const sort_arrays &source = sort.sides[1 - later_merges % 2];
    const sort_arrays &target = sort.sides[later_merges % 2];
    const merge_window window = window_of(tile);
    Number bits[NETWORK_HELD];
    with_key_bits<Number>(sort.keys, [&](auto zero) {
        const auto *keys = lwi_global(static_cast<const decltype(zero) *>(source.keys));
#pragma unroll
        for (int row = 0; row < NETWORK_HELD; row++) {
            const int slot = int(row_slot(row));
            bits[row] = slot < window.end ? keys[source_index(window, slot)] : 0;
        }
    });
    __syncthreads();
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

/* A hand is every gridDim.x-th tile. */
template <typename Number>
LWI_DEVICE void merge_hand(const segmented_arguments &sort, int merging_level, unsigned hand,
                           merge_tiles_shared<Number> &shared) {
    const int own = lwi_warp() / 2;
    for (int done = 0;; done++) {
        if (done % CUT_TILES == 0) {
            const tile_cursor at = {most_level_found(sort), hand + int64_t(done + own) * gridDim.x};
            cut_runs<Number>(sort, merging_level, at, shared.tiles[own]);
            __syncthreads();
        }
        if (shared.tiles[done % CUT_TILES].count == 0) {
            return;
        }
        merge_tile(sort, shared.tiles[done % CUT_TILES], shared);
    }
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
        merge_hand(sort, NETWORK_LEVEL + 1 + round, shared.ticket % gridDim.x, shared);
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
