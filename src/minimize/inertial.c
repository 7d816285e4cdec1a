/* The methods that carry a velocity and accept every step: FIRE and Nesterov's. A step is one pass
 * to measure and one to move. */
#include "minimize/minimizer.h"

#include <string.h>

static const struct {
    int delay; /* downhill steps before the time step grows */
    double growth;
    double shrinkage;
    double first_mixing;
    double mixing_decay;
} fire = {5, 1.1, 0.5, 0.1, 0.99};

static const struct {
    double safety;      /* the rate is at most this over the curvature */
    double most_daring; /* the fraction by which the rate may grow in a step */
    double daring_growth;
    double daring_cut; /* after a restart with the safe rate below `near_limit` times the rate */
    double near_limit;
} nesterov = {0.7, 0.1, 1.005, 0.25, 1.5};

static const double reach_growth = 1.1;

enum { VELOCITY, OLD_GRADIENT };

/* The totals, of gradient g, velocity v and Nesterov's previous gradient o. */
enum { GG, VV, GV, GO, PAIR_COUNT };

/* The factors of x = x + glide v + nudge g, then v = keep v + push g, then Nesterov's o = g. */
enum { STAY, GLIDE, NUDGE, KEEP, PUSH, REMEMBER, TERM_COUNT };

typedef struct motion {
    double rate; /* FIRE's time step, or Nesterov's step for a unit of force */
    double mixing;
    double daring;
    int64_t downhill; /* steps since the velocity was last dropped */
    double old_squares;
    double moved; /* the length of the last step, over all vectors */
} motion;

typedef void steering(const lw_minimizer *minimizer, motion *state, const lw_total *totals,
                      double *factors);

/* Bitzek, Koskinen, Gähler, Moseler and Gumbsch, "Structural relaxation made simple" (2006), with
 * FIRE 2.0's semi-implicit Euler steps and its half step back after going uphill. */
static void steer_fire(const lw_minimizer *minimizer, motion *state, const lw_total *totals,
                       double *factors) {
    if (totals[GV].sum < 0) {
        factors[KEEP] = 1 - state->mixing;
        factors[PUSH] = -state->mixing * sqrt(totals[VV].sum / totals[GG].sum);
        if (++state->downhill > fire.delay) {
            state->rate = fmin(state->rate * fire.growth, minimizer->options.max_time_step);
            state->mixing *= fire.mixing_decay;
        }
        factors[GLIDE] = state->rate * factors[KEEP];
    } else {
        factors[GLIDE] = -state->rate / 2;
        state->rate =
            minimizer->step == 0 ? minimizer->options.time_step : state->rate * fire.shrinkage;
        state->mixing = fire.first_mixing;
        state->downhill = 0;
    }
    factors[PUSH] -= state->rate;
    factors[NUDGE] = state->rate * factors[PUSH];
}

/* The rate follows the curvature along the last step, after Malitsky and Mishchenko. Stiff modes
 * show there only once too high a rate has excited them and cost the momentum, so each time that
 * happens the rate grows more slowly. */
static void adapt_rate(motion *state, const lw_total *totals) {
    const double change = totals[GG].sum - 2 * totals[GO].sum + state->old_squares;
    const double safe = change > 0 ? nesterov.safety * state->moved / sqrt(change) : INFINITY;
    state->daring = fmin(nesterov.most_daring, state->daring * nesterov.daring_growth);
    if (state->downhill == 0 && safe < nesterov.near_limit * state->rate) {
        state->daring *= nesterov.daring_cut;
    }
    state->rate = fmin(state->rate * (1 + state->daring), safe);
}

/* x is the look-ahead point. The momentum restarts when it points uphill (O'Donoghue and Candès).
 */
static void steer_nesterov(const lw_minimizer *minimizer, motion *state, const lw_total *totals,
                           double *factors) {
    state->downhill = totals[GV].sum < 0 ? state->downhill + 1 : 0;
    if (minimizer->step == 0) {
        state->rate = fmin(1, minimizer->options.first_step / sqrt(totals[GG].largest));
        state->daring = nesterov.most_daring;
    } else {
        adapt_rate(state, totals);
    }
    state->old_squares = totals[GG].sum;
    const double steps = (double)state->downhill;
    const double look_ahead = (steps + 1) / (steps + 4);
    factors[KEEP] = steps / (steps + 3);
    factors[PUSH] = -state->rate;
    factors[GLIDE] = look_ahead * factors[KEEP];
    factors[NUDGE] = (1 + look_ahead) * factors[PUSH];
}

/* Slows a system whose step could exceed its reach. The triangle inequality bounds the longest move
 * without another pass. */
static void limit_step(const lw_minimizer *minimizer, lwi_course *course, motion *state,
                       const lw_total *totals, double *factors) {
    const double glide = factors[GLIDE];
    const double nudge = factors[NUDGE];
    const double bound =
        fabs(glide) * sqrt(totals[VV].largest) + fabs(nudge) * sqrt(totals[GG].largest);
    if (state->downhill == 0) {
        course->reach = fmax(minimizer->options.first_step, course->reach / 2);
    }
    const double slowing = fmin(1, course->reach / bound);
    if (slowing < 1 && state->downhill > 0) {
        course->reach = fmin(minimizer->options.max_step, course->reach * reach_growth);
    }
    for (int term = GLIDE; term <= PUSH; term++) {
        factors[term] *= slowing;
    }
    state->moved =
        slowing * sqrt(glide * glide * totals[VV].sum + 2 * glide * nudge * totals[GV].sum +
                       nudge * nudge * totals[GG].sum);
}

static lw_status step(lw_minimizer *minimizer, const void *gradient, steering *steer) {
    const bool remembers = minimizer->needs.arrays > OLD_GRADIENT;
    void *x = minimizer->x;
    void *velocity = lwi_minimizer_array(minimizer, VELOCITY);
    void *old = remembers ? lwi_minimizer_array(minimizer, OLD_GRADIENT) : NULL;
    const lw_pair pairs[PAIR_COUNT] = {{gradient, gradient, true},
                                       {velocity, velocity, true},
                                       {gradient, velocity, false},
                                       {gradient, old, false}};
    lw_term terms[TERM_COUNT] = {{x, 1, x},
                                 {x, 1, velocity},
                                 {x, 1, gradient},
                                 {velocity, 1, velocity},
                                 {velocity, 1, gradient},
                                 {old, 1, gradient}};
    const int pair_count = minimizer->step == 0 ? 1 : remembers ? PAIR_COUNT : GO;
    const int term_count = remembers ? TERM_COUNT : REMEMBER;
    LWI_TRY(lwi_minimizer_measure(minimizer, pairs, pair_count, true));
    for (int64_t system = 0; system < minimizer->vectors.shape.groups; system++) {
        lw_total totals[PAIR_COUNT] = {0};
        double factors[TERM_COUNT] = {[STAY] = 1};
        memcpy(totals, minimizer->totals + system * pair_count, pair_count * sizeof *totals);
        if (minimizer->systems[system].outcome == LW_RUNNING) {
            lwi_minimizer_arrive(minimizer, system, totals[GG]);
            if (lwi_minimizer_goes_on(minimizer, system)) {
                motion *state = lwi_minimizer_state(minimizer, system);
                steer(minimizer, state, totals, factors);
                limit_step(minimizer, &minimizer->courses[system], state, totals, factors);
                factors[REMEMBER] = 1;
            }
        }
        memcpy(minimizer->factors + system * term_count, factors, term_count * sizeof *factors);
    }
    return lwi_minimizer_combine(minimizer, terms, term_count);
}

static lwi_needs fire_needs(const lw_minimize_options *options) {
    (void)options;
    return (lwi_needs){1, TERM_COUNT, sizeof(motion)};
}

static lwi_needs nesterov_needs(const lw_minimize_options *options) {
    (void)options;
    return (lwi_needs){2, TERM_COUNT, sizeof(motion)};
}

static lw_status fire_step(lw_minimizer *minimizer, const void *gradient) {
    return step(minimizer, gradient, steer_fire);
}

static lw_status nesterov_step(lw_minimizer *minimizer, const void *gradient) {
    return step(minimizer, gradient, steer_nesterov);
}

const lwi_method lwi_fire = {fire_needs, fire_step};
const lwi_method lwi_nesterov = {nesterov_needs, nesterov_step};
