/* Brute force on points that strain its filter: enough of them that every device has codes, and
 * gaps between distances that are as small as the codes' errors, or smaller. */
#include "lanewise/knn.h"
#include "points.h"
#include "scene.h"

#include <inttypes.h>

enum { CLUSTERS = 12, QUERIES = 2 * CLUSTERS + 2, MOST_FILTERED_DIMENSIONS = 40 };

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
} scenery;

static const scenery sceneries[] = {
    {"plain", LW_F32, 16, 5, 1, 0, 1, false, false},
    {"weighted", LW_F64, 21, 40, 1, 0, 1, false, true},
    {"offset", LW_F32, 13, 1, 4096, 1e7, 1, false, false},
    {"outliers", LW_F32, 17, 30, 1, 0, 1e12, false, true},
    {"holes", LW_F64, 12, 3, 1, 0, NAN, false, false},
    {"copies", LW_F32, 16, 3, 1, 0, 1, true, false},
    {"underflow", LW_F32, 12, 4, 0x1p-66, 0, 1, false, false},
    {"tiny", LW_F64, 12, 4, 0x1p-490, 0, 1, false, false},
    {"overflow", LW_F32, 16, 7, 0x1p72, 0, 1e15, false, false},
    {"vast", LW_F64, 40, 2, 0x1p515, 0, 1, false, true},
};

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

static lw_status provide(void *user, int64_t pairs, lw_knn_arrays *arrays) {
    lw_knn_arrays *kept = user;
    kept->offsets = allocate((QUERIES + 1) * sizeof(int64_t));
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

static void check_scenery(const session *on, const scenery *of, int64_t count, uint64_t state) {
    double weights[MOST_FILTERED_DIMENSIONS];
    for (int axis = 0; axis < of->dimensions; axis++) {
        weights[axis] = axis % 5 == 1 ? 0 : exp2(8 * random_fraction(&state) - 4);
    }
    const lw_space space = {of->type, of->dimensions, LW_EUCLIDEAN, of->weighted ? weights : NULL};
    void *points = make_rows(of, count, false, &state);
    void *queries = make_rows(of, QUERIES, true, &state);
    lw_knn_options options;
    lw_knn_options_init(&options);
    options.method = LW_KNN_BRUTE;
    lw_knn_index *index = NULL;
    REQUIRE_OK(lw_knn_create(on->context, space, points, count, &options, &index));
    void *distances = allocate(array_bytes(of->type, QUERIES * of->k));
    int64_t *indices = allocate(array_bytes(LW_I64, QUERIES * of->k));
    REQUIRE_OK(lw_knn_query(on->context, index, queries, QUERIES, of->k, distances, indices, NULL));
    /* This radius cuts through a cluster that the codes barely resolve. */
    const double radius = load(of->type, distances, (CLUSTERS - 3) * of->k - 1).f;
    lw_knn_arrays lists = {0};
    REQUIRE_OK(lw_knn_radius(on->context, index, queries, QUERIES, radius, provide, &lists, NULL));
    neighbor *found = allocate((size_t)count * sizeof *found);
    for (int64_t query = 0; query < QUERIES; query++) {
        int64_t kept = list_nearest(&space, points, count, queries, query, INFINITY, of->k, found);
        for (int64_t rank = 0; rank < of->k; rank++) {
            REQUIRE(indices[query * of->k + rank] == (rank < kept ? found[rank].index : -1),
                    "%s: neighbour %" PRId64 " of query %" PRId64, of->name, rank, query);
        }
        kept = list_nearest(&space, points, count, queries, query, radius, count, found);
        const int64_t first = lists.offsets[query];
        bool same = lists.offsets[query + 1] - first == kept;
        for (int64_t rank = 0; rank < kept && same; rank++) {
            same = lists.indices[first + rank] == found[rank].index;
        }
        REQUIRE(same, "%s: the points within the radius of query %" PRId64, of->name, query);
    }
    lw_knn_destroy(index);
    void *const blocks[] = {points,        queries,       distances, indices,
                            lists.offsets, lists.indices, found};
    for (int i = 0; i < COUNT_OF(blocks); i++) {
        free(blocks[i]);
    }
}

static void strained_filter(const session *on) {
    for (int i = 0; i < COUNT_OF(sceneries) * on->rounds; i += (int)on->every) {
        const int64_t count = (on->tier > NORMAL ? 40000 : 2100) + 37 * i;
        check_scenery(on, &sceneries[i % COUNT_OF(sceneries)], count, on->seed + i);
    }
}

const test knn_filter_tests[] = {{"knn.strained_filter", strained_filter, EACH_BACK_END}, {0}};
