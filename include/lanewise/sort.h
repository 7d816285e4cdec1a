/* Sorting by numeric keys.
 *
 * Every sort is stable, ascending or descending: equal keys keep their input order. NaN goes last
 * in both directions, -0.0 equals +0.0, and every bit pattern survives. The result is the same on
 * every device. Bits that do not vary cost no passes, so there is no need to give a bit range for
 * speed. */
#ifndef LANEWISE_SORT_H
#define LANEWISE_SORT_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

#define LW_MAX_VALUE_SIZE 16

typedef struct lw_sort_options {
    size_t size;
    bool descending; /* default false */
    /* Integer keys are compared by bits begin_bit up to end_bit alone, as an unsigned number, or as
     * a signed one if the range includes a signed type's top bit. Floats take no range. */
    int begin_bit; /* default 0 */
    int end_bit;   /* default -1, the key's width */
} lw_sort_options;

LW_API void lw_sort_options_init(lw_sort_options *options);

/* `sorted` may be `keys`. */
LW_API lw_status lw_sort(lw_context *context, lw_type type, const void *keys, int64_t count,
                         void *sorted, const lw_sort_options *options);

/* Moves a value of 1 to LW_MAX_VALUE_SIZE bytes, at any alignment, with each key. Either output may
 * be its own input. */
LW_API lw_status lw_sort_pairs(lw_context *context, lw_type type, const void *keys,
                               size_t value_size, const void *values, int64_t count,
                               void *sorted_keys, void *sorted_values,
                               const lw_sort_options *options);

/* indices[i] is the input position of the key that sorts to place i. `index_type` is LW_I32,
 * LW_U32, LW_I64 or LW_U64, and must hold count - 1. */
LW_API lw_status lw_argsort(lw_context *context, lw_type type, const void *keys, int64_t count,
                            lw_type index_type, void *indices, const lw_sort_options *options);

#ifdef __cplusplus
}
#endif
#endif
