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
    SHORT_RANGE = 1024,      /* in keys */
    CACHED_BYTES = 256 << 10 /* longer ranges prefetch */
};

/* Query i passes the keys for which (bits ^ flips[i]) < bounds[i]. For floats that holds among keys
 * that are not NaN, and is much cheaper than finding each key's number. */
typedef struct batch {
    int count;
    uint64_t flips[BATCH];
    uint64_t bounds[BATCH];
    int64_t places[BATCH];
} batch;

LWI_INLINE void add_query(batch *queries, int i, uint64_t bound, lwi_key_kind kind,
                          lwi_key_order order) {
    const uint64_t sign = order.mask ^ (order.mask >> 1);
    const bool below_zero = kind.floating && bound <= sign;
    queries->flips[i] = order.flip ^ (below_zero ? order.mask : sign);
    queries->bounds[i] = bound - below_zero;
}

/* Finds the places, which lie in low..low + length. */
LWI_INLINE void halve(const lwi_search_sorted_job *job, batch *queries, int64_t low, int64_t length,
                      lwi_key_kind kind) {
    const char *sorted = job->sorted;
    const uint64_t flip = job->order.flip;
    const bool prefetches = length * kind.size > CACHED_BYTES;
    const int count = queries->count;
    for (int i = 0; i < count; i++) {
        queries->places[i] = low;
    }
    for (; length > 0; length /= 2) {
        const int64_t stride = length - length / 2;
        const int64_t next_probe = length / 2 - length / 4 - 1;
#pragma GCC unroll 2
        for (int i = 0; i < count; i++) {
            const uint64_t bits = lwi_bits_at(sorted, kind.size, queries->places[i] + stride - 1);
            const int64_t passes =
                (bits ^ (kind.floating ? queries->flips[i] : flip)) < queries->bounds[i];
            queries->places[i] += stride & -passes;
            if (prefetches) {
                lwi_prefetch(sorted, (uint64_t)((queries->places[i] + next_probe) * kind.size));
            }
        }
    }
}

LWI_INLINE void search_as(const lwi_search_sorted_job *job, int64_t begin, int count,
                          lwi_key_kind kind) {
    const lwi_key_order order = job->order;
    batch queries;
    queries.count = count;
    uint64_t numbers[BATCH];
    uint64_t least = UINT64_MAX;
    uint64_t greatest = 0;
    for (int i = 0; i < count; i++) {
        numbers[i] = lwi_number_at(job->queries, begin + i, kind, order);
        least = numbers[i] < least ? numbers[i] : least;
        greatest = numbers[i] > greatest ? numbers[i] : greatest;
        add_query(&queries, i, numbers[i] + job->right, kind, order);
    }
    /* The keys with the greatest number, NaNs among them, are passed all together or not at all. */
    int64_t end = job->sorted_count;
    if (end > 0 && lwi_number_at(job->sorted, end - 1, kind, order) == order.mask) {
        end = lwi_bisect(job->sorted, 0, end, order.mask, false, kind, order);
    }
    int64_t low = 0;
    int64_t high = end;
    if (count >= NARROWS_FROM) {
        low = lwi_bisect(job->sorted, 0, end, least, job->right, kind, order);
        high = lwi_bisect(job->sorted, low, end, greatest, job->right, kind, order);
    }
    /* Batches that all start from the whole array probe the same keys, which stay cached. */
    const bool narrows = high - low <= lwi_max(SHORT_RANGE, end / BATCH);
    halve(job, &queries, narrows ? low : 0, narrows ? high - low : end, kind);
    for (int i = 0; i < count; i++) {
        const bool past_all = job->right && numbers[i] == order.mask;
        lwi_set_bits(job->indices, job->index_size == 4 ? 4 : 8, begin + i,
                     (uint64_t)(past_all ? job->sorted_count : queries.places[i]));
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
