/* The GPU side of a build without CUDA: no context ever has a GPU. */
#include "core/check.h"
#include "core/gpu.h"

const lwi_gpu_calls lwi_gpu = {0};

static lw_status refuse(void) {
    return LWI_FAIL(LW_ERROR_NO_DEVICE,
                    "no CUDA device: this lanewise was built without CUDA; rebuild it with nvcc");
}

lw_status lw_gpu_count(int *count) {
    LWI_TRY(lwi_check_pointer("count", count));
    *count = 0;
    return refuse();
}

lw_status lwi_gpu_open(lw_context *context, const lw_context_options *options) {
    (void)context;
    (void)options;
    return refuse();
}
