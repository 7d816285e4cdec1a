/* A sum of doubles that keeps what each addition rounds away (Knuth's two-sum). */
#ifndef LWI_COMPENSATED_CUH
#define LWI_COMPENSATED_CUH

#include "cuda/launch.cuh"

#include <math.h>

struct lwi_compensated {
    double sum;
    double lost;

    __device__ lwi_compensated operator+(lwi_compensated other) const {
        const double both = sum + other.sum;
        const double from_other = both - sum;
        return {both,
                (lost + other.lost) + ((sum - (both - from_other)) + (other.sum - from_other))};
    }

    /* An infinite sum makes `lost` NaN, and adding a zero could change a zero's sign. */
    __device__ explicit operator double() const {
        return fabs(lost) > 0 && fabs(lost) < INFINITY ? sum + lost : sum;
    }
};

#endif
