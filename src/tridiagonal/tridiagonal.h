/* What both devices' tridiagonal solvers share.
 *
 * A long system is cut into segments. Eliminating a segment's inner rows leaves its first and last
 * as two rows of a shorter tridiagonal system; once that is solved, each segment is solved again
 * with its ends known (Laszlo, Giles and Appleyard, 2016). */
#ifndef LWI_TRIDIAGONAL_H
#define LWI_TRIDIAGONAL_H

#include "core/call.h"

LWI_BEGIN_C

typedef struct lwi_tridiagonal_job {
    lw_type type;
    const void *a;
    const void *b;
    const void *c;
    const void *d;
    void *x;
    int64_t length;
    int64_t systems;
    bool interleaved;  /* never with one system */
    uint8_t *singular; /* if NULL, a singular system is LWI_SINGULAR */
} lwi_tridiagonal_job;

/* What some row of a system shows. A diagonally dominant system can be singular only if a run of
 * rows is cut off from the rest, which takes both a row with |b| <= |c| and one with |b| <= |a|. */
enum {
    LWI_LEANS_ON_NEXT = 1,
    LWI_LEANS_ON_PREVIOUS = 2,
    LWI_NEEDS_PIVOTING = LWI_LEANS_ON_NEXT | LWI_LEANS_ON_PREVIOUS
};

/* Elements from a row to the next of its system. */
LWI_SCALAR int64_t lwi_row_stride(const lwi_tridiagonal_job *job) {
    return job->interleaved ? job->systems : 1;
}

LWI_SCALAR int64_t lwi_row_place(const lwi_tridiagonal_job *job, int64_t system, int64_t row) {
    return job->interleaved ? row * job->systems + system : system * job->length + row;
}

/* The system that the ends of segments form, in `memory` for 8 * segments * systems elements. It is
 * solved in place. */
static inline lwi_tridiagonal_job lwi_system_of_ends(const lwi_tridiagonal_job *job,
                                                     int64_t segments, void *memory) {
    const size_t bytes = (size_t)(2 * segments * job->systems) * lw_type_size(job->type);
    char *arrays = (char *)memory;
    lwi_tridiagonal_job ends = *job;
    ends.a = arrays;
    ends.b = arrays + bytes;
    ends.c = arrays + 2 * bytes;
    ends.d = ends.x = arrays + 3 * bytes;
    ends.length = 2 * segments;
    return ends;
}

LWI_DECLARE_BACKENDS(lwi_tridiagonal);

LWI_END_C
#endif
