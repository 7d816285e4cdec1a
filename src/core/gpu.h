/* What the core asks of the GPU side. src/cuda provides it, or gpu_absent.c in a build without
 * CUDA. Only lwi_gpu_open is called for a context that has no GPU. */
#ifndef LWI_GPU_H
#define LWI_GPU_H

#include "core/call.h"

typedef struct lwi_gpu_calls {
    void (*close)(lw_context *context);
    void (*describe)(const lw_context *context, lw_context_info *info);
    int (*ordinal)(const lw_context *context);
    bool (*capturing)(const lw_context *context);
    lw_status (*set_stream)(lw_context *context, void *stream);
    lw_status (*synchronize)(lw_context *context);
    void (*want_verdict)(lw_context *context, bool wanted);
    lw_status (*await_verdict)(lw_context *context);
    lw_status (*release_scratch)(lw_context *context);
    lw_status (*scratch)(lw_context *context, size_t bytes, void **memory);
    lw_status (*allocate)(lw_context *context, size_t bytes, void **memory);
    void (*free)(lw_context *context, void *memory);
    lw_status (*copy)(lw_context *context, void *target, const void *source, size_t bytes);
    /* Runs a back end, with device copies of the arrays that are on the host. */
    lw_status (*run)(lw_context *context, lwi_backend *backend, const void *job,
                     const lwi_array *arrays, int array_count);
} lwi_gpu_calls;

extern const lwi_gpu_calls lwi_gpu;

/* Sets context->gpu, perhaps even on failure, when the context must still be destroyed. */
lw_status lwi_gpu_open(lw_context *context, const lw_context_options *options);

#endif
