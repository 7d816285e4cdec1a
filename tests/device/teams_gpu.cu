/* The device header's tests on a GPU. */
#include "teams.cuh"

static __global__ void __launch_bounds__(MOST_THREADS) kernel(trial *subject) {
    __shared__ team_storage storage;
    run_thread(*subject, storage);
}

static trial *on_device;

static void launch(trial *subject) {
    assert_int_equal(cudaMemcpy(on_device, subject, sizeof *subject, cudaMemcpyDefault),
                     cudaSuccess);
    kernel<<<1, dim3(subject->x, subject->y, subject->z)>>>(on_device);
    assert_int_equal(cudaGetLastError(), cudaSuccess);
    assert_int_equal(cudaMemcpy(subject, on_device, sizeof *subject, cudaMemcpyDefault),
                     cudaSuccess);
}

int main() {
    int gpus = 0;
    if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) {
        puts("skipped: no GPU");
        return SKIPPED;
    }
    if (cudaMalloc(&on_device, sizeof *on_device) != cudaSuccess) {
        puts("cannot allocate GPU memory");
        return 1;
    }
    const int failures = test_teams();
    (void)cudaFree(on_device);
    return failures;
}
