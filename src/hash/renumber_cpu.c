#include "hash/renumber.h"

#include "cpu/pool.h"
#include "cpu/simd.h"

enum { ITEMS_PER_TASK = 16 * LWI_MARKS_PER_STRETCH, ITEMS_PER_THREAD = 1 << 15 };

/* A bit for each of the next `count` values, up to a word of them, that is its own place's. */
LWI_INLINE uint32_t firsts_at(const lwi_renumber_job *job, int64_t place, int64_t count, int size) {
    const int lanes = LWI_VECTOR_BYTES / size;
    const uint64_t expected = job->first + (uint64_t)place;
    uint64_t bits = 0;
    if (count < LWI_MARKS_PER_WORD) {
        for (int i = 0; i < count; i++) {
            bits |= (uint64_t)(lwi_word_at(job->values, place + i, size) == expected + i) << i;
        }
        return (uint32_t)bits;
    }
    lwi_vector steps;
    for (int lane = 0; lane < lanes; lane++) {
        memcpy((char *)&steps + lane * size, &(uint64_t){(uint64_t)lane}, (size_t)size);
    }
    for (int at = 0; at < LWI_MARKS_PER_WORD; at += lanes) {
        /* Narrow ids are below 2^31, so no sum carries into the next lane. */
        const lwi_vector own = steps + lwi_splat(expected + (uint64_t)at, size);
        const lwi_vector values = lwi_load((const char *)job->values + (place + at) * size);
        bits |= lwi_equal_bits(values, own, size == 4 ? LW_I32 : LW_I64) << at;
    }
    return (uint32_t)bits;
}

LWI_INLINE void mark(const lwi_renumber_job *job, int64_t begin, int64_t end, int size) {
    for (; begin < end; begin += LWI_MARKS_PER_STRETCH) {
        uint32_t before = 0;
        for (int64_t place = begin; place < lwi_min(begin + LWI_MARKS_PER_STRETCH, end);
             place += LWI_MARKS_PER_WORD) {
            const uint32_t bits = firsts_at(job, place, end - place, size);
            job->marks[place / LWI_MARKS_PER_WORD] = (lwi_marks){bits, before};
            before += (uint32_t)__builtin_popcount(bits);
        }
        job->stretches[begin / LWI_MARKS_PER_STRETCH] = before;
    }
}

LWI_INLINE void number_batch(const lwi_renumber_job *job, int64_t begin, int64_t end, int size) {
    const int key_size = job->table.key_size;
    int64_t listed = job->stretches[begin / LWI_MARKS_PER_STRETCH];
    for (int64_t first = begin; first < end; first += LWI_MARKS_PER_WORD) {
        const uint32_t firsts = job->marks[first / LWI_MARKS_PER_WORD].bits;
        const uint32_t all = (uint32_t)lwi_low_bits(lwi_min(end - first, LWI_MARKS_PER_WORD));
        for (uint32_t bits = firsts; bits != 0; bits &= bits - 1, listed++) {
            const int64_t place = first + __builtin_ctz(bits);
            lwi_set_word(job->new_keys, listed, key_size, lwi_word_at(job->keys, place, key_size));
            lwi_set_word(job->values, place, size, job->first + (uint64_t)listed);
        }
        for (uint32_t bits = all & ~firsts; bits != 0; bits &= bits - 1) {
            const int64_t place = first + __builtin_ctz(bits);
            lwi_set_word(job->values, place, size,
                         lwi_dense_id(job, lwi_word_at(job->values, place, size)));
        }
    }
}

LWI_INLINE void number_table(const lwi_renumber_job *job, int64_t begin, int64_t end, int size) {
    const int slots = LWI_CODE_BYTES / job->table.key_size;
    const size_t bytes = lwi_bucket_bytes(job->table.key_size, size);
    for (int64_t bucket = begin; bucket < end; bucket++) {
        char *values = job->table.memory + (size_t)bucket * bytes + LWI_CODE_BYTES;
        lwi_prefetch(values, 16 * bytes);
        for (int slot = 0; slot < slots; slot += 4) {
#pragma GCC unroll 4
            for (int i = slot; i < slot + 4; i++) {
                lwi_set_word(values, i, size, lwi_dense_id(job, lwi_word_at(values, i, size)));
            }
        }
    }
}

static int64_t items_of(const lwi_renumber_job *job) {
    return job->step == LWI_NUMBER_TABLE ? (int64_t)job->table.buckets + 1 : job->count;
}

LWI_INLINE void renumber_sized(const lwi_renumber_job *job, int64_t task, int size) {
    const int64_t begin = task * ITEMS_PER_TASK;
    const int64_t end = lwi_min(begin + ITEMS_PER_TASK, items_of(job));
    if (job->step == LWI_MARK) {
        mark(job, begin, end, size);
    } else if (job->step == LWI_NUMBER_BATCH) {
        number_batch(job, begin, end, size);
    } else {
        number_table(job, begin, end, size);
    }
}

static void renumber(void *shared, int64_t task, int worker) {
    (void)worker;
    const lwi_renumber_job job = *(const lwi_renumber_job *)shared; /* which no store can change */
    if (job.table.value_size == 4) {
        renumber_sized(&job, task, 4);
    } else {
        renumber_sized(&job, task, 8);
    }
}

lw_status LWI_CPU(lwi_renumber)(lw_context *context, const void *untyped) {
    lwi_renumber_job job = *(const lwi_renumber_job *)untyped;
    const int64_t per_thread = job.step == LWI_NUMBER_TABLE ? ITEMS_PER_TASK : ITEMS_PER_THREAD;
    return lwi_parallel(context, lwi_workers(context, items_of(&job), per_thread),
                        lwi_divide_up(items_of(&job), ITEMS_PER_TASK), renumber, &job);
}
