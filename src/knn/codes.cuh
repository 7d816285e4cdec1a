/* The GPU's codes for filter.h: halves, stored as the tensor cores' registers hold them, so that a
 * warp loads them straight from memory and multiplies a tile of queries by a tile of points. */
#ifndef LWI_KNN_CODES_CUH
#define LWI_KNN_CODES_CUH

#include "core/layout.h"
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
    double turn; /* the step over the count */
};

/* Queries that have passed too many points, or none if the pointers are null. */
struct lwi_overflow {
    lwi_query_list queries;
    lwi_half_codes codes; /* of all queries */
    float *thresholds;    /* the same */
    lwi_coded_points points;
};

lwi_backend lwi_encode_points_cuda;
size_t lwi_code_bytes_cuda(int64_t count, int dimensions);
lwi_coded_points lwi_coded_points_of(const lwi_brute_job &job);
lw_status lwi_encode_queries(lw_context *context, const lwi_metric &metric, lwi_frame frame,
                             const void *queries, int64_t count, lwi_half_codes codes);

LWI_SCALAR int lwi_code_steps(int dimensions) {
    return int(lwi_divide_up(dimensions, LWI_CODE_STEP));
}

/* The product's loop reads one step, and one tile's squares, ahead. */
static inline lwi_array_part lwi_words_part(lwi_half_codes &codes, int64_t count, int dimensions) {
    const int64_t steps = lwi_divide_up(count, LWI_CODE_TILE) * lwi_code_steps(dimensions);
    return LWI_PART(codes.words, (steps + 1) * LWI_STEP_WORDS);
}

static inline lwi_array_part lwi_squares_part(lwi_half_codes &codes, int64_t count) {
    return LWI_PART(codes.half_squares, lwi_round_up(count, LWI_CODE_TILE) + LWI_CODE_TILE);
}

/* The nearest whole number of turns is off by less than one, which spares a division. */
LWI_DEVICE int64_t lwi_coded_point(const lwi_coded_points &coded, uint32_t place) {
    const int64_t rest = place * coded.step - llrint(place * coded.turn) * coded.count;
    return rest < 0 ? rest + coded.count : rest;
}

/* Rounding to a half is off by 2^-11, or by 2^-25 among the subnormals. Products of halves are
 * exact. Tensor cores add them with at least a float's precision, but may truncate. So each of a
 * step's 17 addends, and its result, is allowed a whole unit in the last place of the greatest
 * possible total. A stored square is off by two more. */
LWI_SCALAR lwi_precision lwi_half_precision(int dimensions) {
    return {1.01 * 0x1p-11, 1.01 * 0x1p-25 * sqrt(double(dimensions)),
            double(FLT_EPSILON) * ((LWI_CODE_STEP + 2) * lwi_code_steps(dimensions) + 2)};
}

/* Scores as words that compare as they do, with any NaN last. */
LWI_DEVICE uint32_t lwi_word_of_score(float score) {
    return ordered(bits_of(score == score ? score : NAN));
}

/* The threshold of a query for which enough points, none of them wild, score at most this. */
LWI_DEVICE float lwi_threshold_from_score(const lwi_metric &metric, lwi_frame frame,
                                          float half_square, uint32_t word, double limit) {
    const lwi_precision precision = lwi_half_precision(metric.dimensions);
    const double sum =
        lwi_scored_sum(&metric, precision, *frame.scale, half_square, unordered(word));
    return lwi_threshold(&metric, precision, *frame.scale, half_square, fmin(sum, limit));
}

/* A bit for each of a lane's scores in a row that passes. */
LWI_DEVICE unsigned lwi_passing_bits(const float (&scores)[16], float threshold) {
    unsigned bits = 0;
#pragma unroll
    for (int column = 0; column < 16; column++) {
        bits |= scores[column] <= threshold ? 1U << column : 0;
    }
    return bits;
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

template <int Rows>
LWI_DEVICE void lwi_start_scores(const float4 (&starts)[4], float (&scores)[Rows][16]) {
#pragma unroll
    for (int i = 0; i < Rows * 4; i++) {
        float *four = &scores[i / 4][i % 4 * 4];
        four[0] = starts[i % 4].x;
        four[1] = starts[i % 4].y;
        four[2] = starts[i % 4].z;
        four[3] = starts[i % 4].w;
    }
}

/* Scores any 16 queries against a tile. A lane names the queries of its two rows. */
LWI_DEVICE void lwi_score_band(const lwi_half_codes &queries, const int32_t (&numbers)[2],
                               const lwi_half_codes &points, int tile, int steps,
                               float (&scores)[2][16]) {
    const auto words_of = [&](int32_t number) {
        const uint4 *first =
            queries.words + int64_t(number / LWI_CODE_TILE) * steps * LWI_STEP_WORDS;
        return &first[number / 16 % 4 * LWI_WARP + number % 8 * 4 + lwi_lane() % 4].x +
               number / 8 % 2;
    };
    const uint32_t *low = words_of(numbers[0]);
    const uint32_t *high = words_of(numbers[1]);
    const uint4 *own = points.words + int64_t(tile) * steps * LWI_STEP_WORDS + lwi_lane();
    float4 starts[4];
    lwi_load_starts(points, tile, starts);
    lwi_start_scores(starts, scores);
#pragma unroll 2
    for (int at = 0; at < steps * LWI_STEP_WORDS; at += LWI_STEP_WORDS) {
        const uint4 rows[] = {{__ldg(low + 4 * at), __ldg(high + 4 * at), __ldg(low + 4 * at + 2),
                               __ldg(high + 4 * at + 2)}};
        uint4 columns[4];
        lwi_load_four(columns, own + at, LWI_WARP);
        lwi_add_matrix_product(rows, columns, scores);
    }
}

/* Two sets of operands take turns, one loading while the other is multiplied. `even` comes with
 * this tile's first step, and leaves with the next tile's. */
LWI_DEVICE void lwi_score_tile(lwi_operand_stream &stream, lwi_operands &even,
                               const float4 (&starts)[4], float (&scores)[8][16]) {
    lwi_start_scores(starts, scores);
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
