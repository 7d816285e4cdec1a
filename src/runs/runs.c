#include "runs/runs.h"

#include "core/check.h"
#include "lanewise/runs.h"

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
    lwi_runs_job job = {key_type, keys, count, 0, unique, starts, lengths, runs};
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

lw_status lw_reduce_by_key(lw_context *context, lw_op op, lw_type key_type, const void *keys,
                           lw_type type, const void *values, int64_t count, void *unique,
                           void *results, int64_t *runs, const lw_runs_options *options) {
    lwi_by_key_job job = {
        {key_type, keys, count, .unique = unique, .runs = runs}, op, type, type, values, results};
    lw_runs_options chosen;
    LWI_TRY(check_job(&job.runs, options, &chosen));
    LWI_TRY(lwi_check_op(op));
    LWI_TRY(lwi_check_type(type));
    job.result_type = chosen.widen ? lw_widened(op, type) : type;
    const lwi_array arrays[] = {
        lwi_elements("keys", &job.runs.keys, LWI_READ, count, key_type),
        lwi_elements("values", &job.values, LWI_READ, count, type),
        lwi_elements("runs", &job.runs.runs, LWI_WRITE, 1, LW_I64),
        for_each_run(&job.runs, "unique", &job.runs.unique, unique != NULL, key_type),
        for_each_run(&job.runs, "results", &job.results, true, job.result_type),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_by_key), &job, arrays, LWI_COUNT_OF(arrays));
}
