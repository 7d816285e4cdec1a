/* CUB's unique, run-length encoding and reduce-by-key, set up as in peer_cub.cu. */
#include "harness/hashing.h"
#include "peers.h"

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_select.cuh>

static cudaError_t call_cub(const bench_work *work, void *temporary, size_t &bytes) {
    const auto *keys = static_cast<const uint32_t *>(work->side);
    auto *unique = static_cast<uint32_t *>(work->output);
    auto *runs = static_cast<int *>(work->spare);
    const int count = int(work->count);
    if (work->what->extension == &bench_unique) {
        return cub::DeviceSelect::Unique(temporary, bytes, keys, unique, runs, count);
    }
    if (work->what->extension == &bench_run_lengths) {
        return cub::DeviceRunLengthEncode::Encode(
            temporary, bytes, keys, unique, static_cast<int64_t *>(work->side_output), runs, count);
    }
    return cub::DeviceReduce::ReduceByKey(
        temporary, bytes, keys, unique, static_cast<const uint32_t *>(work->input),
        static_cast<uint32_t *>(work->side_output), runs, cuda::std::plus<>{}, count);
}

/* The spare memory is more than CUB needs. Its start holds the number of runs. */
static lw_status run(const bench_work *work) {
    constexpr size_t skipped = 256;
    size_t bytes = size_t(work->count) * 8 + 4096 - skipped;
    return bench_cuda_status(call_cub(work, static_cast<char *>(work->spare) + skipped, bytes));
}

const bench_peer bench_cub_runs = {"CUB", nullptr, nullptr, run, nullptr};
