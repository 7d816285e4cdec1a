/* Step 4 of host_suffixes.h on several threads.
 *
 * A bucket is divided into sections by its suffixes' second bytes, and one bucket induces all of a
 * section. So once the pairs of bytes are counted, buckets can be scanned at the same time, each as
 * far as the earlier ones have filled it. There are three sweeps. The valleys go to the ends of
 * sections, every falling suffix induces its predecessor at the front of one, and the rising
 * suffixes fill the rest from the back.
 *
 * A task scans a bucket or a part of one, and tasks finish in order. Within a bucket, each counts
 * what it will deal and so passes the edges on early. */
#include "text/host_spans.h"

enum {
    TASKS_PER_WORKER = 64,
    SHORTEST_TASK = 2048,
    LONGEST_TASK = 16384,
    MOST_WORKERS = 32,
    HANDOVERS = MOST_WORKERS + 1, /* the newest task passes to one more */
    TALLIES = 4
};

typedef enum sweep_kind { VALLEYS, FALLING, RISING } sweep_kind;

typedef struct handover {
    _Alignas(LWI_ALIGNMENT) int64_t task; /* whom the edges are for; accessed atomically */
    _Alignas(LWI_ALIGNMENT) char *edges[LWI_BYTE_VALUES];
} handover;

typedef struct sweep {
    const lwi_suffix_sort *sort;
    const lwi_sections *sections;
    sweep_kind kind;
    int64_t first_tasks[LWI_BYTE_VALUES + 1]; /* of the buckets, in the sweep's order */
    /* Accessed atomically: how many tasks have finished, and the last one's edge in its bucket. */
    _Alignas(LWI_ALIGNMENT) int64_t finished;
    int64_t filled;
    handover handovers[HANDOVERS];
} sweep;

/* The byte whose bucket has a turn, and also the reverse. */
static int in_turn(const sweep *all, int turn) {
    return all->kind == RISING ? LWI_BYTE_VALUES - 1 - turn : turn;
}

static int byte_of(const sweep *all, int64_t task) {
    int turn = 0;
    for (int step = LWI_BYTE_VALUES / 2; step > 0; step /= 2) {
        turn += all->first_tasks[turn + step] <= task ? step : 0;
    }
    return in_turn(all, turn);
}

static span swept_span(const sweep *all, int byte) {
    const lwi_suffix_sort *sort = all->sort;
    const int64_t middle = all->sections->starts[byte + 1][byte];
    const int64_t end = sort->starts[byte + 1];
    const int64_t valleys = sort->valley_starts[byte + 1] - sort->valley_starts[byte];
    return all->kind == VALLEYS   ? (span){end - valleys, end, LWI_BYTE_VALUES, true, false}
           : all->kind == FALLING ? (span){sort->starts[byte], middle, 0, false, false}
                                  : (span){middle, end, byte + 1, true, false};
}

/* Where the sweep of one bucket starts to fill another. */
static int64_t first_edge(const sweep *all, int source, int target) {
    const int rises = all->kind == RISING || target < source;
    return all->sections->starts[source + rises + (all->kind != FALLING)][target];
}

/* A task's share of a bucket. */
typedef struct share {
    induction work;
    sweep *all;
    int64_t task;
    int64_t first_task; /* of the bucket */
    int byte;
    span part;
    bool leads; /* all earlier tasks had finished, when it last looked */
} share;

/* How many of a share's places the finished tasks have filled. */
static int64_t length_ready(share *own) {
    const sweep *all = own->all;
    const int64_t finished = __atomic_load_n(&all->finished, __ATOMIC_ACQUIRE);
    own->leads = finished == own->task;
    if (all->kind == VALLEYS) {
        return length_of(own->part);
    }
    return length_until(own->part, finished > own->first_task
                                       ? __atomic_load_n(&all->filled, __ATOMIC_ACQUIRE)
                                       : first_edge(all, byte_of(all, finished), own->byte));
}

static void receive_edges(share *own) {
    if (own->task == own->first_task) {
        for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
            own->work.edges[byte] =
                address_of(own->work.sort, first_edge(own->all, own->byte, byte));
        }
        return;
    }
    const handover *given = &own->all->handovers[own->task % HANDOVERS];
    for (int turns = 0; __atomic_load_n(&given->task, __ATOMIC_ACQUIRE) != own->task;) {
        lwi_wait_turn(&turns);
    }
    memcpy(own->work.edges, given->edges, sizeof given->edges);
}

/* `moves` are the bytes by which the edges have yet to move. */
static void pass_edges(const share *own, const int32_t *moves) {
    handover *next = &own->all->handovers[(own->task + 1) % HANDOVERS];
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        next->edges[byte] = own->work.edges[byte] + moves[byte];
    }
    __atomic_store_n(&next->task, own->task + 1, __ATOMIC_RELEASE);
}

static void count_moves(const induction *work, span part, int32_t *moves) {
    const uint8_t *before = work->sort->before;
    int32_t tallies[TALLIES][LWI_BYTE_VALUES] = {0};
    int64_t i = part.begin;
    for (; i + TALLIES <= part.end; i += TALLIES) {
        for (int turn = 0; turn < TALLIES; turn++) {
            tallies[turn][before[i + turn]]++;
        }
    }
    for (; i < part.end; i++) {
        tallies[0][before[i]]++;
    }
    if (work->whole_text >= 0) {
        tallies[0][before[work->whole_text]]--;
    }
    const int step = part.backward ? -work->sort->index_size : work->sort->index_size;
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        const int32_t all =
            tallies[0][byte] + tallies[1][byte] + tallies[2][byte] + tallies[3][byte];
        moves[byte] = (byte < part.limit) == part.backward ? all * step : 0;
    }
}

/* Fetches what is ready. If it is `patient`, that goes on until the rest depends on the share
 * itself. Returns the length fetched. */
static int64_t fetch_ready(share *own, bool patient) {
    int64_t done = 0;
    for (int turns = 0;;) {
        const int64_t ready = length_ready(own);
        fetch(&own->work, within(own->part, done, ready - done));
        turns = ready > done ? 0 : turns;
        done = ready;
        if (!patient || own->leads || done == length_of(own->part)) {
            return done;
        }
        lwi_wait_turn(&turns);
    }
}

/* Scans from `done` on, behind the earlier tasks and then behind itself. */
static void scan_rest(share *own, int64_t done) {
    for (int turns = 0; !own->leads;) {
        const int64_t ready = length_ready(own);
        if (ready == done) {
            lwi_wait_turn(&turns);
            continue;
        }
        scan(&own->work, within(own->part, done, ready - done));
        done = ready;
        turns = 0;
    }
    scan_growing(&own->work, within(own->part, done, INT64_MAX), own->byte);
}

static void sweep_task(void *shared, int64_t task, int worker) {
    (void)worker;
    sweep *all = shared;
    share own = {.work = {all->sort, -1, {0}}, .all = all, .task = task};
    own.byte = byte_of(all, task);
    own.first_task = all->first_tasks[in_turn(all, own.byte)];
    const int64_t tasks = all->first_tasks[in_turn(all, own.byte) + 1] - own.first_task;
    const span whole = swept_span(all, own.byte);
    const int64_t each = lwi_divide_up(length_of(whole), tasks);
    own.part = within(whole, lwi_min((task - own.first_task) * each, length_of(whole)), each);
    const bool passes = task + 1 < own.first_task + tasks;

    span ahead = within(own.part, 0, tasks > 1 ? fetch_ready(&own, passes) : 0);
    const bool passes_early = passes && length_of(ahead) == length_of(own.part);
    int32_t moves[LWI_BYTE_VALUES] = {0};
    if (passes_early) {
        count_moves(&own.work, ahead, moves);
    }
    ahead.fetched = true;
    receive_edges(&own);
    if (passes_early) {
        pass_edges(&own, moves);
    }
    scan(&own.work, ahead);
    scan_rest(&own, length_of(ahead));
    if (passes && !passes_early) {
        pass_edges(&own, moves);
    }
    __atomic_store_n(&all->filled, edge_place(&own.work, own.byte), __ATOMIC_RELEASE);
    __atomic_store_n(&all->finished, task + 1, __ATOMIC_RELEASE);
}

static lw_status run_sweep(sweep *all, sweep_kind kind) {
    const lwi_suffix_sort *sort = all->sort;
    const int workers = (int)lwi_min(sort->workers, MOST_WORKERS);
    const int64_t longest =
        lwi_min(LONGEST_TASK, lwi_max(SHORTEST_TASK, sort->count / workers / TASKS_PER_WORKER));
    all->kind = kind;
    all->finished = 0;
    all->first_tasks[0] = 0;
    for (int turn = 0; turn < LWI_BYTE_VALUES; turn++) {
        const int64_t length = length_of(swept_span(all, in_turn(all, turn)));
        all->first_tasks[turn + 1] = all->first_tasks[turn] + lwi_divide_up(length, longest);
    }
    for (int i = 0; i < HANDOVERS; i++) {
        all->handovers[i].task = 0;
    }
    return lwi_parallel(sort->context, workers, all->first_tasks[LWI_BYTE_VALUES], sweep_task, all);
}

static lw_status run_sweeps(const lwi_suffix_sort *sort, lwi_sections *sections) {
    LWI_TRY(LWI_CPU(lwi_find_sections)(sort, sections));
    const int64_t last = sort->count - 1;
    lwi_set_index(sort->suffixes, sort->index_size, sort->starts[sort->text[last]], last);
    sweep all;
    all.sort = sort;
    all.sections = sections;
    LWI_TRY(run_sweep(&all, VALLEYS));
    LWI_TRY(run_sweep(&all, FALLING));
    return run_sweep(&all, RISING);
}

lw_status LWI_CPU(lwi_induce_together)(const lwi_suffix_sort *sort) {
    const int scratch_used = sort->context->host_scratch.used;
    void *sections = NULL;
    LWI_TRY(lwi_host_scratch(sort->context, sizeof(lwi_sections), &sections));
    const lw_status status = run_sweeps(sort, sections);
    sort->context->host_scratch.used = scratch_used;
    return status;
}
