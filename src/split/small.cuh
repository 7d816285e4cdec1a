/* Multisplit of a small input in one launch, where only latency matters.
 *
 * A thread takes one key. Its block also counts the keys of all the others, so that none waits for
 * another. One scan of the block's counts then says where each warp's keys of each bucket go. */
#ifndef LWI_SPLIT_SMALL_CUH
#define LWI_SPLIT_SMALL_CUH

#include "split/mapping.cuh"

enum {
    SMALL_TILE = 1024,
    OTHER_ROWS = 8, /* of the other blocks' keys, that a thread counts at once */
    /* A bucket's counts are of the earlier blocks, of each warp, and of the later blocks. An odd
     * number of them spreads the buckets over the banks. */
    LATER_BLOCKS = 1 + SMALL_TILE / LWI_WARP,
    BUCKET_COUNTS = (LATER_BLOCKS + 1) | 1
};

template <typename Number>
struct small_shared {
    uint32_t counts[MANY_BUCKETS * BUCKET_COUNTS + SMALL_TILE];
    uint32_t totals[LWI_WARP];
    Number splitters[MANY_BUCKETS];
};

/* Starts with a barrier, while the first keys are on their way. */
template <typename Number>
LWI_DEVICE void count_other_tiles(const multisplit_arguments &split, small_shared<Number> &shared) {
    constexpr int at_once = OTHER_ROWS * SMALL_TILE;
    static_assert(SMALL_TILE % (OTHER_ROWS * LWI_WARP) == 0, "a warp's rows share a tile");
    const int count = int(split.job.count);
    const int first = first_row_place<OTHER_ROWS>();
#pragma unroll 1
    for (int begin = 0; begin == 0 || begin < count; begin += at_once) {
        const unsigned tile = unsigned(begin + first) / SMALL_TILE;
        const bool counts = begin + first < count && tile != blockIdx.x;
        Number held[OTHER_ROWS] = {};
        if (counts) {
            read_source(split, begin, min(at_once, count - begin), held);
        }
        if (begin == 0) {
            __syncthreads();
        }
        if (counts) {
            uint32_t buckets[OTHER_ROWS];
            map_rows(split, begin, held, buckets, shared.splitters);
            uint32_t *column = shared.counts + (tile < blockIdx.x ? 0 : LATER_BLOCKS);
#pragma unroll
            for (int row = 0; row < OTHER_ROWS; row++) {
                if (begin + first + row * LWI_WARP < count) {
                    atomicAdd(column + buckets[row] * BUCKET_COUNTS, 1U);
                }
            }
        }
    }
}

/* An exclusive scan, in which each thread has `share` counts. Starts and ends with a barrier. */
template <typename Number>
LWI_DEVICE void scan_counts(unsigned share, small_shared<Number> &shared) {
    uint32_t *own = shared.counts + threadIdx.x * share;
    uint32_t total = 0;
    __syncthreads();
#pragma unroll 1
    for (unsigned i = 0; i < share; i++) {
        total += own[i];
    }
    uint32_t place = lwi_warp_scan<LW_SUM>(total);
    if (lwi_lane() == LWI_WARP - 1) {
        shared.totals[lwi_warp()] = place;
    }
    __syncthreads();
    place += lwi_sum_before(shared.totals, lwi_warp());
#pragma unroll 1
    for (unsigned i = share; i-- > 0;) {
        place -= own[i];
        own[i] = place;
    }
    __syncthreads();
}

/* Gives 0 beyond the last key or column. */
LWI_DEVICE uint64_t read_unit(const multisplit_arguments &split, int index, unsigned item) {
    uint64_t held = 0;
    if (index < split.column_count && item < split.job.count) {
        const item_column &column = split.columns[index];
        with_unit(column.unit, [&](auto zero) {
            held = static_cast<const decltype(zero) *>(column.source)[item * column.stride];
        });
    }
    return held;
}

template <typename Number>
LWI_DEVICE void split_small(const multisplit_arguments &split, small_shared<Number> &shared) {
    const lwi_split_job &job = split.job;
    const int begin = int(blockIdx.x) * SMALL_TILE;
    const unsigned item = begin + threadIdx.x;
    const bool present = item < job.count;
    Number source[] = {present ? load_key<Number>(split.source, job.mapper.source, item) : 0};
    uint64_t unit = read_unit(split, 0, item);
    uint64_t next_unit = read_unit(split, 1, item);
    const unsigned share = (job.mapper.buckets * BUCKET_COUNTS + SMALL_TILE) / SMALL_TILE;
#pragma unroll 1
    for (unsigned i = 0; i < share; i++) {
        shared.counts[i * SMALL_TILE + threadIdx.x] = 0;
    }
    if (job.mapper.kind == LW_BY_SPLITTERS) {
        number_splitter(split, threadIdx.x, blockIdx.x == 0, shared.splitters);
    }
    count_other_tiles(split, shared);
    uint32_t bucket[1];
    map_rows(split, begin, source, bucket, shared.splitters);
    const unsigned peers = lwi_lanes_with_byte(bucket[0]) & __ballot_sync(LWI_ALL_LANES, present);
    const uint32_t rank = __popc(peers & lwi_lanes_below());
    uint32_t &warp_count = shared.counts[bucket[0] * BUCKET_COUNTS + 1 + lwi_warp()];
    if (present && rank == 0) {
        warp_count = __popc(peers);
    }
    scan_counts(share, shared);
    if (item <= job.mapper.buckets) {
        job.offsets[item] = shared.counts[item * BUCKET_COUNTS];
    }
    const uint32_t place = warp_count + rank;
#pragma unroll 1
    for (int index = 0; index < split.column_count; index++) {
        const item_column &column = split.columns[index];
        with_unit(column.unit, [&](auto zero) {
            if (present) {
                static_cast<decltype(zero) *>(column.target)[place * column.stride] =
                    decltype(zero)(unit);
            }
        });
        unit = next_unit;
        next_unit = read_unit(split, index + 2, item);
    }
}

#endif
