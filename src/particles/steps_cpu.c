/* Steps on the CPU: a task for each run of items. They use no vectors, but gain much from the
 * rounding instructions that the baseline lacks. */
#include "particles/steps.h"

#include "cpu/pool.h"
#include "cpu/simd.h"

/* Over three dimensions the search dwarfs the steps, so those are compiled once. */
enum { HAS_WIDE_baseline = 1, HAS_WIDE_avx2 = 0, HAS_WIDE_avx512 = 0 };

static const struct {
    int64_t work_per_task; /* in items, or in images where an item makes many */
    int64_t work_per_thread;
    int64_t work_per_lattice;
} tuning = {2048, 8192, 16};

typedef struct step_work {
    const lwi_particle_job *job;
    int64_t items_per_task;
} step_work;

LWI_SHAPED void do_items(const step_work *work, lwi_particle_step step, int64_t task, int width) {
    const lwi_particle_job job = *work->job; /* a copy, which no store can alias */
    const int64_t end = lwi_min(job.items, (task + 1) * work->items_per_task);
    for (int64_t item = task * work->items_per_task; item < end; item++) {
        lwi_do_item(&job, step, item, width);
    }
}

/* Placing gets a tight loop of its own, so that many of its cache misses overlap. */
static void do_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const step_work *work = shared;
    const lwi_particle_step step = work->job->step;
    if (LWI_CPU(HAS_WIDE) && lwi_width_of(work->job) == LWI_WIDE) {
        do_items(work, step, task, LWI_WIDE);
    } else if (step == LWI_PLACE_IMAGES) {
        do_items(work, LWI_PLACE_IMAGES, task, LWI_NARROW);
    } else {
        do_items(work, step, task, LWI_NARROW);
    }
}

lw_status LWI_CPU(lwi_run_particle_step)(lw_context *context, const void *untyped) {
    const lwi_particle_job *job = untyped;
    if (!LWI_CPU(HAS_WIDE) && lwi_width_of(job) == LWI_WIDE) {
        return lwi_run_particle_step_baseline(context, job);
    }
    const int64_t weight = job->step == LWI_PREPARE_LATTICES ? tuning.work_per_lattice
                           : job->step == LWI_MAKE_IMAGES
                               ? lwi_divide_up(job->images, lwi_max(1, job->items))
                               : 1;
    step_work work = {job, lwi_divide_up(tuning.work_per_task, lwi_max(1, weight))};
    return lwi_parallel(context, lwi_workers(context, job->items * weight, tuning.work_per_thread),
                        lwi_divide_up(job->items, work.items_per_task), do_task, &work);
}
