/* The spectrum of a frame under a periodic Hann window, padded with zeros. */
#ifndef LWI_FOLLOW_FFT_H
#define LWI_FOLLOW_FFT_H

#include "core/base.h"

LWI_BEGIN_C

typedef struct lwi_fft {
    lw_context *gpu; /* NULL on the host; otherwise the arrays are on its device */
    lw_type type;
    int frame_length;
    int length; /* a power of two */
    void *window;
    void *input;
    void *spectrum; /* length / 2 + 1 complex numbers */
    void *plan;
} lwi_fft;

/* Release the FFT whatever the status. */
lw_status lwi_prepare_fft(lwi_fft *fft, lw_context *gpu, lw_type type, int frame_length,
                          int length);
void lwi_release_fft(lwi_fft *fft);

/* On the host: from a frame to the spectrum. */
void lwi_transform(const lwi_fft *fft, const float *frame);

/* The power in the first bins of a frame of LWI_THINNING times the FFT's frame length, in float.
 * Only the lower part of the spectrum is wanted, so the frame is first smoothed and thinned. */
enum { LWI_THINNING = 2 };
void lwi_power_spectrum(const lwi_fft *fft, const float *frame, int bins, float *power);

/* On a GPU, inside a back end: from the input to the spectrum. The first call makes the plan. */
lw_status lwi_gpu_transform(lwi_fft *fft);
void lwi_release_gpu_plan(lwi_fft *fft);

LWI_END_C
#endif
