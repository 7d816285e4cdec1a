/* Lists the points that pass each query's threshold. A warp scores 64 queries against one tile of
 * codes after another. Warps share their operands through the L1 cache alone, so none waits for
 * another, and one's comparisons overlap another's products. */
#ifndef LWI_KNN_SIEVE_CUH
#define LWI_KNN_SIEVE_CUH

#include "cuda/ptx.cuh"
#include "knn/codes.cuh"

enum { LWI_SIEVE_WARPS = 8, LWI_SIEVE_THREADS = LWI_SIEVE_WARPS * LWI_WARP };

/* For each query of a batch, padded to whole tiles. */
struct lwi_candidates {
    float *thresholds; /* NaN once a query's candidates have overflowed */
    uint32_t *counts;
    uint32_t *places; /* among the codes; `capacity` for each query */
    uint32_t capacity;
};

struct lwi_sieve {
    const uint4 *queries;
    lwi_half_codes points;
    lwi_candidates candidates;
    int steps;
    int query_tiles;
    int across; /* how many tiles of queries a block takes */
    int begin_tile;
    int end_tile;
    int tiles_per_warp;
};

/* Those of one query that passed, among 16 places. */
struct alignas(8) lwi_passes {
    uint32_t first_place;
    uint16_t row;
    uint16_t bits;
};

/* Passes wait here until a warp has enough of them to be worth the wait for its atomics. */
struct lwi_sieve_shared {
    lwi_passes queues[LWI_SIEVE_WARPS][9 * LWI_WARP];
};

LWI_DEVICE void lwi_flush_passes(const lwi_candidates &candidates, int first_query,
                                 const lwi_passes *queue, int queued) {
    __syncwarp();
    for (int i = lwi_lane(); i < queued; i += LWI_WARP) {
        const lwi_passes passes = queue[i];
        const int64_t query = first_query + passes.row;
        uint32_t slot = atomicAdd(&candidates.counts[query], __popc(passes.bits));
        if (slot + __popc(passes.bits) > candidates.capacity) {
            atomicExch(&candidates.thresholds[query], NAN);
            continue;
        }
        for (unsigned bits = passes.bits; bits != 0; bits &= bits - 1) {
            candidates.places[query * candidates.capacity + slot++] =
                passes.first_place + __ffs(bits) - 1;
        }
    }
    __syncwarp();
}

LWI_DEVICE float lwi_least_score(const float (&scores)[16]) {
    float least = scores[0];
#pragma unroll
    for (int column = 1; column < 16; column++) {
        least = fminf(least, scores[column]);
    }
    return least;
}

LWI_DEVICE int lwi_queue_passes(const float (&scores)[8][16], const float (&thresholds)[8],
                                uint32_t first_place, lwi_passes *queue, int queued) {
    unsigned rows = 0;
#pragma unroll
    for (int row = 0; row < 8; row++) {
        rows |= lwi_least_score(scores[row]) <= thresholds[row] ? 1U << row : 0;
    }
    rows = __reduce_or_sync(LWI_ALL_LANES, rows);
    if (rows == 0) {
        return queued;
    }
#pragma unroll
    for (int row = 0; row < 8; row++) {
        if (rows >> row & 1) {
            const unsigned bits = lwi_passing_bits(scores[row], thresholds[row]);
            const unsigned lanes = __ballot_sync(LWI_ALL_LANES, bits != 0);
            if (bits != 0) {
                queue[queued + lanes_below(lanes)] = {
                    first_place, uint16_t(8 * row + lwi_lane() / 4), uint16_t(bits)};
            }
            queued += __popc(lanes);
        }
    }
    return queued;
}

/* A warp's tile of queries, and its tiles of points, which may be none. */
struct lwi_sieve_share {
    int query_tile;
    int begin;
    int end;
};

LWI_DEVICE lwi_sieve_share lwi_share_of_warp(const lwi_sieve &job) {
    const int groups = int(lwi_divide_up(job.query_tiles, job.across));
    const int query_tile = int(blockIdx.x) % groups * job.across + lwi_warp() % job.across;
    const int share = (int(blockIdx.x) / groups * LWI_SIEVE_WARPS + lwi_warp()) / job.across;
    const int begin = job.begin_tile + share * job.tiles_per_warp;
    return {query_tile, begin,
            query_tile < job.query_tiles ? min(job.end_tile, begin + job.tiles_per_warp) : begin};
}

/* Calls take(tile, scores) for each tile of the share. */
template <typename Take>
LWI_DEVICE void lwi_score_share(const lwi_sieve &job, const lwi_sieve_share &share, Take take) {
    lwi_operand_stream stream =
        lwi_stream_from(job.queries, share.query_tile, job.points.words, share.begin, job.steps);
    lwi_operands operands;
    lwi_load_operands(stream, 0, operands);
    float4 starts[4];
    lwi_load_starts(job.points, share.begin, starts);
    for (int tile = share.begin; tile < share.end; tile++) {
        float scores[8][16];
        lwi_score_tile(stream, operands, starts, scores);
        lwi_load_starts(job.points, tile + 1, starts);
        take(tile, scores);
    }
}

/* Lowers each query's count to the word of its least score. Points beside a wild one are left out.
 */
LWI_DEVICE void lwi_find_least_scores(const lwi_sieve &job, lwi_no_shared &) {
    const lwi_sieve_share share = lwi_share_of_warp(job);
    if (share.begin >= share.end) {
        return;
    }
    float minima[8] = {NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
    lwi_score_share(job, share, [&](int, const float(&scores)[8][16]) {
#pragma unroll
        for (int row = 0; row < 8; row++) {
            const float least = lwi_least_score(scores[row]);
            minima[row] = least > -INFINITY ? fminf(minima[row], least) : minima[row];
        }
    });
    uint32_t *words = job.candidates.counts + share.query_tile * LWI_CODE_TILE + lwi_lane() / 4;
#pragma unroll
    for (int row = 0; row < 8; row++) {
        float least = fminf(minima[row], __shfl_xor_sync(LWI_ALL_LANES, minima[row], 1));
        least = fminf(least, __shfl_xor_sync(LWI_ALL_LANES, least, 2));
        if (lwi_lane() % 4 == 0) {
            atomicMin(words + 8 * row, lwi_word_of_score(least));
        }
    }
}

LWI_DEVICE void lwi_sieve_tiles(const lwi_sieve &job, lwi_sieve_shared &shared) {
    const lwi_sieve_share share = lwi_share_of_warp(job);
    if (share.begin >= share.end) {
        return;
    }
    const int lane = lwi_lane();
    const int first_query = share.query_tile * LWI_CODE_TILE;
    const auto *stored = reinterpret_cast<const uint32_t *>(job.candidates.thresholds);
    float thresholds[8];
    bool searching = false;
#pragma unroll
    for (int row = 0; row < 8; row++) {
        thresholds[row] =
            __uint_as_float(lwi_load_relaxed(stored + first_query + 8 * row + lane / 4));
        searching |= !isnan(thresholds[row]);
    }
    if (!__any_sync(LWI_ALL_LANES, searching)) {
        return;
    }
    lwi_passes *queue = shared.queues[lwi_warp()];
    int queued = 0;
    lwi_score_share(job, share, [&](int tile, const float(&scores)[8][16]) {
        queued = lwi_queue_passes(scores, thresholds,
                                  uint32_t(tile) * LWI_CODE_TILE + lane % 4 * 16, queue, queued);
        if (queued >= LWI_WARP || tile + 1 == share.end) {
            lwi_flush_passes(job.candidates, first_query, queue, queued);
            queued = 0;
        }
    });
}

#endif
