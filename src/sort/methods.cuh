/* The GPU's two sorts for large inputs, between which sort_cuda.cu chooses. Each says how much
 * workspace it needs before the buffers are set. */
#ifndef LWI_SORT_METHODS_CUH
#define LWI_SORT_METHODS_CUH

#include "sort/radix.cuh"

/* It takes any job. */
size_t lwi_radix_sort_bytes(const lw_context *context, const sort_work &work);
lw_status lwi_radix_sort(lw_context *context, const sort_work &work);

struct sample_sort_needs {
    int levels; /* 0 if it does not take the job */
    size_t workspace_bytes;
};

/* With two levels it may leave the job to the radix sort, and sets `by_radix` to say so. The input
 * then still holds every key, and equal ones in their order. */
sample_sort_needs lwi_sample_sort_needs(const lw_context *context, const sort_work &sort);
lw_status lwi_sample_sort(lw_context *context, const sort_work &sort);

#endif
