/* Reductions down the columns of dense matrices, which read them in the order of memory. */
#ifndef LWI_REDUCE_COLUMNS_H
#define LWI_REDUCE_COLUMNS_H

#include "reduce/reduce.h"

LWI_BEGIN_C

/* With `places`, the output is each column's winning row, as int64; `initial` is -1. */
typedef struct lwi_columns_job {
    lwi_reduce_job reduce;
    bool places;
    bool last; /* of equal winners */
} lwi_columns_job;

LWI_DECLARE_BACKENDS(lwi_reduce_columns);

LWI_END_C
#endif
