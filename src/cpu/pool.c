#include "cpu/pool.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

/* Waking a thread costs tens of microseconds, so one that runs dry looks for more work this long
 * before it sleeps. That bridges the phases of one call but not the gap between audio frames. */
enum { LINGER_NANOSECONDS = 60000 };

/* One call of lwi_parallel. It lives on the caller's stack until its helpers have left. */
typedef struct batch {
    lw_context *context;
    lwi_task *task;
    void *shared;
    int64_t task_count;
    int workers;
    int joined;         /* workers so far, the caller included; under the lock */
    atomic_int helping; /* helpers still inside; changed under the lock */
    struct batch *next;
    _Alignas(LWI_ALIGNMENT) atomic_int_fast64_t next_task;
} batch;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t work_posted;
    pthread_cond_t helper_left;
    batch *open;         /* batches that take more helpers */
    atomic_int any_open; /* open != NULL, for reading without the lock */
    int threads;
    int sleeping;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .work_posted = PTHREAD_COND_INITIALIZER,
          .helper_left = PTHREAD_COND_INITIALIZER};

static int64_t nanoseconds(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Waits a short while for *word to equal `wanted`, and says whether it does. */
static bool linger(atomic_int *word, int wanted) {
    const int64_t deadline = nanoseconds() + LINGER_NANOSECONDS;
    int turns = 0;
    while (atomic_load_explicit(word, memory_order_acquire) != wanted) {
        if (nanoseconds() > deadline) {
            return false;
        }
        lwi_wait_turn(&turns);
    }
    return true;
}

/* The lock is held only briefly, so trying for it is cheaper than sleeping on it. */
static void lock_pool(void) {
    enum { TRIES = 128 };
    for (int turns = 0; turns < TRIES; lwi_wait_turn(&turns)) {
        if (pthread_mutex_trylock(&pool.lock) == 0) {
            return;
        }
    }
    pthread_mutex_lock(&pool.lock);
}

static void unlock_pool(void) {
    pthread_mutex_unlock(&pool.lock);
}

static void run_tasks(batch *work, int worker) {
    while (!lwi_cancel_pending(work->context)) {
        const int64_t task = atomic_fetch_add_explicit(&work->next_task, 1, memory_order_relaxed);
        if (task >= work->task_count) {
            return;
        }
        work->task(work->shared, task, worker);
    }
}

static void close_batch(const batch *work) {
    for (batch **link = &pool.open; *link != NULL; link = &(*link)->next) {
        if (*link == work) {
            *link = work->next;
            break;
        }
    }
    atomic_store_explicit(&pool.any_open, pool.open != NULL, memory_order_relaxed);
}

/* Returns with the lock held and a batch open. */
static void await_batch(void) {
    for (;;) {
        const bool seen = linger(&pool.any_open, 1);
        lock_pool();
        if (pool.open == NULL && !seen) {
            pool.sleeping++;
            pthread_cond_wait(&pool.work_posted, &pool.lock);
            pool.sleeping--;
        }
        if (pool.open != NULL) {
            return;
        }
        unlock_pool();
    }
}

static void *help(void *unused) {
    for (;;) {
        await_batch();
        batch *work = pool.open;
        const int worker = work->joined++;
        if (work->joined == work->workers) {
            close_batch(work);
        }
        atomic_fetch_add_explicit(&work->helping, 1, memory_order_relaxed);
        unlock_pool();

        run_tasks(work, worker);

        lock_pool();
        close_batch(work);
        if (atomic_fetch_sub_explicit(&work->helping, 1, memory_order_release) == 1) {
            pthread_cond_broadcast(&pool.helper_left);
        }
        unlock_pool();
    }
    return unused;
}

/* Only the forking thread exists in the child, and it holds the lock. */
static void restart_in_child(void) {
    pthread_cond_init(&pool.work_posted, NULL);
    pthread_cond_init(&pool.helper_left, NULL);
    pool.open = NULL;
    atomic_store(&pool.any_open, 0);
    pool.threads = 0;
    pool.sleeping = 0;
    unlock_pool();
}

static void watch_forks(void) {
    (void)pthread_atfork(lock_pool, unlock_pool, restart_in_child);
}

/* A thread that cannot be started only makes the call slower. Ours block signals, so that the
 * program's handlers run on its own threads. A blocked fault would kill it without its handler. */
static void start_threads(int wanted) {
    static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV};
    sigset_t blocked;
    sigset_t callers;
    sigfillset(&blocked);
    for (int i = 0; i < LWI_COUNT_OF(faults); i++) {
        sigdelset(&blocked, faults[i]);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, &callers);
    pthread_t thread;
    while (pool.threads < wanted && pthread_create(&thread, NULL, help, NULL) == 0) {
        pthread_detach(thread);
        pool.threads++;
    }
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
}

static void post(batch *work) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    const int helpers = work->workers - 1;
    lock_pool();
    if (pool.threads < helpers) {
        start_threads(helpers);
    }
    work->next = pool.open;
    pool.open = work;
    atomic_store_explicit(&pool.any_open, 1, memory_order_relaxed);
    const int sleeping = pool.sleeping;
    unlock_pool();
    if (helpers >= sleeping) {
        pthread_cond_broadcast(&pool.work_posted);
        return;
    }
    for (int woken = 0; woken < helpers; woken++) {
        pthread_cond_signal(&pool.work_posted);
    }
}

static void await_helpers(batch *work) {
    lock_pool();
    close_batch(work);
    unlock_pool();
    if (linger(&work->helping, 0)) {
        return;
    }
    lock_pool();
    while (atomic_load_explicit(&work->helping, memory_order_acquire) != 0) {
        pthread_cond_wait(&pool.helper_left, &pool.lock);
    }
    unlock_pool();
}

lw_status lwi_parallel(lw_context *context, int workers, int64_t task_count, lwi_task *task,
                       void *shared) {
    workers = (int)lwi_min(workers, task_count);
    if (workers <= 1) {
        for (int64_t index = 0; index < task_count; index++) {
            LWI_TRY(lwi_check_cancelled(context));
            task(shared, index, 0);
        }
        return LW_OK;
    }
    batch work = {.context = context,
                  .task = task,
                  .shared = shared,
                  .task_count = task_count,
                  .workers = workers,
                  .joined = 1};
    post(&work);
    run_tasks(&work, 0);
    await_helpers(&work);
    return atomic_load(&work.next_task) < task_count ? lwi_check_cancelled(context) : LW_OK;
}
