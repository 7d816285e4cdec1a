/* Random numbers on the CPU, a batch of Philox blocks at a time in the first-level cache. */
#include "cpu/pool.h"
#include "cpu/simd_multiply.h"
#include "cpu/simd_shuffle.h"
#include "random/distributions.h"
#include "random/random.h"

enum {
    LANES = LWI_VECTOR_BYTES / 8,
    CHAINS =
        LWI_VECTOR_BYTES == 64 ? 4 : 3, /* vectors in flight, to cover the multiplier's delay */
    BATCH_BLOCKS = 192,                 /* a multiple of LANES * CHAINS */
    TASK_ELEMENTS = 12 << 10,
    ELEMENTS_PER_THREAD = 32 << 10
};

typedef union batch {
    _Alignas(LWI_CACHE_LINE) char bytes[BATCH_BLOCKS * LWI_PHILOX_BYTES];
    uint32_t u32[BATCH_BLOCKS * 4];
    uint64_t u64[BATCH_BLOCKS * 2];
    float f32[BATCH_BLOCKS * 4];
    double f64[BATCH_BLOCKS * 2];
} batch;

/* A block in each lane, with each word in the low half of 64 bits and anything in the high half. */
typedef struct blocks {
    lwi_u64s words[4];
} blocks;

LWI_INLINE blocks philox_round(blocks in, const uint32_t *key) {
    const lwi_u64s zeros = {0};
    const lwi_u64s product_0 = lwi_multiply_halves(in.words[0], zeros + LWI_PHILOX_MULTIPLIER_0);
    const lwi_u64s product_1 = lwi_multiply_halves(in.words[2], zeros + LWI_PHILOX_MULTIPLIER_1);
    return (blocks){{product_1 >> 32 ^ in.words[1] ^ (lwi_u64s)lwi_splat(key[0], 4), product_1,
                     product_0 >> 32 ^ in.words[3] ^ (lwi_u64s)lwi_splat(key[1], 4), product_0}};
}

LWI_INLINE void store_blocks(uint64_t *target, blocks in) {
    const lwi_u64s lanes = (lwi_u64s)lwi_lane_numbers(8);
    const lwi_vector in_turns = (lwi_vector)(lanes / 2 + lanes % 2 * LANES);
    const lwi_vector low = (lwi_vector)((in.words[0] & UINT32_MAX) | in.words[1] << 32);
    const lwi_vector high = (lwi_vector)((in.words[2] & UINT32_MAX) | in.words[3] << 32);
    lwi_store(target, lwi_shuffle(low, high, in_turns, 8));
    lwi_store(target + LANES, lwi_shuffle(low, high, in_turns + LANES / 2, 8));
}

static void make_bits(const lwi_random_job *job, const uint64_t *counters, int64_t count,
                      batch *bits) {
    const lwi_u64s step = (lwi_u64s)lwi_splat(job->step, 8);
    for (int64_t first = 0; first < count; first += (int64_t)LANES * CHAINS) {
        blocks chains[CHAINS];
        for (int64_t chain = 0; chain < CHAINS; chain++) {
            const lwi_u64s counter = (lwi_u64s)lwi_load(counters + first + chain * LANES);
            chains[chain] = (blocks){{counter, counter >> 32, step, step >> 32}};
        }
#pragma GCC unroll 10
        for (int round = 0; round < LWI_PHILOX_ROUNDS; round++) {
#pragma GCC unroll 4
            for (int chain = 0; chain < CHAINS; chain++) {
                chains[chain] = philox_round(chains[chain], job->keys.round[round]);
            }
        }
#pragma GCC unroll 4
        for (int64_t chain = 0; chain < CHAINS; chain++) {
            store_blocks(bits->u64 + 2 * (first + chain * LANES), chains[chain]);
        }
    }
}

static void distribute(const lwi_random_job *job, const batch *restrict bits, int64_t count,
                       void *restrict numbers) {
    float *floats = numbers;
    double *doubles = numbers;
    const bool normal = job->distribution == LW_RANDOM_NORMAL;
    if (job->distribution == LW_RANDOM_BITS) {
        memcpy(numbers, bits, (size_t)count * LWI_PHILOX_BYTES);
    } else if (job->element_size == 4 && normal) {
        for (int64_t i = 0; i < 2 * count; i++) {
            lwi_normals_f32(bits->u32[2 * i], bits->u32[2 * i + 1], &floats[2 * i]);
        }
    } else if (job->element_size == 4) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < 4 * count; i++) {
            floats[i] = lwi_uniform_f32(bits->u32[i]);
        }
    } else if (normal) {
        for (int64_t i = 0; i < count; i++) {
            lwi_normals_f64(bits->u64[2 * i], bits->u64[2 * i + 1], &doubles[2 * i]);
        }
    } else {
#pragma GCC unroll 4
        for (int64_t i = 0; i < 2 * count; i++) {
            doubles[i] = lwi_uniform_f64(bits->u64[i]);
        }
    }
}

/* The blocks that the next stretch of output needs, and the pieces of them that it takes. */
typedef struct order {
    uint64_t counters[BATCH_BLOCKS];
    struct {
        int offset;
        int bytes;
    } pieces[BATCH_BLOCKS];
    int64_t block_count;
    int piece_count;
} order;

/* Orders as much of the output from `next` to `end` as fits, and returns where that stops. */
static int64_t take_order(const lwi_random_job *job, int64_t next, int64_t end, order *taken) {
    const int size = job->element_size;
    const int per_block = LWI_PHILOX_BYTES / size;
    const uint64_t wrap = lwi_random_counter(UINT64_MAX, size);
    const int64_t run = job->ids != NULL ? job->width : end;
    int64_t column = next % run;
    taken->block_count = 0;
    taken->piece_count = 0;
    for (int64_t row = next / run; next < end && taken->block_count < BATCH_BLOCKS; row++) {
        const uint64_t position = lwi_random_position(job, row) + (uint64_t)column;
        const int64_t skipped = (int64_t)(position & (uint64_t)(per_block - 1));
        const int64_t room = (BATCH_BLOCKS - taken->block_count) * per_block - skipped;
        const int64_t length = lwi_min(lwi_min(run - column, end - next), room);
        const int64_t needed = lwi_divide_up((skipped + length) * size, LWI_PHILOX_BYTES);
        uint64_t *counters = taken->counters + taken->block_count;
        for (int64_t i = 0; i < needed; i++) {
            counters[i] = (lwi_random_counter(position, size) + (uint64_t)i) & wrap;
        }
        taken->pieces[taken->piece_count].offset =
            (int)(taken->block_count * LWI_PHILOX_BYTES + skipped * size);
        taken->pieces[taken->piece_count++].bytes = (int)(length * size);
        taken->block_count += needed;
        next += length;
        column = 0;
    }
    return next;
}

static void generate(void *shared, int64_t task, int worker) {
    (void)worker;
    const lwi_random_job *job = shared;
    const int64_t end = lwi_min(job->count * job->width, (task + 1) * TASK_ELEMENTS);
    int64_t next = task * TASK_ELEMENTS;
    char *output = (char *)job->output + next * job->element_size;
    order taken = {0};
    batch bits = {0};
    batch numbers;
    while (next < end) {
        const int64_t begin = next;
        next = take_order(job, begin, end, &taken);
        make_bits(job, taken.counters, taken.block_count, &bits);
        const int64_t bytes = (next - begin) * job->element_size;
        if (bytes == taken.block_count * LWI_PHILOX_BYTES) {
            distribute(job, &bits, taken.block_count, output);
            output += bytes;
            continue;
        }
        distribute(job, &bits, taken.block_count, &numbers);
        for (int i = 0; i < taken.piece_count; i++) {
            memcpy(output, numbers.bytes + taken.pieces[i].offset, (size_t)taken.pieces[i].bytes);
            output += taken.pieces[i].bytes;
        }
    }
}

lw_status LWI_CPU(lwi_random)(lw_context *context, const void *untyped) {
    const lwi_random_job *job = untyped;
    const int64_t elements = job->count * job->width;
    return lwi_parallel(context, lwi_workers(context, elements, ELEMENTS_PER_THREAD),
                        lwi_divide_up(elements, TASK_ELEMENTS), generate, (void *)job);
}
