#include "cases.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { AXES = 3, K = 5 };

static void *take(int64_t count, size_t size) {
    void *memory = calloc((size_t)count + 1, size);
    REQUIRE(memory != NULL);
    return memory;
}

static uint32_t scramble(int64_t number) {
    const uint64_t mixed = (uint64_t)(number + 1) * 0x9e3779b97f4a7c15;
    return (uint32_t)((mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9 >> 32);
}

static uint32_t *make_words(int64_t count) {
    uint32_t *words = take(count, sizeof *words);
    for (int64_t i = 0; i < count; i++) {
        words[i] = scramble(i);
    }
    return words;
}

/* In the unit cube, on a grid that is coarse enough for ties. */
static double *make_points(int64_t count) {
    double *points = take(count * AXES, sizeof *points);
    for (int64_t i = 0; i < count * AXES; i++) {
        points[i] = scramble(i) % 32 / 32.0;
    }
    return points;
}

static bool same(const void *found, const void *expected, int64_t count, size_t size) {
    return memcmp(found, expected, (size_t)count * size) == 0;
}

/* By a range of bits, and into shares like the input's. */
lw_status sort_case(const setting *on) {
    uint32_t *keys = make_words(2 * on->count);
    uint32_t *values = keys + on->count;
    uint32_t *found = take(2 * on->own, sizeof *found);
    lw_sort_options options;
    lw_sort_options_init(&options);
    options.descending = true;
    options.begin_bit = 3;
    options.end_bit = 7;
    const lw_status status =
        lw_mpi_sort_pairs(on->context, on->group, LW_U32, keys + on->first, sizeof *values,
                          values + on->first, on->own, found, found + on->own, on->own, &options);
    if (status == LW_OK) {
        REQUIRE_OK(lw_sort_pairs(on->reference, LW_U32, keys, sizeof *values, values, on->count,
                                 keys, values, &options));
        REQUIRE(same(found, keys + on->first, on->own, sizeof *found));
        REQUIRE(same(found + on->own, values + on->first, on->own, sizeof *found));
    }
    free(keys);
    free(found);
    return status;
}

/* A segmented scan in place, and then the greatest of its results and their wrapped sum. */
lw_status fold_case(const setting *on) {
    uint32_t *found = make_words(on->count);
    uint32_t *expected = make_words(on->count);
    uint8_t *heads = take(on->count, 1);
    heads[on->count / 3] = 7;
    lw_scan_options options;
    lw_scan_options_init(&options);
    options.heads = heads;
    const lw_shape whole = lw_whole(on->count);
    int64_t places[2];
    uint32_t sums[2];
    REQUIRE_OK(lw_scan(on->reference, LW_SUM, LW_U32, expected, whole, expected, &options));
    REQUIRE_OK(lw_argmax(on->reference, LW_U32, expected, whole, LW_TIES_FIRST, &places[0]));
    REQUIRE_OK(lw_reduce(on->reference, LW_SUM, LW_U32, expected, whole, &sums[0], NULL));
    uint32_t *own = found + on->first;
    options.heads += on->first;
    lw_status status =
        lw_mpi_scan(on->context, on->group, LW_SUM, LW_U32, own, on->own, own, &options);
    for (int64_t i = 0; status != LW_OK && i < on->count; i++) {
        REQUIRE(found[i] == scramble(i));
    }
    if (status == LW_OK) {
        status =
            lw_mpi_argmax(on->context, on->group, LW_U32, own, on->own, LW_TIES_FIRST, &places[1]);
    }
    if (status == LW_OK) {
        status =
            lw_mpi_reduce(on->context, on->group, LW_SUM, LW_U32, own, on->own, &sums[1], NULL);
    }
    if (status == LW_OK) {
        REQUIRE(same(own, expected + on->first, on->own, sizeof *own));
        REQUIRE(places[0] == places[1] && sums[0] == sums[1]);
    }
    free(found);
    free(expected);
    free(heads);
    return status;
}

lw_status knn_case(const setting *on) {
    const lw_space space = {LW_F64, AXES, LW_EUCLIDEAN, (const double[]){1, 0.25, 3}};
    const int64_t queries = on->own / 8;
    const int64_t entries = queries * K;
    double *points = make_points(on->count);
    const double *own = points + on->first * AXES;
    double *distances = take(2 * entries, sizeof *distances);
    int64_t *indices = take(2 * entries, sizeof *indices);
    const lw_status status = lw_mpi_knn(on->context, on->group, space, own, on->own, own, queries,
                                        K, distances, indices, NULL);
    if (status == LW_OK) {
        REQUIRE_OK(lw_knn(on->reference, space, points, on->count, own, queries, K,
                          distances + entries, indices + entries, NULL, NULL));
        REQUIRE(same(distances, distances + entries, entries, sizeof *distances));
        REQUIRE(same(indices, indices + entries, entries, sizeof *indices));
    }
    free(points);
    free(distances);
    free(indices);
    return status;
}

typedef struct pair_list {
    int64_t count;
    bool measured;
    lw_neighbor_arrays arrays;
} pair_list;

static lw_status provide(void *user, const lw_neighbor_sizes *sizes, lw_neighbor_arrays *arrays) {
    pair_list *list = user;
    arrays->offsets = take(list->count + 1, sizeof(int64_t));
    arrays->second = take(sizes->pairs, sizeof(int64_t));
    arrays->shifts = take(sizes->pairs * AXES, sizeof(int32_t));
    arrays->distances = list->measured ? take(sizes->pairs, sizeof(double)) : NULL;
    list->arrays = *arrays;
    return LW_OK;
}

static void free_list(const pair_list *list) {
    free(list->arrays.offsets);
    free(list->arrays.second);
    free(list->arrays.shifts);
    free(list->arrays.distances);
}

static int count_copies(const lw_neighbor_arrays *list, int64_t row, const lw_neighbor_arrays *of,
                        int64_t pair) {
    int copies = 0;
    for (int64_t entry = list->offsets[row]; entry < list->offsets[row + 1]; entry++) {
        copies +=
            ((int64_t *)list->second)[entry] == ((int64_t *)of->second)[pair] &&
            same(list->shifts + entry * AXES, of->shifts + pair * AXES, AXES, sizeof(int32_t)) &&
            (list->distances == NULL ||
             ((double *)list->distances)[entry] == ((double *)of->distances)[pair]);
    }
    return copies;
}

/* Only some ranks ask for distances. */
static lw_status list_neighbors(const setting *on, double per_cubic_cutoff) {
    const double cell[AXES][AXES] = {{1, 0, 0}, {1.25, 1, 0}, {0.5, -0.25, 1}};
    const double cutoff = cbrt(per_cubic_cutoff / (double)on->count);
    double *points = make_points(on->count);
    lw_particles whole;
    lw_particles_init(&whole);
    whole.count = on->count;
    whole.positions = points;
    whole.cells = cell;
    lw_particles own = whole;
    own.count = on->own;
    own.positions = points + on->first * AXES;
    pair_list found = {on->own, .measured = on->rank % 2 == 0};
    pair_list expected = {on->count, .measured = true};
    lw_neighbor_sizes sizes;
    const lw_status status =
        lw_mpi_find_neighbors(on->context, on->group, &own, cutoff, NULL, provide, &found, &sizes);
    if (status == LW_OK) {
        REQUIRE_OK(
            lw_find_neighbors(on->reference, &whole, cutoff, NULL, provide, &expected, NULL));
        const int64_t *offsets = expected.arrays.offsets + on->first;
        int64_t width = 0;
        for (int64_t row = 0; row < on->own; row++) {
            for (int64_t pair = offsets[row]; pair < offsets[row + 1]; pair++) {
                REQUIRE(count_copies(&found.arrays, row, &expected.arrays, pair) == 1);
            }
            width =
                offsets[row + 1] - offsets[row] > width ? offsets[row + 1] - offsets[row] : width;
        }
        REQUIRE(sizes.pairs == offsets[on->own] - offsets[0] && sizes.width == width);
    }
    free_list(&found);
    free_list(&expected);
    free(points);
    return status;
}

/* Few pairs go through domains, and many through copies of all the particles. */
lw_status neighbor_case(const setting *on) {
    const lw_status status = list_neighbors(on, 0.5);
    return status == LW_OK ? list_neighbors(on, 16) : status;
}

typedef struct well {
    const setting *on;
    const double *centre;
} well;

/* Half the squared distance from the centre. The first rank answers for all of it. */
static lw_status evaluate(void *user, const void *x, double *energy, void *gradient) {
    const setting *on = ((const well *)user)->on;
    const int64_t count = on->own * AXES;
    lw_status status =
        lw_axpy(on->context, LW_F64, count, -1, ((const well *)user)->centre, x, gradient);
    if (status == LW_OK) {
        status = lw_mpi_dot(on->context, on->group, LW_F64, count, gradient, gradient, energy);
    }
    *energy = status == LW_OK && on->rank == 0 ? *energy / 2 : 0;
    return status;
}

lw_status minimize_case(const setting *on) {
    double *points = make_points(on->count);
    double *x = take(on->own * AXES, sizeof *x);
    well user = {on, points + on->first * AXES};
    lw_minimize_options options;
    lw_minimize_options_init(&options);
    options.user = &user;
    lw_minimum minimum;
    const lw_status status = lw_mpi_minimize(on->context, on->group, LW_F64, AXES,
                                             lw_whole(on->own), evaluate, x, &minimum, &options);
    REQUIRE(status != LW_OK || minimum.outcome == LW_CONVERGED);
    for (int64_t i = 0; i < on->own * AXES; i++) {
        REQUIRE(status == LW_OK ? fabs(x[i] - user.centre[i]) < 1e-6 : x[i] == 0);
    }
    free(points);
    free(x);
    return status;
}
