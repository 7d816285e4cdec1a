/* The loops over units, columns and events. Each runs along a row, so the compiler vectorises it.
 */
#include "cpu/pool.h"
#include "follow/model.h"
#include "follow/stages.h"

enum {
    UNITS_PER_TASK = 512,
    CELLS_PER_TASK = 8192,
    PRODUCTS_PER_THREAD = 1 << 19,
    COLUMNS_PER_THREAD = 1 << 17,
    EVENTS_PER_THREAD = 1 << 14
};

static void prepare_bases(void *shared, int64_t task, int worker) {
    (void)worker;
    const lwi_divergence_job *job = shared;
    const int64_t end = lwi_min(job->units, (task + 1) * UNITS_PER_TASK);
    for (int64_t unit = task * UNITS_PER_TASK; unit < end; unit++) {
        lwi_prepare_basis(job, unit);
    }
}

LWI_STAGE void add_products(lw_type type, const void *weights, int64_t first, int64_t count,
                            double value, double *restrict dots) {
    for (int64_t i = 0; i < count; i++) {
        dots[i] += value * lwi_real_at(type, weights, first + i);
    }
}

/* Consecutive tasks take the same units, whose weights stay in the cache. */
static void diverge(void *shared, int64_t task, int worker) {
    (void)worker;
    const lwi_divergence_job *job = shared;
    const int64_t frame = task % job->frames;
    const int64_t first = task / job->frames * UNITS_PER_TASK;
    const int64_t count = lwi_min(UNITS_PER_TASK, job->units - first);
    double dots[UNITS_PER_TASK] = {0};
    double terms = 0;
    double sum = 0;
    for (int64_t band = 0; band < job->bands; band++) {
        const double value =
            lwi_floored(lwi_real_at(job->type, job->spectra, frame * job->bands + band));
        terms += lwi_spectrum_term(job->beta, value);
        sum += value;
        if (job->type == LW_F32) {
            add_products(LW_F32, job->weights, band * job->units + first, count, value, dots);
        } else {
            add_products(LW_F64, job->weights, band * job->units + first, count, value, dots);
        }
    }
    for (int64_t i = 0; i < count; i++) {
        lwi_set_real(job->type, job->output, frame * job->units + first + i,
                     lwi_divergence(job, dots[i], job->constants[first + i], terms, sum));
    }
}

lw_status LWI_CPU(lwi_beta_divergence)(lw_context *context, const void *untyped) {
    lwi_divergence_job job = *(const lwi_divergence_job *)untyped;
    const int64_t weights = job.units * job.bands;
    const int64_t tasks = lwi_divide_up(job.units, UNITS_PER_TASK);
    if (job.units == 0) {
        return LW_OK;
    }
    if (job.weights == NULL) {
        LWI_TRY(lwi_host_scratch(context, (size_t)weights * lw_type_size(job.type), &job.weights));
        LWI_TRY(
            lwi_host_scratch(context, (size_t)job.units * sizeof(double), (void **)&job.constants));
    }
    const int64_t products = weights * lwi_min(lwi_max(job.frames, 1), PRODUCTS_PER_THREAD);
    const int workers = lwi_workers(context, products, PRODUCTS_PER_THREAD);
    if (job.bases != NULL) {
        LWI_TRY(lwi_parallel(context, workers, tasks, prepare_bases, &job));
    }
    return lwi_parallel(context, workers, tasks * job.frames, diverge, &job);
}

lw_status LWI_CPU(lwi_unit_costs)(lw_context *context, const void *untyped) {
    (void)context;
    const lwi_costs_job *job = untyped;
    lwi_quiet_evidence evidence = {lwi_real_at(job->type, job->distortions, 0), INFINITY};
    double squares = 0;
    for (int64_t unit = 0; unit < job->units; unit++) {
        const double distortion = lwi_real_at(job->type, job->distortions, unit);
        squares += job->frame_counts[unit] * distortion * distortion;
        if (unit > 0 && distortion < evidence.best_sounding) {
            evidence.best_sounding = distortion;
        }
    }
    const double norm = sqrt(squares);
    for (int64_t unit = 0; unit < job->units; unit++) {
        lwi_set_real(job->type, job->costs, unit,
                     lwi_cost(lwi_real_at(job->type, job->distortions, unit), norm));
    }
    *job->evidence = evidence;
    return LW_OK;
}

/* Fills columns of the new row, whose costs stand there already. */
LWI_STAGE void fill_columns(lw_type type, const lwi_dtw_job *job, int64_t begin, int64_t end,
                            int reach) {
    if (type == LW_F32) {
        const lwi_dtw_past_f32 past = lwi_recall_f32(job);
        float *row = (float *)job->state + lwi_dtw_row(job, 0);
        for (int64_t column = begin; column < end; column++) {
            row[column] = lwi_dtw_cell_f32(&past, column, reach, row[column]);
        }
    } else {
        const lwi_dtw_past_f64 past = lwi_recall_f64(job);
        double *row = (double *)job->state + lwi_dtw_row(job, 0);
        for (int64_t column = begin; column < end; column++) {
            row[column] = lwi_dtw_cell_f64(&past, column, reach, row[column]);
        }
    }
}

LWI_STAGE void advance_columns(lw_type type, const lwi_dtw_job *job, int64_t begin, int64_t end) {
    const int64_t row = lwi_dtw_row(job, 0);
    for (int64_t column = begin; column < end; column++) {
        const int64_t unit = job->units != NULL ? job->units[column] : column;
        lwi_set_real(type, job->state, row + column, lwi_real_at(type, job->costs, unit));
    }
    for (; begin < lwi_min(end, LWI_DTW_REACH); begin++) {
        fill_columns(type, job, begin, begin + 1, (int)begin);
    }
    fill_columns(type, job, begin, end, LWI_DTW_REACH);
}

static void advance(void *shared, int64_t task, int worker) {
    (void)worker;
    const lwi_dtw_job job = *(const lwi_dtw_job *)shared;
    const int64_t begin = task * CELLS_PER_TASK;
    const int64_t end = lwi_min(job.length, begin + CELLS_PER_TASK);
    if (job.type == LW_F32) {
        advance_columns(LW_F32, &job, begin, end);
    } else {
        advance_columns(LW_F64, &job, begin, end);
    }
}

lw_status LWI_CPU(lwi_dtw_step)(lw_context *context, const void *untyped) {
    lwi_dtw_job job = *(const lwi_dtw_job *)untyped;
    if (job.step == 0) {
        for (int64_t cell = 0; cell < LW_DTW_ROWS * (job.length + 1); cell++) {
            lwi_start_dtw(&job, cell);
        }
    } else {
        LWI_TRY(lwi_parallel(context, lwi_workers(context, job.length, COLUMNS_PER_THREAD),
                             lwi_divide_up(job.length, CELLS_PER_TASK), advance, &job));
    }
    char *row = (char *)job.state + (size_t)lwi_dtw_row(&job, 0) * lw_type_size(job.type);
    return lwi_find_least(context, job.type, row, job.length, job.position);
}

static void search(void *shared, int64_t task, int worker) {
    (void)worker;
    const lwi_search_job job = *(const lwi_search_job *)shared;
    const int64_t end = lwi_min(job.events.count, (task + 1) * CELLS_PER_TASK);
    for (int64_t event = task * CELLS_PER_TASK; event < end; event++) {
        job.after[event] = lwi_search_cell(&job, job.pitches, event);
    }
}

lw_status LWI_CPU(lwi_search_events)(lw_context *context, const void *untyped) {
    lwi_search_job job = *(const lwi_search_job *)untyped;
    LWI_TRY(lwi_parallel(context, lwi_workers(context, job.events.count, EVENTS_PER_THREAD),
                         lwi_divide_up(job.events.count, CELLS_PER_TASK), search, &job));
    return lwi_find_least(context, LW_F32, job.after, job.events.count, job.best);
}
