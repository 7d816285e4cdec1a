/* Counting elements into bins. The counts are the same on every device. */
#ifndef LANEWISE_HISTOGRAM_H
#define LANEWISE_HISTOGRAM_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

#define LW_MAX_BINS ((int64_t)1 << 30)

/* Counts into 1 to LW_MAX_BINS bins of equal width between finite bounds, lower < upper. Elements
 * are compared as doubles with the edges lower + b * ((upper - lower) / bins). A bin includes its
 * lower edge, and the last one includes `upper` too. NaN and elements outside are not counted. */
LW_API lw_status lw_histogram(lw_context *context, lw_type type, const void *input, int64_t count,
                              double lower, double upper, int64_t bins, int64_t *counts);

/* counts[b] is the number of elements equal to b, for an integer type. An element outside
 * 0..bins - 1 gives LW_ERROR_DATA. */
LW_API lw_status lw_bincount(lw_context *context, lw_type type, const void *input, int64_t count,
                             int64_t bins, int64_t *counts);

#ifdef __cplusplus
}
#endif
#endif
