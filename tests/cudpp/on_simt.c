/* What only the stand-in can show: failures of the runtime, and the library's insides. */
#include "suite.h"

#include "cudpp/code_tree.h"

#include <cuda_runtime_api.h>

static unsigned tens(unsigned key) {
    return key / 10;
}

BucketMappingFunc tens_mapper(void) {
    return tens;
}

static void no_gpu_is_an_error(void **state) {
    CUDPPHandle another = 0;
    simt_remove_gpu(cudaErrorNoDevice);
    const CUDPPResult result = cudppCreate(&another);
    simt_remove_gpu(cudaSuccess);
    REFUSED(UNKNOWN, "no CUDA device", result);
    assert_int_equal(another, CUDPP_INVALID_HANDLE);
}

static CUDPPResult use_matrix(unsigned *numbers) {
    const unsigned host[] = {0, 1};
    CUDPPHandle matrix = 0;
    CUDPPResult result = cudppSparseMatrix(
        library, &matrix, configuration(CUDPP_SPMVMULT, CUDPP_UINT, 0), 2, 2, host, host, host);
    if (result == CUDPP_SUCCESS) {
        result = cudppSparseMatrixVectorMultiply(matrix, numbers, numbers);
        OK(cudppDestroySparseMatrix(matrix));
    }
    return result;
}

static CUDPPResult use_table(CUDPPHashTableType type, unsigned *numbers) {
    CUDPPHandle table = 0;
    CUDPPResult result = cudppHashTable(library, &table, &(CUDPPHashTableConfig){type, 2, 2});
    if (result == CUDPP_SUCCESS) {
        result = cudppHashInsert(table, numbers, numbers, 2);
        OK(cudppDestroyHashTable(library, table));
    }
    return result;
}

static void failed_allocations_leak_nothing(void **state) {
    unsigned *numbers = ON_GPU(unsigned, 1, 2);
    const int64_t live = simt_allocations_live();
    for (int type = 0; type <= CUDPP_INVALID_HASH_TABLE; type++) {
        int64_t failures = 0;
        for (CUDPPResult result = CUDPP_ERROR_UNKNOWN; result != CUDPP_SUCCESS; failures++) {
            simt_fail_allocation(failures);
            result =
                type < CUDPP_INVALID_HASH_TABLE ? use_table(type, numbers) : use_matrix(numbers);
            simt_fail_allocation(-1);
            assert_true(result == CUDPP_SUCCESS || result == CUDPP_ERROR_INSUFFICIENT_RESOURCES);
            assert_int_equal(simt_allocations_live(), live);
        }
        assert_true(failures > 3);
    }
}

static void repeated_calls_allocate_nothing(void **state) {
    const CUDPPHandle split = simple_plan(CUDPP_MULTISPLIT, CUDPP_UINT, 0);
    const CUDPPHandle compact = simple_plan(CUDPP_COMPACT, CUDPP_UINT, CUDPP_OPTION_BACKWARD);
    const CUDPPHandle bwt = simple_plan(CUDPP_BWT, CUDPP_UCHAR, 0);
    void *numbers = ON_GPU(unsigned, 3, 1, 2);
    void *flags = ON_GPU(unsigned, 1, 0, 1);
    void *scalar = gpu_room(sizeof(size_t));
    int64_t made[2];
    for (int round = 0; round < 2; round++) {
        OK(cudppMultiSplit(split, numbers, NULL, 3, 3));
        OK(cudppCompact(compact, numbers, scalar, numbers, flags, 3));
        OK(cudppBurrowsWheelerTransform(bwt, numbers, numbers, scalar, 12));
        made[round] = simt_allocations_made();
    }
    assert_int_equal(made[0], made[1]);
}

/* Each count here is the sum of all before it, so each adds a level to the tree. */
static void codes_stop_at_32_bits(void **state) {
    int64_t counts[LWI_TREE_BYTES] = {0};
    lwi_code_tree tree;
    for (int byte = 0; byte < 32; byte++) {
        counts[byte] = (int64_t)1 << byte;
    }
    assert_int_equal(lwi_build_code_tree(counts, &tree), LW_OK);
    assert_int_equal(tree.lengths[0], 32);
    counts[32] = UINT32_MAX;
    assert_int_equal(lwi_build_code_tree(counts, &tree), LW_ERROR_DATA);
}

int test_this_build(void) {
    const struct CMUnitTest tests[] = {
        TEST(no_gpu_is_an_error), TEST(failed_allocations_leak_nothing),
        TEST(repeated_calls_allocate_nothing), TEST(codes_stop_at_32_bits)};
    return RUN(tests);
}
