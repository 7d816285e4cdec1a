/* Searching by lists of every candidate, which are counted, written and then sorted. */
#ifndef LWI_KNN_LISTS_H
#define LWI_KNN_LISTS_H

#include "knn/index.h"

/* Writes the number of each query's neighbours to `search.offsets`. */
lw_status lwi_count_lists(lw_context *context, const lw_knn_index *index, lwi_knn_search search);

/* Turns `length` counts into length + 1 offsets, and fetches the last. */
lw_status lwi_add_up_lists(lw_context *context, int64_t *counts, int64_t length, int64_t *total);

/* Sets the search's sums and members, `total` of them in scratch memory, in the order of results.
 */
lw_status lwi_write_lists(lw_context *context, const lw_knn_index *index, int64_t total,
                          lwi_knn_search *search);

/* LWI_NEAREST for a method with few candidates, in time that is not quadratic in k. It waits. */
lw_status lwi_nearest_by_lists(lw_context *context, const lw_knn_index *index,
                               const lwi_knn_search *search);

#endif
