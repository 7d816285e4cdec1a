#include "harness/vectors.h"
#include "lanewise/minimize.h"
#include "lanewise/random.h"

enum { DIMENSION = 3 };

static lw_status draw(const bench_work *work, lw_distribution distribution, void *output) {
    return lw_random(work->context, distribution, work->what->type, 1, 0, work->count, 1, output,
                     NULL);
}

static lw_status uniform(const bench_work *work) {
    return draw(work, LW_RANDOM_UNIFORM, work->output);
}

static lw_status normal(const bench_work *work) {
    return draw(work, LW_RANDOM_NORMAL, work->output);
}

static lw_status draw_side(const bench_work *work, void *side) {
    return draw(work, LW_RANDOM_NORMAL, side);
}

static lw_status scale(const bench_work *work) {
    return lw_scale(work->context, work->what->type, work->count, 3, work->input, work->output);
}

static lw_status axpy(const bench_work *work) {
    return lw_axpy(work->context, work->what->type, work->count, 3, work->input, work->side,
                   work->output);
}

static lw_shape vectors_of(const bench_work *work) {
    return lw_whole(work->count / DIMENSION);
}

static lw_status dot(const bench_work *work) {
    return lw_dot(work->context, work->what->type, DIMENSION, vectors_of(work), work->input,
                  work->side, work->output);
}

static lw_status largest_norm(const bench_work *work) {
    return lw_largest_norm(work->context, work->what->type, DIMENSION, vectors_of(work),
                           work->input, work->output);
}

static lw_status norms(const bench_work *work) {
    return lw_norms(work->context, work->what->type, DIMENSION, work->count / DIMENSION,
                    work->input, work->output);
}

static lw_minimizer *minimizer;
static double energy;

/* An energy that keeps falling, so that no step is cut short. */
static lw_status step(const bench_work *work) {
    int64_t running = 0;
    energy -= 1;
    LWI_TRY(lw_minimizer_step(work->context, minimizer, &energy, work->side, &running));
    return running == 1 || work->count < DIMENSION
               ? LW_OK
               : LWI_FAIL(LW_ERROR_DATA, "the minimiser stopped while it was being timed");
}

static lw_status start_fire(const bench_work *work) {
    lw_minimize_options options;
    lw_minimize_options_init(&options);
    options.method = LW_FIRE;
    return lw_minimizer_create(work->context, work->what->type, DIMENSION, vectors_of(work),
                               work->input, &options, &minimizer);
}

static lw_status stop(const bench_work *work) {
    lw_minimizer_destroy(work->context, minimizer);
    return LW_OK;
}

const bench_extension bench_uniform = {.run = uniform, .alone = true};
const bench_extension bench_normal = {.run = normal, .alone = true};
const bench_extension bench_scale = {.run = scale, .alone = true};
const bench_extension bench_axpy = {axpy, draw_side, .side_size = 8, .alone = true};
const bench_extension bench_dot = {dot, draw_side, .side_size = 8, .alone = true};
const bench_extension bench_largest_norm = {.run = largest_norm, .alone = true};
const bench_extension bench_norms = {.run = norms, .alone = true};
const bench_extension bench_fire_step = {
    .run = step,
    .make_side = draw_side,
    .side_size = 4,
    .prepare = start_fire,
    .finish = stop,
    .alone = true,
    .published = {"nvalchemi 0.4 (published, H100)", 3000000, 0.40e-3}};
