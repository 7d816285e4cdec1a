/* The jobs of the suffix array and of the Burrows-Wheeler transforms. */
#ifndef LWI_TEXT_H
#define LWI_TEXT_H

#include "core/call.h"

LWI_BEGIN_C

enum { LWI_BYTE_VALUES = 256 };

typedef struct lwi_suffix_job {
    const uint8_t *text;
    int64_t count;
    lw_type index_type;
    void *suffixes;
} lwi_suffix_job;

/* In both transforms the back end checks the offsets, and blocks may be empty. */
typedef struct lwi_bwt_job {
    const uint8_t *input;
    lw_shape shape;
    uint8_t *output;
    int64_t *indices;
} lwi_bwt_job;

typedef struct lwi_unbwt_job {
    const uint8_t *input;
    lw_shape shape;
    const int64_t *indices;
    uint8_t *output;
} lwi_unbwt_job;

lwi_backend lwi_suffix_array_host, lwi_suffix_array_cuda;
lwi_backend lwi_bwt_host, lwi_bwt_cuda;
lwi_backend lwi_unbwt_host, lwi_unbwt_cuda;

/* The scratch bytes that serve lwi_bwt_block for any length up to `longest`. */
size_t lwi_bwt_block_scratch(int64_t longest);

/* Transforms one block of under 2^30 bytes on the calling thread, and returns its index. `scratch`
 * is uninitialised and aligned to LWI_ALIGNMENT. `output` may be `input`, and neither needs any
 * padding. The context gives only the instruction set, so any number of threads may share it. */
int64_t lwi_bwt_block(const lw_context *context, const uint8_t *input, int64_t length,
                      uint8_t *output, void *scratch);

LWI_END_C
#endif
