/* The multisplit that calls the program's own device function. It is relocatable device code, so it
 * is alone in its object: a program that does not call it needs no device link. */
#include "cudpp/each.cuh"

struct bucketing_by_function : reading<uint32_t> {
    lwi_bucket_job job;
};

LWI_DEVICE void deliver(const bucketing_by_function &step, int64_t i, uint32_t key) {
    record_bucket(step.job, i, key, min(step.job.function(key), step.job.buckets - 1));
}

lw_status lwi_find_custom_buckets(lw_context *context, const lwi_bucket_job *job) {
    return for_each(context, bucketing_by_function{{job->keys, job->count}, *job});
}

CUDPPResult cudppMultiSplitCustomBucketMapper(CUDPPHandle plan, unsigned int *keys,
                                              unsigned int *values, size_t count, size_t buckets,
                                              BucketMappingFunc mapper) {
    return lwi_cudpp_split(plan, keys, values, count, buckets, mapper, lwi_find_custom_buckets);
}
