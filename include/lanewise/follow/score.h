/* Scores, read from and written as Standard MIDI Files. */
#ifndef LANEWISE_FOLLOW_SCORE_H
#define LANEWISE_FOLLOW_SCORE_H

#include "../types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* No score may last longer than this. */
#define LW_MAX_SCORE_SECONDS 86400

/* A score never changes, so threads may share one. */
typedef struct lw_score lw_score;

typedef struct lw_note {
    double start;    /* seconds */
    double end;      /* when the key and the sustain pedal are both up */
    int32_t track;   /* from 1, in the file's order; in a file of type 0, the channel + 1 */
    uint8_t channel; /* 0 to 15; 9 is percussion, which is never followed */
    uint8_t program;
    uint8_t pitch;
    uint8_t velocity;
} lw_note;

/* Reads a MIDI file of type 0 or 1. A file that is damaged, is cut short or has no pitched note
 * gives LW_ERROR_DATA. Sets *score to a new score, or to NULL on failure. */
LW_API lw_status lw_score_parse(const void *bytes, size_t size, lw_score **score);

/* NULL is ignored. */
LW_API void lw_score_destroy(lw_score *score);

/* The notes in order of their starts. They live as long as the score. */
LW_API const lw_note *lw_score_notes(const lw_score *score, int64_t *count);

/* The bar and the beat at a time, both from 1. A beat is the metre's lower number. */
LW_API void lw_score_locate(const lw_score *score, double seconds, int64_t *bar, double *beat);

/* Writes notes, in any order, as a MIDI file of type 1 with times to half a millisecond. Sets
 * *bytes to memory that the caller frees with free(), or to NULL on failure. */
LW_API lw_status lw_midi_write(const lw_note *notes, int64_t count, void **bytes, size_t *size);

#ifdef __cplusplus
}
#endif
#endif
