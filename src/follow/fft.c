#include "follow/fft.h"

#include "core/libraries.h"
#include "follow/score.h"
#include "follow/stages.h"

#include <stdlib.h>

#ifdef LWI_WITH_KISSFFT
#define kiss_fft_scalar float
#include <kissfft/kiss_fftr.h>

#define EACH_FUNCTION(X) X(kiss_fftr_alloc) X(kiss_fftr)

typedef struct float_plan {
    struct {
        EACH_FUNCTION(LWI_POINTER_TO)
    } kiss;
    max_align_t state[];
} float_plan;

static lw_status plan_floats(lwi_fft *fft) {
    static const char *const names[] = {EACH_FUNCTION(LWI_NAME_OF) NULL};
    float_plan loaded;
    LWI_TRY(
        lwi_load_library("libkissfft-float.so.131", "libkissfft-float131", names, &loaded.kiss));
    size_t bytes = 0;
    loaded.kiss.kiss_fftr_alloc(fft->length, 0, NULL, &bytes);
    LWI_TRY(lwi_zeroed(1, sizeof loaded + bytes, (void *)&fft->plan));
    float_plan *plan = fft->plan;
    plan->kiss = loaded.kiss;
    plan->kiss.kiss_fftr_alloc(fft->length, 0, plan->state, &bytes);
    return LW_OK;
}

static void transform_floats(const lwi_fft *fft) {
    float_plan *plan = fft->plan;
    plan->kiss.kiss_fftr((kiss_fftr_cfg)plan->state, fft->input, fft->spectrum);
}
#else
static lw_status plan_floats(lwi_fft *fft) {
    (void)fft;
    return lwi_built_without("libkissfft-dev");
}

static void transform_floats(const lwi_fft *fft) {
    (void)fft;
}
#endif

/* KissFFT is packaged for floats only, so doubles get a plain radix-2 FFT. */
typedef struct complex_number {
    double real;
    double imaginary;
} complex_number;

static lw_status plan_doubles(lwi_fft *fft) {
    LWI_TRY(lwi_zeroed(fft->length / 2, sizeof(complex_number), (void *)&fft->plan));
    complex_number *roots = fft->plan;
    for (int k = 0; k < fft->length / 2; k++) {
        const double angle = -2 * M_PI * k / fft->length;
        roots[k] = (complex_number){cos(angle), sin(angle)};
    }
    return LW_OK;
}

static void transform_doubles(const complex_number *roots, const double *input, int64_t length,
                              int64_t stride, complex_number *output) {
    if (length == 2) {
        output[0] = (complex_number){input[0] + input[stride], 0};
        output[1] = (complex_number){input[0] - input[stride], 0};
        return;
    }
    const int64_t half = length / 2;
    transform_doubles(roots, input, half, 2 * stride, output);
    transform_doubles(roots, input + stride, half, 2 * stride, output + half);
    for (int64_t k = 0; k < half; k++) {
        const complex_number root = roots[k * stride];
        const complex_number even = output[k];
        const complex_number odd = output[half + k];
        const double real = root.real * odd.real - root.imaginary * odd.imaginary;
        const double imaginary = root.real * odd.imaginary + root.imaginary * odd.real;
        output[k] = (complex_number){even.real + real, even.imaginary + imaginary};
        output[half + k] = (complex_number){even.real - real, even.imaginary - imaginary};
    }
}

lw_status lwi_prepare_fft(lwi_fft *fft, lw_context *gpu, lw_type type, int frame_length,
                          int length) {
    *fft = (lwi_fft){gpu, type, frame_length, .length = length};
    const size_t size = lw_type_size(type);
    void *window = NULL;
    LWI_TRY(lwi_zeroed(frame_length, size, (void *)&window));
    for (int i = 0; i < frame_length; i++) {
        lwi_set_real(type, window, i, 0.5 - 0.5 * cos(2 * M_PI * i / frame_length));
    }
    if (gpu != NULL) {
        const lw_status status =
            lwi_upload(gpu, window, (size_t)frame_length * size, (void *)&fft->window);
        free(window);
        LWI_TRY(status);
        LWI_TRY(lw_allocate(gpu, (size_t)length * size, &fft->input));
        return lw_allocate(gpu, ((size_t)length + 2) * size, &fft->spectrum);
    }
    fft->window = window;
    LWI_TRY(lwi_zeroed(length, size, (void *)&fft->input));
    LWI_TRY(lwi_zeroed(length, 2 * size, (void *)&fft->spectrum));
    return type == LW_F32 ? plan_floats(fft) : plan_doubles(fft);
}

void lwi_release_fft(lwi_fft *fft) {
    void *arrays[] = {fft->window, fft->input, fft->spectrum};
    for (int i = 0; i < LWI_COUNT_OF(arrays); i++) {
        if (fft->gpu != NULL) {
            lw_free(fft->gpu, arrays[i]);
        } else {
            free(arrays[i]);
        }
    }
#ifdef LWI_WITH_CUDA
    if (fft->gpu != NULL) {
        lwi_release_gpu_plan(fft);
    }
#endif
    free(fft->plan);
}

void lwi_transform(const lwi_fft *fft, const float *frame) {
    if (fft->type == LW_F32) {
        for (int i = 0; i < fft->frame_length; i++) {
            ((float *)fft->input)[i] = frame[i] * ((const float *)fft->window)[i];
        }
        transform_floats(fft);
    } else {
        for (int i = 0; i < fft->frame_length; i++) {
            ((double *)fft->input)[i] = frame[i] * ((const double *)fft->window)[i];
        }
        transform_doubles(fft->plan, fft->input, fft->length, 1, fft->spectrum);
    }
}

void lwi_power_spectrum(const lwi_fft *fft, const float *frame, int bins, float *power) {
    float *restrict input = fft->input;
    const float *window = fft->window;
    /* The window's first value is 0. */
    for (ptrdiff_t i = 1; i < fft->frame_length; i++) {
        input[i] = (frame[2 * i - 1] + 2 * frame[2 * i] + frame[2 * i + 1]) * window[i];
    }
    transform_floats(fft);
    const float(*spectrum)[2] = fft->spectrum;
    for (int bin = 0; bin < bins; bin++) {
        power[bin] = spectrum[bin][0] * spectrum[bin][0] + spectrum[bin][1] * spectrum[bin][1];
    }
}
