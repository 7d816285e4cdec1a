/* A block finds the exact sums of 64 queries and 128 points. Warp w has queries 8w to 8w + 7, and
 * lane l has points l, l + 32, l + 64 and l + 96.
 *
 * A term is three instructions, which leaves little room for others. So rows go to shared memory as
 * they lie, a few packets at a time, and the next ones arrive while those are used. Zeros pad a
 * row's last packet, and their terms change no sum. */
#ifndef LWI_KNN_TILE_CUH
#define LWI_KNN_TILE_CUH

#include "cuda/packet.cuh"
#include "cuda/ptx.cuh"
#include "knn/metric.h"

enum {
    LWI_TILE_THREADS = 256,
    LWI_WARP_QUERIES = 8,
    LWI_LANE_POINTS = 4,
    LWI_BLOCK_QUERIES = LWI_WARP_QUERIES * LWI_TILE_THREADS / LWI_WARP,
    LWI_BLOCK_POINTS = LWI_LANE_POINTS * LWI_WARP,
    LWI_STAGED_PACKETS = LWI_TILE_THREADS / LWI_BLOCK_QUERIES, /* of each row */
    LWI_STAGED_ROWS = LWI_BLOCK_QUERIES + LWI_BLOCK_POINTS
};

template <typename T>
constexpr int lwi_resident_tiles = sizeof(T) == 4 ? 3 : 2;

template <typename T>
constexpr int lwi_packet_items = LWI_PACKET_BYTES / sizeof(T);

/* The queries, the points and the weights. A spare packet spreads the rows over the banks. */
template <typename T>
using lwi_staged_rows = lwi_packet<T>[LWI_STAGED_ROWS + 1][LWI_STAGED_PACKETS + 1];

template <typename T>
struct lwi_tile_stage {
    lwi_staged_rows<T> sides[2];
};

/* A tile's rows are the first `count` from `first`, or those with the numbers there. */
struct lwi_tile_rows {
    const void *rows;
    const int32_t *numbers;
    int64_t first;
    int count;
};

LWI_DEVICE int64_t lwi_tile_row(const lwi_tile_rows &rows, int place) {
    const int64_t row = rows.first + place;
    return rows.numbers != nullptr ? rows.numbers[row] : row;
}

/* At least one item is `left` in the row. */
template <typename T>
LWI_DEVICE lwi_packet<T> lwi_padded_packet(const T *items, int left) {
    lwi_packet<T> packet;
#pragma unroll
    for (int i = 0; i < lwi_packet_items<T>; i++) {
        packet.items[i] = i == 0 || i < left ? __ldg(items + i) : T(0);
    }
    return packet;
}

/* A thread stages packets of the query at its place, and of every 64th point from there. */
template <typename T>
struct lwi_tile_sources {
    const T *query;
    const T *point;
    int queries;
    int points;
    bool aligned;
};

template <typename T>
LWI_DEVICE void lwi_stage_rows(const lwi_metric &metric, const lwi_tile_sources<T> &sources,
                               int first, lwi_staged_rows<T> &staged) {
    const int place = int(threadIdx.x / LWI_STAGED_PACKETS);
    const int column = int(threadIdx.x % LWI_STAGED_PACKETS);
    const int dimension = first + column * lwi_packet_items<T>;
    const int left = metric.dimensions - dimension;
    if (left <= 0) {
        return;
    }
    const auto stage = [&](int row, const T *source) {
        if (sources.aligned) {
            lwi_copy_to_shared(&staged[row][column], source);
        } else {
            lwi_store_packet(staged[row][column].items, lwi_padded_packet(source, left));
        }
    };
    if (place < sources.queries) {
        stage(place, sources.query + dimension);
    }
#pragma unroll
    for (int later = 0; later < LWI_BLOCK_POINTS; later += LWI_BLOCK_QUERIES) {
        if (place + later < sources.points) {
            stage(LWI_BLOCK_QUERIES + place + later,
                  sources.point + (later * metric.dimensions + dimension));
        }
    }
    if (metric.weights != nullptr && place == 0) {
        staged[LWI_STAGED_ROWS][column] =
            lwi_padded_packet(static_cast<const T *>(metric.weights) + dimension, left);
    }
}

template <bool Weighted, bool Manhattan, typename T>
LWI_DEVICE void lwi_add_terms(const lwi_staged_rows<T> &staged, int packets,
                              T (&sums)[LWI_WARP_QUERIES][LWI_LANE_POINTS]) {
    constexpr int items = lwi_packet_items<T>;
#pragma unroll 1
    for (int column = 0; column < packets; column++) {
        const auto row = [&](int place) {
            return lwi_load_packet<items>(staged[place][column].items);
        };
        const lwi_packet<T> weights = Weighted ? row(LWI_STAGED_ROWS) : lwi_packet<T>{};
        lwi_packet<T> points[LWI_LANE_POINTS];
#pragma unroll
        for (int i = 0; i < LWI_LANE_POINTS; i++) {
            points[i] = row(LWI_BLOCK_QUERIES + i * LWI_WARP + lwi_lane());
        }
#pragma unroll
        for (int query = 0; query < LWI_WARP_QUERIES; query++) {
            const lwi_packet<T> own = row(lwi_warp() * LWI_WARP_QUERIES + query);
#pragma unroll
            for (int turn = 0; turn < items * LWI_LANE_POINTS; turn++) {
                const int item = turn / LWI_LANE_POINTS;
                const int i = turn % LWI_LANE_POINTS;
                sums[query][i] += lwi_term(own.items[item] - points[i].items[item],
                                           Weighted ? weights.items[item] : T(1), Manhattan);
            }
        }
    }
}

/* The points have no `numbers`. The sums of places past a count may be anything. */
template <typename T>
LWI_DEVICE void lwi_measure_tile(const lwi_metric &metric, const lwi_tile_rows &queries,
                                 const lwi_tile_rows &points, lwi_tile_stage<T> &stage,
                                 T (&sums)[LWI_WARP_QUERIES][LWI_LANE_POINTS]) {
    constexpr int items = lwi_packet_items<T>;
    constexpr int width = LWI_STAGED_PACKETS * items;
    const int dimensions = metric.dimensions;
    const auto source = [&](const lwi_tile_rows &rows) {
        const int place = min(int(threadIdx.x / LWI_STAGED_PACKETS), rows.count - 1);
        return static_cast<const T *>(rows.rows) + lwi_tile_row(rows, place) * dimensions;
    };
    const lwi_tile_sources<T> sources = {
        source(queries), source(points), queries.count, points.count,
        dimensions % items == 0 && lwi_is_aligned(queries.rows, LWI_PACKET_BYTES) &&
            lwi_is_aligned(points.rows, LWI_PACKET_BYTES)};
    __syncthreads();
    lwi_stage_rows(metric, sources, 0, stage.sides[0]);
    for (int first = 0, side = 0; first < dimensions; first += width, side ^= 1) {
        lwi_await_copies();
        __syncthreads();
        lwi_stage_rows(metric, sources, first + width, stage.sides[side ^ 1]);
        if (lwi_warp() * LWI_WARP_QUERIES >= queries.count) {
            continue;
        }
        const int packets = int(unsigned(min(width, dimensions - first) + items - 1) / items);
        const lwi_staged_rows<T> &staged = stage.sides[side];
        if (metric.kind == LW_MANHATTAN) {
            metric.weights != nullptr ? lwi_add_terms<true, true>(staged, packets, sums)
                                      : lwi_add_terms<false, true>(staged, packets, sums);
        } else {
            metric.weights != nullptr ? lwi_add_terms<true, false>(staged, packets, sums)
                                      : lwi_add_terms<false, false>(staged, packets, sums);
        }
    }
}

#endif
