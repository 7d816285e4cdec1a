/* For a back end that is a sequence of other calls, written once for every device. */
#ifndef LWI_PORTABLE_H
#define LWI_PORTABLE_H

#include "core/gpu.h"

#define LWI_PORTABLE(backend) (&(const lwi_backends){{backend, backend, backend}, backend})

/* For host code that gains nothing from vectors, and so is compiled once, as name##_host. */
#ifdef LWI_WITH_CUDA
#define LWI_SCALAR_BACKENDS(name)                                                                  \
    (&(const lwi_backends){{name##_host, name##_host, name##_host}, name##_cuda})
#else
#define LWI_SCALAR_BACKENDS(name) LWI_PORTABLE(name##_host)
#endif

/* Uninitialised memory where the context works, which lasts until the back end returns. */
static inline lw_status lwi_device_scratch(lw_context *context, size_t bytes, void **memory) {
    return context->gpu != NULL ? lwi_gpu.scratch(context, bytes, memory)
                                : lwi_host_scratch(context, bytes, memory);
}

#endif
