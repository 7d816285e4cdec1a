/* A task sums a stretch of the merge path. Its length is fixed, so that rounding does not depend on
 * the number of threads. Gathering x costs the same with vectors, so this is scalar code. */
#include "cpu/pool.h"
#include "cpu/simd.h"
#include "sparse/sparse.h"

#include <stdatomic.h>

enum {
    STRETCH = 1 << 14,
    STEPS_PER_THREAD = 1 << 15,
    GROUP = 8, /* entries of a long row that are summed apart */
    PREFETCH_ENTRIES = 512,
    HELD_ROWS = 128,
    COLLISION_PERIOD = 1 << 16, /* in bytes, like the next */
    COLLISION_REACH = 256,
};

typedef struct stretch {
    int64_t first_row;
    int64_t end_row;
    int64_t begin;
    int64_t end;
} stretch;

/* What a stretch holds of a row that ends in a later one. */
typedef struct leftover {
    int64_t row;
    lwi_value sum;
} leftover;

LWI_INLINE uint64_t column_at(const lwi_spmv_job *job, bool wide, int64_t entry) {
    return wide ? ((const uint64_t *)job->matrix.indices)[entry]
                : ((const uint32_t *)job->matrix.indices)[entry];
}

LWI_INLINE void prefetch_entries(const lwi_spmv_job *job, bool wide, size_t size, int64_t entry) {
    lwi_prefetch(job->matrix.indices, (uint64_t)(entry + PREFETCH_ENTRIES) * (wide ? 8 : 4));
    lwi_prefetch(job->matrix.values, (uint64_t)(entry + PREFETCH_ENTRIES) * size);
}

/* A row often reads the element of x beside the one of y that was just stored. If their addresses
 * end alike, some processors make the load wait for the store, so sums are then held back from y.
 */
static bool may_collide(const lwi_spmv_job *job) {
    return ((uintptr_t)job->x - (uintptr_t)job->y + COLLISION_REACH) % COLLISION_PERIOD <
           2 * COLLISION_REACH;
}

/* Out of line, this gets the C library's vectors rather than a slow string instruction. */
__attribute__((noinline)) static void copy_sums(void *target, const void *source, size_t bytes) {
    memcpy(target, source, bytes);
}

#define NUMBER float
#define TYPED(name) name##_f32
#include "sparse/sparse_typed.h"
#undef NUMBER
#undef TYPED
#define NUMBER double
#define TYPED(name) name##_f64
#include "sparse/sparse_typed.h"
#undef NUMBER
#undef TYPED
#define NUMBER uint32_t
#define TYPED(name) name##_u32
#include "sparse/sparse_typed.h"
#undef NUMBER
#undef TYPED

typedef struct spmv_work {
    const lwi_spmv_job *job;
    bool (*sum_stretch)(const lwi_spmv_job *job, stretch part, lwi_value *carry);
    void (*add_carries)(const lwi_spmv_job *job, const leftover *leftovers, int64_t count);
    leftover *leftovers;
    atomic_bool bad;
} spmv_work;

static void stretch_task(void *shared, int64_t task, int worker) {
    (void)worker;
    spmv_work *work = shared;
    const lwi_spmv_job *job = work->job;
    const int64_t first_step = task * STRETCH;
    const int64_t end_step = lwi_min(first_step + STRETCH, job->matrix.rows + job->matrix.entries);
    const int64_t first_row = lwi_rows_ended(job, first_step);
    const int64_t end_row = lwi_rows_ended(job, end_step);
    const stretch part = {first_row, end_row, first_step - first_row, end_step - end_row};
    work->leftovers[task].row = end_row;
    if (first_row > end_row || part.begin > part.end ||
        !work->sum_stretch(job, part, &work->leftovers[task].sum)) {
        work->bad = true;
    }
}

/* The loops only notice that something is bad. */
static lw_status report_bad(const lwi_spmv_job *job) {
    for (int64_t entry = 0; entry < job->matrix.entries; entry++) {
        if (column_at(job, job->wide_indices, entry) >= job->column_limit) {
            return lwi_bad_data(LWI_BAD_INDEX, entry);
        }
    }
    return lwi_bad_data(LWI_BAD_ROWS, job->matrix.entries);
}

lw_status lwi_spmv_host(lw_context *context, const void *untyped) {
    const lwi_spmv_job *job = untyped;
    if (job->matrix.rows == 0) {
        return LW_OK;
    }
    const int64_t steps = job->matrix.rows + job->matrix.entries;
    const int64_t tasks = lwi_divide_up(steps, STRETCH);
    spmv_work work = job->matrix.type == LW_F32
                         ? (spmv_work){job, sum_stretch_f32, add_carries_f32, NULL, false}
                     : job->matrix.type == LW_F64
                         ? (spmv_work){job, sum_stretch_f64, add_carries_f64, NULL, false}
                         : (spmv_work){job, sum_stretch_u32, add_carries_u32, NULL, false};
    void *memory = NULL;
    LWI_TRY(lwi_host_scratch(context, (size_t)tasks * sizeof(leftover), &memory));
    work.leftovers = memory;
    LWI_TRY(lwi_parallel(context, lwi_workers(context, steps, STEPS_PER_THREAD), tasks,
                         stretch_task, &work));
    if (work.bad || !lwi_offsets_span_entries(job)) {
        return report_bad(job);
    }
    work.add_carries(job, work.leftovers, tasks);
    return LW_OK;
}
