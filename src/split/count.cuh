/* Multisplit's first kernel finds each key's bucket, and counts those of each tile. */
#ifndef LWI_SPLIT_COUNT_CUH
#define LWI_SPLIT_COUNT_CUH

#include "sort/any_key.cuh"
#include "split/split.h"

/* A block takes one tile, and each warp holds consecutive rows of 32 keys. So tiles that write
 * neighbouring runs do it at about the same time, and the L2 cache joins their partial sectors. */
struct multisplit_tuning {
    static constexpr int rows = 16; /* so that a thread's buckets are one packet */
    static constexpr int few_bits = 5;
    static constexpr int resident_threads = 1024;
    /* For up to 2^Bits buckets. More of them need larger tiles, to keep their runs long. */
    template <int Bits>
    static constexpr int threads = Bits <= few_bits ? 256 : 512;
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
    void *splitters;   /* their numbers */
    uint32_t *ids;     /* if there are more than BINS buckets; otherwise the next two */
    uint4 *packed_ids; /* a byte for each of a thread's rows */
    int64_t *table;    /* by bucket, then by tile: counts, and after a scan places */
    uint64_t *problem;
};

LWI_DEVICE int tile_size() {
    return int(blockDim.x) * multisplit_tuning::rows;
}

LWI_DEVICE int64_t &own_table_entry(const multisplit_arguments &split) {
    return split.table[size_t(threadIdx.x) * gridDim.x + blockIdx.x];
}

LWI_DEVICE int first_row_place() {
    return lwi_opaque(lwi_warp() * multisplit_tuning::rows * LWI_WARP + lwi_lane());
}

/* Places past the end read as 0. */
template <typename Unit, typename Held>
LWI_DEVICE void load_column(const Unit *tile, int present, unsigned stride,
                            Held (&held)[multisplit_tuning::rows]) {
    const int first = first_row_place();
    if (present == tile_size() && stride == 1) {
#pragma unroll
        for (int row = 0; row < multisplit_tuning::rows; row++) {
            held[row] = (tile + first)[row * LWI_WARP];
        }
        return;
    }
    const int rest = lwi_opaque(present - first);
    unsigned index = first * stride;
#pragma unroll
    for (int row = 0; row < multisplit_tuning::rows; row++) {
        held[row] = row * LWI_WARP < rest ? tile[index] : 0;
        index = lwi_opaque(index + LWI_WARP * stride);
    }
}

template <typename Number>
LWI_DEVICE void number_splitters(const multisplit_arguments &split, lwi_no_shared & /*shared*/) {
    const lwi_mapper &mapper = split.job.mapper;
    const auto number_at = [&](int64_t index) {
        return to_number(split.source, load_key<Number>(split.source, mapper.splitters, index));
    };
    const int64_t index = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (index + 1 < mapper.buckets) {
        static_cast<Number *>(split.splitters)[index] = number_at(index);
        if (index > 0 && number_at(index) < number_at(index - 1)) {
            lwi_report(split.problem, LWI_BAD_SPLITTER, index);
        }
    }
}

template <typename Number>
LWI_DEVICE void search_splitters(const multisplit_arguments &split,
                                 Number (&held)[multisplit_tuning::rows],
                                 uint32_t (&buckets)[multisplit_tuning::rows]) {
    to_numbers(split.source, held);
#pragma unroll 1
    for (uint32_t left = split.job.mapper.buckets; left > 1; left -= left / 2) {
        const Number *middle = static_cast<const Number *>(split.splitters) + left / 2 - 1;
#pragma unroll
        for (int row = 0; row < multisplit_tuning::rows; row++) {
            buckets[row] += __ldg(middle + buckets[row]) <= held[row] ? left / 2 : 0;
        }
    }
}

/* A bad id is reported, and goes to bucket 0. */
template <typename Number>
LWI_DEVICE void map_rows(const multisplit_arguments &split, int64_t begin,
                         Number (&held)[multisplit_tuning::rows],
                         uint32_t (&buckets)[multisplit_tuning::rows]) {
    const lwi_mapper &mapper = split.job.mapper;
    const auto each = [&](auto bucket_of) {
#pragma unroll
        for (int row = 0; row < multisplit_tuning::rows; row++) {
            buckets[row] = bucket_of(held[row], row);
        }
    };
    if (mapper.kind == LW_BY_IDS) {
        int bad_row = -1;
        each([&](Number id, int row) {
            bad_row = id < mapper.id_limit ? bad_row : row;
            return id < mapper.id_limit ? uint32_t(id) : 0;
        });
        if (bad_row >= 0) {
            lwi_report(split.problem, LWI_BAD_ID, begin + first_row_place() + bad_row * LWI_WARP);
        }
    } else if (mapper.kind == LW_BY_BITS) {
        each([&](Number bits, int) {
            return uint32_t(bits >> mapper.shift) & (mapper.buckets - 1);
        });
    } else if (mapper.kind == LW_BY_MODULO) {
        each([&](Number bits, int) {
            return sizeof bits == 8 ? lwi_modulo_64(&mapper, bits)
                                    : lwi_modulo_32(&mapper, uint32_t(bits));
        });
    } else if (mapper.kind == LW_BY_RANGES) {
        each([&](Number bits, int) { return lwi_range_of(&mapper, bits); });
    } else {
        each([](Number, int) { return 0U; });
        search_splitters(split, held, buckets);
    }
}

struct count_shared {
    uint32_t counts[BINS];
};

/* Places past the end get the last bucket, so that they stay at the end of a grouped tile. */
LWI_DEVICE void pack_and_count(const multisplit_arguments &split, int64_t begin, int present,
                               uint32_t (&buckets)[multisplit_tuning::rows], count_shared &shared) {
    const int rest = present - first_row_place();
    lwi_packet<uint32_t> packed = {};
    if (present < tile_size()) {
#pragma unroll
        for (int row = 0; row < multisplit_tuning::rows; row++) {
            buckets[row] = row * LWI_WARP < rest ? buckets[row] : split.job.mapper.buckets - 1;
        }
    }
#pragma unroll
    for (int row = 0; row < multisplit_tuning::rows; row++) {
        atomicAdd(&shared.counts[buckets[row]], 1U);
        packed.items[row / 4] += buckets[row] << (row % 4 * 8);
    }
    split.packed_ids[begin / multisplit_tuning::rows + threadIdx.x] = lwi_bit_cast<uint4>(packed);
}

template <typename Number>
LWI_DEVICE void count_buckets(const multisplit_arguments &split, count_shared &shared) {
    const lwi_split_job &job = split.job;
    shared.counts[threadIdx.x % BINS] = 0;
    __syncthreads();
    const int64_t begin = int64_t(blockIdx.x) * tile_size();
    const int present = int(lwi_min(tile_size(), job.count - begin));
    Number held[multisplit_tuning::rows];
    with_key_bits<Number>(split.source, [&](auto zero) {
        load_column(static_cast<const decltype(zero) *>(job.mapper.source) + begin, present, 1,
                    held);
    });
    uint32_t buckets[multisplit_tuning::rows];
    map_rows(split, begin, held, buckets);
    if (split.ids != nullptr) {
        const int first = first_row_place();
#pragma unroll
        for (int row = 0; row < multisplit_tuning::rows; row++) {
            if (first + row * LWI_WARP < present) {
                (split.ids + begin + first)[row * LWI_WARP] = buckets[row];
            }
        }
        return;
    }
    pack_and_count(split, begin, present, buckets, shared);
    __syncthreads();
    if (threadIdx.x < job.mapper.buckets) {
        own_table_entry(split) = shared.counts[threadIdx.x];
    }
}

#endif
