/* The three jobs behind every vector operation. */
#ifndef LWI_VECTOR_H
#define LWI_VECTOR_H

#include "core/call.h"
#include "lanewise/vector.h"

#include <math.h>

LWI_BEGIN_C

typedef struct lwi_vectors {
    lw_type type;
    int dimension;
    lw_shape shape;
} lwi_vectors;

/* Terms and pairs name arrays by their places in the job's list, which has each array once. */
typedef struct lwi_combine_job {
    lwi_vectors vectors;
    const double *factors;
    int term_count;
    struct {
        double factor;
        uint8_t input;
        uint8_t output;
        bool last; /* of its run */
    } terms[LW_MAX_TERMS];
    void *arrays[LW_MAX_TERMS];
} lwi_combine_job;

/* What is written for each system and pair: an lw_total, or one element. */
typedef enum lwi_total_form {
    LWI_WHOLE_TOTAL,
    LWI_SUM,
    LWI_ROOT_OF_SUM,
    LWI_ROOT_OF_LARGEST
} lwi_total_form;

typedef struct lwi_measure_job {
    lwi_vectors vectors;
    lwi_total_form form;
    void *output;
    int pair_count;
    struct {
        uint8_t x;
        uint8_t y;
        bool find_largest;
    } pairs[LW_MAX_TERMS];
    void *arrays[LW_MAX_TERMS];
} lwi_measure_job;

/* output[i] is x[i] . y[i], times factor * weights[i] if there are weights, or its root. */
typedef struct lwi_dots_job {
    lwi_vectors vectors;
    const void *x;
    const void *y; /* NULL for x again */
    const void *weights;
    double factor;
    bool root;
    void *output;
} lwi_dots_job;

lw_status lwi_check_vectors(lwi_vectors vectors);

static inline size_t lwi_vectors_bytes(lwi_vectors vectors) {
    return (size_t)(lwi_extent(vectors.shape) * vectors.dimension) * lw_type_size(vectors.type);
}

LWI_SCALAR double lwi_term_factor(const lwi_combine_job *job, int64_t system, int term) {
    const double own = job->terms[term].factor;
    return job->factors != NULL ? own * job->factors[system * job->term_count + term] : own;
}

LWI_SCALAR lw_total lwi_add_totals(lw_total a, lw_total b) {
    const lw_total total = {a.sum + b.sum, a.largest > b.largest ? a.largest : b.largest};
    return total;
}

/* Maxima skip NaN on the way here, and the sum keeps it. */
LWI_SCALAR void lwi_write_total(const lwi_measure_job *job, int64_t system, int pair,
                                lw_total total) {
    const int64_t place = system * job->pair_count + pair;
    total.largest = !job->pairs[pair].find_largest ? 0 : isnan(total.sum) ? NAN : total.largest;
    if (job->form == LWI_WHOLE_TOTAL) {
        ((lw_total *)job->output)[place] = total;
        return;
    }
    const double chosen = job->form == LWI_ROOT_OF_LARGEST ? total.largest : total.sum;
    const double value = job->form == LWI_SUM ? chosen : sqrt(chosen);
    if (job->vectors.type == LW_F32) {
        ((float *)job->output)[place] = (float)value;
    } else {
        ((double *)job->output)[place] = value;
    }
}

LWI_DECLARE_BACKENDS(lwi_combine);
LWI_DECLARE_BACKENDS(lwi_measure);
LWI_DECLARE_BACKENDS(lwi_dots);

LWI_END_C
#endif
