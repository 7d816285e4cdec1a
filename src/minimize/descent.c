/* The methods that accept only steps downhill: L-BFGS, and gradient descent, which is L-BFGS that
 * keeps only the scale of its last pair (Barzilai and Borwein's step).
 *
 * Each evaluation is a trial from the last accepted point, the base. A refusal shortens the reach.
 * Trial k leaves its step s and its change of gradient y in slot k of a ring, whether or not they
 * are usable, so the systems of a batch stay in line without affecting each other.
 *
 * The two-loop recursion runs on the host, on the dot products of those arrays (Chen, Wang and
 * Zhou, "Large-scale L-BFGS using MapReduce", 2014). So a step reads the history twice and needs
 * two rounds of totals, however long the history is. */
#include "minimize/minimizer.h"

#include <string.h>

static const struct {
    double least_decrease; /* as a fraction of what the slope promised */
    double most_overshoot; /* the uphill slope, as such a fraction, where energies are too noisy */
    double float_noise;    /* relative, in energies */
    double double_noise;
    double least_shortening;
    double most_shortening;
    double growth;
    double least_cosine; /* of s and y, in the scale; a lower one would stall gradient descent */
} tuning = {1e-4, 0.8, 1e-4, 1e-6, 0.5, 0.1, 2, 0.02};

enum { BASE, BASE_GRADIENT, RING };

/* A trial's totals. Then come g . s and g . y for each filled slot. */
enum { GG, SY, YY, FIRST_SLOT_PAIR };

/* The factors that move the base and start the next step. Then come those of each s and y. */
enum { NEW_X, OLD_X, NEW_GRADIENT, OLD_GRADIENT, DOWNHILL, FIRST_SLOT_TERM };

typedef struct search {
    double scale;   /* of the gradient, in a step with no history */
    double boost;   /* grows while steps meet no positive curvature */
    double slope;   /* the base's gradient times the trial's step */
    double length;  /* of that step's longest vector */
    double squares; /* of all its vectors */
    bool usable[LW_MAX_HISTORY];
    double gradient_dots[LW_MAX_HISTORY][2]; /* the base's gradient times each slot's s and y */
    /* For slots i and j, where i is no newer than j: s_i . y_j and y_i . y_j. */
    double products[][2];
} search;

typedef struct ring {
    int slots;
    int filled;
    int newest;
} ring;

static ring ring_of(const lw_minimizer *minimizer) {
    const int slots = (minimizer->needs.arrays - RING) / 2;
    return (ring){slots, (int)lwi_min(slots, minimizer->step),
                  (int)((minimizer->step + slots - 1) % slots)};
}

static void *step_in(const lw_minimizer *minimizer, int slot) {
    return lwi_minimizer_array(minimizer, RING + 2 * slot);
}

static void *change_in(const lw_minimizer *minimizer, int slot) {
    return lwi_minimizer_array(minimizer, RING + 2 * slot + 1);
}

static lw_status measure_trial(lw_minimizer *minimizer, const void *gradient, ring history,
                               int *pair_count) {
    void *change = change_in(minimizer, history.newest);
    lw_pair pairs[LW_MAX_TERMS] = {{gradient, gradient, true},
                                   {step_in(minimizer, history.newest), change, false},
                                   {change, change, false}};
    for (int slot = 0; slot < history.filled; slot++) {
        pairs[FIRST_SLOT_PAIR + 2 * slot] = (lw_pair){gradient, step_in(minimizer, slot), false};
        pairs[FIRST_SLOT_PAIR + 2 * slot + 1] =
            (lw_pair){gradient, change_in(minimizer, slot), false};
    }
    *pair_count = history.filled > 0 ? FIRST_SLOT_PAIR + 2 * history.filled : 1;
    if (history.filled > 0) {
        const lwi_vectors vectors = minimizer->vectors;
        const lw_term difference[] = {{change, 1, gradient},
                                      {change, -1, lwi_minimizer_array(minimizer, BASE_GRADIENT)}};
        LWI_TRY(lw_combine(minimizer->context, vectors.type, vectors.dimension, vectors.shape,
                           difference, LWI_COUNT_OF(difference), NULL));
    }
    return lwi_minimizer_measure(minimizer, pairs, *pair_count, true);
}

/* The new y is the difference of two gradients, and so are its products with the older slots. */
static void learn(search *state, ring history, const lw_total *totals) {
    for (int slot = 0; slot < history.filled; slot++) {
        for (int which = 0; which < 2; which++) {
            const double dot = totals[FIRST_SLOT_PAIR + 2 * slot + which].sum;
            state->products[slot * history.slots + history.newest][which] =
                slot == history.newest ? totals[SY + which].sum
                                       : dot - state->gradient_dots[slot][which];
            state->gradient_dots[slot][which] = dot;
        }
    }
    const double scale = totals[SY].sum / totals[YY].sum;
    const bool curved = scale > 0 && isfinite(scale);
    state->usable[history.newest] = curved;
    const double least = tuning.least_cosine * sqrt(state->squares / totals[YY].sum);
    state->scale = curved ? fmax(scale, least) : state->scale;
    state->boost = curved ? 1 : state->boost * tuning.growth;
}

/* Armijo's test, or where rounding hides the decrease, Hager and Zhang's test of the slope. */
static bool is_acceptable(const lw_minimizer *minimizer, int64_t system, const lw_total *totals) {
    const search *state = lwi_minimizer_state(minimizer, system);
    const double base = minimizer->systems[system].energy;
    const double rise = minimizer->energies[system] - base;
    const double noise =
        minimizer->vectors.type == LW_F32 ? tuning.float_noise : tuning.double_noise;
    const double new_slope = state->slope + totals[SY].sum;
    return isfinite(totals[GG].sum) &&
           (rise <= tuning.least_decrease * state->slope ||
            (rise <= noise * fabs(base) && new_slope <= -tuning.most_overshoot * state->slope));
}

/* Says whether the trial becomes the base. */
static bool judge(lw_minimizer *minimizer, int64_t system, ring history, const lw_total *totals) {
    search *state = lwi_minimizer_state(minimizer, system);
    double *reach = &minimizer->courses[system].reach;
    const double energy = minimizer->energies[system];
    if (minimizer->step == 0) {
        state->scale = state->boost = 1;
    } else if (energy != INFINITY && (!isfinite(energy) || isnan(totals[GG].sum))) {
        minimizer->systems[system].outcome = LW_NOT_FINITE;
        return false;
    } else if (is_acceptable(minimizer, system, totals)) {
        learn(state, history, totals);
        *reach = fmin(minimizer->options.max_step, fmax(*reach, tuning.growth * state->length));
    } else {
        /* The lowest point of the parabola through both energies and the first slope. */
        const double rise = energy - minimizer->systems[system].energy;
        const double lowest = state->slope / (2 * (state->slope - rise));
        if (state->length > 0) {
            *reach =
                state->length * fmin(tuning.least_shortening, fmax(tuning.most_shortening, lowest));
        }
        state->usable[history.newest] = false;
        return false;
    }
    lwi_minimizer_arrive(minimizer, system, totals[GG]);
    return true;
}

/* Sets the factors of each slot's s and y in the inverse Hessian times the gradient. */
static void two_loops(const search *state, ring history, double (*factors)[2]) {
    int slots[LW_MAX_HISTORY] = {0}; /* the usable ones, newest first */
    int count = 0;
    for (int age = 0; age < history.filled; age++) {
        const int slot = (history.newest - age + history.slots) % history.slots;
        if (state->usable[slot]) {
            slots[count++] = slot;
        }
    }
    double alphas[LW_MAX_HISTORY] = {0};
    for (int i = 0; i < count; i++) {
        const double(*row)[2] = &state->products[(ptrdiff_t)slots[i] * history.slots];
        double dot = state->gradient_dots[slots[i]][0];
        for (int newer = 0; newer < i; newer++) {
            dot -= alphas[newer] * row[slots[newer]][0];
        }
        alphas[i] = dot / row[slots[i]][0];
        factors[slots[i]][1] = -state->scale * alphas[i];
    }
    for (int i = count - 1; i >= 0; i--) {
        double dot = state->scale * state->gradient_dots[slots[i]][1];
        for (int j = 0; j < count; j++) {
            const double *products = state->products[j > i ? slots[j] * history.slots + slots[i]
                                                           : slots[i] * history.slots + slots[j]];
            dot += factors[slots[j]][1] * products[1];
            dot += j > i ? factors[slots[j]][0] * products[0] : 0;
        }
        const double curvature = state->products[slots[i] * history.slots + slots[i]][0];
        factors[slots[i]][0] = alphas[i] - dot / curvature;
    }
}

/* Judges each trial, moves the bases, and writes the next steps at their full lengths. */
static lw_status choose_directions(lw_minimizer *minimizer, const void *gradient, ring history,
                                   int pair_count, void *next) {
    void *base = lwi_minimizer_array(minimizer, BASE);
    void *base_gradient = lwi_minimizer_array(minimizer, BASE_GRADIENT);
    lw_term terms[LW_MAX_TERMS] = {{base, 1, minimizer->x},
                                   {base, 1, base},
                                   {base_gradient, 1, gradient},
                                   {base_gradient, 1, base_gradient},
                                   {next, -1, base_gradient}};
    const bool recalls = minimizer->options.method == LW_LBFGS;
    int count = FIRST_SLOT_TERM;
    for (int slot = 0; recalls && slot < history.filled; slot++) {
        terms[count++] = (lw_term){next, -1, step_in(minimizer, slot)};
        terms[count++] = (lw_term){next, -1, change_in(minimizer, slot)};
    }
    for (int64_t system = 0; system < minimizer->vectors.shape.groups; system++) {
        const search *state = lwi_minimizer_state(minimizer, system);
        double *factors = minimizer->factors + system * count;
        memset(factors, 0, (size_t)count * sizeof *factors);
        const bool running = minimizer->systems[system].outcome == LW_RUNNING;
        const bool accepted =
            running && judge(minimizer, system, history, minimizer->totals + system * pair_count);
        factors[NEW_X] = factors[NEW_GRADIENT] = accepted;
        factors[OLD_X] = factors[OLD_GRADIENT] = !accepted;
        if (running && lwi_minimizer_goes_on(minimizer, system)) {
            factors[DOWNHILL] = state->scale;
            if (recalls) {
                two_loops(state, history, (double(*)[2])(factors + FIRST_SLOT_TERM));
            }
        }
    }
    return lwi_minimizer_combine(minimizer, terms, count);
}

/* Shortens each step to its system's reach, and sets x to the base plus the step. */
static lw_status place_trials(lw_minimizer *minimizer, void *next) {
    const lw_pair pairs[] = {{next, next, true},
                             {next, lwi_minimizer_array(minimizer, BASE_GRADIENT), false}};
    lw_term terms[] = {{next, 1, next},
                       {minimizer->x, 1, lwi_minimizer_array(minimizer, BASE)},
                       {minimizer->x, 1, next}};
    LWI_TRY(lwi_minimizer_measure(minimizer, pairs, LWI_COUNT_OF(pairs), false));
    for (int64_t system = 0; system < minimizer->vectors.shape.groups; system++) {
        search *state = lwi_minimizer_state(minimizer, system);
        const lw_total *totals = minimizer->totals + system * LWI_COUNT_OF(pairs);
        const double length = sqrt(totals[0].largest);
        const double slope = totals[1].sum;
        double *factors = minimizer->factors + system * LWI_COUNT_OF(terms);
        if (slope < 0 && isfinite(slope) && isfinite(length)) {
            factors[0] = fmin(state->boost, minimizer->courses[system].reach / length);
            state->slope = factors[0] * slope;
            state->length = factors[0] * length;
            state->squares = factors[0] * factors[0] * totals[0].sum;
        } else {
            /* The system has stopped, or rounding has spoiled its history. */
            factors[0] = state->slope = state->length = 0;
            memset(state->usable, 0, sizeof state->usable);
        }
        factors[1] = factors[2] = 1;
    }
    return lwi_minimizer_combine(minimizer, terms, LWI_COUNT_OF(terms));
}

static lw_status step(lw_minimizer *minimizer, const void *gradient) {
    const ring history = ring_of(minimizer);
    void *next = step_in(minimizer, (history.newest + 1) % history.slots);
    int pair_count = 0;
    LWI_TRY(measure_trial(minimizer, gradient, history, &pair_count));
    LWI_TRY(choose_directions(minimizer, gradient, history, pair_count, next));
    return place_trials(minimizer, next);
}

static lwi_needs needs(const lw_minimize_options *options) {
    const int slots = options->method == LW_LBFGS ? options->history : 1;
    return (lwi_needs){RING + 2 * slots, FIRST_SLOT_TERM + 2 * slots,
                       sizeof(search) + (size_t)slots * slots * sizeof(double[2])};
}

const lwi_method lwi_descent = {needs, step};
