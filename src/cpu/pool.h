/* The process's thread pool. It sleeps when idle, serves several callers at once and starts afresh
 * in a forked child. */
#ifndef LWI_POOL_H
#define LWI_POOL_H

#include "core/context.h"

#include <sched.h>

/* `worker` is below the `workers` given to lwi_parallel and no two running tasks share one, so it
 * can index scratch memory. */
typedef void lwi_task(void *shared, int64_t task, int worker);

/* Runs tasks 0 to task_count - 1 on the caller's thread and up to workers - 1 others.
 *
 * Tasks are claimed in increasing order and a claimed task always runs, so a task may wait for an
 * earlier one, but never for a later one: the caller may be the only thread that turns up. After
 * lw_cancel no more are claimed, and the status is LW_ERROR_CANCELLED if any were left. */
lw_status lwi_parallel(lw_context *context, int workers, int64_t task_count, lwi_task *task,
                       void *shared);

/* How many threads `work` deserves, if each should get at least `work_per_thread`. */
static inline int lwi_workers(const lw_context *context, int64_t work, int64_t work_per_thread) {
    return (int)lwi_max(1, lwi_min(context->threads, work / work_per_thread));
}

/* One turn of a loop that waits for another thread; `turns` starts at 0. It soon gives the CPU
 * away, in case that thread needs it. */
static inline void lwi_wait_turn(int *turns) {
    enum { TURNS_BEFORE_YIELDING = 256 };
    if (*turns < TURNS_BEFORE_YIELDING) {
        ++*turns;
#if defined(__x86_64__)
        __builtin_ia32_pause();
#endif
    } else {
        (void)sched_yield();
    }
}

#endif
