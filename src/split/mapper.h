/* Which bucket a key belongs to, on every device. */
#ifndef LWI_MAPPER_H
#define LWI_MAPPER_H

#include "core/types.h"
#include "histogram/bins.h"
#include "lanewise/split.h"
#include "sort/key_order.h"

/* A mapper reads the bits of its source, which is the ids or the keys. */
typedef struct lwi_mapper {
    lw_mapper_kind kind;
    lw_type type;
    const void *source;
    lwi_key_order order; /* ascending, so `flip` is a signed integer's top bit */
    uint32_t buckets;
    uint32_t id_limit;   /* ids: their bits are below this */
    int shift;           /* bits */
    uint64_t reciprocal; /* modulo: UINT64_MAX / buckets */
    uint32_t bias;       /* modulo: the remainder of the lowest key */
    lwi_bins bins;       /* ranges */
    const void *splitters;
} lwi_mapper;

/* Barrett's reduction. An estimated quotient is at most 1 short, so `excess` is under two buckets.
 */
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
