/* A tile that finds only the sums of the pairs that have passed the filter. Rows are staged as in
 * tile.cuh, so many pairs share one reading of each, but the threads then share out a list of
 * pairs. */
#ifndef LWI_KNN_SPARSE_TILE_CUH
#define LWI_KNN_SPARSE_TILE_CUH

#include "cuda/warp_scan.cuh"
#include "knn/tile.cuh"

enum {
    LWI_THREAD_PAIRS = 7, /* with more, the whole tile is faster */
    LWI_SPARSE_PAIRS = LWI_THREAD_PAIRS * LWI_TILE_THREADS
};

/* Among the staged rows. */
struct alignas(2) lwi_row_pair {
    uint8_t query;
    uint8_t point;
};

template <typename T>
struct lwi_sparse_stage {
    union {
        lwi_tile_stage<T> rows;
        lwi_row_pair pairs[LWI_SPARSE_PAIRS];
        T sums[LWI_SPARSE_PAIRS];
    };
    uint32_t warp_totals[LWI_TILE_THREADS / LWI_WARP];
    uint32_t needed[LWI_STAGED_ROWS / LWI_WARP]; /* a bit for each row */
};

/* word(place, i) has a bit for each of the points from 32i that the query at that place wants. The
 * result has a bit for each of this lane's sums in turn. */
template <typename Word>
LWI_DEVICE uint32_t lwi_wanted_sums(const lwi_tile_rows &queries, Word word) {
    const lwi_warp_queries rows = lwi_queries_of_warp(queries);
    const int row = lwi_lane() / LWI_LANE_POINTS;
    const uint32_t own =
        row < rows.count ? word(rows.first + row, lwi_lane() % LWI_LANE_POINTS) : 0;
    uint32_t wanted = 0;
#pragma unroll 8
    for (int bit = 0; bit < LWI_WARP; bit++) {
        wanted |= (__shfl_sync(LWI_ALL_LANES, own, bit) >> lwi_lane() & 1) << bit;
    }
    return wanted;
}

/* Adds a line's terms to a pair's sum. Neighbouring lanes start at different packets, and so in
 * different banks whatever their rows are. They go round twice to add in order of dimension. */
template <bool Weighted, typename T>
LWI_DEVICE T lwi_add_line(const lwi_staged_rows<T> &staged, int packets, lwi_row_pair pair, T sum) {
    constexpr int items = lwi_packet_items<T>;
    const unsigned start = threadIdx.x % LWI_LINE_PACKETS;
    lwi_packet<T> terms[LWI_LINE_PACKETS];
#pragma unroll
    for (int i = 0; i < LWI_LINE_PACKETS; i++) {
        const auto row = [&](int place) {
            return lwi_load_packet<items>(staged[place][(start + i) % LWI_LINE_PACKETS].items);
        };
        const lwi_packet<T> query = row(pair.query);
        const lwi_packet<T> point = row(pair.point);
        const lwi_packet<T> weights = Weighted ? row(LWI_STAGED_ROWS) : lwi_packet<T>{};
#pragma unroll
        for (int item = 0; item < items; item++) {
            terms[i].items[item] = lwi_term(query.items[item] - point.items[item],
                                            Weighted ? weights.items[item] : T(1), false);
        }
    }
#pragma unroll
    for (int i = 1; i < 2 * LWI_LINE_PACKETS; i++) {
        if (start + i - LWI_LINE_PACKETS < unsigned(packets)) {
#pragma unroll
            for (const T term : terms[i % LWI_LINE_PACKETS].items) {
                sum += term;
            }
        }
    }
    return sum;
}

/* Sets the bits of the staged rows that a warp's wanted sums need. */
LWI_DEVICE void lwi_mark_needed(lwi_warp_queries queries, uint32_t wanted, uint32_t *needed) {
    const int lane = lwi_lane();
    const uint32_t of_warp = __reduce_or_sync(LWI_ALL_LANES, wanted);
    if (lane < LWI_WARP_QUERIES &&
        (of_warp >> lane * LWI_LANE_POINTS) % (1 << LWI_LANE_POINTS) != 0) {
        atomicOr(&needed[(queries.first + lane) / LWI_WARP],
                 1U << (queries.first + lane) % LWI_WARP);
    }
#pragma unroll
    for (int i = 0; i < LWI_LANE_POINTS; i++) {
        const unsigned lanes = __ballot_sync(LWI_ALL_LANES, (wanted >> i & 0x11111111U) != 0);
        if (lane == 0) {
            atomicOr(&needed[LWI_BLOCK_QUERIES / LWI_WARP + i], lanes);
        }
    }
}

/* Finds the sums of the listed pairs, and leaves them in the list's place. */
template <typename T>
LWI_DEVICE void lwi_measure_pairs(const lwi_metric &metric, const lwi_tile_rows &queries,
                                  const lwi_tile_rows &points, uint32_t total,
                                  lwi_sparse_stage<T> &stage) {
    const int count = int((total + LWI_TILE_THREADS - 1 - threadIdx.x) / LWI_TILE_THREADS);
    lwi_row_pair pairs[LWI_THREAD_PAIRS];
    T sums[LWI_THREAD_PAIRS];
    __syncthreads();
#pragma unroll 1
    for (int i = 0; i < count; i++) {
        pairs[i] = stage.pairs[i * LWI_TILE_THREADS + threadIdx.x];
        sums[i] = 0;
    }
    const auto add = [&](const lwi_staged_rows<T> &staged, int packets) {
#pragma unroll 1
        for (int i = 0; i < count; i++) {
            sums[i] = metric.weights != nullptr
                          ? lwi_add_line<true>(staged, packets, pairs[i], sums[i])
                          : lwi_add_line<false>(staged, packets, pairs[i], sums[i]);
        }
    };
    const auto needed = [&](int row) {
        return (stage.needed[row / LWI_WARP] >> row % LWI_WARP & 1) != 0;
    };
    lwi_stream_tile<false>(metric, lwi_find_sources<T>(metric, queries, points, needed), stage.rows,
                           add);
    __syncthreads();
#pragma unroll 1
    for (int i = 0; i < count; i++) {
        stage.sums[i * LWI_TILE_THREADS + threadIdx.x] = sums[i];
    }
    __syncthreads();
}

/* Sets the wanted sums of squares, and the others to NaN. Returns false, in the whole block and
 * with the sums untouched, if too many are wanted. The block has met since it last used the stage.
 */
template <typename T>
LWI_DEVICE bool lwi_measure_wanted(const lwi_metric &metric, const lwi_tile_rows &queries,
                                   const lwi_tile_rows &points, uint32_t wanted,
                                   lwi_sparse_stage<T> &stage,
                                   T (&sums)[LWI_WARP_QUERIES][LWI_LANE_POINTS]) {
    const uint32_t through = lwi_warp_scan<LW_SUM>(uint32_t(__popc(wanted)));
    if (lwi_lane() == LWI_WARP - 1) {
        stage.warp_totals[lwi_warp()] = through;
    }
    if (threadIdx.x < LWI_STAGED_ROWS / LWI_WARP) {
        stage.needed[threadIdx.x] = 0;
    }
    __syncthreads();
    const uint32_t total = lwi_sum_before(stage.warp_totals, LWI_TILE_THREADS / LWI_WARP);
    if (total > LWI_SPARSE_PAIRS) {
        return false;
    }
    uint32_t start = lwi_sum_before(stage.warp_totals, lwi_warp()) + through - __popc(wanted);
    for (uint32_t bits = wanted, place = start; bits != 0; bits &= bits - 1, place++) {
        const int bit = __ffs(bits) - 1;
        const lwi_row_pair pair = {
            uint8_t(lwi_queries_of_warp(queries).first + bit / LWI_LANE_POINTS),
            uint8_t(LWI_BLOCK_QUERIES + bit % LWI_LANE_POINTS * LWI_WARP + lwi_lane())};
        stage.pairs[place] = pair;
    }
    if (total > 0) {
        lwi_mark_needed(lwi_queries_of_warp(queries), wanted, stage.needed);
        lwi_measure_pairs(metric, queries, points, total, stage);
    }
#pragma unroll
    for (int bit = 0; bit < LWI_WARP_QUERIES * LWI_LANE_POINTS; bit++) {
        sums[bit / LWI_LANE_POINTS][bit % LWI_LANE_POINTS] =
            wanted >> bit & 1 ? stage.sums[start++] : T(NAN);
    }
    return true;
}

#endif
