/* One thread's reduction of one run, or of a batch of short groups, on the CPU. Where the order of
 * operations matters, it depends only on lengths, never on addresses. */
#ifndef LWI_FOLD_H
#define LWI_FOLD_H

#include "core/call.h"
#include "cpu/operators.h"

enum {
    LWI_BATCH_GROUPS = 128,
    LWI_SHORT_BYTES = 64 * LWI_VECTOR_BYTES, /* the longest group that a batch takes */
};

/* Up to LWI_BATCH_GROUPS rows or valid segments. */
typedef struct lwi_batch {
    const char *input;      /* the first row, or the array that the offsets count from */
    const char *end;        /* of the array; a vector may reach past its group up to here */
    const int64_t *offsets; /* NULL for rows */
    int64_t count;
    int64_t length;
    int64_t pitch;
} lwi_batch;

/* An operator for one input type. Pass `flip` to its kernels. Totals have the type
 * lwi_total_type(op, result_type). */
typedef struct lwi_fold {
    const struct lwi_fold_kernels *kernels;
    uint64_t flip;
} lwi_fold;

typedef struct lwi_fold_kernels {
    /* `end` is as in a batch. */
    lwi_value (*total)(uint64_t flip, const char *input, int64_t count, const char *end);
    /* Joins two totals. */
    lwi_value (*join)(uint64_t flip, lwi_value a, lwi_value b);
    /* Writes a result for each group. Rows must be short. Long segments count as empty, and the
     * return value says whether there were any. */
    bool (*batch)(uint64_t flip, const lwi_batch *batch, lwi_value initial, char *results);
} lwi_fold_kernels;

lwi_fold LWI_CPU(lwi_choose_fold)(lw_op op, lw_type type, lw_type result_type);

/* The vector at `source`, with zeros for whatever lies past `end`. */
LWI_INLINE lwi_vector lwi_load_before(const char *source, const char *end) {
    return __builtin_expect(end - source >= LWI_VECTOR_BYTES, 1)
               ? lwi_load(source)
               : lwi_load_part(source, end - source);
}

#endif
