/* Changing a table on the CPU. A large batch is split, stably, by the part of the table where each
 * key's search starts. One thread then takes a whole part, which stays in its cache and needs no
 * atomic operations. The few keys that leave their parts are settled afterwards. */
#include "cpu/pool.h"
#include "hash/host_probe.h"
#include "sort/host_split.h"
#include "split/host_places.h"

static const struct {
    int64_t wave; /* the most keys that are split at once */
    int64_t piece;
    int64_t keys_per_thread;
    int64_t table_bytes_per_thread;
    int64_t part_bytes;
    int64_t most_parts;
    int64_t keys_per_part;
    int64_t cached_bytes;        /* up to here, splitting takes longer than changing the table... */
    int fewest_threads;          /* ...so it needs this many */
    int64_t alone_from_bytes;    /* one thread splits only for a table this large... */
    int64_t alone_bytes_per_key; /* ...and where keys share cache lines */
} tuning = {1 << 24, 1 << 16, 1 << 14, 64 << 10, 512 << 10, 64, 1 << 12, 8 << 20, 4, 16 << 20, 32};

typedef struct wave {
    lwi_probing *step;
    int workers;
    uint32_t parts;
    uint32_t scale; /* a bucket's part is the top half of its number times this */
    size_t pitch;
    int64_t begin;
    int64_t count;
    int64_t piece_length; /* a multiple of 64 */
    int64_t *places;
    int64_t *offsets;
    uint32_t *tallies; /* each worker's */
    uint64_t *deferred;
    char *keys;
    char *values; /* NULL for LWI_ERASE; the results of LWI_ADMIT replace them */
} wave;

typedef struct piece_batch {
    int64_t begin; /* in the job's arrays */
    int count;
    const char *keys;
    _Alignas(LWI_ALIGNMENT) uint32_t parts[LWI_VISIT_KEYS];
} piece_batch;

/* Finds the parts of a piece's nth batch of keys, if it has so many. */
static bool read_batch(const wave *work, int64_t piece, int64_t nth, piece_batch *batch) {
    const lwi_table_job *job = work->step->job;
    const int64_t first = piece * work->piece_length + nth * LWI_VISIT_KEYS;
    const int64_t end = lwi_min((piece + 1) * work->piece_length, work->count);
    if (first >= end) {
        return false;
    }
    batch->begin = work->begin + first;
    batch->count = (int)lwi_min(LWI_VISIT_KEYS, end - first);
    batch->keys = (const char *)job->keys + batch->begin * job->table.key_size;
    work->step->loops->find_parts(&job->table, batch->keys, batch->count, work->scale,
                                  batch->parts);
    return true;
}

static void count_piece(void *shared, int64_t piece, int worker) {
    const wave *work = shared;
    uint32_t *tallies = work->tallies + (size_t)worker * LWI_TALLIES * work->pitch;
    memset(tallies, 0, LWI_TALLIES * work->pitch * sizeof *tallies);
    memset(work->deferred + piece * work->piece_length / 64, 0, (size_t)work->piece_length / 8);
    piece_batch batch;
    for (int64_t nth = 0; read_batch(work, piece, nth, &batch); nth++) {
        lwi_tally(batch.parts, batch.count, tallies, work->pitch, batch.keys,
                  (size_t)work->step->job->table.key_size);
    }
    lwi_sum_tallies(tallies, work->pitch, work->places + (size_t)piece * work->pitch);
}

static void split_piece(void *shared, int64_t piece, int worker) {
    (void)worker;
    const wave *work = shared;
    const lwi_table_job *job = work->step->job;
    const int value_size = work->values != NULL ? job->table.value_size : 0;
    const lwi_split_target target = {(size_t)job->table.key_size, (size_t)value_size, work->keys,
                                     work->values, work->places + (size_t)piece * work->pitch};
    _Alignas(LWI_ALIGNMENT) uint64_t implied[LWI_VISIT_KEYS];
    piece_batch batch;
    for (int64_t nth = 0; read_batch(work, piece, nth, &batch); nth++) {
        const void *values = implied;
        if (job->values != NULL) {
            values = (const char *)job->values + batch.begin * value_size;
        } else if (value_size != 0) {
            work->step->loops->count_up(value_size, job->first_value + (uint64_t)batch.begin,
                                        batch.count, implied);
        }
        lwi_split_items(&target, batch.parts, batch.keys, values, batch.count);
    }
}

static void open_on_wave(const wave *work, lwi_prober *prober) {
    const bool admitting = work->step->job->step == LWI_ADMIT;
    lwi_open_prober(
        prober, work->step,
        (lwi_probe_arrays){work->keys, work->values, admitting ? work->values : NULL, NULL});
}

static uint32_t first_bucket(const wave *work, int64_t part) {
    return (uint32_t)lwi_min(lwi_divide_up(part << 32, work->scale),
                             (int64_t)work->step->job->table.buckets + 1);
}

/* Memory gives lines faster in order than as the keys ask for them. */
static void fetch_buckets(const lwi_table *table, uint32_t first, uint32_t count) {
    const char *end = lwi_bucket_at(table, first + count);
    for (const char *line = lwi_bucket_at(table, first); line < end; line += LWI_CACHE_LINE) {
        (void)*(const volatile char *)line;
    }
}

static void change_part(void *shared, int64_t part, int worker) {
    (void)worker;
    const wave *work = shared;
    lwi_prober prober;
    open_on_wave(work, &prober);
    prober.first_bucket = first_bucket(work, part);
    prober.bucket_count = first_bucket(work, part + 1) - prober.first_bucket;
    prober.deferred = work->deferred;
    if (work->offsets[part + 1] - work->offsets[part] > prober.bucket_count) {
        fetch_buckets(&work->step->job->table, prober.first_bucket, prober.bucket_count);
    }
    lwi_probe_keys(&prober, work->offsets[part], work->offsets[part + 1]);
    lwi_close_prober(&prober);
}

LWI_INLINE void return_batch(const wave *work, const piece_batch *batch, int64_t *restrict places,
                             int size) {
    char *results = (char *)work->step->job->results + batch->begin * size;
    const char *values = work->values;
    for (int i = 0, count = batch->count; i < count; i++) {
        const int64_t place = places[batch->parts[i]]++;
        lwi_prefetch(values + place * size, LWI_CACHE_LINE);
        lwi_set_word(results, i, size, lwi_word_at(values, place, size));
    }
}

/* Undoes the split for the results. Each piece's places have moved on to where the next began. */
static void return_piece(void *shared, int64_t piece, int worker) {
    (void)worker;
    const wave *work = shared;
    int64_t *places = piece == 0 ? work->offsets : work->places + (size_t)(piece - 1) * work->pitch;
    piece_batch batch;
    for (int64_t nth = 0; read_batch(work, piece, nth, &batch); nth++) {
        if (work->step->job->table.value_size == 4) {
            return_batch(work, &batch, places, 4);
        } else {
            return_batch(work, &batch, places, 8);
        }
    }
}

static lw_status run_wave(wave *work, int64_t pieces) {
    lw_context *context = work->step->context;
    LWI_TRY(lwi_parallel(context, work->workers, pieces, count_piece, work));
    lwi_find_places(work->places, pieces, work->pitch, work->parts, work->offsets);
    LWI_TRY(lwi_parallel(context, work->workers, pieces, split_piece, work));
    LWI_TRY(lwi_parallel(context, work->workers, work->parts, change_part, work));
    lwi_prober prober;
    open_on_wave(work, &prober);
    lwi_probe_deferred(&prober, work->deferred, work->count);
    lwi_close_prober(&prober);
    const bool admitting = work->step->job->step == LWI_ADMIT;
    return lwi_parallel(context, work->workers, admitting ? pieces : 0, return_piece, work);
}

/* Returns the next `bytes` of a block. */
static void *carve(char **memory, size_t bytes) {
    *memory += bytes;
    return *memory - bytes;
}

static lw_status run_waves(wave *work) {
    const lwi_table_job *job = work->step->job;
    const int64_t longest = lwi_divide_up(job->count, lwi_divide_up(job->count, tuning.wave));
    const int64_t pieces = lwi_round_up(lwi_divide_up(longest, tuning.piece), work->workers);
    work->piece_length = lwi_round_up(lwi_divide_up(longest, pieces), 8 * LWI_ALIGNMENT);
    const size_t room = (size_t)(pieces * work->piece_length);
    const size_t key_bytes = room * (size_t)job->table.key_size;
    const size_t value_bytes = job->step == LWI_ERASE ? 0 : room * (size_t)job->table.value_size;
    const size_t row_bytes = work->pitch * sizeof(int64_t);
    const size_t tally_bytes = (size_t)work->workers * LWI_TALLIES * work->pitch * sizeof(uint32_t);
    void *block = NULL;
    LWI_TRY(lwi_host_scratch(work->step->context,
                             key_bytes + value_bytes + room / 8 + (size_t)(pieces + 1) * row_bytes +
                                 tally_bytes,
                             &block));
    char *memory = block;
    work->keys = carve(&memory, key_bytes);
    work->values = value_bytes != 0 ? carve(&memory, value_bytes) : NULL;
    work->deferred = carve(&memory, room / 8);
    work->offsets = carve(&memory, row_bytes);
    work->places = carve(&memory, (size_t)pieces * row_bytes);
    work->tallies = carve(&memory, tally_bytes);
    for (; work->begin < job->count && !lwi_probing_stopped(work->step); work->begin += longest) {
        work->count = lwi_min(longest, job->count - work->begin);
        LWI_TRY(run_wave(work, pieces));
    }
    return LW_OK;
}

static bool splitting_pays(int workers, int64_t table_bytes, int64_t keys) {
    if (workers > 1) {
        return workers >= tuning.fewest_threads || table_bytes > tuning.cached_bytes;
    }
    return table_bytes >= tuning.alone_from_bytes &&
           table_bytes <= keys * tuning.alone_bytes_per_key;
}

lw_status lwi_change_table(lwi_probing *step) {
    const lwi_table_job *job = step->job;
    const int64_t bytes = (int64_t)lwi_table_bytes(&job->table);
    const int64_t keys = lwi_min(job->count, tuning.wave);
    const int workers =
        (int)lwi_min(lwi_workers(step->context, keys, tuning.keys_per_thread),
                     lwi_workers(step->context, bytes, tuning.table_bytes_per_thread));
    if (!splitting_pays(workers, bytes, keys)) {
        lwi_prober prober;
        lwi_open_prober(&prober, step,
                        (lwi_probe_arrays){job->keys, job->values, job->results, NULL});
        lwi_probe_keys(&prober, 0, job->count);
        lwi_close_prober(&prober);
        return LW_OK;
    }
    const int64_t wanted = lwi_min(lwi_divide_up(bytes, tuning.part_bytes),
                                   lwi_min(keys / tuning.keys_per_part, tuning.most_parts));
    const int64_t parts = lwi_round_up(wanted, workers);
    wave work = {step, workers, (uint32_t)parts,
                 (uint32_t)((parts << 32) / ((int64_t)job->table.buckets + 1)),
                 .pitch = lwi_places_pitch(parts)};
    return run_waves(&work);
}
