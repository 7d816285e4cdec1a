/* A block finds the exact sums of up to 64 queries and 128 points. Each warp has an equal run of
 * the queries, and lane l has points l, l + 32, l + 64 and l + 96.
 *
 * A term is three instructions, which leaves little room for others. So rows go to shared memory as
 * they lie, a line at a time, and the next lines arrive while those are used. Zeros pad a row's
 * last packet, and their terms change no sum. */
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
    LWI_LEAST_TILE_QUERIES = 16, /* of the smaller tiles that spread a small job over the GPU */
    LWI_LINE_PACKETS = 8,        /* which span the banks */
    LWI_STAGED_ROWS = LWI_BLOCK_QUERIES + LWI_BLOCK_POINTS,
    LWI_ROWS_AT_ONCE = LWI_TILE_THREADS / LWI_LINE_PACKETS,
    LWI_THREAD_ROWS = LWI_STAGED_ROWS / LWI_ROWS_AT_ONCE
};

template <typename T>
constexpr int lwi_resident_tiles = sizeof(T) == 4 ? 3 : 2;

template <typename T>
constexpr int lwi_packet_items = LWI_PACKET_BYTES / sizeof(T);

/* A line of each query, of each point and of the weights. */
template <typename T>
using lwi_staged_rows = lwi_packet<T>[LWI_STAGED_ROWS + 1][LWI_LINE_PACKETS];

template <typename T>
struct lwi_tile_stage {
    lwi_staged_rows<T> sides[2];
};

/* A tile's rows are the first `count` from `first`, or those with the numbers there. */
struct lwi_tile_rows {
    const void *rows;
    const int32_t *numbers;
    int32_t first;
    int count;
};

LWI_DEVICE int32_t lwi_tile_row(const lwi_tile_rows &rows, int place) {
    return rows.numbers != nullptr ? rows.numbers[rows.first + place] : rows.first + place;
}

/* The places of a warp's queries in its tile. */
struct lwi_warp_queries {
    int first;
    int count; /* may be negative */
};

LWI_DEVICE lwi_warp_queries lwi_queries_of_warp(const lwi_tile_rows &queries) {
    constexpr unsigned warps = LWI_TILE_THREADS / LWI_WARP;
    const int each = int((queries.count + warps - 1) / warps);
    return {lwi_warp() * each, min(each, queries.count - lwi_warp() * each)};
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

/* A thread stages one packet of every 32nd row. */
struct lwi_tile_sources {
    const void *queries;
    const void *points;
    int32_t numbers[LWI_THREAD_ROWS]; /* -1 for a row that is not needed */
    bool aligned;
};

/* needed(row) says which of the staged rows are. */
template <typename T, typename Needed>
LWI_DEVICE lwi_tile_sources lwi_find_sources(const lwi_metric &metric, const lwi_tile_rows &queries,
                                             const lwi_tile_rows &points, Needed needed) {
    lwi_tile_sources sources = {queries.rows,
                                points.rows,
                                {},
                                metric.dimensions % lwi_packet_items<T> == 0 &&
                                    lwi_is_aligned(queries.rows, LWI_PACKET_BYTES) &&
                                    lwi_is_aligned(points.rows, LWI_PACKET_BYTES)};
#pragma unroll
    for (int i = 0; i < LWI_THREAD_ROWS; i++) {
        const bool is_query = i * LWI_ROWS_AT_ONCE < LWI_BLOCK_QUERIES;
        const int row = i * LWI_ROWS_AT_ONCE + int(threadIdx.x / LWI_LINE_PACKETS);
        const int place = is_query ? row : row - LWI_BLOCK_QUERIES;
        const lwi_tile_rows &rows = is_query ? queries : points;
        sources.numbers[i] = place < rows.count && needed(row) ? lwi_tile_row(rows, place) : -1;
    }
    return sources;
}

/* If the points are `Swizzled`, packet c of point p lies at c ^ p % 8, so that neighbouring points'
 * are in different banks. Padding would do that too, but makes the copies four times dearer. */
template <bool Swizzled, typename T>
LWI_DEVICE void lwi_stage_lines(const lwi_metric &metric, const lwi_tile_sources &sources,
                                int first, lwi_staged_rows<T> &staged) {
    const unsigned place = threadIdx.x / LWI_LINE_PACKETS;
    const unsigned column = threadIdx.x % LWI_LINE_PACKETS;
    const int dimension = first + int(column) * lwi_packet_items<T>;
    const int left = metric.dimensions - dimension;
    if (left <= 0) {
        return;
    }
    const auto for_rows = [&](auto copy) {
#pragma unroll
        for (int i = 0; i < LWI_THREAD_ROWS; i++) {
            const bool is_query = i * LWI_ROWS_AT_ONCE < LWI_BLOCK_QUERIES;
            const T *rows =
                static_cast<const T *>(is_query ? sources.queries : sources.points) + dimension;
            const unsigned target =
                Swizzled && !is_query ? column ^ place % LWI_LINE_PACKETS : column;
            if (sources.numbers[i] >= 0) {
                copy(staged[i * LWI_ROWS_AT_ONCE + place][target],
                     rows + int64_t(sources.numbers[i]) * metric.dimensions);
            }
        }
    };
    if (sources.aligned) {
        for_rows(
            [](lwi_packet<T> &target, const T *source) { lwi_copy_to_shared(&target, source); });
    } else {
        for_rows([left](lwi_packet<T> &target, const T *source) {
            lwi_store_packet(target.items, lwi_padded_packet(source, left));
        });
    }
    if (metric.weights != nullptr && place == 0) {
        staged[LWI_STAGED_ROWS][column] =
            lwi_padded_packet(static_cast<const T *>(metric.weights) + dimension, left);
    }
}

/* Calls add(staged, packets) for each line of the rows in turn. */
template <bool Swizzled, typename T, typename Add>
LWI_DEVICE void lwi_stream_tile(const lwi_metric &metric, const lwi_tile_sources &sources,
                                lwi_tile_stage<T> &stage, Add add) {
    constexpr int items = lwi_packet_items<T>;
    constexpr int width = LWI_LINE_PACKETS * items;
    __syncthreads();
    lwi_stage_lines<Swizzled>(metric, sources, 0, stage.sides[0]);
    for (int first = 0, side = 0; first < metric.dimensions; first += width, side ^= 1) {
        lwi_await_copies();
        __syncthreads();
        lwi_stage_lines<Swizzled>(metric, sources, first + width, stage.sides[side ^ 1]);
        add(stage.sides[side],
            int(unsigned(min(width, metric.dimensions - first) + items - 1) / items));
    }
}

/* Unless the warp's queries are `Whole`, it looks for their end after every second one. */
template <bool Weighted, bool Manhattan, bool Whole, typename T>
LWI_DEVICE void lwi_add_terms(const lwi_staged_rows<T> &staged, int packets,
                              lwi_warp_queries queries,
                              T (&sums)[LWI_WARP_QUERIES][LWI_LANE_POINTS]) {
    constexpr int items = lwi_packet_items<T>;
#pragma unroll 1
    for (int column = 0; column < packets; column++) {
        const auto row = [&](int place, unsigned swizzle = 0) {
            return lwi_load_packet<items>(staged[place][column ^ swizzle].items);
        };
        const lwi_packet<T> weights = Weighted ? row(LWI_STAGED_ROWS) : lwi_packet<T>{};
        lwi_packet<T> points[LWI_LANE_POINTS];
#pragma unroll
        for (int i = 0; i < LWI_LANE_POINTS; i++) {
            points[i] =
                row(LWI_BLOCK_QUERIES + i * LWI_WARP + lwi_lane(), threadIdx.x % LWI_LINE_PACKETS);
        }
#pragma unroll
        for (int query = 0; query < LWI_WARP_QUERIES; query++) {
            if (!Whole && query % 2 == 0 && query >= queries.count) {
                break;
            }
            const lwi_packet<T> own = row(queries.first + query);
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

/* The sums start at 0. Those of places past a count may end as anything. */
template <typename T>
LWI_DEVICE void lwi_measure_tile(const lwi_metric &metric, const lwi_tile_rows &queries,
                                 const lwi_tile_rows &points, lwi_tile_stage<T> &stage,
                                 T (&sums)[LWI_WARP_QUERIES][LWI_LANE_POINTS]) {
    const lwi_warp_queries own = lwi_queries_of_warp(queries);
    const auto add = [&](const lwi_staged_rows<T> &staged, int packets) {
        const bool manhattan = metric.kind == LW_MANHATTAN;
        if (own.count <= 0) {
            return;
        }
        if (metric.weights != nullptr) {
            manhattan ? lwi_add_terms<true, true, false>(staged, packets, own, sums)
                      : lwi_add_terms<true, false, false>(staged, packets, own, sums);
        } else if (manhattan) {
            lwi_add_terms<false, true, false>(staged, packets, own, sums);
        } else {
            own.count == LWI_WARP_QUERIES
                ? lwi_add_terms<false, false, true>(staged, packets, own, sums)
                : lwi_add_terms<false, false, false>(staged, packets, own, sums);
        }
    };
    lwi_stream_tile<true>(
        metric, lwi_find_sources<T>(metric, queries, points, [](int) { return true; }), stage, add);
}

#endif
