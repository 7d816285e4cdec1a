/* All that needs CUDA: a thread for each item of a step or each key, and pinned memory. */
#include "cuda/launch.cuh"
#include "mpi/items.h"

enum { THREADS = 256 };

LWI_DEVICE void do_items(const lwi_mpi_job &job, lwi_no_shared &) {
    const int64_t item = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    if (item < job.items) {
        lwi_do_mpi_item(&job, job.step, item);
    }
}

lw_status lwi_mpi_step_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_mpi_job *>(untyped);
    return lwi_launch<do_items, THREADS>(context, lwi_divide_up(job.items, THREADS), job);
}

LWI_DEVICE void address_keys(const lwi_address_job &job, lwi_no_shared &) {
    const int64_t index = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    if (index < job.count) {
        const uint64_t number = lwi_number_at(job.keys, index, job.kind, job.order);
        job.addresses[index] = lwi_address_of(&job, number & job.order.mask, index);
    }
}

lw_status lwi_address_keys_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_address_job *>(untyped);
    return lwi_launch<address_keys, THREADS>(context, lwi_divide_up(job.count, THREADS), job);
}

lw_status lwi_allocate_pinned(size_t bytes, char **memory) {
    void *pinned = nullptr;
    LWI_TRY_CUDA(cudaHostAlloc(&pinned, bytes, cudaHostAllocDefault));
    *memory = static_cast<char *>(pinned);
    return LW_OK;
}

void lwi_free_pinned(char *memory) {
    if (memory != nullptr) {
        (void)cudaFreeHost(memory);
    }
}
