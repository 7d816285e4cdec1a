#include "core/refusals.h"

#include "core/gpu.h"
#include "core/host_memory.h"

#include <inttypes.h>
#include <math.h>

static const struct {
    double fit_on_cpu; /* bytes that any machine has, so that it need not be asked */
    double fit_on_gpu;
    double quick_on_cpu; /* pairs that take a second or two to count */
    double quick_on_gpu;
    double first_queries;
    double margin; /* beyond the queries whose pairs should just fill the memory */
} tuning = {0x1p26, 0x1p30, 0x1p32, 0x1p40, 64, 1.25};

lw_status lwi_check_may_wait(const lw_context *context) {
    if (context != NULL && context->gpu != NULL && lwi_gpu.capturing(context)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT,
                        "context: this call waits, so a graph cannot capture it");
    }
    return LW_OK;
}

/* What share of the device's memory that many bytes are, or 0 if it is certainly small. */
static double share_of_memory(const lw_context *context, double bytes) {
    lw_context_info info;
    if (bytes <= (context->gpu != NULL ? tuning.fit_on_gpu : tuning.fit_on_cpu)) {
        return 0;
    }
    if (context->gpu != NULL) {
        return lw_context_describe(context, &info) == LW_OK ? bytes / (double)info.gpu_memory : 0;
    }
    return bytes / (double)lwi_host_memory();
}

lw_status lwi_check_pairs_fit(const lw_context *context, const char *name, int64_t pairs,
                              int64_t pair_bytes) {
    if (share_of_memory(context, (double)pairs * (double)pair_bytes) > 1) {
        return LWI_FAIL(LW_ERROR_MEMORY,
                        "%s: gives at least %" PRId64 " pairs, which do not fit in memory", name,
                        pairs);
    }
    return LW_OK;
}

lw_status lwi_refuse_pairs_early(lw_context *context, const lwi_pair_search *search) {
    const double queries = (double)search->queries;
    if (queries * (double)search->candidates <=
        (context->gpu != NULL ? tuning.quick_on_gpu : tuning.quick_on_cpu)) {
        return LW_OK;
    }
    for (double first = tuning.first_queries; first < queries;) {
        int64_t pairs = 0;
        LWI_TRY(search->count_first(context, search->job, (int64_t)first, &pairs));
        LWI_TRY(lwi_check_pairs_fit(context, search->name, pairs, search->pair_bytes));
        const double share =
            share_of_memory(context, (double)pairs * (double)search->pair_bytes * queries / first);
        first = share > 1 ? ceil(tuning.margin * fmax(queries / share, first)) : queries;
    }
    return LW_OK;
}
