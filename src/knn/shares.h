/* Tasks whose threads keep to the same data, so that little of it moves between their caches. */
#ifndef LWI_KNN_SHARES_H
#define LWI_KNN_SHARES_H

#include "cpu/pool.h"

/* As lwi_parallel, but tasks come in any order. Each worker starts on a share of neighbouring ones,
 * and then helps with the other shares. A thread is the same worker as last time, if it can be. */
lw_status lwi_parallel_in_shares(lw_context *context, int workers, int64_t task_count,
                                 lwi_task *task, void *shared);

#endif
