/* The multisplit that calls the program's own device function. It is relocatable device code, so it
 * is alone in its object: a program that does not call it needs no device link. */
#include "cudpp/each.cuh"

struct bucketing_by_function : reading<uint32_t> {
    lwi_bucket_job job;
};

LWI_DEVICE void deliver(const bucketing_by_function &step, int64_t i, uint32_t key) {
    const lwi_bucket_job &job = step.job;
    const uint32_t bucket = min(job.function(key), job.buckets - 1);
    job.copies[i] = key;
    if (job.id_type == LW_U8) {
        static_cast<uint8_t *>(job.ids)[i] = uint8_t(bucket);
    } else {
        static_cast<uint32_t *>(job.ids)[i] = bucket;
    }
}

static lw_status find_buckets(lw_context *context, const lwi_bucket_job *job) {
    return for_each(context, bucketing_by_function{{job->keys, job->count}, *job});
}

CUDPPResult cudppMultiSplitCustomBucketMapper(CUDPPHandle plan, unsigned int *keys,
                                              unsigned int *values, size_t count, size_t buckets,
                                              BucketMappingFunc mapper) {
    return lwi_cudpp_split(plan, keys, values, count, buckets, mapper, find_buckets);
}
