/* The Thomas algorithm on a panel of one element type. The including file defines REAL, REALS (its
 * vector), NEGLIGIBLE and TYPED(name). */

LWI_INLINE REALS TYPED(magnitudes)(REALS values) {
    const int size = sizeof(REAL);
    return (REALS)((lwi_vector)values & lwi_splat(lwi_low_bits(8 * size - 1), size));
}

LWI_INLINE REAL *TYPED(cell)(const panel *held, lwi_vector *rows, int64_t row, int64_t lane) {
    return (REAL *)(rows + row * held->width) + lane;
}

LWI_INLINE void TYPED(set_known)(const panel *held, int64_t row, int64_t lane, REAL value) {
    *TYPED(cell)(held, held->a, row, lane) = 0;
    *TYPED(cell)(held, held->b, row, lane) = 1;
    *TYPED(cell)(held, held->c, row, lane) = 0;
    *TYPED(cell)(held, held->d, row, lane) = value;
}

/* Past its end, a system goes on as the identity. */
static void TYPED(load_panel)(const panel *held) {
    const lwi_tridiagonal_job *job = held->job;
    const void *const arrays[] = {job->a, job->b, job->c, job->d};
    lwi_vector *const targets[] = {held->a, held->b, held->c, held->d};
    const int64_t lanes = held->width * (int64_t)(LWI_VECTOR_BYTES / sizeof(REAL));
#pragma GCC unroll 1
    for (int i = 0; i < LWI_COUNT_OF(arrays); i++) {
        if (job->interleaved) {
            move_interleaved(held, targets[i], (char *)arrays[i], lwi_low_bits(lanes), false,
                             sizeof(REAL));
        } else {
            load_contiguous(held, targets[i], arrays[i], sizeof(REAL));
        }
    }
    for (int64_t lane = 0; lane < lanes; lane++) {
        const segment *own = &held->segments[lane];
        if (own->number == 0) {
            *TYPED(cell)(held, held->a, 0, lane) = 0;
        }
        if (own->number * held->rows + own->rows == job->length) {
            *TYPED(cell)(held, held->c, own->rows - 1, lane) = 0;
        }
        for (int64_t row = own->rows; row < held->rows; row++) {
            TYPED(set_known)(held, row, lane, 0);
        }
    }
}

static void TYPED(store_panel)(const panel *held, uint64_t wanted) {
    if (held->job->interleaved) {
        move_interleaved(held, held->d, held->job->x, wanted, true, sizeof(REAL));
    } else {
        store_contiguous(held, wanted, sizeof(REAL));
    }
}

LWI_INLINE void TYPED(judge_row)(REALS a, REALS b, REALS c, leanings *seen) {
    a = TYPED(magnitudes)(a);
    b = TYPED(magnitudes)(b);
    c = TYPED(magnitudes)(c);
    const lwi_vector dominant = (lwi_vector)(b >= a + c);
    seen->on_next |= ~dominant | (lwi_vector)(b <= c);
    seen->on_previous |= ~dominant | (lwi_vector)(b <= a);
}

/* Leaves the solutions in d, and the verdicts in `seen`. Divisions take long, so the next panel's
 * input is fetched meanwhile. */
static void TYPED(solve_panel)(const panel *held, leanings *seen) {
    const int64_t width = held->width;
    const int64_t count = held->rows * width;
    const REALS *a = (REALS *)held->a;
    const REALS *b = (REALS *)held->b;
    REALS *c = (REALS *)held->c;
    REALS *d = (REALS *)held->d;
    const upcoming next = upcoming_input(held, sizeof(REAL));
    for (int64_t row = 0; row < count; row += width) {
        for (int64_t column = 0; column < width; column++) {
            const int64_t at = row + column;
            const REALS above_c = row > 0 ? c[at - width] : (REALS){0};
            const REALS above_d = row > 0 ? d[at - width] : (REALS){0};
            prefetch_input(next, at);
            TYPED(judge_row)(a[at], b[at], c[at], &seen[column]);
            const REALS scale = 1 / (b[at] - a[at] * above_c);
            c[at] *= scale;
            d[at] = (d[at] - a[at] * above_d) * scale;
        }
    }
    for (int64_t at = count - width - 1; at >= 0; at--) {
        lwi_prefetch(next.x, (uint64_t)at * next.step);
        d[at] -= c[at] * d[at + width];
    }
    /* Anything infinite or NaN has reached the first row. */
    for (int64_t column = 0; column < width; column++) {
        const lwi_vector finite = (lwi_vector)(TYPED(magnitudes)(d[column]) < (REAL)INFINITY);
        seen[column].on_next |= ~finite;
        seen[column].on_previous |= ~finite;
    }
}

/* Factors that decay along a segment would pass through subnormal numbers, which are slow. */
LWI_INLINE REALS TYPED(flushed)(REALS values) {
    return (REALS)((lwi_vector)values & ~(lwi_vector)(TYPED(magnitudes)(values) < NEGLIGIBLE));
}

/* Eliminates the inner rows from the first and the last. After row i, it reads
 * a x[0] + x[i] + c x[i + 1] = d, and the first row links to x[i + 1] in place of x[1]. */
static void TYPED(reduce_panel)(const panel *held, leanings *seen) {
    const int64_t width = held->width;
    const int64_t last = (held->rows - 1) * width;
    REALS *a = (REALS *)held->a;
    REALS *b = (REALS *)held->b;
    REALS *c = (REALS *)held->c;
    REALS *d = (REALS *)held->d;
    const upcoming next = upcoming_input(held, sizeof(REAL));
    for (int64_t column = 0; column < width; column++) {
        TYPED(judge_row)(a[column], b[column], c[column], &seen[column]);
        TYPED(judge_row)(a[last + column], b[last + column], c[last + column], &seen[column]);
    }
    struct {
        REALS a, c, d, link;
    } above[PANEL_ROW_BYTES / LWI_VECTOR_BYTES];
    for (int64_t column = 0; column < width; column++) {
        above[column].a = (REALS){0} - 1;
        above[column].c = above[column].d = (REALS){0};
        above[column].link = (REALS){0} + 1;
    }
    for (int64_t row = width; row < last; row += width) {
        for (int64_t column = 0; column < width; column++) {
            const int64_t at = row + column;
            prefetch_input(next, at);
            TYPED(judge_row)(a[at], b[at], c[at], &seen[column]);
            const REALS scale = 1 / (b[at] - a[at] * above[column].c);
            above[column].a = TYPED(flushed)(-(a[at] * scale) * above[column].a);
            above[column].c = c[at] * scale;
            above[column].d = (d[at] - a[at] * above[column].d) * scale;
            const REALS weight = c[column] * above[column].link;
            b[column] -= c[column] * TYPED(flushed)(above[column].link * above[column].a);
            d[column] -= weight * above[column].d;
            above[column].link = TYPED(flushed)(-above[column].link * above[column].c);
        }
    }
    for (int64_t column = 0; column < width; column++) {
        const int64_t at = last + column;
        c[column] *= above[column].link;
        b[at] -= a[at] * above[column].c;
        d[at] -= a[at] * above[column].d;
        a[at] *= -above[column].a;
    }
}

/* Copies each segment's first and last rows to the system of ends, or replaces them with its x. */
static void TYPED(exchange_ends)(const panel *held, const lwi_tridiagonal_job *ends, bool solved) {
    for (int64_t lane = 0; lane < held->filled; lane++) {
        const segment *own = &held->segments[lane];
        for (int end = 0; end < 2; end++) {
            const int64_t at = lwi_row_place(ends, own->system, 2 * own->number + end);
            const int64_t row = end * (held->rows - 1);
            if (solved) {
                TYPED(set_known)(held, row, lane, ((const REAL *)ends->x)[at]);
            } else {
                ((REAL *)ends->a)[at] = *TYPED(cell)(held, held->a, row, lane);
                ((REAL *)ends->b)[at] = *TYPED(cell)(held, held->b, row, lane);
                ((REAL *)ends->c)[at] = *TYPED(cell)(held, held->c, row, lane);
                ((REAL *)ends->x)[at] = *TYPED(cell)(held, held->d, row, lane);
            }
        }
    }
}

static bool TYPED(pivot_system)(const lwi_tridiagonal_job *job, int64_t system, void *upper) {
    return TYPED(solve_pivoting)(job, system, upper, 1);
}

static const sweeps TYPED(sweeps) = {TYPED(load_panel),    TYPED(store_panel),
                                     TYPED(solve_panel),   TYPED(reduce_panel),
                                     TYPED(exchange_ends), TYPED(pivot_system)};
