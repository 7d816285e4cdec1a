/* Opening a GPU, and the calls that the core makes on it. Each leaves the caller's current device
 * as it found it. */
#include "cuda/gpu.h"

#include "core/check.h"
#include "core/gpu.h"

#include <stdio.h>

lw_status lwi_cuda_status(cudaError_t error) {
    if (error == cudaSuccess) {
        return LW_OK;
    }
    (void)cudaGetLastError();
    return LWI_FAIL(error == cudaErrorMemoryAllocation ? LW_ERROR_MEMORY : LW_ERROR_DEVICE,
                    "CUDA: %s", cudaGetErrorString(error));
}

lw_status lw_gpu_count(int *count) {
    LWI_TRY(lwi_check_pointer("count", count));
    const cudaError_t error = cudaGetDeviceCount(count);
    if (error == cudaSuccess && *count > 0) {
        return LW_OK;
    }
    *count = 0;
    (void)cudaGetLastError();
    if (error == cudaErrorInsufficientDriver) {
        return LWI_FAIL(LW_ERROR_NO_DEVICE,
                        "no CUDA device: the NVIDIA driver is missing, or too old for CUDA %d",
                        CUDART_VERSION / 1000);
    }
    return LWI_FAIL(LW_ERROR_NO_DEVICE, "no CUDA device: %s", cudaGetErrorString(error));
}

/* Makes the context's GPU current and returns the one that was. A failure here resurfaces in the
 * next CUDA call. */
static int enter(const struct lwi_gpu *gpu) {
    int previous = gpu->ordinal;
    (void)cudaGetDevice(&previous);
    if (previous != gpu->ordinal) {
        (void)cudaSetDevice(gpu->ordinal);
    }
    return previous;
}

static void leave(const struct lwi_gpu *gpu, int previous) {
    if (previous != gpu->ordinal) {
        (void)cudaSetDevice(previous);
    }
}

typedef struct visit {
    int device;
    enum cudaStreamCaptureMode mode;
} visit;

/* The same for allocating and freeing, which would otherwise ruin a graph that the caller, or any
 * other thread, is capturing. */
static visit enter_relaxed(const struct lwi_gpu *gpu) {
    visit before = {enter(gpu), cudaStreamCaptureModeRelaxed};
    (void)cudaThreadExchangeStreamCaptureMode(&before.mode);
    return before;
}

static void leave_relaxed(const struct lwi_gpu *gpu, visit before) {
    (void)cudaThreadExchangeStreamCaptureMode(&before.mode);
    leave(gpu, before.device);
}

static lw_status prepare(struct lwi_gpu *gpu) {
    enum { OLDEST_ARCHITECTURE = 8 };
    int major = 0;
    int shared_bytes = 0;
    LWI_TRY_CUDA(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, gpu->ordinal));
    if (major < OLDEST_ARCHITECTURE) {
        return LWI_FAIL(LW_ERROR_NO_DEVICE,
                        "gpu: its compute capability is %d.x, and %d.0 is needed", major,
                        OLDEST_ARCHITECTURE);
    }
    LWI_TRY_CUDA(cudaDeviceGetAttribute(&gpu->multiprocessors, cudaDevAttrMultiProcessorCount,
                                        gpu->ordinal));
    LWI_TRY_CUDA(cudaDeviceGetAttribute(&shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                                        gpu->ordinal));
    gpu->shared_bytes = (size_t)shared_bytes;
    LWI_TRY_CUDA(cudaStreamCreateWithFlags(&gpu->side_stream, cudaStreamNonBlocking));
    LWI_TRY_CUDA(cudaEventCreateWithFlags(&gpu->stream_left, cudaEventDisableTiming));
    const size_t mapped_bytes = (2 + LWI_MAILBOX_WORDS) * sizeof *gpu->problem;
    LWI_TRY_CUDA(cudaHostAlloc((void **)&gpu->problem, mapped_bytes, cudaHostAllocMapped));
    gpu->verdict = gpu->problem + 1;
    gpu->mailbox = gpu->problem + 2;
    *gpu->problem = 0;
    return LW_OK;
}

lw_status lwi_gpu_open(lw_context *context, const lw_context_options *options) {
    int count = 0;
    LWI_TRY(lw_gpu_count(&count));
    if (options->gpu < 0 || options->gpu >= count) {
        return LWI_FAIL(LW_ERROR_NO_DEVICE, "gpu: there is no CUDA device %d; they are 0..%d",
                        options->gpu, count - 1);
    }
    void *memory = NULL;
    LWI_TRY(lwi_host_allocate(context, sizeof *context->gpu, &memory));
    struct lwi_gpu *gpu = memory;
    *gpu = (struct lwi_gpu){
        .ordinal = options->gpu, .stream = options->stream, .allocator = options->device_allocator};
    context->gpu = gpu;
    LWI_TRY(lwi_gpu_open_driver(context));

    const visit before = enter_relaxed(gpu);
    const lw_status status = prepare(gpu);
    leave_relaxed(gpu, before);
    return status;
}

/* The caller's stream may be gone by now, so this waits for the whole device. */
static void gpu_close(lw_context *context) {
    struct lwi_gpu *gpu = context->gpu;
    const int previous = enter(gpu);
    (void)cudaDeviceSynchronize();
    lwi_gpu_release_blocks(context, true);
    lwi_gpu_release_staging(context);
    if (gpu->problem != NULL) {
        (void)cudaFreeHost(gpu->problem);
    }
    if (gpu->stream_left != NULL) {
        (void)cudaEventDestroy(gpu->stream_left);
    }
    if (gpu->side_stream != NULL) {
        (void)cudaStreamDestroy(gpu->side_stream);
    }
    leave(gpu, previous);
    lwi_host_free(context, gpu->driver);
    lwi_host_free(context, gpu);
}

static void gpu_describe(const lw_context *context, lw_context_info *info) {
    const struct lwi_gpu *gpu = context->gpu;
    info->device = LW_DEVICE_CUDA;
    info->gpu = gpu->ordinal;
    info->scratch_held += lwi_scratch_bytes(&gpu->scratch);
    for (int kind = 0; kind < LWI_PERSISTENT_KINDS; kind++) {
        info->scratch_held += gpu->persistent[kind].bytes;
    }
    struct cudaDeviceProp properties;
    if (cudaGetDeviceProperties(&properties, gpu->ordinal) == cudaSuccess) {
        (void)snprintf(info->gpu_name, sizeof info->gpu_name, "%s", properties.name);
        info->gpu_memory = properties.totalGlobalMem;
    }
}

static bool is_capturing(cudaStream_t stream) {
    enum cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    (void)cudaStreamIsCapturing(stream, &status);
    return status != cudaStreamCaptureStatusNone;
}

static int gpu_ordinal(const lw_context *context) {
    return context->gpu->ordinal;
}

static bool gpu_capturing(const lw_context *context) {
    return is_capturing(context->gpu->stream);
}

/* A captured call runs when its graph is launched, which the caller orders. */
static lw_status order_after_stream(const struct lwi_gpu *gpu, cudaStream_t next) {
    if (is_capturing(next) || is_capturing(gpu->stream)) {
        return LW_OK;
    }
    LWI_TRY_CUDA(cudaEventRecord(gpu->stream_left, gpu->stream));
    return lwi_cuda_status(cudaStreamWaitEvent(next, gpu->stream_left, 0));
}

static lw_status gpu_set_stream(lw_context *context, void *stream) {
    struct lwi_gpu *gpu = context->gpu;
    if (stream == gpu->stream) {
        return LW_OK;
    }
    const int previous = enter(gpu);
    const lw_status status = order_after_stream(gpu, stream);
    leave(gpu, previous);
    if (status == LW_OK) {
        gpu->stream = stream;
    }
    return status;
}

static lw_status take_problem(const struct lwi_gpu *gpu) {
    const uint64_t word = *gpu->problem;
    if (word == 0) {
        return LW_OK;
    }
    *gpu->problem = 0;
    const uint64_t number = word & (((uint64_t)1 << LWI_PROBLEM_SHIFT) - 1);
    return lwi_bad_data((lwi_problem)(word >> LWI_PROBLEM_SHIFT), (int64_t)number);
}

lw_status lwi_gpu_wait(lw_context *context) {
    LWI_TRY_CUDA(cudaStreamSynchronize(context->gpu->stream));
    return take_problem(context->gpu);
}

static lw_status gpu_synchronize(lw_context *context) {
    const int previous = enter(context->gpu);
    const lw_status status = lwi_gpu_wait(context);
    leave(context->gpu, previous);
    return status;
}

static void gpu_want_verdict(lw_context *context, bool wanted) {
    context->gpu->verdict_state = wanted ? LWI_VERDICT_WANTED : LWI_NO_VERDICT;
}

/* A verdict that is slow to come may be behind other work or a fault, so the driver takes over. */
static lw_status gpu_await_verdict(lw_context *context) {
    enum { MOST_LOOKS = 1 << 19 }; /* a few hundred microseconds */
    const struct lwi_gpu *gpu = context->gpu;
    for (int look = 0; gpu->verdict_state == LWI_VERDICT_PROMISED && look < MOST_LOOKS; look++) {
        if (__atomic_load_n(gpu->verdict, __ATOMIC_ACQUIRE) != 0) {
            return take_problem(gpu);
        }
    }
    return lw_synchronize(context);
}

static lw_status gpu_release_scratch(lw_context *context) {
    const int previous = enter(context->gpu);
    const lw_status status = lwi_cuda_status(cudaStreamSynchronize(context->gpu->stream));
    if (status == LW_OK) {
        lwi_gpu_release_blocks(context, false);
        lwi_gpu_release_staging(context);
    }
    leave(context->gpu, previous);
    return status;
}

static lw_status gpu_allocate(lw_context *context, size_t bytes, void **memory) {
    const visit before = enter_relaxed(context->gpu);
    const lw_status status = lwi_gpu_allocate(context, bytes, memory);
    leave_relaxed(context->gpu, before);
    return status;
}

static void gpu_free(lw_context *context, void *memory) {
    const visit before = enter_relaxed(context->gpu);
    if (!is_capturing(context->gpu->stream)) {
        (void)cudaStreamSynchronize(context->gpu->stream);
    }
    lwi_gpu_free(context, memory);
    leave_relaxed(context->gpu, before);
}

static lw_status gpu_run(lw_context *context, lwi_backend *backend, const void *job,
                         const lwi_array *arrays, int array_count) {
    struct lwi_gpu *gpu = context->gpu;
    const int previous = enter(gpu);
    const int scratch_used = gpu->scratch.used;
    gpu->capturing = is_capturing(gpu->stream);
    const lw_status status = lwi_gpu_run_staged(context, backend, job, arrays, array_count);
    gpu->scratch.used = scratch_used;
    leave(gpu, previous);
    return status;
}

const lwi_gpu_calls lwi_gpu = {.close = gpu_close,
                               .describe = gpu_describe,
                               .ordinal = gpu_ordinal,
                               .capturing = gpu_capturing,
                               .set_stream = gpu_set_stream,
                               .synchronize = gpu_synchronize,
                               .want_verdict = gpu_want_verdict,
                               .await_verdict = gpu_await_verdict,
                               .release_scratch = gpu_release_scratch,
                               .scratch = lwi_gpu_scratch,
                               .allocate = gpu_allocate,
                               .free = gpu_free,
                               .copy = lwi_gpu_copy,
                               .run = gpu_run};
