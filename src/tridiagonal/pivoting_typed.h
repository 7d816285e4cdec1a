/* Gaussian elimination with partial pivoting, for either device. The including file defines REAL,
 * MAGNITUDE(real), TYPED(name) and PIVOTING_BATCH. */

typedef struct TYPED(row) {
    REAL a, b, c, d;
} TYPED(row);

/* Past the end, a system goes on as the identity. */
LWI_SCALAR TYPED(row) TYPED(read_row)(const lwi_tridiagonal_job *job, int64_t system, int64_t row) {
    TYPED(row) read = {0, 1, 0, 0};
    if (row < job->length) {
        const int64_t at = lwi_row_place(job, system, row);
        read.a = row > 0 ? ((const REAL *)job->a)[at] : 0;
        read.b = ((const REAL *)job->b)[at];
        read.c = row + 1 < job->length ? ((const REAL *)job->c)[at] : 0;
        read.d = ((const REAL *)job->d)[at];
    }
    return read;
}

/* Eliminates a column from `left`, which is what remains of its row, and the row below. Returns the
 * pivot's row, which starts in that column, with the rest divided by the pivot. */
LWI_SCALAR TYPED(row) TYPED(eliminate)(TYPED(row) * left, TYPED(row) below) {
    const TYPED(row) above = {left->b, left->c, 0, left->d};
    const bool swap = MAGNITUDE(below.a) > MAGNITUDE(above.a) || below.a != below.a;
    const TYPED(row) pivot = swap ? below : above;
    const TYPED(row) other = swap ? above : below;
    const REAL factor = other.a / pivot.a;
    left->b = other.b - factor * pivot.b;
    left->c = other.c - factor * pivot.c;
    left->d = other.d - factor * pivot.d;
    const TYPED(row)
        scaled = {pivot.a, pivot.b / pivot.a, swap ? pivot.c / pivot.a : 0, pivot.d / pivot.a};
    return scaled;
}

/* Solves one system, or fills its x with NaN and returns false if it is singular. `upper` holds
 * 2 * length elements, `spacing` apart: with x, they say x[i] -= upper[2i] x[i + 1] +
 * upper[2i + 1] x[i + 2]. A GPU thread waits for each load, so a batch of them comes first. */
LWI_SCALAR bool TYPED(solve_pivoting)(const lwi_tridiagonal_job *job, int64_t system, REAL *upper,
                                      int64_t spacing) {
    REAL *x = (REAL *)job->x + lwi_row_place(job, system, 0);
    const int64_t stride = lwi_row_stride(job);
    const int64_t length = job->length;
    TYPED(row) left = TYPED(read_row)(job, system, 0);
    TYPED(row) batch[PIVOTING_BATCH];
    bool regular = true;
    for (int64_t first = 0; first < length; first += PIVOTING_BATCH) {
        for (int i = 0; i < PIVOTING_BATCH; i++) {
            batch[i] = TYPED(read_row)(job, system, first + i + 1);
        }
        for (int i = 0; i < PIVOTING_BATCH && first + i < length; i++) {
            const TYPED(row) pivot = TYPED(eliminate)(&left, batch[i]);
            regular = regular && pivot.a != 0;
            upper[2 * (first + i) * spacing] = pivot.b;
            upper[(2 * (first + i) + 1) * spacing] = pivot.c;
            x[(first + i) * stride] = pivot.d;
        }
    }
    REAL next = regular ? 0 : (REAL)NAN;
    REAL after_next = next;
    for (int64_t last = length - 1; last >= 0; last -= PIVOTING_BATCH) {
        for (int i = 0; i < PIVOTING_BATCH; i++) {
            const int64_t row = lwi_max(last - i, 0);
            batch[i].b = upper[2 * row * spacing];
            batch[i].c = upper[(2 * row + 1) * spacing];
            batch[i].d = x[row * stride];
        }
        for (int i = 0; i < PIVOTING_BATCH && i <= last; i++) {
            const REAL solved = batch[i].d - batch[i].c * after_next - batch[i].b * next;
            x[(last - i) * stride] = solved;
            after_next = next;
            next = solved;
        }
    }
    return regular;
}
