#include "tridiagonal/tridiagonal.h"

#include "core/check.h"
#include "lanewise/tridiagonal.h"

#include <inttypes.h>

void lw_tridiagonal_options_init(lw_tridiagonal_options *options) {
    if (options != NULL) {
        *options = (lw_tridiagonal_options){.size = sizeof *options};
    }
}

lw_status lw_solve_tridiagonal(lw_context *context, lw_type type, const void *a, const void *b,
                               const void *c, const void *d, int64_t length, int64_t systems,
                               void *x, const lw_tridiagonal_options *options) {
    lw_tridiagonal_options chosen;
    lw_tridiagonal_options_init(&chosen);
    LWI_TRY(lwi_take_options(&chosen, options));
    if (!lwi_is_float(type)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "type: must be LW_F32 or LW_F64");
    }
    LWI_TRY(lwi_check_count("length", length));
    LWI_TRY(lwi_check_count("systems", systems));
    int64_t count = 0;
    if (__builtin_mul_overflow(length, systems, &count) || count > LW_MAX_COUNT) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "length: times systems is above %" PRId64, LW_MAX_COUNT);
    }
    const bool interleaved = chosen.interleaved && systems > 1;
    lwi_tridiagonal_job job = {type, a, b, c, d, x, length, systems, interleaved, chosen.singular};
    const lwi_array arrays[] = {
        lwi_elements("a", &job.a, LWI_READ, count, type),
        lwi_elements("b", &job.b, LWI_READ, count, type),
        lwi_elements("c", &job.c, LWI_READ, count, type),
        lwi_elements("d", &job.d, LWI_READ, count, type),
        lwi_in_place(lwi_elements("x", &job.x, LWI_WRITE, count, type), &job.d),
        lwi_elements("singular", &job.singular, LWI_WRITE, job.singular ? systems : 0, LW_U8),
    };
    return lwi_run(context, LWI_BACKENDS(lwi_tridiagonal), &job, arrays, LWI_COUNT_OF(arrays));
}
