#ifndef LWI_SCAN_H
#define LWI_SCAN_H

#include "core/call.h"

LWI_BEGIN_C

/* Rows that are all empty never reach a back end as such: `rows` is then 0. For columns, which
 * have no heads, `rows`, `length` and `pitch` are the shape's, and the pitch is at least 2. */
typedef struct lwi_scan_job {
    lw_op op;
    lw_type type;
    lw_type result_type; /* `type` or its widened form */
    bool exclusive;
    bool reverse;
    const void *input;
    const uint8_t *heads;       /* NULL, or laid out like the input */
    const uint32_t *head_words; /* NULL, or in their place, for one row on a GPU */
    void *output;
    int64_t rows;
    int64_t length;
    int64_t pitch;
    int64_t output_pitch;
    lwi_value initial; /* of result_type; the identity if the caller gave none */
} lwi_scan_job;

LWI_DECLARE_BACKENDS(lwi_scan);
LWI_DECLARE_BACKENDS(lwi_scan_columns);

LWI_END_C
#endif
