/* Step 4 of host_suffixes.h on several threads.
 *
 * A bucket is divided into sections by its suffixes' second bytes, and one bucket induces all of a
 * section. So once the pairs of bytes are counted, buckets can be scanned at the same time, each as
 * far as the earlier ones have filled it. There are three sweeps. The valleys go to the ends of
 * sections, every falling suffix induces its predecessor at the front of one, and the rising
 * suffixes fill the rest from the back.
 *
 * A task scans a bucket or a share of one. A share that is filled is counted, which lets it pass
 * the edges on to the next before it deals. The last share, or the first that needs its own
 * suffixes to fill it, scans all the rest of the bucket once the earlier tasks have finished. */
#include "text/host_runs.h"

enum {
    TASKS_PER_WORKER = 32,
    SHORTEST_TASK = 4096,
    LONGEST_TASK = 32768,
    MOST_WORKERS = 32,
    MOST_OPEN = 32,          /* tasks, from the first unfinished one on */
    RECORDS = 2 * MOST_OPEN, /* so that an open task can still read that of any other */
    TALLIES = 4
};

typedef enum sweep_kind { VALLEYS, FALLING, RISING } sweep_kind;

/* What a task tells the later ones. */
typedef struct record {
    _Alignas(LWI_ALIGNMENT) int64_t finished; /* its number once it has; accessed atomically */
    int64_t filled;                           /* how far its bucket then is */
    _Alignas(LWI_ALIGNMENT) int64_t passed;   /* likewise, once the rest is set */
    bool goes_on;                             /* it leaves the next share to its own task */
    char *edges[LWI_BYTE_VALUES];
} record;

typedef struct sweep {
    const lwi_suffix_sort *sort;
    int workers;
    int64_t longest; /* of the shares */
    sweep_kind kind;
    int64_t first_tasks[LWI_BYTE_VALUES + 1]; /* of the buckets, in the sweep's order */
    lwi_sections sections;
    _Alignas(LWI_ALIGNMENT) int64_t first_open; /* task; accessed atomically */
    record records[RECORDS];
    char stages[]; /* a share for each worker */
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
    const int64_t middle = all->sections.starts[byte + 1][byte];
    const int64_t end = sort->starts[byte + 1];
    const int64_t valleys = sort->valley_starts[byte + 1] - sort->valley_starts[byte];
    return all->kind == VALLEYS   ? (span){end - valleys, end, LWI_BYTE_VALUES, true, false}
           : all->kind == FALLING ? (span){sort->starts[byte], middle, 0, false, false}
                                  : (span){middle, end, byte + 1, true, false};
}

/* Where the sweep of one bucket starts to fill another. */
static int64_t first_edge(const sweep *all, int source, int target) {
    const int rises = all->kind == RISING || target < source;
    return all->sections.starts[source + rises + (all->kind != FALLING)][target];
}

typedef struct share {
    induction work;
    sweep *all;
    int64_t task;
    int64_t first_task; /* of the bucket */
    int byte;
    span rest; /* of the bucket, from this share on */
    span part;
    bool is_last;
    bool leads; /* all earlier tasks had finished, when it last looked */
} share;

static record *record_of(sweep *all, int64_t task) {
    return &all->records[task % RECORDS];
}

static int64_t first_open(const sweep *all) {
    return __atomic_load_n(&all->first_open, __ATOMIC_SEQ_CST);
}

static void open_share(sweep *all, int64_t task, share *own) {
    const int byte = byte_of(all, task);
    const int64_t *tasks = &all->first_tasks[in_turn(all, byte)];
    const span whole = swept_span(all, byte);
    const int64_t each = lwi_divide_up(length_of(whole), tasks[1] - tasks[0]);
    const span rest = within(whole, (task - tasks[0]) * each, INT64_MAX);
    *own = (share){.work = {.sort = all->sort, .whole_text = -1},
                   .all = all,
                   .task = task,
                   .first_task = tasks[0],
                   .byte = byte,
                   .rest = rest,
                   .part = within(rest, 0, each),
                   .is_last = task + 1 == tasks[1]};
    for (int turns = 0; task - first_open(all) >= MOST_OPEN;) {
        lwi_wait_turn(&turns);
    }
}

/* Whoever finishes the first open task moves on past all that have finished. */
static void close_share(const share *own, int64_t filled) {
    sweep *all = own->all;
    record_of(all, own->task)->filled = filled;
    __atomic_store_n(&record_of(all, own->task)->finished, own->task, __ATOMIC_SEQ_CST);
    for (int64_t first = first_open(all);
         __atomic_load_n(&record_of(all, first)->finished, __ATOMIC_SEQ_CST) == first;) {
        if (__atomic_compare_exchange_n(&all->first_open, &first, first + 1, false,
                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
            first++;
        }
    }
}

/* How many of a share's places the finished tasks have filled. */
static int64_t length_ready(share *own) {
    sweep *all = own->all;
    const int64_t first = first_open(all);
    own->leads = first == own->task;
    if (all->kind == VALLEYS) {
        return length_of(own->part);
    }
    return length_until(own->part, first > own->first_task
                                       ? record_of(all, first - 1)->filled
                                       : first_edge(all, byte_of(all, first), own->byte));
}

/* Fetches what is ready, and returns that part. All shares but the last wait until they are filled,
 * or only they can fill the rest. */
static span fetch_ready(share *own) {
    int64_t done = 0;
    for (int turns = 0;; lwi_wait_turn(&turns)) {
        const int64_t ready = length_ready(own);
        if (ready > done) {
            fetch(&own->work, within(own->part, done, ready - done));
            done = ready;
            turns = 0;
        }
        if (own->is_last || own->leads || done == length_of(own->part)) {
            return within(own->part, 0, done);
        }
    }
}

/* A part that is dealt to buckets of its own. Dealing straight to the true ones would have
 * neighbouring tasks pass cache lines to and fro. */
typedef struct stage {
    int32_t moves[LWI_BYTE_VALUES]; /* of the edges, in bytes */
    char *firsts[LWI_BYTE_VALUES];
} stage;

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

static void fill_stage(const induction *work, span part, char *room, stage *staged) {
    count_moves(work, part, staged->moves);
    char *edges[LWI_BYTE_VALUES];
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        staged->firsts[byte] = room;
        room += part.backward ? -staged->moves[byte] : staged->moves[byte];
        edges[byte] = part.backward ? room : staged->firsts[byte];
    }
    for (int64_t skipped = 0; skipped < length_of(part); skipped += TILE) {
        spread(work, within(part, skipped, TILE), edges);
    }
}

/* The edges have already moved. */
static void empty_stage(const induction *work, const stage *staged) {
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        const int32_t move = staged->moves[byte];
        if (move != 0) {
            memcpy(work->edges[byte] - lwi_max(0, move), staged->firsts[byte],
                   (size_t)lwi_max(move, -move));
        }
    }
}

/* Sets the edges to where they are after the stage. False if an earlier task takes this share. */
static bool receive_edges(share *own, const stage *staged) {
    char **edges = own->work.edges;
    if (own->task == own->first_task) {
        for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
            edges[byte] = address_of(own->work.sort, first_edge(own->all, own->byte, byte)) +
                          staged->moves[byte];
        }
        return true;
    }
    const record *given = record_of(own->all, own->task - 1);
    for (int turns = 0; __atomic_load_n(&given->passed, __ATOMIC_ACQUIRE) != own->task - 1;) {
        lwi_wait_turn(&turns);
    }
    for (int byte = 0; given->goes_on && byte < LWI_BYTE_VALUES; byte++) {
        edges[byte] = given->edges[byte] + staged->moves[byte];
    }
    return given->goes_on;
}

static void pass_edges(const share *own, bool goes_on) {
    record *told = record_of(own->all, own->task);
    told->goes_on = goes_on;
    if (goes_on) {
        memcpy(told->edges, own->work.edges, sizeof told->edges);
    }
    __atomic_store_n(&told->passed, own->task, __ATOMIC_RELEASE);
}

/* Scans the bucket from `done` on, behind the earlier tasks and then behind itself. */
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
    scan_growing(&own->work, own->rest, own->byte, done);
}

static void sweep_task(void *shared, int64_t task, int worker) {
    sweep *all = shared;
    share own;
    stage staged;
    open_share(all, task, &own);
    const span ready = fetch_ready(&own);
    fill_stage(&own.work, ready, all->stages + worker * all->longest * all->sort->index_size,
               &staged);
    const bool is_own = receive_edges(&own, &staged);
    const bool is_whole = is_own && length_of(ready) == length_of(own.part);
    pass_edges(&own, is_whole && !own.is_last);
    if (is_own) {
        empty_stage(&own.work, &staged);
    }
    if (is_own && !is_whole) {
        scan_rest(&own, length_of(ready));
    }
    const int64_t start = own.part.backward ? own.part.end : own.part.begin;
    close_share(&own, is_whole ? edge_place(&own.work, own.byte) : start);
}

static lw_status run_sweep(sweep *all, sweep_kind kind) {
    all->kind = kind;
    all->first_open = 0;
    all->first_tasks[0] = 0;
    for (int turn = 0; turn < LWI_BYTE_VALUES; turn++) {
        const int64_t length = length_of(swept_span(all, in_turn(all, turn)));
        all->first_tasks[turn + 1] = all->first_tasks[turn] + lwi_divide_up(length, all->longest);
    }
    for (record *each = all->records; each < all->records + RECORDS; each++) {
        each->finished = -1;
        each->passed = -1;
    }
    return lwi_parallel(all->sort->context, all->workers, all->first_tasks[LWI_BYTE_VALUES],
                        sweep_task, all);
}

static lw_status run_sweeps(const lwi_suffix_sort *sort) {
    const int workers = (int)lwi_min(sort->workers, MOST_WORKERS);
    const int64_t longest =
        lwi_min(LONGEST_TASK, lwi_max(SHORTEST_TASK, sort->count / workers / TASKS_PER_WORKER));
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(
        sort->context, sizeof(sweep) + (size_t)(workers * longest * sort->index_size), &memory));
    sweep *all = memory;
    all->sort = sort;
    all->workers = workers;
    all->longest = longest;
    LWI_TRY(LWI_CPU(lwi_find_sections)(sort, &all->sections));
    const int64_t last = sort->count - 1;
    lwi_set_index(sort->suffixes, sort->index_size, sort->starts[sort->text[last]], last);
    LWI_TRY(run_sweep(all, VALLEYS));
    LWI_TRY(run_sweep(all, FALLING));
    return run_sweep(all, RISING);
}

lw_status LWI_CPU(lwi_induce_together)(const lwi_suffix_sort *sort) {
    const int scratch_used = sort->context->host_scratch.used;
    const lw_status status = run_sweeps(sort);
    sort->context->host_scratch.used = scratch_used;
    return status;
}
