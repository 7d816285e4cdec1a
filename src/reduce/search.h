/* Finding where a group's minimum or maximum is, once its value is known and the group is in the
 * cache. -0.0 matches +0.0, and NaN matches NaN. */
#ifndef LWI_SEARCH_H
#define LWI_SEARCH_H

#include "reduce/fold.h"

/* Both give the place of the first or the last match. Only an empty group has none, and gives -1.
 */
typedef struct lwi_search {
    int64_t (*run)(const char *input, int64_t count, const char *end, lwi_value wanted, bool last);
    /* Long segments count as empty, as they do in a fold. */
    void (*batch)(const lwi_batch *batch, const char *wanted, bool last, int64_t *places);
} lwi_search;

const lwi_search *LWI_CPU(lwi_choose_search)(lw_type type);

#endif
