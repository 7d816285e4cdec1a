/* A small job is sorted by one short launch, in which a team of lanes compares a key with all those
 * of its group. */
#ifndef LWI_SEGMENTED_RANK_GROUPS_CUH
#define LWI_SEGMENTED_RANK_GROUPS_CUH

#include "cuda/team_search.cuh"
#include "reduce/segments.h"
#include "segmented/segmented.h"
#include "sort/any_key.cuh"
#include "sort/rank.cuh"

struct group_rank_tuning {
    static constexpr int threads = 256;
    static constexpr int keys_per_lane = 16; /* unless a whole warp has more */
    /* For each multiprocessor, up to which this beats the tiles: */
    static constexpr int64_t most_keys = 128;
    static constexpr int64_t most_row_pairs = 1 << 14;
    static constexpr int64_t most_segment_keys = 64; /* since one segment may have nearly all */
    static constexpr int64_t most_segment_pairs = 1 << 17;
};

struct group_rank_arguments {
    rank_arguments sort;
    lw_shape shape;
    key_format keys;
    int count;      /* of keys, without any between rows */
    int team_level; /* a team has 2^this lanes */
    uint64_t *problem;
};

/* A key's group in the array. A key that is in no segment is alone. */
struct ranked_key {
    int64_t begin;
    int length;
    int own; /* its position in the group */
};

LWI_DEVICE ranked_key find_group(const group_rank_arguments &job, int key) {
    const lw_shape &shape = job.shape;
    if (shape.kind == LW_ROWS) {
        const int length = int(shape.length);
        return {key / length * shape.pitch, length, key % length};
    }
    const int64_t after =
        lwi_search_by_team(0, shape.groups == 0 ? 0 : shape.groups + 1, 1 << job.team_level,
                           [&](int64_t segment) { return shape.offsets[segment] <= key; });
    const bool is_inside = after > 0 && after <= shape.groups;
    const int64_t begin = is_inside ? shape.offsets[after - 1] : 0;
    const int64_t end = is_inside ? shape.offsets[after] : 0;
    return lwi_is_segment(begin, end, shape.length) && begin <= key && key < end
               ? ranked_key{begin, int(end - begin), int(key - begin)}
               : ranked_key{key, 1, 0};
}

template <typename Number>
LWI_DEVICE int rank_in_group(const group_rank_arguments &job, ranked_key key) {
    const int team = 1 << job.team_level;
    int rank = 0;
    with_key_bits<Number>(job.keys, [&](auto bits) {
        const auto *keys = static_cast<const decltype(bits) *>(job.sort.job.keys) + key.begin;
        with_key_kind<Number>(job.keys, [&](auto kind) {
            const Number own = number_of<decltype(kind)>(keys[key.own], job.keys.order);
#pragma unroll 4
            for (int i = lwi_lane() & (team - 1); i < key.length; i += team) {
                const Number other = number_of<decltype(kind)>(keys[i], job.keys.order);
                rank += (i < key.own ? other <= own : other < own) ? 1 : 0;
            }
        });
    });
    for (int distance = team / 2; distance > 0; distance /= 2) {
        rank += __shfl_xor_sync(LWI_ALL_LANES, rank, distance);
    }
    return rank;
}

/* The grid has a team for each key, and a thread for each segment. */
template <typename Number>
LWI_DEVICE void rank_groups(const group_rank_arguments &job, lwi_no_shared & /*shared*/) {
    const lw_shape &shape = job.shape;
    const lwi_sort_job &items = job.sort.job;
    const int thread = int(blockIdx.x * blockDim.x + threadIdx.x);
    const int index = min(thread >> job.team_level, job.count - 1);
    const ranked_key key = find_group(job, index);
    const int64_t source = key.begin + key.own;
    const int64_t target = key.begin + rank_in_group<Number>(job, key);
    if (thread == index << job.team_level) {
        if (items.sorted_keys != nullptr) {
            copy_value({job.keys.size, job.keys.size}, items.keys, source, items.sorted_keys,
                       target);
        }
        place_value(job.sort, source, target, shape.kind == LW_ROWS ? key.own : int(source));
    }
    if (shape.kind == LW_SEGMENTS && thread < shape.groups &&
        !lwi_is_segment(shape.offsets[thread], shape.offsets[thread + 1], shape.length)) {
        lwi_report(job.problem, LWI_BAD_OFFSET, thread);
    }
}

#endif
