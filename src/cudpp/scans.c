/* Scans, reduction and compaction. */
#include "compact/compact.h"
#include "cudpp/adapt.h"
#include "cudpp/plan.h"
#include "lanewise/reduce.h"
#include "lanewise/scan.h"
#include "scan/scan.h"

#include <float.h>

/* NULL where CUDPP's identity is lanewise's. For floats, its extremes are finite. */
static const void *identity(const lwi_plan *plan) {
    static const float floats[] = {FLT_MAX, -FLT_MAX};
    static const double doubles[] = {DBL_MAX, -DBL_MAX};
    if (!lwi_is_float(plan->type) || (plan->op != LW_MIN && plan->op != LW_MAX)) {
        return NULL;
    }
    const bool lowest = plan->op == LW_MAX;
    return plan->type == LW_F32 ? (const void *)&floats[lowest] : &doubles[lowest];
}

CUDPPResult cudppMultiScan(CUDPPHandle plan, void *output, const void *input, size_t count,
                           size_t rows) {
    lwi_plan *found = NULL;
    LWI_TRY_CUDPP(lwi_plan_open(plan, CUDPP_SCAN, count, &found));
    const size_t pitch = rows > 1 ? found->pitch : count;
    const lw_shape shape = lw_rows((int64_t)rows, (int64_t)count, (int64_t)pitch);
    lw_scan_options options;
    lw_scan_options_init(&options);
    options.exclusive = lwi_plan_has(found, CUDPP_OPTION_EXCLUSIVE);
    options.reverse = lwi_plan_has(found, CUDPP_OPTION_BACKWARD);
    options.initial = identity(found);
    return lwi_cudpp_result(
        lw_scan(found->context, found->op, found->type, input, shape, output, &options));
}

CUDPPResult cudppScan(CUDPPHandle plan, void *output, const void *input, size_t count) {
    return cudppMultiScan(plan, output, input, count, 1);
}

CUDPPResult cudppReduce(CUDPPHandle plan, void *output, const void *input, size_t count) {
    lwi_plan *found = NULL;
    LWI_TRY_CUDPP(lwi_plan_open(plan, CUDPP_REDUCE, count, &found));
    LWI_TRY_CUDPP(lwi_plan_spare_input(found, &input, count * lw_type_size(found->type), output));
    lw_reduce_options options;
    lw_reduce_options_init(&options);
    options.initial = identity(found);
    return lwi_cudpp_result(lw_reduce(found->context, found->op, found->type, input,
                                      lw_whole((int64_t)count), output, &options));
}

CUDPPResult cudppSegmentedScan(CUDPPHandle plan, void *output, const void *input,
                               const unsigned int *flags, size_t count) {
    lwi_plan *found = NULL;
    LWI_TRY_CUDPP(lwi_plan_open(plan, CUDPP_SEGMENTED_SCAN, count, &found));
    lwi_scan_job job = {.op = found->op,
                        .type = found->type,
                        .result_type = found->type,
                        .exclusive = lwi_plan_has(found, CUDPP_OPTION_EXCLUSIVE),
                        .reverse = lwi_plan_has(found, CUDPP_OPTION_BACKWARD),
                        .input = input,
                        .head_words = flags,
                        .output = output,
                        .rows = count != 0,
                        .length = (int64_t)count,
                        .initial = lwi_initial(found->op, found->type, identity(found))};
    const lwi_array arrays[] = {
        lwi_elements("input", &job.input, LWI_READ, job.length, job.type),
        lwi_elements("flags", &job.head_words, LWI_READ, job.length, LW_U32),
        lwi_in_place(lwi_elements("output", &job.output, LWI_WRITE, job.length, job.type),
                     &job.input),
    };
    return LWI_RUN_PLAN(found, lwi_scan_cuda, &job, arrays);
}

typedef struct flagged_job {
    lwi_plan *plan;
    const void *input;
    const uint32_t *flags;
    int64_t count;
    void *output;
    int64_t *kept;
} flagged_job;

static lw_status compact(lw_context *context, const void *untyped) {
    const flagged_job *job = untyped;
    const lw_type type = job->plan->type;
    const lwi_compact_job forward = {type,        job->input, NULL,     job->count,
                                     job->output, job->count, job->kept};
    LWI_TRY(lwi_compact_by_words(context, &forward, job->flags));
    return lwi_plan_has(job->plan, CUDPP_OPTION_BACKWARD)
               ? lwi_reverse(context, type, job->output, job->count, job->kept)
               : LW_OK;
}

/* The output may have room for the kept elements alone. So only its start is checked, and it cannot
 * be staged. */
static lw_status describe_output(flagged_job *job, lwi_array *start) {
    *start = lwi_elements("output", &job->output, LWI_WRITE, job->count > 0, job->plan->type);
    start->unstaged = true;
    if (job->count == 0) {
        return LW_OK;
    }
    struct cudaPointerAttributes attributes;
    LWI_TRY_CUDA(cudaPointerGetAttributes(&attributes, job->output));
    return attributes.type != cudaMemoryTypeUnregistered
               ? LW_OK
               : LWI_FAIL(LW_ERROR_ARGUMENT, "output: is not memory that the GPU can reach");
}

CUDPPResult cudppCompact(CUDPPHandle plan, void *output, size_t *kept, const void *input,
                         const unsigned int *flags, size_t count) {
    _Static_assert(sizeof(size_t) == sizeof(int64_t), "a count is written as it is");
    flagged_job job = {NULL, input, flags, (int64_t)count, output, (int64_t *)kept};
    LWI_TRY_CUDPP(lwi_plan_open(plan, CUDPP_COMPACT, count, &job.plan));
    const lw_type type = job.plan->type;
    LWI_TRY_CUDPP(lwi_plan_spare_input(job.plan, &job.input, count * lw_type_size(type), output));
    lwi_array start = {0};
    LWI_TRY_CUDPP(lwi_cudpp_result(describe_output(&job, &start)));
    const lwi_array arrays[] = {
        lwi_elements("input", &job.input, LWI_READ, job.count, type),
        lwi_elements("flags", &job.flags, LWI_READ, job.count, LW_U32),
        lwi_elements("kept", &job.kept, LWI_WRITE, 1, LW_I64),
        start,
    };
    return LWI_RUN_PLAN(job.plan, compact, &job, arrays);
}
