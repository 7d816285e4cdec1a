#ifndef LWI_CPU_COPY_H
#define LWI_CPU_COPY_H

#include "core/context.h"

/* memcpy on as many of the context's threads as pay. Does nothing if target is source. */
lw_status lwi_copy_host(lw_context *context, void *target, const void *source, size_t bytes);

/* The same past the caches. */
lw_status lwi_stream_host(lw_context *context, void *target, const void *source, size_t bytes);

#endif
