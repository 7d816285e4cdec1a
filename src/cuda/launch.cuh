/* The one launch site.
 *
 * A kernel is a function
 *     LWI_DEVICE void name(const Arguments &arguments, Shared &shared)
 * on a one-dimensional grid. Its shared memory is the second parameter and nothing else, so that
 * the tests' SIMT stand-in (LWI_SIMT) can give each block its own and check its bounds. */
#ifndef LWI_LAUNCH_CUH
#define LWI_LAUNCH_CUH

#include "cuda/gpu.h"

#define LWI_DEVICE static __device__ __forceinline__

enum { LWI_WARP = 32 };
constexpr unsigned LWI_ALL_LANES = 0xffffffffU;

struct lwi_no_shared {};

template <typename Kernel>
struct lwi_signature;
template <typename Arguments, typename Shared>
struct lwi_signature<void (*)(const Arguments &, Shared &)> {
    using arguments = Arguments;
    using shared = Shared;
};
template <auto Kernel>
using lwi_arguments_of = typename lwi_signature<decltype(Kernel)>::arguments;
template <auto Kernel>
using lwi_shared_of = typename lwi_signature<decltype(Kernel)>::shared;

#ifdef LWI_SIMT
template <auto Kernel, int Threads, int Resident>
static void lwi_entry(const void *arguments, void *shared) {
    Kernel(*static_cast<const lwi_arguments_of<Kernel> *>(arguments),
           *static_cast<lwi_shared_of<Kernel> *>(shared));
}
#else
/* Only the data-centre architectures hold 2,048 threads on a multiprocessor. */
#if defined(__CUDA_ARCH__) && (__CUDA_ARCH__ % 100 != 0 || __CUDA_ARCH__ > 1000)
enum { LWI_MOST_RESIDENT_THREADS = 1536 };
#else
enum { LWI_MOST_RESIDENT_THREADS = 2048 };
#endif

template <auto Kernel, int Threads, int Resident>
static __global__ void __launch_bounds__(Threads, Threads *Resident <= LWI_MOST_RESIDENT_THREADS
                                                      ? Resident
                                                      : LWI_MOST_RESIDENT_THREADS / Threads)
    lwi_entry(const __grid_constant__ lwi_arguments_of<Kernel> arguments) {
    extern __shared__ __align__(128) char lwi_shared_memory[];
#if __CUDA_ARCH__ >= 900
    /* See driver.c. Read-only loads could move above the wait, but for a branch that follows it. */
    unsigned rows;
    asm volatile("griddepcontrol.wait; mov.u32 %0, %%nctaid.y;" : "=r"(rows) : : "memory");
    if (rows != 1) {
        return;
    }
#endif
    Kernel(arguments, *reinterpret_cast<lwi_shared_of<Kernel> *>(lwi_shared_memory));
}
#endif

/* Queues `blocks` blocks, which may be 0, on the context's stream. The compiler limits registers so
 * that `Resident` of them fit on a multiprocessor. */
template <auto Kernel, int Threads, int Resident = 1>
static lw_status lwi_launch(lw_context *context, int64_t blocks,
                            const lwi_arguments_of<Kernel> &arguments) {
    constexpr size_t shared_bytes =
        __is_empty(lwi_shared_of<Kernel>) ? 0 : sizeof(lwi_shared_of<Kernel>);
    constexpr size_t shared_on_every_gpu = 99 << 10;
    static_assert(shared_bytes <= shared_on_every_gpu);
    static const lwi_kernel kernel = {
        reinterpret_cast<void (*)()>(lwi_entry<Kernel, Threads, Resident>), Threads, shared_bytes,
        sizeof arguments};
    return lwi_gpu_launch(context, &kernel, blocks, &arguments);
}

/* The grid for a kernel that loops over `tiles`: no more blocks than can be resident. */
static inline int64_t lwi_resident_blocks(const lw_context *context, int64_t tiles, int resident) {
    return lwi_min(tiles, int64_t(context->gpu->multiprocessors) * resident);
}

/* Reports bad data through context->gpu->problem. If several threads report, one is heard. */
LWI_DEVICE void lwi_report(uint64_t *problem_word, lwi_problem problem, int64_t number) {
    *static_cast<volatile uint64_t *>(problem_word) =
        uint64_t(problem) << LWI_PROBLEM_SHIFT | uint64_t(number);
}

LWI_DEVICE int lwi_lane() {
    return int(threadIdx.x % LWI_WARP);
}

LWI_DEVICE int lwi_warp() {
    return int(threadIdx.x / LWI_WARP);
}

#endif
