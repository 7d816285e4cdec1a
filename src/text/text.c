#include "text/text.h"

#include "core/check.h"
#include "core/portable.h"
#include "core/refusals.h"
#include "lanewise/text.h"

lw_status lw_suffix_array(lw_context *context, const void *text, int64_t count, lw_type index_type,
                          void *suffixes) {
    LWI_TRY(lwi_check_may_wait(context));
    LWI_TRY(lwi_check_index_type(index_type));
    LWI_TRY(lwi_check_range("count", count, 0, lwi_index_reach(index_type)));
    lwi_suffix_job job = {text, count, index_type, suffixes};
    const lwi_array arrays[] = {
        lwi_elements("text", &job.text, LWI_READ, count, LW_U8),
        lwi_elements("suffixes", &job.suffixes, LWI_WRITE, count, index_type),
    };
    return lwi_run(context, LWI_SCALAR_BACKENDS(lwi_suffix_array), &job, arrays,
                   LWI_COUNT_OF(arrays));
}

static lwi_array output_blocks(void *field, lw_shape shape) {
    const bool dense = shape.kind == LW_ROWS && shape.pitch == shape.length;
    return lwi_elements("output", field, dense ? LWI_WRITE : LWI_UPDATE, lwi_extent(shape), LW_U8);
}

lw_status lw_bwt(lw_context *context, const void *input, lw_shape shape, void *output,
                 int64_t *indices) {
    LWI_TRY(lwi_check_may_wait(context));
    LWI_TRY(lwi_check_shape(shape));
    lwi_bwt_job job = {input, shape, output, indices};
    const lwi_array arrays[] = {
        lwi_elements("input", &job.input, LWI_READ, lwi_extent(shape), LW_U8),
        lwi_offsets_array(&job.shape),
        output_blocks(&job.output, shape),
        lwi_elements("indices", &job.indices, LWI_WRITE, shape.groups, LW_I64),
    };
    return lwi_run(context, LWI_SCALAR_BACKENDS(lwi_bwt), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_unbwt(lw_context *context, const void *input, lw_shape shape, const int64_t *indices,
                   void *output) {
    LWI_TRY(lwi_check_shape(shape));
    lwi_unbwt_job job = {input, shape, indices, output};
    const lwi_array arrays[] = {
        lwi_elements("input", &job.input, LWI_READ, lwi_extent(shape), LW_U8),
        lwi_offsets_array(&job.shape),
        lwi_elements("indices", &job.indices, LWI_READ, shape.groups, LW_I64),
        output_blocks(&job.output, shape),
    };
    return lwi_run(context, LWI_SCALAR_BACKENDS(lwi_unbwt), &job, arrays, LWI_COUNT_OF(arrays));
}
