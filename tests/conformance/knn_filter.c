/* Brute force on points that strain its filter: gaps between distances that are as small as the
 * codes' errors, or smaller. Each scenery comes in shapes that lead to the different ways. */
#include "lanewise/knn.h"
#include "points.h"
#include "scene.h"

#include <inttypes.h>
#include <string.h>

enum {
    CLUSTERS = 12,
    QUERIES = 2 * CLUSTERS + 2,
    MORE_DIMENSIONS = 300,
    MOST_FILTERED_DIMENSIONS = 40 + MORE_DIMENSIONS
};

/* Cluster c has the width 2^(-3 - c) times the distance between clusters. */
typedef struct scenery {
    const char *name;
    lw_type type;
    int dimensions;
    int64_t k;
    double scale;
    double offset;
    double outlier; /* the factor of one point in a hundred, and of the last query */
    bool copies;    /* most points are the same */
    bool weighted;
    lw_metric metric;
} scenery;

static const scenery sceneries[] = {
    {"plain", LW_F32, 16, 5, 1, 0, 1, false, false, LW_EUCLIDEAN},
    {"weighted", LW_F64, 21, 40, 1, 0, 1, false, true, LW_EUCLIDEAN},
    {"offset", LW_F32, 13, 1, 4096, 1e7, 1, false, false, LW_EUCLIDEAN},
    {"outliers", LW_F32, 17, 30, 1, 0, 1e12, false, true, LW_EUCLIDEAN},
    {"holes", LW_F64, 12, 3, 1, 0, NAN, false, false, LW_EUCLIDEAN},
    {"copies", LW_F32, 16, 3, 1, 0, 1, true, false, LW_EUCLIDEAN},
    {"underflow", LW_F32, 12, 4, 0x1p-66, 0, 1, false, false, LW_EUCLIDEAN},
    {"tiny", LW_F64, 12, 4, 0x1p-490, 0, 1, false, false, LW_EUCLIDEAN},
    {"overflow", LW_F32, 16, 7, 0x1p72, 0, 1e15, false, false, LW_EUCLIDEAN},
    {"vast", LW_F64, 40, 2, 0x1p515, 0, 1, false, true, LW_EUCLIDEAN},
    {"long", LW_F32, 32, 130, 1, 0, NAN, false, false, LW_SQEUCLIDEAN},
    {"manhattan", LW_F32, 19, 1, 1, 0, 1e12, false, false, LW_MANHATTAN},
    {"tied", LW_F32, 16, 70, 1, 0, 1, true, true, LW_MANHATTAN},
};

typedef struct extent {
    int64_t points;
    int64_t queries; /* which repeat after the first QUERIES */
    int64_t radius_queries;
} extent;

static void *make_rows(const scenery *of, int64_t count, bool queries, uint64_t *state) {
    void *rows = allocate(array_bytes(of->type, count * of->dimensions));
    for (int64_t i = 0; i < count; i++) {
        const int cluster = (int)(queries ? i % CLUSTERS : random_below(state, CLUSTERS));
        const bool copy = of->copies && i % 8 != 0;
        const bool outlier = queries ? i == count - 1 : i % 100 == 50;
        uint64_t centre = copy ? 0 : cluster + 1;
        for (int axis = 0; axis < of->dimensions; axis++) {
            const double spread = copy ? 0 : ldexp(random_fraction(state), -3 - cluster);
            const double value = of->offset + of->scale * (random_fraction(&centre) + spread);
            store(of->type, rows, i * of->dimensions + axis,
                  (number){.f = outlier ? value * of->outlier : value});
        }
    }
    return rows;
}

static void *make_queries(const scenery *of, int64_t count, uint64_t *state) {
    const size_t bytes = array_bytes(of->type, of->dimensions);
    char *distinct = make_rows(of, QUERIES, true, state);
    char *queries = allocate((size_t)count * bytes);
    for (int64_t i = 0; i < count; i++) {
        memcpy(queries + i * bytes, distinct + i % QUERIES * bytes, bytes);
    }
    free(distinct);
    return queries;
}

static lw_status provide(void *user, int64_t pairs, lw_knn_arrays *arrays) {
    lw_knn_arrays *kept = user;
    kept->indices = allocate((size_t)pairs * sizeof(int64_t));
    *arrays = *kept;
    return LW_OK;
}

/* Lists the points within a radius in order, up to k of them, and says how many there are. */
static int64_t list_nearest(const lw_space *space, const void *points, int64_t count,
                            const void *queries, int64_t query, double radius, int64_t k,
                            neighbor *found) {
    int64_t within = 0;
    for (int64_t i = 0; i < count; i++) {
        const double sum = sum_between(space, queries, query, points, i);
        found[within] = (neighbor){sum, i};
        within += isfinite(sum) && distance_of(space, sum) <= radius;
    }
    return keep_nearest(found, within, k);
}

static bool lists_them(const int64_t *indices, int64_t places, const neighbor *found,
                       int64_t kept) {
    bool same = true;
    for (int64_t rank = 0; rank < places; rank++) {
        same &= indices[rank] == (rank < kept ? found[rank].index : -1);
    }
    return same;
}

static void check_scenery(const session *on, const scenery *of, extent size, uint64_t state) {
    const int64_t count = size.points;
    double weights[MOST_FILTERED_DIMENSIONS];
    for (int axis = 0; axis < of->dimensions; axis++) {
        weights[axis] = axis % 5 == 1 ? 0 : exp2(8 * random_fraction(&state) - 4);
    }
    const lw_space space = {of->type, of->dimensions, of->metric, of->weighted ? weights : NULL};
    void *points = make_rows(of, count, false, &state);
    void *queries = make_queries(of, size.queries, &state);
    lw_knn_options options;
    lw_knn_options_init(&options);
    options.method = LW_KNN_BRUTE;
    lw_knn_index *index = NULL;
    REQUIRE_OK(lw_knn_create(on->context, space, points, count, &options, &index));
    void *distances = allocate(array_bytes(of->type, size.queries * of->k));
    int64_t *indices = allocate(array_bytes(LW_I64, size.queries * of->k));
    REQUIRE_OK(
        lw_knn_query(on->context, index, queries, size.queries, of->k, distances, indices, NULL));
    int64_t *once = allocate(array_bytes(LW_I64, size.queries * of->k));
    REQUIRE_OK(lw_knn(on->context, space, points, count, queries, size.queries, of->k, distances,
                      once, &options, NULL));
    REQUIRE(memcmp(once, indices, array_bytes(LW_I64, size.queries * of->k)) == 0,
            "%s: the nearest without an index", of->name);
    free(once);
    /* This radius cuts through a cluster that the codes barely resolve. */
    const double radius =
        load(of->type, distances, least(size.queries, CLUSTERS - 3) * of->k - 1).f;
    lw_knn_arrays lists = {.offsets = allocate(array_bytes(LW_I64, size.queries + 1))};
    REQUIRE_OK(lw_knn_radius(on->context, index, queries, size.radius_queries, radius, provide,
                             &lists, NULL));
    neighbor *found = allocate((size_t)count * sizeof *found);
    for (int64_t distinct = 0; distinct < least(size.queries, QUERIES); distinct++) {
        int64_t kept =
            list_nearest(&space, points, count, queries, distinct, INFINITY, of->k, found);
        for (int64_t query = distinct; query < size.queries; query += QUERIES) {
            REQUIRE(lists_them(indices + query * of->k, of->k, found, kept),
                    "%s: the nearest of query %" PRId64, of->name, query);
        }
        kept = list_nearest(&space, points, count, queries, distinct, radius, count, found);
        for (int64_t query = distinct; query < size.radius_queries; query += QUERIES) {
            const int64_t first = lists.offsets[query];
            REQUIRE(lists.offsets[query + 1] - first == kept &&
                        lists_them(lists.indices + first, kept, found, kept),
                    "%s: the points within the radius of query %" PRId64, of->name, query);
        }
    }
    lw_knn_destroy(index);
    void *const blocks[] = {points,        queries,       distances, indices,
                            lists.offsets, lists.indices, found};
    for (int i = 0; i < COUNT_OF(blocks); i++) {
        free(blocks[i]);
    }
}

/* A GPU sieves many pairs, unless k is large, and stores the scores of a few in many dimensions. */
static void strained_filter(const session *on) {
    const bool slow = (on->kind & CUDA) != 0 && gpu_is_stand_in;
    const bool real_gpu = (on->kind & CUDA) != 0 && !slow;
    for (int i = 0; i < COUNT_OF(sceneries) * on->rounds; i += (int)on->every) {
        scenery of = sceneries[i % COUNT_OF(sceneries)];
        const int64_t points = (real_gpu || on->tier > NORMAL ? 40000
                                : slow                        ? 4200
                                                              : 2100) +
                               37 * i;
        const int64_t queries = real_gpu ? 700 : slow ? 190 : QUERIES;
        check_scenery(on, &of, (extent){points, queries, slow && i % 4 != 1 ? 1 : queries},
                      on->seed + i);
        of.dimensions += MORE_DIMENSIONS;
        check_scenery(on, &of, (extent){400 + i, QUERIES, slow ? 1 : QUERIES}, on->seed + i);
        /* Too few points for codes, so the CPU estimates their sums. */
        check_scenery(on, &of, (extent){50 + i, 1 + i % 3, 1}, on->seed + i);
        /* So it does for a few queries without an index, and its threads take turns at slices of
         * the points. */
        if (!slow) {
            of.dimensions = 16 + i % 20;
            check_scenery(on, &of, (extent){30000 + i, 4 + i % 13, 4}, on->seed + i);
        }
    }
}

/* A GPU takes other ways for a k of 1 with many queries, and for more than a block can select. */
static void extreme_k(const session *on) {
    const bool slow = (on->kind & CUDA) != 0 && gpu_is_stand_in;
    const bool real_gpu = (on->kind & CUDA) != 0 && !slow;
    for (int i = 0; i < COUNT_OF(sceneries); i += (int)on->every * (slow ? 3 : 1)) {
        scenery of = sceneries[i];
        of.k = 1;
        check_scenery(on, &of, (extent){20 + i, 1100, 1}, on->seed + i);
        of.dimensions += MORE_DIMENSIONS;
        check_scenery(on, &of, (extent){real_gpu ? 1500 : 300, real_gpu ? 20000 : 300, 1},
                      on->seed + i);
        of.k = 1025 + 50 * i;
        if (real_gpu || i == 3) {
            check_scenery(on, &of, (extent){real_gpu ? 40000 : 20000, real_gpu ? 300 : 60, 1},
                          on->seed + i);
        }
    }
}

const test knn_filter_tests[] = {{"knn.extreme_k", extreme_k, EACH_BACK_END},
                                 {"knn.strained_filter", strained_filter, EACH_BACK_END},
                                 {0}};
