/* A drawn search for nearest neighbours, and an oracle for it that measures every pair. */
#ifndef KNN_ORACLE_H
#define KNN_ORACLE_H

#include "lanewise/knn.h"
#include "points.h"

typedef enum search_kind { ONCE, QUERY, GRAPH, RADIUS, RADIUS_GRAPH, KIND_COUNT } search_kind;

typedef struct parameters {
    point_sets sets;
    search_kind kind;
    lw_knn_options options;
    lw_knn_search_options search;
    int64_t k;
    double radius;
    const array *chosen;
    array *distances;
    array *indices;

    /* What the call leaves for the oracle, on the host. */
    int64_t lists;
    int64_t *representatives;
    int64_t *list_of; /* each point's, or `lists` */
    int64_t pairs;
    lw_knn_arrays found;
} parameters;

static inline bool is_graph(const parameters *p) {
    return p->kind == GRAPH || p->kind == RADIUS_GRAPH;
}

static inline bool has_cover(const parameters *p) {
    return p->options.method == LW_KNN_BALL_COVER || p->options.method == LW_KNN_ONE_SHOT;
}

/* Lists a query's neighbours in order, and says how many there are. */
int64_t true_neighbors(const parameters *p, int64_t query, int64_t k, double reach,
                       neighbor *found);
neighbor *room_for_neighbors(const parameters *p);

/* Checks a cover's lists, and keeps them for true_neighbors. */
void read_cover(const trial *t, const lw_knn_cover *cover);

/* The oracles of the k nearest, and of all within a radius. */
void expect_nearest(const trial *t, neighbor *found);
void check_lists(const trial *t, neighbor *found);

#endif
