/* Reductions: one result for each group of a shape.
 *
 * Float sums have the same bits from run to run and for any number of threads, and are at least as
 * accurate as pairwise summation. They may differ in rounding between devices and instruction
 * sets. */
#ifndef LANEWISE_REDUCE_H
#define LANEWISE_REDUCE_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

#define LW_MAX_KEYS 10
#define LW_MAX_COLUMNS 10

typedef struct lw_reduce_options {
    size_t size;
    bool widen;          /* the results have the type lw_widened(op, type); default false */
    const void *initial; /* one host value of the results' type that joins every group */
} lw_reduce_options;

/* Which of several equal keys wins. -0.0 equals +0.0. NaN beats every number and equals NaN. */
typedef enum lw_ties { LW_TIES_FIRST, LW_TIES_LAST, LW_TIES_ANY } lw_ties;

/* Values that travel with a key. They have the keys' shape, pitch included. */
typedef struct lw_column {
    const void *values;
    size_t value_size; /* bytes, 1 or more; any alignment */
    void *winners;     /* a value for each group; zero bytes for an empty group */
} lw_column;

typedef struct lw_key {
    lw_op op; /* LW_MIN or LW_MAX */
    lw_type type;
    const void *keys;
    lw_ties ties;
    void *winners;    /* NULL, or the winning key of each group; the identity if it is empty */
    int64_t *indices; /* NULL, or as lw_argmin writes them */
    const lw_column *columns; /* a host array */
    int column_count;
} lw_key;

LW_API void lw_reduce_options_init(lw_reduce_options *options);

/* output[g] combines group g. An empty group gives the initial value, or else the identity. */
LW_API lw_status lw_reduce(lw_context *context, lw_op op, lw_type type, const void *input,
                           lw_shape shape, void *output, const lw_reduce_options *options);

/* Each group's minimum and maximum, reading the input once. */
LW_API lw_status lw_minmax(lw_context *context, lw_type type, const void *input, lw_shape shape,
                           void *minima, void *maxima);

/* indices[g] is the place of group g's least (greatest) element, counted from the start of the
 * group, or -1 if the group is empty. */
LW_API lw_status lw_argmin(lw_context *context, lw_type type, const void *input, lw_shape shape,
                           lw_ties ties, int64_t *indices);
LW_API lw_status lw_argmax(lw_context *context, lw_type type, const void *input, lw_shape shape,
                           lw_ties ties, int64_t *indices);

/* Finds the winner of each group under each of 1 to LW_MAX_KEYS independent keys, in one pass, and
 * fetches its values from that key's columns. The keys have at most LW_MAX_COLUMNS columns between
 * them. `keys` is a host array. */
LW_API lw_status lw_reduce_key_value(lw_context *context, const lw_key *keys, int key_count,
                                     lw_shape shape);

#ifdef __cplusplus
}
#endif
#endif
