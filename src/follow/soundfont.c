#include "follow/soundfont.h"

#include "core/libraries.h"

#ifdef LWI_WITH_FLUIDSYNTH
#include <fluidsynth.h>
#include <stdlib.h>

// clang-format off
#define EACH_FUNCTION(X) \
    X(new_fluid_settings) X(delete_fluid_settings) X(fluid_settings_setint) \
    X(new_fluid_synth) X(delete_fluid_synth) X(fluid_is_soundfont) X(fluid_synth_sfload) \
    X(fluid_synth_program_change) X(fluid_synth_noteon) X(fluid_synth_all_sounds_off) \
    X(fluid_synth_write_float)
// clang-format on

enum { NOTE_SAMPLES = LW_FOLLOW_RATE / 3, FRAME_STEP = 2048, VELOCITY = 80 };

typedef struct synthesizer {
    struct {
        EACH_FUNCTION(LWI_POINTER_TO)
    } library;
    fluid_settings_t *settings;
    fluid_synth_t *synth;
    bool learnt[LWI_PITCHES][LWI_PITCHES]; /* by program and pitch */
    float left[NOTE_SAMPLES];
    float right[NOTE_SAMPLES];
    float power[];
} synthesizer;

static lw_status start(synthesizer *player, const char *path) {
    static const char *const names[] = {EACH_FUNCTION(LWI_NAME_OF) NULL};
    LWI_TRY(lwi_load_library("libfluidsynth.so.3", "libfluidsynth3", names, &player->library));
    if (!player->library.fluid_is_soundfont(path)) {
        return LWI_FAIL(LW_ERROR_DATA, "soundfont: %s is missing or is not a SoundFont", path);
    }
    player->settings = player->library.new_fluid_settings();
    if (player->settings != NULL) {
        player->library.fluid_settings_setint(player->settings, "synth.reverb.active", 0);
        player->library.fluid_settings_setint(player->settings, "synth.chorus.active", 0);
        player->library.fluid_settings_setint(player->settings, "synth.lock-memory", 0);
        player->synth = player->library.new_fluid_synth(player->settings);
    }
    if (player->synth == NULL) {
        return LWI_FAIL(LW_ERROR_MEMORY, "cannot allocate a synthesizer");
    }
    if (player->library.fluid_synth_sfload(player->synth, path, 1) == FLUID_FAILED) {
        return LWI_FAIL(LW_ERROR_DATA, "soundfont: %s is damaged", path);
    }
    return LW_OK;
}

static void learn(synthesizer *player, const lw_note *note, const lwi_fft *fft, int bins,
                  float *total) {
    player->library.fluid_synth_program_change(player->synth, 0, note->program);
    player->library.fluid_synth_noteon(player->synth, 0, note->pitch, VELOCITY);
    player->library.fluid_synth_write_float(player->synth, NOTE_SAMPLES, player->left, 0, 1,
                                            player->right, 0, 1);
    player->library.fluid_synth_all_sounds_off(player->synth, 0);
    for (int i = 0; i < NOTE_SAMPLES; i++) {
        player->left[i] += player->right[i];
    }
    for (int first = 0; first + LWI_THINNING * fft->frame_length <= NOTE_SAMPLES;
         first += FRAME_STEP) {
        lwi_power_spectrum(fft, player->left + first, bins, player->power);
        for (int bin = 0; bin < bins; bin++) {
            total[bin] += player->power[bin];
        }
    }
}

lw_status lwi_learn_pitches(const char *path, const lwi_part *part, const lwi_fft *fft, int bins,
                            float *powers) {
    synthesizer *player = NULL;
    LWI_TRY(lwi_zeroed(1, sizeof *player + (size_t)bins * sizeof(float), (void *)&player));
    const lw_status status = start(player, path);
    for (int64_t i = 0; status == LW_OK && i < part->count; i++) {
        const lw_note *note = &part->notes[i];
        if (!player->learnt[note->program][note->pitch]) {
            player->learnt[note->program][note->pitch] = true;
            learn(player, note, fft, bins, powers + (ptrdiff_t)note->pitch * bins);
        }
    }
    if (player->synth != NULL) {
        player->library.delete_fluid_synth(player->synth);
    }
    if (player->settings != NULL) {
        player->library.delete_fluid_settings(player->settings);
    }
    free(player);
    return status;
}
#else
lw_status lwi_learn_pitches(const char *path, const lwi_part *part, const lwi_fft *fft, int bins,
                            float *powers) {
    (void)path, (void)part, (void)fft, (void)bins, (void)powers;
    return lwi_built_without("libfluidsynth-dev");
}
#endif
