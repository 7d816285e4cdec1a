/* Huge arrays through arithmetic and the searches for neighbours. */
#include "huge_arrays.h"
#include "lanewise/distances.h"
#include "lanewise/knn.h"
#include "lanewise/move.h"
#include "lanewise/neighbors.h"
#include "lanewise/random.h"
#include "lanewise/reduce.h"
#include "lanewise/sparse.h"
#include "lanewise/tridiagonal.h"
#include "lanewise/vector.h"

enum { ROOT_OF_31_BITS = 46342, ROOT_OF_32_BITS = 65537 };

static int64_t bits_of_float(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static int64_t random_word(int64_t i) {
    uint32_t words[4] = {(uint32_t)(i / 4)};
    REQUIRE_OK(lw_philox(words, (uint32_t[2]){0}, words));
    return words[i % 4];
}

static void random_words(const session *on) {
    uint32_t *words = reserve(on, 4 * past_32_bits);
    REQUIRE_OK(lw_random(on->context, LW_RANDOM_BITS, LW_U32, 0, 0, past_32_bits, 1, words, NULL));
    check_windows(on, LW_U32, words, past_32_bits, random_word);
    lw_free(on->context, words);
}

static void long_vectors(const session *on) {
    enum { DIMENSION = 64 };
    const int64_t count = past_32_bits / DIMENSION;
    float *x = zeros(on, LW_F32, count * DIMENSION);
    float *norms = zeros(on, LW_F32, count);
    float result = 0;
    REQUIRE_OK(lw_fill(on->context, LW_F32, &(float){1}, 1, x + count * DIMENSION - 1));
    REQUIRE_OK(lw_axpy(on->context, LW_F32, count * DIMENSION, 2, x, x, x));
    REQUIRE_OK(lw_dot(on->context, LW_F32, 1, lw_whole(count * DIMENSION), x, x, &result));
    assert_true(result == 9);
    REQUIRE_OK(lw_norms(on->context, LW_F32, DIMENSION, count, x, norms));
    REQUIRE_OK(lw_copy(on->context, norms + count - 1, sizeof result, &result));
    assert_true(result == 3);
    lw_free(on->context, norms);
    lw_free(on->context, x);
}

static int64_t square(int64_t i) {
    return i * i;
}

/* Rising words are the offsets, the columns and the values of a diagonal matrix. */
static void sparse_rows(const session *on) {
    const int64_t count = past_31_bits;
    uint32_t *words = rising_words(on, count + 1);
    uint32_t *y = zeros(on, LW_U32, count);
    const lw_csr matrix = {count, count, count, LW_U32, LW_U32, LW_U32, words, words, words};
    REQUIRE_OK(lw_spmv(on->context, &matrix, words, y, NULL));
    check_windows(on, LW_U32, y, count, square);
    lw_free(on->context, y);
    lw_free(on->context, words);
}

static void sparse_entries(const session *on) {
    const int64_t count = past_32_bits;
    uint32_t *ones = filled(on, LW_U32, count, &(uint32_t){1});
    const int64_t offsets[] = {0, count - 9, count};
    const lw_csr matrix = {2, 2, count, LW_U32, LW_U32, LW_I64, ones, ones, offsets};
    uint32_t y[2];
    REQUIRE_OK(lw_spmv(on->context, &matrix, (uint32_t[]){0, 3}, y, NULL));
    assert_true(y[0] == (uint32_t)(3 * (count - 9)) && y[1] == 27);
    lw_free(on->context, ones);
}

static int64_t one(int64_t i) {
    return bits_of_float(1);
}

static void many_systems(const session *on) {
    enum { LENGTH = 100 };
    const int64_t systems = past_31_bits / LENGTH + 1;
    float *sides = zeros(on, LW_F32, systems * LENGTH);
    float *twos = filled(on, LW_F32, systems * LENGTH, &(float){2});
    float *x = reserve(on, 4 * systems * LENGTH);
    for (int interleaved = 0; interleaved < 2; interleaved++) {
        lw_tridiagonal_options options;
        lw_tridiagonal_options_init(&options);
        options.interleaved = interleaved;
        REQUIRE_OK(lw_fill(on->context, LW_F32, &(float){0}, systems * LENGTH, x));
        REQUIRE_OK(lw_solve_tridiagonal(on->context, LW_F32, sides, twos, sides, twos, LENGTH,
                                        systems, x, &options));
        check_windows(on, LW_U32, x, systems * LENGTH, one);
    }
    lw_free(on->context, x);
    lw_free(on->context, twos);
    lw_free(on->context, sides);
}

static const lw_space line = {LW_F32, .dimensions = 1};

/* Point i is at i, on the host. */
static const float *points_on_line(void) {
    static float points[ROOT_OF_32_BITS];
    for (int i = 0; i < ROOT_OF_32_BITS; i++) {
        points[i] = (float)i;
    }
    return points;
}

static int64_t distance_on_line(int64_t i) {
    return bits_of_float((float)llabs(i / ROOT_OF_32_BITS - i % ROOT_OF_32_BITS));
}

static void many_distances(const session *on) {
    const int64_t count = ROOT_OF_32_BITS;
    const float *points = points_on_line();
    float *matrix = reserve(on, 4 * count * count);
    REQUIRE_OK(lw_distances(on->context, line, points, count, points, count, matrix));
    check_windows(on, LW_U32, matrix, count * count, distance_on_line);
    lw_free(on->context, matrix);
}

static void many_coordinates(const session *on) {
    enum { DIMENSIONS = 32 };
    const int64_t count = past_32_bits / DIMENSIONS;
    float *points = zeros(on, LW_F32, count * DIMENSIONS);
    float *last = points + (count - 1) * DIMENSIONS;
    REQUIRE_OK(lw_fill(on->context, LW_F32, &(float){1}, DIMENSIONS, last));
    float distance = -1;
    int64_t index = -1;
    REQUIRE_OK(lw_nearest(on->context, (lw_space){LW_F32, .dimensions = DIMENSIONS}, last, 1,
                          points, count, &distance, &index));
    assert_true(distance == 0 && index == count - 1);
    lw_free(on->context, points);
}

enum { LONG_ROW = 256, FEW_POINTS = 5 };

static int64_t nearest_to_origin(int64_t i) {
    return i % LONG_ROW < FEW_POINTS ? i % LONG_ROW : -1;
}

static void many_results(const session *on) {
    const int64_t count = past_31_bits / LONG_ROW + 1;
    float *queries = zeros(on, LW_F32, count);
    float *distances = reserve(on, 4 * count * LONG_ROW);
    int64_t *indices = reserve(on, 8 * count * LONG_ROW);
    lw_knn_options options;
    lw_knn_options_init(&options);
    for (options.method = LW_KNN_BRUTE; options.method <= LW_KNN_BALL_COVER; options.method++) {
        REQUIRE_OK(lw_fill(on->context, LW_I64, &(int64_t){0}, count * LONG_ROW, indices));
        REQUIRE_OK(lw_knn(on->context, line, points_on_line(), FEW_POINTS, queries, count, LONG_ROW,
                          distances, indices, &options, NULL));
        check_windows(on, LW_I64, indices, count * LONG_ROW, nearest_to_origin);
    }
    lw_free(on->context, indices);
    lw_free(on->context, distances);
    lw_free(on->context, queries);
}

static const int64_t all_pairs = (int64_t)ROOT_OF_31_BITS * (ROOT_OF_31_BITS - 1);

/* Every point must be the neighbour of every other. */
static void check_all_pairs(const session *on, lw_type type, void *indices) {
    lw_reduce_options options;
    lw_reduce_options_init(&options);
    options.widen = true;
    int64_t sum = 0;
    REQUIRE_OK(lw_reduce(on->context, LW_SUM, type, indices, lw_whole(all_pairs), &sum, &options));
    assert_int_equal(sum, all_pairs / 2 * (ROOT_OF_31_BITS - 1));
    lw_free(on->context, indices);
}

static lw_status provide_indices(void *user, int64_t pairs, lw_knn_arrays *arrays) {
    arrays->indices = user;
    return pairs == all_pairs ? LW_OK : LW_ERROR_DATA;
}

static void wide_radius(const session *on) {
    int64_t *indices = zeros(on, LW_I64, all_pairs);
    lw_knn_index *index = NULL;
    REQUIRE_OK(lw_knn_create(on->context, line, points_on_line(), ROOT_OF_31_BITS, NULL, &index));
    REQUIRE_OK(
        lw_knn_radius_graph(on->context, index, ROOT_OF_31_BITS, provide_indices, indices, NULL));
    lw_knn_destroy(index);
    check_all_pairs(on, LW_I64, indices);
}

static lw_status provide_second(void *user, const lw_neighbor_sizes *sizes,
                                lw_neighbor_arrays *arrays) {
    arrays->second = user;
    return sizes->entries == all_pairs ? LW_OK : LW_ERROR_DATA;
}

static void wide_cutoff(const session *on) {
    int32_t *second = zeros(on, LW_I32, all_pairs);
    lw_particles particles;
    lw_particles_init(&particles);
    particles.type = LW_F32;
    particles.dimensions = 1;
    particles.count = ROOT_OF_31_BITS;
    particles.positions = points_on_line();
    lw_neighbor_options options;
    lw_neighbor_options_init(&options);
    options.index_type = LW_I32;
    REQUIRE_OK(lw_find_neighbors(on->context, &particles, 2.0 * ROOT_OF_31_BITS, &options,
                                 provide_second, second, NULL));
    check_all_pairs(on, LW_I32, second);
}

const test huge_number_tests[] = {{"huge.random_words", random_words, EACH_BACK_END},
                                  {"huge.long_vectors", long_vectors, EACH_BACK_END},
                                  {"huge.sparse_rows", sparse_rows, EACH_BACK_END},
                                  {"huge.sparse_entries", sparse_entries, EACH_BACK_END},
                                  {"huge.many_systems", many_systems, EACH_BACK_END},
                                  {"huge.many_distances", many_distances, EACH_BACK_END},
                                  {"huge.many_coordinates", many_coordinates, EACH_BACK_END},
                                  {"huge.many_results", many_results, EACH_BACK_END},
                                  {"huge.wide_radius", wide_radius, EACH_BACK_END},
                                  {"huge.wide_cutoff", wide_cutoff, EACH_BACK_END},
                                  {0}};
