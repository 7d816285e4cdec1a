/* Each piece of the input counts its keys by bucket, and then moves them to the places that follow
 * from all the counts. Buckets are found again rather than stored. */
#include "split/split.h"

#include "cpu/first_bad.h"
#include "cpu/pool.h"
#include "sort/host_numbers.h"
#include "sort/host_split.h"
#include "split/host_places.h"

/* Tuning. */
enum {
    BATCH = 512,
    MOST_BUCKETS = 1 << 13, /* beyond this, sorting wins */
    KEYS_PER_THREAD = 1 << 14,
    KEYS_PER_BUCKET = 256,
    PIECES_PER_THREAD = 8,
    LONGEST_PIECE = 1 << 21
};

typedef struct split {
    lwi_split_job job;
    const uint64_t *splitters; /* their numbers */
    int64_t piece_length;
    uint32_t *ids;     /* for sorting */
    int64_t *table;    /* each piece's counts, and then its places */
    uint32_t *tallies; /* each worker's */
    size_t pitch;      /* of both, in buckets */
    lwi_first_bad bad;
} split;

/* The mappers that vectorise. Returns whether every id was in range. */
LWI_INLINE bool map_integers(lwi_mapper mapper, const void *source, int count,
                             uint32_t *restrict buckets, size_t size) {
    uint32_t bad = 0;
    if (mapper.kind == LW_BY_IDS) {
        for (int i = 0; i < count; i++) {
            const uint64_t id = lwi_bits_at(source, (int)size, i);
            buckets[i] = (uint32_t)id;
            bad |= (uint32_t)(id >> 32) | (uint32_t)((uint32_t)id >= mapper.id_limit);
        }
    } else if (mapper.kind == LW_BY_BITS) {
        for (int i = 0; i < count; i++) {
            const uint64_t bits = lwi_bits_at(source, (int)size, i);
            buckets[i] =
                (size == 8 ? (uint32_t)(bits >> mapper.shift) : (uint32_t)bits >> mapper.shift) &
                (mapper.buckets - 1);
        }
    } else {
        for (int i = 0; i < count; i++) {
            const uint64_t bits = lwi_bits_at(source, (int)size, i);
            buckets[i] =
                size == 8 ? lwi_modulo_64(&mapper, bits) : lwi_modulo_32(&mapper, (uint32_t)bits);
        }
    }
    return bad == 0;
}

/* All the searches take each step together, so that their loads overlap. */
static void search_splitters(const split *work, const void *keys, int count,
                             uint32_t *restrict buckets) {
    const lwi_mapper *mapper = &work->job.mapper;
    uint64_t numbers[BATCH];
    lwi_find_wide_numbers(mapper->type, mapper->order, keys, count, numbers);
    memset(buckets, 0, (size_t)count * sizeof *buckets);
    for (uint32_t left = mapper->buckets; left > 1; left -= left / 2) {
        const uint64_t *middle = work->splitters + left / 2 - 1;
        for (int i = 0; i < count; i++) {
            buckets[i] += left / 2 & -(uint32_t)(middle[buckets[i]] <= numbers[i]);
        }
    }
}

static bool find_buckets(const split *work, int64_t begin, int count, uint32_t *restrict buckets) {
    const lwi_mapper mapper = work->job.mapper;
    const size_t size = lw_type_size(mapper.type);
    const char *source = (const char *)mapper.source + (size_t)begin * size;
    if (mapper.kind == LW_BY_SPLITTERS) {
        search_splitters(work, source, count, buckets);
        return true;
    }
    if (mapper.kind == LW_BY_RANGES) {
        for (int i = 0; i < count; i++) {
            buckets[i] = lwi_range_of(&mapper, lwi_bits_at(source, (int)size, i));
        }
        return true;
    }
    switch (size) {
    case 1:
        return map_integers(mapper, source, count, buckets, 1);
    case 2:
        return map_integers(mapper, source, count, buckets, 2);
    case 4:
        return map_integers(mapper, source, count, buckets, 4);
    default:
        return map_integers(mapper, source, count, buckets, 8);
    }
}

/* There is a bad id from `position` on. */
static void note_bad_id(split *work, int64_t position) {
    const lwi_mapper *mapper = &work->job.mapper;
    while (lwi_bits_at(mapper->source, lwi_lane_size(mapper->type), position) < mapper->id_limit) {
        position++;
    }
    lwi_note_bad(&work->bad, position);
}

static int64_t piece_end(const split *work, int64_t piece) {
    return lwi_min((piece + 1) * work->piece_length, work->job.count);
}

static void store_ids(void *shared, int64_t piece, int worker) {
    (void)worker;
    split *work = shared;
    const int64_t end = piece_end(work, piece);
    for (int64_t begin = piece * work->piece_length; begin < end; begin += BATCH) {
        if (!find_buckets(work, begin, (int)lwi_min(BATCH, end - begin), work->ids + begin)) {
            note_bad_id(work, begin);
            return;
        }
    }
}

static void count_piece(void *shared, int64_t piece, int worker) {
    split *work = shared;
    const size_t size = lw_type_size(work->job.mapper.type);
    uint32_t *tallies = work->tallies + (size_t)worker * LWI_TALLIES * work->pitch;
    memset(tallies, 0, LWI_TALLIES * work->pitch * sizeof *tallies);
    _Alignas(LWI_ALIGNMENT) uint32_t buckets[BATCH];
    const int64_t end = piece_end(work, piece);
    for (int64_t begin = piece * work->piece_length; begin < end; begin += BATCH) {
        const int count = (int)lwi_min(BATCH, end - begin);
        if (!find_buckets(work, begin, count, buckets)) {
            note_bad_id(work, begin);
            return;
        }
        lwi_tally(buckets, count, tallies, work->pitch,
                  (const char *)work->job.mapper.source + (size_t)begin * size, size);
    }
    lwi_sum_tallies(tallies, work->pitch, work->table + (size_t)piece * work->pitch);
}

static void move_piece(void *shared, int64_t piece, int worker) {
    (void)worker;
    const split *work = shared;
    const lwi_split_job *job = &work->job;
    const lwi_split_target target = {lw_type_size(job->type), job->value_size, job->split_keys,
                                     job->split_values, work->table + (size_t)piece * work->pitch};
    const char *values = job->value_size != 0 ? job->values : job->keys; /* C forbids NULL + 0 */
    _Alignas(LWI_ALIGNMENT) uint32_t buckets[BATCH];
    const int64_t end = piece_end(work, piece);
    for (int64_t begin = piece * work->piece_length; begin < end; begin += BATCH) {
        const int count = (int)lwi_min(BATCH, end - begin);
        (void)find_buckets(work, begin, count, buckets);
        lwi_split_items(&target, buckets, (const char *)job->keys + (size_t)begin * target.key_size,
                        values + (size_t)begin * job->value_size, count);
    }
}

static lw_status number_splitters(lw_context *context, split *work) {
    const lwi_mapper *mapper = &work->job.mapper;
    const int count = (int)mapper->buckets - 1;
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(context, mapper->buckets * sizeof(uint64_t), &memory));
    lwi_find_wide_numbers(mapper->type, mapper->order, mapper->splitters, count, memory);
    work->splitters = memory;
    for (int i = 1; i < count; i++) {
        if (work->splitters[i] < work->splitters[i - 1]) {
            return lwi_bad_data(LWI_BAD_SPLITTER, i);
        }
    }
    return LW_OK;
}

/* Several pieces for each thread let the faster ones do more, while a piece fills its buckets well.
 */
static int64_t count_pieces(int64_t count, int64_t buckets, int workers) {
    const int64_t shortest = lwi_max(KEYS_PER_THREAD, buckets * KEYS_PER_BUCKET);
    const int64_t wanted =
        workers > 1 ? lwi_min(count / shortest, (int64_t)workers * PIECES_PER_THREAD) : 1;
    return lwi_max(lwi_round_up(count / LONGEST_PIECE + 1, workers), wanted);
}

lw_status LWI_CPU(lwi_split)(lw_context *context, const void *untyped) {
    split work = {.job = *(const lwi_split_job *)untyped, .bad = LWI_NONE_BAD};
    lwi_mapper *mapper = &work.job.mapper;
    mapper->source = mapper->kind == LW_BY_IDS ? mapper->source : work.job.keys;
    if (mapper->kind == LW_BY_SPLITTERS) {
        LWI_TRY(number_splitters(context, &work));
    }
    const int64_t count = work.job.count;
    const int workers = lwi_workers(context, count, KEYS_PER_THREAD);
    const int64_t pieces = count_pieces(count, mapper->buckets, workers);
    work.piece_length = lwi_divide_up(count, pieces);
    void *memory = NULL;
    if (mapper->buckets > MOST_BUCKETS) {
        LWI_TRY(lwi_host_scratch(context, (size_t)(2 * count + 1) * sizeof(uint32_t), &memory));
        work.ids = memory;
        LWI_TRY(lwi_parallel(context, workers, pieces, store_ids, &work));
        LWI_TRY(lwi_report_bad(&work.bad, LWI_BAD_ID));
        return lwi_split_by_sorting(context, &work.job, work.ids);
    }
    work.pitch = lwi_places_pitch(mapper->buckets);
    const size_t table_bytes = (size_t)pieces * work.pitch * sizeof(int64_t);
    const size_t tally_bytes = (size_t)workers * LWI_TALLIES * work.pitch * sizeof(uint32_t);
    LWI_TRY(lwi_host_scratch(context, table_bytes + tally_bytes, &memory));
    work.table = memory;
    work.tallies = (uint32_t *)((char *)memory + table_bytes);
    LWI_TRY(lwi_parallel(context, workers, pieces, count_piece, &work));
    LWI_TRY(lwi_report_bad(&work.bad, LWI_BAD_ID));
    lwi_find_places(work.table, pieces, work.pitch, mapper->buckets, work.job.offsets);
    return lwi_parallel(context, workers, pieces, move_piece, &work);
}
