/* One thread's scan down a strip of neighbouring columns, on the CPU. */
#ifndef LWI_SCAN_DESCENT_H
#define LWI_SCAN_DESCENT_H

#include "core/call.h"
#include "cpu/operators.h"

enum { LWI_JOINING_LEVELS = 3, LWI_MOST_JOINED_ROWS = 1 << LWI_JOINING_LEVELS };

/* How the rows that share a vector are scanned, as permutations of lanes of 4 bytes. */
typedef struct lwi_joining {
    lwi_u32s earlier[LWI_JOINING_LEVELS]; /* the same column, 2^level rows before */
    lwi_vector present[LWI_JOINING_LEVELS];
    lwi_u32s final; /* the same column in the last row */
    int levels;     /* 0 if rows are not joined */
} lwi_joining;

/* A step is a row, or the rows that share a vector. */
typedef struct lwi_descent {
    lwi_joining joining;
    uint64_t flip;
    bool exclusive;
    int64_t vectors; /* that cover a step */
    int64_t last;    /* where the last of them starts; it may overlap the others, or other steps */
    /* One for each of those vectors, as operands. A result combines both. */
    const lwi_vector *before; /* what came before the block */
    lwi_vector *running;      /* and since, which the kernel updates */
} lwi_descent;

typedef struct lwi_steps {
    char *first;
    int64_t pitch;   /* in bytes; negative in a reverse scan */
    uintptr_t ahead; /* bytes from each vector to one that is prefetched */
} lwi_steps;

typedef struct lwi_descent_kernels {
    /* The two arrays are apart. */
    void (*descend)(const lwi_descent *descent, const lwi_steps *input, const lwi_steps *output,
                    int64_t count);
    /* Combines `more` into `totals`. */
    void (*join)(lwi_vector *totals, const lwi_vector *more, int64_t vectors);
} lwi_descent_kernels;

const lwi_descent_kernels *LWI_CPU(lwi_choose_descent)(lw_op op, lw_type type);

/* For so many rows of `words` lanes each. They lie at the top of the vector in a reverse scan. */
void LWI_CPU(lwi_plan_joining)(lwi_joining *joining, int rows, int words, bool reverse);

#endif
