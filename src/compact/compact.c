#include "compact/compact.h"

#include "core/check.h"
#include "lanewise/compact.h"

void lw_compact_options_init(lw_compact_options *options) {
    if (options != NULL) {
        *options = (lw_compact_options){.size = sizeof *options, .capacity = -1};
    }
}

static lw_status compact(lw_context *context, lwi_compact_job job, int64_t flag_count,
                         const lw_compact_options *options) {
    lw_compact_options chosen;
    lw_compact_options_init(&chosen);
    LWI_TRY(lwi_take_options(&chosen, options));
    LWI_TRY(lwi_check_type(job.type));
    LWI_TRY(lwi_check_count("count", job.count));
    LWI_TRY(lwi_check_range("capacity", chosen.capacity, -1, LW_MAX_COUNT));
    job.capacity = chosen.capacity == -1 ? job.count : lwi_min(job.count, chosen.capacity);
    lwi_array output = lwi_elements("output", &job.output, LWI_WRITE, job.capacity, job.type);
    output.returned = (const int64_t *const *)&job.kept;
    const lwi_array arrays[] = {
        lwi_elements("input", &job.input, LWI_READ, job.count, job.type),
        lwi_elements("flags", &job.flags, LWI_READ, flag_count, LW_U8),
        lwi_elements("kept", &job.kept, LWI_WRITE, 1, LW_I64),
        output,
    };
    return lwi_run(context, LWI_BACKENDS(lwi_compact), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_compact(lw_context *context, lw_type type, const void *input, const uint8_t *flags,
                     int64_t count, void *output, int64_t *kept,
                     const lw_compact_options *options) {
    const lwi_compact_job job = {type, input, flags, count, output, count, kept};
    return compact(context, job, count, options);
}

lw_status lw_compact_nonzero(lw_context *context, lw_type type, const void *input, int64_t count,
                             void *output, int64_t *kept, const lw_compact_options *options) {
    const lwi_compact_job job = {type, input, NULL, count, output, count, kept};
    return compact(context, job, 0, options);
}

lw_status lw_count_nonzero(lw_context *context, lw_type type, const void *input, int64_t count,
                           int64_t *kept) {
    LWI_TRY(lwi_check_type(type));
    LWI_TRY(lwi_check_count("count", count));
    lwi_count_nonzero_job job = {type, input, count, kept};
    const lwi_array arrays[] = {
        lwi_elements("input", &job.input, LWI_READ, count, type),
        lwi_elements("kept", &job.kept, LWI_WRITE, 1, LW_I64),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_count_nonzero), &job, arrays, LWI_COUNT_OF(arrays));
}
