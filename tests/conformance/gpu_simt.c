/* Failures of the CUDA runtime that only the stand-in can bring about. */
#include "lanewise/scan.h"
#include "suite.h"

#include <simt.h>

const bool gpu_is_stand_in = true;

void gpu_begin_case(uint64_t seed) {
    simt_seed(seed);
}

static void missing_driver(const session *on) {
    const cudaError_t errors[] = {cudaErrorInsufficientDriver, cudaErrorNoDevice};
    const char *const causes[] = {"driver", "no device"};
    for (int i = 0; i < COUNT_OF(errors); i++) {
        lw_context *context = NULL;
        simt_remove_gpu(errors[i]);
        const lw_status status = lw_context_create(&on->options, &context);
        simt_remove_gpu(cudaSuccess);
        REQUIRE_FAILURE(LW_ERROR_NO_DEVICE, causes[i], status);
        assert_null(context);
    }
}

/* Streams, events and pinned buffers, which no allocator of the caller's sees. Says whether a
 * context and a staged call make an nth of them. */
static bool survive_failure(const session *on, int64_t nth) {
    enum { COUNT = 70000 };
    static int64_t numbers[COUNT];
    for (int i = 0; i < COUNT; i++) {
        numbers[i] = 1;
    }
    const int64_t live = simt_allocations_live();
    const int64_t made = simt_allocations_made();
    simt_fail_allocation(nth);
    lw_context *context = NULL;
    lw_status status = lw_context_create(&on->options, &context);
    if (status == LW_OK) {
        status = lw_scan(context, LW_SUM, LW_I64, numbers, lw_whole(COUNT), numbers, NULL);
    }
    simt_fail_allocation(-1);
    const bool reached = simt_allocations_made() - made > nth;
    if (reached) {
        REQUIRE_FAILURE(LW_ERROR_MEMORY, "memory", status);
    }
    if (reached && context != NULL) {
        REQUIRE_OK(lw_scan(context, LW_SUM, LW_I64, numbers, lw_whole(COUNT), numbers, NULL));
    }
    assert_int_equal(numbers[COUNT - 1], context != NULL ? COUNT : 1);
    lw_context_destroy(context);
    assert_int_equal(simt_allocations_live(), live);
    return reached;
}

static void failed_runtime_allocations(const session *on) {
    int64_t nth = 0;
    while (survive_failure(on, nth)) {
        nth++;
    }
    assert_true(nth > 0);
}

const test gpu_tests[] = {
    {"context.missing_driver", missing_driver, DEVICE_ARRAYS},
    {"memory.failed_runtime_allocations", failed_runtime_allocations, HOST_ARRAYS},
    {0}};
