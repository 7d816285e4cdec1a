/* A shared library's kernels cannot call a program's device functions. */
#include "cudpp/adapt.h"

CUDPPResult cudppMultiSplitCustomBucketMapper(CUDPPHandle plan, unsigned int *keys,
                                              unsigned int *values, size_t count, size_t buckets,
                                              BucketMappingFunc mapper) {
    return lwi_cudpp_split(plan, keys, values, count, buckets, mapper, NULL);
}
