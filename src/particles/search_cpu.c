/* Counting and writing pairs on the CPU.
 *
 * Counting takes particles in the order of their slots, so that they share what is in the cache. It
 * keeps a record for each, its key and then its hits' words, in a store whose size comes from a
 * sample. Writing reads them back, and searches again for any particle that found no room. */
#include "core/host_memory.h"
#include "cpu/pool.h"
#include "particles/sweep.h"
#include "particles/writer.h"

enum {
    STAGED_WORDS = 1024, /* that gather before they go to the store */
    STAGED_RECORDS = 64,
    LINE_WORDS = LWI_CACHE_LINE / sizeof(uint32_t),
    NOT_KEPT = -1
};

static const struct {
    int64_t tasks_per_thread;
    int64_t images_per_thread; /* when counting */
    int64_t entries_per_thread;
    int64_t particles_per_sample;
    int64_t most_samples;
    int64_t blocks_per_thread;
    int64_t records_ahead; /* that are prefetched */
    int64_t lines_ahead;   /* of each */
    double store_headroom;
    double small_store;  /* words that any machine has */
    double memory_share; /* so that a list too large for memory is refused before that fills */
} tuning = {8, 1024, 32768, 64, 64, 16, 8, 8, 1.5, 0x1p24, 0.125};

/* What one worker has to itself. */
typedef struct counter {
    _Alignas(LWI_ALIGNMENT) int64_t next; /* the unused part of its block of the store */
    int64_t end;
    int64_t pairs;
    int64_t most_pairs;
    bool unkept;
} counter;

typedef struct search_work {
    const lw_context *context;
    const lwi_particle_job *job;
    int64_t items; /* slots or particles */
    int64_t per_task;
    row_table *rows;
    lwi_field *rooms; /* for each worker, a list of candidates and then its hits */
    counter *counters;
    int64_t store_words;
    int64_t block_words;                         /* what a worker takes from it at a time */
    _Alignas(LWI_ALIGNMENT) int64_t store_taken; /* accessed atomically */
} search_work;

/* Records on their way to the store. Their particles are scattered, so noting them all at once
 * overlaps the waits for other threads' cache lines. */
typedef struct staging {
    uint32_t *words;
    int64_t filled;
    int records;
    struct {
        int32_t listed;
        int32_t place; /* in `words`, or NOT_KEPT */
        int64_t pairs;
    } notes[STAGED_RECORDS];
} staging;

static int64_t room_words(const lwi_particle_job *job) {
    return list_words(job) + GROUP * (STAGED_WORDS + list_pitch(job));
}

/* Returns where its hits may go. */
static uint32_t *open_sweep(const search_work *work, int worker, sweep *own) {
    own->job = work->job;
    own->rows = work->rows;
    own->planes = work->rooms + worker * room_words(work->job);
    own->pitch = list_pitch(work->job);
    return (uint32_t *)(own->planes + list_words(work->job));
}

static void keep_staged(search_work *work, counter *own, staging *staged) {
    const lwi_particle_job *job = work->job;
    const int64_t words = lwi_round_up(staged->filled, LINE_WORDS);
    if (own->end - own->next < words) {
        const int64_t block = lwi_max(words, work->block_words);
        own->next = __atomic_fetch_add(&work->store_taken, block, __ATOMIC_RELAXED);
        own->end = own->next + block;
    }
    const int64_t start = own->next;
    own->next += words;
    const bool fits = own->next <= work->store_words;
    if (fits) {
        copy_out((char *)(job->kept_records + start), (const char *)staged->words,
                 words * (int64_t)sizeof *staged->words,
                 work->store_words * (int64_t)sizeof *staged->words >= LWI_STREAMING_BYTES);
    }
    counter tally = *own;
    for (int record = 0; record < staged->records; record++) {
        const int64_t pairs = staged->notes[record].pairs;
        const bool kept = fits && staged->notes[record].place != NOT_KEPT;
        tally.pairs += pairs;
        tally.most_pairs = lwi_max(tally.most_pairs, pairs);
        tally.unkept |= !kept;
        if (job->writing) {
            job->kept_places[staged->notes[record].listed] =
                kept ? (int32_t)start + staged->notes[record].place : NOT_KEPT;
            job->pair_starts[staged->notes[record].listed] = pairs;
        }
    }
    *own = tally;
    staged->filled = staged->records = 0;
}

/* Notes the record that ends a stage, if it is `kept`. */
LWI_INLINE void note_record(search_work *work, counter *tally, staging *staged, int32_t key,
                            int64_t pairs, bool kept) {
    const lwi_particle_job *job = work->job;
    staged->words[staged->filled] = (uint32_t)key;
    staged->notes[staged->records].listed =
        (key >> particle_shift(job->shift_bits)) - (int32_t)job->first_listed;
    staged->notes[staged->records].place = kept ? (int32_t)staged->filled : NOT_KEPT;
    staged->notes[staged->records].pairs = pairs;
    staged->filled += kept ? 1 + pairs : 0;
    if (++staged->records == STAGED_RECORDS || staged->filled >= STAGED_WORDS) {
        keep_staged(work, tally, staged);
    }
}

/* Each member of a group has a staging of its own. */
LWI_INLINE void count_batch(search_work *work, counter *tally, sweep *own, staging *stagings,
                            int width) {
    int64_t pairs[MOST_MEMBERS] = {0};
    aim_sweep(own, width);
    for (bool last = false, whole = true; !last; whole = false) {
        last = list_candidates(own, width);
        own->keeping = work->job->writing && whole && last;
        for (int first = 0; first < own->batch.members; first += GROUP) {
            const int members = (int)lwi_min(GROUP, own->batch.members - first);
            uint32_t *ends[GROUP];
            for (int member = 0; member < GROUP; member++) {
                ends[member] = stagings[member].words + stagings[member].filled + 1;
            }
            sweep_members(own, first, members, ends);
            for (int member = 0; member < members; member++) {
                staging *staged = &stagings[member];
                pairs[first + member] += ends[member] - (staged->words + staged->filled + 1);
                if (last) {
                    note_record(work, tally, staged, own->batch.keys[first + member],
                                pairs[first + member], own->keeping);
                }
            }
        }
    }
}

/* The first home from `home` on that is in no batch. Its position will soon be read. */
static int64_t next_leader(const lwi_particle_job *job, const homes *waiting, int64_t home) {
    while (home < waiting->count && waiting->spots[0][home].whole == INT32_MAX) {
        home++;
    }
    const uint64_t particle = waiting->spots[0][home].whole >> particle_shift(job->shift_bits);
    const uint64_t bytes = job->particles.dimensions * lwi_lane_size(job->particles.type);
    lwi_prefetch(job->particles.positions, particle * bytes);
    lwi_prefetch(job->particles.positions, (particle + 1) * bytes - 1);
    return home;
}

LWI_INLINE void count_slots(search_work *work, int64_t task, int worker, int width) {
    const lwi_particle_job *job = work->job;
    homes waiting;
    list_homes(job, task * work->per_task, lwi_min(work->items, (task + 1) * work->per_task),
               &waiting, width);
    sweep own;
    uint32_t *words = open_sweep(work, worker, &own);
    staging stagings[GROUP];
    for (int member = 0; member < GROUP; member++) {
        stagings[member].words = words + member * (STAGED_WORDS + own.pitch);
        stagings[member].filled = stagings[member].records = 0;
    }
    for (int64_t leader = 0; leader < waiting.count && !lwi_cancel_pending(work->context);) {
        take_batch(job, &waiting, leader, &own.batch, width);
        leader = next_leader(job, &waiting, leader + 1);
        count_batch(work, &work->counters[worker], &own, stagings, width);
    }
    for (int member = 0; member < GROUP; member++) {
        keep_staged(work, &work->counters[worker], &stagings[member]);
    }
    lwi_stream_fence();
}

static void count_task(void *shared, int64_t task, int worker) {
    search_work *work = shared;
    if (lwi_width_of(work->job) == LWI_NARROW) {
        count_slots(work, task, worker, LWI_NARROW);
    } else {
        count_slots(work, task, worker, LWI_WIDE);
    }
}

LWI_INLINE int64_t search_shaped(const search_work *work, int worker, int64_t listed, writer *out,
                                 int width) {
    sweep own;
    uint32_t *words = open_sweep(work, worker, &own);
    open_batch(work->job, work->job->first_listed + listed, &own.batch, width);
    aim_sweep(&own, width);
    own.keeping = out != NULL;
    for (;;) {
        const bool last = list_candidates(&own, width);
        uint32_t *ends[GROUP] = {words};
        sweep_members(&own, 0, 1, ends);
        const int64_t pairs = ends[0] - words;
        if (out == NULL) {
            return last ? pairs : 0;
        }
        write_pairs(out, (uint32_t)own.batch.keys[0], words, pairs);
        if (last) {
            return 0;
        }
    }
}

/* Writes a particle's pairs, or without a writer returns how many of them counting would keep. */
static int64_t search_alone(const search_work *work, int worker, int64_t listed, writer *out) {
    return lwi_width_of(work->job) == LWI_NARROW
               ? search_shaped(work, worker, listed, out, LWI_NARROW)
               : search_shaped(work, worker, listed, out, LWI_WIDE);
}

static void write_task(void *shared, int64_t task, int worker) {
    const search_work *work = shared;
    const lwi_particle_job *job = work->job;
    const int64_t end = lwi_min(work->items, (task + 1) * work->per_task);
    const uint64_t lines =
        lwi_min(tuning.lines_ahead, job->census.pairs / job->listed / LINE_WORDS + 2);
    writer out;
    open_writer(&out, job, lwi_first_entry(job, task * work->per_task));
    for (int64_t listed = task * work->per_task; listed < end && !lwi_cancel_pending(work->context);
         listed++) {
        const uint64_t later = job->kept_places[lwi_min(listed + tuning.records_ahead, end - 1)];
        for (uint64_t line = 0; line < lines; line++) {
            lwi_prefetch(job->kept_records, (later + line * LINE_WORDS) * sizeof(uint32_t));
        }
        const int64_t place = job->kept_places[listed];
        const int64_t pairs = job->pair_starts[listed + 1] - job->pair_starts[listed];
        if (place != NOT_KEPT) {
            write_pairs(&out, job->kept_records[place], job->kept_records + place + 1, pairs);
        } else {
            (void)search_alone(work, worker, listed, &out);
        }
        if (job->padded) {
            write_padding(&out, job->first_listed + listed, job->row_width - pairs);
        }
    }
    close_writer(&out);
}

/* The sample steps by the golden ratio, which no pattern in the particles' order is likely to. */
static int64_t estimate_store(const search_work *work, int workers) {
    const int64_t count = work->job->listed;
    const int64_t samples = lwi_min(count / tuning.particles_per_sample + 1, tuning.most_samples);
    const uint32_t golden = 0x9e3779b9;
    int64_t pairs = 0;
    for (int64_t sample = 0; count > 0 && sample < samples; sample++) {
        pairs +=
            search_alone(work, 0, lwi_row_start((uint32_t)sample * golden, (uint32_t)count), NULL);
    }
    const double words =
        tuning.store_headroom * (double)count * (1 + (double)pairs / (double)samples) +
        (double)workers * STAGED_WORDS;
    const double allowed = words > tuning.small_store
                               ? tuning.memory_share * (double)lwi_host_memory() / sizeof(uint32_t)
                               : words;
    return (int64_t)fmin(fmin(words, allowed), INT32_MAX);
}

static lw_status take_rooms(lw_context *context, int workers, search_work *work) {
    const lwi_array_part parts[] = {LWI_PART(work->rows, 1), LWI_PART(work->counters, workers),
                                    LWI_PART(work->rooms, workers * room_words(work->job))};
    LWI_TRY(lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts)));
    fill_row_table(work->job, work->rows);
    memset(work->counters, 0, (size_t)workers * sizeof(counter));
    return LW_OK;
}

static lw_status run_tasks(lw_context *context, int workers, lwi_task *task, search_work *work) {
    const int64_t share =
        lwi_divide_up(work->items, workers * (workers > 1 ? tuning.tasks_per_thread : 1));
    work->per_task = lwi_max(1, lwi_min(share, MOST_HOMES));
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
    search_work work = {context, job, .items = census->images};
    const int workers = lwi_workers(context, census->images, tuning.images_per_thread);
    LWI_TRY(take_rooms(context, workers, &work));
    work.store_words = job->writing ? estimate_store(&work, workers) : 0;
    work.block_words =
        lwi_round_up(work.store_words / (workers * tuning.blocks_per_thread), LINE_WORDS);
    /* Writing reads whole vectors. */
    const lwi_array_part parts[] = {LWI_PART(job->kept_records, work.store_words + LANES),
                                    LWI_PART(job->kept_places, job->writing ? count : 0)};
    LWI_TRY(lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts)));
    LWI_TRY(run_tasks(context, workers, count_task, &work));
    for (int worker = 0; worker < workers; worker++) {
        census->pairs += work.counters[worker].pairs;
        census->most_pairs = lwi_max(census->most_pairs, work.counters[worker].most_pairs);
        census->unkept |= work.counters[worker].unkept;
    }
    job->pair_starts[count] = 0;
    return job->writing ? lwi_counts_to_starts(context, LW_I64, job->pair_starts, count + 1)
                        : LW_OK;
}

lw_status LWI_CPU(lwi_write_pairs)(lw_context *context, const void *untyped) {
    const lwi_particle_job *job = untyped;
    search_work work = {context, job, .items = job->listed};
    const int workers = lwi_workers(context, job->entries, tuning.entries_per_thread);
    LWI_TRY(job->census.unkept != 0 ? take_rooms(context, workers, &work) : LW_OK);
    return run_tasks(context, workers, write_task, &work);
}
