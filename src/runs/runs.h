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
    /* Makes the starts the offsets of segments: `count` follows them, and starts[-1] is their
     * number, or 0 if they do not fit. */
    bool as_offsets;
} lwi_runs_job;

LWI_DECLARE_BACKENDS(lwi_runs);

/* Writes what `as_offsets` adds. */
LWI_SCALAR void lwi_close_offsets(const lwi_runs_job *job, int64_t runs) {
    if (job->as_offsets) {
        job->starts[-1] = runs <= job->capacity ? runs : 0;
        job->starts[lwi_min(runs, job->capacity)] = job->count;
    }
}

LWI_END_C
#endif
