/* The ranks start as a copy of the links. A walk replaces each with its piece and its place in that
 * piece, so a node costs one cache miss, and a thread keeps many walks going to overlap those. A
 * piece that outgrows the bits for its places goes on as a new one. */
#include "cpu/pool.h"
#include "cpu/simd.h"
#include "listrank/listrank.h"

#include <stdatomic.h>

enum {
    SHIFT = 8, /* a splitter for this many bits of nodes, which also hold a place */
    PIECE_NODES = 1 << SHIFT,
    WALKS = 24,
    TASK_NODES = 1 << 16,
    NODES_PER_THREAD = 1 << 15,
    CACHED_NODES = 1 << 14, /* up to here, following the list is quicker */
    RUNS_PER_CLAIM = 16,
    TAIL = -1,
    BROKEN = -2,
};

typedef struct piece {
    int64_t next;   /* or TAIL or BROKEN */
    int64_t number; /* its nodes, and later its first rank */
} piece;

typedef struct list_work {
    lw_context *context;
    const lwi_list_job *job;
    bool wide;
    void *ranks;
    piece *pieces; /* one for each run's splitter, and then the continuations */
    int64_t runs;
    int64_t capacity;
    _Atomic int64_t pieces_used;
    _Atomic int64_t runs_claimed;
} list_work;

/* Words are read as signed, so that a walked node is negative. Walks meet only in a broken list. */
LWI_INLINE int64_t load_word(bool wide, const void *words, int64_t at) {
    return wide ? __atomic_load_n((const int64_t *)words + at, __ATOMIC_RELAXED)
                : __atomic_load_n((const int32_t *)words + at, __ATOMIC_RELAXED);
}

LWI_INLINE void store_word(bool wide, void *words, int64_t at, int64_t word) {
    if (wide) {
        __atomic_store_n((int64_t *)words + at, word, __ATOMIC_RELAXED);
    } else {
        __atomic_store_n((int32_t *)words + at, (int32_t)word, __ATOMIC_RELAXED);
    }
}

/* One more than a link: 0 for the tail, and above the count for a bad one. */
LWI_INLINE uint64_t link_plus_one(bool wide, const void *next, int64_t node) {
    return wide ? ((const uint64_t *)next)[node] + 1 : ((const uint32_t *)next)[node] + 1;
}

static lw_status report_broken(const list_work *work) {
    const lwi_list_job *job = work->job;
    for (int64_t node = 0; node < job->count; node++) {
        if (link_plus_one(work->wide, job->next, node) > (uint64_t)job->count) {
            return lwi_bad_data(LWI_BAD_LINK, node);
        }
    }
    return lwi_bad_data(LWI_BROKEN_LIST, job->head);
}

/* A path that reaches the tail never repeats a node, so one of `count` nodes has them all. */
static lw_status follow_list(const list_work *work) {
    const lwi_list_job job = *work->job;
    const bool wide = work->wide;
    void *ranks = work->ranks;
    uint64_t node = (uint64_t)job.head;
    int64_t rank = 0;
    while (rank < job.count && node < (uint64_t)job.count) {
        const int64_t pause = lwi_min(job.count, rank + TASK_NODES);
        for (; rank < pause && node < (uint64_t)job.count; rank++) {
            store_word(wide, ranks, (int64_t)node, rank);
            node = link_plus_one(wide, job.next, (int64_t)node) - 1;
        }
        LWI_TRY(lwi_check_cancelled(work->context));
    }
    return rank == job.count && node == UINT64_MAX ? LW_OK : report_broken(work);
}

static void copy_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const list_work *work = shared;
    const int64_t size = work->wide ? 8 : 4;
    const int64_t begin = task * TASK_NODES * size;
    memcpy((char *)work->ranks + begin, (const char *)work->job->next + begin,
           (size_t)lwi_min(TASK_NODES * size, work->job->count * size - begin));
}

typedef struct walk {
    int64_t node;
    int64_t place; /* its piece times PIECE_NODES, plus the nodes that it has passed there */
} walk;

typedef struct claim {
    int64_t run;
    int64_t end;
} claim;

/* Starts a walk at the next splitter, if there is one. */
static bool start_walk(list_work *work, claim *own, walk *started) {
    if (own->run == own->end) {
        own->run = atomic_fetch_add(&work->runs_claimed, RUNS_PER_CLAIM);
        own->end = own->run + RUNS_PER_CLAIM;
    }
    if (own->run >= work->runs || lwi_cancel_pending(work->context)) {
        return false;
    }
    *started =
        (walk){lwi_splitter(own->run, SHIFT, work->job->count, work->job->head), own->run << SHIFT};
    own->run++;
    return true;
}

/* Records the piece of a walk that has just passed a node with this link. Returns whether the walk
 * goes on, in a new piece. */
static bool end_piece(list_work *work, walk *ending, int64_t link) {
    const lwi_list_job *job = work->job;
    piece *ended = &work->pieces[ending->place >> SHIFT];
    ended->number = ending->place % PIECE_NODES + 1;
    if ((uint64_t)link >= (uint64_t)job->count) {
        ended->next = link == TAIL ? TAIL : BROKEN;
        return false;
    }
    if (link == lwi_splitter(link >> SHIFT, SHIFT, job->count, job->head)) {
        ended->next = link >> SHIFT;
        return false;
    }
    const int64_t fresh = atomic_fetch_add(&work->pieces_used, 1);
    ended->next = fresh < work->capacity ? fresh : BROKEN;
    *ending = (walk){link, fresh << SHIFT};
    return fresh < work->capacity;
}

/* A walked node holds BROKEN minus its place. */
LWI_INLINE void walk_pieces(list_work *work, bool wide) {
    const int64_t count = work->job->count;
    const int64_t head = work->job->head;
    void *words = work->ranks;
    claim own = {0, 0};
    walk walks[WALKS];
    int going = 0;
    while (going < WALKS && start_walk(work, &own, &walks[going])) {
        going++;
    }
    while (going > 0) {
        for (walk *next = walks; next < walks + going; next++) {
            const int64_t link = load_word(wide, words, next->node);
            store_word(wide, words, next->node, BROKEN - next->place);
            if ((uint64_t)link < (uint64_t)count && ((next->place + 1) & (PIECE_NODES - 1)) != 0 &&
                link != lwi_splitter(link >> SHIFT, SHIFT, count, head)) {
                *next = (walk){link, next->place + 1};
            } else if (!end_piece(work, next, link) && !start_walk(work, &own, next)) {
                *next = walks[--going];
            }
            lwi_prefetch(words, (uint64_t)next->node * (wide ? 8 : 4));
        }
    }
}

static void walk_task(void *shared, int64_t task, int worker) {
    (void)task;
    (void)worker;
    list_work *work = shared;
    if (work->wide) {
        walk_pieces(work, true);
    } else {
        walk_pieces(work, false);
    }
}

/* Gives each piece its first rank, and says whether the list is sound. */
static bool rank_pieces(const list_work *work) {
    int64_t rank = 0;
    int64_t at = work->job->head >> SHIFT;
    while (at >= 0) {
        const piece passed = work->pieces[at];
        work->pieces[at] = (piece){BROKEN, rank};
        rank += passed.number;
        at = passed.next;
    }
    return at == TAIL && rank == work->job->count;
}

LWI_INLINE void add_piece_ranks(const list_work *work, bool wide, int64_t task) {
    const int64_t end = lwi_min(work->job->count, (task + 1) * TASK_NODES);
    const piece *pieces = work->pieces;
    void *words = work->ranks;
    for (int64_t node = task * TASK_NODES; node < end; node++) {
        const int64_t place = BROKEN - load_word(wide, words, node);
        store_word(wide, words, node, pieces[place >> SHIFT].number + (place & (PIECE_NODES - 1)));
    }
}

static void finish_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const list_work *work = shared;
    if (work->wide) {
        add_piece_ranks(work, true, task);
    } else {
        add_piece_ranks(work, false, task);
    }
}

static lw_status rank_list(list_work *work) {
    lw_context *context = work->context;
    const int64_t count = work->job->count;
    work->runs = lwi_divide_up(count, PIECE_NODES);
    work->capacity = 2 * work->runs;
    const bool places_fit = work->wide || work->capacity * PIECE_NODES < INT32_MAX;
    if (count <= CACHED_NODES || !places_fit) {
        return follow_list(work);
    }
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(context, (size_t)work->capacity * sizeof(piece), &memory));
    work->pieces = memory;
    work->pieces_used = work->runs;
    const int workers = lwi_workers(context, count, NODES_PER_THREAD);
    const int64_t tasks = lwi_divide_up(count, TASK_NODES);
    LWI_TRY(lwi_parallel(context, workers, tasks, copy_task, work));
    LWI_TRY(lwi_parallel(context, workers, workers, walk_task, work));
    LWI_TRY(lwi_check_cancelled(context));
    if (!rank_pieces(work)) {
        return report_broken(work);
    }
    return lwi_parallel(context, workers, tasks, finish_task, work);
}

lw_status lwi_list_rank_host(lw_context *context, const void *untyped) {
    const lwi_list_job *job = untyped;
    const size_t size = lw_type_size(job->index_type);
    list_work work = {.context = context, .job = job, .wide = size == 8, .ranks = job->output};
    if (job->count == 0) {
        return LW_OK;
    }
    if (job->item_size == 0) {
        return rank_list(&work);
    }
    LWI_TRY(lwi_host_scratch(context, (size_t)job->count * size, &work.ranks));
    LWI_TRY(rank_list(&work));
    return lwi_place_by_rank(context, job, work.ranks);
}
