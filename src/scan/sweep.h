/* One thread's scan of one run on the CPU. The order of operations depends only on the run's
 * length and heads, never on addresses. */
#ifndef LWI_SWEEP_H
#define LWI_SWEEP_H

#include "core/call.h"
#include "cpu/operators.h"

typedef struct lwi_sweep_options {
    uint64_t flip;
    /* A sum or product of 64-bit integers may read narrower ones, which it extends. */
    int input_size;
    uint64_t input_sign; /* their sign bit, or 0 if they have none */
    lwi_value initial;   /* from which each segment starts */
    bool exclusive;
    bool reverse;
    bool stream;      /* bypass the cache where alignment allows; the caller fences */
    int64_t prefetch; /* bytes from the input being read, in the scan's direction */
} lwi_sweep_options;

/* The output may be the input. */
typedef struct lwi_run_to_scan {
    const char *input;
    const uint8_t *heads; /* may be NULL */
    char *output;
    int64_t count;
} lwi_run_to_scan;

/* Scans from `carry` and returns the next run's. Both have the type lwi_total_type(op, type). */
typedef lwi_value lwi_sweep(const lwi_sweep_options *options, const lwi_run_to_scan *run,
                            lwi_value carry);

lwi_sweep *LWI_CPU(lwi_choose_sweep)(lw_op op, lw_type type);

#endif
