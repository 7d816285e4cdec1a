/* Scans: running sums, products, minima and maxima.
 *
 * Float results have the same bits from run to run and for any number of threads. They may differ
 * in rounding between devices and instruction sets. */
#ifndef LANEWISE_SCAN_H
#define LANEWISE_SCAN_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lw_scan_options {
    size_t size;
    bool exclusive; /* an element's result leaves out the element itself; default false */
    bool reverse;   /* run from the end; results stay in their elements' places; default false */
    bool widen;     /* the results have the type lw_widened(op, type); default false */
    /* One host value of the results' type, from which every row and segment starts. */
    const void *initial;
    /* NULL, or a byte for each element, with the input's pitch. Non-zero marks the lowest index of
     * a segment, whichever way the scan runs. */
    const uint8_t *heads;
    int64_t output_pitch; /* in elements; default -1, the input's pitch */
} lw_scan_options;

LW_API void lw_scan_options_init(lw_scan_options *options);

/* Scans each group of `shape`, which comes from lw_whole, lw_rows or lw_columns. Columns take
 * neither `heads` nor `output_pitch`. Output between rows is left as it was. The output may be the
 * input if their element sizes and pitches are equal. */
LW_API lw_status lw_scan(lw_context *context, lw_op op, lw_type type, const void *input,
                         lw_shape shape, void *output, const lw_scan_options *options);

#ifdef __cplusplus
}
#endif
#endif
