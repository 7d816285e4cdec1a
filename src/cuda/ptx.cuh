/* All the library's inline PTX, each piece with a plain twin for the SIMT stand-in. */
#ifndef LWI_PTX_CUH
#define LWI_PTX_CUH

#include "cuda/launch.cuh"

#include <math.h>

/* NaN if either is, and -0.0 below +0.0. */
LWI_DEVICE double lwi_float_min(double a, double b) {
#ifdef LWI_SIMT
    const double least = b < a || (b == a && signbit(b)) ? b : a;
#else
    const double least = fmin(a, b);
#endif
    return isnan(a) || isnan(b) ? a + b : least;
}

LWI_DEVICE float lwi_float_min(float a, float b) {
#ifdef LWI_SIMT
    return float(lwi_float_min(double(a), double(b)));
#else
    float least;
    asm("min.NaN.f32 %0, %1, %2;" : "=f"(least) : "f"(a), "f"(b));
    return least;
#endif
}

/* Every turn of a loop that waits for another block calls this. */
LWI_DEVICE void lwi_spin() {
#ifdef LWI_SIMT
    simt_yield();
#endif
}

/* Words that blocks exchange while they run. These bypass the L1 cache and order nothing else. */
LWI_DEVICE uint32_t lwi_load_relaxed(const uint32_t *word) {
#ifdef LWI_SIMT
    return *word;
#else
    uint32_t value;
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
    return value;
#endif
}

LWI_DEVICE uint64_t lwi_load_relaxed(const uint64_t *word) {
#ifdef LWI_SIMT
    return *word;
#else
    uint64_t value;
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
    return value;
#endif
}

LWI_DEVICE void lwi_store_relaxed(uint32_t *word, uint32_t value) {
#ifdef LWI_SIMT
    *word = value;
#else
    asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" : : "l"(word), "r"(value) : "memory");
#endif
}

LWI_DEVICE void lwi_store_relaxed(uint64_t *word, uint64_t value) {
#ifdef LWI_SIMT
    *word = value;
#else
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" : : "l"(word), "l"(value) : "memory");
#endif
}

/* Starts bringing the line that holds `memory` into the L2 cache. */
LWI_DEVICE void lwi_prefetch([[maybe_unused]] const void *memory) {
#ifndef LWI_SIMT
    asm volatile("prefetch.global.L2 [%0];" : : "l"(memory));
#endif
}

#endif
