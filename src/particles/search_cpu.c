/* Counting and writing pairs on the CPU.
 *
 * Counting takes particles in the order of their slots, so that they share what is in the cache. It
 * keeps each group's pieces and hits, in a store whose size comes from a sample. Writing reads them
 * back, and searches again for any particle that found no room. */
#include "cpu/pool.h"
#include "particles/sweep.h"

enum {
    MOST_PER_TASK = 1024,  /* slots or particles */
    BLOCK_WORDS = 1 << 14, /* what a worker takes from the store at a time */
    NOT_KEPT = -1
};

static const struct {
    int64_t tasks_per_thread;
    int64_t images_per_thread; /* when counting */
    int64_t entries_per_thread;
    int64_t particles_per_sample;
    int64_t most_samples;
    int64_t records_ahead; /* that are prefetched */
    double store_headroom;
    double most_stored; /* so that a list too large for memory is refused before that fills */
} tuning = {8, 1024, 32768, 64, 64, 4, 1.5, 0x1p29};

/* What one worker has to itself. */
typedef struct counter {
    _Alignas(LWI_CACHE_LINE) int64_t next; /* the unused part of its block of the store */
    int64_t end;
    int64_t pairs;
    int64_t most_pairs;
} counter;

typedef struct search_work {
    const lw_context *context;
    const lwi_particle_job *job;
    int64_t items; /* slots or particles */
    int64_t per_task;
    counter *counters;
    int64_t store_words;
    int64_t store_taken; /* accessed atomically */
} search_work;

/* A record is the number of pieces, their starts, and each member's hits. This gives the words
 * before a member's. */
static int64_t record_words(int64_t pieces, int64_t members) {
    return 1 + pieces +
           members * lwi_divide_up(pieces * (int64_t)sizeof(piece_bits), sizeof(int32_t));
}

/* Returns where the record starts, or NOT_KEPT. */
static int64_t keep_record(search_work *work, counter *own, const sweep *swept) {
    const int64_t pieces = swept->pieces;
    const int64_t words = record_words(pieces, swept->members);
    if (own->end - own->next < words &&
        __atomic_load_n(&work->store_taken, __ATOMIC_RELAXED) < work->store_words) {
        own->next = __atomic_fetch_add(&work->store_taken, BLOCK_WORDS, __ATOMIC_RELAXED);
        own->end = lwi_min(own->next + BLOCK_WORDS, work->store_words);
    }
    if (!swept->whole || own->end - own->next < words) {
        return NOT_KEPT;
    }
    int32_t *record = work->job->kept_records + own->next;
    record[0] = (int32_t)pieces;
    memcpy(record + 1, swept->starts, (size_t)pieces * sizeof *record);
    for (int member = 0; member < swept->members; member++) {
        memcpy(record + record_words(pieces, member), swept->hits[member],
               (size_t)pieces * sizeof(piece_bits));
    }
    own->next += words;
    return own->next - words;
}

static void note_counts(search_work *work, counter *own, const sweep *swept) {
    const lwi_particle_job *job = work->job;
    const int64_t record = keep_record(work, own, swept);
    for (int member = 0; member < swept->members; member++) {
        const int64_t listed = swept->particles[member] - job->first_listed;
        job->kept_places[listed] = record != NOT_KEPT ? record * GROUP + member : NOT_KEPT;
        job->pair_starts[listed] = swept->pairs[member];
        own->pairs += swept->pairs[member];
        own->most_pairs = lwi_max(own->most_pairs, swept->pairs[member]);
    }
}

/* Lists those at home in a task's slots or, if only the first are searched, a range of them. */
static int64_t list_particles(const search_work *work, int64_t task, int32_t *particles) {
    const lwi_particle_job *job = work->job;
    const bool by_slot = job->searched == job->listed;
    const int64_t end = lwi_min(work->items, (task + 1) * work->per_task);
    int64_t count = 0;
    for (int64_t item = task * work->per_task; item < end; item++) {
        const int32_t key = job->spots[item].whole;
        particles[count] = by_slot ? key >> LWI_KEY_SHIFT : (int32_t)(job->first_listed + item);
        count += !by_slot || lwi_is_listed(job, key);
    }
    return count;
}

static void prefetch_particles(const lwi_particle_job *job, const int32_t *particles,
                               int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        __builtin_prefetch(lwi_probe_of(job, particles[i], lwi_width_of(job)));
        __builtin_prefetch(job->kept_places + (particles[i] - job->first_listed), 1);
        __builtin_prefetch(job->pair_starts + (particles[i] - job->first_listed), 1);
    }
}

static void count_task(void *shared, int64_t task, int worker) {
    search_work *work = shared;
    const lwi_particle_job *job = work->job;
    int32_t particles[MOST_PER_TASK];
    const int64_t count = list_particles(work, task, particles);
    batch found;
    sweep own;
    own.job = job;
    own.out = NULL;
    for (int64_t done = 0; done < count && !lwi_cancel_pending(work->context);
         done += own.members) {
        const int64_t lane = done % BATCH;
        if (lane == 0) {
            open_batch(job, particles + done, count - done, &found);
        }
        if (lwi_width_of(job) == LWI_NARROW && lane % GROUP == 0 && done + GROUP <= count &&
            is_group(&found, lane)) {
            search_lanes(&own, &found, lane, GROUP);
        } else {
            search_lanes(&own, &found, lane, 1);
        }
        const int64_t later = lwi_min(done + BATCH, count);
        prefetch_particles(job, particles + later, lwi_min(own.members, count - later));
        note_counts(work, &work->counters[worker], &own);
    }
}

/* Returns the words of its record. `out` may be NULL. */
static int64_t search_alone(const lwi_particle_job *job, int64_t listed, writer *out) {
    const int32_t particle = (int32_t)(job->first_listed + listed);
    batch found;
    sweep own;
    own.job = job;
    own.out = out;
    open_batch(job, &particle, 1, &found);
    search_lanes(&own, &found, 0, 1);
    return own.whole ? record_words(own.pieces, 1) : 0;
}

static void prefetch_record(const lwi_particle_job *job, int64_t listed) {
    enum { LINES = 5 };
    const uint64_t start = (uint64_t)job->kept_places[listed] / GROUP * sizeof *job->kept_records;
    for (uint64_t line = 0; line < LINES; line++) {
        lwi_prefetch(job->kept_records, start + line * LWI_CACHE_LINE);
    }
}

static void write_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const search_work *work = shared;
    const lwi_particle_job *job = work->job;
    const int64_t end = lwi_min(work->items, (task + 1) * work->per_task);
    writer out;
    open_writer(&out, job, lwi_first_entry(job, task * work->per_task));
    for (int64_t listed = task * work->per_task; listed < end && !lwi_cancel_pending(work->context);
         listed++) {
        prefetch_record(job, lwi_min(listed + tuning.records_ahead, end - 1));
        const int64_t place = job->kept_places[listed];
        if (place != NOT_KEPT) {
            const int32_t *record = job->kept_records + place / GROUP;
            write_pieces(&out, job->first_listed + listed, record + 1,
                         (const piece_bits *)(record + record_words(record[0], place % GROUP)),
                         record[0]);
        } else {
            (void)search_alone(job, listed, &out);
        }
        if (job->padded) {
            const int64_t pairs = job->pair_starts[listed + 1] - job->pair_starts[listed];
            write_entries(&out, job->first_listed + listed, NULL, job->row_width - pairs);
        }
    }
    close_writer(&out);
}

/* The sample steps by the golden ratio, which no pattern in the particles' order is likely to. */
static int64_t estimate_store(const lwi_particle_job *job) {
    const int64_t count = job->listed;
    const int64_t samples = lwi_min(count / tuning.particles_per_sample + 1, tuning.most_samples);
    const uint32_t golden = 0x9e3779b9;
    int64_t words = 0;
    for (int64_t sample = 0; count > 0 && sample < samples; sample++) {
        words += search_alone(job, lwi_row_start((uint32_t)sample * golden, (uint32_t)count), NULL);
    }
    return (int64_t)fmin(tuning.store_headroom * (double)(words * count) / (double)samples,
                         tuning.most_stored);
}

static lw_status run_tasks(lw_context *context, int workers, lwi_task *task, search_work *work) {
    const int64_t share =
        lwi_divide_up(work->items, workers * (workers > 1 ? tuning.tasks_per_thread : 1));
    work->per_task = lwi_max(1, lwi_min(share, MOST_PER_TASK));
    LWI_TRY(lwi_parallel(context, workers, lwi_divide_up(work->items, work->per_task), task, work));
    return lwi_check_cancelled(context);
}

lw_status LWI_CPU(lwi_count_pairs)(lw_context *context, const void *untyped) {
    lwi_particle_job *job = (lwi_particle_job *)untyped;
    lwi_census *census = &job->census;
    if (!lwi_is_binned(census, job->room)) {
        return LW_OK;
    }
    const int64_t count = job->listed;
    search_work work = {context, job,
                        .items = job->searched == count ? census->images : job->searched};
    const int workers = lwi_workers(context, census->images, tuning.images_per_thread);
    work.store_words = job->writing ? estimate_store(job) + (int64_t)workers * BLOCK_WORDS : 0;
    const lwi_array_part parts[] = {LWI_PART(job->kept_records, work.store_words),
                                    LWI_PART(job->kept_places, count),
                                    LWI_PART(work.counters, workers)};
    LWI_TRY(lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts)));
    memset(work.counters, 0, (size_t)workers * sizeof(counter));
    LWI_TRY(run_tasks(context, workers, count_task, &work));
    for (int worker = 0; worker < workers; worker++) {
        census->pairs += work.counters[worker].pairs;
        census->most_pairs = lwi_max(census->most_pairs, work.counters[worker].most_pairs);
    }
    job->pair_starts[count] = 0;
    return job->writing ? lwi_counts_to_starts(context, LW_I64, job->pair_starts, count + 1)
                        : LW_OK;
}

lw_status LWI_CPU(lwi_write_pairs)(lw_context *context, const void *untyped) {
    const lwi_particle_job *job = untyped;
    search_work work = {context, job, .items = job->listed};
    return run_tasks(context, lwi_workers(context, job->entries, tuning.entries_per_thread),
                     write_task, &work);
}
