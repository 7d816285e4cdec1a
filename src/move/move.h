#ifndef LWI_MOVE_H
#define LWI_MOVE_H

#include "core/call.h"

LWI_BEGIN_C

typedef struct lwi_fill_job {
    size_t element_size;
    lwi_value value;
    int64_t count;
    void *output;
} lwi_fill_job;

/* A gather or a scatter. */
typedef struct lwi_indexed_job {
    size_t item_size;
    const void *input;
    size_t index_size; /* 4 or 8 */
    const void *indices;
    int64_t count;
    /* An index is in range if, read as an unsigned number, it is below this. */
    uint64_t index_limit;
    void *output;
    bool unique; /* scatter only */
} lwi_indexed_job;

LWI_DECLARE_BACKENDS(lwi_fill);
LWI_DECLARE_BACKENDS(lwi_gather);
LWI_DECLARE_BACKENDS(lwi_scatter);

LWI_END_C
#endif
