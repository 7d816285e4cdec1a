#include "core/context.h"

#include "core/check.h"
#include "core/gpu.h"
#include "core/machine.h"
#include "core/refusals.h"
#include "core/verdict.h"

void lw_context_options_init(lw_context_options *options) {
    if (options != NULL) {
        *options = (lw_context_options){.size = sizeof *options, .max_isa = LW_ISA_AVX512};
    }
}

static lw_status check_allocator(const char *name, lw_allocator allocator) {
    if ((allocator.allocate == NULL) != (allocator.release == NULL)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "%s: give both allocate and release, or neither", name);
    }
    return LW_OK;
}

lw_status lw_context_create(const lw_context_options *options, lw_context **context) {
    LWI_TRY(lwi_check_pointer("context", context));
    *context = NULL;
    lw_context_options chosen;
    lw_context_options_init(&chosen);
    LWI_TRY(lwi_take_options(&chosen, options));
    LWI_TRY(lwi_check_range("device", chosen.device, LW_DEVICE_CPU, LW_DEVICE_CUDA));
    LWI_TRY(check_allocator("host_allocator", chosen.host_allocator));
    LWI_TRY(check_allocator("device_allocator", chosen.device_allocator));

    lw_context settings = {.host_allocator = chosen.host_allocator.allocate != NULL
                                                 ? chosen.host_allocator
                                                 : lwi_default_allocator};
    LWI_TRY(lwi_choose_isa(chosen.max_isa, &settings.isa));
    LWI_TRY(lwi_choose_threads(chosen.threads, &settings.threads));
    void *memory = NULL;
    LWI_TRY(lwi_host_allocate(&settings, sizeof settings, &memory));
    lw_context *created = memory;
    *created = settings;

    const lw_status status =
        chosen.device == LW_DEVICE_CUDA ? lwi_gpu_open(created, &chosen) : LW_OK;
    if (status != LW_OK) {
        lw_context_destroy(created);
        return status;
    }
    *context = created;
    return LW_OK;
}

void lw_context_destroy(lw_context *context) {
    if (context == NULL) {
        return;
    }
    if (context->gpu != NULL) {
        lwi_gpu.close(context);
    }
    lwi_release_host_scratch(context);
    lwi_host_free(context, context);
}

lw_status lw_context_describe(const lw_context *context, lw_context_info *info) {
    LWI_TRY(lwi_check_pointer("context", context));
    LWI_TRY(lwi_check_pointer("info", info));
    *info = (lw_context_info){.device = LW_DEVICE_CPU,
                              .gpu = -1,
                              .threads = context->threads,
                              .isa = context->isa,
                              .scratch_held = lwi_scratch_bytes(&context->host_scratch)};
    if (context->gpu != NULL) {
        lwi_gpu.describe(context, info);
    }
    return LW_OK;
}

lw_status lw_set_stream(lw_context *context, void *stream) {
    LWI_TRY(lwi_check_pointer("context", context));
    if (context->gpu == NULL) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "context: a CPU context has no stream");
    }
    return lwi_gpu.set_stream(context, stream);
}

lw_status lw_synchronize(lw_context *context) {
    LWI_TRY(lwi_check_pointer("context", context));
    LWI_TRY(lwi_check_may_wait(context));
    return context->gpu != NULL ? lwi_gpu.synchronize(context) : LW_OK;
}

void lwi_want_verdict(lw_context *context) {
    lwi_gpu.want_verdict(context, true);
}

lw_status lwi_await_verdict(lw_context *context, lw_status status) {
    if (status == LW_OK) {
        status = lwi_gpu.await_verdict(context);
    }
    lwi_gpu.want_verdict(context, false);
    return status;
}

void lw_cancel(lw_context *context) {
    if (context != NULL) {
        __atomic_store_n(&context->cancelled, 1, __ATOMIC_RELAXED);
    }
}

lw_status lwi_check_cancelled(lw_context *context) {
    if (!lwi_cancel_pending(context)) {
        return LW_OK;
    }
    __atomic_store_n(&context->cancelled, 0, __ATOMIC_RELAXED);
    return LWI_FAIL(LW_ERROR_CANCELLED, "the call was cancelled");
}

lw_status lw_release_scratch(lw_context *context) {
    LWI_TRY(lwi_check_pointer("context", context));
    LWI_TRY(lwi_check_may_wait(context));
    lwi_release_host_scratch(context);
    return context->gpu != NULL ? lwi_gpu.release_scratch(context) : LW_OK;
}

lw_status lw_allocate(lw_context *context, size_t bytes, void **memory) {
    LWI_TRY(lwi_check_pointer("memory", memory));
    *memory = NULL;
    LWI_TRY(lwi_check_pointer("context", context));
    if (bytes == 0) {
        return LW_OK;
    }
    return context->gpu != NULL ? lwi_gpu.allocate(context, bytes, memory)
                                : lwi_host_allocate(context, bytes, memory);
}

void lw_free(lw_context *context, void *memory) {
    if (context == NULL || memory == NULL) {
        return;
    }
    if (context->gpu != NULL) {
        lwi_gpu.free(context, memory);
    } else {
        lwi_host_free(context, memory);
    }
}
