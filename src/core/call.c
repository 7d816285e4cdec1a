#include "core/call.h"

#include "core/check.h"
#include "core/gpu.h"

lwi_array lwi_offsets_array(lw_shape *shape) {
    const bool needed = shape->kind == LW_SEGMENTS && shape->groups > 0;
    return lwi_elements("offsets", &shape->offsets, LWI_READ, needed ? shape->groups + 1 : 0,
                        LW_I64);
}

static lw_status check_array(const lwi_array *array) {
    if (array->count == 0) {
        return LW_OK;
    }
    const void *memory = lwi_array_memory(array);
    LWI_TRY(lwi_check_pointer(array->name, memory));
    if (((uintptr_t)memory & (array->alignment - 1)) != 0) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "%s: is not aligned to its %zu-byte elements",
                        array->name, array->item_size);
    }
    int64_t bytes = 0;
    if (__builtin_mul_overflow(array->count, array->item_size, &bytes)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "%s: is larger than any memory", array->name);
    }
    return LW_OK;
}

static lw_status check_apart(const lwi_array *output, const lwi_array *other) {
    const uintptr_t begin = (uintptr_t)lwi_array_memory(output);
    const uintptr_t other_begin = (uintptr_t)lwi_array_memory(other);
    if (other->count == 0 || begin >= other_begin + lwi_array_bytes(other) ||
        other_begin >= begin + lwi_array_bytes(output)) {
        return LW_OK;
    }
    const bool in_place_allowed = output->may_be == other->field;
    if (in_place_allowed && begin == other_begin) {
        return LW_OK;
    }
    return LWI_FAIL(LW_ERROR_ARGUMENT, "%s: overlaps %s; %s", output->name, other->name,
                    in_place_allowed ? "they must be the same array or apart"
                                     : "they must be apart");
}

static lw_status check_arrays(const lwi_array *arrays, int array_count) {
    for (int i = 0; i < array_count; i++) {
        LWI_TRY(check_array(&arrays[i]));
    }
    for (int i = 0; i < array_count; i++) {
        if (arrays[i].access == LWI_READ || arrays[i].count == 0) {
            continue;
        }
        for (int other = 0; other < array_count; other++) {
            if (other != i) {
                LWI_TRY(check_apart(&arrays[i], &arrays[other]));
            }
        }
    }
    return LW_OK;
}

lw_status lwi_run(lw_context *context, const lwi_backends *backends, const void *job,
                  const lwi_array *arrays, int array_count) {
    LWI_TRY(lwi_check_pointer("context", context));
    LWI_TRY(check_arrays(arrays, array_count));
    LWI_TRY(lwi_check_cancelled(context));
    const int scratch_used = context->host_scratch.used;
    const lw_status status = context->gpu != NULL
                                 ? lwi_gpu.run(context, backends->cuda, job, arrays, array_count)
                                 : backends->cpu[context->isa](context, job);
    context->host_scratch.used = scratch_used;
    return status;
}
