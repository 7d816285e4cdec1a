#include "knn/host_filter.h"

#include "cpu/simd_dot.h"

/* The tile of dot products fills half the registers. */
enum {
    LANES = LWI_VECTOR_BYTES / 4,
    TILE_QUERIES = LWI_VECTOR_BYTES == 64 ? 8 : 4,
    TILE_VECTORS = 2,
    MOST_NORM = 1 << LWI_CODE_EXPONENTS,
    CODED_TOGETHER = LWI_PANEL_BYTES / 8 /* a panel of doubles */
};

/* The median of the samples that are not NaN, or 0 if there are none. */
static double median_of(const double *samples) {
    int64_t valid = 0;
    int64_t ranks[LWI_FRAME_SAMPLES] = {0};
    for (int other = 0; other < LWI_FRAME_SAMPLES; other++) {
        valid += samples[other] == samples[other];
        for (int i = 0; i < LWI_FRAME_SAMPLES; i++) {
            ranks[i] += samples[other] < samples[i];
        }
    }
    double median = -DBL_MAX;
    for (int i = 0; i < LWI_FRAME_SAMPLES; i++) {
        median = 2 * ranks[i] < valid && samples[i] > median ? samples[i] : median;
    }
    return valid > 0 ? median : 0;
}

static void find_frame(const lwi_metric *metric, const void *points, int64_t count,
                       lwi_frame frame) {
    double extents[LWI_FRAME_SAMPLES] = {0};
    for (int dimension = 0; dimension < metric->dimensions; dimension++) {
        double samples[LWI_FRAME_SAMPLES];
        for (int i = 0; i < LWI_FRAME_SAMPLES; i++) {
            samples[i] = lwi_sample(metric, points, count, i, dimension);
        }
        lwi_set_centre(metric, frame, dimension, median_of(samples));
        for (int i = 0; i < LWI_FRAME_SAMPLES; i++) {
            const double extent = fabs(lwi_centred(frame, samples[i], dimension));
            extents[i] = extent > extents[i] ? extent : extents[i];
        }
    }
    for (int i = 0; i < LWI_FRAME_SAMPLES; i++) {
        extents[i] = lwi_usable_extent(extents[i]);
    }
    *frame.scale = lwi_choose_scale(median_of(extents));
}

/* Replaces some lanes of a panel by the floats of their y, and finds their norms. */
LWI_INLINE void move_lanes(lw_type type, int dimensions, lwi_frame frame, char *lanes,
                           float *restrict norms) {
    const double scale = *frame.scale;
    float squares[CODED_TOGETHER] = {0};
    for (int dimension = 0; dimension < dimensions; dimension++, lanes += LWI_PANEL_BYTES) {
        float moved[CODED_TOGETHER];
#pragma GCC unroll 1
        for (int lane = 0; lane < CODED_TOGETHER; lane++) {
            moved[lane] =
                (float)(lwi_centred(frame, lwi_read_real(type, lanes, lane), dimension) * scale);
            squares[lane] += moved[lane] * moved[lane];
        }
        memcpy(lanes, moved, sizeof moved);
    }
    for (int lane = 0; lane < CODED_TOGETHER; lane++) {
        norms[lane] = sqrtf(squares[lane]);
    }
}

/* Integers in the low halves. A lane whose inverse is 0 gives 0, even if it is not finite. */
LWI_INLINE lwi_u32s round_lanes(const char *moved, lwi_f32s inverses) {
    const lwi_f32s products = (lwi_f32s)lwi_load(moved) * inverses;
    return (lwi_u32s)(products + 0x1.8p23F) & (lwi_u32s)(inverses != 0) & UINT16_MAX;
}

/* Codes a vector of moved lanes. One whose norm is out of range is coded as zero. */
static void encode_lanes(int dimensions, const char *moved, lwi_f32s norms, lwi_code_panel *panel,
                         int first) {
    const lwi_i32s in_range = (norms >= 1.0F / MOST_NORM) & (norms <= (float)MOST_NORM);
    const lwi_f32s steps = (lwi_f32s)((lwi_i32s)(norms / (float)LWI_CODE_NORM) & in_range);
    const lwi_f32s inverses = (lwi_f32s)((lwi_i32s)(1 / steps) & in_range);
    lwi_i32s squares = {0};
    for (int dimension = 0; dimension < dimensions; dimension += 2, moved += 2 * LWI_PANEL_BYTES) {
        lwi_u32s pairs = round_lanes(moved, inverses);
        if (dimension + 1 < dimensions) {
            pairs |= round_lanes(moved + LWI_PANEL_BYTES, inverses) << 16;
        }
        lwi_store(&panel->pairs[dimension / 2][first], (lwi_vector)pairs);
        squares = lwi_add_products(squares, (lwi_i32s)pairs, (lwi_i32s)pairs);
    }
    lwi_store(panel->steps + first, (lwi_vector)steps);
    for (int lane = 0; lane < LANES; lane++) {
        panel->half_squares[first + lane] =
            (float)(0.5 * steps[lane] * steps[lane] * squares[lane]);
    }
}

static void encode(const lwi_metric *metric, lwi_frame frame, const void *rows, void *packed,
                   int64_t count, lwi_code_panel *panel) {
    const int dimensions = metric->dimensions;
    if (count < LWI_CODE_LANES) {
        memset(panel, 0, lwi_code_panel_bytes(1, dimensions));
    }
    float norms[LWI_CODE_LANES];
    for (int first = 0; first < count; first += CODED_TOGETHER) {
        char *lanes =
            (char *)packed +
            (metric->type == LW_F32 ? first * sizeof(float) : first * sizeof(double) * dimensions);
        if (metric->type == LW_F32) {
            move_lanes(LW_F32, dimensions, frame, lanes, norms + first);
        } else {
            move_lanes(LW_F64, dimensions, frame, lanes, norms + first);
        }
        for (int lane = 0; lane < CODED_TOGETHER; lane += LANES) {
            encode_lanes(dimensions, lanes + lane * sizeof(float),
                         (lwi_f32s)lwi_load(norms + first + lane), panel, first + lane);
        }
    }
    for (int lane = 0; lane < LWI_CODE_LANES; lane++) {
        if (lane >= count || !(norms[lane] <= MOST_NORM)) {
            const bool wild =
                lane < count && lwi_is_within(metric, lwi_row(metric, rows, lane), DBL_MAX);
            panel->half_squares[lane] = wild ? -INFINITY : NAN;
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
