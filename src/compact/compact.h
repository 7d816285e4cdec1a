#ifndef LWI_COMPACT_H
#define LWI_COMPACT_H

#include "core/call.h"

LWI_BEGIN_C

typedef struct lwi_compact_job {
    lw_type type;
    const void *input;
    const uint8_t *flags; /* NULL keeps the elements that are not zero */
    int64_t count;
    void *output;
    int64_t capacity; /* at most `count`; keeping more is LWI_OUTPUT_FULL */
    int64_t *kept;
} lwi_compact_job;

typedef struct lwi_count_nonzero_job {
    lw_type type;
    const void *input;
    int64_t count;
    int64_t *kept;
} lwi_count_nonzero_job;

LWI_DECLARE_BACKENDS(lwi_compact);
LWI_DECLARE_BACKENDS(lwi_count_nonzero);

/* The CUDA back end, which also takes 32-bit flags for a job that has none of its own. */
lw_status lwi_compact_by_words(lw_context *context, const lwi_compact_job *job,
                               const uint32_t *flag_words);

#ifdef LWI_ISA
/* Of `count` elements with a bit each in `marks`, copies the first `wanted` whose bits are set. */
void LWI_CPU(lwi_move_marked)(int size, const void *input, int64_t count, const uint64_t *marks,
                              void *output, int64_t wanted);
#endif

LWI_END_C
#endif
