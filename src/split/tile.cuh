/* What multisplit's kernels share. A block takes one tile, and each warp holds consecutive rows of
 * 32 keys. So tiles that write neighbouring runs do it at about the same time, and the L2 cache
 * joins their partial sectors. */
#ifndef LWI_SPLIT_TILE_CUH
#define LWI_SPLIT_TILE_CUH

#include "sort/any_key.cuh"
#include "split/split.h"

enum {
    FEW_BITS = 5,
    MANY_BITS = 8,
    MANY_BUCKETS = 1 << MANY_BITS,
    PACKET_ROWS = LWI_PACKET_BYTES /* whose buckets make a thread's packet */
};

/* One unit of each item. */
struct item_column {
    const void *source;
    void *target;
    int unit;        /* bytes */
    unsigned stride; /* units */
};

struct multisplit_arguments {
    lwi_split_job job;
    key_format source;
    item_column columns[1 + LW_MAX_VALUE_SIZE]; /* the keys, and then the values */
    int column_count;
    uint32_t *copies;  /* NULL, or where counting puts the keys that are split in place */
    void *splitters;   /* their numbers */
    uint32_t *ids;     /* if there are over MANY_BUCKETS; otherwise the next two */
    uint4 *packed_ids; /* a byte for each of a thread's rows; NULL if buckets are the keys' bits */
    int64_t *table;    /* by bucket, then by tile: counts, and after a scan places */
    uint64_t *problem;
    int tiles_ahead; /* whose keys a block prefetches, or 0 */
};

LWI_DEVICE int64_t &table_entry(const multisplit_arguments &split, unsigned bucket, unsigned tile) {
    return split.table[size_t(bucket) * gridDim.x + tile];
}

template <int Rows>
LWI_DEVICE int first_row_place() {
    return lwi_opaque(lwi_warp() * Rows * LWI_WARP + lwi_lane());
}

/* Places past the end read as 0. */
template <typename Unit, typename Held, int Rows>
LWI_DEVICE void load_column(const Unit *tile, int present, unsigned stride, Held (&held)[Rows]) {
    const int first = first_row_place<Rows>();
    if (present == int(blockDim.x) * Rows && stride == 1) {
#pragma unroll
        for (int row = 0; row < Rows; row++) {
            held[row] = (tile + first)[row * LWI_WARP];
        }
        return;
    }
    const int rest = lwi_opaque(present - first);
    unsigned index = first * stride;
#pragma unroll
    for (int row = 0; row < Rows; row++) {
        held[row] = row * LWI_WARP < rest ? tile[index] : 0;
        index = lwi_opaque(index + LWI_WARP * stride);
    }
}

template <typename Number>
LWI_DEVICE uint32_t bucket_by_bits(const lwi_mapper &mapper, Number bits) {
    return uint32_t(bits >> mapper.shift) & (mapper.buckets - 1);
}

/* Places past the end get the last bucket, so that they stay at the end of a grouped tile. */
template <int Rows>
LWI_DEVICE void pad_buckets(const lwi_mapper &mapper, int present, uint32_t (&buckets)[Rows]) {
    if (present < int(blockDim.x) * Rows) {
        const int rest = present - first_row_place<Rows>();
#pragma unroll
        for (int row = 0; row < Rows; row++) {
            buckets[row] = row * LWI_WARP < rest ? buckets[row] : mapper.buckets - 1;
        }
    }
}

#endif
