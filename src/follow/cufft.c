/* The FFT on a GPU. */
#include "core/libraries.h"
#include "cuda/gpu.h"
#include "follow/fft.h"
#include "follow/score.h"

#ifdef LWI_WITH_CUFFT
#include <cufft.h>
#include <stdio.h>

#define EACH_FUNCTION(X)                                                                           \
    X(cufftPlan1d) X(cufftSetStream) X(cufftExecR2C) X(cufftExecD2Z) X(cufftDestroy)

typedef struct gpu_plan {
    struct {
        EACH_FUNCTION(LWI_POINTER_TO)
    } cufft;
    cufftHandle handle;
    bool made;
} gpu_plan;

static lw_status cufft_status(cufftResult result) {
    const lw_status failure = result == CUFFT_ALLOC_FAILED ? LW_ERROR_MEMORY : LW_ERROR_DEVICE;
    return result == CUFFT_SUCCESS ? LW_OK : LWI_FAIL(failure, "cuFFT failed with %d", (int)result);
}

static lw_status make_plan(lwi_fft *fft) {
    static const char *const names[] = {EACH_FUNCTION(LWI_NAME_OF) NULL};
    LWI_TRY(lwi_zeroed(1, sizeof(gpu_plan), (void *)&fft->plan));
    gpu_plan *plan = fft->plan;
    char file[32];
    (void)snprintf(file, sizeof file, "libcufft.so.%d", CUFFT_VER_MAJOR);
    LWI_TRY(lwi_load_library(file, "libcufft of the CUDA toolkit", names, &plan->cufft));
    const cufftType type = fft->type == LW_F32 ? CUFFT_R2C : CUFFT_D2Z;
    LWI_TRY(cufft_status(plan->cufft.cufftPlan1d(&plan->handle, fft->length, type, 1)));
    plan->made = true;
    return LW_OK;
}

lw_status lwi_gpu_transform(lwi_fft *fft) {
    LWI_TRY(fft->plan == NULL ? make_plan(fft) : LW_OK);
    const gpu_plan *plan = fft->plan;
    LWI_TRY(cufft_status(plan->cufft.cufftSetStream(plan->handle, fft->gpu->gpu->stream)));
    return cufft_status(fft->type == LW_F32
                            ? plan->cufft.cufftExecR2C(plan->handle, fft->input, fft->spectrum)
                            : plan->cufft.cufftExecD2Z(plan->handle, fft->input, fft->spectrum));
}

void lwi_release_gpu_plan(lwi_fft *fft) {
    const gpu_plan *plan = fft->plan;
    if (plan != NULL && plan->made) {
        (void)plan->cufft.cufftDestroy(plan->handle);
    }
}
#else
lw_status lwi_gpu_transform(lwi_fft *fft) {
    (void)fft;
    return lwi_built_without("libcufft-dev of the CUDA toolkit");
}

void lwi_release_gpu_plan(lwi_fft *fft) {
    (void)fft;
}
#endif
