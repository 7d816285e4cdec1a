/* The stand-in's device memory is the host's, so the host's FFT can do cuFFT's work. */
#include "follow/fft.h"

#include <string.h>

static lwi_fft host;

lw_status lwi_gpu_transform(lwi_fft *fft) {
    static const float nothing[1];
    const size_t size = lw_type_size(fft->type);
    if (host.length == 0) {
        /* With a frame of no samples, its input stays as it is given. */
        LWI_TRY(lwi_prepare_fft(&host, NULL, fft->type, 0, fft->length));
    }
    memcpy(host.input, fft->input, (size_t)fft->length * size);
    lwi_transform(&host, nothing);
    memcpy(fft->spectrum, host.spectrum, ((size_t)fft->length + 2) * size);
    return LW_OK;
}

void lwi_release_gpu_plan(lwi_fft *fft) {
    lwi_release_fft(&host);
    host = (lwi_fft){0};
}
