/* A float with an exponent that cannot run out, for products.
 *
 * Kernels multiply stretches of an array apart. With plain floats one stretch could overflow and
 * meet another's zero, making NaN of a product such as 0 x 1 x 2 x ... x 999. */
#ifndef LWI_SCALED_CUH
#define LWI_SCALED_CUH

#include "cuda/launch.cuh"

#include <math.h>

template <typename T>
struct lwi_scaled {
    T fraction;
    int64_t exponent;

    lwi_scaled() = default;

    __device__ explicit lwi_scaled(T value) {
        int own = 0;
        fraction = frexp(value, &own);
        exponent = own;
    }

    __device__ explicit operator T() const {
        constexpr int64_t beyond_any_float = 4096;
        return ldexp(fraction,
                     int(lwi_max(-beyond_any_float, lwi_min(exponent, beyond_any_float))));
    }

    /* Fractions are from 0.5 up to 1, so one doubling restores that. Zero, infinity and NaN stay
     * themselves whatever the exponent. */
    __device__ lwi_scaled operator*(lwi_scaled other) const {
        const T product = fraction * other.fraction;
        const bool low = fabs(product) < T(0.5);
        other.fraction = low ? 2 * product : product;
        other.exponent += exponent - (low ? 1 : 0);
        return other;
    }
};

#endif
