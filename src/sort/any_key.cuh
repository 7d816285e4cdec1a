/* Keys and values whose types a kernel learns at run time, so that one instantiation serves all
 * keys whose Number is uint32_t and another those whose Number is uint64_t. */
#ifndef LWI_SORT_ANY_KEY_CUH
#define LWI_SORT_ANY_KEY_CUH

#include "core/types.h"
#include "sort/key_number.cuh"
#include "sort/values.cuh"

struct key_format {
    lwi_key_order order;
    int size;
    bool floats;
};

static inline key_format key_format_of(lw_type type, lwi_key_order order) {
    return {order, int(lw_type_size(type)), lwi_is_float(type)};
}

// NOLINTBEGIN(bugprone-branch-clone): the branches differ in their types
/* These three call `body` with a zero of the type that applies. Put whole loops inside. */

/* The unsigned type of `bytes`, or Widest if that is narrower. */
template <typename Widest = uint64_t, typename Body>
LWI_DEVICE void with_unit(int bytes, Body body) {
    if (bytes >= int(sizeof(Widest))) {
        body(Widest());
    } else if (bytes == 4) {
        body(uint32_t());
    } else if (bytes == 2) {
        body(uint16_t());
    } else {
        body(uint8_t());
    }
}

/* The unsigned type of a key's size. */
template <typename Number, typename Body>
LWI_DEVICE void with_key_bits(const key_format &format, Body body) {
    if constexpr (sizeof(Number) == 8) {
        body(uint64_t());
    } else {
        with_unit<Number>(format.size, body);
    }
}

/* The Key to give to number_of. */
template <typename Number, typename Body>
LWI_DEVICE void with_key_kind(const key_format &format, Body body) {
    if (!format.floats) {
        body(Number());
    } else if constexpr (sizeof(Number) == 8) {
        body(double());
    } else {
        body(float());
    }
}

// NOLINTEND(bugprone-branch-clone)

template <typename Number>
LWI_DEVICE Number load_key(const key_format &format, const void *keys, int64_t index) {
    Number bits = 0;
    with_key_bits<Number>(
        format, [&](auto zero) { bits = static_cast<const decltype(zero) *>(keys)[index]; });
    return bits;
}

template <typename Number, int Count>
LWI_DEVICE void to_numbers(const key_format &format, Number (&held)[Count]) {
    with_key_kind<Number>(format, [&](auto zero) {
#pragma unroll
        for (int i = 0; i < Count; i++) {
            held[i] = number_of<decltype(zero)>(held[i], format.order);
        }
    });
}

template <typename Number>
LWI_DEVICE Number to_number(const key_format &format, Number bits) {
    Number held[] = {bits};
    to_numbers(format, held);
    return held[0];
}

/* A key that no other sorts after. */
template <typename Number>
LWI_DEVICE Number last_key(const key_format &format) {
    const auto last = Number(format.floats ? format.order.mask >> 1 : format.order.mask);
    return last ^ Number(format.order.flip);
}

#endif
