/* The GPU side of a context, and what CUDA back ends may ask of it. */
#ifndef LWI_CUDA_GPU_H
#define LWI_CUDA_GPU_H

#include "core/call.h"

#include <cuda_runtime_api.h>

#define LWI_TRY_CUDA(call) LWI_TRY(lwi_cuda_status(call))

LWI_BEGIN_C

enum { LWI_STAGING_BUFFERS = 4, LWI_GPU_ALIGNMENT = 256 };
enum { LWI_MAILBOX_WORDS = 15 };

/* Device memory that keeps its contents between calls and is all zeros when new. */
typedef enum lwi_persistent {
    LWI_COUNTERS, /* a kernel that uses it leaves it all zeros again */
    LWI_CHAIN,    /* belongs to chain.cuh */
    LWI_PERSISTENT_KINDS
} lwi_persistent;

/* See core/verdict.h. */
typedef enum lwi_verdict_state {
    LWI_NO_VERDICT,
    LWI_VERDICT_WANTED,
    LWI_VERDICT_PROMISED
} lwi_verdict_state;

struct lwi_gpu {
    int ordinal;
    int multiprocessors;
    size_t shared_bytes; /* the most that one block may have */
    struct lwi_driver *driver;
    cudaStream_t stream;
    cudaStream_t side_stream; /* for work that must never be captured */
    cudaEvent_t stream_left;
    bool capturing;    /* the running call is being captured in a graph */
    uint64_t *problem; /* pinned and mapped; kernels write it through lwi_report */
    uint64_t *mailbox; /* likewise; words that the host reads after a wait, without a copy */
    uint64_t *verdict; /* likewise */
    lwi_verdict_state verdict_state;

    lw_allocator allocator;
    lwi_scratch scratch;
    lwi_block persistent[LWI_PERSISTENT_KINDS];
    struct lwi_retired *retired; /* outgrown blocks that a graph may still use */

    char *staging; /* pinned; allocated at the first large transfer */
    cudaEvent_t staging_done[LWI_STAGING_BUFFERS];
};

/* A kernel, as lwi_launch describes it. */
typedef struct lwi_kernel {
    void (*entry)(void);
    int threads;
    size_t shared_bytes;
    size_t argument_bytes;
} lwi_kernel;

lw_status lwi_cuda_status(cudaError_t error);

/* Uninitialised device memory, for the work that the back end queues before it returns. Ask for the
 * largest first. */
lw_status lwi_gpu_scratch(lw_context *context, size_t bytes, void **memory);
lw_status lwi_gpu_persistent(lw_context *context, lwi_persistent kind, size_t bytes, void **memory);

/* Copies between any two memories on the stream, and waits if either is the host's. */
lw_status lwi_gpu_copy(lw_context *context, void *target, const void *source, size_t bytes);

/* Waits for the stream and reports what its kernels found. */
lw_status lwi_gpu_wait(lw_context *context);

/* Between the files of this folder. They expect the context's GPU to be the current one. */
lw_status lwi_gpu_open_driver(lw_context *context);
bool lwi_gpu_surely_holds(const struct lwi_gpu *gpu, const void *memory);
lw_status lwi_gpu_launch(lw_context *context, const lwi_kernel *kernel, int64_t blocks,
                         const void *arguments);
lw_status lwi_gpu_copy_within(lw_context *context, void *target, const void *source, size_t bytes);
lw_status lwi_gpu_allocate(lw_context *context, size_t bytes, void **memory);
void lwi_gpu_free(lw_context *context, void *memory);
void lwi_gpu_release_blocks(lw_context *context, bool captured_too);
void lwi_gpu_release_staging(lw_context *context);
lw_status lwi_gpu_run_staged(lw_context *context, lwi_backend *backend, const void *job,
                             const lwi_array *arrays, int array_count);

LWI_END_C
#endif
