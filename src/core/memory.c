/* Host memory: the default allocator and the scratch stack. */
#include "core/context.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };

/* Large blocks ask for huge pages: a sort's scattered writes otherwise miss the TLB. */
static void *default_allocate(void *user, size_t bytes) {
    (void)user;
    const bool large = bytes >= HUGE_PAGE_BYTES;
    void *memory = NULL;
    if (posix_memalign(&memory, large ? HUGE_PAGE_BYTES : LWI_ALIGNMENT, bytes) != 0) {
        return NULL;
    }
    if (large) {
        (void)madvise(memory, bytes, MADV_HUGEPAGE);
    }
    return memory;
}

static void default_release(void *user, void *memory) {
    (void)user;
    free(memory);
}

const lw_allocator lwi_default_allocator = {default_allocate, default_release, NULL};

lw_status lwi_host_allocate(lw_context *context, size_t bytes, void **memory) {
    *memory = context->host_allocator.allocate(context->host_allocator.user, bytes);
    if (*memory == NULL) {
        return LWI_FAIL(LW_ERROR_MEMORY, "cannot allocate %zu bytes of host memory", bytes);
    }
    return LW_OK;
}

void lwi_host_free(lw_context *context, void *memory) {
    if (memory != NULL) {
        context->host_allocator.release(context->host_allocator.user, memory);
    }
}

lw_status lwi_next_slot(lwi_scratch *scratch, lwi_block **block) {
    if (scratch->used == LWI_SCRATCH_SLOTS) {
        return LWI_FAIL(LW_ERROR_MEMORY, "a call needs over %d scratch blocks", LWI_SCRATCH_SLOTS);
    }
    *block = &scratch->slots[scratch->used++];
    return LW_OK;
}

size_t lwi_scratch_bytes(const lwi_scratch *scratch) {
    size_t bytes = 0;
    for (int slot = 0; slot < LWI_SCRATCH_SLOTS; slot++) {
        bytes += scratch->slots[slot].bytes;
    }
    return bytes;
}

static void free_block(lw_context *context, lwi_block *block) {
    lwi_host_free(context, block->memory);
    *block = (lwi_block){0};
}

lw_status lwi_host_scratch(lw_context *context, size_t bytes, void **memory) {
    lwi_block *block = NULL;
    LWI_TRY(lwi_next_slot(&context->host_scratch, &block));
    if (block->bytes < bytes) {
        free_block(context, block);
        LWI_TRY(lwi_host_allocate(context, bytes, &block->memory));
        block->bytes = bytes;
    }
    *memory = block->memory;
    return LW_OK;
}

void lwi_release_host_scratch(lw_context *context) {
    for (int slot = 0; slot < LWI_SCRATCH_SLOTS; slot++) {
        free_block(context, &context->host_scratch.slots[slot]);
    }
}
