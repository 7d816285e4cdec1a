/* Sorting keys without values by vector partitions, when they are too many for one cache.
 *
 * Each tile is copied to scratch memory and parted there, in the cache, at the pivots of a sample.
 * A bucket then gathers its run from every tile and is halved, again in the cache. So nothing is
 * counted or scattered, and the buckets are about equal however the keys are spread. */
#include "sort/host_sort.h"

#include <stdatomic.h>
#include <string.h>

/* Tuning. */
enum {
    TILE_BYTES = 512 << 10,
    BUCKET_BYTES = 512 << 10,
    MOST_BUCKETS = 256, /* half as many for keys of 8 bytes, which make twice the tiles */
    BUCKETS_PER_THREAD = 8,
    LEAST_BUCKET = 4096, /* keys */
    SAMPLES_PER_BUCKET = 32,
    MOST_SAMPLES = 2048
};

_Static_assert(LWI_SORT_LONGEST_TASK * sizeof(uint32_t) / TILE_BYTES * MOST_BUCKETS *
                       sizeof(uint32_t) <=
                   LWI_SORT_MOST_BUCKETS * sizeof(int64_t),
               "the runs of a piece's tiles must fit its row of the table");

typedef struct tiling {
    const lwi_sort_crew *crew;
    const lwi_sort_range *range;
    int64_t tiles;
    int64_t length; /* of a tile; the last may be shorter */
    int buckets;
    uint64_t pivots[MOST_BUCKETS]; /* the least number that each bucket but the first may hold */
    uint32_t *ends;                /* of each tile's runs */
    int64_t starts[MOST_BUCKETS + 1];
    int gathered; /* the bucket that the whole crew is gathering */
    atomic_bool needs_stability;
} tiling;

/* A key that would be several pivots gets a bucket of its own. */
static void choose_pivots(tiling *work) {
    const lwi_sort_crew *crew = work->crew;
    const int64_t count = work->range->count;
    const int64_t to_share =
        lwi_min((int64_t)crew->workers * BUCKETS_PER_THREAD, count / LEAST_BUCKET);
    const int64_t to_fit = count * (int64_t)crew->sorter->key_size / BUCKET_BYTES;
    const int wanted = (int)lwi_min(MOST_BUCKETS >> crew->sorter->key_size / 8,
                                    lwi_max(2, lwi_max(to_share, to_fit)));
    const int samples = (int)lwi_min(MOST_SAMPLES, (int64_t)wanted * SAMPLES_PER_BUCKET);
    uint64_t numbers[MOST_SAMPLES];
    lwi_sample_numbers(crew, work->range, samples, numbers);
    uint64_t last = 0;
    work->buckets = 1;
    for (int bucket = 1; bucket < wanted; bucket++) {
        const uint64_t number = numbers[bucket * samples / wanted];
        if (number >= last && last < work->range->order.mask) {
            last = number + (number == last);
            work->pivots[work->buckets++] = last;
        }
    }
}

/* Parts keys that belong to buckets `first` up to `end`, and start `skipped` keys into a tile. */
static void part_keys(const tiling *work, lwi_sort_range keys, int64_t skipped, int first, int end,
                      uint32_t *ends) {
    while (end - first > 1) {
        const int middle = (first + end) / 2;
        const lwi_sort_range lower = lwi_cut_below(work->crew->sorter, &keys, work->pivots[middle]);
        part_keys(work, lower, skipped, first, middle, ends);
        skipped += lower.count;
        first = middle;
    }
    ends[first] = (uint32_t)(skipped + keys.count);
}

static void part_tile(void *shared, int64_t task, int worker) {
    (void)worker;
    tiling *work = shared;
    if (work->needs_stability) {
        return;
    }
    const lwi_sorter *sorter = work->crew->sorter;
    lwi_sort_range tile = *work->range;
    tile.begin += task * work->length;
    tile.count = lwi_min(work->length, tile.count - task * work->length);
    memcpy(lwi_keys_at(sorter, LWI_IN_SCRATCH, tile.begin),
           lwi_keys_at(sorter, tile.side, tile.begin), (size_t)tile.count * sorter->key_size);
    tile.side = LWI_IN_SCRATCH;
    if (tile.floats) {
        lwi_sort_range surveyed = tile;
        const lwi_key_survey survey = lwi_survey_alone(sorter, &surveyed);
        if (!lwi_numbers_suffice(sorter, &tile, &survey)) {
            work->needs_stability = true;
            return;
        }
    }
    part_keys(work, tile, 0, 0, work->buckets, work->ends + task * work->buckets);
}

static void find_starts(tiling *work) {
    memset(work->starts, 0, (size_t)(work->buckets + 1) * sizeof *work->starts);
    for (int64_t tile = 0; tile < work->tiles; tile++) {
        for (int bucket = 0; bucket < work->buckets; bucket++) {
            work->starts[bucket + 1] += work->ends[tile * work->buckets + bucket];
        }
    }
}

static lwi_sort_range bucket_range(const tiling *work, int64_t bucket) {
    lwi_sort_range range = *work->range;
    range.begin += work->starts[bucket];
    range.count = work->starts[bucket + 1] - work->starts[bucket];
    range.side = LWI_IN_OUTPUT;
    range.depth++;
    return range;
}

/* Fills `part` of a bucket's place in the output. */
static void gather(const tiling *work, int64_t bucket, lwi_sort_range part) {
    const lwi_sorter *sorter = work->crew->sorter;
    const int64_t end = part.begin + part.count;
    int64_t place = work->range->begin + work->starts[bucket];
    for (int64_t tile = 0; place < end; tile++) {
        const uint32_t *run_end = work->ends + tile * work->buckets + bucket;
        const int64_t run_begin = bucket == 0 ? 0 : run_end[-1];
        const int64_t to_source = work->range->begin + tile * work->length + run_begin - place;
        const int64_t first = lwi_max(place, part.begin);
        place += *run_end - run_begin;
        if (first < place) {
            memcpy(lwi_keys_at(sorter, LWI_IN_OUTPUT, first),
                   lwi_keys_at(sorter, LWI_IN_SCRATCH, first + to_source),
                   (size_t)(lwi_min(place, end) - first) * sorter->key_size);
        }
    }
}

static bool needs_crew(const tiling *work, int64_t bucket) {
    return lwi_needs_crew(work->crew, work->range, bucket_range(work, bucket).count);
}

/* One thread finishes such keys in place, so the runs of other buckets stay intact. */
static void sort_bucket(void *shared, int64_t bucket, int worker) {
    const tiling *work = shared;
    const lwi_sort_range range = bucket_range(work, bucket);
    if (!needs_crew(work, bucket)) {
        gather(work, bucket, range);
        lwi_sort_alone(work->crew, worker, range);
    }
}

static void gather_piece(void *shared, int64_t task, int worker) {
    (void)worker;
    const tiling *work = shared;
    gather(work, work->gathered,
           lwi_crew_piece(work->crew, bucket_range(work, work->gathered), task));
}

/* All are gathered first, because sorting one overwrites scratch memory and the table. */
static lw_status sort_large_buckets(tiling *work) {
    for (work->gathered = 0; work->gathered < work->buckets; work->gathered++) {
        if (needs_crew(work, work->gathered)) {
            const lwi_sort_range range = bucket_range(work, work->gathered);
            LWI_TRY(lwi_crew_pass(work->crew, &range, gather_piece, work));
        }
    }
    for (int bucket = 0; bucket < work->buckets; bucket++) {
        if (needs_crew(work, bucket)) {
            LWI_TRY(lwi_sort_range_with(*work->crew, bucket_range(work, bucket)));
        }
    }
    return LW_OK;
}

lw_status lwi_sort_by_tiles(const lwi_sort_crew *crew, const lwi_sort_range *range, bool *sorted) {
    tiling work;
    work.crew = crew;
    work.range = range;
    work.ends = (uint32_t *)crew->table;
    work.needs_stability = false;
    const int64_t bytes = range->count * (int64_t)crew->sorter->key_size;
    work.length =
        lwi_divide_up(range->count, lwi_round_up(lwi_divide_up(bytes, TILE_BYTES), crew->workers));
    work.tiles = lwi_divide_up(range->count, work.length);
    choose_pivots(&work);
    LWI_TRY(lwi_parallel(crew->context, crew->workers, work.tiles, part_tile, &work));
    *sorted = !work.needs_stability;
    if (!*sorted) {
        return LW_OK;
    }
    find_starts(&work);
    LWI_TRY(lwi_parallel(crew->context, crew->workers, work.buckets, sort_bucket, &work));
    return sort_large_buckets(&work);
}
