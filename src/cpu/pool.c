#include "cpu/pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Waking a thread costs tens of microseconds, so one that runs dry looks for more work this long
 * before it sleeps. That bridges the phases of one call but not the gap between audio frames. */
enum { LINGER_NANOSECONDS = 60000 };

/* A caller that finds every batch in use works alone. */
enum { BATCHES = 32 };

/* One call of lwi_parallel. Helpers come and go without a lock, which would make them queue: each
 * takes a seat with one addition, and the caller waits for as many as it finds seated when it
 * closes. A helper that is late takes no seat, or one in the batch's next use. */
typedef struct batch {
    _Alignas(LWI_ALIGNMENT) atomic_uint_fast64_t seats; /* above TAKEN_BITS, how many there are */
    lw_context *context;
    lwi_task *task;
    void *shared;
    int64_t task_count;
    _Alignas(LWI_ALIGNMENT) atomic_int_fast64_t next_task;
    _Alignas(LWI_ALIGNMENT) atomic_uint left; /* helpers that have finished */
    atomic_uint asleep;                       /* the caller */
} batch;

enum { TAKEN_BITS = 48 };

static struct {
    _Alignas(LWI_ALIGNMENT) atomic_uint open; /* a bit for each batch that takes more helpers */
    atomic_int callers_cpu;                   /* the latest caller's */
    atomic_bool crowded;                      /* the helpers and a caller outnumber the CPUs */
    _Alignas(LWI_ALIGNMENT) atomic_uint used; /* and for each that has a caller */
    atomic_uint asleep;
    atomic_int threads; /* changed under the lock */
    pthread_mutex_t lock;
    batch batches[BATCHES];
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int64_t nanoseconds(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Waits for a word to change. It may also return early. Yielding is only for a crowded pool: any
 * other program's thread, such as OpenBLAS's idle one, would keep the CPU for milliseconds. */
static void await_change(atomic_uint *word, unsigned seen, atomic_uint *sleepers) {
    const int64_t deadline = nanoseconds() + LINGER_NANOSECONDS;
    for (int turns = 0; atomic_load_explicit(word, memory_order_relaxed) == seen;
         lwi_wait_turn(&turns)) {
        turns = atomic_load_explicit(&pool.crowded, memory_order_relaxed) ? turns : 0;
        if (nanoseconds() > deadline) {
            atomic_fetch_add(sleepers, 1);
            (void)syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
            atomic_fetch_sub(sleepers, 1);
            return;
        }
    }
}

/* Call it after changing the word. */
static void wake(atomic_uint *word, atomic_uint *sleepers, int most) {
    if (atomic_load(sleepers) != 0) {
        (void)syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, most, NULL, NULL, 0);
    }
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

static unsigned bit_of(const batch *work) {
    return 1U << (work - pool.batches);
}

static void stop_offering(const batch *work) {
    if ((atomic_load_explicit(&pool.open, memory_order_relaxed) & bit_of(work)) != 0) {
        atomic_fetch_and(&pool.open, ~bit_of(work));
    }
}

static int64_t seats_in(uint64_t seats) {
    return (int64_t)(seats >> TAKEN_BITS);
}

static int64_t taken_in(uint64_t seats) {
    return (int64_t)(seats & (((uint64_t)1 << TAKEN_BITS) - 1));
}

/* Returns whether there was a seat. */
static bool join(batch *work) {
    const uint64_t seats = atomic_fetch_add(&work->seats, 1);
    const int64_t worker = taken_in(seats);
    if (worker >= seats_in(seats)) {
        return false;
    }
    if (worker + 1 == seats_in(seats)) {
        stop_offering(work);
    }
    run_tasks(work, (int)worker);
    stop_offering(work);
    atomic_fetch_add(&work->left, 1);
    wake(&work->left, &work->asleep, 1);
    return true;
}

/* The kernel may wake a helper on its caller's CPU and leave it there, above all while another
 * library's idle threads spin on the rest. The two would then only take turns. */
static void leave_callers_cpu(void) {
    const int cpu = atomic_load_explicit(&pool.callers_cpu, memory_order_relaxed);
    cpu_set_t allowed;
    if (cpu < 0 || sched_getcpu() != cpu || atomic_load(&pool.crowded) ||
        sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
        return;
    }
    cpu_set_t others = allowed;
    CPU_CLR(cpu, &others);
    if (sched_setaffinity(0, sizeof others, &others) == 0) {
        (void)sched_setaffinity(0, sizeof allowed, &allowed);
    }
}

static void *help(void *unused) {
    for (int turns = 0;;) {
        const unsigned open = atomic_load(&pool.open);
        if (open == 0) {
            await_change(&pool.open, 0, &pool.asleep);
            leave_callers_cpu();
        } else if (join(&pool.batches[__builtin_ctz(open)])) {
            turns = 0;
        } else {
            lwi_wait_turn(&turns);
        }
    }
    return unused;
}

static void lock_pool(void) {
    pthread_mutex_lock(&pool.lock);
}

static void unlock_pool(void) {
    pthread_mutex_unlock(&pool.lock);
}

/* Only the forking thread exists in the child, and it holds the lock. */
static void restart_in_child(void) {
    for (batch *work = pool.batches; work < pool.batches + BATCHES; work++) {
        atomic_store(&work->seats, 0);
        atomic_store(&work->asleep, 0);
    }
    atomic_store(&pool.open, 0);
    atomic_store(&pool.used, 0);
    atomic_store(&pool.asleep, 0);
    atomic_store(&pool.threads, 0);
    unlock_pool();
}

static void watch_forks(void) {
    (void)pthread_atfork(lock_pool, unlock_pool, restart_in_child);
}

/* A thread that cannot be started only makes the call slower. Ours block signals, so that the
 * program's handlers run on its own threads. A blocked fault would kill it without its handler. */
static void start_threads(int wanted) {
    static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    sigset_t blocked;
    sigset_t callers;
    sigfillset(&blocked);
    for (int i = 0; i < LWI_COUNT_OF(faults); i++) {
        sigdelset(&blocked, faults[i]);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, &callers);
    pthread_t thread;
    cpu_set_t allowed;
    lock_pool();
    pool.crowded = sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
                   CPU_COUNT(&allowed) <= lwi_max(wanted, pool.threads);
    while (pool.threads < wanted && pthread_create(&thread, NULL, help, NULL) == 0) {
        pthread_detach(thread);
        pool.threads++;
    }
    unlock_pool();
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
}

/* NULL if all are in use. */
static batch *take_batch(void) {
    for (unsigned used = atomic_load(&pool.used); ~used != 0;) {
        const int first = __builtin_ctz(~used);
        if (atomic_compare_exchange_weak(&pool.used, &used, used | 1U << first)) {
            return &pool.batches[first];
        }
    }
    return NULL;
}

static void offer(batch *work, int workers) {
    atomic_store_explicit(&work->next_task, 0, memory_order_relaxed);
    atomic_store_explicit(&work->left, 0, memory_order_relaxed);
    atomic_store_explicit(&pool.callers_cpu, sched_getcpu(), memory_order_relaxed);
    /* The bit comes first, because a helper that is late may fill the last seat and clear it. */
    atomic_fetch_or(&pool.open, bit_of(work));
    atomic_store(&work->seats, (uint64_t)workers << TAKEN_BITS | 1);
    wake(&pool.open, &pool.asleep, workers - 1);
}

static void await_helpers(batch *work) {
    stop_offering(work);
    const uint64_t seats = atomic_exchange(&work->seats, 0);
    const int64_t helpers = lwi_min(taken_in(seats), seats_in(seats)) - 1;
    for (unsigned left = 0; (left = atomic_load(&work->left)) != helpers;) {
        await_change(&work->left, left, &work->asleep);
    }
}

lw_status lwi_parallel(lw_context *context, int workers, int64_t task_count, lwi_task *task,
                       void *shared) {
    workers = (int)lwi_min(workers, task_count);
    if (workers - 1 > atomic_load_explicit(&pool.threads, memory_order_relaxed)) {
        start_threads(workers - 1);
    }
    batch *work = workers > 1 ? take_batch() : NULL;
    if (work == NULL) {
        for (int64_t index = 0; index < task_count; index++) {
            LWI_TRY(lwi_check_cancelled(context));
            task(shared, index, 0);
        }
        return LW_OK;
    }
    work->context = context;
    work->task = task;
    work->shared = shared;
    work->task_count = task_count;
    offer(work, workers);
    run_tasks(work, 0);
    await_helpers(work);
    const bool unfinished = atomic_load(&work->next_task) < task_count;
    atomic_fetch_and(&pool.used, ~bit_of(work));
    return unfinished ? lwi_check_cancelled(context) : LW_OK;
}
