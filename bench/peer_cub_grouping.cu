/* CUB's segmented sort, and its radix sort of a few bits, set up as in peer_cub.cu. */
#include "harness/grouping.h"
#include "peers.h"

#include <cub/device/device_for.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

namespace {

/* With no temporary storage, this only sets the bytes needed. */
cudaError_t call_cub(const bench_work *work, void *temporary, size_t &bytes) {
    const auto *keys = static_cast<const uint32_t *>(work->input);
    const auto *offsets = static_cast<const int *>(work->spare);
    auto *output = static_cast<uint32_t *>(work->output);
    auto *values = static_cast<uint32_t *>(work->side_output);
    const int count = int(work->count);
    const int groups = int(work->shape.groups);
    const int bits = bench_grouping_of(work->what)->bits;
    const bool pairs = work->what->extension->side_output_size != 0;
    if (bits != 0) {
        return pairs ? cub::DeviceRadixSort::SortPairs(temporary, bytes, keys, output, keys, values,
                                                       count, 32 - bits, 32)
                     : cub::DeviceRadixSort::SortKeys(temporary, bytes, keys, output, count,
                                                      32 - bits, 32);
    }
    return cub::DeviceSegmentedSort::SortKeys(temporary, bytes, keys, output, count, groups,
                                              offsets, offsets + 1);
}

void *storage;
size_t storage_bytes;

lw_status prepare(const bench_work *work) {
    LWI_TRY(bench_cuda_status(call_cub(work, nullptr, storage_bytes)));
    LWI_TRY(bench_cuda_status(cudaFree(storage)));
    LWI_TRY(bench_cuda_status(cudaMalloc(&storage, ++storage_bytes)));
    const lw_shape shape = work->shape;
    auto *offsets = static_cast<int *>(work->spare);
    return bench_cuda_status(cub::DeviceFor::Bulk(shape.groups + 1, [=] __device__(int64_t group) {
        offsets[group] = int(shape.offsets ? shape.offsets[group] : group * shape.pitch);
    }));
}

lw_status run(const bench_work *work) {
    return bench_cuda_status(call_cub(work, storage, storage_bytes));
}

} // namespace

const bench_peer bench_cub_grouping = {"CUB", prepare, nullptr, run, nullptr};
