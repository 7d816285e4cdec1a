/* List ranking, tridiagonal systems, sparse matrices and random numbers. */
#include "suite.h"

#include <math.h>

static void a_list_gives_its_values_in_order(void **state) {
    int *next = ON_GPU(int, -1, 4, 3, 5, 2, 0);
    void *output = gpu_room(7 * sizeof(uint16_t));
    OK(cudppListRank(simple_plan(CUDPP_LISTRANK, CUDPP_CHAR, 0), output, to_gpu("facdbe", 6), next,
                     1, 6));
    EXPECT_BYTES(output, "abcdef", 6);
    OK(cudppListRank(simple_plan(CUDPP_LISTRANK, CUDPP_USHORT, 0), output,
                     ON_GPU(uint16_t, 6, 1, 3, 4, 2, 5), next, 1, 6));
    EXPECT(output, uint16_t, 1, 2, 3, 4, 5, 6, (uint16_t)UNTOUCHED);
}

/* The middle system is singular, which spoils neither the others nor the next call. */
static void systems_lie_one_after_another(void **state) {
    const CUDPPHandle plan = plan_for(configuration(CUDPP_TRIDIAGONAL, CUDPP_DOUBLE, 0), 0, 0);
    double *d = ON_GPU(double, 6, 9, 1, 1, 2, -7);
    double *device_x = gpu_room(6 * sizeof(double));
    for (int round = 0; round < 2; round++) {
        OK(cudppTridiagonal(plan, ON_GPU(double, 0, 1, 0, 0, 0, -1),
                            ON_GPU(double, 4, 4, 0, 0, 2, 4), ON_GPU(double, 1, 0, 0, 0, 4, 0), d,
                            device_x, 2, 3));
    }
    const double *x = to_host(device_x, 6 * sizeof(double));
    const double expected[] = {1, 2, NAN, NAN, 3, -1};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_true(isnan(expected[i]) ? isnan(x[i]) : fabs(x[i] - expected[i]) < 1e-14);
    }
    EXPECT(d, double, 6, 9, 1, 1, 2, -7);
    REFUSED(ILLEGAL_CONFIGURATION, "length", cudppTridiagonal(plan, d, d, d, d, device_x, -1, 1));
}

static void a_product_adds_to_y(void **state) {
    const CUDPPConfiguration config = configuration(CUDPP_SPMVMULT, CUDPP_FLOAT, 0);
    float values[] = {1, 2, 3};
    const unsigned columns[] = {0, 3, 1};
    CUDPPHandle matrix = 0;
    OK(cudppSparseMatrix(library, &matrix, config, 3, 3, values, (unsigned[]){0, 2, 2}, columns));
    memset(values, 0, sizeof values);
    float *y = ON_GPU(float, 100, 200, 300, 1);
    OK(cudppSparseMatrixVectorMultiply(matrix, y, ON_GPU(float, 1, 2, 3, 4)));
    EXPECT(y, float, 109, 200, 306, 1);
    OK(cudppSparseMatrixVectorMultiply(matrix, y, y));
    EXPECT(y, float, 220, 200, 906, 1);
    OK(cudppDestroySparseMatrix(matrix));

    const unsigned bad_starts[][2] = {{1, 2}, {0, 4}};
    for (size_t i = 0; i < COUNT_OF(bad_starts); i++) {
        REFUSED(ILLEGAL_CONFIGURATION, "row_starts",
                cudppSparseMatrix(library, &matrix, config, 3, 2, values, bad_starts[i], columns));
    }
    assert_int_equal(matrix, CUDPP_INVALID_HANDLE);
}

static unsigned *generated(CUDPPHandle plan, size_t skew, size_t count) {
    unsigned *output = (unsigned *)gpu_room((skew + count + 1) * sizeof *output) + skew;
    OK(cudppRand(plan, output, count));
    EXPECT(output + count, unsigned, UNTOUCHED);
    return to_host(output, count * sizeof *output);
}

static void random_numbers_are_cudpps(void **state) {
    const CUDPPHandle plan = simple_plan(CUDPP_RAND_MD5, CUDPP_UINT, 0);
    const unsigned *unseeded = generated(plan, 0, 39);
    OK(cudppRandSeed(plan, 9999));
    const unsigned known[] = {0x1615c225, 0x3aa0dad3, 0x3fe96b4b, 0x871b2ca8};
    assert_memory_equal(generated(plan, 0, 39), known, sizeof known);

    /* From 509 numbers up, the count no longer matters. */
    const unsigned *many = generated(plan, 0, 1500);
    assert_memory_equal(generated(plan, 1, 509), many, 509 * sizeof *many);
    assert_memory_not_equal(generated(plan, 0, 508), many, sizeof known);
    assert_memory_not_equal(many + 512, many, sizeof known);
    OK(cudppRandSeed(plan, 0));
    assert_memory_equal(generated(plan, 0, 39), unseeded, 39 * sizeof *unseeded);
}

int test_numerical(void) {
    const struct CMUnitTest tests[] = {TEST(a_list_gives_its_values_in_order),
                                       TEST(systems_lie_one_after_another),
                                       TEST(a_product_adds_to_y), TEST(random_numbers_are_cudpps)};
    return RUN(tests);
}
