/* The operators of reduce and scan, for kernels.
 *
 * Kernels exist for LW_SUM, LW_PRODUCT and LW_MIN only, and for integers' minima only unsigned. A
 * maximum or a signed minimum inverts the bits of lwi_order_flip in each element on the way in, and
 * in each result on the way out. */
#ifndef LWI_OPERATORS_CUH
#define LWI_OPERATORS_CUH

#include "cuda/packet.cuh"
#include "cuda/ptx.cuh"

#include <math.h>

template <typename T>
constexpr bool lwi_floating = T(0.5) != T(0);

static inline uint64_t lwi_order_flip(lw_op op, lw_type type) {
    const uint64_t sign = uint64_t(1) << (8 * lw_type_size(type) - 1);
    if (lwi_is_float(type)) {
        return op == LW_MAX ? sign : 0;
    }
    return (lwi_is_signed_integer(type) ? sign : 0) ^ (op == LW_MAX ? sign | (sign - 1) : 0);
}

template <typename T>
LWI_DEVICE T lwi_flip(T value, uint64_t flip) {
    using word = lwi_word<sizeof(T)>;
    return lwi_bit_cast<T>(word(lwi_bit_cast<word>(value) ^ word(flip)));
}

/* T is float, double, uint32_t or uint64_t. */
template <lw_op Op, typename T>
LWI_DEVICE T lwi_combine(T a, T b) {
    static_assert(Op != LW_MAX && sizeof(T) >= 4);
    if constexpr (Op == LW_SUM) {
        return a + b;
    } else if constexpr (Op == LW_PRODUCT) {
        return a * b;
    } else if constexpr (lwi_floating<T>) {
        return lwi_float_min(a, b);
    } else {
        return b < a ? b : a;
    }
}

template <lw_op Op, typename T>
LWI_DEVICE T lwi_neutral() {
    if constexpr (Op != LW_MIN) {
        return T(Op == LW_PRODUCT ? 1 : 0);
    } else if constexpr (lwi_floating<T>) {
        return T(INFINITY);
    } else {
        return ~T(0);
    }
}

/* Calls `work` with a zero of the type that kernels use for elements: unsigned for any integer. */
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <typename Work>
static __host__ __device__ __forceinline__ auto lwi_with_element(lw_type type, const Work &work) {
    switch (type) {
    case LW_I8:
    case LW_U8:
        return work(uint8_t{});
    case LW_I16:
    case LW_U16:
        return work(uint16_t{});
    case LW_I32:
    case LW_U32:
        return work(uint32_t{});
    case LW_I64:
    case LW_U64:
        return work(uint64_t{});
    case LW_F32:
        return work(float{});
    default:
        return work(double{});
    }
}

#endif
