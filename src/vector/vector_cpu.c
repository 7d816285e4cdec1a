/* Vector operations on the CPU. A tile stays in the cache while all its terms or pairs are done. */
#include "cpu/pool.h"
#include "cpu/simd_shuffle.h"
#include "vector/tiles.h"
#include "vector/vector.h"

#include <stdatomic.h>

enum {
    TILE_ELEMENTS = 3072,
    LONE_RUN_ELEMENTS = 8 * TILE_ELEMENTS, /* in a tile that need not stay in the cache */
    UNROLL = 4,
    MOST_LANES = LWI_VECTOR_BYTES / sizeof(float),
    PREFETCH_BYTES = 4 << 10,
    ALIGNED_DOT = 512, /* elements, from which aligned loads repay finding them */
    LONG_VECTOR = TILE_ELEMENTS / MOST_LANES, /* too few of longer ones fit a tile to fill lanes */
    MOST_SLOTS_IN_TASK = 32,
    TASKS_PER_THREAD = 4,
    MOST_HOMES = 64,
    BYTES_PER_THREAD = 384 << 10 /* counting each array of each term or pair */
};

#define REAL float
#define REALS lwi_f32s
#define TYPE LW_F32
#define TYPED(name) name##_f32
#include "vector/tile_typed.h"

#define REAL double
#define REALS lwi_f64s
#define TYPE LW_F64
#define TYPED(name) name##_f64
#include "vector/tile_typed.h"

typedef struct pass pass;

/* Works on `count` vectors from `first`, of which there is at least one. */
typedef void tile_work(const pass *work, int64_t slot, int64_t system, int64_t first,
                       int64_t count);

/* A range of tasks that one CPU takes first, so that calls in a row find it in that CPU's cache. */
typedef struct home {
    _Alignas(LWI_CACHE_LINE) _Atomic int64_t next;
    int64_t end;
} home;

struct pass {
    const void *job;
    tile_work *on_tile;
    lwi_tiling tiling;
    int64_t slots_in_task;
    bool streaming;
    lw_total *totals; /* a row for each slot */
    int home_count;
    home *homes;
};

static lw_status plan(const lwi_vectors *vectors, int tile_elements, pass *work) {
    const lw_shape shape = vectors->shape;
    for (int64_t system = 0; shape.kind == LW_SEGMENTS && system < shape.groups; system++) {
        if (!lwi_is_system(shape, system)) {
            return lwi_bad_data(LWI_BAD_OFFSET, system);
        }
    }
    const int length = (int)lwi_max(1, tile_elements / vectors->dimension);
    work->tiling = lwi_tile(shape, length > MOST_LANES ? length & -MOST_LANES : length, INT64_MAX);
    return LW_OK;
}

/* There is a call for each task, so one is always left. */
static int64_t claim_task(const pass *work) {
    for (unsigned place = (unsigned)sched_getcpu();; place++) {
        home *tried = &work->homes[place % (unsigned)work->home_count];
        if (atomic_load_explicit(&tried->next, memory_order_relaxed) < tried->end) {
            const int64_t task = atomic_fetch_add_explicit(&tried->next, 1, memory_order_relaxed);
            if (task < tried->end) {
                return task;
            }
        }
    }
}

static void run_task(void *shared, int64_t turn, int worker) {
    (void)worker;
    const pass *work = shared;
    const int64_t task = work->home_count > 1 ? claim_task(work) : turn;
    const lwi_tiling *tiling = &work->tiling;
    const int64_t end = lwi_min(tiling->slots, (task + 1) * work->slots_in_task);
    for (int64_t slot = task * work->slots_in_task; slot < end; slot++) {
        lwi_system system;
        if (lwi_find_system(tiling, slot, &system) && system.begin < system.end) {
            const int64_t first = system.begin + (slot - system.first_slot) * tiling->length;
            work->on_tile(work, slot, system.number, first,
                          lwi_min(tiling->length, system.end - first));
        }
    }
    if (work->streaming) {
        lwi_stream_fence();
    }
}

static lw_status run(lw_context *context, const lwi_vectors *vectors, int streams, pass *work) {
    const int64_t bytes = (int64_t)lwi_vectors_bytes(*vectors);
    const int workers = lwi_workers(context, bytes, BYTES_PER_THREAD / streams);
    const int64_t slots = work->tiling.slots;
    work->slots_in_task = lwi_min(MOST_SLOTS_IN_TASK, slots / workers / TASKS_PER_THREAD + 1);
    const int64_t tasks = lwi_divide_up(slots, work->slots_in_task);
    home homes[MOST_HOMES];
    work->home_count = (int)lwi_min(workers, MOST_HOMES);
    work->homes = homes;
    for (int i = 0; workers > 1 && i < work->home_count; i++) {
        atomic_init(&homes[i].next, tasks * i / work->home_count);
        homes[i].end = tasks * (i + 1) / work->home_count;
    }
    return lwi_parallel(context, workers, tasks, run_task, work);
}

static void combine_tile(const pass *work, int64_t slot, int64_t system, int64_t first,
                         int64_t count) {
    (void)slot;
    const lwi_combine_job *job = work->job;
    const int dimension = job->vectors.dimension;
    (job->vectors.type == LW_F32 ? combine_f32 : combine_f64)(job, system, first * dimension,
                                                              count * dimension, work->streaming);
}

/* Streaming pays only for an output that is not read, and so is not in the cache already. */
lw_status LWI_CPU(lwi_combine)(lw_context *context, const void *untyped) {
    const lwi_combine_job *job = untyped;
    const int last = job->term_count - 1;
    bool lone_run = true;
    bool unread = true;
    for (int term = 0; term <= last; term++) {
        lone_run &= term == last || !job->terms[term].last;
        unread &= job->terms[term].input != job->terms[last].output;
    }
    pass work = {.job = job, .on_tile = combine_tile};
    work.streaming = lone_run && unread && lwi_vectors_bytes(job->vectors) >= LWI_STREAMING_BYTES;
    LWI_TRY(plan(&job->vectors, lone_run ? LONE_RUN_ELEMENTS : TILE_ELEMENTS, &work));
    return run(context, &job->vectors, job->term_count + 1, &work);
}

static void measure_tile(const pass *work, int64_t slot, int64_t system, int64_t first,
                         int64_t count) {
    (void)system;
    const lwi_measure_job *job = work->job;
    (job->vectors.type == LW_F32 ? measure_f32 : measure_f64)(
        job, first, count, work->totals + slot * job->pair_count);
}

/* Adds pairwise, in place. */
static lw_total add_tiles(lw_total *totals, int64_t count, int64_t pitch) {
    for (int64_t gap = 1; gap < count; gap *= 2) {
        for (int64_t i = 0; i + gap < count; i += 2 * gap) {
            totals[i * pitch] = lwi_add_totals(totals[i * pitch], totals[(i + gap) * pitch]);
        }
    }
    return totals[0];
}

lw_status LWI_CPU(lwi_measure)(lw_context *context, const void *untyped) {
    const lwi_measure_job *job = untyped;
    const int pairs = job->pair_count;
    pass work = {.job = job, .on_tile = measure_tile};
    LWI_TRY(plan(&job->vectors, TILE_ELEMENTS, &work));
    void *scratch = NULL;
    LWI_TRY(lwi_host_scratch(context, (size_t)(work.tiling.slots * pairs) * sizeof(lw_total),
                             &scratch));
    work.totals = scratch;
    LWI_TRY(run(context, &job->vectors, 2 * pairs, &work));
    for (int64_t number = 0; number < job->vectors.shape.groups; number++) {
        const lwi_system system = lwi_system_at(&work.tiling, number);
        for (int pair = 0; pair < pairs; pair++) {
            lw_total *tiles = work.totals + system.first_slot * pairs + pair;
            lwi_write_total(job, number, pair,
                            system.begin < system.end ? add_tiles(tiles, system.slots, pairs)
                                                      : (lw_total){0});
        }
    }
    return LW_OK;
}

static void dots_tile(const pass *work, int64_t slot, int64_t system, int64_t first,
                      int64_t count) {
    (void)slot;
    (void)system;
    const lwi_dots_job *job = work->job;
    (job->vectors.type == LW_F32 ? dots_f32 : dots_f64)(job, first, count);
}

lw_status LWI_CPU(lwi_dots)(lw_context *context, const void *untyped) {
    const lwi_dots_job *job = untyped;
    pass work = {.job = job, .on_tile = dots_tile};
    LWI_TRY(plan(&job->vectors, TILE_ELEMENTS, &work));
    return run(context, &job->vectors, 2, &work);
}
