#ifndef LWI_RUNS_H
#define LWI_RUNS_H

#include "core/call.h"

LWI_BEGIN_C

typedef struct lwi_runs_job {
    lw_type type;
    const void *keys;
    int64_t count;
    int64_t capacity; /* at most `count`; more runs are LWI_OUTPUT_FULL */
    void *unique;     /* each of these three may be NULL */
    int64_t *starts;
    int64_t *lengths;
    int64_t *runs;
} lwi_runs_job;

typedef struct lwi_by_key_job {
    lwi_runs_job runs;
    lw_op op;
    lw_type type;
    lw_type result_type; /* `type` or its widened form */
    const void *values;
    void *results;
} lwi_by_key_job;

LWI_DECLARE_BACKENDS(lwi_runs);
LWI_DECLARE_BACKENDS(lwi_by_key);

LWI_END_C
#endif
