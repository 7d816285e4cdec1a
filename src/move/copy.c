/* lw_copy, whose back ends are the foundations' own copies. */
#include "cpu/copy.h"

#include "core/check.h"
#include "core/portable.h"
#include "lanewise/move.h"

typedef struct copy_job {
    const void *input;
    size_t bytes;
    void *output;
} copy_job;

static lw_status copy_anywhere(lw_context *context, const void *untyped) {
    const copy_job *job = untyped;
    return context->gpu != NULL ? lwi_gpu.copy(context, job->output, job->input, job->bytes)
                                : lwi_copy_host(context, job->output, job->input, job->bytes);
}

lw_status lw_copy(lw_context *context, const void *input, size_t bytes, void *output) {
    LWI_TRY(lwi_check_range("bytes", (int64_t)bytes, 0, INT64_MAX));
    copy_job job = {input, bytes, output};
    lwi_array arrays[] = {
        lwi_items("input", &job.input, LWI_READ, (int64_t)bytes, 1),
        lwi_in_place(lwi_items("output", &job.output, LWI_WRITE, (int64_t)bytes, 1), &job.input),
    };
    arrays[0].unstaged = true;
    arrays[1].unstaged = true;
    return lwi_run(context, LWI_PORTABLE(copy_anywhere), &job, arrays, LWI_COUNT_OF(arrays));
}
