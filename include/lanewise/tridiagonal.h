/* Tridiagonal systems of linear equations.
 *
 * Results have the same bits from run to run and for any number of threads. They may differ in
 * rounding between devices. */
#ifndef LANEWISE_TRIDIAGONAL_H
#define LANEWISE_TRIDIAGONAL_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lw_tridiagonal_options {
    size_t size;
    /* Row i of system s is at i * systems + s. Default false, when it is at s * length + i. */
    bool interleaved;
    /* NULL, or a byte for each system, which is set to 1 if it is singular and otherwise to 0. A
     * singular system is then no error. */
    uint8_t *singular;
} lw_tridiagonal_options;

LW_API void lw_tridiagonal_options_init(lw_tridiagonal_options *options);

/* Solves a[i] x[i - 1] + b[i] x[i] + c[i] x[i + 1] = d[i] for `systems` systems of `length` rows.
 * The type is LW_F32 or LW_F64, and each array has length * systems elements. A system's first a
 * and last c are ignored. x may be d.
 *
 * A system with |b| >= |a| + |c| in every row is solved by many lanes at once. Any other, and one
 * whose rows are so evenly balanced that it could be singular, gets elimination with partial
 * pivoting on one thread. It is singular if that meets a column of exact zeros, as in LAPACK. Its x
 * is then all NaN and the status is LW_ERROR_DATA, but the other systems are solved. A GPU solves
 * long systems of that kind in parallel, by rotations, once it has proved them regular. */
LW_API lw_status lw_solve_tridiagonal(lw_context *context, lw_type type, const void *a,
                                      const void *b, const void *c, const void *d, int64_t length,
                                      int64_t systems, void *x,
                                      const lw_tridiagonal_options *options);

#ifdef __cplusplus
}
#endif
#endif
