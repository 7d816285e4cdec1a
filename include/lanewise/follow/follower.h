/* Follows a performance through its score, from the audio heard so far and nothing else. */
#ifndef LANEWISE_FOLLOW_FOLLOWER_H
#define LANEWISE_FOLLOW_FOLLOWER_H

#include "../context.h"
#include "score.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A position is found after every hop of this many samples at this rate: 12.9 ms. */
#define LW_FOLLOW_HOP 570
#define LW_FOLLOW_RATE 44100

typedef struct lw_follower lw_follower;

typedef enum lw_follow_method {
    LW_FOLLOW_DEFAULT, /* onsets, a tempo model, tuning and jumps */
    LW_FOLLOW_REMAS    /* beta-divergence and online DTW, as published */
} lw_follow_method;

typedef struct lw_follower_options {
    size_t size;
    lw_follow_method method;
    int sample_rate;       /* 1,000 to 768,000; default LW_FOLLOW_RATE */
    int channels;          /* interleaved, and mixed to one; default 1 */
    const char *solo;      /* the player's tracks: numbers or names, with commas; default all */
    const char *soundfont; /* a file to learn each pitch's spectrum from; default none */
    double beta;           /* for LW_FOLLOW_REMAS, -2 to 4; default 1.5 */
    lw_type type;          /* for LW_FOLLOW_REMAS: LW_F32, the default, or LW_F64 */
} lw_follower_options;

typedef struct lw_position {
    double performance_seconds; /* of the last sample heard */
    double score_seconds;       /* 0 until the player starts */
    int64_t bar;
    double beat;
    double tempo;      /* the player's speed, where 1 is as written */
    double confidence; /* 0 to 1 */
    double tuning;     /* of the A above middle C, in Hz */
    bool playing;      /* false before the start, in a pause and after the end */
} lw_position;

/* What LW_FOLLOW_REMAS computed for the latest hop. */
typedef enum lw_remas_stage {
    LW_REMAS_BANDS,       /* 114 values, scaled to length 1 */
    LW_REMAS_DISTORTIONS, /* one for each unit: the rest, then chords as they first appear */
    LW_REMAS_COSTS,       /* one for each unit */
    LW_REMAS_PATHS        /* the DTW's latest row, less some constant */
} lw_remas_stage;

LW_API void lw_follower_options_init(lw_follower_options *options);

/* Sets *follower to a new follower, or to NULL on failure. The context and the score must outlive
 * it, and each of its calls is a call on the context. If a library that the options need is not
 * installed, the status is LW_ERROR_NO_DEVICE and the message names the package. */
LW_API lw_status lw_follower_create(lw_context *context, const lw_score *score,
                                    const lw_follower_options *options, lw_follower **follower);

/* NULL is ignored. */
LW_API void lw_follower_destroy(lw_follower *follower);

/* The most positions that a push of `frames` samples from each channel can give. */
LW_API int64_t lw_follower_capacity(const lw_follower *follower, int64_t frames);

/* Hears more audio, of full scale 1, and writes a position for each hop that it completes. They do
 * not depend on how the audio is divided between calls. Both arrays are on the host, and
 * `positions` has room for lw_follower_capacity. Nothing is allocated. A sample that is not finite
 * gives LW_ERROR_DATA, and then none is heard. */
LW_API lw_status lw_follower_push(lw_follower *follower, const float *samples, int64_t frames,
                                  lw_position *positions, int64_t *count);

/* Sets *count to a stage's length and, unless `values` is NULL, copies it there in the options'
 * type. */
LW_API lw_status lw_follower_inspect(lw_follower *follower, lw_remas_stage stage, void *values,
                                     int64_t *count);

#ifdef __cplusplus
}
#endif
#endif
