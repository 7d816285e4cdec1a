#include "mtf/mtf.h"

#include "core/check.h"
#include "lanewise/mtf.h"

static lw_status run(lw_context *context, lwi_mtf_job job) {
    LWI_TRY(lwi_check_count("count", job.count));
    const lwi_array arrays[] = {
        lwi_elements("input", &job.input, LWI_READ, job.count, LW_U8),
        lwi_in_place(lwi_elements("output", &job.output, LWI_WRITE, job.count, LW_U8), &job.input),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_mtf), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_mtf(lw_context *context, const uint8_t *input, int64_t count, uint8_t *output) {
    return run(context, (lwi_mtf_job){false, input, count, output});
}

lw_status lw_unmtf(lw_context *context, const uint8_t *input, int64_t count, uint8_t *output) {
    return run(context, (lwi_mtf_job){true, input, count, output});
}
