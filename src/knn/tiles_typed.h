/* The loops of host_tiles.h for one type. tiles_cpu.c includes it for each. */

#define SIZE ((int)sizeof(REAL))
#define LANES (LWI_VECTOR_BYTES / SIZE)
#define WIDTH (LWI_PANEL_BYTES / SIZE)

/* lwi_term in each lane. */
LWI_INLINE REALS TYPED(terms)(REALS differences, REALS weights, bool weighted, bool manhattan) {
    if (manhattan) {
        const lwi_vector sign = lwi_splat((uint64_t)1 << (8 * SIZE - 1), SIZE);
        const REALS sizes = (REALS)((lwi_vector)differences & ~sign);
        return weighted ? weights * sizes : sizes;
    }
    return (weighted ? weights * differences : differences) * differences;
}

/* The rows of a vector's lanes, from place `first` on. Lanes past `count` repeat the last. */
LWI_INLINE void TYPED(find_rows)(const REAL *points, const int64_t *numbers, int64_t first,
                                 int64_t count, int dimensions, const REAL **rows) {
    for (int lane = 0; lane < LANES; lane++) {
        const int64_t place = lwi_min(first + lane, count - 1);
        rows[lane] = points + lwi_number_at(numbers, place) * dimensions;
    }
}

static void TYPED(pack)(const lwi_metric *metric, const void *points, const int64_t *numbers,
                        int64_t count, void *panels) {
    const int dimensions = metric->dimensions;
    for (int64_t first = 0; first < lwi_round_up(count, WIDTH); first += LANES) {
        const REAL *rows[LANES];
        TYPED(find_rows)(points, numbers, first, count, dimensions, rows);
        REAL *lanes = (REAL *)panels + first / WIDTH * WIDTH * dimensions + first % WIDTH;
        if (dimensions < LANES) {
            for (int dimension = 0; dimension < dimensions; dimension++) {
                for (int lane = 0; lane < LANES; lane++) {
                    lanes[dimension * WIDTH + lane] = rows[lane][dimension];
                }
            }
            continue;
        }
        for (int done = 0; done < dimensions; done += LANES) {
            const int64_t dimension = lwi_min(done, dimensions - LANES);
            lwi_vector square[LANES];
#pragma GCC unroll 16
            for (int lane = 0; lane < LANES; lane++) {
                square[lane] = lwi_load(rows[lane] + dimension);
            }
            transpose(square, SIZE);
#pragma GCC unroll 16
            for (int i = 0; i < LANES; i++) {
                lwi_store(lanes + (dimension + i) * WIDTH, square[i]);
            }
        }
    }
}

/* The sums of `rows` queries with `vectors` vectors of a panel's lanes. */
LWI_INLINE void TYPED(measure_lanes)(const lwi_metric *metric, const REAL *queries, int rows,
                                     const REAL *lanes, int vectors, REAL *sums, bool weighted,
                                     bool manhattan) {
    const int64_t dimensions = metric->dimensions;
    const REAL *weights = metric->weights;
    REALS totals[LWI_TILE_QUERIES][TILE_VECTORS] = {0};
    for (int64_t dimension = 0; dimension < dimensions; dimension++) {
        const REALS weight = (weighted ? weights[dimension] : 1) - (REALS){0};
#pragma GCC unroll 8
        for (int i = 0; i < rows * vectors; i++) {
            const int row = i / vectors;
            const int part = i % vectors;
            const REALS differences = queries[row * dimensions + dimension] -
                                      (REALS)lwi_load(lanes + dimension * WIDTH + part * LANES);
            totals[row][part] += TYPED(terms)(differences, weight, weighted, manhattan);
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < rows * vectors; i++) {
        lwi_store(sums + i / vectors * LWI_TILE_PITCH + i % vectors * LANES,
                  (lwi_vector)totals[i / vectors][i % vectors]);
    }
}

LWI_INLINE void TYPED(measure_rows)(const lwi_metric *metric, const REAL *queries, int rows,
                                    const REAL *panels, int64_t count, REAL *sums, bool weighted,
                                    bool manhattan) {
    const lwi_metric own = *metric;
    for (uint64_t first = 0; first < (uint64_t)count; first += TILE_VECTORS * LANES) {
        const REAL *lanes = panels + first / WIDTH * WIDTH * own.dimensions + first % WIDTH;
        if (rows > 1 && count - first <= LANES) {
            TYPED(measure_lanes)(&own, queries, rows, lanes, 1, sums + first, weighted, manhattan);
        } else {
            TYPED(measure_lanes)
            (&own, queries, rows, lanes, TILE_VECTORS, sums + first, weighted, manhattan);
        }
    }
}

LWI_INLINE void TYPED(measure_in_form)(const lwi_metric *metric, const REAL *queries,
                                       int query_count, const REAL *panels, int64_t count,
                                       REAL *sums, bool weighted, bool manhattan) {
    const int whole = LWI_TILE_QUERIES;
    if (query_count == whole) {
        TYPED(measure_rows)(metric, queries, whole, panels, count, sums, weighted, manhattan);
        return;
    }
    for (int row = 0; row < query_count; row++) {
        TYPED(measure_rows)(metric, queries, 1, panels, count, sums, weighted, manhattan);
        queries += metric->dimensions;
        sums += LWI_TILE_PITCH;
    }
}

static void TYPED(measure)(const lwi_metric *metric, const void *queries, int query_count,
                           const void *panels, int64_t count, void *sums) {
    const bool weighted = metric->weights != NULL;
    if (metric->kind == LW_MANHATTAN) {
        TYPED(measure_in_form)(metric, queries, query_count, panels, count, sums, weighted, true);
    } else if (weighted) {
        TYPED(measure_in_form)(metric, queries, query_count, panels, count, sums, true, false);
    } else {
        TYPED(measure_in_form)(metric, queries, query_count, panels, count, sums, false, false);
    }
}

/* Terms are found along the rows and then turned, so that each lane adds those of one pair. The
 * last square ends with the rows, and leaves out the terms that it repeats. */
LWI_INLINE REALS TYPED(sum_along)(const lwi_metric *metric, const REAL **queries,
                                  const REAL **points, bool manhattan) {
    const REAL *weights = metric->weights;
    REALS totals = {0};
    for (int done = 0; done < metric->dimensions; done += LANES) {
        const int first = (int)lwi_min(done, metric->dimensions - LANES);
        const REALS weight = weights != NULL ? (REALS)lwi_load(weights + first) : (REALS){0} + 1;
        const lwi_vector fresh = ~lwi_first_bytes((done - first) * SIZE);
        lwi_vector square[LANES];
#pragma GCC unroll 16
        for (int lane = 0; lane < LANES; lane++) {
            const REALS differences =
                (REALS)lwi_load(queries[lane] + first) - (REALS)lwi_load(points[lane] + first);
            square[lane] = fresh & (lwi_vector)TYPED(terms)(differences, weight, true, manhattan);
        }
        transpose(square, SIZE);
#pragma GCC unroll 16
        for (int i = 0; i < LANES; i++) {
            totals += (REALS)square[i];
        }
    }
    return totals;
}

static void TYPED(measure_pairs)(const lwi_metric *metric, const void *queries,
                                 const int64_t *query_numbers, const void *points,
                                 const int64_t *numbers, int64_t count, void *untyped) {
    REAL *sums = untyped;
    for (int64_t first = 0; first < count; first += LANES) {
        const int64_t lanes = lwi_min(LANES, count - first);
        const REAL *query_rows[LANES];
        const REAL *point_rows[LANES];
        TYPED(find_rows)(queries, query_numbers, first, count, metric->dimensions, query_rows);
        TYPED(find_rows)(points, numbers, first, count, metric->dimensions, point_rows);
        if (metric->dimensions >= LANES) {
            const bool manhattan = metric->kind == LW_MANHATTAN;
            const REALS totals = TYPED(sum_along)(metric, query_rows, point_rows, manhattan);
            lwi_store_part(sums + first, (lwi_vector)totals, lanes * SIZE);
            continue;
        }
        for (int lane = 0; lane < lanes; lane++) {
            sums[first + lane] = TYPED(lwi_sum)(metric, query_rows[lane], point_rows[lane]);
        }
    }
}

LWI_INLINE REALS TYPED(terms_at)(const REAL *query, const REAL *row, const REAL *weights,
                                 int64_t first, bool weighted, bool manhattan) {
    lwi_prefetch(row + first, ROWS_AHEAD_BYTES);
    const REALS differences = (REALS)lwi_load(query + first) - (REALS)lwi_load(row + first);
    return TYPED(terms)(differences, weighted ? (REALS)lwi_load(weights + first) : (REALS){0},
                        weighted, manhattan);
}

/* Each lane adds its own terms of a row, and the lanes of LANES rows are then added in pairs. */
LWI_INLINE REALS TYPED(estimate_rows)(const lwi_metric *metric, const REAL *query, const REAL *rows,
                                      int64_t count, bool weighted, bool manhattan) {
    const int64_t dimensions = metric->dimensions;
    const REAL *weights = metric->weights;
    const int64_t last = dimensions - LANES;
    const lwi_vector fresh = ~lwi_first_bytes((-dimensions & (LANES - 1)) * SIZE);
    lwi_vector totals[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        const REAL *row = rows + lwi_min(lane, count - 1) * dimensions;
        REALS total = {0};
        for (int64_t first = 0; first < last; first += LANES) {
            total += TYPED(terms_at)(query, row, weights, first, weighted, manhattan);
        }
        const REALS rest = TYPED(terms_at)(query, row, weights, last, weighted, manhattan);
        totals[lane] = (lwi_vector)(total + (REALS)(fresh & (lwi_vector)rest));
    }
#pragma GCC unroll 16
    for (int i = 0; i < LANES - 1; i++) {
        const lwi_vector low = totals[2 * i % LANES];
        const lwi_vector high = totals[2 * i % LANES + 1];
        totals[i] = lwi_unzipped((lwi_vector)((REALS)lwi_unzip(low, high, false, SIZE) +
                                              (REALS)lwi_unzip(low, high, true, SIZE)));
    }
    return (REALS)totals[LANES - 2];
}

static void TYPED(estimate_along)(const lwi_metric *metric, const void *query, const void *points,
                                  int64_t count, float *estimates) {
    const bool manhattan = metric->kind == LW_MANHATTAN;
    for (int64_t first = 0; first < count; first += LANES) {
        const REAL *rows = (const REAL *)points + first * metric->dimensions;
        const REALS sums =
            metric->weights != NULL
                ? TYPED(estimate_rows)(metric, query, rows, count - first, true, manhattan)
            : manhattan ? TYPED(estimate_rows)(metric, query, rows, count - first, false, true)
                        : TYPED(estimate_rows)(metric, query, rows, count - first, false, false);
        for (int lane = 0; lane < LANES; lane++) {
            estimates[first + lane] = (float)sums[lane];
        }
    }
}

/* Estimates the squares of a few queries with some of a panel's lanes. Meanwhile it fetches `step`
 * bytes of later rows for each dimension. */
LWI_INLINE void TYPED(estimate_lanes)(const lwi_metric *metric, const REAL *queries,
                                      const REAL *lanes, const char *later, int64_t step,
                                      bool weighted, float *estimates) {
    const int64_t dimensions = metric->dimensions;
    const REAL *weights = metric->weights;
    REALS totals[LWI_TILE_QUERIES * TILE_VECTORS] = {0};
    for (int64_t dimension = 0; dimension < dimensions; dimension++) {
        lwi_prefetch(later, (uint64_t)(dimension * step));
#pragma GCC unroll 8
        for (int i = 0; i < LWI_TILE_QUERIES * TILE_VECTORS; i++) {
            const REALS differences =
                queries[i / TILE_VECTORS * dimensions + dimension] -
                (REALS)lwi_load(lanes + dimension * WIDTH + i % TILE_VECTORS * LANES);
            totals[i] = TYPED(add_products)(
                totals[i], weighted ? weights[dimension] * differences : differences, differences);
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < LWI_TILE_QUERIES * TILE_VECTORS; i++) {
        for (int lane = 0; lane < LANES; lane++) {
            estimates[i / TILE_VECTORS * LWI_TILE_PITCH + i % TILE_VECTORS * LANES + lane] =
                (float)totals[i][lane];
        }
    }
}

/* Several queries repay a panel, which they take while it is in the nearest cache. */
static void TYPED(estimate)(const lwi_metric *metric, const void *queries, int query_count,
                            const void *points, int64_t count, void *panel, float *estimates) {
    if (query_count < LWI_TILE_QUERIES) {
        for (int query = 0; query < query_count; query++) {
            TYPED(estimate_along)
            (metric, lwi_row(metric, queries, query), points, count,
             estimates + query * LWI_TILE_PITCH);
        }
        return;
    }
    const int64_t turns =
        lwi_divide_up(query_count, LWI_TILE_QUERIES) * (WIDTH / (TILE_VECTORS * LANES));
    const int64_t step = lwi_divide_up(LWI_PANEL_BYTES, turns);
    for (int64_t first = 0; first < count; first += WIDTH) {
        TYPED(pack)
        (metric, lwi_row(metric, points, first), NULL, lwi_min(WIDTH, count - first), panel);
        const char *later = lwi_row(metric, points, lwi_min(first + WIDTH, count));
        for (int done = 0; done < query_count; done += LWI_TILE_QUERIES) {
            const int64_t query = lwi_min(done, query_count - LWI_TILE_QUERIES);
            for (int lane = 0; lane < WIDTH;
                 lane += TILE_VECTORS * LANES, later += step * metric->dimensions) {
                const REAL *own = lwi_row(metric, queries, query);
                float *target = estimates + query * LWI_TILE_PITCH + first + lane;
                if (metric->weights != NULL) {
                    TYPED(estimate_lanes)
                    (metric, own, (REAL *)panel + lane, later, step, true, target);
                } else {
                    TYPED(estimate_lanes)
                    (metric, own, (REAL *)panel + lane, later, step, false, target);
                }
            }
        }
    }
}

static void TYPED(find_distances)(lw_metric kind, const void *restrict sums, int64_t count,
                                  void *restrict distances) {
    for (int64_t i = 0; i < count; i++) {
        ((REAL *)distances)[i] = TYPED(lwi_distance)(kind, ((const REAL *)sums)[i]);
    }
}

static int64_t TYPED(list_hits)(const void *values, int64_t count, double bound, int64_t enough,
                                int32_t *hits) {
    const REALS bounds = (REAL)bound - (REALS){0};
    int64_t found = 0;
    for (int64_t first = 0; first < count; first += LWI_HIT_SLACK) {
        uint64_t bits = 0;
#pragma GCC unroll 8
        for (int lane = 0; lane < LWI_HIT_SLACK; lane += LANES) {
            const lwi_vector some = lwi_load((const REAL *)values + first + lane);
            bits |= lwi_at_most_bits(some, (lwi_vector)bounds, TYPE) << lane;
        }
        bits &= lwi_low_bits(count - first);
        if (bits != 0 && found + __builtin_popcountll(bits) > enough) {
            return enough + 1;
        }
        for (; bits != 0; bits &= bits - 1) {
            hits[found++] = (int32_t)first + __builtin_ctzll(bits);
        }
    }
    return found;
}

LWI_INLINE REAL TYPED(find_least)(const REAL *values, int64_t count) {
    lwi_vector least = (lwi_vector)((REALS){0} + INFINITY);
    int64_t place = 0;
    for (; place + LANES <= count; place += LANES) {
        least = lwi_lesser(lwi_load(values + place), least, TYPE);
    }
    const lwi_vector last = lwi_load(values + place) | ~lwi_first_bytes((count - place) * SIZE);
    return ((REALS)lwi_splat_least(lwi_lesser(last, least, TYPE), TYPE))[0];
}

/* Deals the values to about 2k groups, and takes the kth least of their minima. */
static double TYPED(find_cut)(const void *untyped, int64_t count, int64_t k) {
    const REAL *values = untyped;
    const int64_t groups = lwi_min(lwi_round_up(2 * k - 1, LANES), MOST_GROUPS);
    if (k == 1) {
        return TYPED(find_least)(values, count);
    }
    if (k > groups || count < groups) {
        return INFINITY;
    }
    REAL minima[MOST_GROUPS];
    for (int64_t group = 0; group < groups; group += LANES) {
        lwi_vector least = (lwi_vector)((REALS){0} + INFINITY);
        for (int64_t place = group; place + LANES <= count; place += groups) {
            least = lwi_lesser(lwi_load(values + place), least, TYPE);
        }
        lwi_store(minima + group, least);
    }
    const lwi_vector infinities = (lwi_vector)((REALS){0} + INFINITY);
    lwi_vector cuts = infinities;
    for (int64_t group = 0; group < groups; group += LANES) {
        const REALS some = (REALS)lwi_load(minima + group);
        WHOLES ranks = {0};
        for (int64_t other = 0; other < groups; other++) {
            ranks -= minima[other] <= some;
        }
        const lwi_vector high_enough = (lwi_vector)(ranks >= (int32_t)k);
        cuts = lwi_lesser(lwi_select(high_enough, (lwi_vector)some, infinities), cuts, TYPE);
    }
    return ((REALS)lwi_splat_least(cuts, TYPE))[0];
}

#include "knn/collector_typed.h"

#undef SIZE
#undef LANES
#undef WIDTH
#undef REAL
#undef REALS
#undef WHOLE
#undef WHOLES
#undef TYPE
#undef TYPED
