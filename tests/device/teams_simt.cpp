/* The device header's tests on the SIMT stand-in. Its blocks have one dimension, so the header sees
 * the built-in indices through a shape. */
#include <cuda_runtime_api.h>

static simt_index block_shape;

static simt_index shaped_thread() {
    const unsigned row = threadIdx.x / block_shape.x;
    return {threadIdx.x % block_shape.x, row % block_shape.y, row / block_shape.y};
}

#define threadIdx shaped_thread()
#define blockDim block_shape
#include "teams.cuh"

static void kernel(const void *arguments, void *shared) {
    run_thread(**static_cast<trial *const *>(arguments), *static_cast<team_storage *>(shared));
}

static void launch(trial *subject) {
    block_shape = {unsigned(subject->x), unsigned(subject->y), unsigned(subject->z)};
    const cudaError_t error = simt_launch(kernel, 1, subject->x * subject->y * subject->z,
                                          sizeof(team_storage), &subject, sizeof(void *), nullptr);
    if (error != cudaSuccess) {
        fail_msg("%s", cudaGetErrorString(error));
    }
}

int main() {
    return test_teams();
}
