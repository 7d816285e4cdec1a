/* The vector loops of the CPU sort. The rest of it is scalar, and compiled once.
 *
 * A key's number is its place in the order, as key_order.h defines it. */
#ifndef LWI_SORT_HOST_KERNELS_H
#define LWI_SORT_HOST_KERNELS_H

#include "core/types.h"
#include "sort/key_order.h"

typedef struct lwi_key_survey {
    uint64_t low;
    uint64_t high; /* for these two, a NaN counts as zero */
    uint64_t gap;  /* floats: every magnitude is zero or above this */
    bool nan;
    bool negative_zero;
    bool sampled; /* so other keys may be anything */
} lwi_key_survey;

/* A key's cell is (number - low) >> shift, or the logarithm of that, or for floats it may be
 * (value - origin) * slope. It never falls as keys rise. */
typedef struct lwi_key_scale {
    lwi_key_order order;
    uint64_t gap; /* floats: first taken off every magnitude; low and high allow for it */
    uint64_t low;
    uint64_t high;
    bool clamps; /* numbers may lie outside low to high */
    bool logarithmic;
    int shift;
    int position_bits;
    double origin;
    double slope; /* 0 unless cells go by value */
    uint32_t last_cell;
    uint32_t multiplier; /* buckets a cell, with fraction_bits after the point */
    int fraction_bits;
} lwi_key_scale;

static inline uint64_t lwi_infinity_bits(size_t size) {
    return size == 4 ? 0x7f800000 : 0x7ff0000000000000;
}

enum { LWI_LOGARITHM_INPUT_BITS = 52, LWI_LOGARITHM_BITS = 18 };

/* 4,096 times the binary logarithm of offset + 1, straight between powers of two. It is read from
 * the bits of a double, and no step rounds. */
static inline uint32_t lwi_logarithmic_cell(uint64_t offset) {
    const lwi_value base = {.f64 = 0x1p52};
    const lwi_value one = {.f64 = 1};
    lwi_value value = {.u64 = base.u64 | offset};
    value.f64 -= base.f64 - 1;
    return (uint32_t)((value.u64 - one.u64) >> 40);
}

enum { LWI_COPIES_AT_ONCE = 4 };

/* The loops for one kind of key. */
typedef struct lwi_key_kernels {
    /* Ranks compare as the keys do. */
    void (*ranks)(const void *keys, int count, lwi_key_order order, int64_t *ranks);
    lwi_key_survey (*survey)(const void *keys, int64_t count, lwi_key_order order);
    /* marks[i] says whether key i + 1 sorts before key i, for i below `count`. */
    void (*mark_descents)(const void *keys, int count, lwi_key_order order, uint8_t *marks);
    /* Word i is the cell of key i, followed by the scale's position_bits of i. */
    void (*find_cells)(const void *keys, int count, const lwi_key_scale *scale, uint32_t *words);
    /* A scale that goes by value needs this loop, and a float's. */
    void (*find_buckets)(const void *keys, int count, const lwi_key_scale *scale,
                         uint32_t *buckets);
    /* Writes the keys whose numbers are low + words[i]. */
    void (*restore)(const uint32_t *words, int count, uint64_t low, lwi_key_order order,
                    void *keys);
    /* For keys of 2 bytes or more and words of the same size: word i is the number of key i less
     * `low`. For those of 2 or 8 bytes, the way back. */
    void (*find_own_words)(const void *keys, int count, uint64_t low, lwi_key_order order,
                           void *words);
    void (*restore_own)(const void *words, int count, uint64_t low, lwi_key_order order,
                        void *keys);
    /* Moves the keys whose numbers are below `pivot` to the front, in any order, and counts them.
     * Takes no bit range or NaN, and a pivot above 0. NULL where vectors cannot do that well. */
    int64_t (*partition)(void *keys, int64_t count, lwi_key_order order, uint64_t pivot);
    /* For floats. The NaNs keep their order, and the others, which it counts, do not. */
    int64_t (*move_nans_last)(void *keys, int64_t count);
    /* Counts the copies of each wanted key among a batch, and says whether those are all its keys,
     * which for part of a vector they are not. `wanted` is read in groups of LWI_COPIES_AT_ONCE.
     * Only for integers of two bytes or more. */
    bool (*count_copies)(const void *keys, int count, const uint64_t *wanted, int wanted_count,
                         uint32_t *copies);
} lwi_key_kernels;

typedef struct lwi_sort_kernels {
    const lwi_key_kernels *integers[sizeof(uint64_t) + 1]; /* by size */
    const lwi_key_kernels *floats[sizeof(uint64_t) + 1];
    size_t vector_bytes;
    /* Gives each of a few ranks its place in their stable order. Writes whole vectors. */
    void (*find_places)(const int64_t *ranks, int count, int64_t *places);
    /* See host_network.h. */
    void (*sort_words)(uint32_t *words, int count, uint32_t *sorted);
    void (*sort_narrow_words)(int16_t *words, int count, int16_t *sorted);
    void (*sort_wide_words)(uint64_t *words, int count, uint64_t *sorted);
    void (*sort_nearby)(const void *keys, int64_t count, size_t size, lwi_key_order order,
                        bool floats, void *sorted);
    int (*place_cells)(uint32_t *counts, int cells, uint32_t *large, int most_large);
} lwi_sort_kernels;

#endif
