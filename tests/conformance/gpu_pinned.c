/* Pinned host memory, which the GPU reaches without staging. */
#include "lanewise/move.h"
#include "lanewise/scan.h"
#include "suite.h"

#include <cuda_runtime_api.h>

static void pinned_arrays(const session *on) {
    enum { COUNT = 200000 };
    void *memory = NULL;
    assert_int_equal(cudaHostAlloc(&memory, COUNT * sizeof(int32_t), cudaHostAllocDefault),
                     cudaSuccess);
    int32_t *numbers = memory;
    const int32_t three = 3;
    REQUIRE_OK(lw_fill(on->context, LW_I32, &three, COUNT, numbers));
    REQUIRE_OK(lw_scan(on->context, LW_SUM, LW_I32, numbers, lw_whole(COUNT), numbers, NULL));
    for (int i = COUNT - 1; i >= 0; i--) {
        REQUIRE(numbers[i] == 3 * (i + 1), "numbers[%d] is %d when the call returns", i,
                numbers[i]);
    }
    assert_int_equal(cudaFreeHost(memory), cudaSuccess);
}

const test pinned_tests[] = {{"memory.pinned_arrays", pinned_arrays, HOST_ARRAYS}, {0}};
