/* Counts to a million by a scan. Without a GPU it exits with 77, having shown that it links. */
#include <cuda_runtime_api.h>
#include <cudpp.h>

#include <stdio.h>

enum { COUNT = 1000000, EXIT_SKIPPED = 77 };

int main(void) {
    CUDPPHandle library = 0;
    if (cudppCreate(&library) != CUDPP_SUCCESS) {
        (void)puts(cudppLastError());
        return EXIT_SKIPPED;
    }
    int *numbers = NULL;
    if (cudaMallocManaged((void **)&numbers, sizeof(int[2 * COUNT]), cudaMemAttachGlobal)) {
        return EXIT_FAILURE;
    }
    for (int i = 0; i < COUNT; i++) {
        numbers[i] = 1;
    }
    const CUDPPConfiguration scan = {.algorithm = CUDPP_SCAN,
                                     .op = CUDPP_ADD,
                                     .datatype = CUDPP_INT,
                                     .options = CUDPP_OPTION_INCLUSIVE};
    CUDPPHandle plan = 0;
    return cudppPlan(library, &plan, scan, COUNT, 1, 0) ||
           cudppScan(plan, numbers + COUNT, numbers, COUNT) || cudaDeviceSynchronize() ||
           numbers[2 * COUNT - 1] != COUNT || cudppDestroyPlan(plan) || cudppDestroy(library);
}
