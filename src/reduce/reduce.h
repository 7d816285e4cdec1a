/* Jobs of the reductions. Back ends check segments' offsets as they read them. */
#ifndef LWI_REDUCE_H
#define LWI_REDUCE_H

#include "core/call.h"
#include "lanewise/reduce.h"

LWI_BEGIN_C

typedef enum lwi_wanted {
    LWI_TOTALS,
    LWI_BOUNDS,       /* minima, as the job says, and maxima too */
    LWI_FIRST_PLACES, /* of the least or greatest, as int64; `initial` is -1 */
    LWI_LAST_PLACES
} lwi_wanted;

typedef struct lwi_reduce_job {
    lwi_wanted wanted;
    lw_op op;
    lw_type type;
    lw_type result_type;
    const void *input;
    lw_shape shape;
    lwi_value initial; /* of result_type; the identity if the caller gave none */
    void *output;
    void *maxima; /* NULL unless bounds are wanted */
} lwi_reduce_job;

LWI_SCALAR bool lwi_wants_places(const lwi_reduce_job *job) {
    return job->wanted >= LWI_FIRST_PLACES;
}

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

/* A job that wants places, as a key. */
static inline lwi_key lwi_key_of(const lwi_reduce_job *job) {
    const lw_ties ties = job->wanted == LWI_LAST_PLACES ? LW_TIES_LAST : LW_TIES_FIRST;
    const lwi_key key = {job->op, job->type, ties, 0, 0, job->input, NULL, (int64_t *)job->output};
    return key;
}

typedef struct lwi_key_value_job {
    lw_shape shape;
    int key_count;
    lwi_key keys[LW_MAX_KEYS];
    lw_column columns[LW_MAX_COLUMNS];
} lwi_key_value_job;

LWI_DECLARE_BACKENDS(lwi_reduce);
LWI_DECLARE_BACKENDS(lwi_reduce_columns);
LWI_DECLARE_BACKENDS(lwi_key_value);

LWI_END_C
#endif
