/* The sample sort finishes a block's keys by counting them into even cells, and is slow if they
 * crowd into a few. Long rows escape that, because their blocks each get a narrow range. For short
 * ones, a sample of one row decides whether the network takes them instead. */
#ifndef LWI_SEGMENTED_CROWDING_CUH
#define LWI_SEGMENTED_CROWDING_CUH

#include "segmented/lists.cuh"

enum { CROWDING_THREADS = NETWORK_THREADS, CROWDING_CELL_BITS = 6, CROWDED_SHARE = 4 };

struct crowding_arguments {
    key_format format;
    const void *keys;
    int64_t length;    /* of the row, or 0 to declare it even */
    uint32_t *outcome; /* the sample sort's */
};

struct crowding_shared {
    uint64_t bounds[2][CROWDING_THREADS / LWI_WARP];
    uint32_t counts[CROWDING_THREADS];
};

LWI_DEVICE void judge_crowding(const crowding_arguments &row, crowding_shared &shared) {
    const int64_t place = row.length * threadIdx.x / CROWDING_THREADS;
    const uint64_t number =
        row.format.size == 8
            ? to_number(row.format, load_key<uint64_t>(row.format, row.keys, place))
            : to_number(row.format, load_key<uint32_t>(row.format, row.keys, place));
    shared.bounds[0][lwi_warp()] = warp_lowest(number);
    shared.bounds[1][lwi_warp()] = warp_highest(number);
    shared.counts[threadIdx.x] = 0;
    __syncthreads();
    const int warp = lwi_lane() % (CROWDING_THREADS / LWI_WARP);
    const uint64_t low = warp_lowest(shared.bounds[0][warp]);
    const uint64_t span = warp_highest(shared.bounds[1][warp]) - low;
    const uint32_t earlier =
        atomicAdd(&shared.counts[(number - low) / ((span >> CROWDING_CELL_BITS) + 1)], 1U);
    const int crowded = __syncthreads_or(span != 0 && earlier >= CROWDING_THREADS / CROWDED_SHARE);
    if (threadIdx.x == 0) {
        *row.outcome = crowded != 0 ? DECLINED : UNDER_WAY;
    }
}

#endif
