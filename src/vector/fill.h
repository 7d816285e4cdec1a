#ifndef LWI_VECTOR_FILL_H
#define LWI_VECTOR_FILL_H

#include "core/call.h"

LWI_BEGIN_C

typedef struct lwi_vector_fill_job {
    size_t element_size; /* 4 or 8 */
    int dimension;
    int64_t count;
    const void *vector;
    void *output;
} lwi_vector_fill_job;

lwi_backend lwi_fill_vectors_host, lwi_fill_vectors_cuda;

LWI_END_C
#endif
