/* What the steps of building a tree on a GPU share. */
#ifndef LWI_KNN_TREE_BUILD_CUH
#define LWI_KNN_TREE_BUILD_CUH

#include "knn/tree_words.cuh"

enum { TILE_BITS = LWI_LEAF_BITS + LWI_GPU_FAN_BITS, TILE = 1 << TILE_BITS };

template <typename Real>
struct build_arguments {
    lwi_tree tree;
    const Real *points;
    int64_t count;
    Real *keys;     /* the coordinates that the latest round sorted by */
    int32_t *order; /* the point in each slot */
    /* Segments' sizes as powers of two: before the latest round, if there was one, now, and after
     * this round. */
    int earlier_bits;
    int bits;
    int later_bits;
    int level; /* of the nodes that box_nodes reads */
};

/* The least of a warp's numbers, leaving out NaN, as an ordered word. */
template <typename Real>
LWI_DEVICE word_of<Real> least_ordered(Real value) {
    return least_word(ordered(bits_of(value == value ? value : Real(INFINITY))));
}

template <typename Real>
LWI_DEVICE Real warp_least(Real value) {
    return unordered(least_ordered(value));
}

/* What a length along a dimension counts for. */
template <typename Real>
LWI_DEVICE float scale_of(const lwi_metric &metric, int dimension) {
    if (metric.weights == nullptr) {
        return 1;
    }
    const auto weight = float(static_cast<const Real *>(metric.weights)[dimension]);
    return metric.kind == LW_MANHATTAN ? weight : sqrtf(weight);
}

/* The lane with the greatest spread, which is not negative. */
LWI_DEVICE int widest_lane(float spread) {
    const uint32_t lanes = LWI_WARP - 1;
    const uint32_t word = (bits_of(spread) & ~lanes) | (lanes - lwi_lane());
    return int(~__reduce_max_sync(LWI_ALL_LANES, word) & lanes);
}

template <typename Real>
LWI_DEVICE bool is_hole(const Real *point, int dimensions) {
    Real zero = 0;
    for (int i = 0; i < dimensions; i++) {
        zero += point[i] - point[i];
    }
    return zero != 0;
}

template <typename Real>
LWI_DEVICE const Real *point_in(const build_arguments<Real> &build, int64_t slot) {
    const int64_t point = build.earlier_bits != 0 ? build.order[slot] : slot;
    return build.points + point * build.tree.metric.dimensions;
}

/* A cut's dimension is known before its round's sort, and its value after. */
template <typename Real>
LWI_DEVICE void finish_plane(const build_arguments<Real> &build, int64_t slot) {
    const auto has_multiple = [slot](int bits) { return slot >> bits << bits == slot; };
    if (build.earlier_bits != 0 && has_multiple(build.bits) && !has_multiple(build.earlier_bits)) {
        lwi_plane_before(&build.tree, slot / LWI_LEAF)->value = build.keys[slot];
    }
}

/* NaN unless there is a point, and the coordinate is finite. */
template <typename Real>
LWI_DEVICE Real finite_coordinate(const Real *point, int dimension) {
    return point != nullptr ? point[dimension] + (point[dimension] - point[dimension]) : Real(NAN);
}

/* Lane i of every warp gets dimension i's range, averaged over the points of the first `Warps`.
 * `point` may be NULL. */
template <typename Real, int Warps>
LWI_DEVICE float spread_of(const lwi_metric &metric, const Real *point,
                           float (&ranges)[Warps][LWI_WARP]) {
    if (lwi_warp() < Warps) {
        float own = 0;
#pragma unroll 4
        for (int i = 0; i < metric.dimensions; i++) {
            const Real value = finite_coordinate(point, i);
            const auto range = float(-warp_least(-value) - warp_least(value));
            own = lwi_lane() == i ? range : own;
        }
        const float scale = scale_of<Real>(metric, min(lwi_lane(), metric.dimensions - 1));
        ranges[lwi_warp()][lwi_lane()] = fabsf(fmaxf(own * scale, 0)) / Warps;
    }
    __syncthreads();
    float spread = 0;
    for (int warp = 0; warp < Warps; warp++) {
        spread += ranges[warp][lwi_lane()];
    }
    return spread;
}

#endif
