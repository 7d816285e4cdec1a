/* Reciprocals without branches, with plain twins for the SIMT stand-in. */
#ifndef LWI_PTX_RECIPROCAL_CUH
#define LWI_PTX_RECIPROCAL_CUH

#include "cuda/launch.cuh"

#include <math.h>

/* The greatest size whose reciprocal is a normal number. */
template <typename T>
constexpr T LWI_MOST_INVERTIBLE = sizeof(T) == 4 ? T(0x1p126) : T(0x1p1022);

/* 1 / number, for normal numbers up to that size. It is not finite below them, and wrong above. */
template <typename T>
LWI_DEVICE T lwi_reciprocal(T number) {
    T estimate;
#ifdef LWI_SIMT
    const T flushed = fabs(number) < 1 / LWI_MOST_INVERTIBLE<T> ? 0 : number;
    estimate = fabs(number) > LWI_MOST_INVERTIBLE<T> ? 0 : 1 / flushed;
#else
    if constexpr (sizeof(T) == 4) {
        asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(estimate) : "f"(number));
    } else {
        asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(number));
        const T error = fma(-number, estimate, T(1));
        estimate = fma(estimate, fma(error, error, error), estimate);
    }
#endif
    return fma(estimate, fma(-number, estimate, T(1)), estimate);
}

/* Of a normal number. */
LWI_DEVICE double lwi_reciprocal_root(double number) {
#ifdef LWI_SIMT
    return 1 / sqrt(number);
#else
    double estimate;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(number));
    const double error = fma(-number, estimate * estimate, 1.0);
    return fma(fma(error, 0.375, 0.5), estimate * error, estimate);
#endif
}

#endif
