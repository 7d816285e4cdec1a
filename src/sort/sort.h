#ifndef LWI_SORT_H
#define LWI_SORT_H

#include "core/call.h"
#include "lanewise/sort.h"
#include "sort/key_order.h"

LWI_BEGIN_C

/* Keys alone: value_size is 0. Pairs: every array is given. Argsort: `values` and `sorted_keys` are
 * NULL, and the values are the keys' positions, of 4 or 8 bytes. */
typedef struct lwi_sort_job {
    lw_type type;
    lwi_key_order order;
    int64_t count;
    const void *keys;
    void *sorted_keys; /* may be `keys` */
    size_t value_size;
    const void *values;
    void *sorted_values; /* may be `values` */
} lwi_sort_job;

LWI_DECLARE_BACKENDS(lwi_sort);

/* Checks the type and the options, which may be NULL. */
lw_status lwi_choose_order(lw_type type, const lw_sort_options *options, lwi_key_order *order);

LWI_END_C
#endif
