/* The GPU's two sorts for large inputs, between which sort_cuda.cu chooses. Each says how much
 * workspace it needs before the buffers are set. */
#ifndef LWI_SORT_METHODS_CUH
#define LWI_SORT_METHODS_CUH

#include "sort/sort.h"
#include "sort/values.cuh"

/* The arrays that steps read and write. They alternate between the two spare ones so that the last
 * writes the output. The second is the output itself wherever that can hold it. */
enum sort_buffer : uint8_t { INPUT, FIRST_SPARE, SECOND_SPARE, OUTPUT, SORT_BUFFERS };

struct sort_arrays {
    void *keys;   /* NULL for an argsort's output */
    void *values; /* NULL for an argsort's input, whose values are the positions */
};

/* A job with the memory that it works in. */
struct sort_work {
    int64_t rows; /* of `count` keys, each sorted by itself; only the sample sort takes several */
    int64_t pitch;
    sort_arrays buffers[SORT_BUFFERS];
    int64_t count;
    lw_type type;
    lwi_key_order order;
    value_format values; /* in the spare buffers */
    bool widens;         /* an argsort that holds 32-bit positions and writes 64-bit ones */
    bool any_in_place;   /* so the first step cannot write the output */
    bool all_in_place;   /* so sorted input needs no step */
    void *workspace;
    bool narrowed;           /* the input and the output hold the 32-bit keys as 64-bit integers */
    const uint32_t *earlier; /* if not null, the outcome of a method that was tried first */
    uint32_t *outcome;       /* of the sample sort */
};

/* A word on the device. When a method ends, the keys are sorted unless it is DECLINED. */
enum sort_outcome : uint32_t { UNDER_WAY, DECLINED, NOT_NEEDED, LOOKS_SORTED };

LWI_DEVICE bool is_needed(const uint32_t *earlier) {
    return earlier == nullptr || *earlier == DECLINED;
}

/* The radix sort takes any job. */
size_t lwi_radix_sort_bytes(const lw_context *context, const sort_work &work);
lw_status lwi_radix_sort(lw_context *context, const sort_work &work);

/* So that segments have 16-bit numbers, and keys 32-bit places. */
enum { MOST_SAMPLED_ROWS = 1 << 15, MOST_SAMPLED_EXTENT = 1 << 30 };

struct sample_sort_needs {
    int levels; /* 0 if it does not take the job */
    size_t workspace_bytes;
    bool in_leaves; /* each row fits a leaf, so no spare buffer is used */
};

/* With two levels it may decline the job, and says so in `outcome`. The input then still holds
 * every key, and equal ones in their order. It never declines several rows. */
sample_sort_needs lwi_sample_sort_needs(const lw_context *context, const sort_work &sort);
lw_status lwi_sample_sort(lw_context *context, const sort_work &sort);

/* How many of the rows from the `first` on the sample sort takes in one call, which may be 0. */
int64_t lwi_rows_sampled(const lw_context *context, const lwi_sort_job &first, int64_t rows,
                         int64_t pitch);

/* Sorts that many rows, if the word `outcome` on the device is UNDER_WAY. */
lw_status lwi_sample_sort_rows(lw_context *context, const lwi_sort_job &first, int64_t rows,
                               int64_t pitch, uint32_t *outcome);

#endif
