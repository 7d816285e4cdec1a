/* The stream: samples to frames, and a position for each by the chosen method. */
#include "core/check.h"
#include "follow/remas.h"
#include "follow/resample.h"
#include "follow/soundfont.h"
#include "follow/tracker.h"

#include <stdlib.h>
#include <string.h>

enum { LOWEST_RATE = 1000, HIGHEST_RATE = 768000, MOST_CHANNELS = 1024 };
enum { LONGEST_HOP = (int64_t)HIGHEST_RATE * LW_FOLLOW_HOP / LW_FOLLOW_RATE + 1 };

struct lw_follower {
    lw_context *context;
    const lw_score *score;
    int rate;
    int channels;
    int64_t heard; /* frames of input */
    int64_t hops;
    int gathered;
    float hop[LONGEST_HOP];
    float frame[LWI_REMAS_FRAME]; /* the default method takes its end */
    lwi_resampler *resampler;
    lwi_fft fft; /* on the host, for the default method and for learning from a SoundFont */
    lwi_tracker *tracker;
    lwi_remas *remas;
};

void lw_follower_options_init(lw_follower_options *options) {
    if (options != NULL) {
        *options = (lw_follower_options){.size = sizeof *options,
                                         .sample_rate = LW_FOLLOW_RATE,
                                         .channels = 1,
                                         .beta = 1.5,
                                         .type = LW_F32};
    }
}

static lw_status prepare_method(lw_follower *follower, const lw_follower_options *options,
                                const lwi_part *part, float **powers) {
    const bool remas = options->method == LW_FOLLOW_REMAS;
    if (!remas || options->soundfont != NULL) {
        const int frame = (remas ? LWI_REMAS_FRAME : LWI_EAR_FRAME) / LWI_THINNING;
        const int length = (remas ? LWI_REMAS_FFT : LWI_EAR_FRAME) / LWI_THINNING;
        LWI_TRY(lwi_prepare_fft(&follower->fft, NULL, LW_F32, frame, length));
    }
    if (options->soundfont != NULL) {
        const int bins = remas ? LWI_REMAS_BINS : LWI_EAR_BINS;
        LWI_TRY(lwi_zeroed((int64_t)LWI_PITCHES * bins, sizeof(float), (void *)powers));
        LWI_TRY(lwi_learn_pitches(options->soundfont, part, &follower->fft, bins, *powers));
    }
    if (remas) {
        LWI_TRY(lwi_zeroed(1, sizeof(lwi_remas), (void *)&follower->remas));
        return lwi_prepare_remas(follower->remas, follower->context, part, *powers, options);
    }
    LWI_TRY(lwi_zeroed(1, sizeof(lwi_tracker), (void *)&follower->tracker));
    return lwi_prepare_tracker(follower->tracker, follower->context, part, *powers);
}

static lw_status prepare(lw_follower *follower, const lw_follower_options *options) {
    if (follower->rate != LW_FOLLOW_RATE) {
        LWI_TRY(lwi_create_resampler(follower->rate, &follower->resampler));
    }
    lwi_part part;
    float *powers = NULL;
    lw_status status = lwi_select_part(follower->score, options->solo, false, &part);
    if (status == LW_OK) {
        status = prepare_method(follower, options, &part, &powers);
    }
    free(powers);
    free(part.notes);
    return status;
}

lw_status lw_follower_create(lw_context *context, const lw_score *score,
                             const lw_follower_options *options, lw_follower **follower) {
    LWI_TRY(lwi_check_pointer("follower", (void *)follower));
    *follower = NULL;
    lw_follower_options chosen;
    lw_follower_options_init(&chosen);
    LWI_TRY(lwi_take_options(&chosen, options));
    LWI_TRY(lwi_check_pointer("context", context));
    LWI_TRY(lwi_check_pointer("score", score));
    LWI_TRY(lwi_check_range("method", chosen.method, LW_FOLLOW_DEFAULT, LW_FOLLOW_REMAS));
    LWI_TRY(lwi_check_range("sample_rate", chosen.sample_rate, LOWEST_RATE, HIGHEST_RATE));
    LWI_TRY(lwi_check_range("channels", chosen.channels, 1, MOST_CHANNELS));
    LWI_TRY(lwi_check_beta(chosen.beta));
    LWI_TRY(lwi_check_real_type(chosen.type));
    lw_follower *made = NULL;
    LWI_TRY(lwi_zeroed(1, sizeof *made, (void *)&made));
    made->context = context;
    made->score = score;
    made->rate = chosen.sample_rate;
    made->channels = chosen.channels;
    const lw_status status = prepare(made, &chosen);
    if (status == LW_OK) {
        *follower = made;
    } else {
        lw_follower_destroy(made);
    }
    return status;
}

void lw_follower_destroy(lw_follower *follower) {
    if (follower == NULL) {
        return;
    }
    if (follower->tracker != NULL) {
        lwi_release_tracker(follower->tracker);
    }
    if (follower->remas != NULL) {
        lwi_release_remas(follower->remas);
    }
    lwi_release_fft(&follower->fft);
    lwi_destroy_resampler(follower->resampler);
    free(follower->tracker);
    free(follower->remas);
    free(follower);
}

int64_t lw_follower_capacity(const lw_follower *follower, int64_t frames) {
    frames = lwi_min(lwi_max(frames, 0), LW_MAX_COUNT);
    return frames * LW_FOLLOW_RATE / ((int64_t)LW_FOLLOW_HOP * follower->rate) + 1;
}

/* Hops are cut from the input before it is resampled, so a position depends on no later sample. */
static void slide_frame(lw_follower *follower) {
    float resampled[2 * LW_FOLLOW_HOP];
    const float *fresh = follower->hop;
    int count = follower->gathered;
    if (follower->resampler != NULL) {
        count = lwi_resample(follower->resampler, fresh, count, resampled, LWI_COUNT_OF(resampled));
        fresh = resampled;
    }
    const size_t kept = (size_t)(LWI_REMAS_FRAME - count);
    memmove(follower->frame, follower->frame + count, kept * sizeof(float));
    memcpy(follower->frame + kept, fresh, (size_t)count * sizeof(float));
    follower->gathered = 0;
    follower->hops++;
}

static lw_status locate(lw_follower *follower, lw_position *position) {
    slide_frame(follower);
    *position = (lw_position){.performance_seconds = (double)follower->heard / follower->rate};
    if (follower->remas != NULL) {
        LWI_TRY(lwi_step_remas(follower->remas, follower->frame, position));
    } else {
        float power[LWI_EAR_BINS];
        const float *frame = follower->frame + LWI_REMAS_FRAME - LWI_EAR_FRAME;
        lwi_power_spectrum(&follower->fft, frame, LWI_EAR_BINS, power);
        LWI_TRY(lwi_track(follower->tracker, power, position));
    }
    lw_score_locate(follower->score, position->score_seconds, &position->bar, &position->beat);
    return LW_OK;
}

static lw_status check_samples(const float *samples, int64_t count) {
    /* Full-scale 32-bit integers pass, and their powers still fit a float. */
    const float loudest = 1e12F;
    int all_good = 1;
    for (int64_t i = 0; i < count; i++) {
        all_good &= fabsf(samples[i]) <= loudest;
    }
    return all_good ? LW_OK : LWI_FAIL(LW_ERROR_DATA, "samples: one is NaN, infinite or huge");
}

static void gather(lw_follower *follower, const float *samples, int frames) {
    const int channels = follower->channels;
    float *mixed = follower->hop + follower->gathered;
    for (int i = 0; i < frames; i++, samples += channels) {
        float sum = samples[0];
        for (int channel = 1; channel < channels; channel++) {
            sum += samples[channel];
        }
        mixed[i] = sum * (1.0F / (float)channels);
    }
    follower->gathered += frames;
    follower->heard += frames;
}

lw_status lw_follower_push(lw_follower *follower, const float *samples, int64_t frames,
                           lw_position *positions, int64_t *count) {
    LWI_TRY(lwi_check_pointer("count", count));
    *count = 0;
    LWI_TRY(lwi_check_pointer("follower", follower));
    LWI_TRY(lwi_check_count("frames", frames));
    LWI_TRY(frames > 0 ? lwi_check_pointer("samples", samples) : LW_OK);
    LWI_TRY(frames > 0 ? lwi_check_pointer("positions", positions) : LW_OK);
    LWI_TRY(check_samples(samples, frames * follower->channels));
    while (frames > 0) {
        const int64_t hop_end =
            lwi_divide_up((follower->hops + 1) * LW_FOLLOW_HOP * follower->rate, LW_FOLLOW_RATE);
        const int64_t taken = lwi_min(frames, hop_end - follower->heard);
        gather(follower, samples, (int)taken);
        samples += taken * follower->channels;
        frames -= taken;
        if (follower->heard == hop_end) {
            LWI_TRY(locate(follower, &positions[*count]));
            ++*count;
        }
    }
    return LW_OK;
}

lw_status lw_follower_inspect(lw_follower *follower, lw_remas_stage stage, void *values,
                              int64_t *count) {
    LWI_TRY(lwi_check_pointer("follower", follower));
    LWI_TRY(lwi_check_pointer("count", count));
    if (follower->remas == NULL) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "stage: only the method remas has stages to inspect");
    }
    return lwi_inspect_remas(follower->remas, stage, values, count);
}
