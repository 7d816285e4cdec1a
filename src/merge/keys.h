/* Keys and indices whose type is a parameter, for both devices. With a constant kind, these fold to
 * the typed code. */
#ifndef LWI_MERGE_KEYS_H
#define LWI_MERGE_KEYS_H

#include "core/types.h"
#include "sort/key_order.h"

/* All that comparing needs beside the order, which holds the sign and the direction. */
typedef struct lwi_key_kind {
    int size;
    bool floating;
} lwi_key_kind;

static inline lwi_key_kind lwi_kind_of(lw_type type) {
    const lwi_key_kind kind = {(int)lw_type_size(type), lwi_is_float(type)};
    return kind;
}

LWI_SCALAR uint64_t lwi_all_bits(int size) {
    return UINT64_MAX >> (64 - 8 * size);
}

static inline lwi_key_order lwi_order_of(lw_type type, bool descending) {
    const uint64_t all = lwi_all_bits((int)lw_type_size(type));
    const uint64_t sign = all ^ (all >> 1);
    const uint64_t reversal = lwi_is_float(type) ? sign : all;
    const lwi_key_order order = {
        (lwi_is_signed_integer(type) ? sign : 0) ^ (descending ? reversal : 0), all};
    return order;
}

LWI_SCALAR uint64_t lwi_bits_at(const void *array, int size, int64_t index) {
    return size == 8   ? ((const uint64_t *)array)[index]
           : size == 4 ? ((const uint32_t *)array)[index]
           : size == 2 ? ((const uint16_t *)array)[index]
                       : ((const uint8_t *)array)[index];
}

LWI_SCALAR void lwi_set_bits(void *array, int size, int64_t index, uint64_t bits) {
    if (size == 8) {
        ((uint64_t *)array)[index] = bits;
    } else if (size == 4) {
        ((uint32_t *)array)[index] = (uint32_t)bits;
    } else if (size == 2) {
        ((uint16_t *)array)[index] = (uint16_t)bits;
    } else {
        ((uint8_t *)array)[index] = (uint8_t)bits;
    }
}

LWI_SCALAR uint64_t lwi_key_number(uint64_t bits, lwi_key_kind kind, lwi_key_order order) {
    if (!kind.floating) {
        return bits ^ order.flip;
    }
    return kind.size == 4 ? lwi_order_f32((uint32_t)bits, order) : lwi_order_f64(bits, order);
}

LWI_SCALAR uint64_t lwi_number_at(const void *keys, int64_t index, lwi_key_kind kind,
                                  lwi_key_order order) {
    return lwi_key_number(lwi_bits_at(keys, kind.size, index), kind, order);
}

/* The first place from `low` up to `high` whose key's number is above `number`, or with
 * `past_equals` false, not below it. */
LWI_SCALAR int64_t lwi_bisect(const void *keys, int64_t low, int64_t high, uint64_t number,
                              bool past_equals, lwi_key_kind kind, lwi_key_order order) {
    while (low < high) {
        const int64_t middle = (int64_t)((uint64_t)(low + high) / 2);
        const uint64_t found = lwi_number_at(keys, middle, kind, order);
        const bool passes = past_equals ? found <= number : found < number;
        low = passes ? middle + 1 : low;
        high = passes ? high : middle;
    }
    return low;
}

#endif
