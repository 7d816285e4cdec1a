/* The minimisers, on energies that the host computes. */
#include "lanewise/minimize.h"
#include "lanewise/move.h"
#include "ledger.h"
#include "numbers.h"

enum { MOST = 24, PATH_STEPS = 400, METHODS = LW_GRADIENT_DESCENT + 1 };

/* The energy of one element and its derivative. `i` is its place in its system. */
typedef double potential(double x, int64_t i, double *slope);

static double well(double x, int64_t i, double *slope) {
    *slope = x;
    return x * x / 2;
}

static double stiff_well(double x, int64_t i, double *slope) {
    *slope = 1000 * x;
    return 500 * x * x;
}

static double huber(double x, int64_t i, double *slope) {
    *slope = fmax(-1, fmin(1, x));
    return fabs(x) < 1 ? x * x / 2 : fabs(x) - 0.5;
}

/* Its curvatures differ, and its offset hides the last decreases in rounding. */
static double uneven_well(double x, int64_t i, double *slope) {
    *slope = (double)(1 + i) * sinh(x - 1);
    return 1e6 + (double)(1 + i) * cosh(x - 1);
}

/* The minimum is at 0.01, beside a wall. */
static double barrier(double x, int64_t i, double *slope) {
    *slope = x > 0 ? 1 - 0.01 / x : NAN;
    return x > 0 ? x - 0.01 * log(x) : INFINITY;
}

static double nan_energy(double x, int64_t i, double *slope) {
    *slope = x > 0.5 ? x : 0;
    return x > 0.5 ? x * x / 2 : NAN;
}

static double nan_slope(double x, int64_t i, double *slope) {
    *slope = x > 0.5 ? x : NAN;
    return x * x / 2;
}

static double kink(double x, int64_t i, double *slope) {
    *slope = copysign(1, x);
    return fmax(fabs(x), 0.01);
}

typedef struct problem {
    lw_context *context;
    lw_type type;
    int dimension;
    int systems;
    int64_t offsets[3];
    potential *potentials[2];
    lw_minimize_options options;
    int64_t stop_at; /* the step at which the progress callback stops it; 0 for never */
    int64_t fail_at; /* the same for a failure of the function */

    double x[MOST]; /* holds `type` */
    lw_minimum minima[2];
    int64_t evaluations;
    double path[PATH_STEPS]; /* of the first element */
} problem;

static double energy_at(const problem *p, int system, const void *x, void *gradient) {
    const int64_t begin = p->offsets[system] * p->dimension;
    double energy = 0;
    for (int64_t i = begin; i < p->offsets[system + 1] * p->dimension; i++) {
        number slope;
        energy += p->potentials[system](load(p->type, x, i).f, i - begin, &slope.f);
        store(p->type, gradient, i, slope);
    }
    return energy;
}

static lw_status evaluate(void *user, const void *x, double *energies, void *gradient) {
    problem *p = user;
    const size_t bytes = (size_t)p->offsets[p->systems] * p->dimension * lw_type_size(p->type);
    double point[MOST] = {0};
    double slopes[MOST];
    lw_status status = lw_copy(p->context, x, bytes, point);
    if (status != LW_OK || (p->fail_at > 0 && p->evaluations == p->fail_at)) {
        return status != LW_OK ? status : LW_ERROR_CANCELLED;
    }
    p->path[least(p->evaluations++, PATH_STEPS - 1)] = load(p->type, point, 0).f;
    for (int system = 0; system < p->systems; system++) {
        energies[system] = energy_at(p, system, point, slopes);
    }
    return lw_copy(p->context, slopes, bytes, gradient);
}

static bool watch(void *user, const lw_minimum *systems, int64_t running) {
    const problem *p = user;
    return p->stop_at == 0 || systems[0].steps < p->stop_at;
}

static problem pose(const session *on, int method, lw_type type, potential *energy, int vectors,
                    int dimension, double start) {
    problem p = {on->context, type, dimension, 1, {0, vectors}, .potentials = {energy}};
    lw_minimize_options_init(&p.options);
    p.options.method = (lw_method)method;
    p.options.progress = watch;
    for (int i = 0; i < vectors * dimension; i++) {
        store(type, p.x, i, (number){.f = start});
    }
    set_current_case((const char *[]){"lbfgs", "fire", "nesterov", "gradient descent"}[method]);
    return p;
}

static void add_system(problem *p, potential *energy, double start) {
    p->systems = 2;
    p->offsets[2] = p->offsets[1] + 1;
    p->potentials[1] = energy;
    store(p->type, p->x, p->offsets[1], (number){.f = start});
}

static lw_status solve(problem *p) {
    const int64_t count = p->offsets[p->systems];
    p->options.user = p;
    return lw_minimize(p->context, p->type, p->dimension,
                       p->systems == 1 ? lw_whole(count) : lw_segments(count, p->offsets, 2),
                       evaluate, p->x, p->minima, &p->options);
}

/* The result must describe the point that was returned. */
static void require_outcome(const problem *p, int system, lw_outcome wanted) {
    const lw_minimum *minimum = &p->minima[system];
    double slopes[MOST];
    const double energy = energy_at(p, system, p->x, slopes);
    double largest = 0;
    for (int64_t vector = p->offsets[system]; vector < p->offsets[system + 1]; vector++) {
        double norm = 0;
        for (int axis = 0; axis < p->dimension; axis++) {
            norm = hypot(norm, load(p->type, slopes, vector * p->dimension + axis).f);
        }
        largest = fmax(largest, norm);
    }
    assert_int_equal(minimum->outcome, wanted);
    REQUIRE(minimum->energy == energy, "the energy is %g, not %g", energy, minimum->energy);
    REQUIRE(fabs(minimum->largest_force - largest) <= 1e-6 * largest,
            "the largest force is %g, not %g", largest, minimum->largest_force);
    assert_int_equal(largest <= (p->type == LW_F32 ? 1e-3 : 1e-6), wanted == LW_CONVERGED);
}

static void require_solved(problem *p, lw_outcome wanted) {
    REQUIRE_OK(solve(p));
    require_outcome(p, 0, wanted);
}

static void for_each_method(const session *on, void (*check)(const session *, int, lw_type)) {
    for (int i = 0; i < 2 * METHODS; i++) {
        check(on, i / 2, i % 2 == 0 ? LW_F32 : LW_F64);
    }
}

static void check_known(const session *on, int method, lw_type type) {
    problem at_rest = pose(on, method, type, well, 1, 1, 0);
    require_solved(&at_rest, LW_CONVERGED);
    REQUIRE(at_rest.minima[0].steps == 0 && at_rest.evaluations == 1, "it left the minimum");

    problem slope = pose(on, method, type, huber, 1, 1, 10);
    require_solved(&slope, LW_CONVERGED);
    for (int step = 0; step < PATH_STEPS; step++) {
        assert_true(isfinite(slope.path[step]));
    }

    problem alone = pose(on, method, type, well, 1, 1, 1);
    problem batched = alone;
    add_system(&batched, stiff_well, 3);
    require_solved(&alone, LW_CONVERGED);
    require_solved(&batched, LW_CONVERGED);
    require_outcome(&batched, 1, LW_CONVERGED);
    assert_int_equal(alone.minima[0].steps, batched.minima[0].steps);
    assert_memory_equal(alone.path, batched.path,
                        least(alone.evaluations, PATH_STEPS) * sizeof(double));
    assert_memory_equal(alone.x, batched.x, lw_type_size(type));
}

static void known_cases(const session *on) {
    for_each_method(on, check_known);
}

static void check_endings(const session *on, int method, lw_type type) {
    const problem start = pose(on, method, type, uneven_well, 7, 3, 4);
    problem p = start;
    require_solved(&p, LW_CONVERGED);

    p = start;
    p.options.max_steps = 4;
    p.options.max_step = 0.01;
    require_solved(&p, LW_OUT_OF_STEPS);
    assert_int_equal(p.evaluations, 5);
    for (int i = 0; i < 21; i++) {
        assert_true(fabs(load(type, p.x, i).f - 4) <= 0.040001);
    }

    p = start;
    p.stop_at = 2;
    require_solved(&p, LW_STOPPED);
    assert_int_equal(p.minima[0].steps, 3);

    p = start;
    p.fail_at = 3;
    REQUIRE_FAILURE(LW_ERROR_CANCELLED, "function", solve(&p));
    assert_memory_equal(p.x, start.x, sizeof p.x);

    for (int gradient = 0; gradient < 2; gradient++) {
        p = pose(on, method, type, stiff_well, 1, 1, 1);
        add_system(&p, gradient ? nan_slope : nan_energy, 1);
        REQUIRE_FAILURE(LW_ERROR_DATA, "system 1", solve(&p));
        require_outcome(&p, 0, LW_CONVERGED);
        assert_int_equal(p.minima[1].outcome, LW_NOT_FINITE);
    }
}

static void endings(const session *on) {
    for_each_method(on, check_endings);
}

static void check_hard(const session *on, int method, lw_type type) {
    problem p = pose(on, method, type, kink, 1, 1, 1);
    require_solved(&p, LW_STALLED);
    p = pose(on, method, type, huber, 1, 1, 1e5);
    require_solved(&p, LW_CONVERGED);
    if (method == LW_LBFGS || method == LW_GRADIENT_DESCENT) {
        p = pose(on, method, type, barrier, 1, 1, 3);
        require_solved(&p, LW_CONVERGED);
    }
}

static void hard_energies(const session *on) {
    for_each_method(on, check_hard);
}

static lw_status join_with_twin(void *user, lw_total *totals, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        totals[i].sum *= 2;
    }
    return LW_OK;
}

static double twin_wells(double x, int64_t i, double *slope) {
    return uneven_well(x, i % 12, slope);
}

/* Joined to a process that holds the same, half a system moves as the whole does. */
static void joined_halves(const session *on) {
    for (int method = 0; method < METHODS; method++) {
        problem whole = pose(on, method, LW_F64, twin_wells, 8, 3, 3);
        problem half = pose(on, method, LW_F64, twin_wells, 4, 3, 3);
        whole.options.max_steps = half.options.max_steps = 12;
        half.options.join = join_with_twin;
        REQUIRE_OK(solve(&whole));
        REQUIRE_OK(solve(&half));
        assert_true(fabs(half.minima[0].energy - whole.minima[0].energy) < 1e-6);
        assert_true(fabs(half.x[0] - whole.x[0]) < 1e-6);
    }
}

static lw_status attempt_solving(lw_context *context, void *posed) {
    problem p = *(const problem *)posed;
    p.context = context;
    const lw_status status = solve(&p);
    assert_int_equal(p.x[0] == 1, status != LW_OK);
    return status;
}

static void failed_allocations(const session *on) {
    for (int method = 0; method < METHODS; method++) {
        problem p = pose(on, method, LW_F64, well, 1, 1, 1);
        add_system(&p, well, 2);
        p.options.max_steps = 5;
        ledger_fail_each(on, attempt_solving, &p);
    }
}

static void bad_arguments(const session *on) {
    const char *const names[] = {"method",     "tolerance", "max_steps", "history",
                                 "first_step", "max_step",  "time_step", "max_time_step",
                                 "options",    "type",      "context",   "offsets"};
    problem bad[COUNT_OF(names)];
    for (int i = 0; i < COUNT_OF(bad); i++) {
        bad[i] = pose(on, LW_LBFGS, LW_F64, well, 1, 1, 1);
    }
    bad[0].options.method = (lw_method)METHODS;
    bad[1].options.tolerance = NAN;
    bad[2].options.max_steps = -1;
    bad[3].options.history = LW_MAX_HISTORY + 1;
    bad[4].options.first_step = INFINITY;
    bad[5].options.max_step = 0;
    bad[6].options.time_step = -1;
    bad[7].options.max_time_step = NAN;
    bad[8].options.size = 0;
    bad[9].type = LW_I64;
    bad[10].context = NULL;
    add_system(&bad[11], well, 1);
    bad[11].offsets[1] = 3;
    for (int i = 0; i < COUNT_OF(bad); i++) {
        REQUIRE_FAILURE(i == 11 ? LW_ERROR_DATA : LW_ERROR_ARGUMENT, names[i], solve(&bad[i]));
        assert_int_equal(bad[i].evaluations, 0);
    }
}

const test minimize_tests[] = {{"minimize.known_cases", known_cases, EACH_BACK_END},
                               {"minimize.endings", endings, SERIAL | DEVICE_ARRAYS},
                               {"minimize.hard_energies", hard_energies, SERIAL},
                               {"minimize.joined_halves", joined_halves, SERIAL},
                               {"minimize.failed_allocations", failed_allocations, EACH_BACK_END},
                               {"minimize.bad_arguments", bad_arguments, EACH_BACK_END},
                               {0}};
