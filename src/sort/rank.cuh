/* A few thousand keys are sorted fastest by comparing every pair, because that fills the whole GPU
 * with one short launch. A block finds the ranks of one row of 32 keys, a lane for each, and its
 * warps share out the rows to compare them with. */
#ifndef LWI_SORT_RANK_CUH
#define LWI_SORT_RANK_CUH

#include "sort/key_number.cuh"
#include "sort/sort.h"
#include "sort/values.cuh"

struct rank_tuning {
    static constexpr int threads = 512;
    static constexpr int warps = threads / LWI_WARP;
    static constexpr int keys_per_multiprocessor = 44; /* up to which this beats ranges.cuh */
    static constexpr int most_keys = 5632;
};

/* The job is not in place. */
struct rank_arguments {
    lwi_sort_job job;
    value_format values;
};

template <typename Key>
struct rank_shared {
    alignas(LWI_PACKET_BYTES) key_number<Key> numbers[rank_tuning::most_keys];
    uint32_t ranks[LWI_WARP];
};

/* Counts the row's numbers below `own`, and those equal to it among the first `ahead`. */
template <typename Number>
LWI_DEVICE uint32_t count_before(const Number *row, Number own, int ahead) {
    constexpr int per_packet = LWI_PACKET_BYTES / sizeof(Number);
    uint32_t count = 0;
#pragma unroll
    for (int first = 0; first < LWI_WARP; first += per_packet) {
        const lwi_packet<Number> others = lwi_load_packet<per_packet>(row + first);
#pragma unroll
        for (int i = 0; i < per_packet; i++) {
            count += (first + i < ahead ? others.items[i] <= own : others.items[i] < own) ? 1 : 0;
        }
    }
    return count;
}

/* Moves a value, or for an argsort writes `position` instead. */
LWI_DEVICE void place_value(const rank_arguments &sort, int64_t from, int64_t to, int position) {
    const lwi_sort_job &job = sort.job;
    if (job.values != nullptr) {
        copy_value(sort.values, job.values, from, job.sorted_values, to);
    } else if (job.value_size == 8) {
        static_cast<uint64_t *>(job.sorted_values)[to] = position;
    } else if (job.value_size == 4) {
        static_cast<uint32_t *>(job.sorted_values)[to] = position;
    }
}

template <typename Key>
LWI_DEVICE void rank_keys(const rank_arguments &sort, rank_shared<Key> &shared) {
    using number = key_number<Key>;
    const lwi_sort_job &job = sort.job;
    const auto *keys = static_cast<const key_bits<Key> *>(job.keys);
    const int count = int(job.count);
    const int rows = int(gridDim.x);
#pragma unroll 8
    for (int i = int(threadIdx.x); i < rows * LWI_WARP; i += rank_tuning::threads) {
        const number found = number_of<Key>(keys[min(i, count - 1)], job.order);
        shared.numbers[i] = i < count ? found : ~number(0);
    }
    if (threadIdx.x < LWI_WARP) {
        shared.ranks[threadIdx.x] = 0;
    }
    __syncthreads();

    const int own_row = int(blockIdx.x);
    const int position = own_row * LWI_WARP + lwi_lane();
    const number own = shared.numbers[position];
    uint32_t before = 0;
    for (int row = lwi_warp(); row < rows; row += rank_tuning::warps) {
        const number *others = shared.numbers + row * LWI_WARP;
        before += row < own_row   ? count_before(others, own, LWI_WARP)
                  : row > own_row ? count_before(others, own, 0)
                                  : count_before(others, own, lwi_lane());
    }
    atomicAdd(&shared.ranks[lwi_lane()], before);
    __syncthreads();

    const uint32_t rank = shared.ranks[lwi_lane()];
    if (position < count && lwi_warp() == 0 && job.sorted_keys != nullptr) {
        static_cast<key_bits<Key> *>(job.sorted_keys)[rank] = keys[position];
    }
    if (position < count && lwi_warp() == 1) {
        place_value(sort, position, rank, position);
    }
}

#endif
