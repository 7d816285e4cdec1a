/* A grid that loops is a multiple of the dimension, so each thread writes one component. */
#include "cuda/launch.cuh"
#include "vector/fill.h"

constexpr int fill_threads = 256;
constexpr int stores_per_thread = 8;

template <typename T>
LWI_DEVICE void write_component(const lwi_vector_fill_job &job, lwi_no_shared &) {
    const int64_t first = int64_t(blockIdx.x) * fill_threads + threadIdx.x;
    const int64_t stride = int64_t(gridDim.x) * fill_threads;
    const T component = static_cast<const T *>(job.vector)[first % job.dimension];
    for (int64_t i = first; i < job.count * job.dimension; i += stride) {
        static_cast<T *>(job.output)[i] = component;
    }
}

lw_status lwi_fill_vectors_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_vector_fill_job *>(untyped);
    const int64_t looping =
        lwi_divide_up(job.count, int64_t(fill_threads) * stores_per_thread) * job.dimension;
    const int64_t blocks = lwi_min(looping, lwi_divide_up(job.count * job.dimension, fill_threads));
    return job.element_size == sizeof(uint32_t)
               ? lwi_launch<write_component<uint32_t>, fill_threads>(context, blocks, job)
               : lwi_launch<write_component<uint64_t>, fill_threads>(context, blocks, job);
}
