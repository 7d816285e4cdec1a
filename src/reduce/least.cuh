/* What the GPU's reductions share, most of it for minima, maxima and their places. */
#ifndef LWI_LEAST_CUH
#define LWI_LEAST_CUH

#include "cuda/operators.cuh"
#include "reduce/reduce.h"

#define LWI_METHOD __device__ __forceinline__

/* The type in which lwi_combine compares elements. */
template <typename T>
using lwi_promoted = decltype(T() + 0U);

template <typename T>
LWI_DEVICE lwi_packet<T> lwi_flip_packet(lwi_packet<T> packet, lwi_word<sizeof(T)> flip) {
    using word = lwi_word<sizeof(lwi_promoted<T>)>;
    auto words = lwi_bit_cast<lwi_packet<word>>(packet);
#pragma unroll
    for (word &bits : words.items) {
        bits ^= sizeof(T) < 4 ? lwi_repeat(flip) : flip;
    }
    return lwi_bit_cast<lwi_packet<T>>(words);
}

template <typename T>
LWI_DEVICE lwi_promoted<T> lwi_least(lwi_packet<T> packet) {
    if constexpr (sizeof(T) >= 4) {
        T least = packet.items[0];
#pragma unroll
        for (int i = 1; i < LWI_COUNT_OF(packet.items); i++) {
            least = lwi_combine<LW_MIN>(least, packet.items[i]);
        }
        return least;
    } else {
        /* Two 16-bit minima an instruction. A byte takes part as the high byte of a half. */
        const auto words = lwi_bit_cast<lwi_packet<uint32_t>>(packet);
        uint32_t halves = ~0U;
#pragma unroll
        for (const uint32_t word : words.items) {
            halves = __vminu2(halves, sizeof(T) == 1 ? __vminu2(word, word << 8) : word);
        }
        return min(halves, halves << 16) >> (32 - 8 * sizeof(T));
    }
}

/* An unsigned number in the order of flipped keys: NaN lowest, and both zeros the same. */
template <typename T>
LWI_DEVICE lwi_word<sizeof(T)> score_of(T key) {
    using word = lwi_word<sizeof(T)>;
    if constexpr (lwi_floating<T>) {
        constexpr int top = 8 * sizeof(T) - 1;
        const word bits = lwi_bit_cast<word>(key + T(0));
        return isnan(key) ? 0 : bits ^ ((0 - (bits >> top)) | word(1) << top);
    } else {
        return key;
    }
}

#endif
