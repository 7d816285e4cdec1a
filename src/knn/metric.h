/* The arithmetic of lanewise/metric.h, which both devices and every method share. */
#ifndef LWI_METRIC_H
#define LWI_METRIC_H

#include "core/call.h"
#include "lanewise/metric.h"

#include <math.h>

LWI_BEGIN_C

/* A space as back ends see it. */
typedef struct lwi_metric {
    lw_type type;
    int dimensions;
    lw_metric kind;
    const void *weights; /* NULL, or `dimensions` of `type`, where the context works */
} lwi_metric;

lw_status lwi_check_space(lw_space space);

/* The bytes that lwi_make_metric needs: 0 if the space has no weights. */
size_t lwi_weight_bytes(lw_space space);

/* Writes a checked space's weights to `memory`, where the context works, without waiting. */
lw_status lwi_make_metric(lw_context *context, lw_space space, void *memory, lwi_metric *metric);

/* The greatest finite sum whose distance is at most `distance`, which is not negative. */
double lwi_sum_limit(const lwi_metric *metric, double distance);

LWI_SCALAR double lwi_read_real(lw_type type, const void *reals, int64_t place) {
    return type == LW_F32 ? ((const float *)reals)[place] : ((const double *)reals)[place];
}

LWI_SCALAR void lwi_write_real(lw_type type, void *reals, int64_t place, double value) {
    if (type == LW_F32) {
        ((float *)reals)[place] = (float)value;
    } else {
        ((double *)reals)[place] = value;
    }
}

LWI_SCALAR const void *lwi_row(const lwi_metric *metric, const void *rows, int64_t number) {
    return (const char *)rows + number * metric->dimensions * (metric->type == LW_F32 ? 4 : 8);
}

/* The metric whose distances are this one's sums. */
LWI_SCALAR lwi_metric lwi_without_root(lwi_metric metric) {
    metric.kind = metric.kind == LW_EUCLIDEAN ? LW_SQEUCLIDEAN : metric.kind;
    return metric;
}

/* Whether no coordinate is NaN, or farther than `extent` from 0. */
LWI_SCALAR bool lwi_is_within(const lwi_metric *metric, const void *row, double extent) {
    bool within = true;
    for (int i = 0; i < metric->dimensions; i++) {
        within &= fabs(lwi_read_real(metric->type, row, i)) <= extent;
    }
    return within;
}

/* One dimension's term. It never falls as |difference| grows, and a sum never falls as a term
 * grows, so the sum of a box's gaps bounds the sums of its points with no slack for rounding. A
 * weight of 1 gives the same bits as none. */
LWI_SCALAR float lwi_term_f32(float difference, float weight, bool manhattan) {
    return manhattan ? weight * fabsf(difference) : weight * difference * difference;
}

LWI_SCALAR double lwi_term_f64(double difference, double weight, bool manhattan) {
    return manhattan ? weight * fabs(difference) : weight * difference * difference;
}

LWI_SCALAR float lwi_sum_f32(const lwi_metric *metric, const float *a, const float *b) {
    const float *weights = (const float *)metric->weights;
    float sum = 0;
    for (int i = 0; i < metric->dimensions; i++) {
        sum += lwi_term_f32(a[i] - b[i], weights ? weights[i] : 1, metric->kind == LW_MANHATTAN);
    }
    return sum;
}

LWI_SCALAR double lwi_sum_f64(const lwi_metric *metric, const double *a, const double *b) {
    const double *weights = (const double *)metric->weights;
    double sum = 0;
    for (int i = 0; i < metric->dimensions; i++) {
        sum += lwi_term_f64(a[i] - b[i], weights ? weights[i] : 1, metric->kind == LW_MANHATTAN);
    }
    return sum;
}

LWI_SCALAR float lwi_distance_f32(lw_metric kind, float sum) {
    return kind == LW_EUCLIDEAN ? sqrtf(sum) : sum;
}

LWI_SCALAR double lwi_distance_f64(lw_metric kind, double sum) {
    return kind == LW_EUCLIDEAN ? sqrt(sum) : sum;
}

LWI_END_C

#ifdef __cplusplus
/* The same by overloading, for kernels' templates. */
LWI_SCALAR float lwi_term(float difference, float weight, bool manhattan) {
    return lwi_term_f32(difference, weight, manhattan);
}

LWI_SCALAR double lwi_term(double difference, double weight, bool manhattan) {
    return lwi_term_f64(difference, weight, manhattan);
}

LWI_SCALAR float lwi_sum(const lwi_metric *metric, const float *a, const float *b) {
    return lwi_sum_f32(metric, a, b);
}

LWI_SCALAR double lwi_sum(const lwi_metric *metric, const double *a, const double *b) {
    return lwi_sum_f64(metric, a, b);
}
#endif
#endif
