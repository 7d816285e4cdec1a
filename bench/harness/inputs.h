/* Benchmark inputs. Each element is a function of its index alone, so that any number of threads,
 * on either device, make the same array. */
#ifndef BENCH_INPUTS_H
#define BENCH_INPUTS_H

#include "core/types.h"

typedef enum bench_distribution {
    BENCH_UNIFORM,
    BENCH_NORMAL, /* the mean of eight uniform numbers */
    BENCH_SORTED,
    BENCH_REVERSED,
    BENCH_SKEWED, /* a uniform number over a random power of two */
    BENCH_FEW_VALUED,
    BENCH_DISTRIBUTION_COUNT
} bench_distribution;

typedef enum bench_content {
    BENCH_NOTHING,
    BENCH_NUMBERS,     /* integers over their whole range; floats in [0, 1), or (-1, 1) if normal */
    BENCH_FLAGS,       /* bytes, set where the distribution is in the upper half of its range */
    BENCH_HEADS,       /* bytes, one in BENCH_MEAN_SEGMENT set */
    BENCH_OFFSETS,     /* int64, of segments from empty to several times the mean */
    BENCH_INDICES,     /* uint32, drawn from the distribution */
    BENCH_PERMUTATION, /* uint32: ascending, descending or shuffled */
    BENCH_POSITIONS,   /* uint32: 0, 1, 2, ... */
    BENCH_POISON       /* uint32: what an output holds before it is written */
} bench_content;

enum { BENCH_MEAN_SEGMENT = 256, BENCH_FEW_VALUES = 16 };

typedef struct bench_recipe {
    bench_content content;
    bench_distribution distribution;
    lw_type type;
    int bits;       /* that vary in an integer */
    int64_t count;  /* of elements to make */
    int64_t extent; /* of the array that offsets divide */
} bench_recipe;

/* The SplitMix64 generator's output for a counter. */
LWI_SCALAR uint64_t bench_hash(uint64_t counter) {
    uint64_t bits = (counter + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

/* A draw from the distribution, in units of 2^-64. */
LWI_SCALAR uint64_t bench_fraction(const bench_recipe *recipe, int64_t index) {
    const uint64_t random = bench_hash((uint64_t)index ^ ((uint64_t)recipe->content << 56));
    switch (recipe->distribution) {
    case BENCH_NORMAL: {
        uint64_t sum = 0;
        for (uint64_t pair = 0; pair < 4; pair++) {
            const uint64_t draws = bench_hash(random + pair);
            sum += (draws >> 32) + (uint32_t)draws;
        }
        return sum << 29 | random >> 35;
    }
    case BENCH_SORTED:
    case BENCH_REVERSED: {
        const uint64_t step = UINT64_MAX / (uint64_t)recipe->count;
        const uint64_t ascending = (uint64_t)index * step + random % step;
        return recipe->distribution == BENCH_SORTED ? ascending : ~ascending;
    }
    case BENCH_SKEWED:
        return random >> ((bench_hash(random) >> 32) * (uint64_t)recipe->bits >> 32);
    case BENCH_FEW_VALUED:
        return bench_hash(random % BENCH_FEW_VALUES);
    default:
        return random;
    }
}

LWI_SCALAR double bench_real(uint64_t fraction) {
    return (double)(int64_t)(fraction >> 11) * 0x1p-53;
}

LWI_SCALAR lwi_value bench_number(const bench_recipe *recipe, int64_t index) {
    const uint64_t fraction = bench_fraction(recipe, index);
    const double unit = bench_real(fraction);
    const double real = recipe->distribution == BENCH_NORMAL ? 2 * unit - 1 : unit;
    const uint64_t sign = lwi_is_signed_integer(recipe->type) ? (uint64_t)1 << 63 : 0;
    lwi_value number;
    number.u64 = (fraction ^ sign) >> (64 - recipe->bits);
    if (recipe->type == LW_F32) {
        number.f32 = (float)(real * (1 - 0x1p-24)); /* never rounds up to 1 */
    } else if (recipe->type == LW_F64) {
        number.f64 = real;
    }
    return number;
}

/* Each run of 16 segments fills the same room, with lengths that grow as the cube of their place.
 */
LWI_SCALAR int64_t bench_offset(const bench_recipe *recipe, int64_t segment) {
    enum { RUN = 16, ROOM = RUN * BENCH_MEAN_SEGMENT };
    if (segment == 0 || segment == recipe->count - 1) {
        return segment == 0 ? 0 : recipe->extent;
    }
    const double place = ((double)(segment % RUN) + bench_real(bench_hash(segment))) / RUN;
    return segment / RUN * ROOM + (int64_t)(ROOM * place * place * place * place);
}

/* Applies a bijection on the enclosing power of two until the result falls below `count`. */
LWI_SCALAR uint64_t bench_shuffled(uint64_t index, uint64_t count) {
    int bits = 1;
    while (count >> bits != 0) {
        bits++;
    }
    const uint64_t mask = ((uint64_t)1 << bits) - 1;
    do {
        for (int round = 0; round < 3; round++) {
            index = (index * 0x9e3779b97f4a7c15U + 1) & mask;
            index ^= index >> (bits / 2 + 1);
        }
    } while (index >= count);
    return index;
}

/* The element's bits, to be cut to the size of the recipe's type. */
LWI_SCALAR uint64_t bench_element(const bench_recipe *recipe, int64_t index) {
    switch (recipe->content) {
    case BENCH_NUMBERS:
        return bench_number(recipe, index).u64;
    case BENCH_FLAGS:
        return bench_fraction(recipe, index) >> 63;
    case BENCH_HEADS:
        return bench_hash(index) % BENCH_MEAN_SEGMENT == 0;
    case BENCH_OFFSETS:
        return bench_offset(recipe, index);
    case BENCH_INDICES:
        return (bench_fraction(recipe, index) >> 32) * (uint64_t)recipe->count >> 32;
    case BENCH_PERMUTATION:
        if (recipe->distribution == BENCH_SORTED || recipe->distribution == BENCH_REVERSED) {
            return recipe->distribution == BENCH_SORTED ? index : recipe->count - 1 - index;
        }
        return bench_shuffled(index, recipe->count);
    case BENCH_POSITIONS:
        return index;
    default:
        return 0xe5e5e5e5U;
    }
}

LWI_SCALAR void bench_store(void *array, size_t element_size, int64_t index, uint64_t bits) {
    switch (element_size) {
    case 1:
        ((uint8_t *)array)[index] = (uint8_t)bits;
        break;
    case 2:
        ((uint16_t *)array)[index] = (uint16_t)bits;
        break;
    case 4:
        ((uint32_t *)array)[index] = (uint32_t)bits;
        break;
    default:
        ((uint64_t *)array)[index] = bits;
    }
}

#endif
