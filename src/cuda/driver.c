/* Starting kernels and recognising device memory, which every call does.
 *
 * Both ask the driver first, because the runtime's look-ups cost half a microsecond a call.
 * Whatever the driver refuses goes to the runtime, which then sets up the thread or says what is
 * wrong.
 *
 * From compute capability 9.0 on, a kernel may be set up while the one before it in the stream is
 * finishing (programmatic dependent launch), which saves over a microsecond a launch. lwi_entry
 * then waits for that one's results before it does anything else. */
#include "cuda/gpu.h"

#ifdef LWI_SIMT
lw_status lwi_gpu_open_driver(lw_context *context) {
    (void)context;
    return LW_OK;
}

bool lwi_gpu_surely_holds(const struct lwi_gpu *gpu, const void *memory) {
    (void)gpu;
    (void)memory;
    return false;
}

static lw_status queue(const struct lwi_gpu *gpu, const lwi_kernel *kernel, unsigned blocks,
                       const void *arguments) {
    return lwi_cuda_status(simt_launch((simt_kernel *)kernel->entry, blocks, kernel->threads,
                                       kernel->shared_bytes, arguments, kernel->argument_bytes,
                                       gpu->stream));
}
#else
#include <cuda.h>
#include <dlfcn.h>

enum { KNOWN_BITS = 9, KNOWN_KERNELS = 1 << KNOWN_BITS, MOST_PROBES = 8 };

typedef struct known_kernel {
    const lwi_kernel *kernel; /* NULL in a free slot */
    CUfunction function;
    bool overlaps;
} known_kernel;

/* Either call may be missing. */
struct lwi_driver {
    __typeof__(cuLaunchKernelEx) *launch;
    __typeof__(cuPointerGetAttributes) *describe;
    known_kernel known[KNOWN_KERNELS];
};

lw_status lwi_gpu_open_driver(lw_context *context) {
    void *memory = NULL;
    LWI_TRY(lwi_host_allocate(context, sizeof *context->gpu->driver, &memory));
    struct lwi_driver *driver = context->gpu->driver = memory;
    *driver = (struct lwi_driver){0};
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD); /* the runtime keeps it open */
    if (library != NULL) {
        driver->launch = dlsym(library, "cuLaunchKernelEx");
        driver->describe = dlsym(library, "cuPointerGetAttributes");
        (void)dlclose(library);
    }
    return LW_OK;
}

bool lwi_gpu_surely_holds(const struct lwi_gpu *gpu, const void *memory) {
    CUpointer_attribute wanted[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned type = 0;
    int ordinal = -1;
    void *answers[] = {&type, &ordinal};
    return gpu->driver->describe != NULL &&
           gpu->driver->describe(LWI_COUNT_OF(wanted), wanted, answers, (CUdeviceptr)memory) ==
               CUDA_SUCCESS &&
           type == CU_MEMORYTYPE_DEVICE && ordinal == gpu->ordinal;
}

/* The kernel's slot, or else one for it to take. */
static known_kernel *slot_for(struct lwi_driver *driver, const lwi_kernel *kernel) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const uint64_t home = (uintptr_t)kernel * golden_ratio >> (64 - KNOWN_BITS);
    for (int probe = 0; probe < MOST_PROBES; probe++) {
        known_kernel *slot = &driver->known[(home + probe) % KNOWN_KERNELS];
        if (slot->kernel == kernel || slot->kernel == NULL) {
            return slot;
        }
    }
    return &driver->known[home];
}

static lw_status introduce(const lwi_kernel *kernel, known_kernel *slot) {
    enum { SHARED_WITHOUT_ASKING = 48 << 10, FIRST_PTX_THAT_WAITS = 90 };
    const void *entry = (const void *)kernel->entry;
    if (kernel->shared_bytes > SHARED_WITHOUT_ASKING) {
        LWI_TRY_CUDA(cudaFuncSetAttribute(entry, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                          (int)kernel->shared_bytes));
    }
    /* Ask the code and not the GPU, which may be running PTX for an older one. */
    struct cudaFuncAttributes attributes;
    LWI_TRY_CUDA(cudaFuncGetAttributes(&attributes, entry));
    CUfunction function = NULL;
    LWI_TRY_CUDA(cudaGetFuncBySymbol(&function, entry));
    *slot = (known_kernel){kernel, function, attributes.ptxVersion >= FIRST_PTX_THAT_WAITS};
    return LW_OK;
}

static lw_status queue(const struct lwi_gpu *gpu, const lwi_kernel *kernel, unsigned blocks,
                       const void *arguments) {
    known_kernel *known = slot_for(gpu->driver, kernel);
    if (known->kernel != kernel) {
        LWI_TRY(introduce(kernel, known));
    }
    const unsigned threads = (unsigned)kernel->threads;
    void *parameters[] = {(void *)arguments};
    CUlaunchAttribute overlap = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                 .value.programmaticStreamSerializationAllowed = 1};
    const CUlaunchConfig config = {
        blocks,         1, 1, threads, 1, 1, (unsigned)kernel->shared_bytes, gpu->stream, &overlap,
        known->overlaps};
    if (gpu->driver->launch != NULL &&
        gpu->driver->launch(&config, known->function, parameters, NULL) == CUDA_SUCCESS) {
        return LW_OK;
    }
    return lwi_cuda_status(cudaLaunchKernel((const void *)kernel->entry, (dim3){blocks, 1, 1},
                                            (dim3){threads, 1, 1}, parameters, kernel->shared_bytes,
                                            gpu->stream));
}
#endif

lw_status lwi_gpu_launch(lw_context *context, const lwi_kernel *kernel, int64_t blocks,
                         const void *arguments) {
    if (blocks > INT32_MAX) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "the input needs more blocks than one launch can have");
    }
    return blocks != 0 ? queue(context->gpu, kernel, (unsigned)blocks, arguments) : LW_OK;
}
