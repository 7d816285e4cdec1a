/* The three hash tables. */
#include "suite.h"

#include <math.h>

#define MISS 0xFFFFFFFFU

static CUDPPHandle table_of(CUDPPHashTableType type) {
    CUDPPHandle table = 0;
    OK(cudppHashTable(library, &table, &(CUDPPHashTableConfig){type, 3, 1.05F}));
    return table;
}

static unsigned *retrieved(CUDPPHandle table, const unsigned *keys, size_t count) {
    unsigned *results = gpu_room((2 * count + 1) * sizeof *results);
    OK(cudppHashRetrieve(table, keys, results, count));
    return results;
}

static void an_insertion_replaces_the_contents(void **state) {
    const CUDPPHandle table = table_of(CUDPP_BASIC_HASH_TABLE);
    unsigned *queries = ON_GPU(unsigned, 7, 0, 9, MISS);
    EXPECT(retrieved(table, queries, 1), unsigned, MISS);
    OK(cudppHashInsert(table, ON_GPU(unsigned, 0, MISS, 7, 8), ON_GPU(unsigned, 1, 2, 3, 4), 4));
    REFUSED(ILLEGAL_CONFIGURATION, "values", cudppHashInsert(table, queries, NULL, 4));
    EXPECT(retrieved(table, queries, 4), unsigned, 3, 1, MISS, 2, UNTOUCHED);
    OK(cudppHashInsert(table, ON_GPU(unsigned, 9), ON_GPU(unsigned, 5), 1));
    OK(cudppHashRetrieve(table, queries, queries, 4));
    EXPECT(queries, unsigned, MISS, MISS, 5, MISS);

    unsigned count = 0;
    REFUSED(ILLEGAL_CONFIGURATION, "multivalue", cudppMultivalueHashGetValuesSize(table, &count));
    OK(cudppDestroyHashTable(library, table));
}

static void distinct_keys_are_numbered(void **state) {
    const CUDPPHandle table = table_of(CUDPP_COMPACTING_HASH_TABLE);
    const unsigned *queries = ON_GPU(unsigned, 50, 30, 40, 10);
    EXPECT(retrieved(table, queries, 1), unsigned, MISS);
    OK(cudppHashInsert(table, ON_GPU(unsigned, 30, 10, 30, 50, 10), NULL, 5));
    EXPECT(retrieved(table, queries, 4), unsigned, 2, 0, MISS, 1);
    OK(cudppHashInsert(table, ON_GPU(unsigned, 40), NULL, 1));
    EXPECT(retrieved(table, queries, 4), unsigned, MISS, MISS, 0, MISS);
    OK(cudppDestroyHashTable(library, table));
}

static void values_are_grouped_by_key(void **state) {
    const CUDPPHandle table = table_of(CUDPP_MULTIVALUE_HASH_TABLE);
    OK(cudppHashInsert(table, ON_GPU(unsigned, 9, 4, 9, 9), ON_GPU(unsigned, 1, 2, 3, 4), 4));
    EXPECT(retrieved(table, ON_GPU(unsigned, 9, 5, 4), 3), unsigned, 1, 3, 0, 0, 0, 1, UNTOUCHED);
    unsigned count = 0;
    unsigned *values = NULL;
    OK(cudppMultivalueHashGetValuesSize(table, &count));
    OK(cudppMultivalueHashGetAllValues(table, &values));
    assert_int_equal(count, 4);
    EXPECT(values, unsigned, 2, 1, 3, 4);
    OK(cudppDestroyHashTable(library, table));
}

static void impossible_tables_are_refused(void **state) {
    const CUDPPHashTableConfig impossible[] = {{CUDPP_INVALID_HASH_TABLE, 3, 2},
                                               {CUDPP_BASIC_HASH_TABLE, 3, 0.5F},
                                               {CUDPP_BASIC_HASH_TABLE, 3, NAN}};
    for (size_t i = 0; i < COUNT_OF(impossible); i++) {
        CUDPPHandle table = 0;
        REFUSED(ILLEGAL_CONFIGURATION, i == 0 ? "type" : "space_usage",
                cudppHashTable(library, &table, &impossible[i]));
        assert_int_equal(table, CUDPP_INVALID_HANDLE);
    }
}

int test_tables(void) {
    const struct CMUnitTest tests[] = {
        TEST(an_insertion_replaces_the_contents), TEST(distinct_keys_are_numbered),
        TEST(values_are_grouped_by_key), TEST(impossible_tables_are_refused)};
    return RUN(tests);
}
