/* Dense ids. A batch's new keys are admitted, which flags where each first appears; compacting by
 * those flags lists them in order, and each is then assigned its place in the list. */
#include "core/check.h"
#include "core/portable.h"
#include "core/refusals.h"
#include "hash/map.h"
#include "lanewise/compact.h"
#include "lanewise/move.h"
#include "lanewise/reduce.h"

#include <string.h>

static const struct {
    int64_t prefix_from;
    int64_t gpu_prefix_from;
    int64_t prefix_divisor;
    int64_t repeats_in_prefix; /* of each new key, on average */
} tuning = {1 << 14, 1 << 24, 32, 12};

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

static lw_status admit(lw_context *context, lw_id_table *table, const void *keys, int64_t count) {
    const int64_t flag_words = lwi_divide_up(count, sizeof(int64_t));
    const int64_t zero = 0;
    void *flags = NULL;
    LWI_TRY(lwi_device_scratch(context, (size_t)(flag_words + 1) * sizeof zero, &flags));
    LWI_TRY(lw_fill(context, LW_I64, &zero, flag_words, flags));
    table->stale = true;
    const lwi_table_job job = {LWI_ADMIT, .keys = keys, .count = count,
                               .first_value = (uint64_t)table->count, .flags = flags};
    LWI_TRY(lwi_map_apply(context, &table->map, job));
    const int64_t total = table->map.size;
    if (total != table->count) {
        LWI_TRY(lengthen_list(context, table, total));
        lw_compact_options options;
        lw_compact_options_init(&options);
        options.capacity = total - table->count;
        LWI_TRY(lw_compact(context, table->map.key_type, keys, flags, count,
                           table->keys + key_bytes(table, table->count),
                           (int64_t *)flags + flag_words, &options));
    }
    /* If every key was new, the positions that they were admitted with are their ids. */
    if (total != table->count && total != table->count + count) {
        LWI_TRY(number(context, table, table->count, total));
    }
    table->count = total;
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
    const int64_t prefix = job->count / tuning.prefix_divisor;
    const int64_t before = table->count;
    LWI_TRY(admit(context, table, job->keys, prefix));
    if ((table->count - before) * tuning.repeats_in_prefix > prefix) {
        return LW_OK;
    }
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
    LWI_TRY(done ? LW_OK : admit(context, table, job->keys, job->count));
    return done ? LW_OK : find(context, job);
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
