/* Steps on the CPU: a task for each run of items. */
#include "core/portable.h"
#include "cpu/pool.h"
#include "mpi/items.h"

enum { ITEMS_PER_TASK = 1 << 12, ITEMS_PER_THREAD = 1 << 14 };

static void do_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const lwi_mpi_job job = *(const lwi_mpi_job *)shared; /* a copy, which no store can alias */
    const int64_t end = lwi_min(job.items, (task + 1) * ITEMS_PER_TASK);
    for (int64_t item = task * ITEMS_PER_TASK; item < end; item++) {
        lwi_do_mpi_item(&job, job.step, item);
    }
}

lw_status lwi_mpi_step_host(lw_context *context, const void *untyped) {
    lwi_mpi_job job = *(const lwi_mpi_job *)untyped;
    return lwi_parallel(context, lwi_workers(context, job.items, ITEMS_PER_THREAD),
                        lwi_divide_up(job.items, ITEMS_PER_TASK), do_task, &job);
}

lw_status lwi_run_mpi_step(lw_context *context, const lwi_mpi_job *job) {
    return lwi_run(context, LWI_SCALAR_BACKENDS(lwi_mpi_step), job, NULL, 0);
}
