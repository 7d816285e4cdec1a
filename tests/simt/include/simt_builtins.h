/* CUDA's built-in types and functions for the host compiler. Only one fibre runs at a time, and
 * only collectives and simt_yield switch fibres, so atomics are plain and fences are empty.
 * __shared__ is left undefined: a kernel's shared memory is its second parameter. */
#ifndef SIMT_BUILTINS_H
#define SIMT_BUILTINS_H

#include "simt.h"

#define __host__
#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#ifndef __clang__
#define __builtin_assume(condition) ((condition) ? (void)0 : __builtin_trap())
#endif

constexpr int warpSize = 32;

template <typename T>
struct alignas(2 * sizeof(T)) simt_vector2 {
    T x, y;
};
template <typename T>
struct alignas(4 * sizeof(T)) simt_vector4 {
    T x, y, z, w;
};
using int2 = simt_vector2<int>;
using int4 = simt_vector4<int>;
using uint2 = simt_vector2<unsigned>;
using uint4 = simt_vector4<unsigned>;
using float2 = simt_vector2<float>;
using float4 = simt_vector4<float>;
using double2 = simt_vector2<double>;
using ulonglong2 = simt_vector2<unsigned long long>;

inline uint2 make_uint2(unsigned x, unsigned y) {
    return {x, y};
}
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) {
    return {x, y, z, w};
}

/* Keeps a parameter out of type deduction, so that it converts as with CUDA's overloads. */
template <typename T>
struct simt_identity {
    using type = T;
};
template <typename T>
using simt_same = typename simt_identity<T>::type;

template <typename To, typename From>
inline To simt_bits(From from) {
    To to{};
    __builtin_memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

/* Barriers and fences */

inline void __syncthreads(int line = __builtin_LINE()) {
    simt_barrier(0, line);
}
inline int __syncthreads_count(int predicate, int line = __builtin_LINE()) {
    return simt_barrier(predicate, line);
}
inline int __syncthreads_or(int predicate, int line = __builtin_LINE()) {
    return int(simt_barrier(predicate, line) != 0);
}
inline int __syncthreads_and(int predicate, int line = __builtin_LINE()) {
    return int(simt_barrier(int(predicate == 0), line) == 0);
}
inline void __syncwarp(unsigned mask = ~0U) {
    simt_warp_collective(SIMT_SYNC, mask, 0, 0);
}
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}
inline void __nanosleep(unsigned /*nanoseconds*/) {
    simt_yield();
}

/* Warp collectives. As in CUDA, values narrower than int are promoted. */

template <typename T>
inline auto simt_shuffle(unsigned mask, T value, unsigned source) {
    using promoted = decltype(+value);
    return simt_bits<promoted>(
        simt_warp_collective(SIMT_SHUFFLE, mask, simt_bits<int64_t>(+value), source % warpSize));
}

template <typename T>
inline auto __shfl_sync(unsigned mask, T value, int source, unsigned width = warpSize) {
    return simt_shuffle(mask, value, (threadIdx.x & ~(width - 1)) | (source & (width - 1)));
}

template <typename T>
inline auto __shfl_up_sync(unsigned mask, T value, unsigned delta, unsigned width = warpSize) {
    const unsigned self = threadIdx.x;
    delta %= warpSize;
    return simt_shuffle(mask, value, self % width >= delta ? self - delta : self);
}

template <typename T>
inline auto __shfl_down_sync(unsigned mask, T value, unsigned delta, unsigned width = warpSize) {
    const unsigned self = threadIdx.x;
    delta %= warpSize;
    return simt_shuffle(mask, value, self % width + delta < width ? self + delta : self);
}

template <typename T>
inline auto __shfl_xor_sync(unsigned mask, T value, unsigned bits, unsigned width = warpSize) {
    const unsigned self = threadIdx.x;
    const unsigned other = self ^ (bits % warpSize);
    return simt_shuffle(mask, value, other <= (self | (width - 1)) ? other : self);
}

inline unsigned __ballot_sync(unsigned mask, int predicate) {
    return unsigned(simt_warp_collective(SIMT_BALLOT, mask, predicate, 0));
}
inline int __any_sync(unsigned mask, int predicate) {
    return int(__ballot_sync(mask, predicate) != 0);
}
inline int __all_sync(unsigned mask, int predicate) {
    return int(__ballot_sync(mask, int(predicate == 0)) == 0);
}

template <typename T>
inline unsigned __match_any_sync(unsigned mask, T value) {
    return unsigned(simt_warp_collective(SIMT_MATCH, mask, simt_bits<int64_t>(+value), 0));
}

template <typename T>
inline auto simt_reduce(simt_collective kind, unsigned mask, T value) {
    static_assert(sizeof(value % 2) == 4, "the hardware reduces only int and unsigned");
    return decltype(+value)(simt_warp_collective(kind, mask, value, 0));
}

template <typename T>
inline auto __reduce_add_sync(unsigned mask, T value) {
    return simt_reduce(SIMT_ADD, mask, value);
}
template <typename T>
inline auto __reduce_min_sync(unsigned mask, T value) {
    return simt_reduce(SIMT_MIN, mask, value);
}
template <typename T>
inline auto __reduce_max_sync(unsigned mask, T value) {
    return simt_reduce(SIMT_MAX, mask, value);
}
inline unsigned __reduce_and_sync(unsigned mask, unsigned value) {
    return simt_reduce(SIMT_AND, mask, value);
}
inline unsigned __reduce_or_sync(unsigned mask, unsigned value) {
    return simt_reduce(SIMT_OR, mask, value);
}
inline unsigned __reduce_xor_sync(unsigned mask, unsigned value) {
    return simt_reduce(SIMT_XOR, mask, value);
}

/* Arithmetic */

template <typename A, typename B>
inline auto min(A a, B b) {
    using common = decltype(a + b);
    return common(b) < common(a) || a != a ? common(b) : common(a);
}

template <typename A, typename B>
inline auto max(A a, B b) {
    using common = decltype(a + b);
    return common(a) < common(b) || a != a ? common(b) : common(a);
}

inline int __popc(unsigned bits) {
    return __builtin_popcount(bits);
}
inline int __popcll(unsigned long long bits) {
    return __builtin_popcountll(bits);
}
inline int __clz(unsigned bits) {
    return bits != 0 ? __builtin_clz(bits) : 32;
}
inline int __clzll(unsigned long long bits) {
    return bits != 0 ? __builtin_clzll(bits) : 64;
}
inline int __ffs(unsigned bits) {
    return __builtin_ffs(int(bits));
}
inline int __ffsll(unsigned long long bits) {
    return __builtin_ffsll(int64_t(bits));
}

inline unsigned __brev(unsigned bits) {
    unsigned reversed = 0;
    for (int bit = 0; bit < 32; bit++) {
        reversed = reversed << 1 | (bits >> bit & 1);
    }
    return reversed;
}

inline unsigned long long __brevll(unsigned long long bits) {
    return (unsigned long long)__brev(unsigned(bits)) << 32 | __brev(unsigned(bits >> 32));
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
    const uint64_t bytes = uint64_t(high) << 32 | low;
    unsigned result = 0;
    for (int i = 0; i < 4; i++) {
        result |= unsigned(bytes >> 8 * (selectors >> 4 * i & 7) & 0xff) << 8 * i;
    }
    return result;
}

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
    return unsigned((uint64_t(high) << 32 | low) << min(shift, 32U) >> 32);
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
    return unsigned((uint64_t(high) << 32 | low) >> min(shift, 32U));
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
    return __funnelshift_lc(low, high, shift % 32);
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return __funnelshift_rc(low, high, shift % 32);
}
inline unsigned __umulhi(unsigned a, unsigned b) {
    return unsigned(uint64_t(a) * b >> 32);
}
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return uint64_t(__uint128_t(a) * b >> 64);
}

inline unsigned __dp4a(unsigned a, unsigned b, unsigned sum) {
    for (int shift = 0; shift < 32; shift += 8) {
        sum += (a >> shift & 0xff) * (b >> shift & 0xff);
    }
    return sum;
}

inline int __dp4a(int a, int b, int sum) {
    for (int shift = 0; shift < 32; shift += 8) {
        sum = int(unsigned(sum) + unsigned(int8_t(a >> shift) * int8_t(b >> shift)));
    }
    return sum;
}

inline unsigned __vcmpne4(unsigned a, unsigned b) {
    unsigned result = 0;
    for (unsigned byte = 0xff; byte != 0; byte <<= 8) {
        result |= ((a ^ b) & byte) != 0 ? byte : 0;
    }
    return result;
}

inline unsigned __vminu2(unsigned a, unsigned b) {
    return min(a & 0xffff0000, b & 0xffff0000) | min(a & 0xffff, b & 0xffff);
}

inline int __float_as_int(float value) {
    return simt_bits<int>(value);
}
inline unsigned __float_as_uint(float value) {
    return simt_bits<unsigned>(value);
}
inline float __int_as_float(int bits) {
    return simt_bits<float>(bits);
}
inline float __uint_as_float(unsigned bits) {
    return simt_bits<float>(bits);
}
inline long long __double_as_longlong(double value) {
    return simt_bits<long long>(value);
}
inline double __longlong_as_double(long long bits) {
    return simt_bits<double>(bits);
}

/* Memory */

template <typename T>
inline T __ldg(const T *source) {
    return *source;
}
template <typename T>
inline T __ldcg(const T *source) {
    return *source;
}
template <typename T>
inline T __ldcs(const T *source) {
    return *source;
}
template <typename T>
inline void __stcg(T *target, simt_same<T> value) {
    *target = value;
}
template <typename T>
inline void __stcs(T *target, simt_same<T> value) {
    *target = value;
}

template <typename T>
inline T atomicExch(T *word, simt_same<T> value) {
    static_assert(sizeof(T) >= 4);
    const T old = *word;
    *word = value;
    return old;
}

template <typename T>
inline T atomicAdd(T *word, simt_same<T> value) {
    return atomicExch(word, *word + value);
}
template <typename T>
inline T atomicSub(T *word, simt_same<T> value) {
    return atomicExch(word, *word - value);
}
template <typename T>
inline T atomicMin(T *word, simt_same<T> value) {
    return atomicExch(word, min(*word, value));
}
template <typename T>
inline T atomicMax(T *word, simt_same<T> value) {
    return atomicExch(word, max(*word, value));
}
template <typename T>
inline T atomicAnd(T *word, simt_same<T> value) {
    return atomicExch(word, *word & value);
}
template <typename T>
inline T atomicOr(T *word, simt_same<T> value) {
    return atomicExch(word, *word | value);
}
template <typename T>
inline T atomicXor(T *word, simt_same<T> value) {
    return atomicExch(word, *word ^ value);
}
template <typename T>
inline T atomicCAS(T *word, simt_same<T> expected, simt_same<T> value) {
    return atomicExch(word, *word == expected ? value : *word);
}
inline unsigned atomicInc(unsigned *word, unsigned limit) {
    return atomicExch(word, *word >= limit ? 0 : *word + 1);
}

#endif
