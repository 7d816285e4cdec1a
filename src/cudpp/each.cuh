/* One kernel for every elementwise step. */
#ifndef LWI_CUDPP_EACH_CUH
#define LWI_CUDPP_EACH_CUH

#include "cuda/launch.cuh"
#include "cudpp/adapt.h"

struct each_tuning {
    static constexpr int threads = 256;
    static constexpr int items = 8; /* a thread's loads in flight */
    static constexpr int tile = threads * items;
};

/* A Step has a `count`, and overloads of fetch(step, i) and deliver(step, i, fetched). */
template <typename Step>
LWI_DEVICE void run_step(const Step &step, lwi_no_shared &) {
    const int64_t first = int64_t(blockIdx.x) * each_tuning::tile + threadIdx.x;
    decltype(fetch(step, 0)) fetched[each_tuning::items];
#pragma unroll
    for (int item = 0; item < each_tuning::items; item++) {
        const int64_t i = first + item * each_tuning::threads;
        if (i < step.count) {
            fetched[item] = fetch(step, i);
        }
    }
#pragma unroll
    for (int item = 0; item < each_tuning::items; item++) {
        const int64_t i = first + item * each_tuning::threads;
        if (i < step.count) {
            deliver(step, i, fetched[item]);
        }
    }
}

template <typename Step>
static lw_status for_each(lw_context *context, const Step &step) {
    return lwi_launch<run_step<Step>, each_tuning::threads>(
        context, lwi_divide_up(step.count, each_tuning::tile), step);
}

/* Most steps start by reading an array. */
template <typename T>
struct reading {
    const T *input;
    int64_t count;
};

template <typename T>
LWI_DEVICE T fetch(const reading<T> &step, int64_t i) {
    return step.input[i];
}

#endif
