/* Deciding how large a map's table is, and running steps on it.
 *
 * A batch may repeat keys any number of times, so the room that it needs is estimated from a sample
 * of its codes. If that was too little, placement fails, the table grows, and the batch runs again,
 * which gives the same result as running it once. */
#include "core/portable.h"
#include "core/refusals.h"
#include "hash/map.h"
#include "lanewise/move.h"

#include <math.h>

static const struct {
    int64_t estimated_from; /* a smaller first batch just gets room for every key */
    double estimate_margin; /* in standard deviations */
    int64_t least_room;
    uint32_t patience; /* probes, while the table may be too small */
    int64_t growth_when_crowded;
    double dense_load; /* from here up, memory matters more than time */
    double dense_slack;
    double dense_growth;
    double growth;
    uint32_t longest_stride;
    uint32_t longest_leap;
    double buried_load; /* that erased slots may add to the map's own */
} tuning = {1 << 15, 4, 32, 256, 4, 0.8, 1.035, 1.2, 2, 16, 512, 0.04};

static int slots_per_bucket(const lw_map *map) {
    return LWI_CODE_BYTES / map->table.key_size;
}

static int64_t slots_at(const lw_map *map, double load) {
    return (int64_t)(load * map->table.buckets * slots_per_bucket(map));
}

static int64_t room_of(const lw_map *map) {
    return slots_at(map, map->load);
}

static lw_status take_step(lw_context *context, const lw_map *map, lwi_table_job job,
                           lwi_table_tally *tally) {
    job.table = map->table;
    job.vacant = map->size + map->buried == 0;
    if (job.probes == 0) {
        job.probes = map->overflowed ? lwi_enough_probes(&map->table) : LWI_NESTS;
    }
    job.tally = tally;
    return lwi_run(context, LWI_BACKENDS(lwi_probe), &job, NULL, 0);
}

static lw_status add_keys(lw_context *context, lw_map *map, lwi_table_job job,
                          lwi_table_tally *tally) {
    const lw_status status = take_step(context, map, job, tally);
    map->size += tally->changed;
    map->buried += tally->buried;
    map->overflowed |= tally->overflowed;
    return status;
}

static lw_status allocate_table(lw_map *map, int64_t count) {
    const double buckets =
        floor((double)lwi_max(count, tuning.least_room) / map->load / slots_per_bucket(map)) + 1;
    if (buckets > INT32_MAX) {
        return LWI_FAIL(LW_ERROR_MEMORY, "a table cannot have memory for %lld keys",
                        (long long)count);
    }
    lwi_table *table = &map->table;
    table->buckets = (uint32_t)buckets;
    const uint32_t longest = 1U << (31 - __builtin_clz(table->buckets));
    table->stride_mask = (uint32_t)lwi_min(longest, tuning.longest_stride) - 1;
    table->leap_mask = (uint32_t)lwi_min(longest, tuning.longest_leap) - 1;
    void *memory = NULL;
    LWI_TRY(lw_allocate(map->owner, lwi_table_bytes(table), &memory));
    table->memory = memory;
    return LW_OK;
}

lw_status lwi_map_rebuild(lw_context *context, lw_map *map, int64_t count) {
    lw_map rebuilt = *map;
    LWI_TRY(allocate_table(&rebuilt, count));
    lw_status status = lwi_map_empty(context, &rebuilt);
    if (status == LW_OK && map->size != 0) {
        lwi_table_tally tally = {0};
        const lwi_table_job job = {LWI_ADOPT, .count = map->size,
                                   .probes = lwi_enough_probes(&rebuilt.table),
                                   .source = map->table};
        status = add_keys(context, &rebuilt, job, &tally);
    }
    if (status != LW_OK) {
        lw_free(map->owner, rebuilt.table.memory);
        return status;
    }
    lw_free(map->owner, map->table.memory);
    *map = rebuilt;
    return LW_OK;
}

/* A cancelled fill is repeated, because half a table would be no table. */
lw_status lwi_map_empty(lw_context *context, lw_map *map) {
    const uint64_t ones = UINT64_MAX;
    const int64_t words = (int64_t)(lwi_table_bytes(&map->table) / sizeof ones);
    lw_status status = LW_OK;
    bool cancelled = false;
    while ((status = lw_fill(context, LW_U64, &ones, words, map->table.memory)) ==
           LW_ERROR_CANCELLED) {
        cancelled = true;
    }
    if (status == LW_OK) {
        map->size = 0;
        map->buried = 0;
        map->overflowed = false;
    }
    return cancelled ? LW_ERROR_CANCELLED : status;
}

/* Growing by a factor keeps the cost of many small insertions linear. */
static lw_status grow(lw_context *context, lw_map *map, int64_t count) {
    const double factor = map->load >= tuning.dense_load ? tuning.dense_growth : tuning.growth;
    return lwi_map_rebuild(context, map, lwi_max(count, (int64_t)(factor * (double)map->size)));
}

/* Linear counting (Whang, Vander-Zanden and Taylor, 1990) on a sample that is chosen by code, so
 * that a key's copies are all in it or all out. */
lw_status lwi_map_estimate(lw_context *context, const lw_map *map, const void *keys, int64_t count,
                           int64_t *estimate) {
    lwi_table_job job = {LWI_SKETCH, .keys = keys, .count = lwi_min(count, LWI_LARGEST_BATCH)};
    int shift = 0;
    while (job.count >> shift > LWI_SKETCH_BITS) {
        shift++;
    }
    job.sample_mask = ((uint64_t)1 << shift) - 1;
    lwi_table_tally tally = {0};
    LWI_TRY(take_step(context, map, job, &tally));
    const double clear = 1 - (double)tally.changed / (LWI_SKETCH_BITS + 1);
    const double sampled = -LWI_SKETCH_BITS * log(clear);
    const bool only_updates = tally.changed == 0 && map->size != 0;
    const double margin = only_updates ? 0 : tuning.estimate_margin * sqrt(sampled + 1);
    *estimate = lwi_min(job.count, (int64_t)ldexp(sampled + margin, shift));
    return LW_OK;
}

static bool has_room(const lw_map *map, int64_t size) {
    return map->table.buckets != 0 && size <= room_of(map) &&
           size + map->buried <= slots_at(map, map->load + tuning.buried_load);
}

static lw_status make_room(lw_context *context, lw_map *map, const lwi_table_job *job) {
    int64_t new_keys = job->count;
    if (!has_room(map, map->size + new_keys) &&
        (map->size != 0 || job->count >= tuning.estimated_from)) {
        LWI_TRY(lwi_map_estimate(context, map, job->keys, job->count, &new_keys));
    }
    return has_room(map, map->size + new_keys) ? LW_OK : grow(context, map, map->size + new_keys);
}

static lw_status insert(lw_context *context, lw_map *map, lwi_table_job job) {
    const bool first = map->table.buckets == 0;
    const int64_t most = map->size + job.count;
    LWI_TRY(make_room(context, map, &job));
    for (;;) {
        lwi_table_tally tally = {0};
        job.probes = has_room(map, most) ? lwi_enough_probes(&map->table) : tuning.patience;
        LWI_TRY(add_keys(context, map, job, &tally));
        if (!tally.crowded) {
            break;
        }
        const int64_t roomier = tuning.growth_when_crowded * lwi_max(room_of(map), map->size);
        LWI_TRY(lwi_map_rebuild(context, map, lwi_min(most, roomier)));
    }
    const double fitting = tuning.dense_slack * (double)map->size + 2 * (double)tuning.least_room;
    const bool dense = map->load >= tuning.dense_load;
    const bool loose = dense && (double)room_of(map) > fitting;
    if (first && (loose || !has_room(map, map->size))) {
        return lwi_map_rebuild(context, map, map->size);
    }
    return has_room(map, map->size) ? LW_OK : grow(context, map, map->size);
}

static lw_status erase(lw_context *context, lw_map *map, lwi_table_job job) {
    lwi_table_tally tally = {0};
    const lw_status status = map->size != 0 ? take_step(context, map, job, &tally) : LW_OK;
    map->size -= tally.changed;
    map->buried += tally.buried;
    return status;
}

static void *advanced(const void *array, int64_t count, int size) {
    return array != NULL ? (char *)array + count * size : NULL;
}

static lwi_table_job batch_of(const lw_map *map, lwi_table_job job, int64_t begin) {
    job.count = lwi_min(job.count - begin, LWI_LARGEST_BATCH);
    job.keys = advanced(job.keys, begin, map->table.key_size);
    job.values = advanced(job.values, begin, map->table.value_size);
    job.results = advanced(job.results, begin, map->table.value_size);
    job.flags = advanced(job.flags, begin, 1);
    job.first_value += (uint64_t)begin;
    return job;
}

lw_status lwi_map_apply(lw_context *context, lw_map *map, lwi_table_job job) {
    LWI_TRY(lwi_check_may_wait(context));
    for (int64_t begin = 0; begin < job.count; begin += LWI_LARGEST_BATCH) {
        const lwi_table_job batch = batch_of(map, job, begin);
        LWI_TRY(job.step == LWI_ERASE ? erase(context, map, batch) : insert(context, map, batch));
    }
    return LW_OK;
}

lw_status lwi_map_search(lw_context *context, const lw_map *map, lwi_table_job job) {
    if (map->size == 0) {
        const uint8_t no = 0;
        LWI_TRY(lw_fill(context, LW_U8, &no, job.flags != NULL ? job.count : 0, job.flags));
        return lw_fill(context, lwi_value_carrier(map), &job.missing,
                       job.results != NULL ? job.count : 0, job.results);
    }
    job.step = LWI_FIND;
    for (int64_t begin = 0; begin < job.count; begin += LWI_LARGEST_BATCH) {
        LWI_TRY(take_step(context, map, batch_of(map, job, begin), NULL));
    }
    return LW_OK;
}
