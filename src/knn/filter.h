/* The filter: dot products of 16-bit codes rule out most pairs, and never a wanted one.
 *
 * A point x is moved to y = (x - centre) * root(weight) * scale, so that a pair's true distance
 * times the scale is |y - y'|. Any centre and scale are right; good ones, from a sample, only make
 * the filter sharper. The code c stands for y: halves on a GPU, and scaled integers on the CPU. A
 * pair's score is |c|^2 / 2 - q.c, for the query's code q. The lower, the nearer.
 *
 * Each device states three bounds (lwi_precision):
 *     |c - y| <= relative * |y| + absolute, with relative <= 1/100;
 *     a computed score is within arithmetic * (|c|^2 / 2 + |q| |c|) of the true one;
 *     a stored |c|^2 / 2 is within an eighth of `arithmetic` of the true one, relatively.
 *
 * Let a pair's rounded sum be at most `bound`, and let N = |q|. Then:
 *  1. |y - y'| <= R = scale * lwi_most_distance(bound), by rounding.h.
 *  2. The query has |y'| <= (N + absolute) / (1 - relative), and the point |y| <= |y'| + R.
 *  3. So |c - q| <= reach = (1 + relative) R + 2.1 relative N + 3 absolute, by the triangle
 *     inequality, and |c| <= N + reach.
 *  4. The true score is (|c - q|^2 - N^2) / 2, and so the computed one is at most
 *     (reach^2 - N^2) / 2 + 1.5 arithmetic (N + reach)^2.
 * The threshold has 1.6 for that 1.5, which covers the error in N and its own rounding.
 *
 * Conversely, let a pair's computed score be at most s, and let D = |c - q|. Then:
 *  5. |c| <= N + D, so (D^2 - N^2) / 2 <= s + arithmetic (2.5 N^2 + 1.5 D^2), which bounds D. The
 *     code has 2.6 for that 2.5, for the same reasons.
 *  6. (1 - relative) |y - y'| <= D + 2.1 relative N + 3 absolute, as in 2 and 3.
 *
 * A point too far out for the codes is wild: its score is minus infinity, so it always passes, and
 * as a query it lets everything pass. A hole's score is NaN, and never passes. */
#ifndef LWI_KNN_FILTER_H
#define LWI_KNN_FILTER_H

#include "knn/rounding.h"

LWI_BEGIN_C

enum { LWI_FILTER_MOST_DIMENSIONS = 8192, LWI_FRAME_SAMPLES = 32 };

typedef struct lwi_precision {
    double relative;
    double absolute;
    double arithmetic;
} lwi_precision;

/* All in one block of memory, where the context works. */
typedef struct lwi_frame {
    double *centre;
    double *roots; /* of the weights */
    double *scale;
} lwi_frame;

LWI_SCALAR int64_t lwi_frame_bytes(int dimensions) {
    return lwi_round_up((2 * dimensions + 1) * (int64_t)sizeof(double), LWI_ALIGNMENT);
}

LWI_SCALAR lwi_frame lwi_frame_at(void *memory, int dimensions) {
    double *centre = (double *)memory;
    const lwi_frame frame = {centre, centre + dimensions, centre + 2 * dimensions};
    return frame;
}

/* NaN for a coordinate that is not finite. */
LWI_SCALAR double lwi_sample(const lwi_metric *metric, const void *points, int64_t count,
                             int sample, int dimension) {
    const int64_t point = (2 * sample + 1) * count / (2 * LWI_FRAME_SAMPLES);
    const double value =
        lwi_read_real(metric->type, points, point * metric->dimensions + dimension);
    return value + value * 0;
}

/* A good centre is the median of a dimension's samples. */
LWI_SCALAR void lwi_set_centre(const lwi_metric *metric, lwi_frame frame, int dimension,
                               double centre) {
    frame.centre[dimension] = centre;
    frame.roots[dimension] =
        metric->weights != NULL ? sqrt(lwi_read_real(metric->type, metric->weights, dimension)) : 1;
}

/* A coordinate of y, before the scale. */
LWI_SCALAR double lwi_centred(lwi_frame frame, double coordinate, int dimension) {
    return (coordinate - frame.centre[dimension]) * frame.roots[dimension];
}

/* A sample's extent is its greatest centred coordinate. NaN for one that says nothing of scale. */
LWI_SCALAR double lwi_usable_extent(double extent) {
    return extent > 0 && extent <= DBL_MAX ? extent : (double)NAN;
}

/* Brings the median of the usable extents to about 8. That leaves halves a factor of 4,000 above it
 * and 100,000 below. */
LWI_SCALAR double lwi_choose_scale(double typical) {
    enum { TYPICAL_EXPONENT = 3, MOST_EXPONENT = 500 };
    const int exponent = typical > 0 ? TYPICAL_EXPONENT - ilogb(typical) : 0;
    return ldexp(1.0, (int)lwi_max(-MOST_EXPONENT, lwi_min(exponent, MOST_EXPONENT)));
}

/* No pair with a sum up to `bound` scores more. `half_square` is the query's |q|^2 / 2.
 * A bound of -1, like a hole, gives NaN. */
LWI_SCALAR float lwi_threshold(const lwi_metric *metric, lwi_precision precision, double scale,
                               float half_square, double bound) {
    if (half_square < 0) {
        return INFINITY;
    }
    const double norm = sqrt(2.0 * half_square);
    const double radius = scale * lwi_most_distance(metric, bound);
    const double reach = (1 + precision.relative) * radius + 2.1 * precision.relative * norm +
                         3 * precision.absolute;
    return (float)(reach * reach / 2 - half_square +
                   1.6 * precision.arithmetic * (norm + reach) * (norm + reach));
}

/* No pair that scores up to `score` has a greater sum, unless its point is wild or its sum
 * overflows. */
LWI_SCALAR double lwi_scored_sum(const lwi_metric *metric, lwi_precision precision, double scale,
                                 float half_square, float score) {
    if (!(half_square >= 0 && score < INFINITY)) {
        return INFINITY;
    }
    const double half = (double)score + half_square + 5.2 * precision.arithmetic * half_square;
    const double apart = sqrt(2 * fmax(half, 0.0) / (1 - 3 * precision.arithmetic));
    const double reach =
        apart + 2.1 * precision.relative * sqrt(2.0 * half_square) + 3 * precision.absolute;
    return lwi_most_sum(metric, reach / (1 - precision.relative) / scale);
}

LWI_END_C
#endif
