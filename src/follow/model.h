/* The default method's view of sound and score. Both devices compile the arithmetic here.
 *
 * A score is a list of events: moments at which notes start. An event's templates are weighted sums
 * of its pitches' spectra, so their products with a frame are sums of a few of 128 numbers. */
#ifndef LWI_FOLLOW_MODEL_H
#define LWI_FOLLOW_MODEL_H

#include "core/call.h"

LWI_BEGIN_C

enum { LWI_MODEL_PITCHES = 128, LWI_WEIGHT_ONE = 128 };

/* How like a frame a template is, at most 1: in what sounds, and in what has just grown louder. */
typedef struct lwi_match {
    float sound;
    float onset;
} lwi_match;

/* One pitch's weights in an event's two templates. */
typedef struct __attribute__((aligned(4))) lwi_voice {
    uint8_t pitch;
    uint8_t sound;
    uint8_t onset;
} lwi_voice;

/* Event 0 is the wait before the first note. Both arrays have an entry after the last event. */
typedef struct lwi_events {
    int32_t count;
    float *times;
    int32_t *first_voices;
    lwi_voice *voices;
} lwi_events;

LWI_SCALAR lwi_match lwi_match_event(const lwi_events *events, int64_t event,
                                     const lwi_match *pitches) {
    lwi_match sum = {0, 0};
    for (int32_t i = events->first_voices[event]; i < events->first_voices[event + 1]; i++) {
        const lwi_voice voice = events->voices[i];
        sum.sound += (float)voice.sound * pitches[voice.pitch].sound;
        sum.onset += (float)voice.onset * pitches[voice.pitch].onset;
    }
    sum.sound *= 1.0F / LWI_WEIGHT_ONE;
    sum.onset *= 1.0F / LWI_WEIGHT_ONE;
    return sum;
}

/* One step of the search of the whole score: an online DTW over events, with a jump to any. */
typedef struct lwi_search_job {
    lwi_events events;
    const float *before; /* each event's path cost; two infinities precede, and the least follows */
    float *after;
    int64_t *best;
    float here;        /* the score time that jumps leave from */
    float entry;       /* what it costs to enter the next event, */
    float skip;        /* and more to pass one over, */
    float jump;        /* and more to jump nearby, */
    float far_jump;    /* and more still to jump very far; */
    float far_seconds; /* half of that at this distance */
    lwi_match pitches[LWI_MODEL_PITCHES];
} lwi_search_job;

LWI_SCALAR float lwi_lower(float a, float b) {
    return a < b ? a : b;
}

LWI_SCALAR float lwi_search_cell(const lwi_search_job *job, const lwi_match *pitches,
                                 int64_t event) {
    const lwi_match match = lwi_match_event(&job->events, event, pitches);
    const float ahead = job->events.times[event] - job->here;
    const float distance = ahead < 0 ? -ahead : ahead;
    const float least = job->before[job->events.count];
    const float jumped =
        least + job->jump + job->far_jump * distance / (distance + job->far_seconds);
    const float stepped = lwi_lower(job->before[event - 1], job->before[event - 2] + job->skip);
    const float entered = lwi_lower(stepped, jumped) + job->entry - match.onset;
    return lwi_lower(job->before[event], entered) - least - match.sound;
}

LWI_DECLARE_BACKENDS(lwi_search_events);

LWI_END_C
#endif
