#ifndef LWI_SIMD_STREAM_H
#define LWI_SIMD_STREAM_H

#include "cpu/simd.h"

/* memcpy that writes whole lines by lwi_stream, so it needs the same fence. The source is fetched
 * `ahead` bytes early, unless that constant is 0. */
LWI_INLINE void lwi_stream_bytes(char *target, const char *source, int64_t bytes, uint64_t ahead) {
    int64_t done = lwi_min(bytes, (int64_t)(-(uintptr_t)target % LWI_CACHE_LINE));
    if (done != 0) {
        memcpy(target, source, (size_t)done);
    }
    for (; done + LWI_CACHE_LINE <= bytes; done += LWI_CACHE_LINE) {
        if (ahead != 0) {
            lwi_prefetch(source + done, ahead);
        }
        for (int part = 0; part < LWI_CACHE_LINE; part += LWI_VECTOR_BYTES) {
            lwi_stream(target + done + part, lwi_load(source + done + part));
        }
    }
    if (done != bytes) {
        memcpy(target + done, source + done, (size_t)(bytes - done));
    }
}

#endif
