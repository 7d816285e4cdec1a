/* CUB's merge sort and merge, and Thrust's search, set up as in peer_cub.cu. */
#include "harness/ordering.h"
#include "peers.h"

#include <cub/device/device_for.cuh>
#include <cub/device/device_merge.cuh>
#include <cub/device/device_merge_sort.cuh>
#include <thrust/binary_search.h>
#include <thrust/execution_policy.h>

namespace {

/* Compares four bytes at a time. The data is aligned, and has room after its end. */
struct string_less {
    const uint32_t *offsets;
    const uint8_t *data;

    __device__ uint32_t word_at(uint32_t position) const {
        const auto *words = reinterpret_cast<const uint32_t *>(data) + position / 4;
        return __byte_perm(words[0], words[1], 0x0123 + 0x1111 * (position % 4));
    }

    __device__ bool operator()(uint32_t a, uint32_t b) const {
        const uint32_t a_begin = offsets[a];
        const uint32_t b_begin = offsets[b];
        const uint32_t a_length = offsets[a + 1] - a_begin;
        const uint32_t b_length = offsets[b + 1] - b_begin;
        const uint32_t shorter = min(a_length, b_length);
        for (uint32_t i = 0; i < shorter; i += 4) {
            const uint32_t unused_bits = 8 * (4 - min(shorter - i, 4U));
            const uint32_t a_word = word_at(a_begin + i) >> unused_bits;
            const uint32_t b_word = word_at(b_begin + i) >> unused_bits;
            if (a_word != b_word) {
                return a_word < b_word;
            }
        }
        return a_length < b_length;
    }
};

/* The sorts work in place, so they are given, untimed, the keys, rows as words, or positions. */
lw_status reset(const bench_work *work) {
    const bench_extension *kind = work->what->extension;
    const auto *input = static_cast<const uint32_t *>(work->input);
    const auto *side = static_cast<const uint32_t *>(work->side);
    auto *output = static_cast<uint32_t *>(work->output);
    auto *rows = kind == &bench_two_columns ? static_cast<uint64_t *>(work->spare) : nullptr;
    const bool copies = kind == &bench_one_column;
    return bench_cuda_status(cub::DeviceFor::Bulk(int(work->count), [=] __device__(int i) {
        output[i] = copies ? input[i] : i;
        if (rows != nullptr) {
            rows[i] = uint64_t(input[i]) << 32 | side[i];
        }
    }));
}

lw_status unpack_rows(const bench_work *work) {
    const auto *rows = static_cast<const uint64_t *>(work->spare);
    auto *first = static_cast<uint32_t *>(work->output);
    auto *second = static_cast<uint32_t *>(work->side_output);
    return bench_cuda_status(cub::DeviceFor::Bulk(int(work->count), [=] __device__(int i) {
        first[i] = uint32_t(rows[i] >> 32);
        second[i] = uint32_t(rows[i]);
    }));
}

/* With no temporary storage, this only sets the bytes needed. */
cudaError_t call_cub(const bench_work *work, void *temporary, size_t &bytes) {
    using merge_sort = cub::DeviceMergeSort;
    const bench_extension *kind = work->what->extension;
    const auto *input = static_cast<const uint32_t *>(work->input);
    const auto *side = static_cast<const uint32_t *>(work->side);
    auto *output = static_cast<uint32_t *>(work->output);
    const int count = int(work->count);
    const int half = count / 2;
    const cuda::std::less<> less;
    if (kind == &bench_one_column) {
        return merge_sort::StableSortKeys(temporary, bytes, output, count, less);
    }
    if (kind == &bench_two_columns) {
        return merge_sort::StableSortKeys(temporary, bytes, static_cast<uint64_t *>(work->spare),
                                          count, less);
    }
    if (kind == &bench_merge) {
        return cub::DeviceMerge::MergeKeys(temporary, bytes, side, half, side + half, count - half,
                                           output);
    }
    if (kind == &bench_merge_pairs) {
        return cub::DeviceMerge::MergePairs(temporary, bytes, side, input, half, side + half,
                                            input + half, count - half, output,
                                            static_cast<uint32_t *>(work->side_output));
    }
    return merge_sort::StableSortKeys(temporary, bytes, output, count,
                                      string_less{side, bench_string_data(work)});
}

void *storage;
size_t storage_bytes;

lw_status prepare(const bench_work *work) {
    LWI_TRY(bench_cuda_status(call_cub(work, nullptr, storage_bytes)));
    LWI_TRY(bench_cuda_status(cudaFree(storage)));
    return bench_cuda_status(cudaMalloc(&storage, ++storage_bytes));
}

lw_status run(const bench_work *work) {
    return bench_cuda_status(call_cub(work, storage, storage_bytes));
}

lw_status search(const bench_work *work) {
    const auto *queries = static_cast<const uint32_t *>(work->input);
    const auto *sorted = static_cast<const uint32_t *>(work->side);
    thrust::lower_bound(thrust::cuda::par_nosync, sorted, sorted + work->count, queries,
                        queries + work->count, static_cast<uint32_t *>(work->output));
    return bench_cuda_status(cudaGetLastError());
}

} // namespace

const bench_peer *bench_cub_ordering_peer(const bench_case *what) {
    static const bench_peer sorts = {"CUB merge sort", prepare, reset, run, nullptr};
    static const bench_peer sorts_rows = {"CUB merge sort", prepare, reset, run, unpack_rows};
    static const bench_peer merges = {"CUB", prepare, nullptr, run, nullptr};
    static const bench_peer searches = {"Thrust", nullptr, nullptr, search, nullptr};
    const bench_extension *kind = what->extension;
    if (kind == &bench_merge || kind == &bench_merge_pairs) {
        return &merges;
    }
    return kind == &bench_search ? &searches : kind == &bench_two_columns ? &sorts_rows : &sorts;
}
