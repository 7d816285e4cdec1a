/* Move-to-front ranks for a row of 32 bytes at once, by the counting of ranking.h. Each symbol has
 * the time at which it was last seen, and a bitmap of one word a lane marks those times. */
#ifndef LWI_MTF_WARP_RANKING_CUH
#define LWI_MTF_WARP_RANKING_CUH

#include "cuda/warp_scan.cuh"
#include "mtf/mtf.h"

enum { LWI_MTF_TIME_BITS = 10 };

/* In shared memory. */
struct lwi_mtf_history {
    uint16_t times[LWI_MTF_SYMBOLS];
    uint32_t latest[LWI_WARP];
};

struct lwi_mtf_ranker {
    lwi_mtf_history *history;
    unsigned now;
    unsigned front; /* the list's, or no byte if that is not known */
};

/* ranks[row] is that of symbol row * LWI_WARP + lane. */
LWI_DEVICE void lwi_mtf_restart(lwi_mtf_ranker &ranker,
                                const int (&ranks)[LWI_MTF_SYMBOLS / LWI_WARP]) {
    __syncwarp();
    for (int row = 0; row < LWI_COUNT_OF(ranks); row++) {
        ranker.history->times[row * LWI_WARP + lwi_lane()] =
            uint16_t(LWI_MTF_SYMBOLS - 1 - ranks[row]);
    }
    ranker.history->latest[lwi_lane()] = lwi_lane() < LWI_COUNT_OF(ranks) ? ~0U : 0;
    ranker.now = LWI_MTF_SYMBOLS;
    __syncwarp();
}

/* How many symbols were last seen after `time`. `through` is the scan of the words' counts. */
LWI_DEVICE int lwi_mtf_seen_after(uint32_t word, uint32_t through, unsigned time) {
    const int lane = int(time / LWI_WARP);
    return LWI_MTF_SYMBOLS - int(__shfl_sync(LWI_ALL_LANES, through, lane)) +
           __popc(__shfl_sync(LWI_ALL_LANES, word, lane) >> time % LWI_WARP >> 1);
}

/* The lanes whose keys are less than this one's. */
LWI_DEVICE unsigned lwi_mtf_lanes_less(unsigned key) {
    unsigned less = 0;
#pragma unroll
    for (int bit = 0; bit < LWI_MTF_TIME_BITS; bit++) {
        const bool set = (key & 1U << bit) != 0;
        const unsigned clear = __ballot_sync(LWI_ALL_LANES, !set);
        less = set ? less | clear : less & clear;
    }
    return less;
}

/* Only the last row of all may have lanes without a byte, which then pass any. */
LWI_DEVICE int lwi_mtf_rank_row(lwi_mtf_ranker &ranker, unsigned byte) {
    if (__all_sync(LWI_ALL_LANES, byte == ranker.front)) {
        return 0;
    }
    lwi_mtf_history &history = *ranker.history;
    const uint32_t word = history.latest[lwi_lane()];
    const uint32_t through = lwi_warp_scan<LW_SUM>(uint32_t(__popc(word)));
    const unsigned time = history.times[byte];
    const unsigned peers = lwi_lanes_with_byte(byte);
    const unsigned earlier = peers & lwi_lanes_below();
    const int after_peer = LWI_WARP - __clz(earlier);
    const unsigned key = earlier != 0 ? ranker.now + after_peer - 1 : time;
    const int seen_after = lwi_mtf_seen_after(word, through, time);
    const int rank = __popc(lwi_mtf_lanes_less(key) & lwi_lanes_below()) +
                     (earlier != 0 ? -after_peer : seen_after);

    const bool last = peers >> lwi_lane() == 1;
    const unsigned lasts = __ballot_sync(LWI_ALL_LANES, last);
    __syncwarp();
    if (last) {
        atomicAnd(&history.latest[time / LWI_WARP], ~(1U << time % LWI_WARP));
        history.times[byte] = uint16_t(ranker.now + lwi_lane());
    }
    if (lwi_lane() == 0) {
        history.latest[ranker.now / LWI_WARP] = lasts;
    }
    __syncwarp();
    ranker.now += LWI_WARP;
    ranker.front = __shfl_sync(LWI_ALL_LANES, byte, LWI_WARP - 1);
    if (ranker.now == 1 << LWI_MTF_TIME_BITS) {
        const uint32_t full = history.latest[lwi_lane()];
        const uint32_t sums = lwi_warp_scan<LW_SUM>(uint32_t(__popc(full)));
        int ranks[LWI_MTF_SYMBOLS / LWI_WARP];
        for (int row = 0; row < LWI_COUNT_OF(ranks); row++) {
            ranks[row] = lwi_mtf_seen_after(full, sums, history.times[row * LWI_WARP + lwi_lane()]);
        }
        lwi_mtf_restart(ranker, ranks);
    }
    return rank;
}

#endif
