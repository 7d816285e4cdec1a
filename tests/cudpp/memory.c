/* What a test holds until it ends. Each program compiles this for its own CUDA runtime. */
#include "suite.h"

#include <cuda_runtime_api.h>

enum { MOST_HELD = 4096, PLANNED_COUNT = 8 };

static struct {
    void *device;
    void *host;
    CUDPPHandle plan;
} held[MOST_HELD];
static int held_count;

static int next_held(void) {
    assert_true(held_count < MOST_HELD);
    return held_count++;
}

void *host_room(size_t bytes) {
    void *memory = calloc(bytes + 1, 1);
    assert_non_null(memory);
    return held[next_held()].host = memory;
}

void *to_gpu(const void *host, size_t bytes) {
    void *memory = NULL;
    assert_int_equal(cudaMalloc(&memory, bytes), cudaSuccess);
    assert_int_equal(cudaMemcpy(memory, host, bytes, cudaMemcpyHostToDevice), cudaSuccess);
    return held[next_held()].device = memory;
}

void *gpu_room(size_t bytes) {
    return to_gpu(memset(host_room(bytes), UNTOUCHED & UINT8_MAX, bytes), bytes);
}

void *to_host(const void *device, size_t bytes) {
    void *host = host_room(bytes);
    assert_int_equal(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost), cudaSuccess);
    return host;
}

/* Most tests make calls that are larger than the plan's count. */
CUDPPHandle plan_for(CUDPPConfiguration config, size_t rows, size_t pitch) {
    CUDPPHandle plan = 0;
    OK(cudppPlan(library, &plan, config, PLANNED_COUNT, rows, pitch));
    return held[next_held()].plan = plan;
}

int release_all(void **state) {
    bool failed = false;
    for (int i = 0; i < held_count; i++) {
        failed |= held[i].plan != 0 && cudppDestroyPlan(held[i].plan) != CUDPP_SUCCESS;
        failed |= held[i].device != NULL && cudaFree(held[i].device) != cudaSuccess;
        free(held[i].host);
    }
    memset(held, 0, sizeof held);
    held_count = 0;
    return failed;
}
