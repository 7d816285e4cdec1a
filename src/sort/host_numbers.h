/* Reading keys of any type as the numbers of key_order.h, in loops that the compiler vectorises. */
#ifndef LWI_SORT_HOST_NUMBERS_H
#define LWI_SORT_HOST_NUMBERS_H

#include "cpu/simd.h"
#include "merge/keys.h"

/* Unlike lwi_number_at, this takes a bit range, and keeps narrow keys in 32 bits. */
LWI_INLINE uint64_t lwi_masked_number_at(const void *keys, int64_t index, lwi_key_order order,
                                         size_t size, bool floats) {
    const uint64_t bits = lwi_bits_at(keys, (int)size, index);
    if (size == 8) {
        return floats ? lwi_order_f64(bits, order) : lwi_order_integer(bits, order);
    }
    return floats ? lwi_order_f32((uint32_t)bits, order)
                  : ((uint32_t)bits ^ (uint32_t)order.flip) & (uint32_t)order.mask;
}

LWI_INLINE void lwi_find_numbers_as(lwi_key_order order, const void *keys, int count,
                                    uint64_t *restrict numbers, size_t size, bool floats) {
    for (int i = 0; i < count; i++) {
        numbers[i] = lwi_masked_number_at(keys, i, order, size, floats);
    }
}

static inline void lwi_find_wide_numbers(lw_type type, lwi_key_order order, const void *keys,
                                         int count, uint64_t *numbers) {
    if (type == LW_F32) {
        lwi_find_numbers_as(order, keys, count, numbers, 4, true);
    } else if (type == LW_F64) {
        lwi_find_numbers_as(order, keys, count, numbers, 8, true);
    } else if (lw_type_size(type) == 4) {
        lwi_find_numbers_as(order, keys, count, numbers, 4, false);
    } else {
        lwi_find_numbers_as(order, keys, count, numbers, lw_type_size(type), false);
    }
}

#endif
