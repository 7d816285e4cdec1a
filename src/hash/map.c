#include "hash/map.h"

#include "core/check.h"
#include "core/portable.h"
#include "core/refusals.h"

#include <string.h>

void lw_hash_options_init(lw_hash_options *options) {
    if (options != NULL) {
        *options = (lw_hash_options){.size = sizeof *options, .load = 0.6};
    }
}

lw_status lwi_map_start(lw_context *context, lw_type key_type, size_t value_size,
                        const lw_hash_options *options, lw_map *map) {
    lw_hash_options chosen;
    lw_hash_options_init(&chosen);
    LWI_TRY(lwi_check_pointer("context", context));
    LWI_TRY(lwi_take_options(&chosen, options));
    const int key_size = (int)lw_type_size(key_type);
    if (key_size < 4 || lwi_is_float(key_type)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "key_type: must be a 32 or 64-bit integer type");
    }
    if (value_size != 4 && value_size != 8) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "value_size: must be 4 or 8, not %zu", value_size);
    }
    if (!(chosen.load >= 0.05 && chosen.load <= 0.95)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "load: %g is outside 0.05..0.95", chosen.load);
    }
    /* Scrambling the seed gives a multiplier with bits all over, whatever the seed is. */
    const uint64_t usual = 0xbf58476d7feb352dU;
    const uint64_t multiplier = (usual ^ ~lwi_hash_64(chosen.seed, usual)) | 1;
    const uint64_t erased =
        key_size == 4 ? lwi_hash_32(UINT32_MAX, multiplier) : lwi_hash_64(UINT64_MAX, multiplier);
    const lwi_table table = {.key_size = key_size,
                             .value_size = (int)value_size,
                             .multiplier = multiplier,
                             .erased = erased};
    *map = (lw_map){.owner = context, .key_type = key_type, .load = chosen.load, .table = table};
    return LW_OK;
}

static int gpu_of(const lw_context *context) {
    return context->gpu != NULL ? lwi_gpu.ordinal(context) : -1;
}

lw_status lwi_map_check(const lw_context *context, const lw_map *map, int64_t count) {
    LWI_TRY(lwi_check_pointer("context", context));
    LWI_TRY(lwi_check_pointer("map", map));
    LWI_TRY(lwi_check_count("count", count));
    if (gpu_of(context) != gpu_of(map->owner)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "context: works on another device than the table's");
    }
    return LW_OK;
}

lw_status lw_map_create(lw_context *context, lw_type key_type, size_t value_size,
                        const lw_hash_options *options, lw_map **map) {
    LWI_TRY(lwi_check_pointer("map", map));
    *map = NULL;
    lw_map empty;
    LWI_TRY(lwi_map_start(context, key_type, value_size, options, &empty));
    void *memory = NULL;
    LWI_TRY(lwi_host_allocate(context, sizeof empty, &memory));
    *map = memcpy(memory, &empty, sizeof empty);
    return LW_OK;
}

void lw_map_destroy(lw_map *map) {
    if (map != NULL) {
        lw_free(map->owner, map->table.memory);
        lwi_host_free(map->owner, map);
    }
}

lw_status lw_map_describe(const lw_map *map, lw_hash_info *info) {
    LWI_TRY(lwi_check_pointer("map", map));
    LWI_TRY(lwi_check_pointer("info", info));
    const int64_t slots = (int64_t)map->table.buckets * (LWI_CODE_BYTES / map->table.key_size);
    *info = (lw_hash_info){map->size, slots, lwi_table_bytes(&map->table), map->overflowed};
    return LW_OK;
}

typedef struct map_call {
    lwi_table_job job;
    lw_map *changed;
    const lw_map *searched;
} map_call;

static lw_status apply(lw_context *context, const void *untyped) {
    const map_call *call = untyped;
    return call->changed != NULL ? lwi_map_apply(context, call->changed, call->job)
                                 : lwi_map_search(context, call->searched, call->job);
}

static lw_status change(lw_context *context, map_call call) {
    lwi_table_job *job = &call.job;
    LWI_TRY(lwi_map_check(context, call.changed, job->count));
    const lwi_array arrays[] = {
        lwi_elements("keys", &job->keys, LWI_READ, job->count, call.changed->key_type),
        lwi_elements("values", &job->values, LWI_READ, job->step == LWI_ASSIGN ? job->count : 0,
                     lwi_value_carrier(call.changed)),
    };
    return lwi_run(context, LWI_PORTABLE(apply), &call, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_map_insert(lw_context *context, lw_map *map, const void *keys, const void *values,
                        int64_t count) {
    const lwi_table_job job = {LWI_ASSIGN, .keys = keys, .count = count, .values = values};
    return change(context, (map_call){job, .changed = map});
}

lw_status lw_map_erase(lw_context *context, lw_map *map, const void *keys, int64_t count) {
    const lwi_table_job job = {LWI_ERASE, .keys = keys, .count = count};
    return change(context, (map_call){job, .changed = map});
}

lw_status lw_map_find(lw_context *context, const lw_map *map, const void *keys, int64_t count,
                      void *values, uint8_t *found, const void *missing) {
    LWI_TRY(lwi_map_check(context, map, count));
    const lw_type carrier = lwi_value_carrier(map);
    map_call call = {{LWI_FIND, .keys = keys, .count = count}, .searched = map};
    lwi_table_job *job = &call.job;
    job->results = values;
    job->flags = found;
    job->missing = missing != NULL ? lwi_read_value(carrier, missing).u64 : 0;
    const lwi_array arrays[] = {
        lwi_elements("keys", &job->keys, LWI_READ, count, map->key_type),
        lwi_elements("values", &job->results, LWI_WRITE, values != NULL ? count : 0, carrier),
        lwi_elements("found", &job->flags, LWI_WRITE, found != NULL ? count : 0, LW_U8),
    };
    return lwi_run(context, LWI_PORTABLE(apply), &call, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_map_clear(lw_context *context, lw_map *map) {
    LWI_TRY(lwi_map_check(context, map, 0));
    LWI_TRY(lwi_check_may_wait(context));
    LWI_TRY(lwi_map_empty(context, map));
    return lw_synchronize(context);
}

lw_status lw_map_reserve(lw_context *context, lw_map *map, int64_t count) {
    LWI_TRY(lwi_map_check(context, map, count));
    LWI_TRY(lwi_check_may_wait(context));
    LWI_TRY(lwi_map_rebuild(context, map, lwi_max(count, map->size)));
    return lw_synchronize(context);
}
