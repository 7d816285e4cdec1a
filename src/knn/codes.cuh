/* The GPU's codes for filter.h: halves, stored as the tensor cores' registers hold them, so that a
 * warp loads them straight from memory. */
#ifndef LWI_KNN_CODES_CUH
#define LWI_KNN_CODES_CUH

#include "cuda/ptx_matrix.cuh"
#include "knn/brute.cuh"
#include "knn/filter.h"

enum {
    LWI_CODE_TILE = 64, /* rows */
    LWI_CODE_STEP = 16, /* dimensions */
    LWI_STEP_WORDS = 4 * LWI_WARP
};

struct lwi_half_codes {
    uint4 *words; /* by tile, step, quarter and lane */
    float *half_squares;
};

LWI_SCALAR int lwi_code_steps(int dimensions) {
    return int(lwi_divide_up(dimensions, LWI_CODE_STEP));
}

static inline lwi_half_codes lwi_take_codes(lwi_parts &parts, int64_t count, int dimensions) {
    const int64_t tiles = lwi_divide_up(count, LWI_CODE_TILE);
    /* The product's loop reads one step, and one tile's squares, ahead. */
    return {lwi_take_part<uint4>(parts, (tiles * lwi_code_steps(dimensions) + 1) * LWI_STEP_WORDS),
            lwi_take_part<float>(parts, (tiles + 1) * LWI_CODE_TILE)};
}

/* Rounding to a half is off by 2^-11, or by 2^-25 among the subnormals. Products of halves are
 * exact. Tensor cores add them with at least a float's precision, but may truncate. So each of a
 * step's 17 addends, and its result, is allowed a whole unit in the last place of the greatest
 * possible total. A stored square is off by two more. */
LWI_SCALAR lwi_precision lwi_half_precision(int dimensions) {
    return {1.01 * 0x1p-11, 1.01 * 0x1p-25 * sqrt(double(dimensions)),
            double(FLT_EPSILON) * ((LWI_CODE_STEP + 2) * lwi_code_steps(dimensions) + 2)};
}

struct lwi_encoding {
    lwi_metric metric;
    lwi_frame frame;
    const void *rows;
    int64_t count;
    int64_t step; /* code i is of row i * step, modulo the count */
    bool queries; /* which are the product's rows, and negated */
    lwi_half_codes codes;
};

enum { LWI_FRAME_THREADS = LWI_FRAME_SAMPLES * 8, LWI_ENCODING_THREADS = 4 * LWI_WARP };

struct lwi_frame_shared {
    double extents[LWI_FRAME_SAMPLES];
};

/* One block. */
LWI_DEVICE void lwi_find_frame(const lwi_encoding &job, lwi_frame_shared &shared) {
    enum { TEAM = LWI_FRAME_THREADS / LWI_FRAME_SAMPLES };
    const int dimensions = job.metric.dimensions;
    for (int dimension = int(threadIdx.x); dimension < dimensions; dimension += LWI_FRAME_THREADS) {
        lwi_frame_dimension(&job.metric, job.rows, job.count, dimension, job.frame);
    }
    __syncthreads();
    const int sample = int(threadIdx.x / TEAM);
    double extent = 0;
    for (int dimension = int(threadIdx.x % TEAM); dimension < dimensions; dimension += TEAM) {
        const double coordinate = lwi_sample(&job.metric, job.rows, job.count, sample, dimension);
        extent = fmax(extent, fabs(lwi_centred(job.frame, coordinate, dimension)));
    }
    for (int apart = 1; apart < TEAM; apart *= 2) {
        extent = fmax(extent, __shfl_xor_sync(LWI_ALL_LANES, extent, apart));
    }
    if (threadIdx.x % TEAM == 0) {
        shared.extents[sample] = extent;
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        *job.frame.scale = lwi_choose_scale(shared.extents);
    }
}

struct lwi_row_coder {
    int64_t place;
    const void *row;
    double square;
    bool hole;
    bool wild;
};

/* The halves of four dimensions. */
LWI_DEVICE uint2 lwi_encode_four(const lwi_encoding &job, double scale, int first,
                                 lwi_row_coder &coder) {
    uint32_t halves[4];
    float square = 0;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const int dimension = min(first + i, job.metric.dimensions - 1);
        const double coordinate = lwi_read_real(job.metric.type, coder.row, dimension);
        const auto moved = float(lwi_centred(job.frame, coordinate, dimension) * scale);
        const bool in_range = fabsf(moved) <= LWI_GREATEST_HALF;
        coder.hole |= !isfinite(coordinate);
        coder.wild |= !in_range;
        halves[i] = lwi_to_half(in_range && dimension == first + i ? moved : 0);
        square += lwi_from_half(halves[i]) * lwi_from_half(halves[i]);
    }
    coder.square += square;
    return {halves[1] << 16 | halves[0], halves[3] << 16 | halves[2]};
}

/* A block for each tile. Points are placed so that each lane's 16 columns of a product are
 * neighbours. */
LWI_DEVICE void lwi_encode_tile(const lwi_encoding &job, lwi_no_shared &) {
    const int group = lwi_lane() / 4;
    lwi_row_coder coders[2];
#pragma unroll
    for (int i = 0; i < 2; i++) {
        const int eighth = 2 * lwi_warp() + i;
        const int64_t place =
            int64_t(blockIdx.x) * LWI_CODE_TILE +
            (job.queries ? 8 * eighth + group : group / 2 * 16 + 2 * eighth + group % 2);
        coders[i] = {place, lwi_row(&job.metric, job.rows, place * job.step % job.count), 0,
                     place >= job.count, false};
    }
    const double scale = job.queries ? -*job.frame.scale : *job.frame.scale;
    const int steps = lwi_code_steps(job.metric.dimensions);
    uint4 *words = job.codes.words + int64_t(blockIdx.x) * steps * LWI_STEP_WORDS + threadIdx.x;
    for (int step = 0; step < steps; step++) {
        const int first = step * LWI_CODE_STEP + lwi_lane() % 4 * 4;
        const uint2 low = lwi_encode_four(job, scale, first, coders[0]);
        const uint2 high = lwi_encode_four(job, scale, first, coders[1]);
        words[step * LWI_STEP_WORDS] = job.queries ? make_uint4(low.x, high.x, low.y, high.y)
                                                   : make_uint4(low.x, low.y, high.x, high.y);
    }
#pragma unroll
    for (const lwi_row_coder &coder : coders) {
        /* NaN outweighs minus infinity, which outweighs a number. */
        double square = coder.hole ? NAN : coder.wild ? -INFINITY : coder.square;
        square += __shfl_xor_sync(LWI_ALL_LANES, square, 1);
        square += __shfl_xor_sync(LWI_ALL_LANES, square, 2);
        if (lwi_lane() % 4 == 0) {
            job.codes.half_squares[coder.place] = float(square / 2);
        }
    }
}

#endif
