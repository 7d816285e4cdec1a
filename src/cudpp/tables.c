/* The three kinds of hash table: a map, a table of ids and a multimap. */
#include "core/check.h"
#include "cudpp/adapt.h"
#include "cudpp/plan.h"
#include "cudpp_hash.h"
#include "lanewise/hash.h"

#include <math.h>

const unsigned int CUDPP_HASH_KEY_NOT_FOUND = UINT32_MAX;

/* Only the table of its own type exists. */
typedef struct hash_table {
    lwi_plan plan;
    lw_hash_options options;
    lw_map *map;
    lw_id_table *ids;
    lw_multimap *multimap;
    bool used;       /* it may hold keys */
    unsigned values; /* in the multimap */
} hash_table;

static void release_table(lwi_plan *plan) {
    const hash_table *table = (hash_table *)plan;
    lw_map_destroy(table->map);
    lw_id_table_destroy(table->ids);
    lw_multimap_destroy(table->multimap);
}

static lw_status start_table(hash_table *table, const CUDPPHashTableConfig *config) {
    const double least_load = 0.05;
    const double most_load = 0.95;
    lw_context *context = table->plan.context;
    lw_hash_options *options = &table->options;
    lw_hash_options_init(options);
    options->load = fmin(fmax(1.0 / config->space_usage, least_load), most_load);
    switch (config->type) {
    case CUDPP_BASIC_HASH_TABLE:
        LWI_TRY(lw_map_create(context, LW_U32, sizeof(uint32_t), options, &table->map));
        return lw_map_reserve(context, table->map, config->kInputSize);
    case CUDPP_COMPACTING_HASH_TABLE:
        return lw_id_table_create(context, LW_U32, LW_I32, options, &table->ids);
    case CUDPP_MULTIVALUE_HASH_TABLE:
        return lw_multimap_create(context, LW_U32, sizeof(uint32_t), options, &table->multimap);
    default:
        return LWI_FAIL(LW_ERROR_ARGUMENT, "type: is not a type of table");
    }
}

CUDPPResult cudppHashTable(CUDPPHandle library, CUDPPHandle *table,
                           const CUDPPHashTableConfig *config) {
    LWI_TRY_CUDPP(lwi_plan_begin(library, table));
    LWI_TRY_CUDPP(lwi_cudpp_result(lwi_check_pointer("config", config)));
    if (!(config->space_usage >= 1)) {
        return LWI_FAIL(CUDPP_ERROR_ILLEGAL_CONFIGURATION, "space_usage: must be at least 1");
    }
    lwi_plan *plan = NULL;
    const lwi_plan settings = {.kind = LWI_CUDPP_TABLE, .release = release_table};
    LWI_TRY_CUDPP(lwi_plan_create(settings, sizeof(hash_table), &plan));
    return lwi_plan_finish(plan, start_table((hash_table *)plan, config), table);
}

CUDPPResult cudppDestroyHashTable(CUDPPHandle library, CUDPPHandle table) {
    (void)library;
    return lwi_plan_destroy(table, LWI_CUDPP_TABLE);
}

static lw_status empty_table(hash_table *table) {
    if (table->map != NULL) {
        return lw_map_clear(table->plan.context, table->map);
    }
    lw_id_table *fresh = NULL;
    LWI_TRY(lw_id_table_create(table->plan.context, LW_U32, LW_I32, &table->options, &fresh));
    lw_id_table_destroy(table->ids);
    table->ids = fresh;
    return LW_OK;
}

static lw_status replace_contents(hash_table *table, const void *keys, const void *values,
                                  int64_t count) {
    lw_context *context = table->plan.context;
    if (table->multimap != NULL) {
        LWI_TRY(lwi_check_range("count", count, 0, UINT32_MAX));
        LWI_TRY(lw_multimap_assign(context, table->multimap, keys, values, count));
        table->values = (unsigned)count;
        return LW_OK;
    }
    /* A call that is refused must not empty the table. */
    if (count != 0) {
        LWI_TRY(lwi_check_pointer("keys", keys));
        LWI_TRY(table->map != NULL ? lwi_check_pointer("values", values)
                                   : lwi_check_range("count", count, 0, INT32_MAX));
    }
    LWI_TRY(table->used ? empty_table(table) : LW_OK);
    table->used = true;
    return table->map != NULL ? lw_map_insert(context, table->map, keys, values, count)
                              : lw_id_table_insert(context, table->ids, keys, count, NULL);
}

CUDPPResult cudppHashInsert(CUDPPHandle table, const void *keys, const void *values, size_t count) {
    lwi_plan *plan = NULL;
    LWI_TRY_CUDPP(lwi_plan_open(table, LWI_CUDPP_TABLE, count, &plan));
    return lwi_cudpp_result(replace_contents((hash_table *)plan, keys, values, (int64_t)count));
}

typedef struct extents_job {
    const lw_multimap *multimap;
    const void *keys;
    int64_t count;
    void *pairs;
} extents_job;

static lw_status find_extents(lw_context *context, const void *untyped) {
    const extents_job *job = untyped;
    void *starts = NULL;
    void *lengths = NULL;
    LWI_TRY(lwi_gpu_scratch(context, (size_t)job->count * sizeof(int64_t), &starts));
    LWI_TRY(lwi_gpu_scratch(context, (size_t)job->count * sizeof(int64_t), &lengths));
    LWI_TRY(lw_multimap_find(context, job->multimap, job->keys, job->count, starts, lengths));
    return lwi_pair_extents(context, starts, lengths, job->count, job->pairs);
}

CUDPPResult cudppHashRetrieve(CUDPPHandle table, const void *keys, void *results, size_t count) {
    lwi_plan *plan = NULL;
    LWI_TRY_CUDPP(lwi_plan_open(table, LWI_CUDPP_TABLE, count, &plan));
    const hash_table *found = (hash_table *)plan;
    if (found->multimap != NULL) {
        extents_job job = {found->multimap, keys, (int64_t)count, results};
        const lwi_array arrays[] = {
            lwi_elements("results", &job.pairs, LWI_WRITE, 2 * job.count, LW_U32)};
        return LWI_RUN_PLAN(plan, find_extents, &job, arrays);
    }
    LWI_TRY_CUDPP(lwi_cudpp_result(count != 0 ? lwi_check_pointer("results", results) : LW_OK));
    LWI_TRY_CUDPP(lwi_plan_spare_input(plan, &keys, count * sizeof(uint32_t), results));
    return lwi_cudpp_result(
        found->map != NULL
            ? lw_map_find(plan->context, found->map, keys, (int64_t)count, results, NULL,
                          &CUDPP_HASH_KEY_NOT_FOUND)
            : lw_id_table_find(plan->context, found->ids, keys, (int64_t)count, results));
}

static CUDPPResult find_multivalue(CUDPPHandle handle, const char *name, const void *output,
                                   const hash_table **table) {
    lwi_plan *plan = NULL;
    LWI_TRY_CUDPP(lwi_plan_find(handle, LWI_CUDPP_TABLE, &plan));
    *table = (hash_table *)plan;
    if ((*table)->multimap == NULL) {
        return LWI_FAIL(CUDPP_ERROR_ILLEGAL_CONFIGURATION, "table: is not a multivalue table");
    }
    return lwi_cudpp_result(lwi_check_pointer(name, output));
}

CUDPPResult cudppMultivalueHashGetValuesSize(CUDPPHandle table, unsigned int *count) {
    const hash_table *found = NULL;
    LWI_TRY_CUDPP(find_multivalue(table, "count", count, &found));
    *count = found->values;
    return CUDPP_SUCCESS;
}

CUDPPResult cudppMultivalueHashGetAllValues(CUDPPHandle table, unsigned int **values) {
    const hash_table *found = NULL;
    LWI_TRY_CUDPP(find_multivalue(table, "values", values, &found));
    *values = (unsigned *)lw_multimap_values(found->multimap);
    return CUDPP_SUCCESS;
}
