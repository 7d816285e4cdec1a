#include "progress.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { BAR_WIDTH = 30, TICK_NANOSECONDS = 250000000, NANOSECONDS = 1000000000 };

static lwi_progress counters;
static const char *_Atomic stage;
static bool running;
static pthread_t painter;
static sem_t stop;

static bool stopped_within_a_tick(void) {
    struct timespec deadline;
    (void)clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + TICK_NANOSECONDS) / NANOSECONDS;
    deadline.tv_nsec = (deadline.tv_nsec + TICK_NANOSECONDS) % NANOSECONDS;
    return sem_timedwait(&stop, &deadline) == 0;
}

static void *paint(void *unused) {
    static const char full[BAR_WIDTH + 1] = "##############################";
    bool painted = false;
    for (; !stopped_within_a_tick(); painted = true) {
        const int64_t total = counters.total;
        const int filled = (int)(counters.done * BAR_WIDTH / lwi_max(total, 1));
        if (total > 0) {
            (void)fprintf(stderr, "\r%s [%-*.*s]\033[K", stage, BAR_WIDTH, filled, full);
        } else {
            (void)fprintf(stderr, "\r%s\033[K", stage);
        }
    }
    (void)fputs(painted ? "\r\033[K" : "", stderr);
    return unused;
}

lwi_progress *cli_begin_stage(const char *name) {
    counters.total = 0;
    counters.done = 0;
    stage = name;
    if (!running && isatty(STDERR_FILENO)) {
        running = sem_init(&stop, 0, 0) == 0 && pthread_create(&painter, NULL, paint, NULL) == 0;
    }
    return &counters;
}

void cli_end_progress(void) {
    if (running) {
        (void)sem_post(&stop);
        (void)pthread_join(painter, NULL);
        running = false;
    }
}
