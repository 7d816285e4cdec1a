/* The rank that each key goes to. Ties fall the same way throughout a batch, so with few ranks a
 * key's rank is a count of plain comparisons, which vectors make for many keys at once. */
#include "cpu/pool.h"
#include "mpi/steps.h"
#include "segmented/host_numbers.h"

enum {
    BATCH = LWI_TIE_STRIDE,
    MOST_COMPARED = LWI_VECTOR_BYTES, /* ranks; beyond this, bisection wins */
    VECTORS = 4,                      /* compared at once */
    KEYS_PER_TASK = 128 * BATCH
};

/* Lists the least number that passes each splitter, as far as any can. */
static int find_thresholds(const lwi_address_job *job, int64_t index, uint64_t *thresholds) {
    int count = 0;
    for (; count < job->ranks - 1; count++) {
        const lwi_splitter splitter = job->splitters[count];
        const bool ties_pass = index >= splitter.ties_from;
        if (!ties_pass && splitter.number == lwi_all_bits(job->kind.size)) {
            break;
        }
        thresholds[count] = splitter.number + !ties_pass;
    }
    return count;
}

/* Replaces each 32-bit word of a batch of numbers with how many thresholds its number reaches. */
LWI_INLINE void count_passed(char *numbers, int size, const uint64_t *thresholds, int count) {
    for (int done = 0; done < BATCH * size; done += VECTORS * LWI_VECTOR_BYTES) {
        lwi_vector vectors[VECTORS];
        memcpy(vectors, numbers + done, sizeof vectors);
        lwi_u32s passed[VECTORS] = {{0}};
        for (int splitter = 0; splitter < count; splitter++) {
            const lwi_vector least = lwi_splat(thresholds[splitter], size);
#pragma GCC unroll 4
            for (int i = 0; i < VECTORS; i++) {
                passed[i] -= size == 4 ? (lwi_u32s)((lwi_u32s)vectors[i] >= (lwi_u32s)least)
                                       : (lwi_u32s)((lwi_u64s)vectors[i] >= (lwi_u64s)least);
            }
        }
        memcpy(numbers + done, passed, sizeof passed);
    }
}

LWI_INLINE void compare_batch(const lwi_address_job *job, int64_t begin, int size, bool floats) {
    union {
        lwi_vector aligned;
        uint32_t narrow[BATCH];
        uint64_t wide[BATCH];
    } numbers;
    const void *keys = job->keys;
    const lwi_key_order order = job->order;
    for (int i = 0; i < BATCH; i++) {
        const uint64_t number = lwi_masked_number_at(keys, begin + i, order, size, floats);
        if (size == 8) {
            numbers.wide[i] = number;
        } else {
            numbers.narrow[i] = (uint32_t)number;
        }
    }
    uint64_t thresholds[MOST_COMPARED];
    const int count = find_thresholds(job, begin, thresholds);
    count_passed((char *)&numbers, size == 8 ? 8 : 4, thresholds, count);
    lwi_address *addresses = job->addresses + begin;
    for (int i = 0; i < BATCH; i++) {
        addresses[i] = (lwi_address)(size == 8 ? numbers.wide[i] : numbers.narrow[i]);
    }
}

static void address_batch(const lwi_address_job *job, int64_t begin, int count) {
    const int size = job->kind.size;
    if (count < BATCH || job->ranks > MOST_COMPARED) {
        uint64_t numbers[BATCH];
        lwi_find_wide_numbers(job->type, job->order, (const char *)job->keys + begin * size, count,
                              numbers);
        for (int i = 0; i < count; i++) {
            job->addresses[begin + i] = lwi_address_of(job, numbers[i], begin);
        }
    } else if (job->type == LW_F64) {
        compare_batch(job, begin, 8, true);
    } else if (job->type == LW_F32) {
        compare_batch(job, begin, 4, true);
    } else if (size == 8) {
        compare_batch(job, begin, 8, false);
    } else if (size == 4) {
        compare_batch(job, begin, 4, false);
    } else {
        compare_batch(job, begin, size == 2 ? 2 : 1, false);
    }
}

static void address_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const lwi_address_job *job = shared;
    const int64_t end = lwi_min(job->count, (task + 1) * KEYS_PER_TASK);
    for (int64_t begin = task * KEYS_PER_TASK; begin < end; begin += BATCH) {
        address_batch(job, begin, (int)lwi_min(BATCH, end - begin));
    }
}

lw_status LWI_CPU(lwi_address_keys)(lw_context *context, const void *untyped) {
    lwi_address_job job = *(const lwi_address_job *)untyped;
    return lwi_parallel(context, lwi_workers(context, job.count, KEYS_PER_TASK),
                        lwi_divide_up(job.count, KEYS_PER_TASK), address_task, &job);
}
