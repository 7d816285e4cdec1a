/* The inside of a minimiser.
 *
 * A method decides on the host, from a few totals for each system, and touches arrays only through
 * lwi_minimizer_combine. Totals come only from lwi_minimizer_measure. */
#ifndef LWI_MINIMIZER_H
#define LWI_MINIMIZER_H

#include "lanewise/minimize.h"
#include "vector/vector.h"

/* What every method keeps for a system. */
typedef struct lwi_course {
    double reach; /* the furthest that a vector may move in the next step */
    double lowest_energy;
    double lowest_force;
    int64_t last_gain; /* the step that lowered either */
} lwi_course;

/* What a method needs. Its state starts as zeros, and its arrays as anything. */
typedef struct lwi_needs {
    int arrays;
    int most_terms; /* or pairs, in one call */
    size_t state_bytes;
} lwi_needs;

typedef struct lwi_method {
    lwi_needs (*needs)(const lw_minimize_options *options);
    lw_status (*step)(lw_minimizer *minimizer, const void *gradient);
} lwi_method;

extern const lwi_method lwi_descent, lwi_fire, lwi_nesterov;

struct lw_minimizer {
    lw_context *context; /* the running call's */
    lwi_vectors vectors;
    lw_minimize_options options;
    lwi_needs needs;
    int64_t step; /* 0 at the first evaluation */
    int64_t running;
    bool stopping;
    bool broken;

    char *x; /* in the context's memory, followed by the method's arrays and the offsets */
    size_t array_pitch;

    /* On the host, with an entry or a row for each system. */
    lw_minimum *systems;
    lwi_course *courses;
    double *energies;
    lw_total *totals;
    double *factors;
    char *states;
};

static inline void *lwi_minimizer_array(const lw_minimizer *minimizer, int number) {
    return minimizer->x + (size_t)(1 + number) * minimizer->array_pitch;
}

static inline void *lwi_minimizer_state(const lw_minimizer *minimizer, int64_t system) {
    return minimizer->states + (size_t)system * minimizer->needs.state_bytes;
}

/* Fills `totals`, over all processes. With `energies`, which are this step's, it joins them too. */
lw_status lwi_minimizer_measure(lw_minimizer *minimizer, const lw_pair *pairs, int count,
                                bool energies);

/* Applies `factors`, in rows of `count`, times the terms' own. It may change the terms. */
lw_status lwi_minimizer_combine(lw_minimizer *minimizer, lw_term *terms, int count);

/* Records that a system stands at the point just evaluated, whose gradient has these squares. */
void lwi_minimizer_arrive(lw_minimizer *minimizer, int64_t system, lw_total squares);

/* Ends a running system if its steps or its patience have run out. Says whether it goes on. */
bool lwi_minimizer_goes_on(lw_minimizer *minimizer, int64_t system);

#endif
