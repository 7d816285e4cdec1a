/* Starting a kernel.
 *
 * From compute capability 9.0 on, a kernel may be set up while the one before it in the stream is
 * finishing (programmatic dependent launch), which saves over a microsecond a launch. lwi_entry
 * then waits for that one's results before it does anything else. */
#include "cuda/gpu.h"

#ifdef LWI_SIMT
static lw_status queue(const struct lwi_gpu *gpu, lwi_kernel *kernel, unsigned blocks,
                       const void *arguments) {
    return lwi_cuda_status(simt_launch((simt_kernel *)kernel->entry, blocks, kernel->threads,
                                       kernel->shared_bytes, arguments, kernel->argument_bytes,
                                       gpu->stream));
}
#else
/* Threads that do this at once store the same things. */
static lw_status introduce(lwi_kernel *kernel, uint64_t this_gpu) {
    enum { SHARED_WITHOUT_ASKING = 48 << 10, FIRST_PTX_THAT_WAITS = 90 };
    const void *entry = (const void *)kernel->entry;
    if (kernel->shared_bytes > SHARED_WITHOUT_ASKING) {
        LWI_TRY_CUDA(cudaFuncSetAttribute(entry, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                          (int)kernel->shared_bytes));
    }
    /* Ask the code and not the GPU, which may be running PTX for an older one. */
    struct cudaFuncAttributes attributes;
    LWI_TRY_CUDA(cudaFuncGetAttributes(&attributes, entry));
    if (attributes.ptxVersion >= FIRST_PTX_THAT_WAITS) {
        __atomic_fetch_or(&kernel->gpus_overlapping, this_gpu, __ATOMIC_RELAXED);
    }
    __atomic_fetch_or(&kernel->gpus_known, this_gpu, __ATOMIC_RELEASE);
    return LW_OK;
}

static lw_status queue(const struct lwi_gpu *gpu, lwi_kernel *kernel, unsigned blocks,
                       const void *arguments) {
    const uint64_t this_gpu = (uint64_t)1 << gpu->ordinal;
    if ((__atomic_load_n(&kernel->gpus_known, __ATOMIC_ACQUIRE) & this_gpu) == 0) {
        LWI_TRY(introduce(kernel, this_gpu));
    }
    cudaLaunchAttribute overlap = {.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                                   .val.programmaticStreamSerializationAllowed = 1};
    const cudaLaunchConfig_t config = {
        .gridDim = {blocks, 1, 1},
        .blockDim = {(unsigned)kernel->threads, 1, 1},
        .dynamicSmemBytes = kernel->shared_bytes,
        .stream = gpu->stream,
        .attrs = &overlap,
        .numAttrs = (__atomic_load_n(&kernel->gpus_overlapping, __ATOMIC_RELAXED) & this_gpu) != 0};
    void *parameters[] = {(void *)arguments};
    return lwi_cuda_status(cudaLaunchKernelExC(&config, (const void *)kernel->entry, parameters));
}
#endif

lw_status lwi_gpu_launch(lw_context *context, lwi_kernel *kernel, int64_t blocks,
                         const void *arguments) {
    if (blocks > INT32_MAX) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "the input needs more blocks than one launch can have");
    }
    return blocks != 0 ? queue(context->gpu, kernel, (unsigned)blocks, arguments) : LW_OK;
}
