/* What the tests of CUDPP's interface share. */
#ifndef CUDPP_TEST_SUITE_H
#define CUDPP_TEST_SUITE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <cudpp_hash.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* A device array of these elements. */
#define ON_GPU(type, ...) to_gpu((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

/* The device array starts with these elements. */
#define EXPECT(array, type, ...)                                                                   \
    EXPECT_BYTES(array, ((type[]){__VA_ARGS__}), sizeof((type[]){__VA_ARGS__}))
#define EXPECT_BYTES(array, expected, bytes)                                                       \
    assert_memory_equal(to_host(array, bytes), expected, bytes)

#define OK(call) assert_string_equal((call) == CUDPP_SUCCESS ? "" : cudppLastError(), "")

/* The call fails with this result, and its message holds `cause`. */
#define REFUSED(result, cause, call)                                                               \
    do {                                                                                           \
        assert_int_equal(call, CUDPP_ERROR_##result);                                              \
        assert_non_null(strstr(cudppLastError(), cause));                                          \
    } while (0)

/* Runs an array of tests, and counts the failures. */
#define RUN(tests) cmocka_run_group_tests_name(__func__, tests, NULL, NULL)
#define TEST(function) cmocka_unit_test_teardown(function, release_all)

#define UNTOUCHED 0x5a5a5a5a

extern CUDPPHandle library;

/* Memory and plans last until the test ends. New device memory is full of UNTOUCHED. */
void *gpu_room(size_t bytes);
void *host_room(size_t bytes);
void *to_gpu(const void *host, size_t bytes);
void *to_host(const void *device, size_t bytes);
CUDPPHandle plan_for(CUDPPConfiguration config, size_t rows, size_t pitch);
int release_all(void **state);

/* Fills the fields that are not given with values that mean nothing. */
CUDPPConfiguration configuration(CUDPPAlgorithm algorithm, CUDPPDatatype datatype,
                                 unsigned options);
CUDPPHandle simple_plan(CUDPPAlgorithm algorithm, CUDPPDatatype datatype, unsigned options);

uint32_t draw(void);

int test_handles(void);
int test_scans(void);
int test_sorts(void);
int test_compression(void);
int test_numerical(void);
int test_tables(void);

/* Each program's on_* file has these two. The mapper is the device's address of a function that
 * gives key / 10, or NULL if the library cannot call one. */
BucketMappingFunc tens_mapper(void);
int test_this_build(void);

#endif
