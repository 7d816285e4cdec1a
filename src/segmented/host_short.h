/* Sorting short groups on the CPU, one in each lane of a vector. */
#ifndef LWI_SEGMENTED_HOST_SHORT_H
#define LWI_SEGMENTED_HOST_SHORT_H

#include "cpu/simd_sort.h"
#include "segmented/segmented.h"

enum { LWI_SHORT_CLASSES = 5, LWI_SHORTEST_CLASS = 8 };
enum { LWI_LONGEST_SHORT = LWI_SHORTEST_CLASS << (LWI_SHORT_CLASSES - 1) };

/* Groups that are not empty. */
typedef struct lwi_short_batch {
    int count;
    bool uneven; /* the last such batch was, so it is worth looking for a tail */
    int lengths[LWI_WORD_LANES];
    int64_t begins[LWI_WORD_LANES];
} lwi_short_batch;

/* `rows` is the length of a class that holds all the groups. Returns a bit for each group that it
 * left untouched, because its keys lie too close together. */
unsigned LWI_CPU(lwi_sort_short)(const lwi_segmented_job *job, lwi_short_batch *batch, int rows);

/* A faster way for keys without values, and for those of 1 or 2 bytes. It writes no values, but
 * leaves the cell that each came from in the low LWI_SHORT_CELL_BITS of `words`, which has
 * LWI_LONGEST_SHORT rows. Returns false for other keys, a bit range, NaN or -0.0. */
enum { LWI_SHORT_CELL_BITS = 16 };
bool LWI_CPU(lwi_sort_short_keys)(const lwi_sort_job *sort, const lwi_short_batch *batch, int rows,
                                  lwi_u32s *words);

#endif
