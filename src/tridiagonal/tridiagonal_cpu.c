/* Systems, or the segments of a few long ones, are solved a lane each. How they are cut depends
 * only on their length and number, so rounding does not depend on threads or the instruction set.
 */
#include "cpu/first_bad.h"
#include "cpu/pool.h"
#include "tridiagonal/panel.h"

#include <math.h>

enum {
    CONTIGUOUS_ROW_BYTES = 128,
    PANEL_BYTES = 64 << 10, /* of each array, unless one cache line a row is already more */
    SEGMENT_ROWS = 240,     /* not a power of two, whose lanes would share cache sets */
    LONGEST_WHOLE = 8192,
    LONGEST_INTERLEAVED = 2048,
    FEWEST_WHOLE = 8,    /* systems; fewer long ones are cut to fill the lanes */
    FEWEST_IN_LANES = 3, /* segments; fewer are quicker without vectors */
    ROWS_PER_THREAD = 1 << 14,
    ROWS_PER_TASK = 1 << 14,
};

/* Masks of the lanes that have shown LWI_LEANS_ON_NEXT and LWI_LEANS_ON_PREVIOUS. */
typedef struct leanings {
    lwi_vector on_next;
    lwi_vector on_previous;
} leanings;

/* Where the next panel's input and this one's output are, if they are contiguous. */
typedef struct upcoming {
    uintptr_t offset;
    const void *a, *b, *c, *d, *x;
    uint64_t step;
} upcoming;

LWI_INLINE upcoming upcoming_input(const panel *held, int64_t size) {
    const lwi_tridiagonal_job *job = held->job;
    const segment *last = &held->segments[held->filled - 1];
    return (upcoming){(uintptr_t)((last->at + last->rows) * size),
                      job->a,
                      job->b,
                      job->c,
                      job->d,
                      (const char *)job->x + held->segments[0].at * size,
                      job->interleaved ? 0 : LWI_VECTOR_BYTES};
}

LWI_INLINE void prefetch_input(upcoming next, int64_t vector) {
    if (vector % (LWI_CACHE_LINE / LWI_VECTOR_BYTES) == 0) {
        const uint64_t ahead = next.offset + (uint64_t)vector * next.step;
        lwi_prefetch(next.a, ahead);
        lwi_prefetch(next.b, ahead);
        lwi_prefetch(next.c, ahead);
        lwi_prefetch(next.d, ahead);
    }
}

typedef struct sweeps {
    void (*load)(const panel *held);
    void (*store)(const panel *held, uint64_t wanted);
    void (*solve)(const panel *held, leanings *seen);
    void (*reduce)(const panel *held, leanings *seen);
    void (*exchange_ends)(const panel *held, const lwi_tridiagonal_job *ends, bool solved);
    bool (*pivot)(const lwi_tridiagonal_job *job, int64_t system, void *upper);
} sweeps;

#define REAL float
#define REALS lwi_f32s
#define MAGNITUDE fabsf
#define NEGLIGIBLE 0x1p-60F
#define TYPED(name) name##_f32
#include "tridiagonal/pivoting_typed.h"
#include "tridiagonal/sweeps_typed.h"
#undef REAL
#undef REALS
#undef MAGNITUDE
#undef NEGLIGIBLE
#undef TYPED
#define REAL double
#define REALS lwi_f64s
#define MAGNITUDE fabs
#define NEGLIGIBLE 0x1p-500
#define TYPED(name) name##_f64
#include "tridiagonal/pivoting_typed.h"
#include "tridiagonal/sweeps_typed.h"

typedef enum stage { WHOLE, FIND_ENDS, FILL_IN } stage;

typedef struct solver {
    const lwi_tridiagonal_job *job;
    const sweeps *typed;
    int size;
    int64_t rows;     /* of a segment */
    int64_t segments; /* of a system */
    int64_t lanes;    /* of a panel */
    int64_t panels_per_task;
    stage doing;
    char *panels; /* each worker's */
    size_t panel_bytes;
    char *upper; /* for each worker that pivots */
    size_t upper_bytes;
    lwi_tridiagonal_job ends;
    _Atomic uint8_t *verdicts; /* of systems in several segments */
    lwi_first_bad first_singular;
} solver;

static void note_outcome(solver *work, int64_t system, bool regular) {
    if (work->job->singular != NULL) {
        work->job->singular[system] = !regular;
    } else if (!regular) {
        lwi_note_bad(&work->first_singular, system);
    }
}

/* Segments are numbered in the order of their first rows in memory. */
static void choose_segments(const solver *work, int64_t first, panel *held) {
    const lwi_tridiagonal_job *job = work->job;
    held->filled = lwi_min(work->lanes, job->systems * work->segments - first);
    held->width = lwi_divide_up(held->filled * work->size, LWI_VECTOR_BYTES);
    int64_t system = job->interleaved ? first % job->systems : first / work->segments;
    int64_t number = job->interleaved ? first / job->systems : first % work->segments;
    for (int64_t lane = 0; lane < held->filled; lane++) {
        const int64_t row = number * work->rows;
        held->segments[lane] = (segment){system, number, lwi_row_place(job, system, row),
                                         lwi_min(work->rows, job->length - row)};
        if (job->interleaved && ++system == job->systems) {
            system = 0;
            number++;
        } else if (!job->interleaved && ++number == work->segments) {
            number = 0;
            system++;
        }
    }
    for (int64_t lane = held->filled; lane * work->size < held->width * LWI_VECTOR_BYTES; lane++) {
        held->segments[lane] = held->segments[lane - 1];
    }
}

static void run_panel(solver *work, const panel *held) {
    leanings seen[PANEL_ROW_BYTES / LWI_VECTOR_BYTES] = {0};
    work->typed->load(held);
    if (work->doing == FILL_IN) {
        work->typed->exchange_ends(held, &work->ends, true);
    }
    (work->doing == FIND_ENDS ? work->typed->reduce : work->typed->solve)(held, seen);
    uint64_t on_next = 0;
    uint64_t on_previous = 0;
    for (int64_t column = 0; column < held->width; column++) {
        const int64_t lane = column * LWI_VECTOR_BYTES / work->size;
        on_next |= lwi_mask_bits(seen[column].on_next, work->size) << lane;
        on_previous |= lwi_mask_bits(seen[column].on_previous, work->size) << lane;
    }
    uint64_t solved = lwi_low_bits(held->filled);
    if (work->doing == WHOLE) {
        work->typed->store(held, solved & ~(on_next & on_previous));
        for (int64_t lane = 0; lane < held->filled; lane++) {
            const int64_t system = held->segments[lane].system;
            note_outcome(work, system,
                         ((on_next & on_previous) >> lane & 1) == 0 ||
                             work->typed->pivot(work->job, system, held->a));
        }
    } else if (work->doing == FIND_ENDS) {
        work->typed->exchange_ends(held, &work->ends, false);
        for (int64_t lane = 0; lane < held->filled; lane++) {
            const int verdict = (int)(on_next >> lane & 1) * LWI_LEANS_ON_NEXT |
                                (int)(on_previous >> lane & 1) * LWI_LEANS_ON_PREVIOUS;
            if (verdict != 0) {
                work->verdicts[held->segments[lane].system] |= verdict;
            }
        }
    } else {
        for (int64_t lane = 0; lane < held->filled; lane++) {
            const bool pivoted = work->verdicts[held->segments[lane].system] == LWI_NEEDS_PIVOTING;
            solved &= ~((uint64_t)pivoted << lane);
        }
        work->typed->store(held, solved);
    }
}

static void panels_task(void *shared, int64_t task, int worker) {
    solver *work = shared;
    const size_t vectors = work->panel_bytes / 4 / LWI_VECTOR_BYTES;
    panel held;
    held.job = work->job;
    held.rows = work->rows;
    held.a = (lwi_vector *)(work->panels + (size_t)worker * work->panel_bytes);
    held.b = held.a + vectors;
    held.c = held.b + vectors;
    held.d = held.c + vectors;
    const int64_t span = work->panels_per_task * work->lanes;
    const int64_t end = lwi_min((task + 1) * span, work->job->systems * work->segments);
    for (int64_t first = task * span; first < end; first += work->lanes) {
        choose_segments(work, first, &held);
        run_panel(work, &held);
    }
}

/* Solves a system's ends, or else all of it by pivoting. */
static void system_task(void *shared, int64_t system, int worker) {
    solver *work = shared;
    void *upper = work->upper + (size_t)worker * work->upper_bytes;
    if (work->doing == FIND_ENDS && work->verdicts[system] != LWI_NEEDS_PIVOTING) {
        (void)work->typed->pivot(&work->ends, system, upper);
        const int64_t at = lwi_row_place(&work->ends, system, 0);
        const void *x = work->ends.x;
        if (work->size == 4 ? isfinite(((const float *)x)[at])
                            : isfinite(((const double *)x)[at])) {
            note_outcome(work, system, true);
            return;
        }
        work->verdicts[system] = LWI_NEEDS_PIVOTING;
    }
    note_outcome(work, system, work->typed->pivot(work->job, system, upper));
}

static void plan_panels(solver *work) {
    const lwi_tridiagonal_job *job = work->job;
    const int64_t longest = job->interleaved ? LONGEST_INTERLEAVED : LONGEST_WHOLE;
    const bool whole = job->length <= (job->systems >= FEWEST_WHOLE ? longest : SEGMENT_ROWS);
    work->segments = whole ? 1 : lwi_divide_up(job->length, SEGMENT_ROWS);
    work->rows = lwi_divide_up(job->length, work->segments);
    int64_t row_bytes = job->interleaved ? PANEL_ROW_BYTES : CONTIGUOUS_ROW_BYTES;
    while (!job->interleaved && row_bytes > LWI_CACHE_LINE &&
           row_bytes * work->rows > PANEL_BYTES) {
        row_bytes /= 2;
    }
    work->lanes = row_bytes / work->size;
    work->panels_per_task = lwi_divide_up(ROWS_PER_TASK, work->lanes * lwi_max(1, work->rows));
    /* An odd number of rows keeps the four arrays in different cache sets. */
    work->panel_bytes = (size_t)(4 * (lwi_round_up(work->rows, MOST_LANES) + 1) * row_bytes);
    work->upper_bytes = (size_t)lwi_round_up(2 * job->length * work->size + 1, LWI_CACHE_LINE);
}

/* All memory is taken before any x is written. What pivoting needs is rarely touched. */
static lw_status solve(lw_context *context, solver *work) {
    const lwi_tridiagonal_job *job = work->job;
    const int64_t segments = job->systems * work->segments;
    const int64_t tasks = lwi_divide_up(segments, work->lanes * work->panels_per_task);
    const int threads = lwi_workers(context, job->length * job->systems, ROWS_PER_THREAD);
    const int workers = (int)lwi_min(threads, tasks);
    const int pivoters = (int)lwi_min(threads, job->systems);
    const bool in_lanes = segments >= FEWEST_IN_LANES && job->length > 0;
    void *memory = NULL;
    if (!in_lanes || work->segments > 1) {
        LWI_TRY(lwi_host_scratch(context, (size_t)pivoters * work->upper_bytes, &memory));
        work->upper = memory;
    }
    if (!in_lanes) {
        return lwi_parallel(context, pivoters, job->systems, system_task, work);
    }
    LWI_TRY(lwi_host_scratch(context, (size_t)workers * work->panel_bytes, &memory));
    work->panels = memory;
    if (work->segments == 1) {
        return lwi_parallel(context, workers, tasks, panels_task, work);
    }
    const size_t ends_bytes = (size_t)(8 * segments * work->size);
    LWI_TRY(lwi_host_scratch(context, ends_bytes + (size_t)job->systems, &memory));
    work->ends = lwi_system_of_ends(job, work->segments, memory);
    work->verdicts = memset((char *)memory + ends_bytes, 0, (size_t)job->systems);
    work->doing = FIND_ENDS;
    LWI_TRY(lwi_parallel(context, workers, tasks, panels_task, work));
    LWI_TRY(lwi_parallel(context, pivoters, job->systems, system_task, work));
    bool remaining = false;
    for (int64_t system = 0; system < job->systems; system++) {
        remaining |= work->verdicts[system] != LWI_NEEDS_PIVOTING;
    }
    work->doing = FILL_IN;
    return lwi_parallel(context, workers, remaining ? tasks : 0, panels_task, work);
}

lw_status LWI_CPU(lwi_tridiagonal)(lw_context *context, const void *untyped) {
    const lwi_tridiagonal_job *job = untyped;
    if (job->systems == 0) {
        return LW_OK;
    }
    solver work = {.job = job,
                   .typed = job->type == LW_F32 ? &sweeps_f32 : &sweeps_f64,
                   .size = lwi_lane_size(job->type),
                   .doing = WHOLE,
                   .first_singular = LWI_NONE_BAD};
    plan_panels(&work);
    LWI_TRY(solve(context, &work));
    return lwi_report_bad(&work.first_singular, LWI_SINGULAR);
}
