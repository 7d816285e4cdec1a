#include <cudpp.h>

static __device__ unsigned tens(unsigned key) {
    return key / 10;
}

__device__ BucketMappingFunc tens_on_device = tens;

extern "C" BucketMappingFunc tens_mapper(void) {
    BucketMappingFunc mapper = nullptr;
    if (cudaMemcpyFromSymbol(&mapper, tens_on_device, sizeof mapper) != cudaSuccess) {
        abort();
    }
    return mapper;
}

extern "C" int test_this_build(void) {
    return 0;
}
