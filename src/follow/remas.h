/* The ReMAS method: a sequence of stages on the context's device. */
#ifndef LWI_FOLLOW_REMAS_H
#define LWI_FOLLOW_REMAS_H

#include "follow/fft.h"
#include "follow/score.h"
#include "follow/stages.h"

enum {
    LWI_REMAS_BINS = LWI_REMAS_FFT / LWI_THINNING / 2,
    LWI_REMAS_LOWEST_PITCH = 24,
    LWI_ANCHORS = 12
};

typedef struct lwi_chord {
    uint64_t pitches[2];
} lwi_chord;

/* The score, a hop at a time from its first note. A unit is a distinct chord; 0 is the rest. */
typedef struct lwi_units {
    double start; /* seconds */
    int64_t length;
    int32_t *of_frames;
    bool *onsets; /* whether a note starts in each frame */
    int64_t count;
    lwi_chord *chords;
    int32_t *frame_counts;
    void *bases;
} lwi_units;

/* `powers` has a row of LWI_REMAS_BINS for each pitch, or is NULL for harmonic bases. Release the
 * units whatever the status. */
lw_status lwi_list_units(const lwi_part *part, const lwi_band *edges, const float *powers,
                         lw_type type, lwi_units *units);
void lwi_release_units(lwi_units *units);

/* A moment at which the player reached an onset. */
typedef struct lwi_anchor {
    int64_t hop;
    int64_t frame;
} lwi_anchor;

typedef struct lwi_remas {
    lw_context *context;
    lwi_units units;
    lwi_fft fft;
    lwi_bands_job bands; /* the jobs' arrays are on the device */
    lwi_divergence_job divergence;
    lwi_costs_job costs;
    lwi_dtw_job dtw; /* its step is the next one */
    double silence;  /* the filter's probability of it */
    int64_t hops;
    int64_t silent_hops;
    int64_t frame;
    lwi_anchor anchors[LWI_ANCHORS];
    int64_t anchor_count;
    double tempo;
} lwi_remas;

/* The struct starts as zeros. Release it whatever the status. */
lw_status lwi_prepare_remas(lwi_remas *remas, lw_context *context, const lwi_part *part,
                            const float *powers, const lw_follower_options *options);
void lwi_release_remas(lwi_remas *remas);
lw_status lwi_step_remas(lwi_remas *remas, const float *frame, lw_position *position);
lw_status lwi_inspect_remas(const lwi_remas *remas, lw_remas_stage stage, void *values,
                            int64_t *count);

lw_status lwi_check_real_type(lw_type type);
lw_status lwi_check_beta(double beta);

#endif
