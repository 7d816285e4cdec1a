/* Counter-based random numbers: Philox 4x32-10. There is no state to keep or to set up.
 *
 * Each seed and step has its own sequence. Its words 4k to 4k + 3 are lw_philox of the counter
 * (k, step) and the key `seed`, low words first. A 32-bit number takes one word and a 64-bit number
 * two. With `width` numbers for each particle, particle p has those from p * width on, however the
 * particles are divided among calls.
 *
 * Bits and uniform numbers are identical on every device, instruction set and thread count. Normal
 * numbers are identical on every CPU; a GPU's differ from those by under 1e-5 (floats) or 1e-13. */
#ifndef LANEWISE_RANDOM_H
#define LANEWISE_RANDOM_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum lw_distribution {
    LW_RANDOM_BITS,    /* for 32 and 64-bit integer types */
    LW_RANDOM_UNIFORM, /* in [0, 1): the top 24 bits for a float, or 52 for a double */
    LW_RANDOM_NORMAL   /* mean 0 and variance 1, by Box and Muller's method */
} lw_distribution;

typedef struct lw_random_options {
    size_t size;
    int64_t first; /* the first particle's number; default 0 */
    /* NULL, or an array with each particle's number, to which `first` is added. Positions in the
     * sequence wrap around at 2^64. */
    const int64_t *ids;
} lw_random_options;

LW_API void lw_random_options_init(lw_random_options *options);

/* Writes `width` numbers for each of `count` particles. */
LW_API lw_status lw_random(lw_context *context, lw_distribution distribution, lw_type type,
                           uint64_t seed, uint64_t step, int64_t count, int64_t width, void *output,
                           const lw_random_options *options);

/* The generator itself, on the host. `words` may be `counter`. */
LW_API lw_status lw_philox(const uint32_t counter[4], const uint32_t key[2], uint32_t words[4]);

#ifdef __cplusplus
}
#endif
#endif
