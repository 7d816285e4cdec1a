/* What minima, maxima and arg-min share on the GPU. */
#ifndef LWI_LEAST_CUH
#define LWI_LEAST_CUH

#include "cuda/operators.cuh"
#include "reduce/reduce.h"

/* The type in which lwi_combine compares elements. */
template <typename T>
using lwi_promoted = decltype(T() + 0U);

/* The least of a packet's items, each with the bits of `flip` inverted. */
template <typename T>
LWI_DEVICE lwi_promoted<T> lwi_least(lwi_packet<T> packet, lwi_word<sizeof(T)> flip) {
    if constexpr (sizeof(T) >= 4) {
        T least = lwi_flip(packet.items[0], flip);
#pragma unroll
        for (int i = 1; i < LWI_COUNT_OF(packet.items); i++) {
            least = lwi_combine<LW_MIN>(least, lwi_flip(packet.items[i], flip));
        }
        return least;
    } else {
        /* Two 16-bit minima an instruction. A byte takes part as the high byte of a half. */
        const auto words = lwi_bit_cast<lwi_packet<uint32_t>>(packet);
        uint32_t halves = ~0U;
#pragma unroll
        for (const uint32_t word : words.items) {
            const uint32_t flipped = word ^ lwi_repeat(flip);
            halves = __vminu2(halves, sizeof(T) == 1 ? __vminu2(flipped, flipped << 8) : flipped);
        }
        return min(halves, halves << 16) >> (32 - 8 * sizeof(T));
    }
}

/* lwi_minmax with values that join every group. Either output may be NULL. */
lw_status lwi_find_extremes(lw_context *context, const lwi_minmax_job *job,
                            lwi_value initial_minimum, lwi_value initial_maximum);

#endif
