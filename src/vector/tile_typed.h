/* The CPU's work on one tile, for one type. vector_cpu.c includes it for each. */

#define LANES ((int64_t)(LWI_VECTOR_BYTES / sizeof(REAL)))

/* Up to `count` elements, which may be none, and then zeros. */
LWI_INLINE REALS TYPED(load_some)(const REAL *source, int64_t count) {
    return (REALS)(count >= LANES ? lwi_load(source)
                                  : lwi_load_part(source, count * (int64_t)sizeof(REAL)));
}

/* One run's terms that are not left out, from the start of a tile. */
typedef struct {
    const REAL *inputs[LW_MAX_TERMS];
    REAL factors[LW_MAX_TERMS];
    int count;
} TYPED(run);

LWI_INLINE void TYPED(write_some)(const TYPED(run) * run, int64_t first, int64_t count,
                                  REAL *output) {
    REALS sum = {0};
    for (int term = 0; term < run->count; term++) {
        sum += run->factors[term] * TYPED(load_some)(run->inputs[term] + first, count);
    }
    lwi_store_part(output + first, (lwi_vector)sum, lwi_min(LANES, count) * (int64_t)sizeof(REAL));
}

/* The first few elements bring the stores to aligned addresses. */
static void TYPED(write_run)(const TYPED(run) * run, int64_t count, bool streaming, REAL *output) {
    int64_t i = lwi_min(count, (int64_t)(-(uintptr_t)output % LWI_VECTOR_BYTES / sizeof(REAL)));
    if (i > 0) {
        TYPED(write_some)(run, 0, i, output);
    }
    for (; i + UNROLL * LANES <= count; i += UNROLL * LANES) {
        REALS sums[UNROLL] = {0};
        for (int term = 0; term < run->count; term++) {
            for (int part = 0; part < UNROLL; part++) {
                sums[part] +=
                    run->factors[term] * (REALS)lwi_load(run->inputs[term] + i + part * LANES);
            }
        }
        for (int part = 0; part < UNROLL; part++) {
            if (streaming) {
                lwi_stream(output + i + part * LANES, (lwi_vector)sums[part]);
            } else {
                lwi_store(output + i + part * LANES, (lwi_vector)sums[part]);
            }
        }
    }
    for (; i < count; i += LANES) {
        TYPED(write_some)(run, i, count - i, output);
    }
}

static void TYPED(combine)(const lwi_combine_job *job, int64_t system, int64_t first, int64_t count,
                           bool streaming) {
    TYPED(run) run;
    run.count = 0;
    for (int term = 0; term < job->term_count; term++) {
        const REAL factor = (REAL)lwi_term_factor(job, system, term);
        if (factor != 0) {
            run.inputs[run.count] = (const REAL *)job->arrays[job->terms[term].input] + first;
            run.factors[run.count++] = factor;
        }
        if (job->terms[term].last) {
            TYPED(write_run)
            (&run, count, streaming, (REAL *)job->arrays[job->terms[term].output] + first);
            run.count = 0;
        }
    }
}

LWI_INLINE double TYPED(add_ring)(const REALS *sums) {
    const REALS quarter = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    double lanes[LANES / 2];
    for (int lane = 0; lane < LANES / 2; lane++) {
        lanes[lane] = (double)quarter[lane] + (double)quarter[lane + LANES / 2];
    }
#pragma GCC unroll 4
    for (int half = LANES / 4; half > 0; half /= 2) {
        for (int lane = 0; lane < half; lane++) {
            lanes[lane] += lanes[lane + half];
        }
    }
    return lanes[0];
}

/* The sums form a ring, which takes the elements in turn and is added up by halves. So its start
 * does not change the result, and is put where the loads of x are aligned. */
static double TYPED(flat_dot)(const REAL *x, const REAL *y, int64_t count) {
    REALS sums[UNROLL] = {0};
    int64_t i =
        count < ALIGNED_DOT ? 0 : (int64_t)(-(uintptr_t)x % LWI_VECTOR_BYTES / sizeof(REAL));
    if (i > 0) {
        REAL turned[2 * LANES] = {0};
        lwi_store(turned + LANES - i,
                  (lwi_vector)(TYPED(load_some)(x, i) * TYPED(load_some)(y, i)));
        sums[UNROLL - 1] += (REALS)lwi_load(turned);
    }
    for (; i + UNROLL * LANES <= count; i += UNROLL * LANES) {
        for (int part = 0; part < UNROLL; part++) {
            sums[part] +=
                (REALS)lwi_load(x + i + part * LANES) * (REALS)lwi_load(y + i + part * LANES);
        }
    }
    for (int part = 0; part < UNROLL && i < count; part++, i += LANES) {
        sums[part] += TYPED(load_some)(x + i, count - i) * TYPED(load_some)(y + i, count - i);
    }
    return TYPED(add_ring)(sums);
}

/* Lane i gets the sum of the ith run of `seats` lanes, in as many vectors. */
LWI_INLINE REALS TYPED(add_across)(REALS *sums, int64_t seats) {
#pragma GCC unroll 4
    for (int64_t left = seats / 2; left > 0; left /= 2) {
#pragma GCC unroll 8
        for (int64_t i = 0; i < left; i++) {
            const lwi_vector low = (lwi_vector)sums[2 * i];
            const lwi_vector high = (lwi_vector)sums[2 * i + 1];
            sums[i] =
                (REALS)lwi_unzipped((lwi_vector)((REALS)lwi_unzip(low, high, false, sizeof(REAL)) +
                                                 (REALS)lwi_unzip(low, high, true, sizeof(REAL))));
        }
    }
    return sums[0] + 0; /* no sum is -0.0 */
}

LWI_INLINE void TYPED(prefetch)(const REAL *x, const REAL *y) {
    lwi_prefetch(x, PREFETCH_BYTES);
    if (!__builtin_constant_p(x == y)) {
        lwi_prefetch(y, PREFETCH_BYTES);
    }
}

/* The products of LANES / seats vectors, each in `seats` lanes. A longer one wraps around. The
 * arrays go on for `readable` elements. */
LWI_INLINE REALS TYPED(seated_products)(const REAL *x, const REAL *y, int64_t dimension,
                                        int64_t seats, int64_t readable) {
    const int64_t whole = seats < LANES ? 0 : (dimension - 1) & -LANES;
    const uint32_t words = sizeof(REAL) / sizeof(uint32_t);
    const lwi_u32s lanes = (lwi_u32s)lwi_lane_numbers(4);
    const lwi_u32s seat = lanes % (uint32_t)(seats * words);
    const uint32_t taken = (uint32_t)(dimension - whole) * words;
    lwi_vector last = (lwi_vector)(TYPED(load_some)(x + whole, readable - whole) *
                                   TYPED(load_some)(y + whole, readable - whole));
    if (seats > 2 && seats < LANES) {
        last = lwi_permute(last, lanes / (uint32_t)(seats * words) * taken + seat);
    }
    REALS sums = (REALS)(seats > 2 || seats == LANES ? last & (lwi_vector)(seat < taken) : last);
    TYPED(prefetch)(x + whole, y + whole);
    for (int64_t axis = 0; axis < whole; axis += LANES) {
        if (2 * LWI_VECTOR_BYTES >= LWI_CACHE_LINE) {
            TYPED(prefetch)(x + axis, y + axis);
        }
        sums += (REALS)lwi_load(x + axis) * (REALS)lwi_load(y + axis);
    }
    return sums;
}

/* Takes LANES vectors at a time. The arrays go on for `readable` elements. */
LWI_INLINE void TYPED(seated_dots)(const REAL *x, const REAL *y, int64_t dimension, int64_t seats,
                                   int64_t count, int64_t readable, REAL *dots) {
    const int64_t step = LANES / seats * dimension;
    REALS sums[LANES];
    for (; count >= LANES && readable >= LANES * (dimension + 1); count -= LANES, dots += LANES) {
#pragma GCC unroll 16
        for (int64_t i = 0; i < seats; i++, x += step, y += step, readable -= step) {
            sums[i] = TYPED(seated_products)(x, y, dimension, seats, INT64_MAX);
        }
        lwi_store(dots, (lwi_vector)TYPED(add_across)(sums, seats));
    }
    for (; count > 0; count -= LANES, dots += LANES) {
        REALS last[LANES];
#pragma GCC unroll 1
        for (int64_t i = 0; i < seats; i++) {
            last[i] = (REALS){0};
            if (i * (LANES / seats) < count) {
                last[i] = TYPED(seated_products)(x + i * step, y + i * step, dimension, seats,
                                                 readable - i * step);
            }
        }
        lwi_store_part(dots, (lwi_vector)TYPED(add_across)(last, seats),
                       lwi_min(LANES, count) * (int64_t)sizeof(REAL));
        const int64_t passed = lwi_min(LANES, count) * dimension;
        x += passed;
        y += passed;
        readable -= passed;
    }
}

LWI_INLINE void TYPED(short_dots)(const REAL *x, const REAL *y, int64_t dimension, int64_t count,
                                  int64_t readable, REAL *dots) {
    if (dimension > LANES / 2) {
        TYPED(seated_dots)(x, y, dimension, LANES, count, readable, dots);
    } else if (dimension == 1) {
        TYPED(seated_dots)(x, y, 1, 1, count, readable, dots);
    } else if (dimension == 2) {
        TYPED(seated_dots)(x, y, 2, 2, count, readable, dots);
    } else if (dimension <= 4) {
        TYPED(seated_dots)(x, y, dimension, 4, count, readable, dots);
    } else {
        TYPED(seated_dots)(x, y, dimension, 8, count, readable, dots);
    }
}

/* Of `count` vectors from `first`. */
static void TYPED(each_dot)(const lwi_vectors *vectors, const REAL *x, const REAL *y, int64_t first,
                            int64_t count, REAL *restrict dots) {
    const int64_t dimension = vectors->dimension;
    const int64_t readable = (lwi_extent(vectors->shape) - first) * dimension;
    x += first * dimension;
    y += first * dimension;
    if (dimension > LONG_VECTOR) {
        for (int64_t i = 0; i < count; i++) {
            dots[i] = (REAL)TYPED(flat_dot)(x + i * dimension, y + i * dimension, dimension);
        }
    } else if (x == y) {
        TYPED(short_dots)(x, x, dimension, count, readable, dots);
    } else {
        TYPED(short_dots)(x, y, dimension, count, readable, dots);
    }
}

static lw_total TYPED(total_of)(const REAL *dots, int64_t count) {
    REALS sums[UNROLL] = {0};
    lwi_vector least[UNROLL] = {0};
    for (int64_t i = 0; i < count; i += UNROLL * LANES) {
        for (int part = 0; part < UNROLL; part++) {
            const int64_t at = lwi_min(i + part * LANES, count);
            const REALS some = TYPED(load_some)(dots + at, count - at);
            sums[part] += some;
            least[part] = lwi_lesser((lwi_vector)-some, least[part], TYPE);
        }
    }
    const REALS negated = (REALS)lwi_lesser(lwi_lesser(least[0], least[1], TYPE),
                                            lwi_lesser(least[2], least[3], TYPE), TYPE);
    REAL largest = 0;
    for (int lane = 0; lane < LANES; lane++) {
        largest = -negated[lane] > largest ? -negated[lane] : largest;
    }
    return (lw_total){TYPED(add_ring)(sums), largest};
}

static void TYPED(measure)(const lwi_measure_job *job, int64_t first, int64_t count,
                           lw_total *totals) {
    const int64_t dimension = job->vectors.dimension;
    for (int pair = 0; pair < job->pair_count; pair++) {
        const REAL *x = job->arrays[job->pairs[pair].x];
        const REAL *y = job->arrays[job->pairs[pair].y];
        if (job->pairs[pair].find_largest) {
            REAL dots[TILE_ELEMENTS];
            TYPED(each_dot)(&job->vectors, x, y, first, count, dots);
            totals[pair] = TYPED(total_of)(dots, count);
        } else {
            const int64_t at = first * dimension;
            totals[pair] = (lw_total){TYPED(flat_dot)(x + at, y + at, count * dimension), 0};
        }
    }
}

static void TYPED(dots)(const lwi_dots_job *job, int64_t first, int64_t count) {
    REAL *restrict output = (REAL *)job->output + first;
    TYPED(each_dot)(&job->vectors, job->x, job->y != NULL ? job->y : job->x, first, count, output);
    if (job->weights != NULL) {
        const REAL *weights = (const REAL *)job->weights + first;
        const REAL factor = (REAL)job->factor;
        for (int64_t i = 0; i < count; i++) {
            output[i] *= factor * weights[i];
        }
    } else if (job->root) {
        for (int64_t i = 0; i < count; i++) {
            output[i] = (REAL)sqrt((double)output[i]);
        }
    }
}

#undef LANES
#undef REAL
#undef REALS
#undef TYPE
#undef TYPED
