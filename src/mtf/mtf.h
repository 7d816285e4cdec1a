/* Both devices cut a sequence into chunks, sum up what each chunk does to the list, and compose
 * those summaries to get the list at which each chunk starts. */
#ifndef LWI_MTF_H
#define LWI_MTF_H

#include "core/call.h"

LWI_BEGIN_C

enum { LWI_MTF_SYMBOLS = 256 };

typedef struct lwi_mtf_job {
    bool inverse;
    const uint8_t *input;
    int64_t count;
    uint8_t *output;
} lwi_mtf_job;

/* Sequences that are transformed apart, with every array on the GPU. */
typedef struct lwi_mtf_batch {
    bool inverse;
    const uint8_t *input;
    uint8_t *output; /* laid out as the input, which it may be */
    int64_t sequences;
    int64_t longest; /* no sequence is longer */
    /* Sequence s starts at starts[s], or without that array at s * pitch. */
    const int64_t *starts;
    int64_t pitch;
    /* Its length is lengths[s], or without that array starts[s + 1] - starts[s], or without either
     * `longest`. */
    const int32_t *lengths;
    /* NULL for 0, 1, ..., 255, or each sequence's first list. A list may be padded with anything
     * after the symbols in use. */
    const uint8_t *lists;
} lwi_mtf_batch;

/* Queues the work, for a CUDA back end. It takes one scratch block and gives it back. */
lw_status lwi_mtf_batch_cuda(lw_context *context, const lwi_mtf_batch *batch);

LWI_DECLARE_BACKENDS(lwi_mtf);

LWI_END_C
#endif
