/* The inside of a context, and its scratch memory. */
#ifndef LWI_CONTEXT_H
#define LWI_CONTEXT_H

#include "core/base.h"

LWI_BEGIN_C

enum { LWI_SCRATCH_SLOTS = 32, LWI_ALIGNMENT = 64 };

typedef struct lwi_block {
    void *memory;
    size_t bytes;
    bool captured; /* a graph may hold its address, so it lives as long as the context */
} lwi_block;

/* A stack of blocks. A call's nth request reuses the nth block, growing it if need be. */
typedef struct lwi_scratch {
    lwi_block slots[LWI_SCRATCH_SLOTS];
    int used;
} lwi_scratch;

struct lw_context {
    int threads;
    lw_isa isa;
    int cancelled; /* accessed atomically */
    lw_allocator host_allocator;
    lwi_scratch host_scratch;
    struct lwi_gpu *gpu; /* NULL in a CPU context */
};

extern const lw_allocator lwi_default_allocator;

lw_status lwi_host_allocate(lw_context *context, size_t bytes, void **memory);
void lwi_host_free(lw_context *context, void *memory);

/* Uninitialised host memory, aligned to LWI_ALIGNMENT, that lasts until the back end returns. Ask
 * from the calling thread, the largest request first. */
lw_status lwi_host_scratch(lw_context *context, size_t bytes, void **memory);
void lwi_release_host_scratch(lw_context *context);

/* Takes the next slot of a stack, whatever it holds. */
lw_status lwi_next_slot(lwi_scratch *scratch, lwi_block **block);
size_t lwi_scratch_bytes(const lwi_scratch *scratch);

/* LW_ERROR_CANCELLED if lw_cancel is pending, which it then no longer is. */
lw_status lwi_check_cancelled(lw_context *context);

static inline bool lwi_cancel_pending(const lw_context *context) {
    return __atomic_load_n(&context->cancelled, __ATOMIC_RELAXED) != 0;
}

LWI_END_C
#endif
