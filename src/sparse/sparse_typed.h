/* The sums of one element type. The including file defines NUMBER and TYPED(name). */

/* Adds entries begin..end to *sum. Returns false at a column out of range. */
LWI_INLINE bool TYPED(add_entries)(const lwi_spmv_job *job, bool wide, int64_t begin, int64_t end,
                                   NUMBER *sum) {
    const NUMBER *values = job->matrix.values;
    const NUMBER *x = job->x;
    for (int64_t at = begin; at < end; at++) {
        const uint64_t column = column_at(job, wide, at);
        if (__builtin_expect(column >= job->column_limit, 0)) {
            return false;
        }
        *sum += values[at] * x[column];
    }
    return true;
}

/* Groups have sums of their own, which overlap in time. */
LWI_INLINE bool TYPED(add_row)(const lwi_spmv_job *job, bool wide, int64_t begin, int64_t end,
                               NUMBER *sum) {
    for (; __builtin_expect(end - begin > GROUP, 0); begin += GROUP) {
        NUMBER group = 0;
        prefetch_entries(job, wide, sizeof group, begin);
        if (!TYPED(add_entries)(job, wide, begin, begin + GROUP, &group)) {
            return false;
        }
        *sum += group;
    }
    return TYPED(add_entries)(job, wide, begin, end, sum);
}

LWI_INLINE bool TYPED(sum_stretch_of)(const lwi_spmv_job *given, bool wide, bool wide_offsets,
                                      stretch part, NUMBER *carry) {
    lwi_spmv_job job = *given; /* a copy, which stores to y cannot change */
    job.wide_offsets = wide_offsets;
    NUMBER *y = job.y;
    static const NUMBER zero;
    const NUMBER *start = job.accumulate ? y + part.first_row : &zero;
    int64_t begin = part.begin;
    for (int64_t row = part.first_row; row < part.end_row; row++, start += job.accumulate) {
        const uint64_t end = lwi_row_offset(&job, row + 1);
        NUMBER sum = *start;
        if (__builtin_expect(end - begin > (uint64_t)(part.end - begin), 0) ||
            !TYPED(add_row)(&job, wide, begin, (int64_t)end, &sum)) {
            return false;
        }
        y[row] = sum;
        begin = (int64_t)end;
    }
    *carry = 0;
    return TYPED(add_row)(&job, wide, begin, part.end, carry);
}

/* Writes the rows that end in a stretch, and sets *carry to the sum of the entries after them.
 * Returns false on bad data. */
static bool TYPED(sum_stretch)(const lwi_spmv_job *job, stretch part, lwi_value *carry) {
    NUMBER *sum = (NUMBER *)carry;
    if (job->wide_offsets) {
        return job->wide_indices ? TYPED(sum_stretch_of)(job, true, true, part, sum)
                                 : TYPED(sum_stretch_of)(job, false, true, part, sum);
    }
    return job->wide_indices ? TYPED(sum_stretch_of)(job, true, false, part, sum)
                             : TYPED(sum_stretch_of)(job, false, false, part, sum);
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
