/* Sorting each row or segment of an array on its own, in the order that sort.h defines.
 *
 * Outputs are laid out like the input. Output between rows is left as it was, and elements before
 * the first segment or after the last keep their places. After bad offsets the outputs are
 * undefined, except that an array being sorted in place is unchanged. */
#ifndef LANEWISE_SEGMENTED_SORT_H
#define LANEWISE_SEGMENTED_SORT_H

#include "sort.h"

#ifdef __cplusplus
extern "C" {
#endif

/* `sorted` may be `keys`. */
LW_API lw_status lw_segmented_sort(lw_context *context, lw_type type, const void *keys,
                                   lw_shape shape, void *sorted, const lw_sort_options *options);

/* Moves a value of 1 to LW_MAX_VALUE_SIZE bytes, at any alignment, with each key. Either output may
 * be its own input. */
LW_API lw_status lw_segmented_sort_pairs(lw_context *context, lw_type type, const void *keys,
                                         size_t value_size, const void *values, lw_shape shape,
                                         void *sorted_keys, void *sorted_values,
                                         const lw_sort_options *options);

/* Each index is the position of the key that sorts to its place: in its row for rows, and in the
 * whole array for segments. `index_type` is a 32 or 64-bit integer type that holds them all. */
LW_API lw_status lw_segmented_argsort(lw_context *context, lw_type type, const void *keys,
                                      lw_shape shape, lw_type index_type, void *indices,
                                      const lw_sort_options *options);

#ifdef __cplusplus
}
#endif
#endif
