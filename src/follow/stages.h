/* The stages of ReMAS: their jobs, and the arithmetic that both devices compile. */
#ifndef LWI_FOLLOW_STAGES_H
#define LWI_FOLLOW_STAGES_H

#include "follow/device.h"
#include "lanewise_follow.h"

#include <math.h>

LWI_BEGIN_C

enum { LWI_REMAS_FRAME = 5700, LWI_REMAS_FFT = 16384, LWI_REMAS_BANDS = 114, LWI_DTW_REACH = 4 };

/* A function that is specialised for the constant arguments of each call. */
#ifdef __CUDACC__
#define LWI_STAGE LWI_SCALAR
#else
#define LWI_STAGE static inline __attribute__((always_inline))
#endif

LWI_STAGE double lwi_real_at(lw_type type, const void *array, int64_t index) {
    return type == LW_F32 ? ((const float *)array)[index] : ((const double *)array)[index];
}

LWI_STAGE void lwi_set_real(lw_type type, void *array, int64_t index, double value) {
    if (type == LW_F32) {
        ((float *)array)[index] = (float)value;
    } else {
        ((double *)array)[index] = value;
    }
}

/* Digital silence then looks like the flat basis. NaN stays. */
LWI_STAGE double lwi_floored(double value) {
    const double least = 1e-12;
    return value < least ? least : value;
}

/* Frame to bands. */

typedef struct lwi_band {
    int16_t first_bin;
    int16_t last_bin;
} lwi_band;

typedef struct lwi_bands_job {
    lw_type type;
    struct lwi_fft *fft;
    const float *frame;
    void *bands;
    lwi_band edges[LWI_REMAS_BANDS];
} lwi_bands_job;

/* Sums the squares of every `stride`th real or imaginary part in a band. */
LWI_STAGE double lwi_band_power(lw_type type, const void *spectrum, lwi_band band, int first,
                                int stride) {
    double sum = 0;
    for (int i = 2 * band.first_bin + first; i < 2 * band.last_bin + 2; i += stride) {
        sum += lwi_real_at(type, spectrum, i) * lwi_real_at(type, spectrum, i);
    }
    return sum;
}

/* Bands to distortions. With the best gain put in, a beta-divergence is a function of one dot
 * product, of a constant of the basis and of two of the spectrum. */

typedef struct lwi_divergence_job {
    lw_type type;
    double beta;
    int64_t frames; /* 0 only prepares the bases */
    int64_t units;
    int64_t bands;
    const void *spectra;
    const void *bases; /* NULL if they have been prepared as the next two */
    void *weights;     /* a row for each band */
    double *constants;
    void *output;
} lwi_divergence_job;

LWI_STAGE double lwi_power(double value, double beta) {
    return beta == 1.5 ? value * sqrt(value) : beta == 2 ? value * value : pow(value, beta);
}

LWI_STAGE void lwi_prepare_basis(const lwi_divergence_job *job, int64_t unit) {
    double constant = 0;
    for (int64_t band = 0; band < job->bands; band++) {
        const double value = lwi_real_at(job->type, job->bases, unit * job->bands + band);
        const double raised = lwi_power(value, job->beta);
        const double weight = job->beta == 1 ? log(value) : raised / value;
        lwi_set_real(job->type, job->weights, band * job->units + unit, value > 0 ? weight : NAN);
        constant += job->beta == 0 ? log(value) : raised;
    }
    job->constants[unit] = constant;
}

/* What a floored value adds to its spectrum's constant. The other constant is the plain sum. */
LWI_STAGE double lwi_spectrum_term(double beta, double value) {
    return beta == 0 ? log(value) : beta == 1 ? value * log(value) : lwi_power(value, beta);
}

LWI_STAGE double lwi_divergence(const lwi_divergence_job *job, double dot, double constant,
                                double terms, double sum) {
    const double beta = job->beta;
    const double bands = (double)job->bands;
    double divergence = 0;
    if (beta == 0) {
        divergence = bands * log(dot / bands) + constant - terms;
    } else if (beta == 1) {
        divergence = terms - sum * log(sum / constant) - dot;
    } else {
        divergence = (terms - lwi_power(dot / constant, beta) * constant) / (beta * (beta - 1));
    }
    return divergence < 0 ? 0 : divergence;
}

/* Distortions to costs. Unit 0 is the rest. */

typedef struct lwi_quiet_evidence {
    double rest;
    double best_sounding;
} lwi_quiet_evidence;

typedef struct lwi_costs_job {
    lw_type type;
    int64_t units;
    const void *distortions;
    const int32_t *frame_counts;
    void *costs;
    lwi_quiet_evidence *evidence;
} lwi_costs_job;

LWI_STAGE double lwi_cost(double distortion, double norm) {
    const double sharpness = 11.5129;
    return norm > 0 ? 1 - exp(-sharpness * distortion / norm) : 0;
}

/* Costs to paths. */

typedef struct lwi_dtw_job {
    lw_type type;
    int64_t length;
    int64_t step;
    const void *costs;
    const int32_t *units; /* NULL, or where each column's cost is */
    void *state;
    int64_t *position;
} lwi_dtw_job;

/* Where in the state the row of `ago` steps ago starts. */
LWI_STAGE int64_t lwi_dtw_row(const lwi_dtw_job *job, int ago) {
    return ((int)(job->step % LW_DTW_ROWS) + LW_DTW_ROWS - ago) % LW_DTW_ROWS * (job->length + 1);
}

LWI_STAGE void lwi_start_dtw(const lwi_dtw_job *job, int64_t cell) {
    const bool is_zero = cell == 0 || cell % (job->length + 1) == job->length;
    lwi_set_real(job->type, job->state, cell, is_zero ? 0 : INFINITY);
}

#define LWI_REAL float
#define LWI_TYPED(name) name##_f32
#include "follow/dtw_typed.h"
#define LWI_REAL double
#define LWI_TYPED(name) name##_f64
#include "follow/dtw_typed.h"

LWI_DECLARE_BACKENDS(lwi_beta_divergence);
LWI_DECLARE_BACKENDS(lwi_unit_costs);
LWI_DECLARE_BACKENDS(lwi_dtw_step);
lwi_backend lwi_remas_bands_host, lwi_remas_bands_cuda;

LWI_END_C
#endif
