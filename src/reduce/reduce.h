/* Jobs of the reductions. Back ends check segments' offsets as they read them. */
#ifndef LWI_REDUCE_H
#define LWI_REDUCE_H

#include "core/call.h"
#include "lanewise/reduce.h"

LWI_BEGIN_C

typedef struct lwi_reduce_job {
    lw_op op;
    lw_type type;
    lw_type result_type; /* `type` or its widened form */
    const void *input;
    lw_shape shape;
    lwi_value initial; /* of result_type; the identity if the caller gave none */
    void *output;
} lwi_reduce_job;

typedef struct lwi_minmax_job {
    lw_type type;
    const void *input;
    lw_shape shape;
    void *minima;
    void *maxima;
} lwi_minmax_job;

/* A key of lw_reduce_key_value, whose columns are a range of the job's. */
typedef struct lwi_key {
    lw_op op;
    lw_type type;
    lw_ties ties;
    int first_column;
    int column_count;
    const void *keys;
    void *winners;    /* may be NULL */
    int64_t *indices; /* may be NULL */
} lwi_key;

/* Arg-min and arg-max are jobs of one key. */
typedef struct lwi_key_value_job {
    lw_shape shape;
    int key_count;
    lwi_key keys[LW_MAX_KEYS];
    lw_column columns[LW_MAX_COLUMNS];
} lwi_key_value_job;

LWI_DECLARE_BACKENDS(lwi_reduce);
LWI_DECLARE_BACKENDS(lwi_minmax);
LWI_DECLARE_BACKENDS(lwi_key_value);

LWI_END_C
#endif
