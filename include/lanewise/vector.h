/* Arithmetic on arrays of vectors, each `dimension` consecutive floats or doubles. lw_fill and
 * lw_copy complete the set.
 *
 * A shape counts vectors, and its groups are independent systems. Linear combinations have the same
 * bits everywhere. Dot products and norms have the same bits from run to run, for any number of
 * threads and wherever a system lies in a batch, and may differ in rounding between devices and
 * instruction sets. Products are formed in the element type, so squares can overflow or vanish. */
#ifndef LANEWISE_VECTOR_H
#define LANEWISE_VECTOR_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The most terms or pairs that one call may have, and the most different arrays among them. */
#define LW_MAX_TERMS 48
#define LW_MAX_DIMENSION (1 << 20)

/* Sets `count` vectors to `vector`, which is an array like any other. */
LW_API lw_status lw_fill_vectors(lw_context *context, lw_type type, int dimension, int64_t count,
                                 const void *vector, void *output);

/* output = factor * x, for `count` elements. The output may be x. A factor of 0 gives 0. */
LW_API lw_status lw_scale(lw_context *context, lw_type type, int64_t count, double factor,
                          const void *x, void *output);

/* output = y + factor * x. The output may be x or y. A factor of 0 gives y. */
LW_API lw_status lw_axpy(lw_context *context, lw_type type, int64_t count, double factor,
                         const void *x, const void *y, void *output);

/* An element for each of `count` vectors: x[i] . y[i], |x[i]|, and
 * factor * weights[i] * |x[i]|^2. */
LW_API lw_status lw_dots(lw_context *context, lw_type type, int dimension, int64_t count,
                         const void *x, const void *y, void *output);
LW_API lw_status lw_norms(lw_context *context, lw_type type, int dimension, int64_t count,
                          const void *x, void *output);
LW_API lw_status lw_weighted_squares(lw_context *context, lw_type type, int dimension,
                                     int64_t count, double factor, const void *weights,
                                     const void *x, void *output);

/* An element for each system: the sum of x[i] . y[i], the root of the sum of |x[i]|^2, and the
 * largest |x[i]|. An empty system gives 0, and one that holds a NaN gives NaN. */
LW_API lw_status lw_dot(lw_context *context, lw_type type, int dimension, lw_shape shape,
                        const void *x, const void *y, void *output);
LW_API lw_status lw_norm(lw_context *context, lw_type type, int dimension, lw_shape shape,
                         const void *x, void *output);
LW_API lw_status lw_largest_norm(lw_context *context, lw_type type, int dimension, lw_shape shape,
                                 const void *x, void *output);

typedef struct lw_term {
    void *output;
    double factor;
    const void *input;
} lw_term;

/* Forms several linear combinations in one pass over memory. `terms` is a host array.
 *
 * Each run of terms with the same output sets it to 0 plus their factor * input, added in order.
 * Any array may appear any number of times, and a run sees what earlier runs wrote. Elements
 * outside every system are left as they were.
 *
 * `factors` is NULL, or has a row of `term_count` for each system, which multiplies the terms' own
 * factors. A term whose factor is 0 in the element type is left out, whatever its input holds. */
LW_API lw_status lw_combine(lw_context *context, lw_type type, int dimension, lw_shape shape,
                            const lw_term *terms, int term_count, const double *factors);

typedef struct lw_pair {
    const void *x;
    const void *y;
    bool find_largest;
} lw_pair;

typedef struct lw_total {
    double sum; /* of x[i] . y[i] */
    /* 0 without find_largest. With it, the greatest of 0 and those, or NaN if the sum is. */
    double largest;
} lw_total;

/* Finds several dot products in one pass over memory. `pairs` is a host array, and `totals` gets a
 * row of `pair_count` for each system. */
LW_API lw_status lw_measure(lw_context *context, lw_type type, int dimension, lw_shape shape,
                            const lw_pair *pairs, int pair_count, lw_total *totals);

#ifdef __cplusplus
}
#endif
#endif
