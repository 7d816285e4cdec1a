/* Two stages of ReMAS by themselves, on either device. `type` is LW_F32 or LW_F64. */
#ifndef LANEWISE_FOLLOW_STAGES_H
#define LANEWISE_FOLLOW_STAGES_H

#include "../context.h"

#ifdef __cplusplus
extern "C" {
#endif

/* output[f * units + u] is the beta-divergence of spectrum f from basis u at the gain that makes it
 * least. Spectra and bases are rows of `bands` values, and beta is -2 to 4. A spectrum's values
 * count as at least 1e-12; bases must be positive, or their results are not finite. Sums are in
 * double. The error is about the type's epsilon times the terms that cancel: in general
 * sum(x^beta) / (beta (beta - 1)). */
LW_API lw_status lw_beta_divergence(lw_context *context, lw_type type, double beta,
                                    const void *spectra, int64_t frames, const void *bases,
                                    int64_t units, int64_t bands, void *output);

#define LW_DTW_ROWS 5

/* Computes row t = `step` of an online DTW with `length` columns. D(0, 0) is 0, the rest of row 0
 * is infinite, and later
 *     D(t, j) = min(D(t - 1, j - k) + costs[j] for k = 1..4,
 *                   D(t - k, j - 1) + k costs[j] for k = 2..4).
 * *position is the first j with the least D(t, j). After step 4 (length - 1) no path is left, and
 * it is 0. Costs must be finite.
 *
 * `state` has LW_DTW_ROWS rows of length + 1 elements, which step 0 sets up. Its row
 * t % LW_DTW_ROWS receives D(t, j) less the least of D(t - 1, j), and then the least of those, so
 * values do not grow with t. */
LW_API lw_status lw_dtw_step(lw_context *context, lw_type type, const void *costs, int64_t length,
                             int64_t step, void *state, int64_t *position);

#ifdef __cplusplus
}
#endif
#endif
