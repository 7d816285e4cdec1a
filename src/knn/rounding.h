/* How far a rounded sum can be from the true one, for methods that reason about true distances.
 *
 * With a unit roundoff u, a term carries four roundings and then at most dimensions - 1 more from
 * the additions, all of which are of one sign. A term that underflows is off by less than the least
 * normal number. The slack is about four times what that needs, and so also covers the few
 * roundings of the double-precision arithmetic that uses it. */
#ifndef LWI_KNN_ROUNDING_H
#define LWI_KNN_ROUNDING_H

#include "knn/metric.h"

#include <float.h>

LWI_SCALAR double lwi_relative_slack(const lwi_metric *metric) {
    return 2.0 * (metric->dimensions + 8) * (metric->type == LW_F32 ? FLT_EPSILON : DBL_EPSILON);
}

LWI_SCALAR double lwi_underflow_slack(const lwi_metric *metric) {
    return 2.0 * metric->dimensions * (metric->type == LW_F32 ? FLT_MIN : DBL_MIN);
}

/* The true distance, Euclidean or Manhattan, of a pair with this sum or a lower one is at most
 * this. */
LWI_SCALAR double lwi_most_distance(const lwi_metric *metric, double sum) {
    const double most = (sum + lwi_underflow_slack(metric)) * (1 + lwi_relative_slack(metric));
    return metric->kind == LW_MANHATTAN ? most : sqrt(most);
}

/* A pair at this true distance or nearer has at most this sum, unless its sum overflows. */
LWI_SCALAR double lwi_most_sum(const lwi_metric *metric, double distance) {
    const double sum = metric->kind == LW_MANHATTAN ? distance : distance * distance;
    return sum * (1 + lwi_relative_slack(metric)) + lwi_underflow_slack(metric);
}

#endif
