#include "harness/hashing.h"

#include "core/context.h"
#include "lanewise/hash.h"
#include "lanewise/move.h"
#include "lanewise/runs.h"
#include "lanewise/scan.h"

static lw_map *map;

static size_t key_size(const bench_work *work) {
    return lw_type_size(work->what->type);
}

static lw_status make_values(const bench_work *work, void *side) {
    return lw_scan(work->context, LW_SUM, work->what->type, work->input, lw_whole(work->count),
                   side, NULL);
}

static lw_status insert(const bench_work *work) {
    LWI_TRY(lw_map_clear(work->context, map));
    return lw_map_insert(work->context, map, work->input, work->side, work->count);
}

static lw_status open_map(const bench_work *work) {
    lw_hash_options options;
    lw_hash_options_init(&options);
    options.load = 0.8;
    LWI_TRY(lw_map_create(work->context, work->what->type, key_size(work), &options, &map));
    return insert(work);
}

static lw_status find(const bench_work *work) {
    return lw_map_find(work->context, map, work->input, work->count, work->output, NULL, NULL);
}

static lw_status close_map(const bench_work *work) {
    const lw_status status = find(work);
    lw_map_destroy(map);
    map = NULL;
    return status;
}

static lw_status number_keys(const bench_work *work) {
    lw_id_table *table = NULL;
    LWI_TRY(lw_id_table_create(work->context, work->what->type,
                               key_size(work) == 4 ? LW_I32 : LW_I64, NULL, &table));
    const lw_status status =
        lw_id_table_insert(work->context, table, work->input, work->count, work->output);
    lw_id_table_destroy(table);
    return status;
}

/* A stretch of runs is made on the host and repeated. */
static lw_status make_runs(const bench_work *work, void *side) {
    enum { STRETCH = 1 << 20 };
    void *memory = NULL;
    LWI_TRY(lwi_host_allocate(work->context, STRETCH * sizeof(uint32_t), &memory));
    uint32_t *keys = memory;
    uint32_t key = 0;
    for (int64_t i = 0; i < lwi_min(STRETCH, work->count); i++) {
        key += bench_hash(i) >> (64 - work->what->bits) == 0;
        keys[i] = key;
    }
    lw_status status = LW_OK;
    for (int64_t at = 0; at < work->count && status == LW_OK; at += STRETCH) {
        const size_t bytes = (size_t)lwi_min(STRETCH, work->count - at) * sizeof *keys;
        status = lw_copy(work->context, at == 0 ? memory : side, bytes, (uint32_t *)side + at);
    }
    lwi_host_free(work->context, memory);
    return status;
}

static lw_status find_runs(const bench_work *work) {
    int64_t *lengths = work->what->extension == &bench_run_lengths ? work->side_output : NULL;
    return lw_run_lengths(work->context, LW_U32, work->side, work->count, work->output, NULL,
                          lengths, bench_run_count(work), NULL);
}

static lw_status sum_by_key(const bench_work *work) {
    return lw_reduce_by_key(work->context, LW_SUM, LW_U32, work->side, LW_U32, work->input,
                            work->count, work->output, work->side_output, bench_run_count(work),
                            NULL);
}

/* The peers of larger tables would take minutes. */
enum { MOST_KEYS = 1 << 26 };

const bench_extension bench_map_insert = {insert,    make_values,         sizeof(uint64_t),   0,
                                          MOST_KEYS, .prepare = open_map, .finish = close_map};
const bench_extension bench_map_find = {find,      make_values,         sizeof(uint64_t),   0,
                                        MOST_KEYS, .prepare = open_map, .finish = close_map};
const bench_extension bench_number_keys = {number_keys, .most_elements = MOST_KEYS};
const bench_extension bench_unique = {find_runs, make_runs, .side_size = sizeof(int64_t)};
const bench_extension bench_run_lengths = {find_runs, make_runs, sizeof(int64_t),
                                           .side_output_size = sizeof(int64_t)};
const bench_extension bench_sum_by_key = {sum_by_key, make_runs, sizeof(int64_t),
                                          .side_output_size = sizeof(uint32_t)};
