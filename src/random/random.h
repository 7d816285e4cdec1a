/* The job of lw_random, and the generator. */
#ifndef LWI_RANDOM_H
#define LWI_RANDOM_H

#include "core/call.h"
#include "lanewise/random.h"

LWI_BEGIN_C

enum { LWI_PHILOX_ROUNDS = 10, LWI_PHILOX_BYTES = 16 };

#define LWI_PHILOX_MULTIPLIER_0 0xD2511F53U
#define LWI_PHILOX_MULTIPLIER_1 0xCD9E8D57U

typedef struct lwi_philox_keys {
    uint32_t round[LWI_PHILOX_ROUNDS][2];
} lwi_philox_keys;

typedef struct lwi_philox_block {
    uint32_t words[4];
} lwi_philox_block;

typedef struct lwi_random_job {
    lw_distribution distribution;
    int element_size;
    lwi_philox_keys keys;
    uint64_t step;
    uint64_t first;
    const int64_t *ids;
    int64_t count;
    int64_t width;
    void *output;
} lwi_random_job;

/* Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011). */
LWI_SCALAR lwi_philox_block lwi_philox(const lwi_philox_keys *keys, uint64_t low, uint64_t high) {
    lwi_philox_block block = {
        {(uint32_t)low, (uint32_t)(low >> 32), (uint32_t)high, (uint32_t)(high >> 32)}};
    for (int round = 0; round < LWI_PHILOX_ROUNDS; round++) {
        const uint64_t product_0 = (uint64_t)block.words[0] * LWI_PHILOX_MULTIPLIER_0;
        const uint64_t product_1 = (uint64_t)block.words[2] * LWI_PHILOX_MULTIPLIER_1;
        block.words[0] = (uint32_t)(product_1 >> 32) ^ block.words[1] ^ keys->round[round][0];
        block.words[1] = (uint32_t)product_1;
        block.words[2] = (uint32_t)(product_0 >> 32) ^ block.words[3] ^ keys->round[round][1];
        block.words[3] = (uint32_t)product_0;
    }
    return block;
}

/* The position in the sequence of the first number in a row of the output. */
LWI_SCALAR uint64_t lwi_random_position(const lwi_random_job *job, int64_t row) {
    return (job->first + (uint64_t)(job->ids != NULL ? job->ids[row] : row)) * (uint64_t)job->width;
}

/* The counter's low half for the block that holds a position. */
LWI_SCALAR uint64_t lwi_random_counter(uint64_t position, int element_size) {
    return position >> (element_size == 4 ? 2 : 1);
}

LWI_DECLARE_BACKENDS(lwi_random);

LWI_END_C
#endif
