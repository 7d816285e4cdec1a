/* A context says where calls run and owns their scratch memory.
 *
 * Every call keeps these rules:
 * - It returns a status, and lw_last_error names the argument and the cause. A failed call leaves
 *   its inputs intact and leaks nothing. The library never prints, exits or aborts.
 * - A context serves one call at a time. Threads that work at once each make their own.
 * - Counts may be 0, and an array of no elements may be NULL. Arrays need only their element's
 *   alignment. An output may overlap no other array, except where a call says that it may be
 *   exactly its input.
 * - Options are filled by their init call and then changed. NULL means the defaults.
 * - Once a context has run a call, the same call again allocates nothing.
 * - A CPU context takes host memory only.
 * - A CUDA context takes device and host memory in any mix. With every array on the device, the
 *   call is asynchronous on the context's stream and can be captured in a graph; bad data found by
 *   a kernel does no harm, and the next lw_synchronize reports it. With any array on the host,
 *   results included, the call returns when the work is done. */
#ifndef LANEWISE_CONTEXT_H
#define LANEWISE_CONTEXT_H

#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif

#define LW_MAX_THREADS 1024

typedef struct lw_context lw_context;

typedef enum lw_device { LW_DEVICE_CPU, LW_DEVICE_CUDA } lw_device;

typedef enum lw_isa { LW_ISA_BASELINE, LW_ISA_AVX2, LW_ISA_AVX512 } lw_isa;

/* Give both functions or neither. `allocate` returns memory aligned to 64 bytes, or NULL. */
typedef struct lw_allocator {
    void *(*allocate)(void *user, size_t bytes);
    void (*release)(void *user, void *memory);
    void *user;
} lw_allocator;

typedef struct lw_context_options {
    size_t size;
    lw_device device; /* default LW_DEVICE_CPU */
    int gpu;          /* CUDA's device number; default 0 */
    void *stream;     /* a cudaStream_t; default NULL, CUDA's legacy default stream */
    int threads;      /* default 0: LANEWISE_THREADS if set, or else the CPUs we may run on */
    lw_isa max_isa;   /* default the highest; the processor and LANEWISE_ISA cap it too */
    lw_allocator host_allocator;
    lw_allocator device_allocator;
} lw_context_options;

typedef struct lw_context_info {
    lw_device device;
    int gpu; /* -1 on the CPU */
    int threads;
    lw_isa isa;
    char gpu_name[256];  /* empty on the CPU */
    size_t gpu_memory;   /* bytes */
    size_t scratch_held; /* bytes kept for reuse, host and device together */
} lw_context_info;

LW_API void lw_context_options_init(lw_context_options *options);

/* Sets *context to a new context, or to NULL on failure. */
LW_API lw_status lw_context_create(const lw_context_options *options, lw_context **context);

/* Waits for the context's work and frees it. Graphs that captured its calls must not run
 * afterwards. NULL is ignored. */
LW_API void lw_context_destroy(lw_context *context);

LW_API lw_status lw_context_describe(const lw_context *context, lw_context_info *info);

/* Counts the GPUs. With none, *count is 0, the status is LW_ERROR_NO_DEVICE and the message says
 * why. */
LW_API lw_status lw_gpu_count(int *count);

/* "baseline", "avx2" or "avx512", as LANEWISE_ISA takes them; NULL for anything else. */
LW_API const char *lw_isa_name(lw_isa isa);

/* Moves later calls of a CUDA context to another stream. They share scratch memory with earlier
 * ones, so they wait for the old stream, which must still exist. */
LW_API lw_status lw_set_stream(lw_context *context, void *stream);

/* Waits for the context's work, and reports bad data that its kernels met since the last wait. */
LW_API lw_status lw_synchronize(lw_context *context);

/* Makes the running call, or else the next one, stop soon with LW_ERROR_CANCELLED. Its outputs are
 * then undefined, so only an in-place call can have changed its input. Work already queued on a GPU
 * still runs. Safe from any thread and from a signal handler. */
LW_API void lw_cancel(lw_context *context);

/* Waits for the context's work and frees its scratch memory, except what a captured graph uses. */
LW_API lw_status lw_release_scratch(lw_context *context);

/* Memory where the context works, aligned to 64 bytes. 0 bytes gives NULL. */
LW_API lw_status lw_allocate(lw_context *context, size_t bytes, void **memory);

/* Frees what lw_allocate gave, after the work that uses it. NULL is ignored. */
LW_API void lw_free(lw_context *context, void *memory);

#ifdef __cplusplus
}
#endif
#endif
