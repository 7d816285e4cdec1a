/* The GPU's codes for filter.h: halves, stored as the tensor cores' registers hold them, so that a
 * warp loads them straight from memory and multiplies a tile of queries by a tile of points. */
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

/* Code i is of point i * step, modulo the count. */
struct lwi_coded_points {
    lwi_frame frame;
    lwi_half_codes codes;
    int64_t count;
    int64_t step;
};

lwi_backend lwi_encode_points_cuda;
size_t lwi_code_bytes_cuda(int64_t count, int dimensions);
lwi_coded_points lwi_coded_points_of(const lwi_brute_job &job);
lw_status lwi_encode_queries(lw_context *context, const lwi_metric &metric, lwi_frame frame,
                             const void *queries, int64_t count, lwi_half_codes codes);

LWI_SCALAR int lwi_code_steps(int dimensions) {
    return int(lwi_divide_up(dimensions, LWI_CODE_STEP));
}

static inline lwi_half_codes lwi_take_codes(lwi_parts &parts, int64_t count, int dimensions) {
    const int64_t tiles = lwi_divide_up(count, LWI_CODE_TILE);
    /* The product's loop reads one step, and one tile's squares, ahead. */
    return {lwi_take_part<uint4>(parts, (tiles * lwi_code_steps(dimensions) + 1) * LWI_STEP_WORDS),
            lwi_take_part<float>(parts, (tiles + 1) * LWI_CODE_TILE)};
}

LWI_DEVICE int64_t lwi_coded_point(const lwi_coded_points &coded, uint32_t place) {
    return int64_t(place * uint64_t(coded.step) % coded.count);
}

/* Rounding to a half is off by 2^-11, or by 2^-25 among the subnormals. Products of halves are
 * exact. Tensor cores add them with at least a float's precision, but may truncate. So each of a
 * step's 17 addends, and its result, is allowed a whole unit in the last place of the greatest
 * possible total. A stored square is off by two more. */
LWI_SCALAR lwi_precision lwi_half_precision(int dimensions) {
    return {1.01 * 0x1p-11, 1.01 * 0x1p-25 * sqrt(double(dimensions)),
            double(FLT_EPSILON) * ((LWI_CODE_STEP + 2) * lwi_code_steps(dimensions) + 2)};
}

template <typename Word>
LWI_DEVICE void lwi_load_four(Word (&target)[4], const Word *source, int spacing) {
#pragma unroll
    for (int i = 0; i < 4; i++) {
        target[i] = __ldg(source + i * spacing);
    }
}

struct lwi_operands {
    uint4 rows[4];
    uint4 columns[4];
};

/* A lane's place in its queries' codes, which it goes round, and in the points' codes. */
struct lwi_operand_stream {
    const uint4 *queries;
    const uint4 *points;
    int steps;
};

LWI_DEVICE lwi_operand_stream lwi_stream_from(const uint4 *queries, int query_tile,
                                              const uint4 *points, int tile, int steps) {
    return {queries + int64_t(query_tile) * steps * LWI_STEP_WORDS + lwi_lane(),
            points + int64_t(tile) * steps * LWI_STEP_WORDS + lwi_lane(), steps};
}

/* The half squares of this lane's 16 points in a tile, which its scores start from. */
LWI_DEVICE void lwi_load_starts(const lwi_half_codes &points, int tile, float4 (&starts)[4]) {
    const float *own = points.half_squares + int64_t(tile) * LWI_CODE_TILE + lwi_lane() % 4 * 16;
    lwi_load_four(starts, reinterpret_cast<const float4 *>(own), 1);
}

LWI_DEVICE void lwi_load_operands(lwi_operand_stream &stream, int step, lwi_operands &operands) {
    lwi_load_four(operands.columns, stream.points, LWI_WARP);
    lwi_load_four(operands.rows, stream.queries + (step < stream.steps ? step : 0) * LWI_STEP_WORDS,
                  LWI_WARP);
    stream.points += LWI_STEP_WORDS;
}

/* Two sets of operands take turns, one loading while the other is multiplied. `even` comes with
 * this tile's first step, and leaves with the next tile's. */
LWI_DEVICE void lwi_score_tile(lwi_operand_stream &stream, lwi_operands &even,
                               const float4 (&starts)[4], float (&scores)[8][16]) {
#pragma unroll
    for (int i = 0; i < 8 * 4; i++) {
        float *four = &scores[i / 4][i % 4 * 4];
        four[0] = starts[i % 4].x;
        four[1] = starts[i % 4].y;
        four[2] = starts[i % 4].z;
        four[3] = starts[i % 4].w;
    }
    lwi_operands odd;
    lwi_load_operands(stream, 1, odd);
    lwi_add_matrix_product(even.rows, even.columns, scores);
    int step = 1;
#pragma unroll 1
    for (; step + 1 < stream.steps; step += 2) {
        lwi_load_operands(stream, step + 1, even);
        lwi_add_matrix_product(odd.rows, odd.columns, scores);
        lwi_load_operands(stream, step + 2, odd);
        lwi_add_matrix_product(even.rows, even.columns, scores);
    }
    if (step < stream.steps) {
        lwi_load_operands(stream, 0, even);
        lwi_add_matrix_product(odd.rows, odd.columns, scores);
    } else {
        even = odd;
    }
}

#endif
