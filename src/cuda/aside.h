/* Copies that overlap the work on a context's stream, for a back end with several threads.
 *
 * They use the side stream and return when done. The context's GPU must be the thread's current
 * one. They share the staging buffers, so only one may run at a time, and no large lwi_gpu_copy. */
#ifndef LWI_CUDA_ASIDE_H
#define LWI_CUDA_ASIDE_H

#include "cuda/gpu.h"

LWI_BEGIN_C

lw_status lwi_gpu_upload_aside(lw_context *context, void *device, const void *host, size_t bytes);
lw_status lwi_gpu_download_aside(lw_context *context, void *host, const void *device, size_t bytes);

LWI_END_C
#endif
