#include "suite.h"

BucketMappingFunc tens_mapper(void) {
    return NULL;
}

static unsigned never_called(unsigned key) {
    return key;
}

static void a_custom_mapper_needs_the_static_library(void **state) {
    CUDPPConfiguration config = configuration(CUDPP_MULTISPLIT, CUDPP_UINT, 0);
    config.bucket_mapper = CUDPP_CUSTOM_BUCKET_MAPPER;
    unsigned *keys = ON_GPU(unsigned, 1, 0);
    REFUSED(
        ILLEGAL_CONFIGURATION, "libcudpp.a",
        cudppMultiSplitCustomBucketMapper(plan_for(config, 2, 0), keys, NULL, 2, 2, never_called));
    EXPECT(keys, unsigned, 1, 0);
}

int test_this_build(void) {
    const struct CMUnitTest tests[] = {TEST(a_custom_mapper_needs_the_static_library)};
    return RUN(tests);
}
