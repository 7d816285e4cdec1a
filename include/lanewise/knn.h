/* Nearest neighbours of points in any number of dimensions.
 *
 * Points and queries are rows of `dimensions` coordinates, with no gaps. Neighbours are ordered by
 * their sum (see metric.h) and then by index. So distances never decrease, and LW_EUCLIDEAN gives
 * the order of LW_SQEUCLIDEAN even where two sums have the same rounded root. All exact methods
 * give the same bits on every device, and a query's answer does not depend on the other queries.
 *
 * A pair whose sum is not finite is no pair of neighbours. So a point with a NaN or infinite
 * coordinate is a hole, which keeps its number but is never found, and as a query finds nothing.
 * Nor do points find each other if their sum overflows, as it does for floats 2e19 apart.
 *
 * An index holds a copy of its points. Its memory belongs to the context that created it, which
 * must outlive it. Any contexts of the same device may search it, several at once. On CUDA, calls
 * that create an index, search a radius or use a ball cover wait for the stream, and cannot be
 * captured in a graph. With LW_KNN_AUTO in over 8 dimensions, lw_knn may wait too, unless it is
 * being captured. */
#ifndef LANEWISE_KNN_H
#define LANEWISE_KNN_H

#include "metric.h"

#ifdef __cplusplus
extern "C" {
#endif

#define LW_KNN_MAX_POINTS 2000000000
#define LW_KNN_MAX_TREE_DIMENSIONS 32

typedef struct lw_knn_index lw_knn_index;

typedef enum lw_knn_method {
    LW_KNN_AUTO,       /* exact: the tree or brute force, whichever should be faster */
    LW_KNN_BRUTE,      /* exact: compares every pair */
    LW_KNN_TREE,       /* exact: a hierarchy of boxes, in up to LW_KNN_MAX_TREE_DIMENSIONS */
    LW_KNN_BALL_COVER, /* exact: a Random Ball Cover, pruned by the triangle inequality */
    LW_KNN_ONE_SHOT    /* approximate: a cover's lists whose representatives are nearest */
} lw_knn_method;

typedef struct lw_knn_options {
    size_t size;
    lw_knn_method method; /* default LW_KNN_AUTO */
    /* NULL, or another context of the same device for the index's memory to belong to. Only its
     * allocators are used, so several threads may name one owner at once. */
    lw_context *owner;

    /* The rest is for the two methods that build a cover. Each point joins the list of its nearest
     * representative, or of the first of several that are equally near. */
    int64_t representatives; /* how many; default 0, about the square root of the points */
    /* NULL to draw them at random from the points that are not holes. Or the numbers of that many
     * points; one out of range gives LW_ERROR_DATA. */
    const int64_t *chosen;
    uint64_t seed; /* of the draw; default 0 */
} lw_knn_options;

typedef struct lw_knn_search_options {
    size_t size;
    double max_distance; /* neighbours lie at this distance or nearer; default infinity */
    int64_t probes;      /* how many lists LW_KNN_ONE_SHOT searches; default 1 */
} lw_knn_search_options;

LW_API void lw_knn_options_init(lw_knn_options *options);
LW_API void lw_knn_search_options_init(lw_knn_search_options *options);

/* Sets *index to an index of the points, or to NULL on failure. */
LW_API lw_status lw_knn_create(lw_context *context, lw_space space, const void *points,
                               int64_t count, const lw_knn_options *options, lw_knn_index **index);

/* Work that uses the index on other contexts must have finished. NULL is ignored. */
LW_API void lw_knn_destroy(lw_knn_index *index);

/* Writes each query's k nearest neighbours. Both outputs are query_count x k. Where there are fewer
 * than k, the row ends with infinite distances and indices of -1. */
LW_API lw_status lw_knn_query(lw_context *context, const lw_knn_index *index, const void *queries,
                              int64_t query_count, int64_t k, void *distances, int64_t *indices,
                              const lw_knn_search_options *options);

/* lw_knn_query for the index's own points, none of which is its own neighbour. Copies of it are. */
LW_API lw_status lw_knn_graph(lw_context *context, const lw_knn_index *index, int64_t k,
                              void *distances, int64_t *indices,
                              const lw_knn_search_options *options);

/* lw_knn_query on an index that lives in scratch memory for this call alone, which is the fastest
 * way to search points once. */
LW_API lw_status lw_knn(lw_context *context, lw_space space, const void *points, int64_t count,
                        const void *queries, int64_t query_count, int64_t k, void *distances,
                        int64_t *indices, const lw_knn_options *options,
                        const lw_knn_search_options *search_options);

/* Query q's neighbours are the entries from offsets[q] up to offsets[q + 1]. Any may be NULL. */
typedef struct lw_knn_arrays {
    int64_t *offsets; /* query_count + 1 */
    void *distances;  /* pairs */
    int64_t *indices; /* pairs */
} lw_knn_arrays;

/* Sets the arrays that it wants written, which start as NULL. It runs once, on the calling thread,
 * and may call lw_allocate and lw_free. A failure ends the search with that status. */
typedef lw_status lw_knn_provider(void *user, int64_t pairs, lw_knn_arrays *arrays);

/* Counts the points at `radius` or nearer to each query, asks `provide` for arrays of that size,
 * and fills them. The radius may be infinite. More pairs than the device's memory could list give
 * LW_ERROR_MEMORY, usually long before they have all been counted. */
LW_API lw_status lw_knn_radius(lw_context *context, const lw_knn_index *index, const void *queries,
                               int64_t query_count, double radius, lw_knn_provider *provide,
                               void *user, const lw_knn_search_options *options);

/* lw_knn_radius for the index's own points, none of which is its own neighbour. */
LW_API lw_status lw_knn_radius_graph(lw_context *context, const lw_knn_index *index, double radius,
                                     lw_knn_provider *provide, void *user,
                                     const lw_knn_search_options *options);

/* Writes the coordinates of points indices[0..count), and NaN for an index of -1. Any other index
 * out of range gives LW_ERROR_DATA. */
LW_API lw_status lw_knn_gather(lw_context *context, const lw_knn_index *index,
                               const int64_t *indices, int64_t count, void *coordinates);

/* A Random Ball Cover. The arrays are on the index's device, and last as long as it does. */
typedef struct lw_knn_cover {
    int64_t lists;
    const int64_t *representatives; /* lists: the point that stands for each */
    const int64_t *offsets;         /* lists + 1: where each list starts in `permutation` */
    /* count: the points' numbers, list by list and rising in each. Those in no list, the holes,
     * follow from offsets[lists]. */
    const int64_t *permutation;
} lw_knn_cover;

typedef struct lw_knn_info {
    lw_type type;
    int dimensions;
    lw_metric metric;
    int64_t count;
    lw_knn_method method; /* never LW_KNN_AUTO */
    size_t bytes;         /* all that the index holds on its device */
    lw_knn_cover cover;   /* all zeros unless the method builds one */
} lw_knn_info;

LW_API lw_status lw_knn_describe(const lw_knn_index *index, lw_knn_info *info);

#ifdef __cplusplus
}
#endif
#endif
