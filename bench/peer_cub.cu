/* CUB, with its temporary storage allocated beforehand and 32-bit counts, which are its fastest.
 * Everything runs on the default stream, as the benchmark's context does. */
#include "harness/coding.h"
#include "harness/grouping.h"
#include "harness/hashing.h"
#include "harness/sparse.h"
#include "lanewise/move.h"
#include "peers.h"

#include <cub/device/device_for.cuh>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_select.cuh>
#include <thrust/execution_policy.h>
#include <thrust/fill.h>
#include <thrust/gather.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/iterator/transform_output_iterator.h>
#include <thrust/scatter.h>

namespace {

void *storage;
size_t storage_bytes;

lw_status checked(cudaError_t error) {
    return bench_cuda_status(error);
}

template <typename Body>
lw_status for_each(int64_t count, Body body) {
    return checked(cub::DeviceFor::Bulk(count, body));
}

struct range_of {
    __device__ float2 operator()(float value) const {
        return {value, value};
    }
};

struct join_ranges {
    __device__ float2 operator()(float2 a, float2 b) const {
        return {fminf(a.x, b.x), fmaxf(a.y, b.y)};
    }
};

/* CUB has no scan by rows or head flags, so its plain scan gets the usual segmented operator. */
struct headed {
    float sum;
    int head;
};

struct read_headed {
    const float *values;
    const uint8_t *heads;
    unsigned row_length;
    __host__ __device__ headed operator()(int i) const {
        return {values[i], heads ? heads[i] : i % row_length == 0};
    }
};

struct join_headed {
    __device__ headed operator()(headed a, headed b) const {
        return {b.head ? b.sum : a.sum + b.sum, a.head | b.head};
    }
};

struct sum_of {
    __host__ __device__ float operator()(headed item) const {
        return item.sum;
    }
};

using winner = cub::KeyValuePair<int, float>;

bool grouped(const bench_work *work) {
    return work->what->row_length > 0 || work->side != nullptr;
}

/* A segmented arg-min keeps its winners in the spare memory, and its offsets after them. */
int *narrow_offsets(const bench_work *work) {
    return reinterpret_cast<int *>(static_cast<winner *>(work->spare) + work->shape.groups);
}

template <typename Key>
cudaError_t sort_keys(const bench_work *work, void *temporary, size_t &bytes) {
    return cub::DeviceRadixSort::SortKeys(temporary, bytes, static_cast<const Key *>(work->input),
                                          static_cast<Key *>(work->output), int(work->count));
}

cudaError_t sort(const bench_work *work, void *temporary, size_t &bytes) {
    if (work->what->operation != BENCH_SORT) {
        const bool pairs = work->what->operation == BENCH_SORT_PAIRS;
        return cub::DeviceRadixSort::SortPairs(
            temporary, bytes, static_cast<const uint32_t *>(work->input),
            static_cast<uint32_t *>(pairs ? work->output : work->spare),
            static_cast<const uint32_t *>(work->side),
            static_cast<uint32_t *>(pairs ? work->side_output : work->output), int(work->count));
    }
    switch (work->what->type) {
    case LW_I16:
        return sort_keys<int16_t>(work, temporary, bytes);
    case LW_U32:
        return sort_keys<uint32_t>(work, temporary, bytes);
    case LW_F32:
        return sort_keys<float>(work, temporary, bytes);
    case LW_F64:
        return sort_keys<double>(work, temporary, bytes);
    default:
        return sort_keys<uint64_t>(work, temporary, bytes);
    }
}

template <typename Sample, typename Level>
cudaError_t histogram(const bench_work *work, void *temporary, size_t &bytes, Level upper) {
    return cub::DeviceHistogram::HistogramEven(
        temporary, bytes, static_cast<const Sample *>(work->input),
        static_cast<unsigned *>(work->spare), BENCH_BINS + 1, Level(0), upper, int(work->count));
}

/* With no temporary storage, this only sets the bytes needed. */
cudaError_t call_cub(const bench_work *work, void *temporary, size_t &bytes) {
    const auto *input = static_cast<const float *>(work->input);
    const auto *flags = static_cast<const uint8_t *>(work->side);
    auto *output = static_cast<float *>(work->output);
    const int count = int(work->count);
    switch (work->what->operation) {
    case BENCH_SUM:
        return cub::DeviceReduce::Sum(temporary, bytes, input, output, count);
    case BENCH_MINMAX:
        return cub::DeviceReduce::TransformReduce(
            temporary, bytes, input, static_cast<float2 *>(work->spare), count, join_ranges{},
            range_of{}, float2{INFINITY, -INFINITY});
    case BENCH_ARGMIN:
        if (grouped(work)) {
            return cub::DeviceSegmentedReduce::ArgMin(
                temporary, bytes, input, static_cast<winner *>(work->spare),
                int(work->shape.groups), narrow_offsets(work), narrow_offsets(work) + 1);
        }
        return cub::DeviceReduce::ArgMin(temporary, bytes, input, static_cast<float *>(work->spare),
                                         static_cast<int64_t *>(work->output), count);
    case BENCH_SCAN:
        if (grouped(work)) {
            const read_headed read{input, flags, unsigned(work->shape.length)};
            return cub::DeviceScan::InclusiveScan(
                temporary, bytes,
                thrust::make_transform_iterator(thrust::make_counting_iterator(0), read),
                thrust::make_transform_output_iterator(output, sum_of{}), join_headed{}, count);
        }
        return cub::DeviceScan::InclusiveSum(temporary, bytes, input, output, count);
    case BENCH_COMPACT:
        return cub::DeviceSelect::Flagged(temporary, bytes, input, flags, output,
                                          static_cast<int64_t *>(work->side_output), count);
    case BENCH_HISTOGRAM:
        return work->what->type == LW_U8 ? histogram<uint8_t>(work, temporary, bytes, +BENCH_BINS)
                                         : histogram<float>(work, temporary, bytes, 1.0F);
    default:
        return sort(work, temporary, bytes);
    }
}

lw_status prepare_cub(const bench_work *work) {
    size_t bytes = 0;
    LWI_TRY(checked(call_cub(work, nullptr, bytes)));
    if (bytes >= storage_bytes) {
        LWI_TRY(checked(cudaFree(storage)));
        storage_bytes = bytes + 1;
        LWI_TRY(checked(cudaMalloc(&storage, storage_bytes)));
    }
    if (work->what->operation != BENCH_ARGMIN || !grouped(work)) {
        return LW_OK;
    }
    const lw_shape shape = work->shape;
    int *offsets = narrow_offsets(work);
    return for_each(shape.groups + 1, [=] __device__(int64_t group) {
        offsets[group] = int(shape.offsets ? shape.offsets[group] : group * shape.pitch);
    });
}

lw_status run_cub(const bench_work *work) {
    size_t bytes = storage_bytes;
    return checked(call_cub(work, storage, bytes));
}

lw_status finish_cub(const bench_work *work) {
    const void *spare = work->spare;
    auto *wide = static_cast<int64_t *>(work->output);
    if (work->what->operation == BENCH_MINMAX) {
        const auto *range = static_cast<const float *>(spare);
        LWI_TRY(lw_copy(work->context, range, sizeof(float), work->output));
        return lw_copy(work->context, range + 1, sizeof(float), work->side_output);
    }
    if (work->what->operation == BENCH_HISTOGRAM) {
        return for_each(BENCH_BINS, [=] __device__(int64_t bin) {
            wide[bin] = static_cast<const unsigned *>(spare)[bin];
        });
    }
    if (work->what->operation == BENCH_ARGMIN && grouped(work)) {
        const int *offsets = narrow_offsets(work);
        return for_each(work->shape.groups, [=] __device__(int64_t group) {
            const bool empty = offsets[group] == offsets[group + 1];
            wide[group] = empty ? -1 : static_cast<const winner *>(spare)[group].key;
        });
    }
    return LW_OK;
}

lw_status run_thrust(const bench_work *work) {
    const auto *input = static_cast<const float *>(work->input);
    const auto *indices = static_cast<const uint32_t *>(work->side);
    auto *output = static_cast<float *>(work->output);
    const auto policy = thrust::cuda::par_nosync;
    if (work->what->operation == BENCH_FILL) {
        thrust::fill_n(policy, output, work->count, BENCH_FILL_VALUE);
    } else if (work->what->operation == BENCH_GATHER) {
        thrust::gather(policy, indices, indices + work->count, input, output);
    } else {
        thrust::scatter(policy, input, input + work->count, indices, output);
    }
    return checked(cudaGetLastError());
}

const bench_peer *peer_for(const bench_case *what) {
    static const bench_peer with_cub = {"CUB", prepare_cub, nullptr, run_cub, finish_cub};
    static const bench_peer with_thrust = {"Thrust", nullptr, nullptr, run_thrust, nullptr};
    if (bench_grouping_of(what) != nullptr) {
        return &bench_cub_grouping;
    }
    if (bench_is_hashing(what) || bench_is_runs(what)) {
        return bench_is_runs(what) ? &bench_cub_runs : nullptr;
    }
    if (bench_is_spmv(what)) {
        return bench_cusparse_peer();
    }
    if (what->operation == BENCH_EXTENDED) {
        const bool codes = what->extension == &bench_mtf || what->extension == &bench_unmtf;
        return codes ? nullptr : bench_cub_ordering_peer(what);
    }
    const bool moves = what->operation == BENCH_FILL || what->operation == BENCH_GATHER ||
                       what->operation == BENCH_SCATTER;
    return moves ? &with_thrust : &with_cub;
}

__device__ unsigned long long first_difference;

lw_status compare(const bench_comparison *given, int64_t *word) {
    const bench_comparison comparison = *given;
    LWI_TRY(checked(cudaMemcpyToSymbol(first_difference, &comparison.words, sizeof *word)));
    LWI_TRY(for_each(comparison.words, [=] __device__(int64_t place) {
        if (!bench_words_agree(&comparison, place) && uint64_t(place) < first_difference) {
            atomicMin(&first_difference, place);
        }
    }));
    return checked(cudaMemcpyFromSymbol(word, first_difference, sizeof *word));
}

lw_status generate(const bench_recipe *given, void *array) {
    const bench_recipe recipe = *given;
    const size_t element_size = lw_type_size(recipe.type);
    return for_each(recipe.count, [=] __device__(int64_t index) {
        bench_store(array, element_size, index, bench_element(&recipe, index));
    });
}

} // namespace

const bench_rivals *bench_cuda_rivals(void) {
    static const bench_rivals rivals = {peer_for, compare, generate};
    return &rivals;
}
