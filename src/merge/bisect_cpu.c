/* Batched binary search.
 *
 * A batch of queries takes each halving together, without branches, so that their cache misses
 * overlap. It starts from the range between its own least and greatest query, which is short when
 * the queries are in order. */
#include "cpu/pool.h"
#include "cpu/simd.h"
#include "merge/merge.h"

/* Tuning. */
enum {
    BATCH = 256,
    QUERIES_PER_TASK = 16 * BATCH,
    NARROWS_FROM = 32,       /* queries in a batch */
    CACHED_BYTES = 256 << 10 /* longer ranges prefetch */
};

/* How many keys have numbers below each bound. The answers lie in low..low + length. */
LWI_INLINE void halve(const lwi_search_sorted_job *job, const uint64_t *bounds, int count,
                      int64_t low, int64_t length, int64_t *places, lwi_key_kind kind) {
    const char *sorted = job->sorted;
    const lwi_key_order order = job->order;
    const bool prefetches = length * kind.size > CACHED_BYTES;
    for (int i = 0; i < count; i++) {
        places[i] = low;
    }
    for (; length > 0; length /= 2) {
        const int64_t stride = length - length / 2;
        const int64_t next_probe = length / 2 - length / 4 - 1;
#pragma GCC unroll 4
        for (int i = 0; i < count; i++) {
            const int64_t passed = places[i] + stride;
            const int64_t passes = lwi_number_at(sorted, passed - 1, kind, order) < bounds[i];
            places[i] += stride & -passes;
            if (prefetches) {
                lwi_prefetch(sorted, (uint64_t)((places[i] + next_probe) * kind.size));
            }
        }
    }
}

LWI_INLINE void search_as(const lwi_search_sorted_job *job, int64_t begin, int count,
                          lwi_key_kind kind) {
    uint64_t bounds[BATCH];
    uint64_t least = UINT64_MAX;
    uint64_t greatest = 0;
    for (int i = 0; i < count; i++) {
        const uint64_t number = lwi_number_at(job->queries, begin + i, kind, job->order);
        least = number < least ? number : least;
        greatest = number > greatest ? number : greatest;
        bounds[i] = number + job->right;
    }
    int64_t low = 0;
    int64_t high = job->sorted_count;
    if (count >= NARROWS_FROM) {
        low = lwi_bisect(job->sorted, 0, high, least, job->right, kind, job->order);
        high = lwi_bisect(job->sorted, low, high, greatest, job->right, kind, job->order);
    }
    /* Batches that all start from the whole array probe the same keys, which stay cached. */
    if (high - low > job->sorted_count / BATCH) {
        low = 0;
        high = job->sorted_count;
    }
    int64_t places[BATCH];
    halve(job, bounds, count, low, high - low, places, kind);
    for (int i = 0; i < count; i++) {
        const bool wrapped = job->right && bounds[i] == 0;
        places[i] = wrapped ? job->sorted_count : places[i];
    }
    for (int i = 0; i < count; i++) {
        lwi_set_bits(job->indices, job->index_size == 4 ? 4 : 8, begin + i, (uint64_t)places[i]);
    }
}

static void search_batch(const lwi_search_sorted_job *job, int64_t begin, int count) {
    switch (job->kind.floating ? -job->kind.size : job->kind.size) {
    case 1:
        search_as(job, begin, count, (lwi_key_kind){1, false});
        break;
    case 2:
        search_as(job, begin, count, (lwi_key_kind){2, false});
        break;
    case 4:
        search_as(job, begin, count, (lwi_key_kind){4, false});
        break;
    case 8:
        search_as(job, begin, count, (lwi_key_kind){8, false});
        break;
    case -4:
        search_as(job, begin, count, (lwi_key_kind){4, true});
        break;
    default:
        search_as(job, begin, count, (lwi_key_kind){8, true});
    }
}

static void search_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const lwi_search_sorted_job job = *(const lwi_search_sorted_job *)shared;
    const int64_t end = lwi_min(job.count, (task + 1) * QUERIES_PER_TASK);
    for (int64_t begin = task * QUERIES_PER_TASK; begin < end; begin += BATCH) {
        search_batch(&job, begin, (int)lwi_min(BATCH, end - begin));
    }
}

lw_status LWI_CPU(lwi_search_sorted)(lw_context *context, const void *untyped) {
    lwi_search_sorted_job job = *(const lwi_search_sorted_job *)untyped;
    return lwi_parallel(context, lwi_workers(context, job.count, QUERIES_PER_TASK),
                        lwi_divide_up(job.count, QUERIES_PER_TASK), search_task, &job);
}
