#include "scan/scan.h"

#include "core/check.h"
#include "lanewise/scan.h"

void lw_scan_options_init(lw_scan_options *options) {
    if (options != NULL) {
        *options = (lw_scan_options){.size = sizeof *options, .output_pitch = -1};
    }
}

static lw_status check_scan_shape(lw_shape shape, const lw_scan_options *options) {
    LWI_TRY(lwi_check_shape_or_columns(&shape));
    if (shape.kind == LW_SEGMENTS) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "shape: a scan takes its segments from options.heads");
    }
    if (shape.kind == LW_COLUMNS && (options->heads != NULL || options->output_pitch != -1)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "%s: is for rows, and the shape is of columns",
                        options->heads != NULL ? "heads" : "output_pitch");
    }
    return LW_OK;
}

lw_status lw_scan(lw_context *context, lw_op op, lw_type type, const void *input, lw_shape shape,
                  void *output, const lw_scan_options *options) {
    lw_scan_options chosen;
    lw_scan_options_init(&chosen);
    LWI_TRY(lwi_take_options(&chosen, options));
    LWI_TRY(lwi_check_op(op));
    LWI_TRY(lwi_check_type(type));
    LWI_TRY(check_scan_shape(shape, &chosen));
    if (shape.kind == LW_COLUMNS && shape.pitch == 1) {
        shape = lw_rows(shape.groups, shape.length, shape.length);
    }
    lw_shape output_shape = shape;
    if (chosen.output_pitch != -1) {
        LWI_TRY(lwi_check_range("output_pitch", chosen.output_pitch, shape.length,
                                LW_MAX_COUNT / lwi_max(1, shape.groups)));
        output_shape.pitch = chosen.output_pitch;
    }
    const lw_type result_type = chosen.widen ? lw_widened(op, type) : type;
    lwi_scan_job job = {.op = op,
                        .type = type,
                        .result_type = result_type,
                        .exclusive = chosen.exclusive,
                        .reverse = chosen.reverse,
                        .input = input,
                        .heads = chosen.heads,
                        .output = output,
                        .rows = shape.length != 0 ? shape.groups : 0,
                        .length = shape.length,
                        .pitch = shape.pitch,
                        .output_pitch = output_shape.pitch,
                        .initial = lwi_initial(op, result_type, chosen.initial)};
    const int64_t extent = lwi_extent(shape);
    const int64_t output_extent = lwi_extent(output_shape);
    const bool has_gaps = output_extent != shape.groups * shape.length;
    const bool same_layout =
        output_extent == extent && lw_type_size(result_type) == lw_type_size(type);
    const lwi_array arrays[] = {
        lwi_elements("input", &job.input, LWI_READ, extent, type),
        lwi_elements("heads", &job.heads, LWI_READ, job.heads != NULL ? extent : 0, LW_U8),
        lwi_in_place(lwi_elements("output", &job.output, has_gaps ? LWI_UPDATE : LWI_WRITE,
                                  output_extent, result_type),
                     same_layout ? &job.input : NULL),
    };
    return lwi_run(
        context, shape.kind == LW_COLUMNS ? LWI_BACKENDS(lwi_scan_columns) : LWI_BACKENDS(lwi_scan),
        &job, arrays, LWI_COUNT_OF(arrays));
}
