/* Sorting by several columns, merging sorted arrays, and searching one.
 *
 * Keys have the order that lanewise/sort.h describes: NaN goes last in both directions, -0.0 equals
 * +0.0, and every bit pattern survives. None of these calls works in place. */
#ifndef LANEWISE_MERGE_H
#define LANEWISE_MERGE_H

#include "sort.h"

#ifdef __cplusplus
extern "C" {
#endif

#define LW_MAX_SORT_COLUMNS 16

typedef struct lw_sort_column {
    lw_type type;
    bool descending;
    const void *keys;
    void *sorted; /* receives the keys in their rows' order; NULL if they are not wanted */
} lw_sort_column;

/* Sorts `count` rows by the first of 1 to LW_MAX_SORT_COLUMNS columns, rows that tie there by the
 * second, and so on. Rows that tie in all keep their order. A value of `value_size` bytes, up to
 * LW_MAX_VALUE_SIZE and at any alignment, moves with each row; 0 means that there are none. The
 * list of columns is on the host. */
LW_API lw_status lw_sort_columns(lw_context *context, const lw_sort_column *columns,
                                 int column_count, size_t value_size, const void *values,
                                 int64_t count, void *sorted_values);

/* indices[i] is the input position of the row that sorts to place i; `index_type` is as for
 * lw_argsort. Columns with a `sorted` array get that too. */
LW_API lw_status lw_argsort_columns(lw_context *context, const lw_sort_column *columns,
                                    int column_count, int64_t count, lw_type index_type,
                                    void *indices);

typedef struct lw_merge_options {
    size_t size;
    bool descending; /* the order of both inputs and of the result; default false */
} lw_merge_options;

LW_API void lw_merge_options_init(lw_merge_options *options);

/* Merges two sorted arrays into a_count + b_count elements. Among equal keys, those of `a` come
 * first. An input that is not sorted gives LW_ERROR_DATA. */
LW_API lw_status lw_merge(lw_context *context, lw_type type, const void *a, int64_t a_count,
                          const void *b, int64_t b_count, void *merged,
                          const lw_merge_options *options);

/* Moves a value of 1 to LW_MAX_VALUE_SIZE bytes, at any alignment, with each key. */
LW_API lw_status lw_merge_pairs(lw_context *context, lw_type type, size_t value_size, const void *a,
                                const void *a_values, int64_t a_count, const void *b,
                                const void *b_values, int64_t b_count, void *merged,
                                void *merged_values, const lw_merge_options *options);

typedef struct lw_search_options {
    size_t size;
    bool descending; /* the order of `sorted`; default false */
    bool right;      /* a query goes after the keys that equal it; default false, before them */
} lw_search_options;

LW_API void lw_search_options_init(lw_search_options *options);

/* indices[i] is the place, 0 to sorted_count, where queries[i] could be inserted with the order
 * kept. `index_type` is a 32 or 64-bit integer type that holds sorted_count. The order of `sorted`
 * is not checked, since that would cost more than most searches; if it is wrong, the places are
 * meaningless but still in range. */
LW_API lw_status lw_search_sorted(lw_context *context, lw_type type, const void *sorted,
                                  int64_t sorted_count, const void *queries, int64_t count,
                                  lw_type index_type, void *indices,
                                  const lw_search_options *options);

#ifdef __cplusplus
}
#endif
#endif
