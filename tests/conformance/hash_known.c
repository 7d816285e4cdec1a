/* Inputs that break other hash tables, and bad arguments to tables and runs. */
#include "lanewise/hash.h"
#include "lanewise/runs.h"
#include "ledger.h"

#include <math.h>

#define REFUSED(words, call) REQUIRE_FAILURE(LW_ERROR_ARGUMENT, words, call)

static lw_map *densest_map(const session *on) {
    lw_hash_options options;
    lw_hash_options_init(&options);
    options.load = 0.95;
    lw_map *map = NULL;
    REQUIRE_OK(lw_map_create(on->context, LW_U32, sizeof(uint32_t), &options, &map));
    return map;
}

static lw_hash_info info_of(const lw_map *map) {
    lw_hash_info info;
    REQUIRE_OK(lw_map_describe(map, &info));
    return info;
}

static void no_reserved_key(const session *on) {
    const uint32_t keys[] = {UINT32_MAX, 0, 5, 6};
    const uint32_t values[] = {1, UINT32_MAX, 0, 0};
    uint32_t results[4];
    uint8_t found[4];
    lw_map *map = densest_map(on);
    REQUIRE_OK(lw_map_insert(on->context, map, keys, values, 3));
    REQUIRE_OK(lw_map_find(on->context, map, keys, 4, results, found, NULL));
    assert_memory_equal(results, values, sizeof values);
    assert_memory_equal(found, "\1\1\1\0", sizeof found);
    lw_map_destroy(map);
}

/* Whatever fails, a key that was inserted stays. */
static lw_status attempt_resizing(lw_context *context, void *unused) {
    const uint32_t keys[] = {4, 5, 6};
    lw_map *map = NULL;
    lw_status status = lw_map_create(context, LW_U32, sizeof *keys, NULL, &map);
    status = status == LW_OK ? lw_map_insert(context, map, keys, keys, 3) : status;
    const bool inserted = status == LW_OK;
    status = status == LW_OK ? lw_map_reserve(context, map, 5000) : status;
    status = status == LW_OK ? lw_map_erase(context, map, keys, 2) : status;
    status = status == LW_OK ? lw_map_reserve(context, map, 0) : status;
    if (inserted) {
        uint32_t value = 0;
        const lw_status searched = lw_map_find(context, map, keys + 2, 1, &value, NULL, NULL);
        status = status == LW_OK ? searched : status;
        assert_true(searched == LW_OK ? value == 6 : searched == LW_ERROR_MEMORY);
    }
    lw_map_destroy(map);
    return status;
}

static void failed_resizing(const session *on) {
    ledger_fail_each(on, attempt_resizing, NULL);
}

/* The second half of the keys is missing from a table that is as full as it gets. */
static void spaced_keys_in_a_full_table(const session *on) {
    enum { COUNT = 65536 };
    uint32_t *keys = allocate(sizeof *keys * 2 * COUNT);
    uint32_t *results = allocate(sizeof *results * 2 * COUNT);
    uint8_t *found = allocate((size_t)2 * COUNT);
    for (uint32_t i = 0; i < 2 * COUNT; i++) {
        keys[i] = i * COUNT + i / COUNT;
    }
    lw_map *map = densest_map(on);
    REQUIRE_OK(lw_map_insert(on->context, map, keys, keys, COUNT));
    REQUIRE(COUNT > 0.949 * (double)info_of(map).slots, "the table is not full");
    REQUIRE(!info_of(map).overflowed, "a key is outside its four buckets");
    REQUIRE_OK(lw_map_find(on->context, map, keys, (int64_t)2 * COUNT, results, found, NULL));
    assert_memory_equal(results, keys, COUNT * sizeof *keys);
    for (int i = 0; i < 2 * COUNT; i++) {
        assert_int_equal(found[i], i < COUNT);
    }
    lw_map_destroy(map);
    free(keys);
    free(results);
    free(found);
}

/* Whether the hash of seed 0 gives a key the first buckets of a small table for all its nests. */
static bool collides(uint32_t key) {
    key = (key ^ key >> 16) * 0x7feb352dU;
    key = (key ^ key >> 15) * 0x846ca68bU;
    return (~(key ^ key >> 16) & 0xfc00003fU) == 0;
}

static void failed_placements(const session *on) {
    enum { COUNT = 100 };
    uint32_t keys[COUNT];
    uint32_t results[COUNT];
    for (uint32_t key = 0, count = 0; count < COUNT; key++) {
        keys[count] = key;
        count += collides(key);
    }
    lw_map *map = densest_map(on);
    REQUIRE_OK(lw_map_insert(on->context, map, keys, keys, COUNT));
    REQUIRE(info_of(map).overflowed, "the keys no longer collide");
    REQUIRE_OK(lw_map_find(on->context, map, keys, COUNT, results, NULL, NULL));
    assert_memory_equal(results, keys, sizeof keys);
    REQUIRE_OK(lw_map_erase(on->context, map, keys, COUNT));
    assert_int_equal(info_of(map).keys, 0);
    lw_map_destroy(map);
}

static void erase_and_insert_again(const session *on) {
    uint32_t odd_then_even[100];
    for (uint32_t i = 0; i < 100; i++) {
        odd_then_even[i] = i % 50 * 2 + 1 + i / 50;
    }
    lw_map *map = densest_map(on);
    REQUIRE_OK(lw_map_insert(on->context, map, odd_then_even, odd_then_even, 100));
    REQUIRE_OK(lw_map_erase(on->context, map, odd_then_even, 50));
    REQUIRE_OK(lw_map_insert(on->context, map, odd_then_even + 50, odd_then_even, 50));
    assert_int_equal(info_of(map).keys, 50);
    lw_map_destroy(map);
}

/* Erased slots must not pile up, nor make the table grow without end. */
static void churn(const session *on) {
    enum { BATCH = 200 };
    uint32_t keys[2][BATCH] = {{0}};
    lw_map *map = densest_map(on);
    for (uint32_t round = 0; round < 100; round++) {
        for (uint32_t i = 0; i < BATCH; i++) {
            keys[round % 2][i] = 1 + round * BATCH + i;
        }
        REQUIRE_OK(lw_map_insert(on->context, map, keys[round % 2], keys[0], BATCH));
        REQUIRE_OK(lw_map_erase(on->context, map, keys[1 - round % 2], BATCH));
        assert_int_equal(info_of(map).keys, BATCH);
    }
    assert_in_range(info_of(map).slots, BATCH, 3 * BATCH);
    lw_map_destroy(map);
}

static void bad_tables(const session *on) {
    lw_context *context = on->context;
    lw_map *map = NULL;
    lw_id_table *table = NULL;
    lw_multimap *multimap = NULL;
    lw_hash_options options = {0};
    REFUSED("options", lw_map_create(context, LW_I64, 8, &options, &map));
    const double loads[] = {0, 0.951, NAN};
    for (int i = 0; i < COUNT_OF(loads); i++) {
        lw_hash_options_init(&options);
        options.load = loads[i];
        REFUSED("load", lw_map_create(context, LW_I64, 8, &options, &map));
    }
    REFUSED("context", lw_map_create(NULL, LW_I64, 8, NULL, &map));
    REFUSED("map", lw_map_create(context, LW_I64, 8, NULL, NULL));
    REFUSED("key_type", lw_map_create(context, LW_F64, 8, NULL, &map));
    REFUSED("key_type", lw_id_table_create(context, LW_U16, LW_I32, NULL, &table));
    REFUSED("value_size", lw_map_create(context, LW_I64, 2, NULL, &map));
    REFUSED("id_type", lw_id_table_create(context, LW_I64, LW_U32, NULL, &table));
    REFUSED("value_size", lw_multimap_create(context, LW_I64, 17, NULL, &multimap));
    REQUIRE(map == NULL && table == NULL && multimap == NULL, "a refused call made a table");
}

static void bad_calls(const session *on) {
    lw_context *context = on->context;
    const int64_t in[2] = {0};
    int64_t out[2];
    lw_map *map = densest_map(on);
    REFUSED("map", lw_map_insert(context, NULL, in, in, 1));
    REFUSED("count", lw_map_insert(context, map, in, in, -1));
    REFUSED("values", lw_map_insert(context, map, in, NULL, 1));
    REFUSED("aligned", lw_map_erase(context, map, (const char *)in + 1, 1));
    REFUSED("overlaps", lw_map_find(context, map, out, 2, out, NULL, NULL));
    REQUIRE_FAILURE(LW_ERROR_MEMORY, "memory", lw_map_reserve(context, map, LW_MAX_COUNT));
    if (on->kind == HOST_ARRAYS) {
        lw_context *cpu = NULL;
        REQUIRE_OK(lw_context_create(NULL, &cpu));
        REFUSED("another device", lw_map_find(cpu, map, in, 1, out, NULL, NULL));
        lw_context_destroy(cpu);
    }
    lw_map_destroy(map);

    lw_id_table *table = NULL;
    REQUIRE_OK(lw_id_table_create(context, LW_I64, LW_I32, NULL, &table));
    REFUSED("ids", lw_id_table_find(context, table, in, 1, NULL));
    REFUSED("LW_I64", lw_id_table_insert(context, table, in, (int64_t)1 << 31, NULL));
    lw_id_table_destroy(table);

    REFUSED("key_type", lw_unique(context, (lw_type)-1, in, 2, NULL, out, NULL));
    REFUSED("count", lw_unique(context, LW_I64, in, -1, NULL, out, NULL));
    REFUSED("op", lw_reduce_by_key(context, (lw_op)4, LW_I64, in, LW_I64, in, 1, NULL, out, out + 1,
                                   NULL));
}

const test hash_known_tests[] = {
    {"hash.known.no_reserved_key", no_reserved_key, CPU | HOST_ARRAYS},
    {"hash.known.spaced_keys_in_a_full_table", spaced_keys_in_a_full_table, CPU | HOST_ARRAYS},
    {"hash.known.failed_placements", failed_placements, CPU | HOST_ARRAYS},
    {"hash.known.erase_and_insert_again", erase_and_insert_again, CPU | HOST_ARRAYS},
    {"hash.known.failed_resizing", failed_resizing, EACH_BACK_END},
    {"hash.known.churn", churn, CPU | HOST_ARRAYS},
    {"hash.bad_tables", bad_tables, THREADED | HOST_ARRAYS},
    {"hash.bad_calls", bad_calls, THREADED | HOST_ARRAYS},
    {0}};
