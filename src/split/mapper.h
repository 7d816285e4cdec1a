/* Which bucket a key belongs to, on every device. */
#ifndef LWI_MAPPER_H
#define LWI_MAPPER_H

#include "core/types.h"
#include "histogram/bins.h"
#include "lanewise/split.h"
#include "sort/key_order.h"

/* CUDPP's mappers, which only a GPU has: a field of a 32-bit key, modulo a period, over a width. */
#define LWI_BY_CYCLE ((lw_mapper_kind)(LW_BY_SPLITTERS + 1))

typedef struct lwi_cycle {
    uint32_t mask; /* of the field, after the mapper's shift */
    uint32_t period;
    uint64_t per_period; /* UINT64_MAX / period */
    uint64_t per_width;
} lwi_cycle;

/* A mapper reads the bits of its source, which is the ids or the keys. */
typedef struct lwi_mapper {
    lw_mapper_kind kind;
    lw_type type;
    const void *source;
    lwi_key_order order; /* ascending, so `flip` is a signed integer's top bit */
    uint32_t buckets;
    uint32_t id_limit;   /* ids: their bits are below this */
    int shift;           /* bits and cycle */
    uint64_t reciprocal; /* modulo: UINT64_MAX / buckets */
    uint32_t bias;       /* modulo: the remainder of the lowest key */
    lwi_bins bins;       /* ranges */
    lwi_cycle cycle;
    const void *splitters;
} lwi_mapper;

/* Barrett's reduction. The quotient may be 1 short, so `excess` is under twice the buckets. */
LWI_SCALAR uint32_t lwi_finish_modulo(const lwi_mapper *mapper, uint32_t excess) {
    const uint32_t buckets = mapper->buckets;
    const uint32_t biased = (excess < buckets ? excess : excess - buckets) + mapper->bias;
    return biased < buckets ? biased : biased - buckets;
}

LWI_SCALAR uint32_t lwi_modulo_32(const lwi_mapper *mapper, uint32_t bits) {
    const uint32_t number = bits ^ (uint32_t)mapper->order.flip;
    const uint32_t reciprocal = (uint32_t)(mapper->reciprocal >> 32);
    const uint32_t quotient = (uint32_t)((uint64_t)number * reciprocal >> 32);
    return lwi_finish_modulo(mapper, number - quotient * mapper->buckets);
}

LWI_SCALAR uint32_t lwi_modulo_64(const lwi_mapper *mapper, uint64_t bits) {
    const uint64_t number = bits ^ mapper->order.flip;
    const uint32_t quotient = (uint32_t)((__uint128_t)number * mapper->reciprocal >> 64);
    return lwi_finish_modulo(mapper, (uint32_t)number - quotient * mapper->buckets);
}

/* The reciprocal is too low by less than adding 1 makes up for, so the quotient is exact. */
LWI_SCALAR uint32_t lwi_quotient(uint32_t number, uint64_t reciprocal) {
    return (uint32_t)((__uint128_t)((uint64_t)number + 1) * reciprocal >> 64);
}

LWI_SCALAR uint32_t lwi_place_in_cycle(const lwi_mapper *mapper, uint32_t bits) {
    const lwi_cycle cycle = mapper->cycle;
    const uint32_t field = bits >> mapper->shift & cycle.mask;
    return lwi_quotient(field - lwi_quotient(field, cycle.per_period) * cycle.period,
                        cycle.per_width);
}

LWI_SCALAR double lwi_key_as_double(const lwi_mapper *mapper, uint64_t bits) {
    const uint64_t sign = mapper->order.flip;
    lwi_value key;
    if (mapper->type == LW_F32) {
        key.u32 = (uint32_t)bits;
        return key.f32;
    }
    key.u64 = (bits ^ sign) - sign;
    return mapper->type == LW_F64 ? key.f64 : sign != 0 ? (double)key.i64 : (double)key.u64;
}

LWI_SCALAR uint32_t lwi_range_of(const lwi_mapper *mapper, uint64_t bits) {
    const double key = lwi_key_as_double(mapper, bits);
    const int32_t bin = key < mapper->bins.lower ? 0 : lwi_find_bin(mapper->bins, key);
    return (uint32_t)(bin < 0 ? mapper->bins.last : bin);
}

#endif
