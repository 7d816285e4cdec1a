#include "knn/host_filter.h"

#include "cpu/simd_dot.h"

/* The tile of dot products fills half the registers. */
enum {
    LANES = LWI_VECTOR_BYTES / 4,
    TILE_QUERIES = LWI_VECTOR_BYTES == 64 ? 8 : 4,
    TILE_VECTORS = 2,
    PADDING = 4 * LWI_VECTOR_BYTES / 8
};

static void find_frame(const lwi_metric *metric, const void *points, int64_t count,
                       lwi_frame frame) {
    double extents[LWI_FRAME_SAMPLES] = {0};
    for (int dimension = 0; dimension < metric->dimensions; dimension++) {
        lwi_frame_dimension(metric, points, count, dimension, frame);
        for (int sample = 0; sample < LWI_FRAME_SAMPLES; sample++) {
            const double coordinate = lwi_sample(metric, points, count, sample, dimension);
            const double extent = fabs(lwi_centred(frame, coordinate, dimension));
            extents[sample] = extent > extents[sample] ? extent : extents[sample];
        }
    }
    *frame.scale = lwi_choose_scale(extents);
}

/* Writes y and PADDING zeros, and returns its norm. */
static double move_row(const lwi_metric *metric, lwi_frame frame, const void *row,
                       double *restrict moved) {
    const int dimensions = metric->dimensions;
    const lw_type type = metric->type;
    const double scale = *frame.scale;
    memset(moved + dimensions, 0, PADDING * sizeof *moved);
    for (int i = 0; i < dimensions; i++) {
        moved[i] = lwi_centred(frame, lwi_read_real(type, row, i), i) * scale;
    }
    lwi_f64s squares[4] = {0};
    for (int first = 0; first < dimensions; first += PADDING) {
        for (int part = 0; part < 4; part++) {
            const lwi_f64s some = (lwi_f64s)lwi_load(moved + first + part * PADDING / 4);
            squares[part] += some * some;
        }
    }
    const lwi_f64s totals = (squares[0] + squares[1]) + (squares[2] + squares[3]);
    double total = 0;
    for (int lane = 0; lane < PADDING / 4; lane++) {
        total += totals[lane];
    }
    return sqrt(total);
}

static void encode_row(const lwi_metric *metric, lwi_frame frame, const void *row, int lane,
                       lwi_code_panel *panel) {
    double moved[LWI_FILTER_MOST_DIMENSIONS + PADDING];
    const double norm = move_row(metric, frame, row, moved);
    const double most_norm = 1 << LWI_CODE_EXPONENTS;
    if (!(norm >= 1 / most_norm && norm <= most_norm)) {
        panel->half_squares[lane] = norm < 1                              ? 0
                                    : lwi_is_within(metric, row, DBL_MAX) ? -INFINITY
                                                                          : NAN;
        return;
    }
    const float step = (float)(norm / LWI_CODE_NORM);
    const double inverse = 1.0 / step;
    const double rounder = 0x1.8p52;
    const int pairs = (metric->dimensions + 1) / 2;
    int16_t integers[LWI_FILTER_MOST_DIMENSIONS];
    int32_t square = 0;
    for (int i = 0; i < 2 * pairs; i++) {
        integers[i] = (int16_t)(int32_t)(moved[i] * inverse + rounder - rounder);
        square += integers[i] * integers[i];
    }
    for (int pair = 0; pair < pairs; pair++) {
        memcpy(&panel->pairs[pair][lane], integers + 2 * pair, sizeof(int32_t));
    }
    panel->steps[lane] = step;
    panel->half_squares[lane] = (float)(0.5 * step * step * square);
}

static void encode(const lwi_metric *metric, lwi_frame frame, const void *rows, int64_t count,
                   lwi_code_panel *panel) {
    memset(panel, 0, lwi_code_panel_bytes(1, metric->dimensions));
    for (int lane = 0; lane < LWI_CODE_LANES; lane++) {
        if (lane < count) {
            encode_row(metric, frame, lwi_row(metric, rows, lane), lane, panel);
        } else {
            panel->half_squares[lane] = NAN;
        }
    }
}

LWI_INLINE void score_tile(int pairs, const lwi_code_panel *queries, int first_query,
                           const lwi_code_panel *points, int first_lane, uint64_t ahead,
                           float *scores) {
    lwi_i32s dots[TILE_QUERIES * TILE_VECTORS] = {0};
    const int32_t *query_pairs = &queries->pairs[0][first_query];
    const int32_t *point_pairs = &points->pairs[0][first_lane];
    for (int64_t at = 0; at < (int64_t)pairs * LWI_CODE_LANES; at += LWI_CODE_LANES) {
        lwi_prefetch(point_pairs + at, ahead);
#pragma GCC unroll 16
        for (int i = 0; i < TILE_QUERIES * TILE_VECTORS; i++) {
            const lwi_i32s query = query_pairs[at + i / TILE_VECTORS] + (lwi_i32s){0};
            const lwi_vector some = lwi_load(point_pairs + at + i % TILE_VECTORS * LANES);
            dots[i] = lwi_add_products(dots[i], query, (lwi_i32s)some);
        }
    }
#pragma GCC unroll 16
    for (int i = 0; i < TILE_QUERIES * TILE_VECTORS; i++) {
        const int query = first_query + i / TILE_VECTORS;
        const int lane = first_lane + i % TILE_VECTORS * LANES;
        const lwi_f32s steps = queries->steps[query] * (lwi_f32s)lwi_load(points->steps + lane);
        const lwi_f32s products = steps * __builtin_convertvector(dots[i], lwi_f32s);
        lwi_store(scores + query * LWI_TILE_PITCH + lane,
                  (lwi_vector)((lwi_f32s)lwi_load(points->half_squares + lane) - products));
    }
}

static void score(int dimensions, const lwi_code_panel *queries, int query_count,
                  const void *panels, int64_t count, float *scores) {
    const char *panel = panels;
    const size_t panel_bytes = lwi_code_panel_bytes(1, dimensions);
    for (int64_t first = 0; first < count; first += LWI_CODE_LANES) {
        for (int query = 0; query < query_count; query += TILE_QUERIES) {
            /* Tiles take turns to fetch the two cache lines of each row of the next panel. */
            const uint64_t ahead = panel_bytes + query / TILE_QUERIES % 2 * LWI_CACHE_LINE;
            for (int lane = 0; lane < LWI_CODE_LANES; lane += TILE_VECTORS * LANES) {
                score_tile((dimensions + 1) / 2, queries, query, (const lwi_code_panel *)panel,
                           lane, ahead, scores + first);
            }
        }
        panel += panel_bytes;
    }
}

const lwi_filter_kernels LWI_CPU(lwi_filter_kernels) = {find_frame, encode, score};
