/* Work is shared out along the merge path (Merrill and Garland, 2016): the sequence of entries,
 * with a step for each row's end after its last entry. Equal stretches of it cost about the same.
 */
#ifndef LWI_SPARSE_H
#define LWI_SPARSE_H

#include "core/call.h"
#include "lanewise/sparse.h"

LWI_BEGIN_C

typedef struct lwi_spmv_job {
    lw_csr matrix;
    const void *x;
    void *y;
    bool accumulate;
    bool wide_indices;
    bool wide_offsets;
    uint64_t column_limit; /* an index read as unsigned is below it, so a negative one is not */
} lwi_spmv_job;

LWI_SCALAR uint64_t lwi_row_offset(const lwi_spmv_job *job, int64_t row) {
    return job->wide_offsets ? ((const uint64_t *)job->matrix.offsets)[row]
                             : ((const uint32_t *)job->matrix.offsets)[row];
}

/* How many rows end in the first `steps` steps. Whatever the offsets hold, the other steps are
 * 0..entries, and the path's end has all the rows. Probes go out together, as they miss the cache.
 */
LWI_SCALAR int64_t lwi_rows_ended(const lwi_spmv_job *job, int64_t steps) {
    enum { WAYS = 8 };
    int64_t low = lwi_max(0, steps - job->matrix.entries);
    int64_t high = lwi_min(steps, job->matrix.rows);
    while (low < high) {
        const int64_t gap = (high - low) / WAYS + 1;
        int ended = 0;
        for (int way = 1; way < WAYS; way++) {
            const int64_t rows = low + way * gap;
            const uint64_t offset = lwi_row_offset(job, lwi_min(rows, high));
            ended += (rows <= high) & (offset <= (uint64_t)(steps - rows));
        }
        low += ended * gap;
        high = lwi_min(high, low + gap - 1);
    }
    return low;
}

LWI_SCALAR bool lwi_offsets_span_entries(const lwi_spmv_job *job) {
    return lwi_row_offset(job, 0) == 0 &&
           lwi_row_offset(job, job->matrix.rows) == (uint64_t)job->matrix.entries;
}

lwi_backend lwi_spmv_host, lwi_spmv_cuda;

LWI_END_C
#endif
