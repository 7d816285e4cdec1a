/* The order of keys, as an unsigned number that rises with it. Equal keys give equal numbers. */
#ifndef LWI_KEY_ORDER_H
#define LWI_KEY_ORDER_H

#include "core/base.h"

/* Both fields fit in the key's width. */
typedef struct lwi_key_order {
    /* Integers: the bits to invert. Floats: the sign bit if descending, and otherwise 0. */
    uint64_t flip;
    uint64_t mask; /* the bits that are compared */
} lwi_key_order;

LWI_SCALAR uint64_t lwi_order_integer(uint64_t bits, lwi_key_order order) {
    return (bits ^ order.flip) & order.mask;
}

/* Sign and magnitude become an offset from the middle. So both zeros meet there, and mantissa bits
 * that are zero in every key stay constant whatever the signs. */
LWI_SCALAR uint32_t lwi_order_f32(uint32_t bits, lwi_key_order order) {
    const uint32_t sign = (uint32_t)1 << 31;
    const uint32_t infinity = 0x7f800000;
    const uint32_t magnitude = bits & ~sign;
    const uint32_t number =
        (bits ^ (uint32_t)order.flip) & sign ? sign - magnitude : sign + magnitude;
    return magnitude > infinity ? UINT32_MAX : number;
}

LWI_SCALAR uint64_t lwi_order_f64(uint64_t bits, lwi_key_order order) {
    const uint64_t sign = (uint64_t)1 << 63;
    const uint64_t infinity = 0x7ff0000000000000;
    const uint64_t magnitude = bits & ~sign;
    const uint64_t number = (bits ^ order.flip) & sign ? sign - magnitude : sign + magnitude;
    return magnitude > infinity ? UINT64_MAX : number;
}

#endif
