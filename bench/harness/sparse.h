/* The cases of sparse products: square matrices with an entry for each element. */
#ifndef BENCH_SPARSE_H
#define BENCH_SPARSE_H

#include "harness/harness.h"
#include "lanewise/sparse.h"

LWI_BEGIN_C

typedef enum bench_pattern {
    BENCH_STENCIL,        /* seven points in three dimensions */
    BENCH_BANDED,         /* rows of 200 */
    BENCH_RANDOM_COLUMNS, /* rows of 16 */
    BENCH_UNEVEN_ROWS,    /* random columns too, in rows of Pareto lengths */
    BENCH_PATTERN_COUNT
} bench_pattern;

extern const bench_extension bench_spmv[BENCH_PATTERN_COUNT];

typedef struct bench_product {
    lw_csr matrix;
    const void *x;
} bench_product;

bool bench_is_spmv(const bench_case *what);
bench_product bench_product_of(const bench_work *work);

/* NULL if cuSPARSE is not installed. */
const bench_peer *bench_cusparse_peer(void);

LWI_END_C
#endif
