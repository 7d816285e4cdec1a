/* Gaussian elimination with partial pivoting, for either device. The including file defines REAL,
 * MAGNITUDE(real) and TYPED(name). */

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

/* Solves one system, or fills its x with NaN and returns false if it is singular. `upper` holds
 * 2 * length elements, `spacing` apart: with x, they say x[i] -= upper[2i] x[i + 1] +
 * upper[2i + 1] x[i + 2]. Rows are read ahead of the stores, which may go to d. */
LWI_SCALAR bool TYPED(solve_pivoting)(const lwi_tridiagonal_job *job, int64_t system, REAL *upper,
                                      int64_t spacing) {
    REAL *x = (REAL *)job->x + lwi_row_place(job, system, 0);
    const int64_t stride = lwi_row_stride(job);
    const int64_t length = job->length;
    TYPED(row) left = TYPED(read_row)(job, system, 0); /* what elimination has left of row i */
    TYPED(row) below = TYPED(read_row)(job, system, 1);
    bool regular = true;
    for (int64_t i = 0; i < length; i++) {
        const TYPED(row) ahead = TYPED(read_row)(job, system, i + 2);
        const TYPED(row) above = {left.b, left.c, 0, left.d}; /* in the columns of `below` */
        /* A dominant row is a safe pivot however small, and swapping would mix rows' scales. */
        const bool dominant = MAGNITUDE(above.a) > MAGNITUDE(above.b);
        const bool swap =
            (!dominant && MAGNITUDE(below.a) > MAGNITUDE(above.a)) || below.a != below.a;
        const TYPED(row) pivot = swap ? below : above;
        const TYPED(row) other = swap ? above : below;
        regular = regular && pivot.a != 0;
        const REAL factor = other.a / pivot.a;
        left.b = other.b - factor * pivot.b;
        left.c = other.c - factor * pivot.c;
        left.d = other.d - factor * pivot.d;
        upper[2 * i * spacing] = pivot.b / pivot.a;
        upper[(2 * i + 1) * spacing] = swap ? pivot.c / pivot.a : 0;
        x[i * stride] = pivot.d / pivot.a;
        below = ahead;
    }
    REAL next = regular ? 0 : (REAL)NAN;
    REAL after_next = next;
    for (int64_t i = length - 1; i >= 0; i--) {
        const REAL solved = x[i * stride] - upper[(2 * i + 1) * spacing] * after_next -
                            upper[2 * i * spacing] * next;
        x[i * stride] = solved;
        after_next = next;
        next = solved;
    }
    return regular;
}
