#include "follow/resample.h"

#include "core/libraries.h"
#include "follow/score.h"

#ifdef LWI_WITH_SAMPLERATE
#include <samplerate.h>
#include <stdlib.h>

#define EACH_FUNCTION(X) X(src_new) X(src_process) X(src_delete)

struct lwi_resampler {
    struct {
        EACH_FUNCTION(LWI_POINTER_TO)
    } library;
    SRC_STATE *state;
    double ratio;
};

lw_status lwi_create_resampler(int rate, lwi_resampler **resampler) {
    static const char *const names[] = {EACH_FUNCTION(LWI_NAME_OF) NULL};
    LWI_TRY(lwi_zeroed(1, sizeof **resampler, (void *)resampler));
    lwi_resampler *made = *resampler;
    LWI_TRY(lwi_load_library("libsamplerate.so.0", "libsamplerate0", names, &made->library));
    int error = 0;
    made->ratio = (double)LW_FOLLOW_RATE / rate;
    made->state = made->library.src_new(SRC_SINC_FASTEST, 1, &error);
    return made->state != NULL ? LW_OK : LWI_FAIL(LW_ERROR_MEMORY, "cannot allocate a resampler");
}

void lwi_destroy_resampler(lwi_resampler *resampler) {
    if (resampler != NULL && resampler->state != NULL) {
        resampler->library.src_delete(resampler->state);
    }
    free(resampler);
}

int lwi_resample(lwi_resampler *resampler, const float *input, int count, float *output, int room) {
    SRC_DATA data = {input, output, count, room, .src_ratio = resampler->ratio};
    /* It fails only for a bad ratio or overlapping arrays. */
    (void)resampler->library.src_process(resampler->state, &data);
    return (int)data.output_frames_gen;
}
#else
lw_status lwi_create_resampler(int rate, lwi_resampler **resampler) {
    (void)rate, (void)resampler;
    return lwi_built_without("libsamplerate0-dev");
}

void lwi_destroy_resampler(lwi_resampler *resampler) {
    (void)resampler;
}

int lwi_resample(lwi_resampler *resampler, const float *input, int count, float *output, int room) {
    (void)resampler, (void)input, (void)count, (void)output, (void)room;
    return 0;
}
#endif
