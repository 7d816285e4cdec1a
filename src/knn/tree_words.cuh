/* The words of a tree on a GPU. */
#ifndef LWI_KNN_TREE_WORDS_CUH
#define LWI_KNN_TREE_WORDS_CUH

#include "cuda/launch.cuh"
#include "knn/tree.h"
#include "lanewise/knn.h"

static_assert(int(LWI_LEAF) == LWI_WARP && 1 << LWI_GPU_FAN_BITS == LWI_WARP);
static_assert(LW_KNN_MAX_TREE_DIMENSIONS <= LWI_WARP);

LWI_DEVICE uint32_t bits_of(float value) {
    return __float_as_uint(value);
}

LWI_DEVICE uint64_t bits_of(double value) {
    return uint64_t(__double_as_longlong(value));
}

LWI_DEVICE float real_of(uint32_t bits) {
    return __uint_as_float(bits);
}

LWI_DEVICE double real_of(uint64_t bits) {
    return __longlong_as_double(int64_t(bits));
}

template <typename Real>
using word_of = decltype(bits_of(Real()));

/* The least of a warp's words. */
LWI_DEVICE uint32_t least_word(uint32_t word) {
    return __reduce_min_sync(LWI_ALL_LANES, word);
}

LWI_DEVICE uint64_t least_word(uint64_t word) {
    const uint32_t high = least_word(uint32_t(word >> 32));
    return uint64_t(high) << 32 | least_word(word >> 32 == high ? uint32_t(word) : UINT32_MAX);
}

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
