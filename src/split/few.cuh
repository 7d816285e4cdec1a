/* Grouping a tile by up to 32 buckets, each of which one lane of every warp follows. */
#ifndef LWI_SPLIT_FEW_CUH
#define LWI_SPLIT_FEW_CUH

#include "cuda/ptx.cuh"
#include "cuda/ptx_bulk.cuh"
#include "split/tile.cuh"

/* A run starts at the same place in a grain of items here as in the output, so that its whole
 * grains are aligned for a bulk store in any unit. */
enum { GRAIN = LWI_WARP / 2 };

struct tile_run {
    uint32_t start;
    uint32_t length;
};

template <typename Word, int Threads, int Rows>
struct few_buckets {
    using word = Word;
    static constexpr int threads = Threads;
    static constexpr int rows = Rows;
    static constexpr int warps = threads / LWI_WARP;
    static constexpr int tile = threads * rows;
    alignas(LWI_PACKET_BYTES) Word grouped[tile + 2 * GRAIN * LWI_WARP];
    int64_t offsets[LWI_WARP]; /* in the output, of the tile's part of each bucket */
    uint32_t counts[warps][LWI_WARP];
    tile_run runs[LWI_WARP];
};

/* The lanes whose bucket is this lane's number. */
LWI_DEVICE unsigned lanes_followed(uint32_t bucket, const unsigned (&unlike)[FEW_BITS]) {
    unsigned lanes = LWI_ALL_LANES;
#pragma unroll
    for (int bit = 0; bit < FEW_BITS; bit++) {
        lanes &= lwi_lanes_with_bit(bucket, bit) ^ unlike[bit];
    }
    return lanes;
}

/* Turns each row's bucket into its place in `grouped`. */
template <typename Word, int Threads, int Rows>
LWI_DEVICE void find_places(const multisplit_arguments &split, int present,
                            uint32_t (&places)[Rows], few_buckets<Word, Threads, Rows> &shared) {
    const int lane = lwi_lane();
    unsigned unlike[FEW_BITS];
#pragma unroll
    for (int bit = 0; bit < FEW_BITS; bit++) {
        unlike[bit] = lwi_opaque((lane >> bit & 1) - 1U);
    }
    /* A count stands above its bucket, which is all that a shuffle reads of a lane's number. */
    uint32_t tally = lane;
#pragma unroll
    for (int row = 0; row < Rows; row++) {
        uint32_t &place = places[row];
        const unsigned followed = lanes_followed(place, unlike);
        const unsigned peers = __shfl_sync(LWI_ALL_LANES, followed, int(place));
        place = __shfl_sync(LWI_ALL_LANES, tally, int(place)) +
                __popc(peers & lwi_lanes_below()) * LWI_WARP;
        tally += __popc(followed) * LWI_WARP;
    }
    shared.counts[lwi_warp()][lane] = tally / LWI_WARP;
    __syncthreads();
    uint32_t total = 0;
    uint32_t before = 0;
#pragma unroll
    for (int warp = 0; warp < shared.warps; warp++) {
        before = warp == lwi_warp() ? total : before;
        total += shared.counts[warp][lane];
    }
    const item_column &keys = split.columns[0];
    const uint32_t skew = uint32_t(uintptr_t(keys.target)) >> (__ffs(keys.unit) - 1);
    const uint32_t phase = total != 0 ? (uint32_t(shared.offsets[lane]) + skew) % GRAIN : 0;
    const uint32_t room = (phase + total + GRAIN - 1) / GRAIN * GRAIN;
    const uint32_t start = lwi_warp_scan<LW_SUM>(room) - room + phase;
    if (lwi_warp() == 0) {
        const int padding = lane + 1U == split.job.mapper.buckets ? shared.tile - present : 0;
        shared.runs[lane] = {start, total - padding};
    }
    const uint32_t first = start + before;
#pragma unroll
    for (int row = 0; row < Rows; row++) {
        uint32_t &place = places[row];
        place = __shfl_sync(LWI_ALL_LANES, first, int(place)) + place / LWI_WARP;
    }
}

/* By a warp. */
template <typename Unit>
LWI_DEVICE void write_run(const Unit *grouped, tile_run run, Unit *target, unsigned stride) {
    const Unit *source = grouped + run.start;
    const unsigned lane = lwi_lane();
    if (!LWI_HAS_BULK_STORES || stride != 1 ||
        (uintptr_t(target) - run.start * sizeof(Unit)) % LWI_PACKET_BYTES != 0) {
#pragma unroll 4
        for (unsigned i = lane; i < run.length; i += LWI_WARP) {
            target[i * stride] = source[i];
        }
        return;
    }
    const unsigned head = min((0 - run.start) % GRAIN, run.length);
    const unsigned body = (run.length - head) / GRAIN * GRAIN;
    if (lane == 0 && body != 0) {
        lwi_bulk_store(target + head, source + head, body * sizeof(Unit));
    }
    const unsigned loose = lane < head ? lane : lane + body;
    if (loose < run.length) {
        target[loose] = source[loose];
    }
}

template <typename Unit, typename Word, int Threads, int Rows>
LWI_DEVICE void group_column(const Word (&held)[Rows], const uint32_t (&places)[Rows],
                             few_buckets<Word, Threads, Rows> &shared) {
    Unit *grouped = reinterpret_cast<Unit *>(shared.grouped);
#pragma unroll
    for (int row = 0; row < Rows; row++) {
        grouped[lwi_opaque(places[row])] = Unit(held[row]);
    }
    lwi_offer_to_bulk_stores();
}

template <typename Unit, typename Word, int Threads, int Rows>
LWI_DEVICE void write_column(const item_column &column, int /*present*/,
                             const few_buckets<Word, Threads, Rows> &shared) {
    const auto *grouped = reinterpret_cast<const Unit *>(shared.grouped);
#pragma unroll 1
    for (int bucket = lwi_warp(); bucket < LWI_WARP; bucket += shared.warps) {
        const tile_run run = shared.runs[bucket];
        if (run.length != 0) {
            write_run(grouped, run,
                      static_cast<Unit *>(column.target) + shared.offsets[bucket] * column.stride,
                      column.stride);
        }
    }
    lwi_await_bulk_stores();
}

#endif
