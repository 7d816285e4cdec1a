/* Dot products, and the minimisers, which need nothing else to agree. */
#include "core/check.h"
#include "lanewise/move.h"
#include "mpi/group.h"

#include <math.h>

static lw_status join(lw_mpi_group *group, lw_total *totals, int64_t count) {
    enum { AT_ONCE = LWI_GATHER_BYTES / sizeof(lw_total) };
    LWI_TRY(lwi_check_count("count", count));
    if (count > 0) {
        LWI_TRY(lwi_check_pointer("totals", totals));
    }
    for (int64_t done = 0; done < count; done += AT_ONCE) {
        const int64_t width = lwi_min(AT_ONCE, count - done);
        LWI_TRY(lwi_gather_all(group, totals + done, (size_t)width * sizeof *totals));
        const lw_total *all = group->gathered;
        for (int64_t place = 0; place < width; place++) {
            lw_total joined = all[place];
            for (int rank = 1; rank < group->info.ranks; rank++) {
                const lw_total next = all[rank * width + place];
                joined.sum += next.sum;
                if (next.largest > joined.largest || isnan(next.largest)) {
                    joined.largest = next.largest;
                }
            }
            totals[done + place] = joined;
        }
    }
    return LW_OK;
}

lw_status lw_mpi_join(void *group, lw_total *totals, int64_t count) {
    LWI_TRY(lwi_check_pointer("group", group));
    lwi_enter_group(group);
    return lwi_leave_group(group, join(group, totals, count));
}

typedef struct dot_job {
    lw_mpi_group *group;
    lw_type type;
    int64_t count;
    lw_pair pair;
    void *output;
} dot_job;

static lw_status dot(lw_context *context, const void *untyped) {
    const dot_job *job = untyped;
    lw_total total;
    LWI_TRY(lwi_check_pointer("output", job->output));
    LWI_TRY(lw_measure(context, job->type, 1, lw_whole(job->count), &job->pair, 1, &total));
    LWI_TRY(lwi_vote(job->group, "dot", &(lwi_clause){"elements' type", job->type}, 1));
    LWI_TRY(join(job->group, &total, 1));
    const lwi_value sum =
        job->type == LW_F32 ? (lwi_value){.f32 = (float)total.sum} : (lwi_value){.f64 = total.sum};
    return lw_copy(context, &sum, lw_type_size(job->type), job->output);
}

lw_status lw_mpi_dot(lw_context *context, lw_mpi_group *group, lw_type type, int64_t count,
                     const void *x, const void *y, void *output) {
    const dot_job job = {group, type, count, {x, y, false}, output};
    return lwi_run_together(context, group, dot, &job);
}

typedef struct minimizing {
    lw_mpi_group *group;
    lw_type type;
    int dimension;
    lw_shape shape;
    lw_energy_function *function;
    void *x;
    lw_minimum *minima;
    const lw_minimize_options *given;
    lw_minimize_options options; /* with the caller's callbacks */
} minimizing;

static lw_status evaluate(void *user, const void *x, double *energies, void *gradient) {
    const minimizing *job = user;
    return job->function(job->options.user, x, energies, gradient);
}

static lw_status join_for(void *user, lw_total *totals, int64_t count) {
    return join(((const minimizing *)user)->group, totals, count);
}

/* A failure here stands, and ends the next step. */
static bool all_go_on(void *user, const lw_minimum *systems, int64_t running) {
    const minimizing *job = user;
    lw_progress_function *progress = job->options.progress;
    lw_total stops = {progress != NULL && !progress(job->options.user, systems, running), 0};
    return join(job->group, &stops, 1) == LW_OK && stops.sum == 0;
}

static lw_status minimize(lw_context *context, const void *untyped) {
    minimizing job = *(const minimizing *)untyped;
    lw_minimize_options_init(&job.options);
    LWI_TRY(lwi_take_options(&job.options, job.given));
    lw_minimize_options shared = job.options;
    if (shared.join != NULL) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "join: must be NULL, since the group joins the totals");
    }
    const double limits[] = {shared.tolerance, shared.first_step, shared.max_step, shared.time_step,
                             shared.max_time_step};
    const lwi_clause clauses[] = {
        {"elements' type", job.type}, {"number of systems", job.shape.groups},
        {"method", shared.method},    {"max_steps", shared.max_steps},
        {"history", shared.history},  {"options", lwi_digest(limits, sizeof limits)}};
    LWI_TRY(lwi_vote(job.group, "minimize", clauses, LWI_COUNT_OF(clauses)));
    shared.join = join_for;
    shared.progress = all_go_on;
    shared.user = &job;
    return lw_minimize(context, job.type, job.dimension, job.shape,
                       job.function != NULL ? evaluate : NULL, job.x, job.minima, &shared);
}

lw_status lw_mpi_minimize(lw_context *context, lw_mpi_group *group, lw_type type, int dimension,
                          lw_shape shape, lw_energy_function *function, void *x, lw_minimum *minima,
                          const lw_minimize_options *options) {
    const minimizing job = {group, type, dimension, shape, function, x, minima, .given = options};
    return lwi_run_together(context, group, minimize, &job);
}
