#include "knn/shares.h"

#include "core/call.h"

#include <stdatomic.h>

typedef struct share {
    _Alignas(LWI_ALIGNMENT) atomic_int_fast64_t next;
    int64_t end;
    atomic_bool taken;
} share;

typedef struct sharing {
    const lw_context *context;
    lwi_task *task;
    void *shared;
    share *shares;
    int workers;
} sharing;

/* It runs once for each share, so one is always free. */
static void work_on_shares(void *untyped, int64_t turn, int seat) {
    (void)turn;
    (void)seat;
    static _Thread_local int usual;
    const sharing *of = untyped;
    int worker = usual % of->workers;
    while (atomic_exchange_explicit(&of->shares[worker].taken, true, memory_order_relaxed)) {
        worker = (worker + 1) % of->workers;
    }
    usual = worker;
    for (int i = 0; i < of->workers; i++) {
        share *some = &of->shares[(worker + i) % of->workers];
        while (atomic_load_explicit(&some->next, memory_order_relaxed) < some->end &&
               !lwi_cancel_pending(of->context)) {
            const int64_t task = atomic_fetch_add_explicit(&some->next, 1, memory_order_relaxed);
            if (task < some->end) {
                of->task(of->shared, task, worker);
            }
        }
    }
}

lw_status lwi_parallel_in_shares(lw_context *context, int workers, int64_t task_count,
                                 lwi_task *task, void *shared) {
    workers = (int)lwi_min(workers, task_count);
    if (workers <= 1) {
        return lwi_parallel(context, 1, task_count, task, shared);
    }
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(context, (size_t)workers * sizeof(share), &memory));
    sharing all = {context, task, shared, memory, workers};
    for (int i = 0; i < workers; i++) {
        atomic_init(&all.shares[i].next, task_count * i / workers);
        all.shares[i].end = task_count * (i + 1) / workers;
        atomic_init(&all.shares[i].taken, false);
    }
    LWI_TRY(lwi_parallel(context, workers, workers, work_on_shares, &all));
    return lwi_check_cancelled(context);
}
