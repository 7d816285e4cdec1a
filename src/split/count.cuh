/* Multisplit's first kernel finds each key's bucket, and counts those of each tile. */
#ifndef LWI_SPLIT_COUNT_CUH
#define LWI_SPLIT_COUNT_CUH

#include "split/mapping.cuh"

template <typename Number>
struct count_shared {
    uint32_t counts[MANY_BUCKETS];
    Number splitters[MANY_BUCKETS]; /* their numbers, if they fit */
};

LWI_DEVICE uint4 pack_buckets(const uint32_t (&buckets)[PACKET_ROWS]) {
    lwi_packet<uint32_t> packed = {};
#pragma unroll
    for (int row = 0; row < PACKET_ROWS; row++) {
        packed.items[row / 4] += buckets[row] << (row % 4 * 8);
    }
    return lwi_bit_cast<uint4>(packed);
}

template <typename Held>
LWI_DEVICE void store_rows(const Held (&held)[PACKET_ROWS], int present, uint32_t *tile) {
    const int first = first_row_place<PACKET_ROWS>();
#pragma unroll
    for (int row = 0; row < PACKET_ROWS; row++) {
        if (first + row * LWI_WARP < present) {
            (tile + first)[row * LWI_WARP] = uint32_t(held[row]);
        }
    }
}

template <typename Number>
LWI_DEVICE void count_buckets(const multisplit_arguments &split, count_shared<Number> &shared) {
    const lwi_split_job &job = split.job;
    /* Backwards, so that the next kernel finds its first tiles in the cache. */
    const unsigned tile = gridDim.x - 1 - blockIdx.x;
    const int tile_size = int(blockDim.x) * PACKET_ROWS;
    const int64_t begin = int64_t(tile) * tile_size;
    const int present = int(lwi_min(tile_size, job.count - begin));
    Number held[PACKET_ROWS];
    read_source(split, begin, present, held);
    if (threadIdx.x < MANY_BUCKETS) {
        shared.counts[threadIdx.x] = 0;
    }
    if (job.mapper.kind == LW_BY_SPLITTERS && split.ids == nullptr) {
        number_splitter(split, threadIdx.x, tile == 0, shared.splitters);
    }
    __syncthreads();
    if (split.copies != nullptr) {
        store_rows(held, present, split.copies + begin);
    }
    uint32_t buckets[PACKET_ROWS];
    map_rows(split, begin, held, buckets, shared.splitters);
    if (split.ids != nullptr) {
        store_rows(buckets, present, split.ids + begin);
        return;
    }
    pad_buckets(job.mapper, present, buckets);
#pragma unroll
    for (int row = 0; row < PACKET_ROWS; row++) {
        atomicAdd(&shared.counts[buckets[row]], 1U);
    }
    if (split.packed_ids != nullptr) {
        split.packed_ids[begin / PACKET_ROWS + threadIdx.x] = pack_buckets(buckets);
    }
    __syncthreads();
    if (threadIdx.x < job.mapper.buckets) {
        table_entry(split, threadIdx.x, tile) = shared.counts[threadIdx.x];
    }
}

#endif
