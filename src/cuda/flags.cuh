/* Turning a run of flags into the bits of a word. */
#ifndef LWI_FLAGS_CUH
#define LWI_FLAGS_CUH

#include "cuda/packet.cuh"

/* Bit b says whether byte b is not zero. The product gathers the four top bits. */
LWI_DEVICE uint32_t lwi_nonzero_bytes(uint32_t word) {
    const uint32_t low_bits = 0x7f7f7f7f;
    const uint32_t tops = (((word & low_bits) + low_bits) | word) & ~low_bits;
    return tops * 0x00204081 >> 28;
}

LWI_DEVICE uint32_t lwi_nonzero_bytes(uint4 words) {
    return lwi_nonzero_bytes(words.x) | lwi_nonzero_bytes(words.y) << 4 |
           lwi_nonzero_bytes(words.z) << 8 | lwi_nonzero_bytes(words.w) << 12;
}

/* Bit i is set if i < wanted <= Most, and flags[begin + i] is one of the `count` flags and not
 * zero. Reads aligned packets except at the array's two ends. */
template <int Most>
LWI_DEVICE uint64_t lwi_flag_bits(const uint8_t *flags, int64_t count, int64_t begin, int wanted) {
    constexpr int most_packets = (Most + 2 * (LWI_PACKET_BYTES - 1)) / LWI_PACKET_BYTES;
    static_assert(most_packets * LWI_PACKET_BYTES <= 64);
    const int skew = int((reinterpret_cast<uintptr_t>(flags) + begin) % LWI_PACKET_BYTES);
    const int packets = (skew + wanted + LWI_PACKET_BYTES - 1) / LWI_PACKET_BYTES;
    uint64_t bits = 0;
    if (begin < skew || begin - skew + packets * LWI_PACKET_BYTES > count) {
        const int present = int(lwi_max(0, lwi_min(wanted, count - begin)));
#pragma unroll 8
        for (int i = 0; i < present; i++) {
            bits |= uint64_t(flags[begin + i] != 0) << i;
        }
        return bits;
    }
    const auto *source = reinterpret_cast<const uint4 *>(flags + begin - skew);
    uint4 words[most_packets];
#pragma unroll
    for (int i = 0; i < most_packets; i++) {
        words[i] = i < packets ? source[i] : uint4{};
    }
#pragma unroll
    for (int i = 0; i < most_packets; i++) {
        bits |= uint64_t(lwi_nonzero_bytes(words[i])) << (i * LWI_PACKET_BYTES);
    }
    return bits >> skew & ((uint64_t(1) << wanted) - 1);
}

/* The same for wider flags, which count if they have any of the `significant` bits. A whole warp
 * calls it, and each lane gets the next `wanted` flags from `begin`. */
template <int Most, typename Word>
LWI_DEVICE uint64_t lwi_nonzero_bits(const Word *flags, int64_t count, int64_t begin, int wanted,
                                     Word significant) {
    static_assert(Most < 64);
    constexpr int in_flight = sizeof(Word) == 8 ? 8 : 16;
    const int present = int(lwi_max(0, lwi_min(wanted * LWI_WARP, count - begin)));
    const Word *mine = flags + lwi_min(begin + lwi_lane(), count);
    uint32_t rows[2] = {}; /* lane r holds rows r and 32 + r, of 32 flags each */
#pragma unroll 1
    for (int first = 0; first < wanted; first += in_flight) {
        Word words[in_flight];
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            const int place = (first + i) * LWI_WARP;
            words[i] = place < present - lwi_lane() ? mine[place] : Word(0);
        }
        uint32_t held = 0;
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            const uint32_t row = __ballot_sync(LWI_ALL_LANES, (words[i] & significant) != 0);
            held = lwi_lane() - first % LWI_WARP == i ? row : held;
        }
        rows[0] |= first < LWI_WARP ? held : 0;
        rows[1] |= first < LWI_WARP ? 0 : held;
    }
    const int skipped = lwi_lane() * wanted;
    uint32_t near[3] = {};
#pragma unroll
    for (int i = 0; i < (Most > LWI_WARP ? 3 : 2); i++) {
        const int row = skipped / LWI_WARP + i;
        near[i] = __shfl_sync(LWI_ALL_LANES, rows[0], row);
        if constexpr (Most > LWI_WARP) {
            const uint32_t later = __shfl_sync(LWI_ALL_LANES, rows[1], row);
            near[i] = row < LWI_WARP ? near[i] : later;
        }
    }
    const uint64_t bits = uint64_t(__funnelshift_r(near[1], near[2], skipped)) << 32 |
                          __funnelshift_r(near[0], near[1], skipped);
    return bits & ((uint64_t(1) << wanted) - 1);
}

#endif
