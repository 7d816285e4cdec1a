/* From notes to events, and what each should sound like. */
#include "follow/tracker.h"

#include <math.h>
#include <stdlib.h>

static const struct {
    float chord_seconds;   /* notes that start this close are one event */
    float typical_seconds; /* an event is described in its middle, or at most this far in */
    float held_floor;      /* a held note fades to this weight */
    float held_seconds;    /* with this time constant, */
    float ring_seconds;    /* and a released one to nothing with this */
    float faintest;        /* weight that is kept */
} event_tuning = {
    .chord_seconds = 0.035F,
    .typical_seconds = 0.15F,
    .held_floor = 0.5F,
    .held_seconds = 0.5F,
    .ring_seconds = 0.1F,
    .faintest = 0.1F,
};

/* The latest note at each pitch. */
typedef struct keyboard {
    double starts[LWI_PITCHES];
    double ends[LWI_PITCHES];
    bool struck[LWI_PITCHES];
} keyboard;

static float weight_at(const keyboard *keys, int pitch, double now) {
    const float age = (float)fmax(now - keys->starts[pitch], 0);
    const float released = (float)fmax(now - keys->ends[pitch], 0);
    if (!keys->struck[pitch] || released > 4 * event_tuning.ring_seconds) {
        return 0;
    }
    const float fading = (1 - event_tuning.held_floor) * expf(-age / event_tuning.held_seconds);
    const float weight =
        (event_tuning.held_floor + fading) * expf(-released / event_tuning.ring_seconds);
    return weight < event_tuning.faintest ? 0 : weight;
}

/* Scales weights so that the spectrum that they make has length 1. */
static void quantize(const lwi_ear *ear, const float *weights, uint8_t *quantized) {
    float sum[LWI_EAR_BANDS] = {0};
    for (int pitch = 0; pitch < LWI_PITCHES; pitch++) {
        for (int band = 0; weights[pitch] > 0 && band < LWI_EAR_BANDS; band++) {
            sum[band] += weights[pitch] * ear->spectra[band][pitch];
        }
    }
    float squares = 1e-9F;
    for (int band = 0; band < LWI_EAR_BANDS; band++) {
        squares += sum[band] * sum[band];
    }
    const float scale = LWI_WEIGHT_ONE / sqrtf(squares);
    for (int pitch = 0; pitch < LWI_PITCHES; pitch++) {
        quantized[pitch] = (uint8_t)lwi_lower(weights[pitch] * scale + 0.5F, UINT8_MAX);
    }
}

/* Appends the event that lasts from `start` to `end`. */
static void add_event(lwi_events *events, const lwi_ear *ear, const keyboard *keys, double start,
                      double end) {
    const double typical = start + fmin((end - start) / 2, event_tuning.typical_seconds);
    float sounds[LWI_PITCHES];
    float onsets[LWI_PITCHES];
    for (int pitch = 0; pitch < LWI_PITCHES; pitch++) {
        const bool starts = keys->struck[pitch] && keys->starts[pitch] >= start;
        onsets[pitch] = starts;
        sounds[pitch] =
            fmaxf(weight_at(keys, pitch, typical), starts ? event_tuning.held_floor : 0);
    }
    uint8_t sound_weights[LWI_PITCHES];
    uint8_t onset_weights[LWI_PITCHES];
    quantize(ear, sounds, sound_weights);
    quantize(ear, onsets, onset_weights);
    int32_t used = events->first_voices[events->count];
    for (int pitch = 0; pitch < LWI_PITCHES; pitch++) {
        if (sounds[pitch] > 0) {
            events->voices[used++] =
                (lwi_voice){(uint8_t)pitch, sound_weights[pitch], onset_weights[pitch]};
        }
    }
    events->times[events->count++] = (float)start;
    events->times[events->count] = (float)end;
    events->first_voices[events->count] = used;
}

static lw_status make_room(lwi_events *events, int64_t *room) {
    if (events->first_voices[events->count] + LWI_PITCHES > *room) {
        *room = 2 * *room + LWI_PITCHES;
        lwi_voice *voices = realloc(events->voices, (size_t)*room * sizeof *voices);
        if (voices == NULL) {
            return LWI_FAIL(LW_ERROR_MEMORY, "cannot allocate memory for the score's events");
        }
        events->voices = voices;
    }
    return LW_OK;
}

lw_status lwi_list_events(const lwi_part *part, const lwi_ear *ear, lwi_events *events) {
    LWI_TRY(lwi_zeroed(part->count + 2, sizeof(float), (void *)&events->times));
    LWI_TRY(lwi_zeroed(part->count + 2, sizeof(int32_t), (void *)&events->first_voices));
    events->count = 1;
    keyboard keys = {0};
    int64_t room = 0;
    for (int64_t i = 0; i < part->count;) {
        const double start = part->notes[i].start;
        for (; i < part->count && part->notes[i].start < start + event_tuning.chord_seconds; i++) {
            const lw_note *note = &part->notes[i];
            keys.struck[note->pitch] = true;
            keys.starts[note->pitch] = note->start;
            keys.ends[note->pitch] = fmax(keys.ends[note->pitch], note->end);
        }
        const double last_end = fmax(part->end, start + event_tuning.chord_seconds);
        LWI_TRY(make_room(events, &room));
        add_event(events, ear, &keys, start, i < part->count ? part->notes[i].start : last_end);
    }
    return LW_OK;
}
