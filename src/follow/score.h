/* The inside of a score. */
#ifndef LWI_FOLLOW_SCORE_H
#define LWI_FOLLOW_SCORE_H

#include "core/base.h"
#include "lanewise_follow.h"

enum { LWI_PITCHES = 128, LWI_CHANNELS = 16, LWI_PERCUSSION = 9, LWI_TRACK_NAME = 64 };

/* A stretch of the score with one tempo and one metre. */
typedef struct lwi_stretch {
    double start; /* seconds */
    double bars;  /* that have passed by then */
    double bars_per_second;
    int beats; /* in a bar */
} lwi_stretch;

struct lw_score {
    lw_note *notes;
    int64_t note_count;
    lwi_stretch *stretches;
    int64_t stretch_count;
    char (*track_names)[LWI_TRACK_NAME]; /* track 1 is the first */
    int track_count;
    double end; /* of the last note */
};

/* Some of a score's notes, in order. */
typedef struct lwi_part {
    lw_note *notes;
    int64_t count;
    double end; /* of the whole score */
} lwi_part;

/* The pitched notes of the tracks that `solo` names, which are all if it is NULL; or else the notes
 * of the other tracks. Free part->notes whatever the status. */
lw_status lwi_select_part(const lw_score *score, const char *solo, bool others, lwi_part *part);

/* calloc with a message. `memory` is the address of a pointer. */
lw_status lwi_zeroed(int64_t count, size_t size, void *memory);

#endif
