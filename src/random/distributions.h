/* From random bits to uniform and normal numbers.
 *
 * A GPU has fast logarithms and sines. The CPU's are series without branches, which the compiler
 * turns into vector code and which give the same bits on every instruction set. */
#ifndef LWI_RANDOM_DISTRIBUTIONS_H
#define LWI_RANDOM_DISTRIBUTIONS_H

#include "core/types.h"

#include <math.h>

#define LWI_ONE_BITS_F64 0x3ff0000000000000U

LWI_SCALAR double lwi_double_of_bits(uint64_t bits) {
    lwi_value value;
    value.u64 = bits;
    return value.f64;
}

LWI_SCALAR float lwi_uniform_f32(uint32_t bits) {
    return (float)(int32_t)(bits >> 8) * 0x1p-24F;
}

LWI_SCALAR double lwi_uniform_f64(uint64_t bits) {
    return lwi_double_of_bits(LWI_ONE_BITS_F64 | bits >> 12) - 1;
}

#ifdef __CUDA_ARCH__
LWI_SCALAR float lwi_log_f32(float x) {
    return logf(x);
}

LWI_SCALAR double lwi_log_f64(double x) {
    return log(x);
}

LWI_SCALAR void lwi_circle_f32(float turns, float *cosine, float *sine) {
    __sincosf(turns * (float)(2 * M_PI), sine, cosine);
}

LWI_SCALAR void lwi_circle_f64(double turns, double *cosine, double *sine) {
    sincospi(2 * turns, sine, cosine);
}
#else
#define REAL float
#define WORD uint32_t
#define TYPED(name) name##_f32
#define FRACTION_BITS 23
#define LOG_TERMS 5
#define CIRCLE_TERMS 5
#include "random/series_typed.h"

#define REAL double
#define WORD uint64_t
#define TYPED(name) name##_f64
#define FRACTION_BITS 52
#define LOG_TERMS 10
#define CIRCLE_TERMS 9
#include "random/series_typed.h"
#endif

/* The radius comes from a number in (0, 1], and the angle from one in [-1/2, 1/2). Floats reach
 * 6.5 standard deviations, and doubles 8.4. */
LWI_SCALAR void lwi_normals_f32(uint32_t radius_bits, uint32_t angle_bits, float *pair) {
    const float radius = sqrtf(-2 * lwi_log_f32((float)(int32_t)(radius_bits >> 1 | 1) * 0x1p-31F));
    float cosine = 0;
    float sine = 0;
    lwi_circle_f32((float)(int32_t)angle_bits * 0x1p-32F, &cosine, &sine);
    pair[0] = radius * cosine;
    pair[1] = radius * sine;
}

LWI_SCALAR void lwi_normals_f64(uint64_t radius_bits, uint64_t angle_bits, double *pair) {
    const double radius = sqrt(-2 * lwi_log_f64(1 - lwi_uniform_f64(radius_bits)));
    double cosine = 0;
    double sine = 0;
    lwi_circle_f64(lwi_uniform_f64(angle_bits) - 0.5, &cosine, &sine);
    pair[0] = radius * cosine;
    pair[1] = radius * sine;
}

#endif
