#include "histogram/histogram.h"

#include "core/check.h"
#include "lanewise/histogram.h"

#include <math.h>

static lw_status count_into_bins(lw_context *context, lwi_histogram_job job) {
    LWI_TRY(lwi_check_type(job.type));
    LWI_TRY(lwi_check_count("count", job.count));
    const lwi_array arrays[] = {
        lwi_elements("input", &job.input, LWI_READ, job.count, job.type),
        lwi_elements("counts", &job.counts, LWI_WRITE, job.bins, LW_I64),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_histogram), &job, arrays, LWI_COUNT_OF(arrays));
}

lw_status lwi_check_bins(const char *name, double lower, double upper, int64_t bins) {
    LWI_TRY(lwi_check_range(name, bins, 1, LW_MAX_BINS));
    if (!(lower < upper) || !isfinite(upper - lower)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "lower, upper: %g..%g is not a finite, rising range",
                        lower, upper);
    }
    /* Edges must rise for a bin to be found in a step or two from its estimate. */
    const double width = (upper - lower) / (double)bins;
    if (!isnormal(width) || lower + width == lower || upper - width == upper) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "%s: too many for doubles to tell apart in %g..%g", name,
                        lower, upper);
    }
    return LW_OK;
}

lw_status lw_histogram(lw_context *context, lw_type type, const void *input, int64_t count,
                       double lower, double upper, int64_t bins, int64_t *counts) {
    LWI_TRY(lwi_check_bins("bins", lower, upper, bins));
    return count_into_bins(
        context, (lwi_histogram_job){type, input, count, bins, counts, false, lower, upper});
}

lw_status lw_bincount(lw_context *context, lw_type type, const void *input, int64_t count,
                      int64_t bins, int64_t *counts) {
    LWI_TRY(lwi_check_range("bins", bins, 1, LW_MAX_BINS));
    if (lwi_is_float(type)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT,
                        "type: bincount takes integers; use histogram for floats");
    }
    return count_into_bins(context,
                           (lwi_histogram_job){type, input, count, bins, counts, true, 0, 0});
}
