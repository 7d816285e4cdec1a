/* Plays the rest of a score in time with a follower's positions. */
#ifndef LANEWISE_FOLLOW_ACCOMPANIST_H
#define LANEWISE_FOLLOW_ACCOMPANIST_H

#include "follower.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lw_accompanist lw_accompanist;

/* Where the accompaniment is after a step. */
typedef struct lw_cue {
    double score_seconds;
    double speed; /* for the next hop, where 1 is as written; 0 while it waits */
    bool playing;
    bool jumped; /* it moved here without playing what lay between */
} lw_cue;

/* Plays the tracks that `solo` does not name; with NULL it only gives cues. Sets *accompanist to a
 * new one, or to NULL on failure. */
LW_API lw_status lw_accompanist_create(const lw_score *score, const char *solo,
                                       lw_accompanist **accompanist);

/* NULL is ignored. */
LW_API void lw_accompanist_destroy(lw_accompanist *accompanist);

/* Plays up to the time of a follower's next position. It allocates only when passages have been
 * repeated so often that its record of notes is full. */
LW_API lw_status lw_accompanist_step(lw_accompanist *accompanist, const lw_position *position,
                                     lw_cue *cue);

/* The notes played so far, in the performance's time. One that still sounds ends now. Valid until
 * the next step. */
LW_API const lw_note *lw_accompanist_notes(const lw_accompanist *accompanist, int64_t *count);

#ifdef __cplusplus
}
#endif
#endif
