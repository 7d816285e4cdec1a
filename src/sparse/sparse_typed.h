/* The sums of one element type. The including file defines NUMBER and TYPED(name). */

/* Returns false at a column out of range. */
LWI_INLINE bool TYPED(add_entry)(const lwi_spmv_job *job, bool wide, int64_t entry, NUMBER *sum) {
    const uint64_t column = column_at(job, wide, entry);
    if (__builtin_expect(column >= job->column_limit, 0)) {
        return false;
    }
    *sum += ((const NUMBER *)job->matrix.values)[entry] * ((const NUMBER *)job->x)[column];
    return true;
}

/* Adds the `count` entries from `begin`, which are at most a group. */
LWI_INLINE bool TYPED(add_entries)(const lwi_spmv_job *job, bool wide, int64_t begin, int64_t count,
                                   NUMBER *sum) {
    prefetch_entries(job, wide, sizeof *sum, begin);
#pragma GCC unroll GROUP
    for (int i = 0; i < GROUP; i++) {
        if (i == count) {
            break;
        }
        if (!TYPED(add_entry)(job, wide, begin + i, sum)) {
            return false;
        }
    }
    return true;
}

/* Groups have sums of their own, which overlap in time. Returns false on bad data. */
LWI_INLINE bool TYPED(add_row)(const lwi_spmv_job *job, bool wide, int64_t begin, int64_t end,
                               NUMBER *sum) {
    for (; __builtin_expect((uint64_t)(end - begin) > GROUP, 0); begin += GROUP) {
        NUMBER group = 0;
        if (end < begin || !TYPED(add_entries)(job, wide, begin, GROUP, &group)) {
            return false;
        }
        *sum += group;
    }
    return TYPED(add_entries)(job, wide, begin, end - begin, sum);
}

LWI_INLINE bool TYPED(sum_stretch_of)(const lwi_spmv_job *given, bool wide, bool wide_offsets,
                                      stretch part, NUMBER *carry) {
    lwi_spmv_job job = *given; /* a copy, which stores to y cannot change */
    job.wide_offsets = wide_offsets;
    static const NUMBER zeros[HELD_ROWS];
    const bool holding = may_collide(&job);
    for (int64_t first = part.first_row; first < part.end_row; first += HELD_ROWS) {
        const int64_t rows = lwi_min(HELD_ROWS, part.end_row - first);
        NUMBER *y = (NUMBER *)job.y + first;
        const NUMBER *starts = job.accumulate ? y : zeros;
        NUMBER held[HELD_ROWS];
        NUMBER *sums = holding ? held : y;
        for (int64_t row = 0; row < rows; row++) {
            const uint64_t end = lwi_row_offset(&job, first + row + 1);
            NUMBER sum = starts[row];
            if (__builtin_expect(end > (uint64_t)part.end, 0) ||
                !TYPED(add_row)(&job, wide, part.begin, (int64_t)end, &sum)) {
                return false;
            }
            sums[row] = sum;
            part.begin = (int64_t)end;
        }
        if (holding) {
            copy_sums(y, held, (size_t)rows * sizeof *y);
        }
    }
    *carry = 0;
    return TYPED(add_row)(&job, wide, part.begin, part.end, carry);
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
