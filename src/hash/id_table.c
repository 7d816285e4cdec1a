/* Dense ids. A batch's new keys are admitted with the places where they first appear, which
 * renumber.h then turns into ids. */
#include "core/check.h"
#include "core/portable.h"
#include "core/refusals.h"
#include "hash/map.h"
#include "hash/renumber.h"
#include "lanewise/move.h"
#include "lanewise/reduce.h"
#include "lanewise/scan.h"

#include <string.h>

static const struct {
    int64_t prefix_from;
    int64_t gpu_prefix_from;
    int64_t prefix_divisor;
    int64_t shortest_prefix;
    int64_t repeats_in_prefix; /* of each new key, on average */
    int64_t swept_slots;       /* for each new key; with more, new keys are looked up instead */
    int64_t gpu_swept_slots;
    int64_t gpu_always_swept;
} tuning = {1 << 12, 1 << 24, 32, 512, 12, 3, 16, 1 << 22};

struct lw_id_table {
    lw_map map; /* from key to id */
    lw_type id_type;
    char *keys; /* in order of id */
    int64_t count;
    int64_t capacity;
    bool stale; /* an insertion failed, and the map must be made again from the keys */
};

lw_status lw_id_table_create(lw_context *context, lw_type key_type, lw_type id_type,
                             const lw_hash_options *options, lw_id_table **table) {
    LWI_TRY(lwi_check_pointer("table", table));
    *table = NULL;
    if (id_type != LW_I32 && id_type != LW_I64) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "id_type: must be LW_I32 or LW_I64");
    }
    lw_id_table empty = {.id_type = id_type};
    LWI_TRY(lwi_map_start(context, key_type, lw_type_size(id_type), options, &empty.map));
    void *memory = NULL;
    LWI_TRY(lwi_host_allocate(context, sizeof empty, &memory));
    *table = memcpy(memory, &empty, sizeof empty);
    return LW_OK;
}

void lw_id_table_destroy(lw_id_table *table) {
    if (table != NULL) {
        lw_free(table->map.owner, table->keys);
        lw_free(table->map.owner, table->map.table.memory);
        lwi_host_free(table->map.owner, table);
    }
}

static size_t key_bytes(const lw_id_table *table, int64_t count) {
    return (size_t)count * lw_type_size(table->map.key_type);
}

lw_status lw_id_table_describe(const lw_id_table *table, lw_hash_info *info) {
    LWI_TRY(lwi_check_pointer("table", table));
    LWI_TRY(lw_map_describe(&table->map, info));
    info->keys = table->count;
    info->bytes += key_bytes(table, table->capacity);
    return LW_OK;
}

const void *lw_id_table_keys(const lw_id_table *table) {
    return table != NULL ? table->keys : NULL;
}

static lw_status lengthen_list(lw_context *context, lw_id_table *table, int64_t count) {
    if (count <= table->capacity) {
        return LW_OK;
    }
    const int64_t capacity = lwi_max(count, table->capacity + table->capacity / 4);
    void *longer = NULL;
    LWI_TRY(lw_allocate(table->map.owner, key_bytes(table, capacity), &longer));
    lw_status status = lw_copy(context, table->keys, key_bytes(table, table->count), longer);
    if (status == LW_OK && table->count != 0) {
        status = lw_synchronize(context);
    }
    lw_free(table->map.owner, status == LW_OK ? table->keys : longer);
    if (status == LW_OK) {
        table->keys = longer;
        table->capacity = capacity;
    }
    return status;
}

/* Gives the listed keys from `begin` up to `end` their ids. */
static lw_status number(lw_context *context, lw_id_table *table, int64_t begin, int64_t end) {
    const lwi_table_job job = {LWI_ASSIGN, .keys = table->keys + key_bytes(table, begin),
                               .count = end - begin, .first_value = (uint64_t)begin};
    return lwi_map_apply(context, &table->map, job);
}

/* Replaces the values that a batch was admitted with by ids, and lists its new keys. */
static lw_status renumber(lw_context *context, lw_id_table *table, lwi_renumber_job job) {
    const int64_t stretches = lwi_divide_up(job.count, LWI_MARKS_PER_STRETCH);
    const size_t mark_bytes =
        (size_t)stretches * (LWI_MARKS_PER_STRETCH / LWI_MARKS_PER_WORD) * sizeof *job.marks;
    void *memory = NULL;
    LWI_TRY(lwi_device_scratch(context, mark_bytes + (size_t)stretches * sizeof(int64_t), &memory));
    job.marks = memory;
    job.stretches = (int64_t *)((char *)memory + mark_bytes);
    job.step = LWI_MARK;
    LWI_TRY(lwi_run(context, LWI_BACKENDS(lwi_renumber), &job, NULL, 0));
    lw_scan_options options;
    lw_scan_options_init(&options);
    options.exclusive = true;
    LWI_TRY(lw_scan(context, LW_SUM, LW_I64, job.stretches, lw_whole(stretches), job.stretches,
                    &options));
    job.step = LWI_NUMBER_BATCH;
    LWI_TRY(lwi_run(context, LWI_BACKENDS(lwi_renumber), &job, NULL, 0));
    const int64_t added = table->map.size - table->count;
    const int64_t swept = context->gpu != NULL
                              ? lwi_max(tuning.gpu_swept_slots * added, tuning.gpu_always_swept)
                              : tuning.swept_slots * added;
    if (lwi_slot_count(&job.table) > swept) {
        return number(context, table, table->count, table->map.size);
    }
    job.step = LWI_NUMBER_TABLE;
    return lwi_run(context, LWI_BACKENDS(lwi_renumber), &job, NULL, 0);
}

/* `ids` is not NULL. */
static lw_status admit(lw_context *context, lw_id_table *table, const void *keys, int64_t count,
                       void *ids) {
    const uint64_t first = (uint64_t)table->count;
    table->stale = true;
    const lwi_table_job job = {LWI_ADMIT, .keys = keys, .count = count, .first_value = first,
                               .results = ids};
    LWI_TRY(lwi_map_apply(context, &table->map, job));
    const int64_t added = table->map.size - table->count;
    LWI_TRY(lengthen_list(context, table, table->map.size));
    char *new_keys = table->keys + key_bytes(table, table->count);
    if (added == count) { /* so each key's place has given it its id */
        LWI_TRY(lw_copy(context, keys, key_bytes(table, count), new_keys));
    } else if (added != 0) {
        LWI_TRY(renumber(
            context, table,
            (lwi_renumber_job){
                .table = table->map.table, keys, ids, count, first, .new_keys = new_keys}));
    }
    table->count = table->map.size;
    table->stale = false;
    return lw_synchronize(context);
}

typedef struct id_job {
    lw_id_table *changed;
    const lw_id_table *table;
    const void *keys;
    int64_t count;
    void *ids;
} id_job;

static lw_status find(lw_context *context, const void *untyped) {
    const id_job *job = untyped;
    const lwi_table_job search = {LWI_FIND, .keys = job->keys, .count = job->count,
                                  .results = job->ids, .missing = UINT64_MAX};
    return job->ids != NULL ? lwi_map_search(context, &job->table->map, search) : LW_OK;
}

/* If a prefix brings few new keys, the rest may bring none, and then one search does everything. */
static lw_status try_prefix(lw_context *context, const id_job *job, bool *done) {
    lw_id_table *table = job->changed;
    const int64_t prefix = lwi_max(job->count / tuning.prefix_divisor, tuning.shortest_prefix);
    int64_t new_keys = 0;
    LWI_TRY(lwi_map_estimate(context, &table->map, job->keys, prefix, &new_keys));
    if (new_keys * tuning.repeats_in_prefix > prefix) {
        return LW_OK;
    }
    LWI_TRY(admit(context, table, job->keys, prefix, job->ids));
    LWI_TRY(find(context, job));
    lwi_value least = {0};
    LWI_TRY(
        lw_reduce(context, LW_MIN, table->id_type, job->ids, lw_whole(job->count), &least, NULL));
    *done = (table->id_type == LW_I32 ? least.i32 : least.i64) >= 0;
    return LW_OK;
}

static lw_status insert(lw_context *context, const void *untyped) {
    const id_job *job = untyped;
    lw_id_table *table = job->changed;
    LWI_TRY(lwi_check_may_wait(context));
    if (table->stale) {
        LWI_TRY(lwi_map_empty(context, &table->map));
        LWI_TRY(table->count != 0 ? number(context, table, 0, table->count) : LW_OK);
        table->stale = false;
    }
    bool done = job->count == 0;
    const int64_t tried_from = context->gpu != NULL ? tuning.gpu_prefix_from : tuning.prefix_from;
    if (job->ids != NULL && job->count >= tried_from) {
        LWI_TRY(try_prefix(context, job, &done));
    }
    void *ids = job->ids;
    if (!done && ids == NULL) {
        LWI_TRY(
            lwi_device_scratch(context, (size_t)job->count * lw_type_size(table->id_type), &ids));
    }
    return done ? LW_OK : admit(context, table, job->keys, job->count, ids);
}

static lw_status run(lw_context *context, id_job job) {
    const lw_id_table *table = job.table;
    if (table == NULL) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "table: is NULL");
    }
    LWI_TRY(lwi_map_check(context, &table->map, job.count));
    if (job.changed != NULL && table->id_type == LW_I32 && table->count + job.count > INT32_MAX) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "count: so many keys need ids of type LW_I64");
    }
    if (job.changed == NULL && table->stale) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "table: its last insertion failed; insert again first");
    }
    const bool writes_ids = job.ids != NULL || job.changed == NULL;
    const lwi_array arrays[] = {
        lwi_elements("keys", &job.keys, LWI_READ, job.count, table->map.key_type),
        lwi_elements("ids", &job.ids, LWI_WRITE, writes_ids ? job.count : 0, table->id_type),
    };
    return lwi_run(context, job.changed != NULL ? LWI_PORTABLE(insert) : LWI_PORTABLE(find), &job,
                   arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_id_table_insert(lw_context *context, lw_id_table *table, const void *keys,
                             int64_t count, void *ids) {
    return run(context, (id_job){table, table, keys, count, ids});
}

lw_status lw_id_table_find(lw_context *context, const lw_id_table *table, const void *keys,
                           int64_t count, void *ids) {
    return run(context, (id_job){NULL, table, keys, count, ids});
}
