/* The inside of an index, and how a method plugs in. */
#ifndef LWI_KNN_INDEX_H
#define LWI_KNN_INDEX_H

#include "knn/cover.h"
#include "knn/search.h"
#include "knn/tree.h"
#include "lanewise/knn.h"

LWI_BEGIN_C

enum { LWI_KNN_BLOCKS = 8 };

struct lw_knn_index {
    lw_context *owner; /* NULL if the index lives in scratch memory */
    lw_knn_method method;
    lwi_metric metric;
    int64_t count;
    const void *points; /* as the caller gave them, holes included, where the context works */
    lwi_tree tree;

    void *codes; /* NULL, or brute force's */
    lw_knn_cover cover;
    lwi_balls balls;

    void *blocks[LWI_KNN_BLOCKS];
    int block_count;
    size_t bytes;
};

/* Both functions are host code that runs on any device, inside a back end. They reach their loops
 * through lwi_run or other calls. Neither sees an index without points, a search without queries,
 * or a k of 0. */
typedef struct lwi_knn_method {
    /* The options are checked, and `chosen` is where the context works. */
    lw_status (*build)(lw_context *context, lw_knn_index *index, const lw_knn_options *options);
    /* Changes nothing in the index. */
    lw_status (*search)(lw_context *context, const lw_knn_index *index,
                        const lwi_knn_search *search);
    /* It heeds skip_self. Otherwise each point is taken out of its results afterwards. */
    bool skips_self;
} lwi_knn_method;

const lwi_knn_method *lwi_knn_method_of(const lw_knn_index *index);

extern const lwi_knn_method lwi_tree_method, lwi_brute_method, lwi_cover_method;

/* Uninitialised memory where the context works, which lasts as long as the index. It may be
 * scratch, so ask from `build` itself and not from inside a further lwi_run. */
lw_status lwi_knn_keep(lw_context *context, lw_knn_index *index, size_t bytes, void **memory);

/* Frees all but the first `kept` blocks. */
void lwi_knn_free_blocks(lw_knn_index *index, int kept);

/* Checks the arguments that describe an index, and fills in one that has no memory yet. */
lw_status lwi_knn_start(lw_space space, const void *points, int64_t count,
                        const lw_knn_options *given, lw_knn_options *options, lw_knn_index *index);

/* The arrays that building reads: the points, and the caller's representatives. */
enum { LWI_KNN_BUILD_ARRAYS = 2 };
void lwi_knn_list_inputs(lw_knn_index *index, lw_knn_options *options, lwi_array *arrays);

/* Builds a started index, inside a back end. `only` is NULL, or the one search that it will serve.
 */
lw_status lwi_knn_build(lw_context *context, lw_space space, const lw_knn_options *options,
                        const lwi_knn_search *only, lw_knn_index *index);

/* The end of that: for the index's method, or for LW_KNN_AUTO. */
lw_status lwi_knn_build_method(lw_context *context, lw_knn_index *index,
                               const lw_knn_options *options);
lw_status lwi_knn_build_fastest(lw_context *context, lw_knn_index *index,
                                const lw_knn_options *options, const lwi_knn_search *only);

/* Whether k is so large that brute force should search in the tree's place. */
bool lwi_too_long_for_tree(const lw_context *context, int64_t count, const lwi_knn_search *search);

/* Checks that the context can search the index. */
lw_status lwi_knn_check_index(const lw_context *context, const lw_knn_index *index);

/* Checks the scalars that all searches have, and starts a search with them. */
lw_status lwi_knn_start_search(const lw_knn_index *index, const void *queries, int64_t query_count,
                               const lw_knn_search_options *given, lwi_knn_search *search);

LWI_END_C
#endif
