/* Steps on the CPU: a task for each run of items. They use no vectors, but gain much from the
 * rounding instructions that the baseline lacks. */
#include "particles/steps.h"

#include "cpu/pool.h"
#include "cpu/simd.h"

static const struct {
    int64_t items_per_task;
    int64_t items_per_thread;
} tuning = {2048, 8192};

LWI_SHAPED void do_items(const lwi_particle_job *shared, int64_t task, int width) {
    const lwi_particle_job job = *shared; /* a copy, which no store can alias */
    const int64_t end = lwi_min(job.items, (task + 1) * tuning.items_per_task);
    for (int64_t item = task * tuning.items_per_task; item < end; item++) {
        lwi_do_item(&job, job.step, item, width);
    }
}

static void do_task(void *job, int64_t task, int worker) {
    (void)worker;
    if (LWI_CPU(LWI_HAS_WIDE) && lwi_width_of(job) == LWI_WIDE) {
        do_items(job, task, LWI_WIDE);
    } else {
        do_items(job, task, LWI_NARROW);
    }
}

lw_status LWI_CPU(lwi_run_particle_step)(lw_context *context, const void *untyped) {
    const lwi_particle_job *job = untyped;
    if (!LWI_CPU(LWI_HAS_WIDE) && lwi_width_of(job) == LWI_WIDE) {
        return lwi_run_particle_step_baseline(context, job);
    }
    return lwi_parallel(context, lwi_workers(context, job->items, tuning.items_per_thread),
                        lwi_divide_up(job->items, tuning.items_per_task), do_task, (void *)job);
}
