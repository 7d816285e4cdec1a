/* What every source file needs, C or CUDA: failure reporting and small arithmetic. */
#ifndef LWI_BASE_H
#define LWI_BASE_H

#include "lanewise/context.h"

#ifdef __cplusplus
#define LWI_BEGIN_C extern "C" {
#define LWI_END_C }
#else
#define LWI_BEGIN_C
#define LWI_END_C
#endif

/* Scalar maths that host code and kernels share. */
#ifdef __CUDACC__
#define LWI_SCALAR static __host__ __device__ __forceinline__
#else
#define LWI_SCALAR static inline
#endif

#define LWI_COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

#define LWI_TRY(call)                                                                              \
    do {                                                                                           \
        const lw_status tried = (call);                                                            \
        if (tried != LW_OK) {                                                                      \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

/* Sets this thread's message, as printf would, and evaluates to `status`. */
#define LWI_FAIL(status, ...) (lwi_set_message(__VA_ARGS__), (status))

LWI_BEGIN_C

/* Bad data that only the loops over an array can find. Both devices report it by these codes, so
 * their messages agree. */
typedef enum lwi_problem {
    LWI_BAD_OFFSET = 1, /* the number is the segment */
    LWI_BAD_INDEX,      /* the number is the index's position */
    LWI_BAD_LINK,       /* the number is the node */
    LWI_BROKEN_LIST,    /* the number is the head */
    LWI_SINGULAR,       /* the number is the system */
    LWI_BAD_ROWS,       /* the number is the entries that a sparse matrix should have */
    LWI_NOT_SORTED,     /* an input of a merge; the number is 0 */
    LWI_BAD_BIN,        /* the number is the element's position */
    LWI_BAD_ID,         /* the number is the id's position */
    LWI_BAD_SPLITTER,   /* the number is the splitter's position */
    LWI_OUTPUT_FULL,    /* the number is the room needed */
    LWI_BAD_ROTATION,   /* the number is the block */
    LWI_BAD_SYMBOL,     /* the number is the symbol's position */
    LWI_BAD_CODES,      /* the number is 0 */
    LWI_BAD_BLOCK       /* the number is the block */
} lwi_problem;

/* A problem and its number share one word, so that a kernel reports both with one store. */
enum { LWI_PROBLEM_SHIFT = 56 };

void lwi_set_message(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

/* Sets the message for a problem and returns LW_ERROR_DATA. */
lw_status lwi_bad_data(lwi_problem problem, int64_t number);

LWI_SCALAR int64_t lwi_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

LWI_SCALAR int64_t lwi_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

LWI_SCALAR int64_t lwi_divide_up(int64_t count, int64_t unit) {
    return (count + unit - 1) / unit;
}

LWI_SCALAR int64_t lwi_round_up(int64_t count, int64_t unit) {
    return lwi_divide_up(count, unit) * unit;
}

/* The widest power of two, up to `limit`, that divides `bits`: the OR of sizes and addresses. */
LWI_SCALAR size_t lwi_common_alignment(uintptr_t bits, size_t limit) {
    bits |= limit;
    return bits & (~bits + 1);
}

LWI_END_C
#endif
