/* Runs: stretches of neighbouring keys that are equal. Sort first to have one run for each key.
 *
 * As in sorting, -0.0 equals +0.0 and every NaN equals every other. A run is represented by its
 * first key. Each call sets *runs to the number of runs, writes that many elements to each output
 * and leaves the rest as they were. Put `runs` on the device to stay asynchronous. Not in place. */
#ifndef LANEWISE_RUNS_H
#define LANEWISE_RUNS_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lw_runs_options {
    size_t size;
    /* Elements that each output has room for; default -1, as many as there are keys. If there are
     * more runs, *runs counts them all, the outputs are undefined and the status is LW_ERROR_DATA.
     */
    int64_t capacity;
    bool widen; /* reductions have the type lw_widened(op, type); default false */
} lw_runs_options;

LW_API void lw_runs_options_init(lw_runs_options *options);

/* Writes each run's key. With a NULL `unique`, it only counts. */
LW_API lw_status lw_unique(lw_context *context, lw_type key_type, const void *keys, int64_t count,
                           void *unique, int64_t *runs, const lw_runs_options *options);

/* Writes each run's key, first position and length. Any of the three may be NULL. */
LW_API lw_status lw_run_lengths(lw_context *context, lw_type key_type, const void *keys,
                                int64_t count, void *unique, int64_t *starts, int64_t *lengths,
                                int64_t *runs, const lw_runs_options *options);

/* Combines the values beside each run. Float results have the same bits from run to run and for any
 * number of threads, and may round differently between devices. `unique` may be NULL. */
LW_API lw_status lw_reduce_by_key(lw_context *context, lw_op op, lw_type key_type, const void *keys,
                                  lw_type type, const void *values, int64_t count, void *unique,
                                  void *results, int64_t *runs, const lw_runs_options *options);

#ifdef __cplusplus
}
#endif
#endif
