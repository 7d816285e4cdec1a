/* What a CUDPP handle points to, and the steps that every call shares. */
#ifndef LWI_CUDPP_PLAN_H
#define LWI_CUDPP_PLAN_H

#include "cuda/gpu.h"
#include "cudpp.h"

#define LWI_TRY_CUDPP(call)                                                                        \
    do {                                                                                           \
        const CUDPPResult tried = (call);                                                          \
        if (tried != CUDPP_SUCCESS) {                                                              \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

/* A back end that is a sequence of kernels and other calls. lwi_run checks its arrays, makes its
 * GPU current and takes its scratch memory back. */
#define LWI_RUN_PLAN(plan, backend, job, arrays)                                                   \
    lwi_cudpp_result(lwi_run((plan)->context, &(const lwi_backends){.cuda = (backend)}, job,       \
                             arrays, LWI_COUNT_OF(arrays)))

/* The kinds of handle that are not algorithms. */
enum { LWI_CUDPP_LIBRARY = CUDPP_ALGORITHM_INVALID + 1, LWI_CUDPP_TABLE };

/* Plans, matrices and tables each have a context, so that threads may use different ones at once.
 * Matrices and tables are larger structs that start with this one. */
typedef struct lwi_plan {
    int kind;
    lw_context *context;
    void (*release)(struct lwi_plan *plan); /* NULL, or frees what the larger struct owns */
    lw_type type;
    lw_op op;
    unsigned options;
    CUDPPBucketMapper mapper;
    size_t pitch;
    uint32_t seed;
    void *spare; /* for lwi_plan_spare_input */
    size_t spare_bytes;
} lwi_plan;

CUDPPResult lwi_cudpp_result(lw_status status);

/* Sets *type to the lanewise type of a datatype. */
CUDPPResult lwi_cudpp_type(CUDPPDatatype datatype, lw_type *type);

/* Sets *plan to the plan behind a handle, which must be of this kind. */
CUDPPResult lwi_plan_find(CUDPPHandle handle, int kind, lwi_plan **plan);

/* The same for a call on `count` elements, which it checks too. */
CUDPPResult lwi_plan_open(CUDPPHandle handle, int kind, size_t count, lwi_plan **plan);

/* The first step in making a handle: checks the library, and marks *handle as invalid. */
CUDPPResult lwi_plan_begin(CUDPPHandle library, CUDPPHandle *handle);

/* Sets *plan to `bytes` of memory that start with the settings and a new context, and are otherwise
 * zero. */
CUDPPResult lwi_plan_create(lwi_plan settings, size_t bytes, lwi_plan **plan);

/* Hands a new plan to the caller, or destroys it if filling it failed with `status`. */
CUDPPResult lwi_plan_finish(lwi_plan *plan, lw_status status, CUDPPHandle *handle);

CUDPPResult lwi_plan_destroy(CUDPPHandle handle, int kind);

/* For a call that CUDPP can make in place and lanewise cannot: if *input is the output, points it
 * to a copy. */
CUDPPResult lwi_plan_spare_input(lwi_plan *plan, const void **input, size_t bytes,
                                 const void *output);

static inline bool lwi_plan_has(const lwi_plan *plan, unsigned options) {
    return (plan->options & options) == options;
}

#endif
