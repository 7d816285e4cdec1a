#include "suite.h"

#include <stdio.h>

enum { SKIPPED = 77 };

CUDPPHandle library;

CUDPPConfiguration configuration(CUDPPAlgorithm algorithm, CUDPPDatatype datatype,
                                 unsigned options) {
    return (CUDPPConfiguration){algorithm, UNTOUCHED, datatype, options, UNTOUCHED};
}

CUDPPHandle simple_plan(CUDPPAlgorithm algorithm, CUDPPDatatype datatype, unsigned options) {
    return plan_for(configuration(algorithm, datatype, options), 1, 0);
}

uint32_t draw(void) {
    static uint64_t state;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

int main(void) {
    if (cudppCreate(&library) != CUDPP_SUCCESS) {
        (void)puts(cudppLastError());
        return SKIPPED;
    }
    const int failures = test_handles() + test_scans() + test_sorts() + test_compression() +
                         test_numerical() + test_tables() + test_this_build();
    return failures != 0 || cudppDestroy(library) != CUDPP_SUCCESS;
}
