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

/* With a constant dimension the compiler sorts the components into vectors. */
LWI_INLINE void TYPED(short_dots)(const REAL *x, const REAL *y, int dimension, int64_t count,
                                  REAL *restrict dots) {
    for (int64_t i = 0; i < count; i++) {
        REAL sum = 0;
        for (int axis = 0; axis < dimension; axis++) {
            sum += x[i * dimension + axis] * y[i * dimension + axis];
        }
        dots[i] = sum;
    }
}

static void TYPED(each_dot)(const REAL *x, const REAL *y, int dimension, int64_t count,
                            REAL *restrict dots) {
    if (dimension == 1) {
        TYPED(short_dots)(x, y, 1, count, dots);
    } else if (dimension == 2) {
        TYPED(short_dots)(x, y, 2, count, dots);
    } else if (dimension == 3 && x == y) {
        TYPED(short_dots)(x, x, 3, count, dots);
    } else if (dimension == 3) {
        TYPED(short_dots)(x, y, 3, count, dots);
    } else if (dimension == 4) {
        TYPED(short_dots)(x, y, 4, count, dots);
    } else if (dimension < LONG_VECTOR) {
        TYPED(short_dots)(x, y, dimension, count, dots);
    } else {
        for (int64_t i = 0; i < count; i++) {
            dots[i] = (REAL)TYPED(flat_dot)(x + i * dimension, y + i * dimension, dimension);
        }
    }
}

static double TYPED(largest_dot)(const REAL *x, const REAL *y, int dimension, int64_t count) {
    REAL dots[TILE_ELEMENTS];
    TYPED(each_dot)(x, y, dimension, count, dots);
    lwi_vector least = {0};
    for (int64_t i = 0; i < count; i += LANES) {
        least = lwi_lesser((lwi_vector)-TYPED(load_some)(dots + i, count - i), least, TYPE);
    }
    double largest = 0;
    for (int lane = 0; lane < LANES; lane++) {
        const double candidate = -((REALS)least)[lane];
        largest = candidate > largest ? candidate : largest;
    }
    return largest;
}

static void TYPED(measure)(const lwi_measure_job *job, int64_t first, int64_t count,
                           lw_total *totals) {
    const int dimension = job->vectors.dimension;
    for (int pair = 0; pair < job->pair_count; pair++) {
        const REAL *x = (const REAL *)job->arrays[job->pairs[pair].x] + first * dimension;
        const REAL *y = (const REAL *)job->arrays[job->pairs[pair].y] + first * dimension;
        totals[pair].sum = TYPED(flat_dot)(x, y, count * dimension);
        totals[pair].largest =
            job->pairs[pair].find_largest ? TYPED(largest_dot)(x, y, dimension, count) : 0;
    }
}

static void TYPED(dots)(const lwi_dots_job *job, int64_t first, int64_t count) {
    const int dimension = job->vectors.dimension;
    const REAL *x = (const REAL *)job->x + first * dimension;
    const REAL *y = job->y != NULL ? (const REAL *)job->y + first * dimension : x;
    REAL *restrict output = (REAL *)job->output + first;
    TYPED(each_dot)(x, y, dimension, count, output);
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
