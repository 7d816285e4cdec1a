/* The public entries to single stages. */
#include "follow/stages.h"

#include "core/check.h"
#include "follow/remas.h"

lw_status lwi_check_real_type(lw_type type) {
    if (type != LW_F32 && type != LW_F64) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "type: must be float32 or float64");
    }
    return LW_OK;
}

lw_status lwi_check_beta(double beta) {
    if (beta >= -2 && beta <= 4) {
        return LW_OK;
    }
    return LWI_FAIL(LW_ERROR_ARGUMENT, "beta: is %g, but must be from -2 to 4", beta);
}

lw_status lw_beta_divergence(lw_context *context, lw_type type, double beta, const void *spectra,
                             int64_t frames, const void *bases, int64_t units, int64_t bands,
                             void *output) {
    LWI_TRY(lwi_check_real_type(type));
    LWI_TRY(lwi_check_beta(beta));
    LWI_TRY(lwi_check_range("bands", bands, 1, LW_MAX_COUNT));
    LWI_TRY(lwi_check_range("units", units, 0, LW_MAX_COUNT / bands));
    LWI_TRY(lwi_check_range("frames", frames, 0, LW_MAX_COUNT / lwi_max(units, bands)));
    lwi_divergence_job job = {type, beta, frames, units, bands, spectra, bases, .output = output};
    const lwi_array arrays[] = {
        lwi_elements("spectra", (void *)&job.spectra, LWI_READ, frames * bands, type),
        lwi_elements("bases", (void *)&job.bases, LWI_READ, units * bands, type),
        lwi_elements("output", (void *)&job.output, LWI_WRITE, frames * units, type),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_beta_divergence), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lw_dtw_step(lw_context *context, lw_type type, const void *costs, int64_t length,
                      int64_t step, void *state, int64_t *position) {
    LWI_TRY(lwi_check_real_type(type));
    LWI_TRY(lwi_check_range("length", length, 1, LW_MAX_COUNT / LW_DTW_ROWS - 1));
    LWI_TRY(lwi_check_count("step", step));
    lwi_dtw_job job = {type, length, step, costs, NULL, state, position};
    const lwi_array arrays[] = {
        lwi_elements("costs", (void *)&job.costs, LWI_READ, length, type),
        lwi_elements("state", (void *)&job.state, LWI_UPDATE, LW_DTW_ROWS * (length + 1), type),
        lwi_elements("position", (void *)&job.position, LWI_WRITE, 1, LW_I64),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_dtw_step), &job, arrays, LWI_COUNT_OF(arrays));
}
