/* Grouping a tile by up to MANY_BUCKETS, each of which one thread follows. */
#ifndef LWI_SPLIT_MANY_CUH
#define LWI_SPLIT_MANY_CUH

#include "split/tile.cuh"

template <typename Word>
struct many_buckets {
    using word = Word;
    static constexpr int threads = 512;
    static constexpr int rows = PACKET_ROWS;
    static constexpr int warps = threads / LWI_WARP;
    static constexpr int tile = threads * rows;
    Word grouped[tile];
    /* Each warp's counts, and then where its first key of each bucket goes. */
    alignas(LWI_PACKET_BYTES) uint32_t warp_bins[warps][MANY_BUCKETS];
    int64_t offsets[MANY_BUCKETS]; /* in the output: of the tile's part, then of place 0 */
    uint32_t scan_totals[warps];
    uint8_t buckets[tile]; /* of the items in `grouped` */
};

/* Puts above each row's bucket its rank among the warp's keys of that bucket. */
LWI_DEVICE void rank_rows(uint32_t (&places)[PACKET_ROWS], uint32_t *bins) {
    for (int i = lwi_lane(); i < MANY_BUCKETS / 4; i += LWI_WARP) {
        reinterpret_cast<uint4 *>(bins)[i] = uint4{};
    }
    __syncwarp();
#pragma unroll
    for (int row = 0; row < PACKET_ROWS; row++) {
        uint32_t &place = places[row];
        const unsigned bucket = place;
        /* In two parts, because eight votes at once leave ptxas no predicate for this kernel. */
        const unsigned peers =
            lwi_lanes_with_byte<FEW_BITS>(bucket) &
            lwi_lanes_with_byte<MANY_BITS - FEW_BITS>(lwi_opaque(bucket >> FEW_BITS));
        const uint32_t rank = bins[bucket] + __popc(peers & lwi_lanes_below());
        __syncwarp();
        if ((peers & ~1U << lwi_lane()) == 0) {
            bins[bucket] = rank + 1;
        }
        __syncwarp();
        place = lwi_opaque(rank * MANY_BUCKETS + bucket);
    }
}

/* Turns the warps' counts into places. */
template <typename Word>
LWI_DEVICE void place_buckets(many_buckets<Word> &shared) {
    const unsigned bucket = threadIdx.x;
    const bool used = bucket < MANY_BUCKETS;
    uint32_t total = 0;
    uint32_t start = 0;
    if (used) {
#pragma unroll
        for (int warp = 0; warp < shared.warps; warp++) {
            total += shared.warp_bins[warp][bucket];
        }
        start = lwi_warp_scan<LW_SUM>(total) - total;
    }
    if (lwi_lane() == LWI_WARP - 1) {
        shared.scan_totals[lwi_warp()] = start + total;
    }
    __syncthreads();
    start += lwi_sum_before(shared.scan_totals, lwi_warp());
    if (used) {
        shared.offsets[bucket] -= start;
#pragma unroll
        for (int warp = 0; warp < shared.warps; warp++) {
            const uint32_t count = shared.warp_bins[warp][bucket];
            shared.warp_bins[warp][bucket] = start;
            start += count;
        }
    }
}

/* Turns each row's bucket into its place in `grouped`. */
template <typename Word>
LWI_DEVICE void find_places(const multisplit_arguments & /*split*/, int /*present*/,
                            uint32_t (&places)[PACKET_ROWS], many_buckets<Word> &shared) {
    uint32_t *own_bins = shared.warp_bins[lwi_warp()];
    rank_rows(places, own_bins);
    __syncthreads();
    place_buckets(shared);
    __syncthreads();
#pragma unroll
    for (int row = 0; row < PACKET_ROWS; row++) {
        uint32_t &place = places[row];
        const unsigned bucket = place % MANY_BUCKETS;
        place = place / MANY_BUCKETS + own_bins[bucket];
        shared.buckets[place] = uint8_t(bucket);
    }
}

template <typename Unit, typename Word>
LWI_DEVICE void group_column(const Word (&held)[PACKET_ROWS], const uint32_t (&places)[PACKET_ROWS],
                             many_buckets<Word> &shared) {
#pragma unroll
    for (int row = 0; row < PACKET_ROWS; row++) {
        shared.grouped[places[row]] = held[row];
    }
}

template <typename Unit, typename Word>
LWI_DEVICE void write_column(const item_column &column, int present,
                             const many_buckets<Word> &shared) {
    Unit *output = static_cast<Unit *>(column.target);
    const int thread = lwi_opaque(int(threadIdx.x));
    if (present == shared.tile && column.stride == 1) {
#pragma unroll
        for (int first = 0; first < shared.tile; first += shared.threads) {
            (output + thread)[shared.offsets[shared.buckets[first + thread]] + first] =
                Unit(shared.grouped[first + thread]);
        }
        return;
    }
#pragma unroll 1
    for (int place = thread; place < present; place += shared.threads) {
        output[(shared.offsets[shared.buckets[place]] + place) * column.stride] =
            Unit(shared.grouped[place]);
    }
}

#endif
