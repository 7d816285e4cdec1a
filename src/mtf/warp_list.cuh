/* A move-to-front list of 256 bytes in the registers of a whole warp. Lane l holds ranks 8l to
 * 8l + 7, lowest byte first, so a step costs the same at any rank. */
#ifndef LWI_MTF_WARP_LIST_CUH
#define LWI_MTF_WARP_LIST_CUH

#include "cuda/launch.cuh"

LWI_DEVICE uint64_t lwi_mtf_identity() {
    return 0x0706050403020100ULL + 0x0808080808080808ULL * lwi_lane();
}

LWI_DEVICE unsigned lwi_mtf_at(uint64_t list, int rank) {
    const unsigned bytes = __byte_perm(uint32_t(list), uint32_t(list >> 32), rank % 8U);
    return __shfl_sync(LWI_ALL_LANES, bytes, rank >> 3) & 0xff;
}

LWI_DEVICE void lwi_mtf_move(uint64_t &list, unsigned symbol, int rank) {
    const unsigned before = __shfl_up_sync(LWI_ALL_LANES, uint32_t(list >> 56), 1);
    const uint64_t shifted = list << 8 | (lwi_lane() == 0 ? symbol : before);
    const int bits = 8 * (rank + 1) - 64 * lwi_lane();
    const uint64_t moves = uint64_t(__funnelshift_lc(~0U, 0, max(bits - 32, 0))) << 32 |
                           __funnelshift_lc(~0U, 0, max(bits, 0));
    list = (shifted & moves) | (list & ~moves);
}

/* Every lane passes the same symbol or rank, and gets the same answer. */
LWI_DEVICE int lwi_mtf_encode(uint64_t &list, unsigned symbol) {
    constexpr uint64_t ones = 0x0101010101010101;
    const uint32_t four = symbol * uint32_t(ones);
    const uint64_t differences = list ^ (uint64_t(four) << 32 | four);
    const uint64_t zeros = (differences - ones) & ~differences & ones << 7;
    const int mine = zeros != 0 ? 8 * lwi_lane() + (__ffsll(zeros) >> 3) - 1 : 255;
    const int rank = __reduce_min_sync(LWI_ALL_LANES, mine);
    lwi_mtf_move(list, symbol, rank);
    return rank;
}

LWI_DEVICE unsigned lwi_mtf_decode(uint64_t &list, int rank) {
    const unsigned symbol = lwi_mtf_at(list, rank);
    lwi_mtf_move(list, symbol, rank);
    return symbol;
}

/* Transforms a byte a lane, where `valid`. Repeats of the front symbol cost nothing. */
template <bool Inverse>
LWI_DEVICE unsigned lwi_mtf_row(uint64_t &list, unsigned byte, bool valid) {
    const unsigned front = lwi_mtf_at(list, 0);
    unsigned idle = 0;
    if constexpr (!Inverse) {
        const unsigned before = __shfl_up_sync(LWI_ALL_LANES, byte, 1);
        idle = lwi_lane() == 0 ? front : before;
    }
    unsigned result = Inverse ? front : 0;
    for (unsigned moves = __ballot_sync(LWI_ALL_LANES, valid && byte != idle); moves != 0;
         moves &= moves - 1) {
        const int place = __ffs(moves) - 1;
        const unsigned item = __shfl_sync(LWI_ALL_LANES, byte, place);
        if constexpr (Inverse) {
            const unsigned symbol = lwi_mtf_decode(list, int(item));
            result = lwi_lane() >= place ? symbol : result;
        } else {
            const int rank = lwi_mtf_encode(list, item);
            result = lwi_lane() == place ? rank : result;
        }
    }
    return result;
}

#endif
