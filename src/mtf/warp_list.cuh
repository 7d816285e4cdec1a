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

/* Every lane passes the same rank, and gets the same answer. */
LWI_DEVICE unsigned lwi_mtf_decode(uint64_t &list, int rank) {
    const unsigned symbol = lwi_mtf_at(list, rank);
    lwi_mtf_move(list, symbol, rank);
    return symbol;
}

/* Decodes a rank a lane. Zeros, which repeat the front symbol, cost nothing. */
LWI_DEVICE unsigned lwi_mtf_decode_row(uint64_t &list, unsigned rank) {
    unsigned result = lwi_mtf_at(list, 0);
    for (unsigned moves = __ballot_sync(LWI_ALL_LANES, rank != 0); moves != 0; moves &= moves - 1) {
        const int place = __ffs(moves) - 1;
        const unsigned symbol = lwi_mtf_decode(list, int(__shfl_sync(LWI_ALL_LANES, rank, place)));
        result = lwi_lane() >= place ? symbol : result;
    }
    return result;
}

#endif
