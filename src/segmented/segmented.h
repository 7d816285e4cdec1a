#ifndef LWI_SEGMENTED_H
#define LWI_SEGMENTED_H

#include "sort/sort.h"

LWI_BEGIN_C

typedef struct lwi_segmented_job {
    lwi_sort_job sort; /* its count is the shape's extent */
    lw_shape shape;
} lwi_segmented_job;

/* The back ends give their scratch memory back, so other back ends may call them repeatedly. */
LWI_DECLARE_BACKENDS(lwi_segmented_sort);

/* The plain sort of the `count` items from `begin`. */
static inline lwi_sort_job lwi_part_of(lwi_sort_job sort, size_t key_size, int64_t begin,
                                       int64_t count) {
    const size_t key_bytes = (size_t)begin * key_size;
    const size_t value_bytes = (size_t)begin * sort.value_size;
    sort.count = count;
    sort.keys = (const char *)sort.keys + key_bytes;
    sort.sorted_keys = sort.sorted_keys != NULL ? (char *)sort.sorted_keys + key_bytes : NULL;
    sort.values = sort.values != NULL ? (const char *)sort.values + value_bytes : NULL;
    sort.sorted_values = sort.value_size != 0 ? (char *)sort.sorted_values + value_bytes : NULL;
    return sort;
}

LWI_END_C
#endif
