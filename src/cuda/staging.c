/* Host arrays given to a CUDA context.
 *
 * Pageable memory moves through a ring of pinned buffers: the thread pool fills or drains one
 * while the copy engine moves the others. Filling them past the caches makes an upload nearly twice
 * as fast. */
#include "cpu/copy.h"
#include "cuda/aside.h"

#include <string.h>

enum {
    BUFFER_BYTES = 4 << 20,
    DIRECT_BYTES = 512 << 10 /* up to here the driver's own staging is as fast */
};

typedef enum place { ON_DEVICE, PINNED, PAGEABLE } place;

static lw_status locate(const lw_context *context, const char *name, const void *memory,
                        place *where) {
    if (lwi_gpu_surely_holds(context->gpu, memory)) {
        *where = ON_DEVICE;
        return LW_OK;
    }
    struct cudaPointerAttributes attributes;
    LWI_TRY_CUDA(cudaPointerGetAttributes(&attributes, memory));
    if (attributes.type == cudaMemoryTypeDevice && attributes.device != context->gpu->ordinal) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "%s: is on GPU %d, and the context on GPU %d", name,
                        attributes.device, context->gpu->ordinal);
    }
    *where = attributes.type == cudaMemoryTypeUnregistered ? PAGEABLE
             : attributes.type == cudaMemoryTypeHost       ? PINNED
                                                           : ON_DEVICE;
    if (*where != ON_DEVICE && context->gpu->capturing) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "%s: is on the host, so a graph cannot capture the call",
                        name);
    }
    return LW_OK;
}

static lw_status open_ring(struct lwi_gpu *gpu) {
    for (int i = 0; i < LWI_STAGING_BUFFERS; i++) {
        if (gpu->staging_done[i] == NULL) {
            LWI_TRY_CUDA(cudaEventCreateWithFlags(&gpu->staging_done[i], cudaEventDisableTiming));
        }
    }
    if (gpu->staging == NULL) {
        LWI_TRY_CUDA(cudaHostAlloc((void **)&gpu->staging,
                                   (size_t)LWI_STAGING_BUFFERS * BUFFER_BYTES,
                                   cudaHostAllocDefault));
    }
    return LW_OK;
}

void lwi_gpu_release_staging(lw_context *context) {
    struct lwi_gpu *gpu = context->gpu;
    for (int i = 0; i < LWI_STAGING_BUFFERS; i++) {
        if (gpu->staging_done[i] != NULL) {
            (void)cudaEventDestroy(gpu->staging_done[i]);
            gpu->staging_done[i] = NULL;
        }
    }
    if (gpu->staging != NULL) {
        (void)cudaFreeHost(gpu->staging);
        gpu->staging = NULL;
    }
}

/* One buffer's share of a transfer. */
typedef struct piece {
    char *buffer;
    cudaEvent_t done;
    size_t begin;
    size_t bytes;
} piece;

static piece piece_of(const struct lwi_gpu *gpu, int64_t index, size_t bytes) {
    const int64_t turn = index % LWI_STAGING_BUFFERS;
    const int64_t begin = index * BUFFER_BYTES;
    return (piece){gpu->staging + turn * BUFFER_BYTES, gpu->staging_done[turn], (size_t)begin,
                   (size_t)lwi_min(BUFFER_BYTES, (int64_t)bytes - begin)};
}

static lw_status queue_copy(cudaStream_t stream, void *target, const void *source, size_t bytes) {
    return lwi_cuda_status(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, stream));
}

static lw_status upload(lw_context *context, cudaStream_t stream, char *device, const char *host,
                        place where, size_t bytes) {
    struct lwi_gpu *gpu = context->gpu;
    if (where == PINNED || bytes <= DIRECT_BYTES) {
        return queue_copy(stream, device, host, bytes);
    }
    LWI_TRY(open_ring(gpu));
    for (int64_t i = 0; i < lwi_divide_up((int64_t)bytes, BUFFER_BYTES); i++) {
        const piece next = piece_of(gpu, i, bytes);
        LWI_TRY_CUDA(cudaEventSynchronize(next.done));
        LWI_TRY(lwi_stream_host(context, next.buffer, host + next.begin, next.bytes));
        LWI_TRY(queue_copy(stream, device + next.begin, next.buffer, next.bytes));
        LWI_TRY_CUDA(cudaEventRecord(next.done, stream));
    }
    return LW_OK;
}

static lw_status download(lw_context *context, cudaStream_t stream, char *host, place where,
                          const char *device, size_t bytes) {
    struct lwi_gpu *gpu = context->gpu;
    if (where == PINNED || bytes <= DIRECT_BYTES) {
        return queue_copy(stream, host, device, bytes);
    }
    LWI_TRY(open_ring(gpu));
    const int64_t pieces = lwi_divide_up((int64_t)bytes, BUFFER_BYTES);
    int64_t queued = 0;
    for (int64_t i = 0; i < pieces; i++) {
        for (; queued < lwi_min(pieces, i + LWI_STAGING_BUFFERS); queued++) {
            const piece ahead = piece_of(gpu, queued, bytes);
            LWI_TRY(queue_copy(stream, ahead.buffer, device + ahead.begin, ahead.bytes));
            LWI_TRY_CUDA(cudaEventRecord(ahead.done, stream));
        }
        const piece next = piece_of(gpu, i, bytes);
        LWI_TRY_CUDA(cudaEventSynchronize(next.done));
        LWI_TRY(lwi_copy_host(context, host + next.begin, next.buffer, next.bytes));
    }
    return LW_OK;
}

/* Even after a failure, nothing may still be using the caller's host memory on return. */
static lw_status settle(lw_context *context, lw_status status) {
    if (status == LW_OK) {
        return lwi_gpu_wait(context);
    }
    (void)cudaStreamSynchronize(context->gpu->stream);
    return status;
}

lw_status lwi_gpu_copy(lw_context *context, void *target, const void *source, size_t bytes) {
    if (bytes == 0 || target == source) {
        return LW_OK;
    }
    place from = ON_DEVICE;
    place to = ON_DEVICE;
    LWI_TRY(locate(context, "input", source, &from));
    LWI_TRY(locate(context, "output", target, &to));
    if (from == ON_DEVICE && to == ON_DEVICE) {
        return lwi_gpu_copy_within(context, target, source, bytes);
    }
    if (to == ON_DEVICE) {
        return settle(context, upload(context, context->gpu->stream, target, source, from, bytes));
    }
    if (from == ON_DEVICE) {
        return settle(context, download(context, context->gpu->stream, target, to, source, bytes));
    }
    LWI_TRY(lwi_gpu_wait(context));
    return lwi_copy_host(context, target, source, bytes);
}

static lw_status settle_aside(const struct lwi_gpu *gpu, lw_status status) {
    const cudaError_t error = cudaStreamSynchronize(gpu->side_stream);
    return status != LW_OK ? status : lwi_cuda_status(error);
}

lw_status lwi_gpu_upload_aside(lw_context *context, void *device, const void *host, size_t bytes) {
    const struct lwi_gpu *gpu = context->gpu;
    place where = PAGEABLE;
    LWI_TRY(locate(context, "input", host, &where));
    return settle_aside(gpu, upload(context, gpu->side_stream, device, host, where, bytes));
}

lw_status lwi_gpu_download_aside(lw_context *context, void *host, const void *device,
                                 size_t bytes) {
    const struct lwi_gpu *gpu = context->gpu;
    place where = PAGEABLE;
    LWI_TRY(locate(context, "output", host, &where));
    return settle_aside(gpu, download(context, gpu->side_stream, host, where, device, bytes));
}

/* A host array and its copy's place in the call's scratch block. */
typedef struct staged {
    const lwi_array *array;
    char *host;
    place where;
    size_t offset;
    bool in_place; /* it shares its input's copy */
    bool posted;   /* it counts an output's items, and comes through the mailbox without a copy */
} staged;

typedef struct staged_call {
    staged arrays[LWI_MAX_ARRAYS];
    int count;
    size_t bytes;
} staged_call;

static lw_status plan_staging(const lw_context *context, const lwi_array *arrays, int array_count,
                              staged_call *call) {
    call->count = 0;
    call->bytes = 0;
    for (const lwi_array *array = arrays; array < arrays + array_count; array++) {
        staged next = {array, lwi_array_memory(array), ON_DEVICE, call->bytes, false, false};
        if (array->count != 0 && !array->unstaged) {
            LWI_TRY(locate(context, array->name, next.host, &next.where));
        }
        if (next.where == ON_DEVICE) {
            continue;
        }
        for (const staged *other = call->arrays; other < call->arrays + call->count; other++) {
            if (other->array->field == array->may_be && other->host == next.host) {
                next.offset = other->offset;
                next.in_place = true;
            }
        }
        for (const lwi_array *other = arrays; other < arrays + array_count; other++) {
            next.posted |= (const void *)other->returned == array->field;
        }
        if (!next.in_place) {
            call->bytes += (size_t)lwi_round_up((int64_t)lwi_array_bytes(array), LWI_GPU_ALIGNMENT);
        }
        call->arrays[call->count++] = next;
    }
    return LW_OK;
}

static int64_t *posted_count(const struct lwi_gpu *gpu) {
    return (int64_t *)gpu->mailbox + LWI_MAILBOX_WORDS - 1;
}

static lw_status fetch_count(const struct lwi_gpu *gpu, const int64_t *count, int64_t *fetched) {
    if (count != posted_count(gpu)) {
        LWI_TRY(queue_copy(gpu->stream, fetched, count, sizeof *count));
    }
    LWI_TRY_CUDA(cudaStreamSynchronize(gpu->stream));
    if (count == posted_count(gpu)) {
        *fetched = *count;
    }
    return LW_OK;
}

static lw_status fetch_output(lw_context *context, const staged *output, const char *copies) {
    const lwi_array *array = output->array;
    if (output->posted) {
        return fetch_count(context->gpu, posted_count(context->gpu), (int64_t *)output->host);
    }
    int64_t count = array->count;
    if (array->returned != NULL) {
        LWI_TRY(fetch_count(context->gpu, *array->returned, &count));
        count = lwi_min(count, array->count);
    }
    return download(context, context->gpu->stream, output->host, output->where,
                    copies + output->offset, (size_t)count * array->item_size);
}

static lw_status run_on_copies(lw_context *context, lwi_backend *backend, const void *job,
                               const staged_call *call) {
    void *memory = NULL;
    LWI_TRY(lwi_gpu_scratch(context, call->bytes, &memory));
    const staged *end = call->arrays + call->count;
    for (const staged *next = call->arrays; next < end; next++) {
        char *copy =
            next->posted ? (char *)posted_count(context->gpu) : (char *)memory + next->offset;
        memcpy(next->array->field, &copy, sizeof copy);
        if (next->array->access != LWI_WRITE && !next->in_place) {
            LWI_TRY(upload(context, context->gpu->stream, copy, next->host, next->where,
                           lwi_array_bytes(next->array)));
        }
    }
    LWI_TRY(backend(context, job));
    for (const staged *next = call->arrays; next < end; next++) {
        if (next->array->access != LWI_READ) {
            LWI_TRY(fetch_output(context, next, memory));
        }
    }
    return LW_OK;
}

lw_status lwi_gpu_run_staged(lw_context *context, lwi_backend *backend, const void *job,
                             const lwi_array *arrays, int array_count) {
    staged_call call;
    LWI_TRY(plan_staging(context, arrays, array_count, &call));
    if (call.count == 0) {
        return backend(context, job);
    }
    return settle(context, run_on_copies(context, backend, job, &call));
}
