/* Batched search.
 *
 * A few queries take some lanes each, and more take a thread and a binary search. Many first build
 * a static B-tree whose leaves are the array itself: key i of a level is the last key of node i of
 * the level below. A node is 64 aligned bytes, which a team of four lanes reads as one access,
 * where a binary search would make four. A warp whose queries lie close together bisects the keys
 * between them instead.
 */
#include "cuda/team_search.cuh"
#include "merge/keys.cuh"
#include "merge/merge.h"

struct search_tuning {
    static constexpr int threads = 256;
    static constexpr int resident = 4;
    static constexpr int team = 4;
    static constexpr int rows = 8; /* of queries for each warp */
    static constexpr int lanes_for_few = 8;
    static constexpr int64_t few_queries = 128;        /* for each multiprocessor */
    static constexpr int64_t least_queries = 3600;     /* likewise, for the tree */
    static constexpr int64_t most_keys_per_query = 32; /* building reads the whole array */
    static constexpr int64_t most_keys = int64_t(1) << 31;
    static constexpr int close_keys = 2048;
};

enum { NODE_BYTES = search_tuning::team * LWI_PACKET_BYTES, MAX_LEVELS = 12 };

template <typename Key>
constexpr int node_keys = NODE_BYTES / sizeof(Key);

/* Levels hold numbers, and are padded with the greatest to whole nodes and at least one key. */
struct search_arguments {
    lwi_search_sorted_job job;
    uint32_t skew; /* keys missing from the first leaf, which starts before the array */
    int levels;
    uint32_t level_starts[MAX_LEVELS + 1]; /* in keys, from the lowest level up */
    void *tree;
};

template <typename Key>
LWI_DEVICE key_number<Key> number_at(const void *keys, int64_t index, lwi_key_order order) {
    return number_of<Key>(__ldg(static_cast<const key_bits<Key> *>(keys) + index), order);
}

template <typename Key>
LWI_DEVICE void bisect_each(const search_arguments &search, lwi_no_shared &) {
    const lwi_search_sorted_job &job = search.job;
    const int64_t query = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (query < job.count) {
        const int64_t place = lwi_bisect(job.sorted, 0, job.sorted_count,
                                         number_at<Key>(job.queries, query, job.order), job.right,
                                         kind_of<Key>(), job.order);
        lwi_set_bits(job.indices, job.index_size, query, place);
    }
}

template <typename Key>
LWI_DEVICE void search_by_teams(const search_arguments &search, lwi_no_shared &) {
    constexpr int team = search_tuning::lanes_for_few;
    const lwi_search_sorted_job &job = search.job;
    const int64_t query = lwi_min((blockIdx.x * blockDim.x + threadIdx.x) / team, job.count - 1);
    const auto number = number_at<Key>(job.queries, query, job.order);
    const int64_t place = lwi_search_by_team(0, job.sorted_count, team, [&](int64_t probe) {
        const auto found = number_at<Key>(job.sorted, probe, job.order);
        return job.right ? found <= number : found < number;
    });
    if (blockIdx.x * blockDim.x + threadIdx.x == query * team) {
        lwi_set_bits(job.indices, job.index_size, query, place);
    }
}

LWI_DEVICE void build_tree(const search_arguments &search, lwi_no_shared &) {
    const lwi_search_sorted_job &job = search.job;
    const uint32_t entry = blockIdx.x * blockDim.x + threadIdx.x;
    int64_t covered = 1;
    for (int level = 0; level < search.levels; level++) {
        covered *= NODE_BYTES / job.kind.size;
        if (entry < search.level_starts[level + 1]) {
            const int64_t last =
                (entry - search.level_starts[level] + 1) * covered - 1 - search.skew;
            lwi_set_bits(search.tree, job.kind.size, entry,
                         last < job.sorted_count
                             ? lwi_number_at(job.sorted, last, job.kind, job.order)
                             : UINT64_MAX);
            return;
        }
    }
}

LWI_DEVICE uint32_t team_total(uint32_t count) {
#pragma unroll
    for (int distance = 1; distance < search_tuning::team; distance *= 2) {
        count += __shfl_xor_sync(LWI_ALL_LANES, count, distance);
    }
    return count;
}

/* Counts the numbers below `bound` in a packet of a leaf. Places before the array count. */
template <typename Key>
LWI_DEVICE uint32_t count_in_leaf(const lwi_search_sorted_job &job, int64_t first,
                                  key_number<Key> bound) {
    using packet = lwi_packet<key_bits<Key>>;
    constexpr int width = LWI_PACKET_BYTES / sizeof(Key);
    uint32_t below = 0;
    if (first >= 0 && first + width <= job.sorted_count) {
        const auto keys = lwi_bit_cast<packet>(
            lwi_read_bits(static_cast<const key_bits<Key> *>(job.sorted) + first));
#pragma unroll
        for (int i = 0; i < width; i++) {
            below += number_of<Key>(keys.items[i], job.order) < bound ? 1 : 0;
        }
        return below;
    }
#pragma unroll 1
    for (int64_t i = first; i < lwi_min(first + width, job.sorted_count); i++) {
        below += i < 0 || number_at<Key>(job.sorted, i, job.order) < bound ? 1 : 0;
    }
    return below;
}

/* How many keys have numbers below this lane's bound. A team takes its lanes' searches together. */
template <typename Key>
LWI_DEVICE uint32_t descend(const search_arguments &search, key_number<Key> own_bound) {
    constexpr int team = search_tuning::team;
    constexpr int width = node_keys<Key> / team;
    const int member = lwi_lane() % team;
    key_number<Key> bounds[team];
    uint32_t nodes[team] = {};
#pragma unroll
    for (int turn = 0; turn < team; turn++) {
        bounds[turn] = __shfl_sync(LWI_ALL_LANES, own_bound, turn, team);
    }
#pragma unroll 1
    for (int level = search.levels - 1; level >= 0; level--) {
        const auto *packets =
            static_cast<const uint4 *>(search.tree) + search.level_starts[level] / width + member;
        uint32_t counts = 0; /* a byte for each turn */
#pragma unroll
        for (int turn = 0; turn < team; turn++) {
            const auto numbers = lwi_bit_cast<lwi_packet<key_bits<Key>>>(
                lwi_read_bits(packets + nodes[turn] * team));
#pragma unroll
            for (int i = 0; i < width; i++) {
                counts += numbers.items[i] < bounds[turn] ? 1U << (8 * turn) : 0;
            }
        }
        counts = team_total(counts);
#pragma unroll
        for (int turn = 0; turn < team; turn++) {
            nodes[turn] = nodes[turn] * node_keys<Key> + (counts >> (8 * turn) & 0xff);
        }
    }
    uint32_t counts = 0;
    uint32_t leaf = 0;
#pragma unroll
    for (int turn = 0; turn < team; turn++) {
        const int64_t first = int64_t(nodes[turn] * node_keys<Key> + member * width) - search.skew;
        counts += count_in_leaf<Key>(search.job, first, bounds[turn]) << (8 * turn);
        leaf = turn == member ? nodes[turn] : leaf;
    }
    return leaf * node_keys<Key> + (team_total(counts) >> (8 * member) & 0xff) - search.skew;
}

/* Queries to the right of the greatest number get it as their bound, and are corrected later. */
template <typename Key>
LWI_DEVICE key_number<Key> bound_for(const lwi_search_sorted_job &job, int64_t query,
                                     bool &past_all) {
    const auto number = number_at<Key>(job.queries, lwi_min(query, job.count - 1), job.order);
    past_all = job.right && number == key_bits<Key>(UINT64_MAX);
    return number + (job.right && !past_all ? 1 : 0);
}

/* Even lanes get the least bound of the warp's queries, and odd lanes the greatest. */
template <typename Key>
LWI_DEVICE key_number<Key> extreme_bound(const lwi_search_sorted_job &job, int64_t first) {
    key_number<Key> least = ~key_number<Key>(0);
    key_number<Key> greatest = 0;
#pragma unroll
    for (int row = 0; row < search_tuning::rows; row++) {
        bool past_all = false;
        const auto bound = bound_for<Key>(job, first + row * LWI_WARP, past_all);
        least = min(least, bound);
        greatest = max(greatest, bound);
    }
    least = warp_lowest(least);
    greatest = warp_highest(greatest);
    return lwi_lane() % 2 == 0 ? least : greatest;
}

template <typename Key>
LWI_DEVICE uint32_t bisect_range(const lwi_search_sorted_job &job, uint32_t low, uint32_t length,
                                 key_number<Key> bound) {
    for (; length > 0; length /= 2) {
        const uint32_t passed = low + length - length / 2;
        low = number_at<Key>(job.sorted, passed - 1, job.order) < bound ? passed : low;
    }
    return low;
}

template <typename Key>
LWI_DEVICE void search_tree(const search_arguments &search, lwi_no_shared &) {
    constexpr int rows = search_tuning::rows;
    const lwi_search_sorted_job &job = search.job;
    const int64_t warp = int64_t(blockIdx.x) * (search_tuning::threads / LWI_WARP) + lwi_warp();
    const int64_t first = warp * rows * LWI_WARP + lwi_lane();
    const uint32_t extreme = descend<Key>(search, extreme_bound<Key>(job, first));
    const uint32_t low = __shfl_sync(LWI_ALL_LANES, extreme, 0);
    const uint32_t length = __shfl_sync(LWI_ALL_LANES, extreme, 1) - low;
#pragma unroll 1
    for (int row = 0; row < rows; row++) {
        const int64_t query = first + row * LWI_WARP;
        bool past_all = false;
        const auto bound = bound_for<Key>(job, query, past_all);
        const uint32_t place = length <= search_tuning::close_keys
                                   ? bisect_range<Key>(job, low, length, bound)
                                   : descend<Key>(search, bound);
        if (query < job.count) {
            lwi_set_bits(job.indices, job.index_size, query, past_all ? job.sorted_count : place);
        }
    }
}

template <typename Key>
static lw_status launch_search(lw_context *context, const lwi_search_sorted_job &job) {
    using tuning = search_tuning;
    search_arguments search = {};
    search.job = job;
    if (job.count <= tuning::few_queries * context->gpu->multiprocessors) {
        return lwi_launch<search_by_teams<Key>, tuning::threads>(
            context, lwi_divide_up(job.count * tuning::lanes_for_few, tuning::threads), search);
    }
    if (job.count < tuning::least_queries * context->gpu->multiprocessors ||
        job.sorted_count > tuning::most_keys ||
        job.sorted_count > job.count * tuning::most_keys_per_query) {
        return lwi_launch<bisect_each<Key>, tuning::threads>(
            context, lwi_divide_up(job.count, tuning::threads), search);
    }
    search.skew = uint32_t(uintptr_t(job.sorted) % NODE_BYTES / sizeof(Key));
    uint32_t entries = 0;
    for (int64_t keys = (job.sorted_count + search.skew) / node_keys<Key>; keys > 0;
         keys /= node_keys<Key>) {
        entries += uint32_t(lwi_round_up(keys + 1, node_keys<Key>));
        search.level_starts[++search.levels] = entries;
    }
    LWI_TRY(lwi_gpu_scratch(context, entries * sizeof(Key), &search.tree));
    LWI_TRY((lwi_launch<build_tree, tuning::threads>(
        context, lwi_divide_up(entries, tuning::threads), search)));
    return lwi_launch<search_tree<Key>, tuning::threads, tuning::resident>(
        context, lwi_divide_up(job.count, tuning::threads * tuning::rows), search);
}

lw_status lwi_search_sorted_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_search_sorted_job *>(untyped);
    return with_key_type(job.kind.size, job.kind.floating,
                         [&](auto key) { return launch_search<decltype(key)>(context, job); });
}
