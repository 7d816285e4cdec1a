/* The words of a tree on a GPU. */
#ifndef LWI_KNN_TREE_WORDS_CUH
#define LWI_KNN_TREE_WORDS_CUH

#include "knn/tree.h"
#include "knn/warp_order.cuh"
#include "lanewise/knn.h"

static_assert(int(LWI_LEAF) == LWI_WARP && 1 << LWI_GPU_FAN_BITS == LWI_WARP);
static_assert(LW_KNN_MAX_TREE_DIMENSIONS <= LWI_WARP);

/* This lane's word in the first column of a leaf. */
template <typename Real>
LWI_DEVICE Real *leaf_lane(const lwi_tree &tree, int dimensions, uint32_t leaf) {
    return static_cast<Real *>(tree.leaves) +
           uint64_t(leaf) * uint32_t((dimensions + 1) * LWI_WARP) + lwi_lane();
}

template <typename Real>
LWI_DEVICE Real *node_start(const lwi_tree &tree, int dimensions, int level, uint32_t node) {
    return static_cast<Real *>(tree.nodes) +
           uint64_t(tree.level_starts[level] + node) * uint32_t((2 * dimensions + 1) * LWI_WARP);
}

#endif
