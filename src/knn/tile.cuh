/* A block finds the exact sums of 64 queries and 128 points. Warp w has queries 8w to 8w + 7, and
 * lane l has points l, l + 32, l + 64 and l + 96. */
#ifndef LWI_KNN_TILE_CUH
#define LWI_KNN_TILE_CUH

#include "cuda/launch.cuh"
#include "knn/metric.h"

enum {
    LWI_TILE_THREADS = 256,
    LWI_WARP_QUERIES = 8,
    LWI_LANE_POINTS = 4,
    LWI_BLOCK_QUERIES = LWI_WARP_QUERIES * LWI_TILE_THREADS / LWI_WARP,
    LWI_BLOCK_POINTS = LWI_LANE_POINTS * LWI_WARP,
    LWI_STAGED_DIMENSIONS = 16
};

template <typename T>
constexpr int lwi_resident_tiles = sizeof(T) == 4 ? 3 : 2;

template <typename T, int Count>
struct alignas(16) lwi_coordinates {
    T of[Count];
};

/* Each dimension's coordinates are side by side, and padded to spread the banks. */
template <typename T>
struct lwi_tile_stage {
    lwi_coordinates<T, LWI_LANE_POINTS> points[LWI_STAGED_DIMENSIONS][LWI_WARP + 1];
    lwi_coordinates<T, LWI_WARP_QUERIES> queries[LWI_STAGED_DIMENSIONS][LWI_WARP_QUERIES + 1];
    T weights[LWI_STAGED_DIMENSIONS];
};

/* A tile's rows are the first `count` from `first`, or those with the numbers there. */
struct lwi_tile_rows {
    const void *rows;
    const int32_t *numbers;
    int64_t first;
    int count;
};

LWI_DEVICE int64_t lwi_tile_row(const lwi_tile_rows &rows, int place) {
    const int64_t row = rows.first + min(place, rows.count - 1);
    return rows.numbers != nullptr ? rows.numbers[row] : row;
}

/* Neighbouring threads read neighbouring dimensions, of which there are at most 2^width_bits. */
template <int Slots, bool Points, typename T>
LWI_DEVICE void lwi_stage_rows(const lwi_tile_rows &rows, int dimensions, int first, int width_bits,
                               T *staged, int pitch) {
    enum { MOST_TURNS = Slots * LWI_STAGED_DIMENSIONS / LWI_TILE_THREADS };
    const int dimension = int(threadIdx.x) & ((1 << width_bits) - 1);
    if (first + dimension >= dimensions) {
        return;
    }
    const T *column = static_cast<const T *>(rows.rows) + first + dimension;
    T coordinates[MOST_TURNS];
#pragma unroll
    for (int turn = 0; turn < MOST_TURNS; turn++) {
        const int slot = (turn * LWI_TILE_THREADS + int(threadIdx.x)) >> width_bits;
        const int place =
            Points ? slot % LWI_LANE_POINTS * LWI_WARP + slot / LWI_LANE_POINTS : slot;
        if (slot < Slots) {
            coordinates[turn] = __ldg(column + lwi_tile_row(rows, place) * dimensions);
        }
    }
#pragma unroll
    for (int turn = 0; turn < MOST_TURNS; turn++) {
        const int slot = (turn * LWI_TILE_THREADS + int(threadIdx.x)) >> width_bits;
        if (slot < Slots) {
            staged[dimension * pitch + slot] = coordinates[turn];
        }
    }
}

template <bool Weighted, bool Manhattan, typename T>
LWI_DEVICE void lwi_add_terms(const lwi_tile_stage<T> &stage, int width,
                              T (&sums)[LWI_WARP_QUERIES][LWI_LANE_POINTS]) {
#pragma unroll 2
    for (int dimension = 0; dimension < width; dimension++) {
        const auto points = stage.points[dimension][lwi_lane()];
        const auto queries = stage.queries[dimension][lwi_warp()];
        const T weight = Weighted ? stage.weights[dimension] : T(1);
#pragma unroll
        for (int query = 0; query < LWI_WARP_QUERIES; query++) {
#pragma unroll
            for (int i = 0; i < LWI_LANE_POINTS; i++) {
                sums[query][i] += lwi_term(queries.of[query] - points.of[i], weight, Manhattan);
            }
        }
    }
}

/* Places past a count repeat the last row. `same_queries` promises those of the previous call. */
template <typename T>
LWI_DEVICE void lwi_measure_tile(const lwi_metric &metric, const lwi_tile_rows &queries,
                                 const lwi_tile_rows &points, bool same_queries,
                                 lwi_tile_stage<T> &stage,
                                 T (&sums)[LWI_WARP_QUERIES][LWI_LANE_POINTS]) {
    const int dimensions = metric.dimensions;
    const T *weights = static_cast<const T *>(metric.weights);
    for (int first = 0; first < dimensions; first += LWI_STAGED_DIMENSIONS) {
        const int width = min(int(LWI_STAGED_DIMENSIONS), dimensions - first);
        const int width_bits = 32 - __clz(width - 1);
        __syncthreads();
        lwi_stage_rows<LWI_BLOCK_POINTS, true>(points, dimensions, first, width_bits,
                                               reinterpret_cast<T *>(stage.points),
                                               (LWI_WARP + 1) * LWI_LANE_POINTS);
        if (!same_queries || dimensions > LWI_STAGED_DIMENSIONS) {
            lwi_stage_rows<LWI_BLOCK_QUERIES, false>(queries, dimensions, first, width_bits,
                                                     reinterpret_cast<T *>(stage.queries),
                                                     LWI_BLOCK_QUERIES + LWI_WARP_QUERIES);
            if (int(threadIdx.x) < width) {
                stage.weights[threadIdx.x] = weights != nullptr ? weights[first + threadIdx.x] : 1;
            }
        }
        __syncthreads();
        if (lwi_warp() * LWI_WARP_QUERIES >= queries.count) {
            continue;
        }
        if (metric.kind == LW_MANHATTAN) {
            lwi_add_terms<true, true>(stage, width, sums);
        } else if (weights != nullptr) {
            lwi_add_terms<true, false>(stage, width, sums);
        } else {
            lwi_add_terms<false, false>(stage, width, sums);
        }
    }
}

#endif
