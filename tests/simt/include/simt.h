/* The SIMT stand-in: runs CUDA kernels, compiled by the host compiler, as fibres.
 *
 * It checks logic, not memory ordering, streams or speed. The order of blocks, warps and lanes
 * comes from a seed: SIMT_SEED in the environment, or simt_seed. */
#ifndef SIMT_H
#define SIMT_H

#include "cuda_runtime_api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef void simt_kernel(const void *arguments, void *shared);

/* Runs a grid to its end. A deadlock, a mismatched barrier or a write just outside shared or
 * device memory gives cudaErrorLaunchFailure, and cudaGetErrorString says which. */
cudaError_t simt_launch(simt_kernel *kernel, unsigned blocks, int threads, size_t shared_bytes,
                        const void *arguments, size_t argument_bytes, cudaStream_t stream);

/* Lets other warps and blocks run. Every turn of a loop that waits for them must call it. */
void simt_yield(void);

/* Restarts the sequence of schedules, so that a case runs alike whatever ran before it. */
void simt_seed(uint64_t seed);

/* Makes the nth allocation from now fail, counting from 0; -1 for none. Device memory, pinned
 * memory, streams and events all count. */
void simt_fail_allocation(int64_t nth);
int64_t simt_allocations_made(void);
int64_t simt_allocations_live(void);

/* Makes cudaGetDeviceCount give this error; cudaSuccess brings the GPU back. */
void simt_remove_gpu(cudaError_t error);

/* The rest serves simt_builtins.h. */
typedef struct simt_index {
    unsigned x, y, z;
} simt_index;

extern simt_index threadIdx, blockIdx, blockDim, gridDim;

typedef enum simt_collective {
    SIMT_SYNC,
    SIMT_SHUFFLE,
    SIMT_BALLOT,
    SIMT_MATCH,
    SIMT_ADD,
    SIMT_MIN,
    SIMT_MAX,
    SIMT_AND,
    SIMT_OR,
    SIMT_XOR
} simt_collective;

/* Waits for the lanes of `mask`. `source` is the lane that a shuffle reads. */
int64_t simt_warp_collective(simt_collective kind, unsigned mask, int64_t value, unsigned source);

/* Waits for the block, all at the same source line, and counts the non-zero predicates. */
int simt_barrier(int predicate, int line);

#ifdef __cplusplus
}
#endif
#endif
