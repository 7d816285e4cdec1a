/* Where each key of a tile goes, when the tile is grouped by bin.
 *
 * A warp holds consecutive rows of 32 keys. Both methods turn each of a
 * thread's routes from a bin into a place, and leave each bin's first place in `starts`. */
#ifndef LWI_SORT_PLACES_CUH
#define LWI_SORT_PLACES_CUH

#include "sort/tile.cuh"

/* The last bin is kept for the slots that hold no key. */
enum { BIN_BITS = 9, ALL_BINS = 1 << BIN_BITS, PADDING_BIN = ALL_BINS - 1 };
static_assert(int(ALL_BINS) == TILE_THREADS);

struct place_shared {
    union alignas(LWI_PACKET_BYTES) {
        uint32_t of_block[ALL_BINS];
        uint16_t of_warp[TILE_WARPS][ALL_BINS];
        uint32_t in_pairs[TILE_WARPS][ALL_BINS / 2];
    } counters;
    uint16_t starts[ALL_BINS];
    warp_words totals;
};

/* The slot of this thread's first key. */
template <int Rows>
LWI_DEVICE int first_slot() {
    return own_warp() * Rows * LWI_WARP + own_lane();
}

/* This one needs `of_block` cleared. Lanes with one bin take turns, so it suits mixed rows. */
template <int Rows>
LWI_DEVICE void place_in_any_order(uint32_t (&routes)[Rows], place_shared &shared) {
    uint32_t *counters = shared.counters.of_block;
#pragma unroll
    for (int row = 0; row < Rows; row++) {
        atomicAdd(&counters[routes[row]], 1U);
    }
    __syncthreads();
    const uint32_t start = sum_earlier_threads(counters[own_thread()], shared.totals);
    counters[own_thread()] = start;
    shared.starts[own_thread()] = uint16_t(start);
    __syncthreads();
#pragma unroll
    for (int row = 0; row < Rows; row++) {
        routes[row] = atomicAdd(&counters[routes[row]], 1U);
    }
}

/* Turns the warps' counts into their first places. A thread follows two bins in one word. */
LWI_DEVICE void add_up_warps(place_shared &shared) {
    auto &pairs = shared.counters.in_pairs;
    const uint32_t own = own_thread();
    const bool follows = own < ALL_BINS / 2;
    uint32_t both = 0;
    if (follows) {
#pragma unroll 8
        for (int warp = 0; warp < TILE_WARPS; warp++) {
            both += pairs[warp][own];
        }
    }
    const uint32_t start = sum_earlier_threads(uint16_t(both) + (both >> 16), shared.totals);
    if (follows) {
        uint32_t places = start + ((start + both) << 16);
        shared.starts[2 * own] = uint16_t(places);
        shared.starts[2 * own + 1] = uint16_t(places >> 16);
#pragma unroll 8
        for (int warp = 0; warp < TILE_WARPS; warp++) {
            const uint32_t counts = pairs[warp][own];
            pairs[warp][own] = places;
            places += counts;
        }
    }
}

template <int Rows>
LWI_DEVICE void place_stably(uint32_t (&routes)[Rows], place_shared &shared) {
    uint16_t *counters = shared.counters.of_warp[own_warp()];
    const int lane = own_lane();
#pragma unroll
    for (size_t i = 0; i < ALL_BINS * sizeof *counters / sizeof(uint4); i += LWI_WARP) {
        reinterpret_cast<uint4 *>(counters)[i + lane] = uint4{};
    }
    __syncwarp();
#pragma unroll
    for (int row = 0; row < Rows; row++) {
        const uint32_t bin = routes[row];
        /* In two parts, because all nine at once can leave the assembler no predicate. */
        const unsigned peers =
            lwi_lanes_with_byte<4>(bin) & lwi_lanes_with_byte<5>(lwi_opaque(bin >> 4));
        const uint32_t rank = counters[bin] + __popc(peers & ~(~0U << lane));
        __syncwarp();
        if ((peers & ~1U << lane) == 0) {
            counters[bin] = uint16_t(rank + 1);
        }
        __syncwarp();
        routes[row] = lwi_opaque(bin * uint32_t(sizeof *counters << 16) + rank);
    }
    __syncthreads();
    add_up_warps(shared);
    __syncthreads();
#pragma unroll
    for (int row = 0; row < Rows; row++) {
        const char *counter = reinterpret_cast<const char *>(counters) + (routes[row] >> 16);
        routes[row] = uint16_t(*reinterpret_cast<const uint16_t *>(counter) + routes[row]);
    }
}

#endif
