/* The sorts of numbers and of strings. */
#include "core/check.h"
#include "cudpp/adapt.h"
#include "cudpp/plan.h"
#include "lanewise/move.h"
#include "lanewise/sort.h"
#include "lanewise/string_sort.h"

typedef struct sort_job {
    lwi_plan *plan;
    void *keys;
    bool has_values;
    void *values;
    int64_t count;
} sort_job;

static lw_status sort_forward(const sort_job *job, const lw_sort_options *options) {
    const lwi_plan *plan = job->plan;
    return job->has_values
               ? lw_sort_pairs(plan->context, plan->type, job->keys, sizeof(uint32_t), job->values,
                               job->count, job->keys, job->values, options)
               : lw_sort(plan->context, plan->type, job->keys, job->count, job->keys, options);
}

/* A descending sort differs from a reversed one only where equal keys can be told apart. */
static lw_status sort_backward(lw_context *context, const void *untyped) {
    const sort_job *job = untyped;
    lw_sort_options options;
    lw_sort_options_init(&options);
    options.descending = !job->has_values && !lwi_is_float(job->plan->type);
    LWI_TRY(sort_forward(job, &options));
    if (options.descending) {
        return LW_OK;
    }
    LWI_TRY(lwi_reverse(context, job->plan->type, job->keys, job->count, NULL));
    return job->has_values ? lwi_reverse(context, LW_U32, job->values, job->count, NULL) : LW_OK;
}

CUDPPResult cudppRadixSort(CUDPPHandle plan, void *keys, void *values, size_t count) {
    sort_job job = {.keys = keys, .values = values, .count = (int64_t)count};
    LWI_TRY_CUDPP(lwi_plan_open(plan, CUDPP_SORT_RADIX, count, &job.plan));
    job.has_values = !lwi_plan_has(job.plan, CUDPP_OPTION_KEYS_ONLY);
    if (!lwi_plan_has(job.plan, CUDPP_OPTION_BACKWARD)) {
        return lwi_cudpp_result(sort_forward(&job, NULL));
    }
    const lwi_array arrays[] = {
        lwi_elements("keys", &job.keys, LWI_UPDATE, job.count, job.plan->type),
        lwi_elements("values", &job.values, LWI_UPDATE, job.has_values ? job.count : 0, LW_U32),
    };
    return LWI_RUN_PLAN(job.plan, sort_backward, &job, arrays);
}

CUDPPResult cudppMergeSort(CUDPPHandle plan, void *keys, void *values, size_t count) {
    sort_job job = {NULL, keys, values != NULL, values, (int64_t)count};
    LWI_TRY_CUDPP(lwi_plan_open(plan, CUDPP_SORT_MERGE, count, &job.plan));
    return lwi_cudpp_result(sort_forward(&job, NULL));
}

typedef struct string_job {
    lw_type unit; /* LW_U8 or LW_U32 */
    const void *units;
    int64_t length;
    uint8_t terminator;
    uint32_t *offsets;
    uint32_t *first_words; /* only for LW_U32 */
    int64_t count;
} string_job;

/* lanewise puts a string's end below every byte. Only bytes that end in 0 already sort so. */
static lw_status find_order(lw_context *context, const string_job *job, void *order) {
    lw_string_sort_options options;
    lw_string_sort_options_init(&options);
    options.terminator = 0;
    if (job->unit == LW_U8 && job->terminator == 0) {
        return lw_argsort_strings(context, job->units, job->length, LW_U32, job->offsets,
                                  job->count, LW_U32, order, &options);
    }
    const int scale = job->unit == LW_U8 ? LWI_SPELLED_BYTE : LWI_SPELLED_WORD;
    void *spelled = NULL;
    void *offsets = NULL;
    LWI_TRY(lwi_gpu_scratch(context, (size_t)job->length * scale, &spelled));
    LWI_TRY(lwi_gpu_scratch(context, (size_t)job->count * sizeof(int64_t), &offsets));
    LWI_TRY(job->unit == LW_U8
                ? lwi_spell_bytes(context, job->units, job->length, job->terminator, spelled)
                : lwi_spell_words(context, job->units, job->length, spelled));
    LWI_TRY(lwi_scale_offsets(context, job->offsets, job->count, scale, offsets));
    return lw_argsort_strings(context, spelled, job->length * scale, LW_I64, offsets, job->count,
                              LW_U32, order, &options);
}

static lw_status permute(lw_context *context, const void *order, int64_t count, void *spare,
                         uint32_t *words) {
    LWI_TRY(lw_gather(context, sizeof *words, words, count, LW_U32, order, count, spare));
    return lwi_gpu_copy(context, words, spare, (size_t)count * sizeof *words);
}

static lw_status sort_strings(lw_context *context, const void *untyped) {
    const string_job *job = untyped;
    void *order = NULL;
    void *spare = NULL;
    LWI_TRY(lwi_gpu_scratch(context, (size_t)job->count * sizeof(uint32_t), &order));
    LWI_TRY(lwi_gpu_scratch(context, (size_t)job->count * sizeof(uint32_t), &spare));
    LWI_TRY(find_order(context, job, order));
    /* The sort has just waited, so this only collects any report of a bad offset. */
    LWI_TRY(lwi_gpu_wait(context));
    LWI_TRY(permute(context, order, job->count, spare, job->offsets));
    return job->unit == LW_U32 ? permute(context, order, job->count, spare, job->first_words)
                               : LW_OK;
}

static CUDPPResult run_string_job(CUDPPHandle handle, string_job job) {
    lwi_plan *plan = NULL;
    LWI_TRY_CUDPP(lwi_plan_open(handle, CUDPP_SORT_STRING, (size_t)job.count, &plan));
    LWI_TRY_CUDPP(lwi_cudpp_result(lwi_check_count("length", job.length)));
    const int64_t first_words = job.unit == LW_U32 ? job.count : 0;
    const lwi_array arrays[] = {
        lwi_elements("strings", &job.units, LWI_READ, job.length, job.unit),
        lwi_elements("offsets", &job.offsets, LWI_UPDATE, job.count, LW_U32),
        lwi_elements("first_words", &job.first_words, LWI_UPDATE, first_words, LW_U32),
    };
    return LWI_RUN_PLAN(plan, sort_strings, &job, arrays);
}

CUDPPResult cudppStringSort(CUDPPHandle plan, unsigned char *bytes, unsigned int *offsets,
                            unsigned char terminator, size_t count, size_t length) {
    return run_string_job(plan, (string_job){LW_U8, bytes, (int64_t)length, terminator, offsets,
                                             NULL, (int64_t)count});
}

CUDPPResult cudppStringSortAligned(CUDPPHandle plan, unsigned int *first_words,
                                   unsigned int *offsets, unsigned int *words, size_t count,
                                   size_t length) {
    return run_string_job(plan, (string_job){LW_U32, words, (int64_t)length, 0, offsets,
                                             first_words, (int64_t)count});
}
