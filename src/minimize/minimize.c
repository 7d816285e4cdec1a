/* lw_minimize: the loop around a minimiser and the caller's function. */
#include "core/check.h"
#include "lanewise/move.h"
#include "minimize/minimizer.h"

#include <inttypes.h>
#include <string.h>

typedef struct evaluation {
    lw_energy_function *function;
    void *energies;
    void *gradient;
} evaluation;

static lw_status iterate(lw_context *context, lw_minimizer *minimizer, const evaluation *with) {
    const lw_minimize_options *options = &minimizer->options;
    int64_t running = minimizer->running;
    while (running > 0) {
        const lw_status status =
            with->function(options->user, minimizer->x, with->energies, with->gradient);
        if (status != LW_OK) {
            return LWI_FAIL(status, "function: returned status %d at step %" PRId64, (int)status,
                            minimizer->step);
        }
        LWI_TRY(lw_minimizer_step(context, minimizer, with->energies, with->gradient, &running));
        if (options->progress != NULL &&
            !options->progress(options->user, minimizer->systems, running)) {
            lw_minimizer_stop(minimizer);
        }
    }
    return LW_OK;
}

static lw_status run(lw_context *context, lw_minimizer *minimizer, evaluation *with, void *x,
                     lw_minimum *minima) {
    const int64_t systems = minimizer->vectors.shape.groups;
    const size_t bytes = lwi_vectors_bytes(minimizer->vectors);
    LWI_TRY(lwi_host_allocate(context, (size_t)systems * sizeof(double), &with->energies));
    LWI_TRY(lw_allocate(context, bytes, &with->gradient));
    LWI_TRY(iterate(context, minimizer, with));
    LWI_TRY(lw_copy(context, minimizer->x, bytes, x));
    memcpy(minima, minimizer->systems, (size_t)systems * sizeof *minima);
    for (int64_t system = 0; system < systems; system++) {
        if (minima[system].outcome == LW_NOT_FINITE) {
            return LWI_FAIL(LW_ERROR_DATA,
                            "function: the energy or gradient of system %" PRId64
                            " is not finite at step %" PRId64,
                            system, minima[system].steps);
        }
    }
    return LW_OK;
}

lw_status lw_minimize(lw_context *context, lw_type type, int dimension, lw_shape shape,
                      lw_energy_function *function, void *x, lw_minimum *minima,
                      const lw_minimize_options *options) {
    if (function == NULL) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "function: is NULL");
    }
    if (shape.groups != 0) {
        LWI_TRY(lwi_check_pointer("minima", minima));
    }
    lw_minimizer *minimizer = NULL;
    LWI_TRY(lw_minimizer_create(context, type, dimension, shape, x, options, &minimizer));
    evaluation with = {function, NULL, NULL};
    const lw_status status = shape.groups > 0 ? run(context, minimizer, &with, x, minima) : LW_OK;
    lw_free(context, with.gradient);
    lwi_host_free(context, with.energies);
    lw_minimizer_destroy(context, minimizer);
    return status;
}
