/* The back end's side of core/verdict.h. */
#ifndef LWI_VERDICT_CUH
#define LWI_VERDICT_CUH

#include "cuda/ptx.cuh"

struct lwi_verdict {
    uint64_t *given; /* NULL if none is to be given */
    uint32_t *arrivals;
};

/* Promises, if a verdict is wanted, that the next launch is the call's last to report. */
static inline lw_status lwi_promise_verdict(lw_context *context, lwi_verdict *verdict) {
    struct lwi_gpu *gpu = context->gpu;
    if (gpu->verdict_state != LWI_VERDICT_WANTED || gpu->capturing) {
        return LW_OK;
    }
    void *arrivals = nullptr;
    LWI_TRY(lwi_gpu_persistent(context, LWI_COUNTERS, sizeof(uint32_t), &arrivals));
    *verdict = {gpu->verdict, static_cast<uint32_t *>(arrivals)};
    *gpu->verdict = 0;
    gpu->verdict_state = LWI_VERDICT_PROMISED;
    return LW_OK;
}

/* Every thread calls it once, after any lwi_report of its own. Only those who reported fence, since
 * a fence would wait for the thread's loads. */
LWI_DEVICE void lwi_give_verdict(const lwi_verdict &verdict, bool reported) {
    if (verdict.given == nullptr) {
        return;
    }
    if (reported) {
        __threadfence_system();
    }
    __syncthreads();
    if (threadIdx.x == 0 && atomicInc(verdict.arrivals, gridDim.x - 1) == gridDim.x - 1) {
        *static_cast<volatile uint64_t *>(verdict.given) = 1;
    }
}

#endif
