/* Names, values, and the refusal of bad plans and handles. */
#include "suite.h"

static void values_are_cudpps(void **state) {
    const unsigned results[] = {CUDPP_SUCCESS, CUDPP_ERROR_INVALID_HANDLE,
                                CUDPP_ERROR_ILLEGAL_CONFIGURATION, CUDPP_ERROR_INVALID_PLAN,
                                CUDPP_ERROR_INSUFFICIENT_RESOURCES};
    const unsigned options[] = {CUDPP_OPTION_FORWARD,        CUDPP_OPTION_BACKWARD,
                                CUDPP_OPTION_EXCLUSIVE,      CUDPP_OPTION_INCLUSIVE,
                                CUDPP_OPTION_CTA_LOCAL,      CUDPP_OPTION_KEYS_ONLY,
                                CUDPP_OPTION_KEY_VALUE_PAIRS};
    const unsigned algorithms[] = {
        CUDPP_SCAN,       CUDPP_SEGMENTED_SCAN,   CUDPP_COMPACT,  CUDPP_REDUCE,   CUDPP_SORT_RADIX,
        CUDPP_SORT_MERGE, CUDPP_SORT_STRING,      CUDPP_SPMVMULT, CUDPP_RAND_MD5, CUDPP_TRIDIAGONAL,
        CUDPP_COMPRESS,   CUDPP_LISTRANK,         CUDPP_BWT,      CUDPP_MTF,      CUDPP_SA,
        CUDPP_MULTISPLIT, CUDPP_ALGORITHM_INVALID};
    for (unsigned i = 0; i < COUNT_OF(algorithms); i++) {
        assert_int_equal(algorithms[i], i);
        assert_true(i >= COUNT_OF(results) || results[i] == i);
        assert_true(i >= COUNT_OF(options) || options[i] == 1U << i);
    }
    assert_int_equal(CUDPP_ERROR_UNKNOWN, 9999);
    assert_int_equal(CUDPP_INVALID_HANDLE, 0xC0DABAD1);
    assert_int_equal(CUDPP_HASH_KEY_NOT_FOUND, 0xFFFFFFFF);

    const CUDPPConfiguration config = {.algorithm = CUDPP_SA,
                                       .op = CUDPP_MIN,
                                       .datatype = CUDPP_LONGLONG,
                                       .options = 7,
                                       .bucket_mapper = CUDPP_MSB_BUCKET_MAPPER};
    assert_memory_equal(&config, ((unsigned[]){14, 2, 8, 7, 1}), 5 * sizeof(unsigned));
    const CUDPPHashTableConfig table = {
        .type = CUDPP_MULTIVALUE_HASH_TABLE, .kInputSize = 9, .space_usage = 2};
    assert_memory_equal(&table, ((unsigned[]){2, 9, 0x40000000}), 3 * sizeof(unsigned));
}

static void illegal_plans_are_refused(void **state) {
    const struct {
        const char *cause;
        size_t rows;
        CUDPPConfiguration config;
    } illegal[] = {
        {"forward and", 1, {.options = CUDPP_OPTION_FORWARD | CUDPP_OPTION_BACKWARD}},
        {"exclusive and", 1, {.options = CUDPP_OPTION_EXCLUSIVE | CUDPP_OPTION_INCLUSIVE}},
        {"op", 1, {.op = CUDPP_OPERATOR_INVALID}},
        {"datatype", 1, {.datatype = CUDPP_DATATYPE_INVALID}},
        {"rows", 2, {.algorithm = CUDPP_COMPACT}},
        {"float or double", 0, {.algorithm = CUDPP_TRIDIAGONAL, .datatype = CUDPP_INT}},
        {"CUDPP_UCHAR", 1, {.algorithm = CUDPP_BWT, .datatype = CUDPP_UINT}},
        {"cudppSparseMatrix", 1, {.algorithm = CUDPP_SPMVMULT}},
        {"algorithm", 1, {.algorithm = CUDPP_ALGORITHM_INVALID}},
    };
    for (size_t i = 0; i < COUNT_OF(illegal); i++) {
        CUDPPHandle plan = 0;
        REFUSED(ILLEGAL_CONFIGURATION, illegal[i].cause,
                cudppPlan(library, &plan, illegal[i].config, 8, illegal[i].rows, 0));
        assert_int_equal(plan, CUDPP_INVALID_HANDLE);
    }
}

static void wrong_handles_are_refused(void **state) {
    const CUDPPHandle sort = simple_plan(CUDPP_SORT_RADIX, CUDPP_INT, 0);
    int *numbers = ON_GPU(int, 2, 1);
    CUDPPHandle plan = 0;
    REFUSED(INVALID_HANDLE, "handle", cudppScan(0, numbers, numbers, 2));
    REFUSED(INVALID_HANDLE, "handle", cudppDestroyPlan(CUDPP_INVALID_HANDLE));
    REFUSED(INVALID_HANDLE, "library", cudppDestroy(0));
    REFUSED(INVALID_HANDLE, "library", cudppPlan(sort, &plan, (CUDPPConfiguration){0}, 2, 1, 0));
    REFUSED(INVALID_PLAN, "other calls", cudppScan(sort, numbers, numbers, 2));
    REFUSED(INVALID_PLAN, "other calls", cudppHashInsert(sort, numbers, numbers, 2));
    REFUSED(INVALID_PLAN, "other calls", cudppRand(library, numbers, 2));
    REFUSED(INVALID_PLAN, "library", cudppDestroyPlan(library));
    REFUSED(ILLEGAL_CONFIGURATION, "handle", cudppCreate(NULL));
    REFUSED(ILLEGAL_CONFIGURATION, "values", cudppRadixSort(sort, numbers, NULL, 2));
    REFUSED(ILLEGAL_CONFIGURATION, "count", cudppRadixSort(sort, numbers, numbers, SIZE_MAX));
    EXPECT(numbers, int, 2, 1);
}

int test_handles(void) {
    const struct CMUnitTest tests[] = {TEST(values_are_cudpps), TEST(illegal_plans_are_refused),
                                       TEST(wrong_handles_are_refused)};
    return RUN(tests);
}
