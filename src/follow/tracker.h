/* The default method. An ear turns each spectrum into matches with the 128 pitches. A beam of
 * hypotheses, each an event, its age and a tempo, follows closely on the host. A coarse search of
 * the whole score, on the context's device, tells the beam where else to look. */
#ifndef LWI_FOLLOW_TRACKER_H
#define LWI_FOLLOW_TRACKER_H

#include "follow/model.h"
#include "follow/score.h"

#define LWI_HOP_SECONDS ((float)LW_FOLLOW_HOP / LW_FOLLOW_RATE)

/* A greater presence is more than noise. */
#define LWI_AUDIBLE 0.3F

enum {
    LWI_EAR_FRAME = 4096, /* samples in the window and in the FFT */
    LWI_EAR_BINS = 640,   /* that are used */
    LWI_EAR_BANDS = 80,   /* a semitone apart */
    LWI_TUNINGS = 6,      /* a quarter of a semitone apart */
    LWI_EAR_MEMORY = 5,   /* frames */
    LWI_BEAM_WIDTH = 384
};

/* ear.c */

typedef struct lwi_filter {
    int first_bin;
    int bins;
    int first_weight;
} lwi_filter;

typedef struct lwi_ear {
    lwi_filter filters[LWI_TUNINGS][LWI_EAR_BANDS];
    float weights[LWI_TUNINGS][3 * LWI_EAR_BINS];
    float spectra[LWI_EAR_BANDS][LWI_PITCHES]; /* each pitch's, of length 1 */
    float recent[LWI_EAR_MEMORY][LWI_EAR_BANDS];
    float tuning_evidence[LWI_TUNINGS];
    int tuning;
    float loudest; /* these two fade */
    float sharpest;
    float usual[LWI_EAR_BANDS];
    float novelty;  /* what the frame's sound is worth as evidence, up to 1 */
    float presence; /* 0 in silence, 0.2 in noise and 0.6 in music */
    int64_t frames;
    lwi_match pitches[LWI_PITCHES];
} lwi_ear;

/* `powers` has a row of LWI_EAR_BINS for each pitch, or is NULL for harmonic spectra. */
void lwi_prepare_ear(lwi_ear *ear, const float *powers);

/* Sets ear->pitches from a frame's power spectrum. */
void lwi_hear(lwi_ear *ear, const float *power, const lwi_events *events, int32_t event);

double lwi_ear_tuning(const lwi_ear *ear);

/* events.c */

/* Free the arrays whatever the status. */
lw_status lwi_list_events(const lwi_part *part, const lwi_ear *ear, lwi_events *events);

/* beam.c */

typedef struct lwi_hypothesis {
    int32_t event;
    int32_t age; /* hops since its onset could first be heard */
    float weight;
    float slowness; /* the logarithm of performance time over score time: its mean */
    float variance;
    float survival; /* the chance that the event would last this long */
} lwi_hypothesis;

/* What a step has found out about an event. */
typedef struct lwi_visit {
    int64_t step;
    lwi_match match;
    int32_t newcomer; /* the hypothesis that enters it, or -1 */
    float weight;     /* of all its hypotheses */
} lwi_visit;

typedef struct lwi_beam {
    lwi_events events;
    lwi_visit *visits; /* one for each event, zeroed */
    int64_t step;
    int count;
    lwi_hypothesis hypotheses[3 * LWI_BEAM_WIDTH + 3];
    int32_t event; /* the likeliest */
    float slowness;
    float fit; /* how well the sound has matched of late */
    double reported;
} lwi_beam;

void lwi_start_beam(lwi_beam *beam);

/* Adds a faint hypothesis that an event has just begun. */
void lwi_suggest(lwi_beam *beam, int32_t event);

/* Sets the position's score time, tempo, confidence and `playing`. */
void lwi_advance_beam(lwi_beam *beam, const lwi_ear *ear, lw_position *position);

/* tracker.c */

typedef struct lwi_tracker {
    lw_context *context;
    lwi_ear ear;
    lwi_beam beam;
    lwi_search_job search; /* its arrays are on the device */
    float *paths;          /* two rows */
    int64_t searches;
} lwi_tracker;

/* The tracker starts as zeros. Release it whatever the status. */
lw_status lwi_prepare_tracker(lwi_tracker *tracker, lw_context *context, const lwi_part *part,
                              const float *powers);
void lwi_release_tracker(lwi_tracker *tracker);
lw_status lwi_track(lwi_tracker *tracker, const float *power, lw_position *position);

#endif
