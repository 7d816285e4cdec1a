/* The search on the CPU.
 *
 * A particle's runs of slots are cut into one list of vectors, because a loop for each run would
 * end unpredictably. It collects the near slots without a branch, and only if one of them was in
 * doubt are they all put to the exact test.
 *
 * Counting keeps the slots that it finds, in a store whose size comes from a sample. Writing reads
 * them back, and searches again for any particle that found no room. */
#include "cpu/pool.h"
#include "particles/writer.h"

enum {
    LANES = LWI_VECTOR_BYTES / sizeof(float),
    ROWS_AT_ONCE = 9,
    MOST_VECTORS = 1024 / LANES, /* listed before they are compared */
    MOST_HITS = 4096,            /* of one particle, collected before they are dealt with */
    BLOCK_HITS = 8 * MOST_HITS,  /* what a worker takes from the store at a time */
    NOT_KEPT = -1
};

static const struct {
    int64_t tasks_per_thread;
    int64_t most_per_task;     /* particles */
    int64_t images_per_thread; /* when counting */
    int64_t entries_per_thread;
    int64_t particles_per_sample;
    int64_t most_samples;
    double store_headroom;
    double most_stored; /* so that a list too large for memory is refused before that fills */
} tuning = {8, 512, 1024, 32768, 64, 256, 1.5, 0x1p29};

/* The unused part of a worker's block. */
typedef struct block {
    _Alignas(LWI_CACHE_LINE) int64_t next;
    int64_t end;
} block;

typedef struct search_work {
    const lw_context *context;
    const lwi_particle_job *job;
    int64_t per_task;
    block *blocks;
    int64_t store_hits;
    int64_t store_taken; /* accessed atomically */
} search_work;

/* One particle's search. */
typedef struct sweep {
    const lwi_particle_job *job;
    writer *out; /* NULL when counting */
    int64_t particle;
    uint32_t *hits; /* room for MOST_HITS */
    int64_t held;   /* in `hits` */
    int64_t passed; /* earlier hits, which had to make room */
    int64_t vectors;
    int32_t starts[MOST_VECTORS];
    int32_t ends[MOST_VECTORS]; /* of their runs */
    uint32_t own_hits[MOST_HITS];
} sweep;

static const int32_t lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

/* Keeps the true pairs among the hits from `first` on. */
static void settle_doubts(sweep *own, int64_t first) {
    const lwi_particle_job *job = own->job;
    int64_t kept = first;
    for (int64_t hit = first; hit < own->held; hit++) {
        const uint32_t slot = own->hits[hit];
        own->hits[kept] = slot;
        kept += lwi_width_of(job) == LWI_NARROW ? lwi_is_pair(job, own->particle, slot, LWI_NARROW)
                                                : lwi_is_pair(job, own->particle, slot, LWI_WIDE);
    }
    own->held = kept;
}

static void pass_hits_on(sweep *own) {
    if (own->out != NULL) {
        write_entries(own->out, own->particle, own->hits, own->held);
    }
    own->passed += own->held;
    own->held = 0;
}

LWI_INLINE lwi_f32s every_lane(float value) {
    return value - (lwi_f32s){0};
}

LWI_INLINE void compare_vectors(sweep *own, bool half, int width) {
    const lwi_probe *probe = lwi_probe_of(own->job, own->particle, width);
    const lwi_shell shell = lwi_shell_of(probe, width);
    const lwi_field *spots = own->job->spots;
    const int64_t pitch = own->job->word_step;
    const int32_t home = (int32_t)lwi_home_of(own->job, probe);
    const int32_t particle = (int32_t)own->particle;
    lwi_f32s center[LWI_WIDE];
    for (int axis = 0; axis < width; axis++) {
        center[axis] = every_lane(probe->axes[axis].spot);
    }
    const int64_t first = own->held;
    const int64_t vectors = own->vectors;
    uint32_t *next = own->hits + first;
    lwi_vector doubt = {0};
    for (int64_t vector = 0; vector < vectors; vector++) {
        const lwi_field *spot = spots + own->starts[vector];
        const lwi_i32s slots = (lwi_i32s)lwi_load(lane_numbers) + own->starts[vector];
        lwi_f32s square = {0};
        for (int axis = 0; axis < width; axis++) {
            const lwi_f32s gap = (lwi_f32s)lwi_load(spot + (1 + axis) * pitch) - center[axis];
            square = axis == 0 ? gap * gap : square + gap * gap;
        }
        lwi_i32s near = (square < shell.outer) & (slots < own->ends[vector]) & (slots != home);
        lwi_i32s unsure = square >= shell.inner;
        if (half) {
            const lwi_i32s others = (lwi_i32s)lwi_load(spot);
            near &= others >= particle;
            unsure |= others == particle;
        }
        doubt |= (lwi_vector)near & (lwi_vector)unsure;
        const uint64_t bits = lwi_mask_bits((lwi_vector)near, 4);
        lwi_store_kept(next, (lwi_vector)slots, bits, 4);
        next += __builtin_popcountll(bits);
    }
    own->held = next - own->hits;
    if (lwi_mask_bits(doubt, 4) != 0) {
        settle_doubts(own, first);
    }
}

static __attribute__((noinline)) void empty_list(sweep *own, int64_t vectors) {
    own->vectors = vectors;
    if (own->held + vectors * LANES > MOST_HITS) {
        pass_hits_on(own);
    }
    if (lwi_width_of(own->job) == LWI_WIDE) {
        compare_vectors(own, own->job->half, LWI_WIDE);
    } else if (own->job->half) {
        compare_vectors(own, true, LWI_NARROW);
    } else {
        compare_vectors(own, false, LWI_NARROW);
    }
}

/* Adds a run to a list of `vectors`, and returns its new length. */
LWI_INLINE int64_t list_run(sweep *own, lwi_slots run, int64_t vectors) {
    uint32_t slot = run.begin;
    do {
        if (__builtin_expect(vectors > MOST_VECTORS - LANES, 0)) {
            empty_list(own, vectors);
            vectors = 0;
        }
        const lwi_i32s starts = (lwi_i32s)lwi_load(lane_numbers) * LANES + (int32_t)slot;
        lwi_store(own->starts + vectors, (lwi_vector)starts);
        lwi_store(own->ends + vectors, lwi_splat(run.end, 4));
        vectors += lwi_min(LANES, (run.end - slot + LANES - 1) / LANES);
        slot += LANES * LANES;
    } while (slot < run.end);
    return vectors;
}

LWI_INLINE void sweep_rows(sweep *own, int width) {
    const lwi_particle_job *job = own->job;
    const lwi_probe *probe = lwi_probe_of(job, own->particle, width);
    const int rows = probe->spread == 0 ? 1 : lwi_row_count(job->particles.dimensions);
    int64_t vectors = 0;
    if (width == LWI_NARROW && rows == ROWS_AT_ONCE) {
        lwi_slots runs[ROWS_AT_ONCE];
#pragma GCC unroll 9
        for (int row = 0; row < ROWS_AT_ONCE; row++) {
            runs[row] = lwi_slots_in_row(job, probe, row, width);
        }
        for (int row = 0; row < ROWS_AT_ONCE; row++) {
            vectors = list_run(own, runs[row], vectors);
        }
    } else {
        for (int row = 0; row < rows; row++) {
            vectors = list_run(own, lwi_slots_in_row(job, probe, row, width), vectors);
        }
    }
    empty_list(own, vectors);
}

/* Returns the number of pairs. The last `held` of them are in `hits`. */
static int64_t search_particle(sweep *own, int64_t particle, uint32_t *hits) {
    own->particle = particle;
    own->hits = hits;
    own->held = 0;
    own->passed = 0;
    if (lwi_width_of(own->job) == LWI_NARROW) {
        sweep_rows(own, LWI_NARROW);
    } else {
        sweep_rows(own, LWI_WIDE);
    }
    return own->passed + own->held;
}

static bool find_room(search_work *work, block *own) {
    if (own->end - own->next < MOST_HITS &&
        __atomic_load_n(&work->store_taken, __ATOMIC_RELAXED) < work->store_hits) {
        own->next = __atomic_fetch_add(&work->store_taken, BLOCK_HITS, __ATOMIC_RELAXED);
        own->end = lwi_min(own->next + BLOCK_HITS, work->store_hits);
    }
    return own->end - own->next >= MOST_HITS;
}

static void count_task(void *shared, int64_t task, int worker) {
    search_work *work = shared;
    const lwi_particle_job *job = work->job;
    const int64_t end = lwi_min(job->searched, (task + 1) * work->per_task);
    block *room = &work->blocks[worker];
    int64_t most = 0;
    sweep own;
    own.job = job;
    own.out = NULL;
    for (int64_t particle = task * work->per_task;
         particle < end && !lwi_cancel_pending(work->context); particle++) {
        const bool roomy = find_room(work, room);
        const int64_t pairs =
            search_particle(&own, particle, roomy ? job->kept_slots + room->next : own.own_hits);
        const bool kept = roomy && own.passed == 0;
        job->kept_starts[particle] = kept ? room->next : NOT_KEPT;
        room->next += kept ? pairs : 0;
        job->pair_starts[particle] = pairs;
        most = lwi_max(most, pairs);
    }
    lwi_raise((uint64_t *)&job->pair_starts[job->particles.count + 1], (uint64_t)most);
}

static void write_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const search_work *work = shared;
    const lwi_particle_job *job = work->job;
    const int64_t end = lwi_min(job->searched, (task + 1) * work->per_task);
    writer out;
    open_writer(&out, job, lwi_first_entry(job, task * work->per_task));
    sweep own;
    own.job = job;
    own.out = &out;
    for (int64_t particle = task * work->per_task;
         particle < end && !lwi_cancel_pending(work->context); particle++) {
        const int64_t pairs = job->pair_starts[particle + 1] - job->pair_starts[particle];
        if (job->kept_starts[particle] != NOT_KEPT) {
            write_entries(&out, particle, job->kept_slots + job->kept_starts[particle], pairs);
        } else {
            (void)search_particle(&own, particle, own.own_hits);
            pass_hits_on(&own);
        }
        if (job->padded) {
            write_entries(&out, particle, NULL, job->row_width - pairs);
        }
    }
    close_writer(&out);
}

/* The sample steps by the golden ratio, which no pattern in the particles' order is likely to. */
static int64_t estimate_store(const lwi_particle_job *job) {
    const int64_t count = job->particles.count;
    const int64_t samples = lwi_min(count / tuning.particles_per_sample + 1, tuning.most_samples);
    const uint32_t golden = 0x9e3779b9;
    int64_t kept = 0;
    sweep own;
    own.job = job;
    own.out = NULL;
    for (int64_t sample = 0; count > 0 && sample < samples; sample++) {
        const uint32_t particle = lwi_row_start((uint32_t)sample * golden, (uint32_t)count);
        const int64_t pairs = search_particle(&own, particle, own.own_hits);
        kept += own.passed == 0 ? pairs : 0;
    }
    return (int64_t)fmin(tuning.store_headroom * (double)(kept * count) / (double)samples,
                         tuning.most_stored);
}

static lw_status run_tasks(lw_context *context, int workers, lwi_task *task, search_work *work) {
    const int64_t count = work->job->searched;
    const int64_t share =
        lwi_divide_up(count, workers * (workers > 1 ? tuning.tasks_per_thread : 1));
    work->per_task = lwi_max(1, lwi_min(share, tuning.most_per_task));
    LWI_TRY(lwi_parallel(context, workers, lwi_divide_up(count, work->per_task), task, work));
    return lwi_check_cancelled(context);
}

lw_status LWI_CPU(lwi_count_pairs)(lw_context *context, const void *untyped) {
    lwi_particle_job *job = (lwi_particle_job *)untyped;
    const int workers = lwi_workers(context, job->images, tuning.images_per_thread);
    search_work work = {context, .job = job};
    work.store_hits = job->writing ? estimate_store(job) + (int64_t)workers * BLOCK_HITS : 0;
    const lwi_part parts[] = {{&job->kept_slots, work.store_hits * (int64_t)sizeof(uint32_t)},
                              {&job->kept_starts, job->particles.count * (int64_t)sizeof(int64_t)},
                              {&work.blocks, workers * (int64_t)sizeof(block)}};
    LWI_TRY(lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts)));
    memset(work.blocks, 0, (size_t)workers * sizeof(block));
    return run_tasks(context, workers, count_task, &work);
}

lw_status LWI_CPU(lwi_write_pairs)(lw_context *context, const void *untyped) {
    search_work work = {context, .job = untyped};
    return run_tasks(context, lwi_workers(context, work.job->entries, tuning.entries_per_thread),
                     write_task, &work);
}
