/* Checks of scalar arguments for public entry points. lwi_run checks the context and arrays. */
#ifndef LWI_CHECK_H
#define LWI_CHECK_H

#include "core/types.h"

lw_status lwi_check_pointer(const char *name, const void *pointer);
lw_status lwi_check_range(const char *name, int64_t value, int64_t lowest, int64_t highest);
lw_status lwi_check_count(const char *name, int64_t count);
lw_status lwi_check_item_size(const char *name, size_t size);
lw_status lwi_check_type(lw_type type);
lw_status lwi_check_index_type(lw_type type);
/* The type is an index type, and can number `count` things. */
lw_status lwi_check_indices(lw_type type, int64_t count);
lw_status lwi_check_op(lw_op op);
lw_status lwi_check_shape(lw_shape shape);
lw_status lwi_check_shape_or_columns(const lw_shape *shape);

/* Replaces the defaults in `options` with the caller's, if there are any. Both start with their
 * size. */
lw_status lwi_take_options(void *options, const void *given);

#endif
