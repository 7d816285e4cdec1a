/* The steps of a hash table on the CPU.
 *
 * Keys go through the table in blocks, and a block in rounds. Each round visits one bucket for
 * every key that is still unsettled, with the later ones' buckets already on their way from memory.
 * Copies of a key stay in order and share every bucket, so the last one writes last.
 *
 * To change a table, each thread reads all the keys and takes those in its own range of codes. It
 * alone writes their values, and threads meet only in claiming an empty slot. */
#include "cpu/pool.h"
#include "cpu/simd.h"
#include "hash/evict.h"

enum {
    BLOCK = 2048,
    AHEAD = 32,
    PREFETCH_BYTES = 2 << 10,
    KEYS_PER_TASK = 8 * BLOCK,
    KEYS_PER_THREAD = 1 << 15,
    /* Threads that wrote to fewer bytes would take each other's cache lines. */
    TABLE_BYTES_PER_THREAD = 64 << 10,
    ADOPTED_BUCKETS_PER_TASK = 1 << 12,
    STRAYS_PER_TASK = 1 << 8,
    STRAYS_AHEAD = 8,
    SKETCH_WORDS = LWI_SKETCH_BITS / 64,
};

typedef struct probe_work {
    const lwi_table_job *job;
    const lw_context *context;
    int workers;
    uint64_t *sketches; /* one for each worker */
    lwi_tally tally;    /* accessed atomically */
    uint64_t *strays;
    int64_t stray_count; /* accessed atomically; it may pass the list's room */
    uint32_t *locks;
} probe_work;

/* Where a block's results go. */
typedef struct probe_sink {
    const void *values;
    void *results;
    uint8_t *flags;
    uint64_t *sketch;
    uint64_t *strays; /* where the next goes, or NULL while keys are at their nests */
    lwi_tally tally;
} probe_sink;

LWI_INLINE uint64_t load_value(const void *values, size_t index, int size) {
    uint64_t value = 0;
    memcpy(&value, (const char *)values + index * (size_t)size, (size_t)size);
    return value;
}

LWI_INLINE void store_value(void *values, size_t index, int size, uint64_t value) {
    memcpy((char *)values + index * (size_t)size, &value, (size_t)size);
}

/* A bit for each slot of a bucket that holds `code`. Other threads may be changing its other slots.
 * A vector load reads each aligned lane whole, which ThreadSanitizer has to be shown. */
LWI_INLINE uint32_t slots_with(const char *bucket, uint64_t code, lw_type type) {
    const int size = lwi_lane_size(type);
#ifdef __SANITIZE_THREAD__
    char seen[LWI_CODE_BYTES];
    for (int slot = 0; slot < LWI_CODE_BYTES / size; slot++) {
        store_value(seen, (size_t)slot, size, lwi_peek(bucket, slot, size));
    }
    bucket = seen;
#endif
    const lwi_vector wanted = lwi_splat(code, size);
    if (LWI_VECTOR_BYTES > LWI_CODE_BYTES) {
        const uint64_t bits = lwi_equal_bits(lwi_load_part(bucket, LWI_CODE_BYTES), wanted, type);
        return (uint32_t)(bits & lwi_low_bits(LWI_CODE_BYTES / size));
    }
    uint64_t bits = 0;
    for (int at = 0; at < LWI_CODE_BYTES; at += LWI_VECTOR_BYTES) {
        bits |= lwi_equal_bits(lwi_load(bucket + at), wanted, type) << (at / size);
    }
    return (uint32_t)bits;
}

LWI_INLINE void prefetch_bucket(const char *memory, uint32_t bucket, size_t bucket_bytes) {
    lwi_prefetch(memory, bucket * bucket_bytes);
    if (bucket_bytes != LWI_CACHE_LINE) {
        lwi_prefetch(memory, (bucket + 1) * bucket_bytes - 1);
    }
}

static void report(probe_work *work, const lwi_tally *tally) {
    __atomic_fetch_add(&work->tally.changed, tally->changed, __ATOMIC_RELAXED);
    __atomic_fetch_add(&work->tally.buried, tally->buried, __ATOMIC_RELAXED);
    if (tally->crowded) {
        __atomic_store_n(&work->tally.crowded, true, __ATOMIC_RELAXED);
    }
    if (tally->overflowed) {
        __atomic_store_n(&work->tally.overflowed, true, __ATOMIC_RELAXED);
    }
}

static void list_strays(probe_work *work, const uint64_t *strays, int64_t count) {
    const int64_t first = __atomic_fetch_add(&work->stray_count, count, __ATOMIC_RELAXED);
    const int64_t listed = lwi_min(count, lwi_stray_room(work->job->count) - first);
    if (listed > 0) {
        memcpy(work->strays + first, strays, (size_t)listed * sizeof *strays);
    }
}

static bool must_stop(const probe_work *work) {
    return __atomic_load_n(&work->tally.crowded, __ATOMIC_RELAXED) ||
           lwi_cancel_pending(work->context);
}

#define TYPED(name) name##_32
#define WORD uint32_t
#define WORDS lwi_u32s
#define WORD_TYPE LW_I32
#include "hash/probe_typed.h"

#define TYPED(name) name##_64
#define WORD uint64_t
#define WORDS lwi_u64s
#define WORD_TYPE LW_I64
#include "hash/probe_typed.h"

static int64_t count_sketched(const probe_work *work) {
    int64_t set = 0;
    for (int word = 0; word < SKETCH_WORDS; word++) {
        uint64_t bits = 0;
        for (int worker = 0; worker < work->workers; worker++) {
            bits |= work->sketches[worker * SKETCH_WORDS + word];
        }
        set += __builtin_popcountll(bits);
    }
    return set;
}

static lw_status run_tasks(lw_context *context, probe_work *work) {
    const lwi_table_job *job = work->job;
    const bool wide = job->table.key_size == 8;
    if (job->step == LWI_ADOPT) {
        const int64_t tasks = job->source.buckets / ADOPTED_BUCKETS_PER_TASK + 1;
        work->workers = lwi_workers(context, tasks, 1);
        return lwi_parallel(context, work->workers, tasks, wide ? adopt_64 : adopt_32, work);
    }
    work->workers = lwi_workers(context, job->count, KEYS_PER_THREAD);
    if (job->step == LWI_SKETCH) {
        const size_t bytes = (size_t)work->workers * LWI_SKETCH_BITS / 8;
        void *memory = NULL;
        LWI_TRY(lwi_host_scratch(context, bytes, &memory));
        work->sketches = memset(memory, 0, bytes);
    }
    if (job->step == LWI_FIND || job->step == LWI_SKETCH) {
        return lwi_parallel(context, work->workers, lwi_divide_up(job->count, KEYS_PER_TASK),
                            wide ? read_table_64 : read_table_32, work);
    }
    const int64_t table_bytes = (int64_t)lwi_table_bytes(&job->table);
    work->workers =
        (int)lwi_min(work->workers, lwi_workers(context, table_bytes, TABLE_BYTES_PER_THREAD));
    LWI_TRY(lwi_parallel(context, work->workers, work->workers,
                         wide ? change_table_64 : change_table_32, work));
    return lwi_check_cancelled(context);
}

static lw_status reserve_strays(lw_context *context, probe_work *work) {
    const size_t list_bytes = (size_t)lwi_stray_room(work->job->count) * sizeof *work->strays;
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(context, list_bytes + lwi_lock_bytes(&work->job->table), &memory));
    work->strays = memory;
    work->locks = (uint32_t *)((char *)memory + list_bytes);
    return LW_OK;
}

/* Strays that a failure or a crowded table leaves out can still be found. */
static lw_status bring_strays_home(lw_context *context, probe_work *work, lw_status status) {
    const int64_t strays = work->stray_count;
    work->stray_count = lwi_min(strays, lwi_stray_room(work->job->count));
    if (status == LW_OK && !work->tally.crowded) {
        const int64_t tasks = lwi_divide_up(work->stray_count, STRAYS_PER_TASK);
        memset(work->locks, 0, lwi_lock_bytes(&work->job->table));
        status = lwi_parallel(context, lwi_workers(context, tasks, 1), tasks,
                              work->job->table.key_size == 8 ? evict_64 : evict_32, work);
    }
    work->tally.overflowed |= status != LW_OK || work->tally.crowded || strays > work->stray_count;
    return status;
}

lw_status LWI_CPU(lwi_probe)(lw_context *context, const void *untyped) {
    const lwi_table_job *job = untyped;
    probe_work work = {.job = job, .context = context};
    LWI_TRY(lwi_adds_keys(job->step) ? reserve_strays(context, &work) : LW_OK);
    lw_status status = run_tasks(context, &work);
    if (work.stray_count != 0) {
        status = bring_strays_home(context, &work, status);
    }
    if (work.sketches != NULL) {
        work.tally.changed = count_sketched(&work);
    }
    if (job->tally != NULL) {
        *job->tally = work.tally;
    }
    return status;
}
