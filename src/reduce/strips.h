/* One thread's work on a strip of neighbouring columns, on the CPU. */
#ifndef LWI_REDUCE_STRIPS_H
#define LWI_REDUCE_STRIPS_H

#include "core/call.h"
#include "cpu/operators.h"

/* Rows are taken a few at a time, so that a core has that many streams to fetch. */
enum { LWI_STRIP_BYTES = 4096, LWI_STRIP_ROWS = 8 };

typedef struct lwi_strip {
    const char *first;
    int64_t rows;
    int64_t pitch; /* in bytes, and negative for rows that are taken from the last */
    int64_t bytes; /* of a row */
} lwi_strip;

/* Both kernels take up to LWI_STRIP_ROWS rows. */

/* Combines `start` with each column. */
typedef void lwi_fold_strip(uint64_t flip, const lwi_strip *strip, lwi_value start, char *results);

/* Wherever a row beats `best`, it replaces it, and its number replaces the lane of `numbers`. The
 * first row has `number`. `best` holds flipped elements, and both have room for whole vectors. */
typedef void lwi_beat_strip(uint64_t flip, const lwi_strip *strip, int number, char *best,
                            char *numbers);

lwi_fold_strip *LWI_CPU(lwi_choose_strip_fold)(lw_op op, lw_type type);
lwi_beat_strip *LWI_CPU(lwi_choose_strip_beat)(lw_type type);

#endif
