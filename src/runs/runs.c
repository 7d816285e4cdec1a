#include "runs/runs.h"

#include "core/check.h"
#include "core/portable.h"
#include "reduce/reduce.h"
#include "reduce/segments.h"

void lw_runs_options_init(lw_runs_options *options) {
    if (options != NULL) {
        *options = (lw_runs_options){.size = sizeof *options, .capacity = -1};
    }
}

static lw_status check_job(lwi_runs_job *job, const lw_runs_options *options,
                           lw_runs_options *chosen) {
    lw_runs_options_init(chosen);
    LWI_TRY(lwi_take_options(chosen, options));
    if (lw_type_size(job->type) == 0) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "key_type: %d is not an element type", (int)job->type);
    }
    LWI_TRY(lwi_check_count("count", job->count));
    LWI_TRY(lwi_check_range("capacity", chosen->capacity, -1, LW_MAX_COUNT));
    job->capacity = chosen->capacity == -1 ? job->count : lwi_min(job->count, chosen->capacity);
    return LW_OK;
}

static lwi_array for_each_run(lwi_runs_job *job, const char *name, void *field, bool given,
                              lw_type type) {
    lwi_array array = lwi_elements(name, field, LWI_WRITE, given ? job->capacity : 0, type);
    array.returned = (const int64_t *const *)&job->runs;
    return array;
}

lw_status lw_run_lengths(lw_context *context, lw_type key_type, const void *keys, int64_t count,
                         void *unique, int64_t *starts, int64_t *lengths, int64_t *runs,
                         const lw_runs_options *options) {
    lwi_runs_job job = {key_type, keys, count, 0, unique, starts, lengths, runs, false};
    lw_runs_options chosen;
    LWI_TRY(check_job(&job, options, &chosen));
    const lwi_array arrays[] = {
        lwi_elements("keys", &job.keys, LWI_READ, count, key_type),
        lwi_elements("runs", &job.runs, LWI_WRITE, 1, LW_I64),
        for_each_run(&job, "unique", &job.unique, unique != NULL, key_type),
        for_each_run(&job, "starts", &job.starts, starts != NULL, LW_I64),
        for_each_run(&job, "lengths", &job.lengths, lengths != NULL, LW_I64),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_runs), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_unique(lw_context *context, lw_type key_type, const void *keys, int64_t count,
                    void *unique, int64_t *runs, const lw_runs_options *options) {
    return lw_run_lengths(context, key_type, keys, count, unique, NULL, NULL, runs, options);
}

typedef struct by_key_job {
    lwi_runs_job runs;
    lwi_reduce_job reduce;
} by_key_job;

/* The runs become segments. A GPU reads their number itself, so that nothing waits. */
static lw_status reduce_runs(lw_context *context, const void *untyped) {
    by_key_job job = *(const by_key_job *)untyped;
    void *memory = NULL;
    LWI_TRY(
        lwi_device_scratch(context, (size_t)(job.runs.capacity + 2) * sizeof(int64_t), &memory));
    job.runs.starts = (int64_t *)memory + 1;
    job.runs.as_offsets = true;
    LWI_TRY(lwi_run(context, LWI_BACKENDS(lwi_runs), &job.runs, NULL, 0));
    const bool on_gpu = context->gpu != NULL;
    job.reduce.shape =
        lw_segments(job.runs.count, job.runs.starts, on_gpu ? job.runs.capacity : *job.runs.runs);
    job.reduce.shape.pitch = on_gpu ? LWI_COUNTED_ON_DEVICE : job.reduce.shape.pitch;
    return lwi_run(context, LWI_BACKENDS(lwi_reduce), &job.reduce, NULL, 0);
}

lw_status lw_reduce_by_key(lw_context *context, lw_op op, lw_type key_type, const void *keys,
                           lw_type type, const void *values, int64_t count, void *unique,
                           void *results, int64_t *runs, const lw_runs_options *options) {
    by_key_job job = {.runs = {key_type, keys, count, .unique = unique, .runs = runs}};
    lw_runs_options chosen;
    LWI_TRY(check_job(&job.runs, options, &chosen));
    LWI_TRY(lwi_check_op(op));
    LWI_TRY(lwi_check_type(type));
    const lw_type result_type = chosen.widen ? lw_widened(op, type) : type;
    job.reduce = (lwi_reduce_job){
        op, type, result_type, values, .initial = lwi_identity(op, result_type), .output = results};
    const lwi_array arrays[] = {
        lwi_elements("keys", &job.runs.keys, LWI_READ, count, key_type),
        lwi_elements("values", &job.reduce.input, LWI_READ, count, type),
        lwi_elements("runs", &job.runs.runs, LWI_WRITE, 1, LW_I64),
        for_each_run(&job.runs, "unique", &job.runs.unique, unique != NULL, key_type),
        for_each_run(&job.runs, "results", &job.reduce.output, true, result_type),
    };
    return lwi_run(context, LWI_PORTABLE(reduce_runs), &job, arrays, LWI_COUNT_OF(arrays));
}
