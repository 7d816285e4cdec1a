/* Steps on the CPU: a task for each run of items. */
#include "knn/steps.h"

#include "core/portable.h"
#include "cpu/pool.h"

enum { ITEMS_PER_TASK = 1 << 14 };

typedef struct step_work {
    const lwi_knn_step_job *job;
    bool failed; /* accessed atomically */
} step_work;

static void do_task(void *shared, int64_t task, int worker) {
    (void)worker;
    step_work *work = shared;
    const int64_t end = lwi_min(work->job->items, (task + 1) * ITEMS_PER_TASK);
    for (int64_t item = task * ITEMS_PER_TASK; item < end; item++) {
        if (!lwi_knn_do_item(work->job, item)) {
            __atomic_store_n(&work->failed, true, __ATOMIC_RELAXED);
        }
    }
}

lw_status lwi_knn_step_host(lw_context *context, const void *untyped) {
    const lwi_knn_step_job *job = untyped;
    step_work work = {job, false};
    LWI_TRY(lwi_parallel(context, lwi_workers(context, job->items, ITEMS_PER_TASK),
                         lwi_divide_up(job->items, ITEMS_PER_TASK), do_task, &work));
    for (int64_t item = 0; work.failed; item++) {
        if (!lwi_knn_do_item(job, item)) {
            return lwi_bad_data(LWI_BAD_INDEX, item / job->metric.dimensions);
        }
    }
    return LW_OK;
}

lw_status lwi_knn_run_step(lw_context *context, const lwi_knn_step_job *job) {
    return lwi_run(context, LWI_SCALAR_BACKENDS(lwi_knn_step), job, NULL, 0);
}
