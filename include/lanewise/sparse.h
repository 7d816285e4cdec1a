/* A sparse matrix times a vector.
 *
 * Integers wrap around. Float results have the same bits from run to run and for any number of
 * threads, and may differ in rounding between devices. */
#ifndef LANEWISE_SPARSE_H
#define LANEWISE_SPARSE_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Compressed sparse rows. Row r holds the entries from offsets[r] up to offsets[r + 1], in any
 * order, and entries that share a column add up. */
typedef struct lw_csr {
    int64_t rows;
    int64_t columns;
    int64_t entries;
    lw_type type;        /* LW_F32, LW_F64, LW_I32 or LW_U32 */
    lw_type index_type;  /* a 32 or 64-bit integer type */
    lw_type offset_type; /* likewise */
    const void *values;
    const void *indices; /* each entry's column */
    const void *offsets; /* rows + 1 of them, from 0 to `entries`, never decreasing */
} lw_csr;

typedef struct lw_spmv_options {
    size_t size;
    bool accumulate; /* y += A x; default false, y = A x */
} lw_spmv_options;

LW_API void lw_spmv_options_init(lw_spmv_options *options);

/* Multiplies the matrix by x, which has an element for each column, into y, which has one for each
 * row. Both have the matrix's type. A bad offset or column is never followed, and gives
 * LW_ERROR_DATA with y undefined. */
LW_API lw_status lw_spmv(lw_context *context, const lw_csr *matrix, const void *x, void *y,
                         const lw_spmv_options *options);

#ifdef __cplusplus
}
#endif
#endif
