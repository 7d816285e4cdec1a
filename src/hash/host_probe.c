/* Running a step of a hash table on the CPU's threads. */
#include "hash/host_probe.h"

#include "cpu/pool.h"

#include <string.h>

enum {
    KEYS_PER_TASK = 1 << 14,
    KEYS_PER_THREAD = 1 << 14,
    ADOPTED_BUCKETS_PER_TASK = 1 << 13,
    STRAYS_PER_TASK = 1 << 7,
    STRAYS_PER_THREAD = 1 << 9,
    SKETCH_WORDS = LWI_SKETCH_BITS / 64,
};

typedef struct shared_step {
    lwi_probing *step;
    uint64_t *bits; /* each worker's sketch, or the deferred slots */
    uint32_t *locks;
} shared_step;

static void read_keys(void *shared, int64_t task, int worker) {
    const shared_step *work = shared;
    const lwi_table_job *job = work->step->job;
    const bool finding = job->step == LWI_FIND;
    lwi_prober prober;
    lwi_open_prober(&prober, work->step,
                    (lwi_probe_arrays){job->keys, NULL, finding ? job->results : NULL, job->flags});
    prober.sketch = finding ? NULL : work->bits + (ptrdiff_t)worker * SKETCH_WORDS;
    lwi_probe_keys(&prober, task * KEYS_PER_TASK, lwi_min(job->count, (task + 1) * KEYS_PER_TASK));
    lwi_close_prober(&prober);
}

static lw_status read_table(lwi_probing *step) {
    const int64_t tasks = lwi_divide_up(step->job->count, KEYS_PER_TASK);
    const bool finding = step->job->step == LWI_FIND;
    const int workers = lwi_workers(step->context, step->job->count, KEYS_PER_THREAD);
    if (finding) {
        return lwi_parallel(step->context, workers, tasks, read_keys, &(shared_step){.step = step});
    }
    const size_t bytes = (size_t)workers * LWI_SKETCH_BITS / 8;
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(step->context, bytes, &memory));
    shared_step work = {step, .bits = memset(memory, 0, bytes)};
    LWI_TRY(lwi_parallel(step->context, workers, tasks, read_keys, &work));
    for (int worker = 1; worker < workers; worker++) {
        for (int word = 0; word < SKETCH_WORDS; word++) {
            work.bits[word] |= work.bits[worker * SKETCH_WORDS + word];
        }
    }
    step->tally.changed = step->loops->count_bits(work.bits, SKETCH_WORDS);
    return LW_OK;
}

/* Both tables are in order of code, so a stretch of one goes to the like stretch of the other. */
static uint32_t like_bucket(const lwi_table_job *job, int64_t source_bucket) {
    return source_bucket > job->source.buckets
               ? job->table.buckets + 1
               : (uint32_t)(source_bucket * job->table.buckets / job->source.buckets);
}

static void adopt_stretch(void *shared, int64_t task, int worker) {
    (void)worker;
    const shared_step *work = shared;
    const lwi_table_job *job = work->step->job;
    const int64_t begin = task * ADOPTED_BUCKETS_PER_TASK;
    const int64_t end = begin + ADOPTED_BUCKETS_PER_TASK;
    lwi_prober prober;
    lwi_open_prober(&prober, work->step, (lwi_probe_arrays){0});
    prober.first_bucket = like_bucket(job, begin);
    prober.bucket_count = like_bucket(job, end) - prober.first_bucket;
    prober.deferred = work->bits;
    const int slots = LWI_CODE_BYTES / job->source.key_size;
    lwi_probe_slots(&prober, begin * slots, lwi_min(end * slots, lwi_slot_count(&job->source)));
    lwi_close_prober(&prober);
}

static lw_status adopt(lwi_probing *step) {
    const lwi_table *source = &step->job->source;
    const int64_t slots = lwi_slot_count(source);
    const size_t bytes = (size_t)lwi_round_up(slots, 64) / 8;
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(step->context, bytes, &memory));
    shared_step work = {step, .bits = memset(memory, 0, bytes)};
    const int64_t tasks = source->buckets / ADOPTED_BUCKETS_PER_TASK + 1;
    LWI_TRY(lwi_parallel(step->context, lwi_workers(step->context, tasks, 1), tasks, adopt_stretch,
                         &work));
    lwi_prober prober;
    lwi_open_prober(&prober, step, (lwi_probe_arrays){0});
    lwi_probe_deferred(&prober, work.bits, slots);
    lwi_close_prober(&prober);
    return LW_OK;
}

static void evict(void *shared, int64_t task, int worker) {
    (void)worker;
    const shared_step *work = shared;
    lwi_probing *step = work->step;
    lwi_evictor evictor = {.table = step->job->table, .locks = work->locks};
    const uint64_t *strays = step->strays + task * STRAYS_PER_TASK;
    const int64_t count = lwi_min(STRAYS_PER_TASK, step->stray_count - task * STRAYS_PER_TASK);
    step->loops->evict(&evictor, strays, count);
    __atomic_fetch_add(&step->tally.buried, evictor.buried, __ATOMIC_RELAXED);
    if (evictor.overflowed) {
        __atomic_store_n(&step->tally.overflowed, true, __ATOMIC_RELAXED);
    }
}

/* Strays that a failure or a crowded table leaves out can still be found. */
static lw_status bring_strays_home(lwi_probing *step, uint32_t *locks, lw_status status) {
    const int64_t strays = step->stray_count;
    step->stray_count = lwi_min(strays, lwi_stray_room(step->job->count));
    if (status == LW_OK && !step->tally.crowded) {
        const int workers = lwi_workers(step->context, step->stray_count, STRAYS_PER_THREAD);
        shared_step work = {.step = step};
        work.locks = workers > 1 ? memset(locks, 0, lwi_lock_bytes(&step->job->table)) : NULL;
        status = lwi_parallel(step->context, workers,
                              lwi_divide_up(step->stray_count, STRAYS_PER_TASK), evict, &work);
    }
    step->tally.overflowed |= status != LW_OK || step->tally.crowded || strays > step->stray_count;
    return status;
}

static lw_status add_keys(lwi_probing *step) {
    const size_t list_bytes = (size_t)lwi_stray_room(step->job->count) * sizeof *step->strays;
    void *memory = NULL;
    LWI_TRY(
        lwi_host_scratch(step->context, list_bytes + lwi_lock_bytes(&step->job->table), &memory));
    step->strays = memory;
    const lw_status status = step->job->step == LWI_ADOPT ? adopt(step) : lwi_change_table(step);
    return step->stray_count != 0
               ? bring_strays_home(step, (uint32_t *)((char *)memory + list_bytes), status)
               : status;
}

lw_status lwi_probe_host(lw_context *context, const lwi_table_job *job,
                         const lwi_probe_loops *loops) {
    lwi_probing step = {job, loops, .context = context};
    const lw_status status = lwi_adds_keys(job->step) ? add_keys(&step)
                             : job->step == LWI_ERASE ? lwi_change_table(&step)
                                                      : read_table(&step);
    if (job->tally != NULL) {
        *job->tally = step.tally;
    }
    /* Probers stop at a cancellation without saying so. */
    return status == LW_OK ? lwi_check_cancelled(context) : status;
}
