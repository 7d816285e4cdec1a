#include "core/check.h"
#include "cudpp/adapt.h"
#include "cudpp/plan.h"
#include "split/split.h"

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

static lwi_cycle cycle_of(uint64_t mask, uint64_t period, uint64_t width) {
    return (lwi_cycle){(uint32_t)mask, (uint32_t)period, UINT64_MAX / period, UINT64_MAX / width};
}

static void choose_mapper(CUDPPBucketMapper kind, int64_t count, lwi_mapper *mapper) {
    const int64_t buckets = mapper->buckets;
    mapper->kind = LWI_BY_CYCLE;
    if (kind != CUDPP_LSB_BUCKET_MAPPER && kind != CUDPP_MSB_BUCKET_MAPPER) {
        const int64_t keys = (int64_t)1 << 32;
        mapper->cycle = cycle_of(UINT32_MAX, (uint64_t)lwi_min(count, keys),
                                 (uint64_t)lwi_min(lwi_divide_up(count, buckets), keys));
        return;
    }
    const int bits = (int)ceilf(log2f((float)buckets)); /* rounded as CUDPP rounds it */
    mapper->kind = buckets == (int64_t)1 << bits ? LW_BY_BITS : LWI_BY_CYCLE;
    mapper->shift = kind == CUDPP_LSB_BUCKET_MAPPER ? 0 : 32 - bits;
    mapper->cycle = cycle_of(((uint64_t)1 << bits) - 1, (uint64_t)buckets, 1);
}

/* Makes the job a split of the keys' copies, by the ids that the program's function gives. */
static lw_status call_mapper(lw_context *context, const split_job *given, lwi_split_job *job) {
    lwi_mapper *mapper = &job->mapper;
    mapper->kind = LW_BY_IDS;
    mapper->type = mapper->buckets <= UINT8_MAX + 1 ? LW_U8 : LW_U32;
    mapper->id_limit = mapper->buckets;
    void *copies = NULL;
    void *ids = NULL;
    LWI_TRY(lwi_gpu_scratch(context, (size_t)job->count * sizeof(uint32_t), &copies));
    LWI_TRY(lwi_gpu_scratch(context, (size_t)job->count * lw_type_size(mapper->type), &ids));
    job->keys = copies;
    mapper->source = ids;
    return given->finder(context, &(lwi_bucket_job){given->keys, job->count, mapper->buckets,
                                                    given->function, copies, mapper->type, ids});
}

static lw_status split(lw_context *context, const void *untyped) {
    const split_job *given = untyped;
    if (given->buckets == 1 || given->count == 0) {
        return LW_OK;
    }
    void *offsets = NULL;
    LWI_TRY(lwi_gpu_scratch(context, (size_t)(given->buckets + 1) * sizeof(int64_t), &offsets));
    const bool pairs = lwi_plan_has(given->plan, CUDPP_OPTION_KEY_VALUE_PAIRS);
    lwi_split_job job = {.type = LW_U32,
                         .count = given->count,
                         .mapper = {.type = LW_U32, .buckets = (uint32_t)given->buckets},
                         .keys = given->keys,
                         .split_keys = given->keys,
                         .value_size = pairs ? sizeof(uint32_t) : 0,
                         .values = given->values,
                         .split_values = given->values,
                         .offsets = offsets};
    if (given->plan->mapper == CUDPP_CUSTOM_BUCKET_MAPPER) {
        LWI_TRY(call_mapper(context, given, &job));
    } else {
        choose_mapper(given->plan->mapper, job.count, &job.mapper);
    }
    return lwi_split_cuda(context, &job);
}

CUDPPResult lwi_cudpp_split(CUDPPHandle handle, unsigned *keys, unsigned *values, size_t count,
                            size_t buckets, BucketMappingFunc function, lwi_bucket_finder *finder) {
    split_job job = {NULL, keys, values, (int64_t)count, (int64_t)buckets, function, finder};
    LWI_TRY_CUDPP(lwi_plan_open(handle, CUDPP_MULTISPLIT, count, &job.plan));
    LWI_TRY_CUDPP(lwi_cudpp_result(lwi_check_range("buckets", job.buckets, 1, LW_MAX_BINS)));
    const bool custom = job.plan->mapper == CUDPP_CUSTOM_BUCKET_MAPPER;
    if (custom && function == NULL) {
        return LWI_FAIL(CUDPP_ERROR_ILLEGAL_CONFIGURATION,
                        "mapper: this plan needs one, through cudppMultiSplitCustomBucketMapper");
    }
    if (custom && finder == NULL) {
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
