#include "sparse/sparse.h"

#include "core/check.h"
#include "core/portable.h"

void lw_spmv_options_init(lw_spmv_options *options) {
    if (options != NULL) {
        *options = (lw_spmv_options){.size = sizeof *options};
    }
}

static lw_status check_matrix(const lw_csr *matrix) {
    LWI_TRY(lwi_check_pointer("matrix", matrix));
    if (lw_type_size(matrix->type) != 4 && matrix->type != LW_F64) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "type: must be LW_F32, LW_F64, LW_I32 or LW_U32");
    }
    LWI_TRY(lwi_check_index_type(matrix->index_type));
    if (lwi_check_index_type(matrix->offset_type) != LW_OK) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "offset_type: must be a 32 or 64-bit integer type");
    }
    LWI_TRY(lwi_check_count("rows", matrix->rows));
    LWI_TRY(lwi_check_count("columns", matrix->columns));
    LWI_TRY(
        lwi_check_range("entries", matrix->entries, 0, lwi_index_reach(matrix->offset_type) - 1));
    if (matrix->rows == 0 && matrix->entries != 0) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "entries: a matrix with no rows can have none");
    }
    return LW_OK;
}

lw_status lw_spmv(lw_context *context, const lw_csr *matrix, const void *x, void *y,
                  const lw_spmv_options *options) {
    lw_spmv_options chosen;
    lw_spmv_options_init(&chosen);
    LWI_TRY(lwi_take_options(&chosen, options));
    LWI_TRY(check_matrix(matrix));
    lwi_spmv_job job = {
        .matrix = *matrix,
        .x = x,
        .y = y,
        .accumulate = chosen.accumulate,
        .wide_indices = lw_type_size(matrix->index_type) == 8,
        .wide_offsets = lw_type_size(matrix->offset_type) == 8,
        .column_limit = (uint64_t)lwi_min(matrix->columns, lwi_index_reach(matrix->index_type))};
    const int64_t rows = matrix->rows;
    const lwi_array arrays[] = {
        lwi_elements("values", &job.matrix.values, LWI_READ, matrix->entries, matrix->type),
        lwi_elements("indices", &job.matrix.indices, LWI_READ, matrix->entries, matrix->index_type),
        lwi_elements("offsets", &job.matrix.offsets, LWI_READ, rows + (rows > 0),
                     matrix->offset_type),
        lwi_elements("x", &job.x, LWI_READ, matrix->columns, matrix->type),
        lwi_elements("y", &job.y, job.accumulate ? LWI_UPDATE : LWI_WRITE, rows, matrix->type),
    };
    return lwi_run(context, LWI_SCALAR_BACKENDS(lwi_spmv), &job, arrays, LWI_COUNT_OF(arrays));
}
