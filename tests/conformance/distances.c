/* lw_distances, lw_nearest, and lw_knn as an operation that keeps the common contracts. */
#include "lanewise/distances.h"
#include "points.h"

#include <inttypes.h>

typedef struct parameters {
    point_sets sets;
    lw_knn_options options;
    int64_t k;
    array *distances;
    array *indices;
} parameters;

/* The oracle measures every pair, so the trial's count is about the number of differences. */
static void draw_sets(trial *t, int most_dimensions) {
    point_sets *sets = &((parameters *)t->parameters)->sets;
    draw_space(t, sets, most_dimensions);
    const int64_t dimensions = sets->space.dimensions;
    const int64_t pairs = t->count / dimensions + 1;
    const int64_t side = one_in(t, 2) ? draw_size(t, pairs) : (int64_t)sqrt((double)pairs);
    const bool empty = t->count == 0;
    sets->count = empty ? draw_below(t, 2) : side;
    sets->query_count = empty ? 1 - sets->count : pairs / side;
    note(t, " count=%" PRId64 " query_count=%" PRId64, sets->count, sets->query_count);
    sets->points = add_input(t, "points", sets->space.type, sets->count * dimensions);
    sets->queries = add_input(t, "queries", sets->space.type, sets->query_count * dimensions);
    draw_points(t, sets);
}

static void draw_matrix(trial *t) {
    parameters *p = t->parameters;
    draw_sets(t, MOST_DIMENSIONS);
    p->distances =
        add_output(t, "distances", p->sets.space.type, p->sets.query_count * p->sets.count);
    p->distances->equality = ANY_NAN;
}

static void add_rows(trial *t, int64_t k) {
    parameters *p = t->parameters;
    p->k = k;
    p->distances = add_output(t, "distances", p->sets.space.type, p->sets.query_count * k);
    p->indices = add_output(t, "indices", LW_I64, p->sets.query_count * k);
}

static void draw_nearest(trial *t) {
    draw_sets(t, MOST_DIMENSIONS);
    add_rows(t, 1);
}

static void draw_knn(trial *t) {
    parameters *p = t->parameters;
    lw_knn_options_init(&p->options);
    p->options.method = (lw_knn_method)(t->index % (LW_KNN_TREE + 1));
    draw_sets(t, LW_KNN_MAX_TREE_DIMENSIONS);
    add_rows(t, draw_size(t, least(40, p->sets.count + 1)));
    note(t, " method=%d k=%" PRId64, p->options.method, p->k);
}

static lw_status call(const trial *t, lw_context *context) {
    const parameters *p = t->parameters;
    const point_sets *sets = &p->sets;
    const void *points = sets->points->memory;
    const void *queries = sets->queries->memory;
    void *distances = p->distances->memory;
    if (p->indices == NULL) {
        return lw_distances(context, sets->space, queries, sets->query_count, points, sets->count,
                            distances);
    }
    if (p->options.size == 0) {
        return lw_nearest(context, sets->space, queries, sets->query_count, points, sets->count,
                          distances, p->indices->memory);
    }
    return lw_knn(context, sets->space, points, sets->count, queries, sets->query_count, p->k,
                  distances, p->indices->memory, &p->options, NULL);
}

static void oracle(trial *t) {
    const parameters *p = t->parameters;
    const point_sets *sets = &p->sets;
    neighbor *found = allocate((size_t)sets->count * sizeof *found);
    for (int64_t query = 0; query < sets->query_count; query++) {
        int64_t count = 0;
        for (int64_t i = 0; i < sets->count; i++) {
            const double sum =
                sum_between(&sets->space, sets->queries->values, query, sets->points->values, i);
            found[count] = (neighbor){sum, i};
            count += isfinite(sum) != 0;
            if (p->indices == NULL) {
                store(sets->space.type, p->distances->values, query * sets->count + i,
                      (number){.f = distance_of(&sets->space, sum)});
            }
        }
        if (p->indices != NULL) {
            expect_row(&sets->space, found, keep_nearest(found, count, p->k), query, p->k,
                       p->distances, p->indices);
        }
    }
    free(found);
}

const operation pairwise_distances = {
    "distances", sizeof(parameters), draw_matrix, call, oracle, 1};
const operation nearest_point = {"nearest", sizeof(parameters), draw_nearest, call, oracle, 1};
/* knn.c has its drawn cases. */
const operation knn_once = {"knn.once", sizeof(parameters), draw_knn, call, oracle, 0};
