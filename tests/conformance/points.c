#include "points.h"

#include <float.h>

typedef enum layout {
    UNIFORM,
    CLUSTERED,
    LATTICE,
    DUPLICATED,
    FAR_OFFSET,
    FLAT,     /* a sheet, in order along one axis */
    OUTLIERS, /* which stretch any bounding box */
    TINY,     /* terms underflow */
    VAST,     /* some sums overflow */
    LAYOUT_COUNT
} layout;

void draw_space(trial *t, point_sets *sets, int most_dimensions) {
    static const char *const metrics[] = {"euclidean", "sqeuclidean", "manhattan"};
    static const int usual[] = {1, 2, 3, 3, 3, 4, 6, 8};
    lw_space *space = &sets->space;
    space->type = one_in(t, 3) ? LW_F64 : LW_F32;
    space->metric = (lw_metric)draw_below(t, COUNT_OF(metrics));
    space->dimensions = (int)(one_in(t, 2)   ? usual[draw_below(t, COUNT_OF(usual))]
                              : one_in(t, 2) ? draw_size(t, most_dimensions)
                                             : 1 + draw_below(t, most_dimensions));
    note(t, " %s %s dimensions=%d", lw_type_name(space->type), metrics[space->metric],
         space->dimensions);
    if (draw_flag(t, "weighted", 3)) {
        space->weights = sets->weights;
        const bool round = one_in(t, 2);
        for (int i = 0; i < space->dimensions; i++) {
            const double weight = exp2(12 * random_fraction(&t->choices) - 6);
            sets->weights[i] = one_in(t, 6) ? 0 : round ? (double)(1 + draw_below(t, 3)) : weight;
        }
    }
}

/* What a distribution's points and queries have in common. */
typedef struct distribution {
    layout layout;
    lw_type type;
    uint64_t salt;
    int64_t sites; /* clusters, distinct points, or places along a lattice's side */
} distribution;

static double coordinate(const distribution *from, uint64_t *state, int64_t site, int axis,
                         double progress) {
    uint64_t fixed = from->salt + (uint64_t)site * MOST_DIMENSIONS + (uint64_t)axis;
    const double centre = random_fraction(&fixed);
    const double fraction = random_fraction(state);
    const bool narrow = from->type == LW_F32;
    switch (from->layout) {
    case CLUSTERED:
        return centre + ldexp(fraction - 0.5, -2 - (int)(site % 12));
    case LATTICE:
        return (double)random_below(state, 2 + from->sites % 30) - 1;
    case DUPLICATED:
        return centre;
    case FAR_OFFSET:
        return (axis % 2 == 0 ? 1 : -9) * (narrow ? 5e5 : 1e13) + 40 * fraction;
    case FLAT:
        return axis == 0 ? progress : axis == 1 ? fraction : 0.25;
    case OUTLIERS:
        return random_below(state, 500) == 0 ? (fraction - 0.5) * 1e9 : fraction;
    case TINY:
        return fraction * (narrow ? 0x1p-70 : 0x1p-532);
    case VAST:
        return (2 * fraction - 1) * (site % 8 == 7 ? (narrow ? FLT_MAX : DBL_MAX)
                                     : narrow      ? 0x1p64
                                                   : 0x1p512);
    default:
        return 2 * fraction - 1;
    }
}

static void fill(trial *t, const distribution *from, int dimensions, const array *filled) {
    const int64_t count = length_of(filled) / dimensions;
    for (int64_t i = 0; i < count; i++) {
        const int64_t site = random_below(&t->data, from->sites);
        for (int axis = 0; axis < dimensions; axis++) {
            const double value = coordinate(from, &t->data, site, axis, (double)i / (double)count);
            store(filled->type, filled->values, i * dimensions + axis, (number){.f = value});
        }
    }
}

static void punch_holes(trial *t, int dimensions, const array *punched) {
    static const int percentages[] = {2, 2, 20, 20, 50, 97, 100};
    static const double fillers[] = {NAN, NAN, -NAN, INFINITY, -INFINITY};
    const int percentage = percentages[draw_below(t, COUNT_OF(percentages))];
    note(t, " [%d%% of %s are holes]", percentage, punched->name);
    for (int64_t first = 0; first < length_of(punched); first += dimensions) {
        if (random_below(&t->data, 100) < percentage) {
            store(punched->type, punched->values, first + random_below(&t->data, dimensions),
                  (number){.f = fillers[random_below(&t->data, COUNT_OF(fillers))]});
        }
    }
}

/* Some queries become copies of points, and some move to one side of them all. */
static void vary_queries(trial *t, const point_sets *sets) {
    const lw_type type = sets->space.type;
    const int64_t dimensions = sets->space.dimensions;
    const size_t row = lw_type_size(type) * (size_t)dimensions;
    char *queries = sets->queries->values;
    for (int64_t i = 0; i < sets->query_count && sets->count > 0; i++) {
        const int64_t choice = random_below(&t->data, 8);
        if (choice < 2) {
            const char *points = sets->points->values;
            memcpy(queries + i * row, points + random_below(&t->data, sets->count) * row, row);
        } else if (choice == 2) {
            const int64_t place = i * dimensions + random_below(&t->data, dimensions);
            store(type, queries, place, (number){.f = load(type, queries, place).f * -3.5});
        }
    }
}

void draw_points(trial *t, const point_sets *sets) {
    static const char *const names[LAYOUT_COUNT] = {
        "uniform", "clustered", "lattice", "duplicated", "far", "flat", "outliers", "tiny", "vast"};
    const int dimensions = sets->space.dimensions;
    /* Arithmetic that underflows is slow on some processors. */
    const bool few = sets->count * sets->query_count * dimensions < 1 << 18;
    layout chosen = (layout)draw_below(t, one_in(t, 2) ? FLAT : LAYOUT_COUNT);
    chosen = chosen == TINY && !few ? CLUSTERED : chosen;
    const distribution from = {chosen, sets->space.type, random_bits(&t->data), draw_size(t, 300)};
    note(t, " %s(%d)", names[chosen], (int)from.sites);
    fill(t, &from, dimensions, sets->points);
    if (sets->queries != sets->points) {
        fill(t, &from, dimensions, sets->queries);
        vary_queries(t, sets);
        if (unusually(t, 5)) {
            punch_holes(t, dimensions, sets->queries);
        }
    }
    if (unusually(t, 3)) {
        punch_holes(t, dimensions, sets->points);
    }
}

int64_t affordable_differences(const session *on) {
    if ((on->kind & CUDA) != 0 && gpu_is_stand_in) {
        return on->tier == SMALL ? 1 << 18 : 1 << 22;
    }
    return on->tier == SMALL ? 1 << 20 : on->tier == NORMAL ? 1 << 22 : 1 << 28;
}

double sum_between(const lw_space *space, const void *a, int64_t i, const void *b, int64_t j) {
    const int64_t dimensions = space->dimensions;
    const bool manhattan = space->metric == LW_MANHATTAN;
    if (space->type == LW_F32) {
        const float *x = (const float *)a + i * dimensions;
        const float *y = (const float *)b + j * dimensions;
        float sum = 0;
        for (int axis = 0; axis < dimensions; axis++) {
            const float gap = fabsf(x[axis] - y[axis]);
            const float weighed = space->weights != NULL ? (float)space->weights[axis] * gap : gap;
            sum += manhattan ? weighed : weighed * gap;
        }
        return sum;
    }
    const double *x = (const double *)a + i * dimensions;
    const double *y = (const double *)b + j * dimensions;
    double sum = 0;
    for (int axis = 0; axis < dimensions; axis++) {
        const double gap = fabs(x[axis] - y[axis]);
        const double weighed = space->weights != NULL ? space->weights[axis] * gap : gap;
        sum += manhattan ? weighed : weighed * gap;
    }
    return sum;
}

double distance_of(const lw_space *space, double sum) {
    return space->metric != LW_EUCLIDEAN ? sum
           : space->type == LW_F32       ? sqrtf((float)sum)
                                         : sqrt(sum);
}

bool is_hole(const lw_space *space, const void *points, int64_t i) {
    return isnan(sum_between(space, points, i, points, i));
}

static int by_sum_then_index(const void *first, const void *second) {
    const neighbor *a = first;
    const neighbor *b = second;
    return a->sum != b->sum ? (a->sum < b->sum ? -1 : 1)
                            : (a->index > b->index) - (a->index < b->index);
}

/* Sorting all of them would take most of the tests' time, so a sorted start sifts the rest. */
int64_t keep_nearest(neighbor *candidates, int64_t count, int64_t k) {
    int64_t kept = 0;
    bool bounded = false;
    for (int64_t i = 0; i < count && k > 0; i++) {
        if (!bounded || by_sum_then_index(&candidates[i], &candidates[k - 1]) < 0) {
            candidates[kept++] = candidates[i];
        }
        if (kept / 2 == k) {
            qsort(candidates, (size_t)kept, sizeof *candidates, by_sum_then_index);
            kept = k;
            bounded = true;
        }
    }
    qsort(candidates, (size_t)kept, sizeof *candidates, by_sum_then_index);
    return least(kept, k);
}

void expect_row(const lw_space *space, const neighbor *found, int64_t count, int64_t query,
                int64_t k, const array *distances, const array *indices) {
    for (int64_t rank = 0; rank < k; rank++) {
        const neighbor next = rank < count ? found[rank] : (neighbor){INFINITY, -1};
        store(space->type, distances->values, query * k + rank,
              (number){.f = distance_of(space, next.sum)});
        ((int64_t *)indices->values)[query * k + rank] = next.index;
    }
}
