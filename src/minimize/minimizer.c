/* What the methods share: memory, totals, and the rules for stopping. */
#include "minimize/minimizer.h"

#include "core/check.h"
#include "core/refusals.h"
#include "lanewise/move.h"
#include "vector/tiles.h"

#include <string.h>

static const struct {
    double float_tolerance;
    double double_tolerance;
    int64_t patience; /* steps without a gain, beyond as many as came before the last gain */
    int64_t array_alignment;
} tuning = {1e-3, 1e-6, 200, 256};

static const lwi_method *const methods[] = {[LW_LBFGS] = &lwi_descent,
                                            [LW_FIRE] = &lwi_fire,
                                            [LW_NESTEROV] = &lwi_nesterov,
                                            [LW_GRADIENT_DESCENT] = &lwi_descent};

void lw_minimize_options_init(lw_minimize_options *options) {
    if (options != NULL) {
        *options = (lw_minimize_options){.size = sizeof *options,
                                         .tolerance = -1,
                                         .max_steps = 10000,
                                         .first_step = 0.2,
                                         .max_step = INFINITY,
                                         .history = 10,
                                         .time_step = 0.1,
                                         .max_time_step = 1};
    }
}

static lw_status check_positive(const char *name, double value, bool may_be_infinite) {
    if (value > 0 && (may_be_infinite || isfinite(value))) {
        return LW_OK;
    }
    return LWI_FAIL(LW_ERROR_ARGUMENT, "%s: must be %sabove 0, not %g", name,
                    may_be_infinite ? "" : "finite and ", value);
}

static lw_status take_options(lw_type type, const lw_minimize_options *given,
                              lw_minimize_options *options) {
    lw_minimize_options_init(options);
    LWI_TRY(lwi_take_options(options, given));
    if (options->tolerance == -1) {
        options->tolerance = type == LW_F32 ? tuning.float_tolerance : tuning.double_tolerance;
    }
    if (!(options->tolerance >= 0)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "tolerance: must be 0 or more, not %g",
                        options->tolerance);
    }
    LWI_TRY(lwi_check_range("method", options->method, 0, LWI_COUNT_OF(methods) - 1));
    LWI_TRY(lwi_check_range("max_steps", options->max_steps, 0, INT64_MAX));
    LWI_TRY(lwi_check_range("history", options->history, 1, LW_MAX_HISTORY));
    LWI_TRY(check_positive("first_step", options->first_step, false));
    LWI_TRY(check_positive("max_step", options->max_step, true));
    LWI_TRY(check_positive("time_step", options->time_step, false));
    LWI_TRY(check_positive("max_time_step", options->max_time_step, false));
    options->first_step = fmin(options->first_step, options->max_step);
    options->time_step = fmin(options->time_step, options->max_time_step);
    return LW_OK;
}

/* Takes the next `bytes` of a block, which is NULL while its size is being found. */
static void *carve(char *block, size_t *used, size_t bytes) {
    *used += bytes;
    return block != NULL ? block + *used - bytes : NULL;
}

/* Returns the size of the host block, which starts with the minimiser itself. */
static size_t lay_out(lw_minimizer *minimizer, char *block) {
    const size_t systems = (size_t)minimizer->vectors.shape.groups;
    const size_t row = (size_t)minimizer->needs.most_terms;
    size_t used = sizeof *minimizer;
    minimizer->systems = carve(block, &used, systems * sizeof(lw_minimum));
    minimizer->courses = carve(block, &used, systems * sizeof(lwi_course));
    minimizer->energies = carve(block, &used, systems * sizeof(double));
    minimizer->totals = carve(block, &used, systems * (row + 1) * sizeof(lw_total));
    minimizer->factors = carve(block, &used, systems * row * sizeof(double));
    minimizer->states = carve(block, &used, systems * minimizer->needs.state_bytes);
    return used;
}

static lw_status check_array(const char *name, const void *array, size_t bytes, size_t alignment) {
    if (bytes > 0) {
        LWI_TRY(lwi_check_pointer(name, array));
        if ((uintptr_t)array % alignment != 0) {
            return LWI_FAIL(LW_ERROR_ARGUMENT, "%s: is not aligned to its elements", name);
        }
    }
    return LW_OK;
}

static lw_status take_offsets(lw_minimizer *minimizer, size_t bytes, int64_t *kept) {
    lw_shape *shape = &minimizer->vectors.shape;
    LWI_TRY(check_array("offsets", shape->offsets, bytes, sizeof *kept));
    LWI_TRY(lw_copy(minimizer->context, shape->offsets, bytes, kept));
    /* The totals are idle so far, and have room for a host copy. */
    LWI_TRY(lw_copy(minimizer->context, kept, bytes, minimizer->totals));
    const lw_shape on_host = lw_segments(shape->length, (void *)minimizer->totals, shape->groups);
    for (int64_t system = 0; system < shape->groups; system++) {
        if (!lwi_is_system(on_host, system)) {
            return lwi_bad_data(LWI_BAD_OFFSET, system);
        }
    }
    shape->offsets = kept;
    return LW_OK;
}

static lw_status take_arrays(lw_minimizer *minimizer, const void *x) {
    const lw_shape shape = minimizer->vectors.shape;
    const size_t bytes = lwi_vectors_bytes(minimizer->vectors);
    LWI_TRY(check_array("x", x, bytes, lw_type_size(minimizer->vectors.type)));
    minimizer->array_pitch = (size_t)lwi_round_up((int64_t)bytes + 1, tuning.array_alignment);
    const size_t offset_bytes = shape.kind == LW_SEGMENTS && shape.groups > 0
                                    ? (size_t)(shape.groups + 1) * sizeof(int64_t)
                                    : 0;
    const int arrays = minimizer->needs.arrays;
    void *block = NULL;
    LWI_TRY(lw_allocate(minimizer->context,
                        (size_t)(1 + arrays) * minimizer->array_pitch + offset_bytes, &block));
    minimizer->x = block;
    LWI_TRY(lw_copy(minimizer->context, x, bytes, minimizer->x));
    return offset_bytes > 0
               ? take_offsets(minimizer, offset_bytes, lwi_minimizer_array(minimizer, arrays))
               : LW_OK;
}

lw_status lw_minimizer_create(lw_context *context, lw_type type, int dimension, lw_shape shape,
                              const void *x, const lw_minimize_options *options,
                              lw_minimizer **minimizer) {
    LWI_TRY(lwi_check_pointer("minimizer", (void *)minimizer));
    *minimizer = NULL;
    LWI_TRY(lwi_check_pointer("context", context));
    LWI_TRY(lwi_check_may_wait(context));
    lw_minimizer plan = {context, {type, dimension, shape}, .running = shape.groups};
    LWI_TRY(lwi_check_vectors(plan.vectors));
    LWI_TRY(take_options(type, options, &plan.options));
    plan.needs = methods[plan.options.method]->needs(&plan.options);
    const size_t bytes = lay_out(&plan, NULL);
    void *block = NULL;
    LWI_TRY(lwi_host_allocate(context, bytes, &block));
    lw_minimizer *made = memset(block, 0, bytes);
    *made = plan;
    (void)lay_out(made, block);
    for (int64_t system = 0; system < shape.groups; system++) {
        made->systems[system].energy = made->systems[system].largest_force = NAN;
        made->courses[system] = (lwi_course){plan.options.first_step, INFINITY, INFINITY, 0};
    }
    const lw_status status = take_arrays(made, x);
    if (status != LW_OK) {
        lw_minimizer_destroy(context, made);
        return status;
    }
    *minimizer = made;
    return LW_OK;
}

void lw_minimizer_destroy(lw_context *context, lw_minimizer *minimizer) {
    if (context != NULL && minimizer != NULL) {
        lw_free(context, minimizer->x);
        lwi_host_free(context, minimizer);
    }
}

void lw_minimizer_stop(lw_minimizer *minimizer) {
    if (minimizer != NULL) {
        minimizer->stopping = true;
    }
}

const void *lw_minimizer_point(const lw_minimizer *minimizer) {
    return minimizer != NULL ? minimizer->x : NULL;
}

const lw_minimum *lw_minimizer_systems(const lw_minimizer *minimizer) {
    return minimizer != NULL ? minimizer->systems : NULL;
}

lw_status lw_minimizer_step(lw_context *context, lw_minimizer *minimizer, const double *energies,
                            const void *gradient, int64_t *running) {
    LWI_TRY(lwi_check_pointer("context", context));
    LWI_TRY(lwi_check_pointer("minimizer", minimizer));
    LWI_TRY(lwi_check_pointer("running", running));
    LWI_TRY(lwi_check_may_wait(context));
    const lwi_vectors vectors = minimizer->vectors;
    const size_t energy_bytes = (size_t)vectors.shape.groups * sizeof *energies;
    LWI_TRY(check_array("energies", energies, energy_bytes, sizeof *energies));
    LWI_TRY(
        check_array("gradient", gradient, lwi_vectors_bytes(vectors), lw_type_size(vectors.type)));
    if (minimizer->broken) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "minimizer: an earlier step failed part of the way");
    }
    if (minimizer->running > 0) {
        minimizer->context = context;
        LWI_TRY(lw_copy(context, energies, energy_bytes, minimizer->energies));
        minimizer->broken = true;
        LWI_TRY(methods[minimizer->options.method]->step(minimizer, gradient));
        minimizer->broken = false;
        minimizer->step++;
        minimizer->running = 0;
        for (int64_t system = 0; system < vectors.shape.groups; system++) {
            minimizer->running += minimizer->systems[system].outcome == LW_RUNNING;
        }
    }
    *running = minimizer->running;
    return LW_OK;
}

lw_status lwi_minimizer_measure(lw_minimizer *minimizer, const lw_pair *pairs, int count,
                                bool energies) {
    const lwi_vectors vectors = minimizer->vectors;
    LWI_TRY(lw_measure(minimizer->context, vectors.type, vectors.dimension, vectors.shape, pairs,
                       count, minimizer->totals));
    if (minimizer->options.join == NULL) {
        return LW_OK;
    }
    const int64_t measured = vectors.shape.groups * count;
    const int64_t shares = energies ? vectors.shape.groups : 0;
    for (int64_t system = 0; system < shares; system++) {
        minimizer->totals[measured + system] = (lw_total){minimizer->energies[system], 0};
    }
    LWI_TRY(minimizer->options.join(minimizer->options.user, minimizer->totals, measured + shares));
    for (int64_t system = 0; system < shares; system++) {
        minimizer->energies[system] = minimizer->totals[measured + system].sum;
    }
    return LW_OK;
}

/* One system's factors travel with the launch, which spares a GPU a copy and a wait. */
lw_status lwi_minimizer_combine(lw_minimizer *minimizer, lw_term *terms, int count) {
    const lwi_vectors vectors = minimizer->vectors;
    const bool alone = vectors.shape.groups == 1;
    for (int term = 0; alone && term < count; term++) {
        terms[term].factor *= minimizer->factors[term];
    }
    return lw_combine(minimizer->context, vectors.type, vectors.dimension, vectors.shape, terms,
                      count, alone ? NULL : minimizer->factors);
}

void lwi_minimizer_arrive(lw_minimizer *minimizer, int64_t system, lw_total squares) {
    lw_minimum *state = &minimizer->systems[system];
    lwi_course *course = &minimizer->courses[system];
    state->energy = minimizer->energies[system];
    state->largest_force = isnan(squares.sum) ? NAN : sqrt(squares.largest);
    if (!isfinite(state->energy) || !isfinite(squares.sum)) {
        state->outcome = LW_NOT_FINITE;
    } else if (state->largest_force <= minimizer->options.tolerance) {
        state->outcome = LW_CONVERGED;
    } else if (state->energy < course->lowest_energy ||
               state->largest_force < course->lowest_force) {
        course->lowest_energy = fmin(course->lowest_energy, state->energy);
        course->lowest_force = fmin(course->lowest_force, state->largest_force);
        course->last_gain = minimizer->step;
    }
}

bool lwi_minimizer_goes_on(lw_minimizer *minimizer, int64_t system) {
    lw_minimum *state = &minimizer->systems[system];
    state->steps = minimizer->step;
    if (state->outcome != LW_RUNNING) {
        return false;
    }
    if (minimizer->stopping) {
        state->outcome = LW_STOPPED;
    } else if (minimizer->step >= minimizer->options.max_steps) {
        state->outcome = LW_OUT_OF_STEPS;
    } else if (minimizer->step > 2 * minimizer->courses[system].last_gain + tuning.patience) {
        state->outcome = LW_STALLED;
    }
    return state->outcome == LW_RUNNING;
}
