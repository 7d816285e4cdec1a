/* Several consecutive elements that a thread moves with one wide access. */
#ifndef LWI_PACKET_CUH
#define LWI_PACKET_CUH

#include "cuda/launch.cuh"

#include <string.h>

enum { LWI_PACKET_BYTES = 16 };

/* The built-in type that the compiler moves with one instruction. */
template <size_t Bytes>
struct lwi_word_of;
template <>
struct lwi_word_of<1> {
    using type = uint8_t;
};
template <>
struct lwi_word_of<2> {
    using type = uint16_t;
};
template <>
struct lwi_word_of<4> {
    using type = uint32_t;
};
template <>
struct lwi_word_of<8> {
    using type = uint64_t;
};
template <>
struct lwi_word_of<16> {
    using type = uint4;
};
template <size_t Bytes>
using lwi_word = typename lwi_word_of<Bytes>::type;

template <typename T, int Count = LWI_PACKET_BYTES / sizeof(T)>
struct alignas(sizeof(T) * Count) lwi_packet {
    T items[Count];
};

template <typename To, typename From>
static __host__ __device__ __forceinline__ To lwi_bit_cast(From from) {
    static_assert(sizeof(To) <= sizeof(From));
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

/* A value with `change` applied to each of its 32-bit words, as shuffles need. */
template <typename T, typename Change>
LWI_DEVICE T lwi_by_words(T value, const Change &change) {
    static_assert(sizeof(T) % sizeof(uint32_t) == 0);
    uint32_t words[sizeof(T) / sizeof(uint32_t)];
    memcpy(words, &value, sizeof value);
    for (uint32_t &word : words) {
        word = change(word);
    }
    memcpy(static_cast<void *>(&value), words, sizeof value);
    return value;
}

static __host__ __device__ __forceinline__ bool lwi_is_aligned(const void *memory, size_t bytes) {
    return (reinterpret_cast<uintptr_t>(memory) & (bytes - 1)) == 0;
}

/* Items from `array` to the next address where a packet is aligned. */
template <typename T>
static __host__ __device__ __forceinline__ int lwi_items_before_packet(const T *array) {
    return int((0 - reinterpret_cast<uintptr_t>(array)) % LWI_PACKET_BYTES / sizeof(T));
}

/* Both need an address aligned to the packet's size. */
template <int Count, typename T>
LWI_DEVICE lwi_packet<T, Count> lwi_load_packet(const T *source) {
    using word = lwi_word<sizeof(T) * Count>;
    const word bits = *reinterpret_cast<const word *>(source);
    return lwi_bit_cast<lwi_packet<T, Count>>(bits);
}

template <int Count, typename T>
LWI_DEVICE void lwi_store_packet(T *target, const lwi_packet<T, Count> &packet) {
    using word = lwi_word<sizeof(T) * Count>;
    *reinterpret_cast<word *>(target) = lwi_bit_cast<word>(packet);
}

/* An aligned packet of an array that nothing writes during the launch. Keep it as bits until it is
 * used, or each small item takes a register. */
LWI_DEVICE uint4 lwi_read_bits(const void *source) {
    return __ldg(static_cast<const uint4 *>(source));
}

/* A word full of an unsigned item. */
template <typename T>
LWI_DEVICE uint32_t lwi_repeat(T item) {
    return item * (UINT32_MAX / T(~0U));
}

#endif
