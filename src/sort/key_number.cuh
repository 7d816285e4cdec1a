/* Keys whose type a kernel knows, as the numbers of key_order.h. */
#ifndef LWI_SORT_KEY_NUMBER_CUH
#define LWI_SORT_KEY_NUMBER_CUH

#include "cuda/warp_scan.cuh"
#include "sort/key_order.h"

/* Key is an unsigned integer, float or double. Kernels move its bits and compare its number. */
template <typename Key>
using key_bits = lwi_word<sizeof(Key)>;
template <typename Key>
using key_number = lwi_word<(sizeof(Key) < 4 ? 4 : sizeof(Key))>;

template <typename Key>
LWI_DEVICE key_number<Key> number_of(key_bits<Key> bits, lwi_key_order order) {
    if constexpr (!lwi_floating<Key>) {
        return key_number<Key>(lwi_order_integer(bits, order));
    } else if constexpr (sizeof(Key) == 4) {
#ifdef __CUDA_ARCH__
        /* The same number in three instructions: the multiply-add turns -0.0 into +0.0, and on a
         * GPU every NaN into 0x7fffffff. */
        const float direction = __uint_as_float(__float_as_uint(1.0F) | uint32_t(order.flip));
        const int plain = __float_as_int(__fmaf_rn(__uint_as_float(bits), direction, 0.0F));
        return uint32_t(abs(plain)) | (~uint32_t(plain) & 0x80000000);
#else
        return lwi_order_f32(bits, order);
#endif
    } else {
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 /* those with fast arithmetic on doubles */
        const double direction = __longlong_as_double(__double_as_longlong(1.0) | order.flip);
        const double canonical = __fma_rn(__longlong_as_double(bits), direction, 0.0);
        const int64_t plain = __double_as_longlong(canonical);
        return isnan(canonical) ? UINT64_MAX
               : plain < 0      ? 0 - uint64_t(plain)
                                : uint64_t(plain) | uint64_t(1) << 63;
#else
        return lwi_order_f64(bits, order);
#endif
    }
}

/* One of the keys that have this number. Only zeros, NaNs and bit ranges have several. */
template <typename Key>
LWI_DEVICE key_number<Key> key_of(key_number<Key> number, lwi_key_order order) {
    using bits = key_number<Key>;
    if constexpr (lwi_floating<Key>) {
        constexpr bits sign = ~(~bits(0) >> 1);
        const bits rising = number < sign ? 0 - number : number - sign;
        return number == sign ? 0 : rising ^ bits(order.flip);
    } else {
        return number ^ bits(order.flip);
    }
}

// NOLINTBEGIN(bugprone-branch-clone): the branches differ in their types
/* Calls `body` with a zero of the Key for integers, or floats, of a size. */
template <typename Body>
static auto with_key_type(size_t size, bool floats, Body body) {
    switch (size) {
    case 1:
        return body(uint8_t());
    case 2:
        return body(uint16_t());
    case 4:
        return floats ? body(float()) : body(uint32_t());
    default:
        return floats ? body(double()) : body(uint64_t());
    }
}
// NOLINTEND(bugprone-branch-clone)

template <typename Number>
LWI_DEVICE Number warp_highest(Number number) {
    if constexpr (sizeof(Number) == 4) {
        return __reduce_max_sync(LWI_ALL_LANES, number);
    } else {
        const uint32_t upper = warp_highest(uint32_t(number >> 32));
        return Number(upper) << 32 | warp_highest(number >> 32 == upper ? uint32_t(number) : 0U);
    }
}

template <typename Number>
LWI_DEVICE Number warp_lowest(Number number) {
    return ~warp_highest(~number);
}

#endif
