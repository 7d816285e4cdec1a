/* A multimap is its pairs sorted by key, and a map from each key to the number of its run. */
#include "core/check.h"
#include "core/portable.h"
#include "core/refusals.h"
#include "hash/map.h"
#include "lanewise/move.h"
#include "lanewise/runs.h"
#include "lanewise/sort.h"

#include <string.h>

struct lw_multimap {
    lw_map map;
    char *values;
    size_t value_size;
    int64_t pairs;
    int64_t runs;
    /* The runs' starts and a 0 for missing keys, then their lengths and a 0. */
    int64_t *extents;
};

static size_t extent_bytes(const lw_multimap *multimap) {
    return 2 * (size_t)(multimap->runs + 1) * sizeof(int64_t);
}

static int64_t *lengths_of(const lw_multimap *multimap) {
    return multimap->extents + multimap->runs + 1;
}

typedef struct build_job {
    lw_multimap *multimap;
    const void *keys;
    const void *values;
    int64_t count;
} build_job;

static lw_status list_runs(lw_context *context, lw_multimap *multimap, const void *sorted,
                           int64_t count, void **unique) {
    const lw_type type = multimap->map.key_type;
    LWI_TRY(lw_unique(context, type, sorted, count, NULL, &multimap->runs, NULL));
    void *memory = NULL;
    LWI_TRY(lw_allocate(multimap->map.owner, extent_bytes(multimap), &memory));
    multimap->extents = memory;
    const int64_t zero = 0;
    LWI_TRY(lw_fill(context, LW_I64, &zero, 1, multimap->extents + multimap->runs));
    LWI_TRY(lw_fill(context, LW_I64, &zero, 1, lengths_of(multimap) + multimap->runs));
    LWI_TRY(lwi_device_scratch(context, (size_t)multimap->runs * lw_type_size(type), unique));
    lw_runs_options options;
    lw_runs_options_init(&options);
    options.capacity = multimap->runs;
    return lw_run_lengths(context, type, sorted, count, *unique, multimap->extents,
                          lengths_of(multimap), &multimap->runs, &options);
}

static lw_status build(lw_context *context, const build_job *job, lw_multimap *multimap) {
    const lw_type type = multimap->map.key_type;
    void *values = NULL;
    LWI_TRY(lw_allocate(multimap->map.owner, (size_t)job->count * multimap->value_size, &values));
    multimap->values = values;
    void *sorted = NULL;
    LWI_TRY(lwi_device_scratch(context, (size_t)job->count * lw_type_size(type), &sorted));
    LWI_TRY(lw_sort_pairs(context, type, job->keys, multimap->value_size, job->values, job->count,
                          sorted, values, NULL));
    void *unique = NULL;
    LWI_TRY(list_runs(context, multimap, sorted, job->count, &unique));
    LWI_TRY(lwi_map_rebuild(context, &multimap->map, multimap->runs));
    const lwi_table_job numbering = {LWI_ASSIGN, .keys = unique, .count = multimap->runs};
    LWI_TRY(lwi_map_apply(context, &multimap->map, numbering));
    return lw_synchronize(context);
}

static void release(const lw_multimap *multimap) {
    lw_free(multimap->map.owner, multimap->map.table.memory);
    lw_free(multimap->map.owner, multimap->values);
    lw_free(multimap->map.owner, multimap->extents);
}

static lw_status assign(lw_context *context, const void *untyped) {
    const build_job *job = untyped;
    lw_multimap *old = job->multimap;
    LWI_TRY(lwi_check_may_wait(context));
    lw_multimap built = {old->map, .value_size = old->value_size, .pairs = job->count};
    built.map.size = 0;
    built.map.table.memory = NULL;
    built.map.table.value_size = job->count <= INT32_MAX ? 4 : 8;
    const lw_status status = build(context, job, &built);
    release(status == LW_OK ? old : &built);
    if (status == LW_OK) {
        *old = built;
    }
    return status;
}

lw_status lw_multimap_assign(lw_context *context, lw_multimap *multimap, const void *keys,
                             const void *values, int64_t count) {
    LWI_TRY(lwi_check_pointer("multimap", multimap));
    LWI_TRY(lwi_map_check(context, &multimap->map, count));
    build_job job = {multimap, keys, values, count};
    const lwi_array arrays[] = {
        lwi_elements("keys", &job.keys, LWI_READ, count, multimap->map.key_type),
        lwi_items("values", &job.values, LWI_READ, count, multimap->value_size),
    };
    return lwi_run(context, LWI_PORTABLE(assign), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_multimap_create(lw_context *context, lw_type key_type, size_t value_size,
                             const lw_hash_options *options, lw_multimap **multimap) {
    LWI_TRY(lwi_check_pointer("multimap", multimap));
    *multimap = NULL;
    LWI_TRY(lwi_check_range("value_size", (int64_t)value_size, 1, LW_MAX_VALUE_SIZE));
    lw_multimap empty = {.value_size = value_size};
    LWI_TRY(lwi_map_start(context, key_type, sizeof(uint32_t), options, &empty.map));
    void *memory = NULL;
    LWI_TRY(lwi_host_allocate(context, sizeof empty, &memory));
    *multimap = memcpy(memory, &empty, sizeof empty);
    return LW_OK;
}

void lw_multimap_destroy(lw_multimap *multimap) {
    if (multimap != NULL) {
        release(multimap);
        lwi_host_free(multimap->map.owner, multimap);
    }
}

lw_status lw_multimap_describe(const lw_multimap *multimap, lw_hash_info *info) {
    LWI_TRY(lwi_check_pointer("multimap", multimap));
    LWI_TRY(lw_map_describe(&multimap->map, info));
    info->bytes += (size_t)multimap->pairs * multimap->value_size +
                   (multimap->extents != NULL ? extent_bytes(multimap) : 0);
    return LW_OK;
}

const void *lw_multimap_values(const lw_multimap *multimap) {
    return multimap != NULL ? multimap->values : NULL;
}

typedef struct find_job {
    const lw_multimap *multimap;
    const void *keys;
    int64_t count;
    int64_t *starts;
    int64_t *lengths;
} find_job;

static lw_status find(lw_context *context, const void *untyped) {
    const find_job *job = untyped;
    const lw_multimap *multimap = job->multimap;
    if (multimap->runs == 0) {
        const int64_t zero = 0;
        LWI_TRY(lw_fill(context, LW_I64, &zero, job->count, job->starts));
        return lw_fill(context, LW_I64, &zero, job->count, job->lengths);
    }
    const lw_type run_type = lwi_value_carrier(&multimap->map);
    lwi_table_job search = {LWI_FIND, .keys = job->keys, .count = job->count,
                            .missing = (uint64_t)multimap->runs};
    LWI_TRY(
        lwi_device_scratch(context, (size_t)job->count * lw_type_size(run_type), &search.results));
    LWI_TRY(lwi_map_search(context, &multimap->map, search));
    LWI_TRY(lw_gather(context, sizeof(int64_t), multimap->extents, multimap->runs + 1, run_type,
                      search.results, job->count, job->starts));
    return lw_gather(context, sizeof(int64_t), lengths_of(multimap), multimap->runs + 1, run_type,
                     search.results, job->count, job->lengths);
}

lw_status lw_multimap_find(lw_context *context, const lw_multimap *multimap, const void *keys,
                           int64_t count, int64_t *starts, int64_t *lengths) {
    LWI_TRY(lwi_check_pointer("multimap", multimap));
    LWI_TRY(lwi_map_check(context, &multimap->map, count));
    find_job job = {multimap, keys, count, starts, lengths};
    const lwi_array arrays[] = {
        lwi_elements("keys", &job.keys, LWI_READ, count, multimap->map.key_type),
        lwi_elements("starts", &job.starts, LWI_WRITE, count, LW_I64),
        lwi_elements("lengths", &job.lengths, LWI_WRITE, count, LW_I64),
    };
    return lwi_run(context, LWI_PORTABLE(find), &job, arrays, LWI_COUNT_OF(arrays));
}
