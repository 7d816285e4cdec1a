/* The matrix of distances on a GPU: a block for each tile. */
#include "knn/brute.cuh"
#include "knn/sparse_tile.cuh"

enum { LONG_ROW = 32 /* from here on, reading the rows matters more than writing the matrix */ };

struct matrix_job : lwi_distances_job {
    lwi_wanted_pairs wanted;
    int tile_queries;
    int64_t query_pitch; /* in the matrix */
    int64_t point_pitch;
    bool down_first = false; /* neighbouring blocks share their points, and not their queries */
};

template <bool Whole, typename T>
LWI_DEVICE void store_tile(const matrix_job &job, const lwi_tile_rows &queries,
                           const lwi_tile_rows &points,
                           const T (&sums)[LWI_WARP_QUERIES][LWI_LANE_POINTS]) {
    const lwi_warp_queries own = lwi_queries_of_warp(queries);
    const int64_t point_pitch = Whole ? 1 : job.point_pitch;
    T *distances = static_cast<T *>(job.distances) + (queries.first + own.first) * job.query_pitch +
                   (points.first + lwi_lane()) * point_pitch;
#pragma unroll
    for (int row = 0; row < LWI_WARP_QUERIES; row++, distances += job.query_pitch) {
#pragma unroll
        for (int i = 0; i < LWI_LANE_POINTS; i++) {
            if (Whole || (row < own.count && i * LWI_WARP + lwi_lane() < points.count)) {
                distances[i * LWI_WARP * point_pitch] = sums[row][i];
            }
        }
    }
}

template <typename T>
LWI_DEVICE void fill_tile(const matrix_job &job, lwi_sparse_stage<T> &stage) {
    const lwi_query_list &listed = job.wanted.queries;
    const auto down = unsigned(lwi_divide_up(job.query_count, job.tile_queries));
    const auto across = unsigned(lwi_divide_up(job.count, LWI_BLOCK_POINTS));
    const int64_t first_query =
        int64_t(job.down_first ? blockIdx.x % down : blockIdx.x / across) * job.tile_queries;
    const int64_t first =
        int64_t(job.down_first ? blockIdx.x / down : blockIdx.x % across) * LWI_BLOCK_POINTS;
    const int64_t query_count = listed.count != nullptr ? *listed.count : job.query_count;
    if (first_query >= query_count) {
        return;
    }
    const lwi_tile_rows queries = {job.queries, listed.numbers, int32_t(first_query),
                                   int(lwi_min(job.tile_queries, query_count - first_query))};
    const lwi_tile_rows points = {job.points, nullptr, int32_t(first),
                                  int(lwi_min(LWI_BLOCK_POINTS, job.count - first))};
    T sums[LWI_WARP_QUERIES][LWI_LANE_POINTS] = {};
    const auto word = [&](int place, int i) {
        return job.wanted
            .bits[lwi_tile_row(queries, place) * job.wanted.pitch + first / LWI_WARP + i];
    };
    if (listed.count == nullptr ||
        !lwi_measure_wanted(job.metric, queries, points, lwi_wanted_sums(queries, word), stage,
                            sums)) {
        lwi_measure_tile(job.metric, queries, points, stage.rows, sums);
    }
    if (job.metric.kind == LW_EUCLIDEAN) {
#pragma unroll
        for (int row = 0; row < LWI_WARP_QUERIES; row++) {
            if (row >= lwi_queries_of_warp(queries).count) {
                break;
            }
#pragma unroll
            for (T &sum : sums[row]) {
                sum = sqrt(sum);
            }
        }
    }
    if (queries.count + points.count == LWI_STAGED_ROWS && job.point_pitch == 1) {
        store_tile<true>(job, queries, points, sums);
    } else {
        store_tile<false>(job, queries, points, sums);
    }
}

static int64_t tiles_of(const matrix_job &job) {
    return lwi_divide_up(job.query_count, job.tile_queries) *
           lwi_divide_up(job.count, LWI_BLOCK_POINTS);
}

/* A tile's lanes are idle for want of points, but it does less work for want of queries. So a
 * few points take the queries' part, which gives the same sums. A small matrix takes smaller tiles.
 */
lw_status lwi_fill_matrix(lw_context *context, const lwi_distances_job &given,
                          lwi_wanted_pairs wanted) {
    matrix_job job = {given, wanted, LWI_BLOCK_QUERIES, given.count, 1};
    if (given.count <= LWI_BLOCK_QUERIES && given.query_count > given.count &&
        wanted.bits == nullptr) {
        job = {{given.metric, given.points, given.count, given.queries, given.query_count,
                given.distances},
               wanted,
               LWI_BLOCK_QUERIES,
               1,
               given.count};
    }
    while (job.tile_queries > LWI_LEAST_TILE_QUERIES &&
           2 * tiles_of(job) <= context->gpu->multiprocessors) {
        job.tile_queries /= 2;
    }
    job.down_first = job.query_count < job.count && job.metric.dimensions >= LONG_ROW;
    const int64_t tiles = tiles_of(job);
    return job.metric.type == LW_F32
               ? lwi_launch<fill_tile<float>, LWI_TILE_THREADS, lwi_resident_tiles<float>>(
                     context, tiles, job)
               : lwi_launch<fill_tile<double>, LWI_TILE_THREADS, lwi_resident_tiles<double>>(
                     context, tiles, job);
}

lw_status lwi_distances_cuda(lw_context *context, const void *job) {
    return lwi_fill_matrix(context, *static_cast<const lwi_distances_job *>(job), {});
}
