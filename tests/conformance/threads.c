/* Cancellation, fork and several callers. A hang ends at ctest's time limit. */
#include "draw.h"
#include "lanewise/reduce.h"
#include "lanewise/sort.h"
#include "ledger.h"

#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static void cancel_beforehand(trial *t) {
    lw_context *context = t->on->context;
    lw_cancel(context);
    REQUIRE_FAILURE(LW_ERROR_CANCELLED, "cancelled", t->operation->call(t, context));
    trial_check_failed(t, false);
    trial_run(t, context);
}

static void cancel_before(const session *on) {
    for_every_operation(on, PLAIN, 1, 100, cancel_beforehand);
}

/* The allocator cancels, so that it happens inside the call whatever the timing. */
static void cancel_inside(const session *on) {
    const int64_t count = 3000000;
    trial *t = trial_new(on, "a sort cancelled as it allocates");
    array *keys = add_input(t, "keys", LW_U32, count);
    const array *sorted = add_output(t, "sorted", LW_U32, count);
    draw_bytes(t, keys);
    trial_place(t);
    ledger book;
    const lw_context_options options = ledger_open(&book, on);
    lw_context *context = NULL;
    REQUIRE_OK(lw_context_create(&options, &context));
    book.cancels = context;
    REQUIRE_FAILURE(LW_ERROR_CANCELLED, "cancelled",
                    lw_argsort(context, LW_U32, keys->memory, count, LW_U32, sorted->memory, NULL));
    trial_check_failed(t, true);
    book.cancels = NULL;
    REQUIRE_OK(lw_argsort(context, LW_U32, keys->memory, count, LW_U32, sorted->memory, NULL));
    ledger_close(&book, context);
    trial_free(t);
}

static lw_context *volatile interrupted;

static void on_alarm(int signal) {
    lw_cancel(interrupted);
}

/* Calls repeat until a signal's handler cancels one, at whatever point it has reached. */
static void cancel_at_random(trial *t) {
    interrupted = t->on->context;
    ualarm(1 + (useconds_t)random_below(&t->data, 1000), 0);
    lw_status status = LW_OK;
    while (status == LW_OK) {
        status = t->operation->call(t, t->on->context);
    }
    REQUIRE_FAILURE(LW_ERROR_CANCELLED, "cancelled", status);
    trial_check_failed(t, true);
    trial_reset(t);
    trial_run(t, t->on->context);
}

static void cancel_from_signal(const session *on) {
    struct sigaction before;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART},
              &before);
    for_every_operation(on, PLAIN, 2, parallel_count(on), cancel_at_random);
    sigaction(SIGALRM, &before, NULL);
}

static bool sums_rightly(lw_context *context, const uint32_t *naturals, uint32_t count) {
    uint32_t sum = 0;
    return lw_reduce(context, LW_SUM, LW_U32, naturals, lw_whole(count), &sum, NULL) == LW_OK &&
           sum == (uint32_t)((uint64_t)count * (count - 1) / 2);
}

static void sum_after_fork(const session *on) {
    enum { COUNT = 1 << 22, FORKS = 3, SECONDS_TO_HANG = 120 };
    uint32_t *naturals = allocate(COUNT * sizeof *naturals);
    for (uint32_t i = 0; i < COUNT; i++) {
        naturals[i] = i;
    }
    for (int i = 0; i < FORKS; i++) {
        assert_true(sums_rightly(on->context, naturals, COUNT));
        const pid_t child = fork();
        if (child == 0) {
            alarm(SECONDS_TO_HANG);
            _exit(sums_rightly(on->context, naturals, COUNT) ? EXIT_SUCCESS : EXIT_FAILURE);
        }
        int status = -1;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
    free(naturals);
}

typedef struct caller {
    pthread_t thread;
    trial *t;
    lw_context *context;
    lw_status status;
} caller;

static void *call_repeatedly(void *argument) {
    caller *self = argument;
    for (int i = 0; i < 3 && self->status == LW_OK; i++) {
        self->status = self->t->operation->call(self->t, self->context);
    }
    return NULL;
}

/* One thread for each operation, all at once. */
static void several_callers(const session *on) {
    enum { MOST_CALLERS = 256 };
    caller callers[MOST_CALLERS] = {0};
    int count = 0;
    for (; count < MOST_CALLERS && operations[count] != NULL; count++) {
        callers[count].t = trial_draw(on, operations[count], PLAIN, count, parallel_count(on));
        REQUIRE_OK(lw_context_create(&on->options, &callers[count].context));
    }
    for (caller *next = callers; next < callers + count; next++) {
        assert_int_equal(pthread_create(&next->thread, NULL, call_repeatedly, next), 0);
    }
    for (caller *next = callers; next < callers + count; next++) {
        pthread_join(next->thread, NULL);
    }
    for (caller *next = callers; next < callers + count; next++) {
        trial_check(next->t, next->context, next->status);
        trial_free(next->t);
        lw_context_destroy(next->context);
    }
}

static void *fail_elsewhere(void *unused) {
    (void)lw_gpu_count(NULL);
    return NULL;
}

static void message_per_thread(const session *on) {
    const lw_status status = lw_synchronize(NULL);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, fail_elsewhere, NULL), 0);
    pthread_join(thread, NULL);
    REQUIRE_FAILURE(LW_ERROR_ARGUMENT, "context", status);
}

const test thread_tests[] = {{"threads.cancel_before", cancel_before, EACH_BACK_END},
                             {"threads.cancel_inside", cancel_inside, CPU},
                             {"threads.cancel_from_signal", cancel_from_signal, THREADED},
                             {"threads.several_callers", several_callers, EACH_BACK_END},
                             {"threads.message_per_thread", message_per_thread, THREADED},
                             {"known.reduce_after_fork", sum_after_fork, THREADED},
                             {0}};
