/* A warp decodes a row of 32 ranks at once. Each lane follows its rank back through the moves
 * before it, to a place in the list as the row found it. The list then changes once: the row's
 * symbols go to the front, latest first, and the others close up behind them. */
#ifndef LWI_MTF_WARP_LIST_CUH
#define LWI_MTF_WARP_LIST_CUH

#include "cuda/ptx.cuh"
#include "cuda/warp_scan.cuh"

/* A byte for each of 256 places. Lane l's word holds places 8l to 8l + 7. */
union lwi_mtf_places {
    uint64_t words[LWI_WARP];
    uint8_t bytes[8 * LWI_WARP];
};

struct lwi_mtf_warp_list {
    lwi_mtf_places symbols;
    lwi_mtf_places moved;        /* all 0 between rows */
    uint8_t ranks[2 * LWI_WARP]; /* zeros, which move nothing, and then the row */
};

LWI_DEVICE uint64_t lwi_mtf_identity() {
    return 0x0706050403020100ULL + 0x0808080808080808ULL * lwi_lane();
}

LWI_DEVICE void lwi_mtf_start(lwi_mtf_warp_list &list) {
    list.symbols.words[lwi_lane()] = lwi_mtf_identity();
    list.moved.words[lwi_lane()] = 0;
    list.ranks[lwi_lane()] = 0;
    __syncwarp();
}

LWI_DEVICE unsigned lwi_mtf_decode_row(lwi_mtf_warp_list &list, unsigned rank) {
    if (!__any_sync(LWI_ALL_LANES, rank != 0)) {
        return list.symbols.bytes[0];
    }
    const int lane = lwi_lane();
    list.ranks[LWI_WARP + lane] = uint8_t(rank);
    __syncwarp();
    unsigned place = rank;
#pragma unroll
    for (int back = 1; back < LWI_WARP; back++) {
        /* The front came from `earlier`, and 0 - 1 wraps so that the minimum says so. */
        const unsigned earlier = list.ranks[LWI_WARP + lane - back];
        place = place <= earlier ? min(place - 1, earlier) : place;
    }
    const uint8_t symbol = list.symbols.bytes[place];
    const uint64_t own = list.symbols.words[lane];
    const bool is_latest = lwi_lanes_with_byte(place) >> lane == 1;
    const unsigned latest = __ballot_sync(LWI_ALL_LANES, is_latest);
    if (is_latest) {
        list.moved.bytes[place] = 1;
    }
    __syncwarp();
    const uint64_t moved = list.moved.words[lane];
    list.moved.words[lane] = 0;
    if (is_latest) {
        list.symbols.bytes[__popc(latest >> lane) - 1] = symbol;
    }
    const int staying = 8 - __popcll(moved);
    int next = __popc(latest) + lwi_warp_scan<LW_SUM>(staying) - staying;
#pragma unroll
    for (int shift = 0; shift < 64; shift += 8) {
        if ((moved >> shift & 1) == 0) {
            list.symbols.bytes[next++] = uint8_t(own >> shift);
        }
    }
    __syncwarp();
    return symbol;
}

#endif
