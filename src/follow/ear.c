/* From a power spectrum to matches with each pitch, whatever the level and the tuning. */
#include "follow/tracker.h"

#include <math.h>
#include <string.h>

static const struct {
    float partial_decay; /* partial h has amplitude h to the minus this */
    float level_fade;    /* of the loudest sound so far, in a hop, */
    float onset_fade;    /* and of the sharpest rise */
    float least_onset;   /* a rise counts in full only well above this share of the sound */
    float silence;       /* peaks count in full only well above this share of the loudest, */
    float noise;         /* and this share of the sound */
    float habit;         /* how fast a sound becomes the usual one */
    float stale;         /* the usual sound's worth as evidence */
    float tuning_fade;   /* of the evidence for a tuning, in a trial */
    float tuning_prior;  /* in favour of 440 Hz */
} ear_tuning = {
    .partial_decay = 0.8F,
    .level_fade = 0.9995F,
    .onset_fade = 0.99F,
    .least_onset = 0.05F,
    .silence = 0.1F,
    .noise = 0.4F,
    .habit = 0.1F,
    .stale = 0.2F,
    .tuning_fade = 0.995F,
    .tuning_prior = 0.3F,
};

enum { LOWEST_BAND = 36, CONCERT_TUNING = 4, PARTIALS = 16, SURROUNDING = 4, TUNING_PERIOD = 4 };

static const float tiny = 1e-9F;

static double pitch_bin(double pitch) {
    return 440 * exp2((pitch - 69) / 12) * LWI_EAR_FRAME / LW_FOLLOW_RATE;
}

static double tuning_semitones(int tuning) {
    return (tuning - CONCERT_TUNING) / 4.0;
}

double lwi_ear_tuning(const lwi_ear *ear) {
    return 440 * exp2(tuning_semitones(ear->tuning) / 12);
}

/* Triangles that reach to the next semitone, or at least to the next bin. */
static void prepare_filters(lwi_ear *ear, int tuning) {
    int used = 0;
    for (int band = 0; band < LWI_EAR_BANDS; band++) {
        const double pitch = LOWEST_BAND + band + tuning_semitones(tuning);
        const double centre = pitch_bin(pitch);
        const double reach = fmax(1, centre - pitch_bin(pitch - 1));
        lwi_filter *filter = &ear->filters[tuning][band];
        *filter = (lwi_filter){(int)ceil(centre - reach), 0, used};
        for (int bin = filter->first_bin; bin < centre + reach && bin < LWI_EAR_BINS; bin++) {
            ear->weights[tuning][used++] = (float)(1 - fabs(bin - centre) / reach);
            filter->bins++;
        }
    }
}

/* The square root of each band's magnitude. */
static void measure_bands(const lwi_ear *ear, int tuning, const float *power, float *bands) {
    for (int band = 0; band < LWI_EAR_BANDS; band++) {
        const lwi_filter filter = ear->filters[tuning][band];
        float sum = 0;
        for (int i = 0; i < filter.bins; i++) {
            sum += ear->weights[tuning][filter.first_weight + i] * power[filter.first_bin + i];
        }
        bands[band] = sum;
    }
    for (int band = 0; band < LWI_EAR_BANDS; band++) {
        bands[band] = sqrtf(sqrtf(bands[band]));
    }
}

static float length_of(const float *bands) {
    float sum = 0;
    for (int band = 0; band < LWI_EAR_BANDS; band++) {
        sum += bands[band] * bands[band];
    }
    return sqrtf(sum);
}

/* Keeps what stands above its surroundings, which noise and a hammer's thud do not. */
static void find_peaks(const float *bands, float *peaks) {
    float padded[LWI_EAR_BANDS + 2 * SURROUNDING];
    for (int i = 0; i < LWI_COUNT_OF(padded); i++) {
        padded[i] = bands[lwi_min(lwi_max(i - SURROUNDING, 0), LWI_EAR_BANDS - 1)];
    }
    for (int band = 0; band < LWI_EAR_BANDS; band++) {
        float sum = 0;
        for (int i = 0; i <= 2 * SURROUNDING; i++) {
            sum += padded[band + i];
        }
        const float above = bands[band] - sum * (1.0F / (2 * SURROUNDING + 1));
        peaks[band] = above > 0 ? above : 0;
    }
}

static void match_pitches(const lwi_ear *ear, const float *bands, float scale,
                          float *restrict matches) {
    memset(matches, 0, LWI_PITCHES * sizeof *matches);
    for (int band = 0; band < LWI_EAR_BANDS; band++) {
        const float value = bands[band] * scale;
        for (int pitch = 0; value > 0 && pitch < LWI_PITCHES; pitch++) {
            matches[pitch] += value * ear->spectra[band][pitch];
        }
    }
}

/* Partials as the Hann window's main lobe shows them. */
static void harmonic_power(int pitch, float *power) {
    for (int partial = 1; partial <= PARTIALS; partial++) {
        const double centre = partial * pitch_bin(pitch);
        for (int bin = (int)fmax(0, ceil(centre - 2)); bin < fmin(centre + 2, LWI_EAR_BINS);
             bin++) {
            const double lobe = cos((bin - centre) * M_PI / 4);
            power[bin] += (float)(pow(lobe, 4) * pow(partial, -2 * ear_tuning.partial_decay));
        }
    }
}

void lwi_prepare_ear(lwi_ear *ear, const float *powers) {
    for (int tuning = 0; tuning < LWI_TUNINGS; tuning++) {
        prepare_filters(ear, tuning);
    }
    ear->tuning = CONCERT_TUNING;
    for (int pitch = 0; pitch < LWI_PITCHES; pitch++) {
        float harmonic[LWI_EAR_BINS] = {0};
        harmonic_power(pitch, harmonic);
        float bands[LWI_EAR_BANDS];
        float peaks[LWI_EAR_BANDS];
        measure_bands(ear, CONCERT_TUNING,
                      powers != NULL ? powers + (ptrdiff_t)pitch * LWI_EAR_BINS : harmonic, bands);
        find_peaks(bands, peaks);
        const float length = length_of(peaks) + tiny;
        for (int band = 0; band < LWI_EAR_BANDS; band++) {
            ear->spectra[band][pitch] = peaks[band] / length;
        }
    }
}

/* How well a tuning explains the sound by an event near the player, or by one of a few from all
 * over the score, in case the player is not where we think. */
static float try_tuning(const lwi_ear *ear, int tuning, const float *power,
                        const lwi_events *events, int32_t event) {
    enum { NEAR = 6, FAR = 48 };
    float bands[LWI_EAR_BANDS];
    float peaks[LWI_EAR_BANDS];
    float sounds[LWI_PITCHES];
    lwi_match pitches[LWI_PITCHES];
    measure_bands(ear, tuning, power, bands);
    find_peaks(bands, peaks);
    match_pitches(ear, peaks, 1 / (length_of(peaks) + tiny), sounds);
    for (int pitch = 0; pitch < LWI_PITCHES; pitch++) {
        pitches[pitch] = (lwi_match){sounds[pitch], 0};
    }
    float best = 0;
    for (int64_t i = 0; i < NEAR + FAR; i++) {
        const int64_t tried = i < FAR ? i * events->count / FAR : lwi_max(0, event - 1) + i - FAR;
        const lwi_match match = lwi_match_event(events, lwi_min(tried, events->count - 1), pitches);
        best = match.sound > best ? match.sound : best;
    }
    return best * best * best;
}

static void choose_tuning(lwi_ear *ear, const float *power, const lwi_events *events,
                          int32_t event) {
    float best = 0;
    for (int tuning = 0; tuning < LWI_TUNINGS; tuning++) {
        float *evidence = &ear->tuning_evidence[tuning];
        *evidence *= ear_tuning.tuning_fade;
        *evidence += ear->presence * try_tuning(ear, tuning, power, events, event);
        const float total = *evidence + (tuning == CONCERT_TUNING ? ear_tuning.tuning_prior : 0);
        if (total > best) {
            best = total;
            ear->tuning = tuning;
        }
    }
}

/* How far each band has risen above all that it was from two hops ago back. */
static void find_rises(lwi_ear *ear, const float *bands, float *rises) {
    float before[LWI_EAR_BANDS] = {0};
    for (int ago = 2; ago <= LWI_EAR_MEMORY; ago++) {
        const float *old = ear->recent[(ear->frames + LWI_EAR_MEMORY - ago) % LWI_EAR_MEMORY];
        for (int band = 0; band < LWI_EAR_BANDS; band++) {
            before[band] = old[band] > before[band] ? old[band] : before[band];
        }
    }
    for (int band = 0; band < LWI_EAR_BANDS; band++) {
        rises[band] = bands[band] > before[band] ? bands[band] - before[band] : 0;
    }
    memcpy(ear->recent[ear->frames % LWI_EAR_MEMORY], bands, sizeof before);
}

/* A held chord says the same thing in every frame, and its errors must not add up. */
static float measure_novelty(lwi_ear *ear, const float *peaks, float scale) {
    float changes[LWI_EAR_BANDS];
    for (int band = 0; band < LWI_EAR_BANDS; band++) {
        changes[band] = peaks[band] * scale - ear->usual[band] + tiny;
        ear->usual[band] += ear_tuning.habit * changes[band];
    }
    return lwi_lower(ear_tuning.stale + 2 * length_of(changes), 1);
}

void lwi_hear(lwi_ear *ear, const float *power, const lwi_events *events, int32_t event) {
    float bands[LWI_EAR_BANDS];
    float peaks[LWI_EAR_BANDS];
    float rises[LWI_EAR_BANDS];
    measure_bands(ear, ear->tuning, power, bands);
    find_peaks(bands, peaks);
    find_rises(ear, bands, rises);
    const float level = length_of(bands);
    const float peak_level = length_of(peaks);
    ear->loudest = fmaxf(peak_level, fmaxf(tiny, ear->loudest * ear_tuning.level_fade));
    ear->sharpest = fmaxf(length_of(rises), fmaxf(tiny, ear->sharpest * ear_tuning.onset_fade));
    const float quiet = ear_tuning.silence * ear->loudest + ear_tuning.noise * level;
    const float scale = 1 / hypotf(peak_level, quiet);
    ear->presence = peak_level * scale;
    ear->novelty = measure_novelty(ear, peaks, scale);

    float sounds[LWI_PITCHES];
    float onsets[LWI_PITCHES];
    match_pitches(ear, peaks, scale, sounds);
    match_pitches(ear, rises, 1 / (ear->sharpest + ear_tuning.least_onset * (level + ear->loudest)),
                  onsets);
    for (int pitch = 0; pitch < LWI_PITCHES; pitch++) {
        ear->pitches[pitch] = (lwi_match){sounds[pitch], onsets[pitch]};
    }
    if (ear->frames++ % TUNING_PERIOD == 0 && ear->presence > LWI_AUDIBLE) {
        choose_tuning(ear, power, events, event);
    }
}
