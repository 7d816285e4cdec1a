/* The matrix of distances on a GPU: a block for each tile. */
#include "knn/distances.h"

#include "knn/tile.cuh"

template <typename T>
LWI_DEVICE void fill_tile(const lwi_distances_job &job, lwi_tile_stage<T> &stage) {
    const auto across = unsigned(lwi_divide_up(job.count, LWI_BLOCK_POINTS));
    const int64_t first_query = int64_t(blockIdx.x / across) * LWI_BLOCK_QUERIES;
    const int64_t first = int64_t(blockIdx.x % across) * LWI_BLOCK_POINTS;
    const lwi_tile_rows queries = {job.queries, nullptr, first_query,
                                   int(lwi_min(LWI_BLOCK_QUERIES, job.query_count - first_query))};
    const lwi_tile_rows points = {job.points, nullptr, first,
                                  int(lwi_min(LWI_BLOCK_POINTS, job.count - first))};
    T sums[LWI_WARP_QUERIES][LWI_LANE_POINTS] = {};
    lwi_measure_tile(job.metric, queries, points, false, stage, sums);
    const int first_row = lwi_warp() * LWI_WARP_QUERIES;
    T *distances = static_cast<T *>(job.distances) + (first_query + first_row) * job.count + first;
#pragma unroll
    for (int row = 0; row < LWI_WARP_QUERIES; row++) {
#pragma unroll
        for (int i = 0; i < LWI_LANE_POINTS; i++) {
            const int column = i * LWI_WARP + lwi_lane();
            if (first_row + row < queries.count && column < points.count) {
                const T sum = sums[row][i];
                distances[row * job.count + column] =
                    job.metric.kind == LW_EUCLIDEAN ? sqrt(sum) : sum;
            }
        }
    }
}

template <typename T>
static lw_status fill_matrix(lw_context *context, const lwi_distances_job &job) {
    const int64_t tiles = lwi_divide_up(job.query_count, LWI_BLOCK_QUERIES) *
                          lwi_divide_up(job.count, LWI_BLOCK_POINTS);
    return lwi_launch<fill_tile<T>, LWI_TILE_THREADS, lwi_resident_tiles<T>>(context, tiles, job);
}

lw_status lwi_distances_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_distances_job *>(untyped);
    return job.metric.type == LW_F32 ? fill_matrix<float>(context, job)
                                     : fill_matrix<double>(context, job);
}
