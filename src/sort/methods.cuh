/* The GPU's two sorts for large inputs, between which sort_cuda.cu chooses. Each says how much
 * workspace it needs before the buffers are set. */
#ifndef LWI_SORT_METHODS_CUH
#define LWI_SORT_METHODS_CUH

#include "sort/radix.cuh"

/* It takes any job. */
size_t lwi_radix_sort_bytes(const lw_context *context, const sort_work &work);
lw_status lwi_radix_sort(lw_context *context, const sort_work &work);

/* So that segments have 16-bit numbers, and keys 32-bit places. */
enum { MOST_SAMPLED_ROWS = 1 << 15, MOST_SAMPLED_EXTENT = 1 << 30 };

struct sample_sort_needs {
    int levels; /* 0 if it does not take the job */
    size_t workspace_bytes;
    bool in_leaves; /* each row fits a leaf, so no spare buffer is used */
};

/* With two levels it may leave the job to the radix sort, and sets `by_radix` to say so. The input
 * then still holds every key, and equal ones in their order. It never leaves several rows. */
sample_sort_needs lwi_sample_sort_needs(const lw_context *context, const sort_work &sort);
lw_status lwi_sample_sort(lw_context *context, const sort_work &sort);

/* How many of the rows from the `first` on the sample sort takes in one call, which may be 0. */
int64_t lwi_rows_sampled(const lw_context *context, const lwi_sort_job &first, int64_t rows,
                         int64_t pitch);

/* Sorts that many rows, unless the word `declined` on the device is set. */
lw_status lwi_sample_sort_rows(lw_context *context, const lwi_sort_job &first, int64_t rows,
                               int64_t pitch, uint32_t *declined);

#endif
