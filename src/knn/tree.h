/* A balanced k-d tree (Friedman, Bentley and Finkel, 1977), searched as a wide hierarchy of boxes.
 *
 * The points are split by their widest dimension at positions that are multiples of powers of two,
 * so every leaf but the last is full and nothing needs a pointer. One query at a time meets a whole
 * leaf, or all the boxes of a node, with a lane for each. It takes the nearest box first, and skips
 * a box whose (bound, least point) does not come before its worst neighbour's (sum, point).
 *
 * Only the boxes decide results. A poor split, or a poor order of queries, can only cost time. */
#ifndef LWI_KNN_TREE_H
#define LWI_KNN_TREE_H

#include "knn/search.h"

LWI_BEGIN_C

enum {
    LWI_LEAF_BITS = 5,
    LWI_LEAF = 1 << LWI_LEAF_BITS,
    LWI_CPU_FAN_BITS = 4,
    LWI_GPU_FAN_BITS = 5,
    LWI_TREE_LEVELS = 7,
    LWI_NO_POINT = INT32_MAX
};

/* A split. Coordinates above `value` lie on the right. */
typedef struct lwi_plane {
    double value;
    int dimension;
} lwi_plane;

/* Leaves and nodes are made of columns, whose words have the size of a coordinate.
 * - A leaf has a column for each dimension, and then the points' numbers. Slots with no point, or
 *   with a hole, hold NaN and LWI_NO_POINT.
 * - A node has its children's lows and highs for each dimension in turn, and then their least
 *   points. An empty child runs from infinity down to -infinity. */
typedef struct lwi_tree {
    lwi_metric metric;
    int64_t leaf_count;
    int splits; /* the most that lie above a leaf */
    int levels; /* of nodes. Level 0 has leaves as its children, and the last is the root. */
    uint32_t level_starts[LWI_TREE_LEVELS + 1]; /* in `nodes` */
    void *leaves;
    void *nodes;
    lwi_plane *planes; /* a binary heap, whose root is at 1 */
} lwi_tree;

typedef struct lwi_tree_build_job {
    lwi_tree *tree; /* has its memory, and its shape for `count` points */
    const void *points;
    int64_t count;
} lwi_tree_build_job;

typedef struct lwi_tree_search_job {
    lwi_tree tree;
    lwi_knn_search search;
    /* The leaf that each query falls in, from lwi_tree_locate if there is an order. Otherwise the
     * CPU's search finds them as it goes, and a GPU needs none. */
    int32_t *homes;
    int32_t *order; /* NULL, or the queries' numbers in the order to take them */
    /* For a trial: NULL, or the leaves that each query visited. It gives up at the most. */
    int32_t *visits;
    int32_t most_visits;
} lwi_tree_search_job;

LWI_DECLARE_BACKENDS(lwi_tree_build);
LWI_DECLARE_BACKENDS(lwi_tree_locate);
LWI_DECLARE_BACKENDS(lwi_tree_search);

/* Sets the numbers of leaves, splits and nodes for at least one point. */
void lwi_shape_tree(lwi_tree *tree, int64_t count, int fan_bits);

/* Locates and orders the queries as needed, and searches. */
lw_status lwi_search_tree(lw_context *context, const lwi_tree_search_job *job);

/* Item i of a sample of `count` things, which keeps step with no pattern in them. */
LWI_SCALAR uint32_t lwi_scattered(uint32_t i, uint32_t count) {
    const uint32_t golden_turn = i * 0x9e3779b9U;
    return (uint32_t)((uint64_t)golden_turn * count >> 32);
}

/* Cutting many times along one dimension saves sorts, but leaves fewer cuts for the others. */
static inline int lwi_splits_per_sort(int dimensions) {
    return dimensions <= 4 ? 4 : dimensions <= 8 ? 2 : 1;
}

/* The commonest space, which has loops of its own. */
LWI_SCALAR bool lwi_is_plain(const lwi_metric *metric) {
    return metric->dimensions == 3 && metric->kind != LW_MANHATTAN && metric->weights == NULL;
}

/* The split whose right side starts with this leaf, which is not the first. */
LWI_SCALAR lwi_plane *lwi_plane_before(const lwi_tree *tree, int64_t leaf) {
    const int64_t path = leaf + ((int64_t)1 << tree->splits);
    return tree->planes + (uint32_t)path / (uint32_t)(path & -path) / 2;
}

/* The splits that would lie beyond the last leaf send every query left. */
LWI_SCALAR void lwi_close_planes(const lwi_tree *tree) {
    const int64_t last = tree->leaf_count - 1;
    for (int below = 0; below < tree->splits; below++) {
        if ((last >> below & 1) == 0) {
            const lwi_plane nowhere = {NAN, 0};
            *lwi_plane_before(tree, (last >> below | 1) << below) = nowhere;
        }
    }
}

/* One step of a query down the heap of planes, from 1 to 2^splits + the leaf that it falls in. */
LWI_SCALAR uint32_t lwi_descend(const lwi_tree *tree, lw_type type, const void *query,
                                uint32_t path) {
    const lwi_plane *plane = tree->planes + path;
    return 2 * path + (lwi_read_real(type, query, plane->dimension) > plane->value);
}

LWI_END_C
#endif
