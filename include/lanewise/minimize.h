/* Minimisers of an energy whose gradient the caller computes.
 *
 * Points are arrays of vectors, as in lanewise/vector.h. Each group of the shape is an independent
 * system, which takes the same path, bit for bit, as it would alone. These calls allocate their
 * work arrays and wait for the GPU, so a graph cannot capture them. */
#ifndef LANEWISE_MINIMIZE_H
#define LANEWISE_MINIMIZE_H

#include "vector.h"

#ifdef __cplusplus
extern "C" {
#endif

#define LW_MAX_HISTORY 20

typedef enum lw_method { LW_LBFGS, LW_FIRE, LW_NESTEROV, LW_GRADIENT_DESCENT } lw_method;

typedef enum lw_outcome {
    LW_RUNNING,
    LW_CONVERGED, /* the largest force at the final point is within the tolerance */
    LW_OUT_OF_STEPS,
    LW_STALLED,    /* neither energy nor force has fallen for a long time */
    LW_NOT_FINITE, /* an energy or a gradient was NaN, or infinite with no way back */
    LW_STOPPED     /* by the progress callback or lw_minimizer_stop */
} lw_outcome;

/* Where a system stands. L-BFGS and gradient descent report the last point that they accepted, and
 * end there. */
typedef struct lw_minimum {
    double energy;
    double largest_force; /* the norm of the gradient's longest vector */
    int64_t steps;        /* evaluations after the first */
    lw_outcome outcome;
} lw_minimum;

/* Writes an energy for each system, on the host, and the gradient at x. Both arrays are in the
 * context's memory, and GPU work belongs on its stream. It may call the library with that context.
 * Any status but LW_OK ends the minimisation with that status. */
typedef lw_status lw_energy_function(void *user, const void *x, double *energies, void *gradient);

/* Called after each evaluation, with an entry for each system. Returning false stops every
 * system at its next evaluation. */
typedef bool lw_progress_function(void *user, const lw_minimum *systems, int64_t running);

/* For systems that are spread over several processes. Replaces each host total with the sum of all
 * the processes' sums and the maximum of their maxima, the same bits on each. */
typedef lw_status lw_join_function(void *user, lw_total *totals, int64_t count);

typedef struct lw_minimize_options {
    size_t size;
    lw_method method;  /* default LW_LBFGS */
    double tolerance;  /* on the largest force; default -1, for 1e-6, or 1e-3 with floats */
    int64_t max_steps; /* default 10000 */
    /* No vector moves further than first_step at first. That limit grows while it holds a system
     * back, up to max_step. Defaults 0.2 and infinity. */
    double first_step;
    double max_step;
    int history;                    /* L-BFGS's pairs of arrays, 1 to LW_MAX_HISTORY; default 10 */
    double time_step;               /* FIRE's first, for unit masses; default 0.1 */
    double max_time_step;           /* default 1 */
    lw_progress_function *progress; /* or NULL; for lw_minimize only */
    /* NULL, or the only route by which processes agree. Each then gives its share of each energy.
     */
    lw_join_function *join;
    void *user; /* for every callback */
} lw_minimize_options;

LW_API void lw_minimize_options_init(lw_minimize_options *options);

/* Moves x, on the host or the device, to a minimum, and fills a host entry of `minima` for each
 * system. LW_OK does not mean that they converged. If any ends as LW_NOT_FINITE, the others go on,
 * x and `minima` are written, and the status is LW_ERROR_DATA. Other failures leave x alone. */
LW_API lw_status lw_minimize(lw_context *context, lw_type type, int dimension, lw_shape shape,
                             lw_energy_function *function, void *x, lw_minimum *minima,
                             const lw_minimize_options *options);

/* The same for a caller that keeps the loop: evaluate at lw_minimizer_point and call
 * lw_minimizer_step, until none is running. Every call's context must have the first one's device
 * and allocators. */
typedef struct lw_minimizer lw_minimizer;

/* Copies x and the shape's offsets. Sets *minimizer to NULL on failure. */
LW_API lw_status lw_minimizer_create(lw_context *context, lw_type type, int dimension,
                                     lw_shape shape, const void *x,
                                     const lw_minimize_options *options, lw_minimizer **minimizer);

/* Takes the energies and the gradient at the point, from any memory, and moves it. Sets *running to
 * the number of systems that need another evaluation. Once a step has failed part of the way,
 * later ones are refused. */
LW_API lw_status lw_minimizer_step(lw_context *context, lw_minimizer *minimizer,
                                   const double *energies, const void *gradient, int64_t *running);

/* Makes the next step the last for every system, so that its entry describes its point. */
LW_API void lw_minimizer_stop(lw_minimizer *minimizer);

/* The point is in the context's memory, and the systems are on the host. Neither array moves. */
LW_API const void *lw_minimizer_point(const lw_minimizer *minimizer);
LW_API const lw_minimum *lw_minimizer_systems(const lw_minimizer *minimizer);

/* NULL is ignored. */
LW_API void lw_minimizer_destroy(lw_context *context, lw_minimizer *minimizer);

#ifdef __cplusplus
}
#endif
#endif
