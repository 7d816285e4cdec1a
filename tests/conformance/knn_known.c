/* Nearest neighbours whose answers are known, and bad arguments. */
#include "lanewise/knn.h"
#include "numbers.h"

#include <inttypes.h>

#define REFUSED(words, call) REQUIRE_FAILURE(LW_ERROR_ARGUMENT, words, call)

enum { MOST_NUMBERS = 9, MOST_FOUND = 4 };

static lw_space plain(lw_type type, int dimensions) {
    return (lw_space){type, dimensions, LW_EUCLIDEAN, NULL};
}

static lw_knn_options options_for(lw_knn_method method) {
    lw_knn_options options;
    lw_knn_options_init(&options);
    options.method = method;
    return options;
}

typedef struct known_case {
    int dimensions;
    int count;
    float points[MOST_NUMBERS];
    float query[3];
    int k;
    int64_t indices[MOST_FOUND];
    float distances[MOST_FOUND];
    int64_t chosen[2]; /* zeros for a random draw */
} known_case;

// clang-format off
static const known_case known_cases[] = {
    /* Squared norms would round these apart. */
    {2, 3, {10000, 0, 10000.5F, 0, 10001.25F, 0}, {10000.375F, 0}, 3, {1, 0, 2},
     {0.125F, 0.375F, 0.875F}, {0}},
    {1, 2, {0, 3}, {1}, 4, {0, 1, -1, -1}, {1, 2, INFINITY, INFINITY}, {0}},
    {3, 3, {0, 0, 1, NAN, NAN, NAN, 0, 0, 2}, {0, 0, 1.75F}, 3, {2, 0, -1},
     {0.25F, 0.75F, INFINITY}, {0}},
    {3, 3, {0, 0, 1, NAN, NAN, NAN, 0, 0, 2}, {0, NAN, 1}, 1, {-1}, {INFINITY}, {0}},
    /* The answer is in the farther representative's list. */
    {1, 4, {0, 4, 5.5F, 10}, {4.9F}, 1, {2}, {5.5F - 4.9F}, {0, 3}},
    /* Squared distances break the triangle inequality, and would prune the answer. */
    {1, 3, {0, 3.9F, 8}, {5}, 1, {1}, {5 - 3.9F}, {0, 2}},
};
// clang-format on

static void check_known(const session *on, const known_case *known, lw_knn_method method,
                        lw_metric metric) {
    lw_knn_options options = options_for(method);
    if (known->chosen[1] != 0) {
        options.representatives = COUNT_OF(known->chosen);
        options.chosen = known->chosen;
    }
    float distances[MOST_FOUND];
    int64_t indices[MOST_FOUND];
    REQUIRE_OK(lw_knn(on->context, (lw_space){LW_F32, known->dimensions, metric, NULL},
                      known->points, known->count, known->query, 1, known->k, distances, indices,
                      &options, NULL));
    for (int rank = 0; rank < known->k; rank++) {
        const float length = known->distances[rank];
        REQUIRE(indices[rank] == known->indices[rank] &&
                    distances[rank] == (metric == LW_SQEUCLIDEAN ? length * length : length),
                "method %d, metric %d, query %g: neighbour %d is %" PRId64 " at %g", method, metric,
                known->query[0], rank, indices[rank], distances[rank]);
    }
}

static void known_answers(const session *on) {
    for (int row = 0; row < COUNT_OF(known_cases); row++) {
        for (lw_knn_method method = LW_KNN_AUTO; method <= LW_KNN_BALL_COVER; method++) {
            for (lw_metric metric = LW_EUCLIDEAN; metric <= LW_MANHATTAN; metric++) {
                check_known(on, &known_cases[row], method, metric);
            }
        }
    }
    const known_case missed = {1, 4, {0, 4, 5.5F, 10}, {4.9F}, 1, {1}, {4.9F - 4}, {0, 3}};
    check_known(on, &missed, LW_KNN_ONE_SHOT, LW_EUCLIDEAN);
}

static void many_copies(const session *on) {
    const int64_t copies = (on->kind & CUDA) != 0 && gpu_is_stand_in ? 3000 : 100000;
    float *points = allocate((size_t)(copies + 1) * sizeof(float[3]));
    for (int64_t i = 0; i < 3 * (copies + 1); i++) {
        points[i] = i == 3 * copies ? 2 : 1;
    }
    for (lw_knn_method method = LW_KNN_AUTO; method <= LW_KNN_BALL_COVER; method++) {
        const lw_knn_options options = options_for(method);
        float distances[3];
        int64_t indices[3];
        REQUIRE_OK(lw_knn(on->context, plain(LW_F32, 3), points, copies + 1, (float[]){1.75F, 1, 1},
                          1, 3, distances, indices, &options, NULL));
        assert_memory_equal(indices, ((int64_t[]){copies, 0, 1}), sizeof indices);
        assert_memory_equal(distances, ((float[]){0.25F, 0.75F, 0.75F}), sizeof distances);
    }
    free(points);
}

static void alone_and_in_a_batch(const session *on) {
    enum { COUNT = 500, QUERIES = 70, K = 3 };
    float points[COUNT + QUERIES][3];
    uint64_t state = on->seed;
    for (int i = 0; i < 3 * (COUNT + QUERIES); i++) {
        points[i / 3][i % 3] = (float)random_below(&state, 12);
    }
    for (lw_knn_method method = LW_KNN_AUTO; method <= LW_KNN_ONE_SHOT; method++) {
        const lw_knn_options options = options_for(method);
        lw_knn_index *index = NULL;
        REQUIRE_OK(lw_knn_create(on->context, plain(LW_F32, 3), points, COUNT, &options, &index));
        float distances[QUERIES + 1][K];
        int64_t indices[QUERIES + 1][K];
        REQUIRE_OK(lw_knn_query(on->context, index, points[COUNT], QUERIES, K, distances[0],
                                indices[0], NULL));
        for (int query = 0; query < QUERIES; query += 23) {
            REQUIRE_OK(lw_knn_query(on->context, index, points[COUNT + query], 1, K,
                                    distances[QUERIES], indices[QUERIES], NULL));
            assert_memory_equal(indices[query], indices[QUERIES], sizeof indices[0]);
            assert_memory_equal(distances[query], distances[QUERIES], sizeof distances[0]);
        }
        lw_knn_destroy(index);
    }
}

/* Enough points and queries that the tree sorts both, and a hole. */
static void shuffled_line(const session *on) {
    const bool on_gpu = (on->kind & CUDA) != 0;
    if (on_gpu && gpu_is_stand_in) {
        skip_because("the stand-in is too slow for this many points");
    }
    enum { DIMENSIONS = 6, STRIDE = 7919 }; /* a prime, which shuffles */
    const int64_t count = on_gpu ? 1400000 : 140000;
    const int64_t query_count = count / 10;
    double *points = allocate((size_t)(count + query_count) * sizeof(double[DIMENSIONS]));
    double *distances = allocate((size_t)query_count * sizeof(double));
    int64_t *indices = allocate((size_t)query_count * sizeof(int64_t));
    memset(points, 0, (size_t)(count + query_count) * sizeof(double[DIMENSIONS]));
    for (int64_t i = 0; i < count + query_count; i++) {
        points[i * DIMENSIONS + 1] = (double)(i * STRIDE % count) + (i < count ? 0 : 0.25);
    }
    points[query_count * DIMENSIONS] = NAN;
    REQUIRE_OK(lw_knn(on->context, plain(LW_F64, DIMENSIONS), points, count,
                      points + count * DIMENSIONS, query_count, 1, distances, indices, NULL, NULL));
    for (int64_t i = 0; i < query_count; i++) {
        REQUIRE(indices[i] == i && distances[i] == 0.25, "query %" PRId64 " is wrong", i);
    }
    free(indices);
    free(distances);
    free(points);
}

/* The same number of dimensions, filled or with only a line in them. */
static void choice_follows_the_data(const session *on) {
    enum { DIMENSIONS = 20 };
    const int64_t count = (on->kind & CUDA) != 0 ? 1 << 15 : 1 << 13;
    if ((on->kind & CUDA) != 0 && gpu_is_stand_in) {
        skip_because("the stand-in is too slow for this many points");
    }
    float *points = allocate((size_t)count * sizeof(float[DIMENSIONS]));
    uint64_t state = on->seed;
    for (int filled = 0; filled < 2; filled++) {
        for (int64_t i = 0; i < count * DIMENSIONS; i++) {
            points[i] = (float)(filled ? random_below(&state, 1000) : i / DIMENSIONS);
        }
        lw_knn_index *index = NULL;
        REQUIRE_OK(
            lw_knn_create(on->context, plain(LW_F32, DIMENSIONS), points, count, NULL, &index));
        lw_knn_info info;
        REQUIRE_OK(lw_knn_describe(index, &info));
        assert_int_equal(info.method, filled ? LW_KNN_BRUTE : LW_KNN_TREE);
        float distance = 1;
        int64_t found = -1;
        REQUIRE_OK(lw_knn_query(on->context, index, points + (count - 1) * DIMENSIONS, 1, 1,
                                &distance, &found, NULL));
        REQUIRE(found == count - 1 && distance == 0, "the last point does not find itself");
        lw_knn_destroy(index);
    }
    free(points);
}

static double rgbd_distance(const session *on, double color_weight, lw_metric metric) {
    double weights[8];
    REQUIRE_OK(lw_rgbd_weights(color_weight, COUNT_OF(weights), weights));
    double distance = 0;
    int64_t index = -1;
    REQUIRE_OK(lw_knn(on->context, (lw_space){LW_F64, COUNT_OF(weights), metric, weights},
                      (double[]){0, 0, 0, 1, 0, 0, 0, 1}, 1, (double[]){3, 4, 0, 1, 0.5, 0, 0, 1},
                      1, 1, &distance, &index, NULL, NULL));
    return distance;
}

static void rgbd_preset(const session *on) {
    REQUIRE(fabs(rgbd_distance(on, 4, LW_SQEUCLIDEAN) - 6) < 1e-14, "the squared one is wrong");
    REQUIRE(fabs(rgbd_distance(on, 4, LW_MANHATTAN) - 3.4) < 1e-14, "Manhattan's is wrong");
    REQUIRE(rgbd_distance(on, 0, LW_EUCLIDEAN) == 5, "a weight of 0 should ignore colour");
    double weights[8];
    REFUSED("color_weight", lw_rgbd_weights(-1, 6, weights));
    REFUSED("dimensions", lw_rgbd_weights(1, 7, weights));
}

static void gather_coordinates(const session *on) {
    double points[] = {1, 2, 3, 4, 5, 6};
    for (lw_knn_method method = LW_KNN_BRUTE; method <= LW_KNN_ONE_SHOT; method++) {
        const lw_knn_options options = options_for(method);
        lw_knn_index *index = NULL;
        REQUIRE_OK(lw_knn_create(on->context, plain(LW_F64, 2), points, 3, &options, &index));
        points[0] = -1; /* the index has its own copy */
        double found[8];
        REQUIRE_OK(lw_knn_gather(on->context, index, (int64_t[]){2, 0, 2, -1}, 4, found));
        assert_memory_equal(found, ((double[]){5, 6, 1, 2, 5, 6}), sizeof(double[6]));
        REQUIRE(isnan(found[6]) && isnan(found[7]), "a missing neighbour has coordinates");
        points[0] = 1;
        for (int64_t bad = -2; bad <= 3; bad += 5) {
            REQUIRE_FAILURE(LW_ERROR_DATA, "indices",
                            lw_knn_gather(on->context, index, &bad, 1, found));
        }
        lw_knn_destroy(index);
    }
}

static lw_status refuse(void *user, int64_t pairs, lw_knn_arrays *arrays) {
    return LW_ERROR_MEMORY;
}

static void bad_indexes(const session *on) {
    lw_context *context = on->context;
    const float points[40] = {0};
    const lw_space plane = plain(LW_F32, 2);
    lw_knn_index *index = NULL;
    REFUSED("type", lw_knn_create(context, plain(LW_I32, 2), points, 2, NULL, &index));
    REFUSED("dimensions", lw_knn_create(context, plain(LW_F32, 0), points, 2, NULL, &index));
    REFUSED("metric", lw_knn_create(context, (lw_space){LW_F32, 2, (lw_metric)3, NULL}, points, 2,
                                    NULL, &index));
    const double bad_weights[] = {-1, NAN, INFINITY, 1e300};
    for (int i = 0; i < COUNT_OF(bad_weights); i++) {
        const lw_space weighted = {LW_F32, 1, LW_EUCLIDEAN, &bad_weights[i]};
        REFUSED("weights", lw_knn_create(context, weighted, points, 2, NULL, &index));
    }
    REFUSED("count", lw_knn_create(context, plane, points, -1, NULL, &index));
    REFUSED("points", lw_knn_create(context, plane, NULL, 2, NULL, &index));
    lw_knn_options options = options_for((lw_knn_method)(LW_KNN_ONE_SHOT + 1));
    REFUSED("method", lw_knn_create(context, plane, points, 2, &options, &index));
    options.method = LW_KNN_TREE;
    REFUSED("method", lw_knn_create(context, plain(LW_F32, LW_KNN_MAX_TREE_DIMENSIONS + 1), points,
                                    1, &options, &index));
    options.method = LW_KNN_BALL_COVER;
    options.representatives = 2;
    for (int64_t bad = -1; bad <= 2; bad += 3) {
        options.chosen = (int64_t[]){0, bad};
        REQUIRE_FAILURE(LW_ERROR_DATA, "",
                        lw_knn_create(context, plane, points, 2, &options, &index));
    }
    assert_null(index);
}

static void bad_searches(const session *on) {
    lw_context *context = on->context;
    const float points[4] = {0};
    float distances[2];
    int64_t indices[2];
    lw_knn_index *index = NULL;
    REQUIRE_OK(lw_knn_create(context, plain(LW_F32, 2), points, 2, NULL, &index));
    REFUSED("index", lw_knn_query(context, NULL, points, 1, 1, distances, indices, NULL));
    REFUSED("k", lw_knn_graph(context, index, -1, distances, indices, NULL));
    REFUSED("radius", lw_knn_radius(context, index, points, 1, NAN, refuse, NULL, NULL));
    REFUSED("radius", lw_knn_radius_graph(context, index, -1, refuse, NULL, NULL));
    REFUSED("provide", lw_knn_radius_graph(context, index, 1, NULL, NULL, NULL));
    REQUIRE_FAILURE(LW_ERROR_MEMORY, "",
                    lw_knn_radius_graph(context, index, 1, refuse, NULL, NULL));
    lw_knn_search_options options;
    lw_knn_search_options_init(&options);
    options.max_distance = NAN;
    REFUSED("max_distance", lw_knn_graph(context, index, 1, distances, indices, &options));
    lw_knn_search_options_init(&options);
    options.probes = 0;
    REFUSED("probes", lw_knn_graph(context, index, 1, distances, indices, &options));
    lw_knn_destroy(index);
}

const test knn_known_tests[] = {{"knn.known_answers", known_answers, EACH_BACK_END},
                                {"knn.many_copies", many_copies, EACH_BACK_END},
                                {"knn.alone_and_in_a_batch", alone_and_in_a_batch, EACH_BACK_END},
                                {"knn.shuffled_line", shuffled_line, EACH_BACK_END},
                                {"knn.choice", choice_follows_the_data, EACH_BACK_END},
                                {"knn.rgbd_preset", rgbd_preset, EACH_BACK_END},
                                {"knn.gather", gather_coordinates, EACH_BACK_END},
                                {"knn.bad_indexes", bad_indexes, EACH_BACK_END},
                                {"knn.bad_searches", bad_searches, EACH_BACK_END},
                                {0}};
