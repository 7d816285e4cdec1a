#ifndef LWI_SPLIT_H
#define LWI_SPLIT_H

#include "core/call.h"
#include "split/mapper.h"

LWI_BEGIN_C

/* Without values, value_size is 0. For CUDPP, a GPU also splits in place: values of 32 bits, and
 * such keys unless they go by ids. */
typedef struct lwi_split_job {
    lw_type type;
    int64_t count;
    lwi_mapper mapper;
    const void *keys;
    void *split_keys;
    size_t value_size;
    const void *values;
    void *split_values;
    int64_t *offsets;
} lwi_split_job;

LWI_DECLARE_BACKENDS(lwi_split);

/* For more buckets than one pass can take. `ids` holds each key's bucket, and then room for as many
 * again. */
lw_status lwi_split_by_sorting(lw_context *context, const lwi_split_job *job, uint32_t *ids);

LWI_END_C
#endif
