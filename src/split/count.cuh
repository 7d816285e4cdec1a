/* Multisplit's first kernel finds each key's bucket, and counts those of each tile. */
#ifndef LWI_SPLIT_COUNT_CUH
#define LWI_SPLIT_COUNT_CUH

#include "split/tile.cuh"

template <typename Number>
struct count_shared {
    uint32_t counts[MANY_BUCKETS];
    Number splitters[MANY_BUCKETS]; /* their numbers, if they fit */
};

template <typename Number>
LWI_DEVICE void number_splitter(const multisplit_arguments &split, int64_t index, bool checks,
                                Number *numbers) {
    const lwi_mapper &mapper = split.job.mapper;
    const auto number_at = [&](int64_t at) {
        return to_number(split.source, load_key<Number>(split.source, mapper.splitters, at));
    };
    if (index + 1 < mapper.buckets) {
        numbers[index] = number_at(index);
        if (checks && index > 0 && number_at(index) < number_at(index - 1)) {
            lwi_report(split.problem, LWI_BAD_SPLITTER, index);
        }
    }
}

/* A kernel, for more splitters than fit in shared memory. */
template <typename Number>
LWI_DEVICE void number_splitters(const multisplit_arguments &split, lwi_no_shared & /*shared*/) {
    number_splitter(split, int64_t(blockIdx.x) * blockDim.x + threadIdx.x, true,
                    static_cast<Number *>(split.splitters));
}

/* Bisects by byte offsets, which saves an instruction at each step. */
template <typename Number>
LWI_DEVICE void search_splitters(const Number *splitters, uint32_t bucket_count,
                                 const Number (&numbers)[PACKET_ROWS],
                                 uint32_t (&buckets)[PACKET_ROWS]) {
    constexpr int abreast = PACKET_ROWS / 2;
#pragma unroll
    for (int first = 0; first < PACKET_ROWS; first += abreast) {
        uint32_t offsets[abreast] = {};
#pragma unroll 1
        for (uint32_t left = bucket_count; left > 1; left -= left / 2) {
            const char *middle = reinterpret_cast<const char *>(splitters + left / 2 - 1);
#pragma unroll
            for (int i = 0; i < abreast; i++) {
                if (*reinterpret_cast<const Number *>(middle + offsets[i]) <= numbers[first + i]) {
                    offsets[i] += left / 2 * sizeof(Number);
                }
            }
        }
#pragma unroll
        for (int i = 0; i < abreast; i++) {
            buckets[first + i] = offsets[i] / sizeof(Number);
        }
    }
}

/* A bad id is reported, and goes to bucket 0. */
template <typename Number>
LWI_DEVICE void map_rows(const multisplit_arguments &split, int64_t begin,
                         Number (&held)[PACKET_ROWS], uint32_t (&buckets)[PACKET_ROWS],
                         const count_shared<Number> &shared) {
    const lwi_mapper &mapper = split.job.mapper;
    const auto each = [&](auto bucket_of) {
#pragma unroll
        for (int row = 0; row < PACKET_ROWS; row++) {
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
            lwi_report(split.problem, LWI_BAD_ID,
                       begin + first_row_place<PACKET_ROWS>() + bad_row * LWI_WARP);
        }
    } else if (mapper.kind == LW_BY_BITS) {
        each([&](Number bits, int) { return bucket_by_bits(mapper, bits); });
    } else if (mapper.kind == LW_BY_MODULO) {
        each([&](Number bits, int) {
            return sizeof bits == 8 ? lwi_modulo_64(&mapper, bits)
                                    : lwi_modulo_32(&mapper, uint32_t(bits));
        });
    } else if (mapper.kind == LW_BY_RANGES) {
        each([&](Number bits, int) { return lwi_range_of(&mapper, bits); });
    } else {
        to_numbers(split.source, held);
        if (split.ids == nullptr) {
            search_splitters(shared.splitters, mapper.buckets, held, buckets);
        } else {
            search_splitters(static_cast<const Number *>(split.splitters), mapper.buckets, held,
                             buckets);
        }
    }
}

LWI_DEVICE uint4 pack_buckets(const uint32_t (&buckets)[PACKET_ROWS]) {
    lwi_packet<uint32_t> packed = {};
#pragma unroll
    for (int row = 0; row < PACKET_ROWS; row++) {
        packed.items[row / 4] += buckets[row] << (row % 4 * 8);
    }
    return lwi_bit_cast<uint4>(packed);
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
    with_key_bits<Number>(split.source, [&](auto zero) {
        load_column(static_cast<const decltype(zero) *>(job.mapper.source) + begin, present, 1,
                    held);
    });
    if (threadIdx.x < MANY_BUCKETS) {
        shared.counts[threadIdx.x] = 0;
    }
    if (job.mapper.kind == LW_BY_SPLITTERS && split.ids == nullptr) {
        number_splitter(split, threadIdx.x, tile == 0, shared.splitters);
    }
    __syncthreads();
    uint32_t buckets[PACKET_ROWS];
    map_rows(split, begin, held, buckets, shared);
    if (split.ids != nullptr) {
        const int first = first_row_place<PACKET_ROWS>();
#pragma unroll
        for (int row = 0; row < PACKET_ROWS; row++) {
            if (first + row * LWI_WARP < present) {
                (split.ids + begin + first)[row * LWI_WARP] = buckets[row];
            }
        }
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
