/* The sums of one element type. The including file defines NUMBER and TYPED(name). */

/* Entries begin..end. A column out of range sets *bad. */
LWI_INLINE NUMBER TYPED(sum_entries)(const lwi_spmv_job *job, bool wide, int64_t begin, int64_t end,
                                     bool *bad) {
    const NUMBER *values = job->matrix.values;
    const NUMBER *x = job->x;
    NUMBER sum = 0;
    int64_t at = begin;
    if (end - begin >= 2 * CHAINS) {
        NUMBER sums[CHAINS] = {0};
        for (; at + CHAINS <= end; at += CHAINS) {
            prefetch_entries(job, wide, sizeof sum, at);
#pragma GCC unroll 4
            for (int chain = 0; chain < CHAINS; chain++) {
                const uint64_t column = column_at(job, wide, at + chain);
                if (__builtin_expect(column >= job->column_limit, 0)) {
                    *bad = true;
                    return 0;
                }
                sums[chain] += values[at + chain] * x[column];
            }
        }
        sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
    for (; at < end; at++) {
        const uint64_t column = column_at(job, wide, at);
        if (__builtin_expect(column >= job->column_limit, 0)) {
            *bad = true;
            return 0;
        }
        sum += values[at] * x[column];
    }
    return sum;
}

LWI_INLINE bool TYPED(sum_stretch_of)(const lwi_spmv_job *given, bool wide, stretch part,
                                      NUMBER *carry) {
    const lwi_spmv_job job = *given; /* a copy, which stores to y cannot change */
    NUMBER *y = job.y;
    bool bad = false;
    int64_t begin = part.begin;
    for (int64_t row = part.first_row; row < part.end_row; row++) {
        const uint64_t end = lwi_row_offset(&job, row + 1);
        if (__builtin_expect(end < (uint64_t)begin || end > (uint64_t)part.end, 0)) {
            return false;
        }
        prefetch_entries(&job, wide, sizeof *y, begin);
        const NUMBER sum = TYPED(sum_entries)(&job, wide, begin, (int64_t)end, &bad);
        y[row] = job.accumulate ? y[row] + sum : sum;
        begin = (int64_t)end;
    }
    *carry = TYPED(sum_entries)(&job, wide, begin, part.end, &bad);
    return !bad;
}

/* Writes the rows that end in a stretch, and sets *carry to the sum of the entries after them.
 * Returns false on bad data. */
static bool TYPED(sum_stretch)(const lwi_spmv_job *job, stretch part, lwi_value *carry) {
    return job->wide_indices ? TYPED(sum_stretch_of)(job, true, part, (NUMBER *)carry)
                             : TYPED(sum_stretch_of)(job, false, part, (NUMBER *)carry);
}

static void TYPED(add_carries)(const lwi_spmv_job *job, const leftover *leftovers, int64_t count) {
    NUMBER sum = 0;
    for (int64_t i = 0; i + 1 < count; i++) {
        sum += *(const NUMBER *)&leftovers[i].sum;
        if (leftovers[i + 1].row != leftovers[i].row) {
            ((NUMBER *)job->y)[leftovers[i].row] += sum;
            sum = 0;
        }
    }
}
