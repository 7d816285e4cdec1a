/* lanewise does not split in place, so the input is first copied, by the pass that finds the
 * buckets if one is needed. */
#include "core/check.h"
#include "cudpp/adapt.h"
#include "cudpp/plan.h"
#include "lanewise/split.h"

#include <math.h>

typedef struct split_job {
    lwi_plan *plan;
    uint32_t *keys;
    uint32_t *values;
    int64_t count;
    int64_t buckets;
    BucketMappingFunc function;
    lwi_bucket_finder *finder;
} split_job;

/* Copies the keys, and sets *mapper to give the copies' buckets. */
static lw_status copy_keys(lw_context *context, const split_job *job, uint32_t *copies,
                           lw_mapper *mapper) {
    const CUDPPBucketMapper kind = job->plan->mapper;
    const int bits = (int)ceilf(log2f((float)job->buckets)); /* rounded as CUDPP rounds it */
    const bool by_bits = kind == CUDPP_LSB_BUCKET_MAPPER || kind == CUDPP_MSB_BUCKET_MAPPER;
    if (by_bits && job->buckets == (int64_t)1 << bits) {
        *mapper = lw_by_bits(kind == CUDPP_LSB_BUCKET_MAPPER ? 0 : 32 - bits);
        return lwi_gpu_copy(context, copies, job->keys, (size_t)job->count * sizeof *copies);
    }
    lwi_bucket_job finding = {.keys = job->keys,
                              .count = job->count,
                              .buckets = (uint32_t)job->buckets,
                              .bits = bits,
                              .mapper = kind,
                              .function = job->function,
                              .copies = copies,
                              .id_type = job->buckets <= UINT8_MAX + 1 ? LW_U8 : LW_U32};
    const size_t id_bytes = (size_t)job->count * lw_type_size(finding.id_type);
    LWI_TRY(lwi_gpu_scratch(context, id_bytes, &finding.ids));
    *mapper = lw_by_ids(finding.id_type, finding.ids);
    return job->finder(context, &finding);
}

static lw_status split(lw_context *context, const void *untyped) {
    const split_job *job = untyped;
    if (job->buckets == 1 || job->count == 0) {
        return LW_OK;
    }
    const size_t bytes = (size_t)job->count * sizeof(uint32_t);
    void *keys = NULL;
    void *offsets = NULL;
    lw_mapper mapper;
    LWI_TRY(lwi_gpu_scratch(context, bytes, &keys));
    LWI_TRY(lwi_gpu_scratch(context, (size_t)(job->buckets + 1) * sizeof(int64_t), &offsets));
    LWI_TRY(copy_keys(context, job, keys, &mapper));
    if (!lwi_plan_has(job->plan, CUDPP_OPTION_KEY_VALUE_PAIRS)) {
        return lw_multisplit(context, LW_U32, keys, job->count, mapper, job->buckets, job->keys,
                             offsets);
    }
    void *values = NULL;
    LWI_TRY(lwi_gpu_scratch(context, bytes, &values));
    LWI_TRY(lwi_gpu_copy(context, values, job->values, bytes));
    return lw_multisplit_pairs(context, LW_U32, keys, sizeof(uint32_t), values, job->count, mapper,
                               job->buckets, job->keys, job->values, offsets);
}

CUDPPResult lwi_cudpp_split(CUDPPHandle handle, unsigned *keys, unsigned *values, size_t count,
                            size_t buckets, BucketMappingFunc function, lwi_bucket_finder *finder) {
    split_job job = {NULL, keys, values, (int64_t)count, (int64_t)buckets, function, finder};
    LWI_TRY_CUDPP(lwi_plan_open(handle, CUDPP_MULTISPLIT, count, &job.plan));
    LWI_TRY_CUDPP(lwi_cudpp_result(lwi_check_range("buckets", job.buckets, 1, LW_MAX_BINS)));
    if (job.plan->mapper != CUDPP_CUSTOM_BUCKET_MAPPER) {
        job.finder = lwi_find_buckets;
    } else if (function == NULL) {
        return LWI_FAIL(CUDPP_ERROR_ILLEGAL_CONFIGURATION,
                        "mapper: this plan needs one, through cudppMultiSplitCustomBucketMapper");
    } else if (finder == NULL) {
        return LWI_FAIL(CUDPP_ERROR_ILLEGAL_CONFIGURATION,
                        "mapper: a device function needs libcudpp.a, linked by nvcc -rdc=true");
    }
    const bool pairs = lwi_plan_has(job.plan, CUDPP_OPTION_KEY_VALUE_PAIRS);
    const lwi_array arrays[] = {
        lwi_elements("keys", &job.keys, LWI_UPDATE, job.count, LW_U32),
        lwi_elements("values", &job.values, LWI_UPDATE, pairs ? job.count : 0, LW_U32),
    };
    return LWI_RUN_PLAN(job.plan, split, &job, arrays);
}

CUDPPResult cudppMultiSplit(CUDPPHandle plan, unsigned int *keys, unsigned int *values,
                            size_t count, size_t buckets) {
    return lwi_cudpp_split(plan, keys, values, count, buckets, NULL, NULL);
}
