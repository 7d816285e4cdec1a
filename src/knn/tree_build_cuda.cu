/* Building a tree on a GPU. The points are cut into tiles, and a block then halves a tile down to
 * its leaves, in shared memory. */
#include "knn/tree_tiles.cuh"

enum {
    TILE_AXES = 8, /* a tile's few splits need only its widest dimensions */
    BOX_THREADS = 128
};

/* An axis is one of the tile's widest dimensions. A member is a point's first place in the tile. */
struct tile_shared {
    float positions[TILE_AXES][TILE]; /* by member, scaled by the weights; NaN for a hole */
    uint32_t points[TILE];            /* by member */
    union {
        uint32_t words[2][TILE];
        float ranges[LWI_WARP][LWI_WARP];
    };
    uint32_t extremes[LWI_WARP][2][TILE_AXES]; /* of each part, as a heap: ordered low and -high */
    int dimensions[TILE_AXES];
};

template <typename Real>
LWI_DEVICE void load_tile(const build_arguments<Real> &build, int axes, tile_shared &shared) {
    const lwi_metric &metric = build.tree.metric;
    const int64_t first = int64_t(blockIdx.x) * TILE;
    const int64_t slot = first + threadIdx.x;
    const Real *point = slot < build.count ? point_in(build, slot) : nullptr;
    point = point != nullptr && !is_hole(point, metric.dimensions) ? point : nullptr;
    shared.points[threadIdx.x] = point == nullptr          ? LWI_NO_POINT
                                 : build.earlier_bits != 0 ? build.order[slot]
                                                           : int32_t(slot);
    if (threadIdx.x < sizeof shared.extremes / sizeof(uint32_t)) {
        shared.extremes[threadIdx.x / (2 * TILE_AXES)][threadIdx.x / TILE_AXES % 2]
                       [threadIdx.x % TILE_AXES] = UINT32_MAX;
    }
    const bool choosing = metric.dimensions > TILE_AXES;
    float spread = choosing ? spread_of(metric, point, shared.ranges) : 0;
    for (int axis = 0; axis < axes; axis++) {
        const int dimension = choosing ? widest_lane(spread) : axis;
        spread = lwi_lane() == dimension ? 0 : spread;
        /* Doubles may differ only in digits that a float lacks. */
        const Real origin = sizeof(Real) > sizeof(float) ? point_in(build, first)[dimension] : 0;
        shared.positions[axis][threadIdx.x] =
            point == nullptr ? NAN
                             : float(point[dimension] - (origin - origin == 0 ? origin : 0)) *
                                   scale_of<Real>(metric, dimension);
        if (threadIdx.x == 0) {
            shared.dimensions[axis] = dimension;
        }
    }
    __syncthreads();
}

/* Batcher's bitonic sort of each `size` threads' words. */
LWI_DEVICE uint32_t sort_parts(uint32_t word, unsigned size, tile_shared &shared) {
    const auto keep = [&word](uint32_t other, unsigned bit) {
        word = threadIdx.x & bit ? max(word, other) : min(word, other);
    };
    const auto merge_lanes = [&](int stages) {
#pragma unroll
        for (int stage = stages - 1; stage >= 0; stage--) {
            keep(__shfl_xor_sync(LWI_ALL_LANES, word, 1 << stage), 1 << stage);
        }
    };
#pragma unroll
    for (int stages = 0; stages < LWI_LEAF_BITS; stages++) {
        keep(__shfl_xor_sync(LWI_ALL_LANES, word, (2 << stages) - 1), 1 << stages);
        merge_lanes(stages);
    }
    int side = 0;
    for (unsigned run = LWI_WARP; run < size; run *= 2) {
        for (unsigned bit = run; bit >= LWI_WARP; bit /= 2, side ^= 1) {
            shared.words[side][threadIdx.x] = word;
            __syncthreads();
            keep(shared.words[side][threadIdx.x ^ (bit == run ? 2 * run - 1 : bit)], bit);
        }
        merge_lanes(LWI_LEAF_BITS);
    }
    return word;
}

/* Sorts each part of `size` threads' members along its widest axis. */
LWI_DEVICE int halve_parts(int axes, unsigned size, uint32_t &member, tile_shared &shared) {
    auto &extremes = shared.extremes[(TILE + threadIdx.x) / size];
    uint32_t own = 0;
    for (int axis = 0; axis < axes; axis++) {
        const float position = shared.positions[axis][member];
        const uint32_t low = least_ordered(position);
        const uint32_t high = least_ordered(-position);
        own = lwi_lane() == axis ? low : lwi_lane() == TILE_AXES + axis ? high : own;
    }
    const int own_axis = lwi_lane() % TILE_AXES;
    if (lwi_lane() < 2 * TILE_AXES && own_axis < axes) {
        atomicMin(&extremes[lwi_lane() / TILE_AXES][own_axis], own);
    }
    __syncthreads();
    const auto range_of = [&extremes](int axis) {
        return fabsf(fmaxf(-unordered(extremes[1][axis]) - unordered(extremes[0][axis]), 0));
    };
    const int axis = widest_lane(lwi_lane() < axes ? range_of(lwi_lane()) : 0);
    constexpr uint32_t steps = (1U << (32 - TILE_BITS)) - 2;
    const float share =
        (shared.positions[axis][member] - unordered(extremes[0][axis])) / range_of(axis);
    const uint32_t step = shared.points[member] == LWI_NO_POINT
                              ? steps + 1
                              : uint32_t(fminf(fmaxf(share, 0), 1) * steps);
    member = sort_parts(step << TILE_BITS | member, size, shared) % TILE;
    return shared.dimensions[axis];
}

/* Gives a child the box around a warp's boxes, one dimension at a time. */
template <typename Real>
LWI_DEVICE void write_extent(Real *child, int dimension, Real low, Real high) {
    const Real extent[] = {warp_least(low), -warp_least(-high)};
    if (lwi_lane() < 2) {
        child[(2 * dimension + lwi_lane()) * LWI_WARP] = lwi_lane() == 0 ? extent[0] : extent[1];
    }
}

template <typename Real>
LWI_DEVICE void write_least_point(Real *child, int dimensions, uint32_t point) {
    const word_of<Real> least = least_word(point);
    if (lwi_lane() == 0) {
        child[2 * dimensions * LWI_WARP] = real_of(least);
    }
}

template <typename Real>
LWI_DEVICE void make_leaves(const build_arguments<Real> &build, tile_shared &shared) {
    const lwi_tree &tree = build.tree;
    const int dimensions = tree.metric.dimensions;
    const int axes = min(dimensions, int(TILE_AXES));
    const int64_t slot = int64_t(blockIdx.x) * TILE + threadIdx.x;
    if (threadIdx.x == 0) {
        finish_plane(build, slot);
    }
    if (slot == build.count - 1) {
        lwi_close_planes(&tree);
    }
    load_tile(build, axes, shared);
    const auto coordinate = [&](uint32_t member, int dimension) {
        const int64_t point = shared.points[member];
        return point != LWI_NO_POINT ? build.points[point * dimensions + dimension] : Real(NAN);
    };
    uint32_t member = threadIdx.x;
    uint32_t cut_member = 0;
    int cut_dimension = 0;
    for (unsigned size = TILE; size > LWI_LEAF; size /= 2) {
        const int dimension = halve_parts(axes, size, member, shared);
        if ((threadIdx.x & (size - 1)) == size / 2) {
            cut_member = member;
            cut_dimension = dimension;
        }
    }
    if (lwi_lane() == 0 && threadIdx.x != 0 && slot < build.count) {
        *lwi_plane_before(&tree, slot / LWI_LEAF) = {coordinate(cut_member, cut_dimension),
                                                     cut_dimension};
    }
    Real *leaf = leaf_lane<Real>(tree, dimensions, uint32_t(slot / LWI_LEAF));
    Real *child = node_start<Real>(tree, dimensions, 0, blockIdx.x) + lwi_warp();
    for (int i = 0; i < dimensions; i++) {
        const Real value = coordinate(member, i);
        leaf[i * LWI_WARP] = value;
        write_extent(child, i, value, value);
    }
    leaf[dimensions * LWI_WARP] = real_of(word_of<Real>(shared.points[member]));
    write_least_point(child, dimensions, shared.points[member]);
}

/* A warp makes one node, which may not exist, a child of the level above. */
template <typename Real>
LWI_DEVICE void box_nodes(const build_arguments<Real> &build, lwi_no_shared &) {
    const lwi_tree &tree = build.tree;
    const int dimensions = tree.metric.dimensions;
    const uint32_t node = blockIdx.x * (BOX_THREADS / LWI_WARP) + lwi_warp();
    const bool exists = tree.level_starts[build.level] + node < tree.level_starts[build.level + 1];
    const Real *own =
        node_start<Real>(tree, dimensions, build.level, exists ? node : 0) + lwi_lane();
    Real *child =
        node_start<Real>(tree, dimensions, build.level + 1, node / LWI_WARP) + node % LWI_WARP;
    for (int i = 0; i < dimensions; i++, own += 2 * LWI_WARP) {
        write_extent(child, i, exists ? own[0] : Real(NAN), exists ? own[LWI_WARP] : Real(NAN));
    }
    write_least_point(child, dimensions, exists ? uint32_t(bits_of(*own)) : uint32_t(LWI_NO_POINT));
}

template <typename Real>
static lw_status build_tree(lw_context *context, const lwi_tree_build_job &job) {
    const lwi_tree &tree = *job.tree;
    build_arguments<Real> build = {};
    build.tree = tree;
    build.points = static_cast<const Real *>(job.points);
    build.count = job.count;
    build.bits = int(lwi_max(TILE_BITS, tree.splits + LWI_LEAF_BITS));
    LWI_TRY(cut_into_tiles(context, build));
    LWI_TRY((lwi_launch<make_leaves<Real>, TILE, 2>(context, tree.level_starts[1], build)));
    for (; build.level + 1 < tree.levels; build.level++) {
        const int64_t parents =
            tree.level_starts[build.level + 2] - tree.level_starts[build.level + 1];
        LWI_TRY((lwi_launch<box_nodes<Real>, BOX_THREADS>(context, parents * TILE / BOX_THREADS,
                                                          build)));
    }
    return LW_OK;
}

lw_status lwi_tree_build_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_tree_build_job *>(untyped);
    return job.tree->metric.type == LW_F32 ? build_tree<float>(context, job)
                                           : build_tree<double>(context, job);
}
