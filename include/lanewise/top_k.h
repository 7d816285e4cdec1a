/* The k smallest or largest keys of each row. */
#ifndef LANEWISE_TOP_K_H
#define LANEWISE_TOP_K_H

#include "sort.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Gives the first k keys of each row in the order of lw_sort with the same options, and their
 * positions in the row. So `descending` asks for the largest, ties go to the lowest index, and a
 * NaN is chosen last. `shape` comes from lw_whole or lw_rows, and k is at most its length. Each
 * output has k elements for each row, with no gaps, or is NULL. */
LW_API lw_status lw_top_k(lw_context *context, lw_type type, const void *keys, lw_shape shape,
                          int64_t k, void *top_keys, int64_t *indices,
                          const lw_sort_options *options);

#ifdef __cplusplus
}
#endif
#endif
