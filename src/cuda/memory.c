/* Device memory: scratch and persistent blocks, which may grow even while a graph is captured. */
#include "cuda/gpu.h"

struct lwi_retired {
    void *memory;
    struct lwi_retired *next;
};

lw_status lwi_gpu_allocate(lw_context *context, size_t bytes, void **memory) {
    const lw_allocator *allocator = &context->gpu->allocator;
    *memory = NULL;
    if (allocator->allocate != NULL) {
        *memory = allocator->allocate(allocator->user, bytes);
    } else if (lwi_cuda_status(cudaMalloc(memory, bytes)) == LW_ERROR_DEVICE) {
        return LW_ERROR_DEVICE;
    }
    if (*memory == NULL) {
        return LWI_FAIL(LW_ERROR_MEMORY, "cannot allocate %zu bytes of GPU memory", bytes);
    }
    return LW_OK;
}

void lwi_gpu_free(lw_context *context, void *memory) {
    const lw_allocator *allocator = &context->gpu->allocator;
    if (memory == NULL) {
        return;
    }
    if (allocator->release != NULL) {
        allocator->release(allocator->user, memory);
    } else {
        (void)cudaFree(memory);
    }
}

static lw_status empty_block(lw_context *context, lwi_block *block) {
    struct lwi_gpu *gpu = context->gpu;
    if (block->memory == NULL) {
        return LW_OK;
    }
    if (block->captured || gpu->capturing) {
        void *memory = NULL;
        LWI_TRY(lwi_host_allocate(context, sizeof *gpu->retired, &memory));
        struct lwi_retired *retired = memory;
        *retired = (struct lwi_retired){block->memory, gpu->retired};
        gpu->retired = retired;
    } else {
        LWI_TRY_CUDA(cudaStreamSynchronize(gpu->stream));
        lwi_gpu_free(context, block->memory);
    }
    *block = (lwi_block){0};
    return LW_OK;
}

static lw_status replace_block(lw_context *context, lwi_block *block, size_t bytes, bool zeroed) {
    LWI_TRY(empty_block(context, block));
    LWI_TRY(lwi_gpu_allocate(context, bytes, &block->memory));
    if (zeroed) {
        LWI_TRY_CUDA(cudaMemsetAsync(block->memory, 0, bytes, context->gpu->side_stream));
        LWI_TRY_CUDA(cudaStreamSynchronize(context->gpu->side_stream));
    }
    block->bytes = bytes;
    return LW_OK;
}

static lw_status use_block(lw_context *context, lwi_block *block, size_t bytes, bool zeroed,
                           void **memory) {
    if (block->bytes < bytes) {
        /* Growing stalls the device, so leave room for sizes that creep upwards. */
        enum { HEADROOM_DIVISOR = 64, LEAST_BYTES = 4096 };
        const int64_t roomy =
            lwi_round_up((int64_t)(bytes + bytes / HEADROOM_DIVISOR), LEAST_BYTES);
        enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
        (void)cudaThreadExchangeStreamCaptureMode(&mode);
        const lw_status status = replace_block(context, block, (size_t)roomy, zeroed);
        (void)cudaThreadExchangeStreamCaptureMode(&mode);
        LWI_TRY(status);
    }
    block->captured |= context->gpu->capturing;
    *memory = block->memory;
    return LW_OK;
}

lw_status lwi_gpu_scratch(lw_context *context, size_t bytes, void **memory) {
    lwi_block *block = NULL;
    LWI_TRY(lwi_next_slot(&context->gpu->scratch, &block));
    return use_block(context, block, bytes, false, memory);
}

lw_status lwi_gpu_persistent(lw_context *context, lwi_persistent kind, size_t bytes,
                             void **memory) {
    return use_block(context, &context->gpu->persistent[kind], bytes, true, memory);
}

static void release_each(lw_context *context, lwi_block *blocks, int count, bool captured_too) {
    for (int i = 0; i < count; i++) {
        if (captured_too || !blocks[i].captured) {
            lwi_gpu_free(context, blocks[i].memory);
            blocks[i] = (lwi_block){0};
        }
    }
}

void lwi_gpu_release_blocks(lw_context *context, bool captured_too) {
    struct lwi_gpu *gpu = context->gpu;
    release_each(context, gpu->scratch.slots, LWI_SCRATCH_SLOTS, captured_too);
    release_each(context, gpu->persistent, LWI_PERSISTENT_KINDS, captured_too);
    while (captured_too && gpu->retired != NULL) {
        struct lwi_retired *retired = gpu->retired;
        gpu->retired = retired->next;
        lwi_gpu_free(context, retired->memory);
        lwi_host_free(context, retired);
    }
}
