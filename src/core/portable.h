/* For a back end that is a sequence of other calls, written once for every device. */
#ifndef LWI_PORTABLE_H
#define LWI_PORTABLE_H

#include "core/gpu.h"

#define LWI_PORTABLE(backend) (&(const lwi_backends){{backend, backend, backend}, backend})

/* Uninitialised memory where the context works, which lasts until the back end returns. */
static inline lw_status lwi_device_scratch(lw_context *context, size_t bytes, void **memory) {
    return context->gpu != NULL ? lwi_gpu.scratch(context, bytes, memory)
                                : lwi_host_scratch(context, bytes, memory);
}

#endif
