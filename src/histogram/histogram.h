#ifndef LWI_HISTOGRAM_H
#define LWI_HISTOGRAM_H

#include "core/call.h"

LWI_BEGIN_C

typedef struct lwi_histogram_job {
    lw_type type;
    const void *input;
    int64_t count;
    int64_t bins;
    int64_t *counts;
    bool by_value; /* lw_bincount: an element is its own bin, and the bounds are unused */
    double lower;
    double upper;
} lwi_histogram_job;

LWI_DECLARE_BACKENDS(lwi_histogram);

/* Checks equal bins, whose number is the argument called `name`. */
lw_status lwi_check_bins(const char *name, double lower, double upper, int64_t bins);

LWI_END_C
#endif
