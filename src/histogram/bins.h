/* Which bin an element belongs to, on every device. */
#ifndef LWI_BINS_H
#define LWI_BINS_H

#include "core/base.h"

typedef struct lwi_bins {
    double lower;
    double upper;
    double width;
    double per_unit; /* 1 / width, for estimates only */
    int32_t last;    /* the highest bin */
} lwi_bins;

LWI_SCALAR lwi_bins lwi_equal_bins(double lower, double upper, int64_t count) {
    const double width = (upper - lower) / (double)count;
    const lwi_bins bins = {lower, upper, width, 1 / width, (int32_t)(count - 1)};
    return bins;
}

LWI_SCALAR double lwi_lower_edge(lwi_bins bins, int32_t bin) {
    return bins.lower + (double)bin * bins.width;
}

/* The highest bin whose lower edge is not above `value`, or -1 for NaN and values outside. The
 * estimate is rounded differently from the edges, so the edges have the last word. */
LWI_SCALAR int32_t lwi_find_bin(lwi_bins bins, double value) {
    if (!(value >= bins.lower && value <= bins.upper)) {
        return -1;
    }
    const double estimate = (value - bins.lower) * bins.per_unit;
    int32_t bin = estimate < (double)bins.last ? (int32_t)estimate : bins.last;
    while (value < lwi_lower_edge(bins, bin)) {
        bin--;
    }
    while (bin < bins.last && value >= lwi_lower_edge(bins, bin + 1)) {
        bin++;
    }
    return bin;
}

#endif
