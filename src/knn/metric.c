#include "knn/metric.h"

#include "core/check.h"
#include "knn/steps.h"

#include <float.h>
#include <string.h>

static double greatest_finite(lw_type type) {
    return type == LW_F32 ? FLT_MAX : DBL_MAX;
}

lw_status lwi_check_space(lw_space space) {
    if (!lwi_is_float(space.type)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "type: points must be float32 or float64");
    }
    LWI_TRY(lwi_check_range("dimensions", space.dimensions, 1, LW_MAX_POINT_DIMENSIONS));
    if ((unsigned)space.metric > LW_MANHATTAN) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "metric: %d is not a metric", (int)space.metric);
    }
    for (int i = 0; space.weights != NULL && i < space.dimensions; i++) {
        if (!(space.weights[i] >= 0 && space.weights[i] <= greatest_finite(space.type))) {
            return LWI_FAIL(LW_ERROR_ARGUMENT,
                            "weights: number %d is %g, but must be a finite %s and not negative", i,
                            space.weights[i], lw_type_name(space.type));
        }
    }
    return LW_OK;
}

size_t lwi_weight_bytes(lw_space space) {
    return space.weights != NULL ? (size_t)space.dimensions * lw_type_size(space.type) : 0;
}

/* The weights travel as a kernel's arguments, because a copy from the host would wait. */
lw_status lwi_make_metric(lw_context *context, lw_space space, void *memory, lwi_metric *metric) {
    *metric = (lwi_metric){space.type, space.dimensions, space.metric,
                           space.weights != NULL ? memory : NULL};
    for (int first = 0; space.weights != NULL && first < space.dimensions;
         first += LWI_WEIGHTS_A_STEP) {
        lwi_knn_step_job job = {LWI_SET_WEIGHTS,
                                lwi_min(LWI_WEIGHTS_A_STEP, space.dimensions - first), *metric,
                                .reals = (char *)memory + (size_t)first * lw_type_size(space.type)};
        memcpy(job.weights, space.weights + first, (size_t)job.items * sizeof(double));
        LWI_TRY(lwi_knn_run_step(context, &job));
    }
    return LW_OK;
}

static double distance_of(const lwi_metric *metric, double sum) {
    return metric->type == LW_F32 ? lwi_distance_f32(metric->kind, (float)sum)
                                  : lwi_distance_f64(metric->kind, sum);
}

static double next_sum(const lwi_metric *metric, double sum, float towards) {
    return metric->type == LW_F32 ? nextafterf((float)sum, towards) : nextafter(sum, towards);
}

double lwi_sum_limit(const lwi_metric *metric, double distance) {
    const double greatest = greatest_finite(metric->type);
    double sum =
        fmin(metric->kind == LW_EUCLIDEAN ? distance * distance : fabs(distance), greatest);
    sum = metric->type == LW_F32 ? (float)sum : sum;
    while (distance_of(metric, sum) > distance) {
        sum = next_sum(metric, sum, 0);
    }
    while (sum < greatest && distance_of(metric, next_sum(metric, sum, INFINITY)) <= distance) {
        sum = next_sum(metric, sum, INFINITY);
    }
    return sum;
}

lw_status lw_rgbd_weights(double color_weight, int dimensions, double *weights) {
    LWI_TRY(lwi_check_pointer("weights", weights));
    if (!(color_weight >= 0) || isinf(color_weight)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "color_weight: must be finite and not negative");
    }
    if (dimensions != 6 && dimensions != 8) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "dimensions: RGB-D points have 6 or 8, not %d",
                        dimensions);
    }
    for (int i = 0; i < dimensions; i++) {
        weights[i] = i < dimensions / 2 ? 1 / (1 + color_weight) : color_weight;
    }
    return LW_OK;
}
