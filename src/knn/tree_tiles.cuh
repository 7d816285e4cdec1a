/* Cutting a tree's points into tiles, on a GPU.
 *
 * A round sorts each segment of the points along its widest dimension and cuts it into several.
 * Holes sort last and stay there, so the host never needs to know how many there are. For a few
 * tiles those launches would take most of the time. Each tile's block then finds its points alone,
 * by repeating the splits above it. */
#ifndef LWI_KNN_TREE_TILES_CUH
#define LWI_KNN_TREE_TILES_CUH

#include "cuda/warp_scan.cuh"
#include "knn/tree_build.cuh"
#include "lanewise/segmented_sort.h"

enum {
    KEY_THREADS = 256,
    SAMPLING_WARPS = KEY_THREADS / LWI_WARP,
    FEW_TILES = 32 /* a thread has a bit for a point of each */
};

struct key_shared {
    float ranges[SAMPLING_WARPS][LWI_WARP];
};

/* A block keys a tile. All blocks of a segment look at the same sample, and so agree. */
template <typename Real>
LWI_DEVICE void make_keys(const build_arguments<Real> &build, key_shared &shared) {
    const lwi_metric &metric = build.tree.metric;
    const int64_t first = int64_t(blockIdx.x) * TILE;
    const int64_t begin = first >> build.bits << build.bits;
    const int64_t length = lwi_min(int64_t(1) << build.bits, build.count - begin);
    const Real *sample = point_in(build, begin + lwi_scattered(threadIdx.x, uint32_t(length)));
    const int dimension = widest_lane(spread_of(metric, sample, shared.ranges));
    if (threadIdx.x == 0 && first < build.count) {
        finish_plane(build, first);
        if (first != begin && first >> build.later_bits << build.later_bits == first) {
            lwi_plane_before(&build.tree, first / LWI_LEAF)->dimension = dimension;
        }
    }
#pragma unroll
    for (int turn = 0; turn < TILE / KEY_THREADS; turn++) {
        const int64_t slot = first + turn * KEY_THREADS + threadIdx.x;
        Real key = NAN;
        if (slot < build.count) {
            const Real *point = point_in(build, slot);
            const bool hole = build.earlier_bits != 0 ? build.keys[slot] != build.keys[slot]
                                                      : is_hole(point, metric.dimensions);
            key = hole ? key : point[dimension];
        }
        build.keys[slot] = key;
        if (build.earlier_bits == 0 || slot >= build.count) {
            build.order[slot] = int32_t(slot);
        }
    }
}

template <typename Real>
static lw_status cut_by_sorts(lw_context *context, build_arguments<Real> &build) {
    const lwi_metric &metric = build.tree.metric;
    int rounds = int(lwi_divide_up(build.bits - TILE_BITS, lwi_splits_per_sort(metric.dimensions)));
    for (; rounds > 0; rounds--) {
        build.later_bits = build.bits - int(lwi_divide_up(build.bits - TILE_BITS, rounds));
        const bool first = build.earlier_bits == 0;
        if (first) {
            const auto slots = size_t(lwi_round_up(build.count, int64_t(1) << build.later_bits));
            void *memory = nullptr;
            LWI_TRY(lwi_gpu_scratch(context, slots * (sizeof(Real) + sizeof(int32_t)), &memory));
            build.keys = static_cast<Real *>(memory);
            build.order = reinterpret_cast<int32_t *>(build.keys + slots);
        }
        const int64_t length = first ? build.count : int64_t(1) << build.bits;
        const lw_shape segments = lw_rows(lwi_divide_up(build.count, length), length, length);
        LWI_TRY((lwi_launch<make_keys<Real>, KEY_THREADS>(
            context, lwi_divide_up(lwi_extent(segments), TILE), build)));
        LWI_TRY(lw_segmented_sort_pairs(context, metric.type, build.keys, sizeof(int32_t),
                                        build.order, segments, build.keys, build.order, nullptr));
        build.earlier_bits = build.bits;
        build.bits = build.later_bits;
    }
    return LW_OK;
}

template <typename Real>
struct finder_shared {
    float ranges[SAMPLING_WARPS][LWI_WARP];
    Real extremes[2][SAMPLING_WARPS]; /* of each warp's sample: low and -high */
    int32_t drawn[TILE];
    uint32_t bins[TILE];
    uint32_t warp_totals[LWI_WARP];
    uint32_t middle_bin;
    uint32_t middle_count;
    uint32_t rank; /* within that bin */
};

/* Calls body(i) for each bit of a thread's set of points, in which i stands for point i * TILE +
 * thread. */
template <typename Body>
LWI_DEVICE void for_points(uint32_t set, Body body) {
    enum { SKIPPED_TOGETHER = 8 };
#pragma unroll
    for (int first = 0; first < FEW_TILES; first += SKIPPED_TOGETHER) {
        if (set >> first != 0) {
#pragma unroll
            for (int i = first; i < first + SKIPPED_TOGETHER; i++) {
                if ((set >> i & 1) != 0) {
                    body(i);
                }
            }
        }
    }
}

/* The total of the earlier threads' counts. */
template <typename Real>
LWI_DEVICE uint32_t count_before(uint32_t count, finder_shared<Real> &shared) {
    const uint32_t through = lwi_warp_scan<LW_SUM>(count);
    if (lwi_lane() == LWI_WARP - 1) {
        shared.warp_totals[lwi_warp()] = through;
    }
    __syncthreads();
    return through - count + lwi_sum_before(shared.warp_totals, lwi_warp());
}

/* Radix selection: the set of the `rank` least points, and a key that parts them from the others.
 * It stops when so few are undecided that any of them will do. The bins are zeros before and after.
 */
template <typename Real>
LWI_DEVICE uint32_t select_points(uint32_t (&keys)[FEW_TILES], uint32_t undecided, uint32_t rank,
                                  uint32_t &bound, finder_shared<Real> &shared) {
    enum { DIGIT_SHIFT = 32 - TILE_BITS, MOST_DIGITS = 3, MISPLACED_SHARE = 32 };
    const uint32_t few = rank / MISPLACED_SHARE;
    uint32_t lower = 0;
    bound = 0;
#pragma unroll 1
    for (int digit = 0; digit < MOST_DIGITS; digit++) {
        const int shift = DIGIT_SHIFT - digit * TILE_BITS;
        for_points(undecided,
                   [&](int i) { atomicAdd(&shared.bins[(keys[i] - bound) >> shift], 1U); });
        __syncthreads();
        const uint32_t count = shared.bins[threadIdx.x];
        shared.bins[threadIdx.x] = 0;
        const uint32_t rest = rank - count_before(count, shared);
        if (rest < count) {
            shared.middle_bin = threadIdx.x;
            shared.middle_count = count;
            shared.rank = rest;
        }
        __syncthreads();
        rank = shared.rank;
        bound += shared.middle_bin << shift;
        const uint32_t last = bound + ((1U << shift) - 1);
        uint32_t within = 0;
        for_points(undecided, [&](int i) {
            lower |= keys[i] < bound ? 1U << i : 0;
            within |= keys[i] <= last ? 1U << i : 0;
        });
        undecided = within & ~lower;
        if (shared.middle_count <= few) {
            break;
        }
    }
    for (uint32_t taken = count_before(__popc(undecided), shared); taken < rank && undecided != 0;
         taken++) {
        lower |= undecided & (0 - undecided);
        undecided &= undecided - 1;
    }
    return lower;
}

/* The first point of a set that is not empty. */
LWI_DEVICE int32_t first_point(uint32_t set) {
    return (__ffs(int(set)) - 1) * TILE + int(threadIdx.x);
}

/* Gives the sampling warps' threads points from all over the block's sets, or NULL. */
template <typename Real>
LWI_DEVICE const Real *draw_point(const build_arguments<Real> &build, uint32_t set,
                                  finder_shared<Real> &shared) {
    const uint32_t later = set & UINT32_MAX << lwi_scattered(threadIdx.x, gridDim.x);
    shared.drawn[threadIdx.x] = set != 0 ? first_point(later != 0 ? later : set) : -1;
    __syncthreads();
    int32_t point = -1;
    for (uint32_t turn = 0; turn < TILE / KEY_THREADS && point < 0; turn++) {
        point = shared.drawn[(threadIdx.x / LWI_WARP * (TILE / KEY_THREADS) + turn +
                              lwi_lane() * (LWI_WARP + 1)) %
                             TILE];
    }
    return point >= 0 ? build.points + point * build.tree.metric.dimensions : nullptr;
}

/* Splits the points in the threads' sets, and returns those of the `half` that go left. Keys are
 * steps across the range of a sample, with NaN at the top. */
template <typename Real>
LWI_DEVICE uint32_t split_points(const build_arguments<Real> &build, uint32_t set, uint32_t half,
                                 lwi_plane &plane, finder_shared<Real> &shared) {
    constexpr float steps = 0x1p32F - 0x1p8F;
    const int dimensions = build.tree.metric.dimensions;
    const Real *own = build.points + threadIdx.x * dimensions;
    const Real *sample = draw_point(build, set, shared);
    const int dimension = widest_lane(spread_of(build.tree.metric, sample, shared.ranges));
    uint32_t keys[FEW_TILES] = {};
    if (lwi_warp() < SAMPLING_WARPS) {
        const Real value = finite_coordinate(sample, dimension);
        const Real extremes[] = {warp_least(value), warp_least(-value)};
        if (lwi_lane() < 2) {
            shared.extremes[lwi_lane()][lwi_warp()] = lwi_lane() == 0 ? extremes[0] : extremes[1];
        }
    }
    __syncthreads();
    const Real low = warp_least(shared.extremes[0][lwi_lane() % SAMPLING_WARPS]);
    const Real range = -warp_least(shared.extremes[1][lwi_lane() % SAMPLING_WARPS]) - low;
    const float inverse = steps / float(range);
    own += dimension;
    for_points(set, [&](int i) { keys[i] = bits_of(float(own[i * TILE * dimensions] - low)); });
    for_points(set, [&](int i) {
        keys[i] = uint32_t(fmaxf(fminf(real_of(keys[i]) * inverse, steps), 0));
    });
    uint32_t bound = 0;
    const uint32_t left = select_points(keys, set, half, bound, shared);
    plane = {low + range * (float(bound) / steps), dimension};
    return left;
}

/* A block for each of a few tiles. */
template <typename Real>
LWI_DEVICE void find_tile(const build_arguments<Real> &build, finder_shared<Real> &shared) {
    const uint32_t first = blockIdx.x * TILE;
    auto count = uint32_t(build.count);
    uint32_t set = uint32_t((uint64_t(1) << (count + TILE - 1 - threadIdx.x) / TILE) - 1);
    shared.bins[threadIdx.x] = 0;
#pragma unroll 1
    for (uint32_t half = 1U << (build.bits - 1); half >= TILE; half /= 2) {
        if (count > half) {
            lwi_plane plane;
            const uint32_t left = split_points(build, set, half, plane, shared);
            if (threadIdx.x == 0 && (first & (0 - first)) == half) {
                *lwi_plane_before(&build.tree, first / LWI_LEAF) = plane;
            }
            set = (first & half) != 0 ? set ^ left : left;
            count = (first & half) != 0 ? count - half : half;
        }
    }
    __syncthreads();
    int32_t *order = build.order + first + count_before(__popc(set), shared);
    for (; set != 0; set &= set - 1) {
        *order++ = first_point(set);
    }
}

template <typename Real>
static lw_status cut_into_tiles(lw_context *context, build_arguments<Real> &build) {
    const int64_t tiles = lwi_divide_up(build.count, TILE);
    if (tiles == 1 || tiles > FEW_TILES) {
        return cut_by_sorts(context, build);
    }
    void *order = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, size_t(build.count) * sizeof(int32_t), &order));
    build.order = static_cast<int32_t *>(order);
    LWI_TRY((lwi_launch<find_tile<Real>, TILE>(context, tiles, build)));
    build.earlier_bits = build.bits = TILE_BITS;
    return LW_OK;
}

#endif
