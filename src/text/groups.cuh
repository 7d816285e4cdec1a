/* What the kernels of the GPU's suffix sort share.
 *
 * Each byte of a block has a slot, and `order` holds a position in the block for each slot. A group
 * is a range of slots whose strings, suffixes or rotations, have not been told apart. Small groups
 * fit a tile and are found from their slots' marks. Large ones are listed. */
#ifndef LWI_TEXT_GROUPS_CUH
#define LWI_TEXT_GROUPS_CUH

#include "cuda/warp_scan.cuh"

struct suffix_tuning {
    static constexpr int threads = 512;
    static constexpr int resident = 1024 / threads;
    static constexpr int rows = 8;
    static constexpr int tile = threads * rows;

    static constexpr int tiny_block = 128; /* up to which one warp transforms a block */
    static constexpr int short_group = 48; /* up to which all pairs of keys are compared */
    static constexpr int stratum = 16;     /* keys of a longer group for each of its splitters */

    static constexpr int chunk = 2 * tile; /* the slots of a large group that one block takes */
    static constexpr int splitters_per_chunk = 16;
    static constexpr int most_splitters = 512;
    static constexpr int samples_per_splitter = 8;

    /* Slots whose small groups one block takes. The ranks that running blocks read should fit L2.
     */
    static constexpr int text_window = 16384;
    static constexpr int rank_window = 8192;
    static constexpr int windows_per_multiprocessor = 4;
    static constexpr int blocks_per_window = 8;

    /* Bytes that one round compares with a pivot: the least, and as a multiple of the depth. */
    static constexpr int least_reach = 32;
    static constexpr int reach_factor = 3;
    static constexpr int thread_reach = 128; /* after which a warp takes over */
    static constexpr int warp_words = 2;     /* that each lane then compares at a time */

    /* Limits on comparing, past which doubling is faster. Costs are in bytes. */
    static constexpr int cost_per_byte = 256;      /* of a block */
    static constexpr int64_t small_cost = 4 << 20; /* of a small group, or half the input if more */
    static constexpr int stuck_factor = 4; /* for a large group that reached as far as it could */
    static constexpr int most_text_rounds = 48;
    static constexpr uint32_t most_depth = 1 << 29;

    static constexpr int most_ranks_per_key = 3;
};

constexpr int KEY_BYTES = 8;

/* The marks of a slot. A large group's have none. */
constexpr uint32_t HEAD = 1;  /* the first of its group */
constexpr uint32_t TIED = 2;  /* its group has others */
constexpr uint32_t OPEN = 4;  /* its group awaits a round by text */
constexpr uint32_t STALE = 8; /* its group's ranks must be written */

/* While they pass through shared memory, positions have a mark and other things above them. */
enum { POSITION_BITS = 40, MARK_SHIFT = 56 };
constexpr uint64_t POSITION_MASK = (uint64_t(1) << POSITION_BITS) - 1;

struct large_group {
    int64_t block;
    int64_t begin;
    int64_t length;
    int64_t rank;   /* the slot that `ranks` gives for its positions, or -1 */
    uint32_t depth; /* bytes that its strings are known to share */
    uint32_t first_chunk;
};

struct list_size {
    uint32_t groups;
    uint32_t chunks;
};

struct group_list {
    large_group *groups;
    uint32_t *owners; /* each chunk's group */
    list_size *size;
};

enum { LISTS = 3 };

/* What the host reads between steps. */
struct sort_progress {
    list_size sizes[LISTS];
    unsigned long long longest; /* of the blocks */
    uint32_t any_bad;
    uint32_t any_hard;
    /* The last round in which a small group was left open, one was left tied, and any was split. */
    uint32_t open_round;
    uint32_t tied_round;
    uint32_t split_round;
};

/* Starts at a slot that is inside no small group. */
struct slot_window {
    int64_t begin;
    int64_t block;
};

struct suffix_sort {
    const uint8_t *text;
    lw_shape shape;
    int64_t slots;
    bool rotates; /* the strings are rotations, and the next two are the output */
    uint8_t *last_bytes;
    int64_t *indices;

    bool wide; /* the next three have 64-bit items */
    void *order;
    void *spare;
    void *ranks;      /* by position: a slot of its group, counted from the block's first */
    uint32_t *depths; /* at the heads of open groups, in the memory that later holds the ranks */
    uint8_t *marks;
    unsigned long long *costs; /* for each block */

    group_list current;
    group_list next;    /* to be split again in this round */
    group_list waiting; /* for the next round by ranks */
    uint16_t *buckets;  /* by slot */
    uint64_t *splitters;
    unsigned long long *cursors; /* by bucket: its count, and then its next free slot */
    uint64_t *bucket_heads;      /* by bucket: its first slot, below its mark */

    slot_window *windows;
    int64_t window_slots;
    int64_t window_count;

    sort_progress *progress;
    uint64_t *problem;
    uint32_t round;   /* from 1 */
    bool first_level; /* of this round's splits */
    int64_t step;     /* between the ranks of a key; 0 while keys come from the text */
    int rank_bits;
    int ranks_per_key;
};

struct text_block {
    int64_t index;
    int64_t start; /* its first slot */
    int64_t length;
    int64_t offset; /* in the text */
};

LWI_DEVICE int64_t block_start(const lw_shape &shape, int64_t index) {
    return shape.kind == LW_ROWS ? index * shape.length : __ldg(&shape.offsets[index]);
}

LWI_DEVICE text_block block_at(const suffix_sort &sort, int64_t index) {
    const int64_t start = block_start(sort.shape, index);
    return {index, start, block_start(sort.shape, index + 1) - start,
            sort.shape.kind == LW_ROWS ? index * sort.shape.pitch : start};
}

LWI_DEVICE int64_t load_index(const suffix_sort &sort, const void *array, int64_t slot) {
    return sort.wide ? static_cast<const int64_t *>(array)[slot]
                     : int64_t(static_cast<const uint32_t *>(array)[slot]);
}

LWI_DEVICE void store_index(const suffix_sort &sort, void *array, int64_t slot, int64_t index) {
    if (sort.wide) {
        static_cast<int64_t *>(array)[slot] = index;
    } else {
        static_cast<uint32_t *>(array)[slot] = uint32_t(index);
    }
}

/* Where a rotation's last byte is. */
LWI_DEVICE const uint8_t *last_byte_of(const suffix_sort &sort, const text_block &block,
                                       int64_t position) {
    return sort.text + block.offset + (position == 0 ? block.length : position) - 1;
}

LWI_DEVICE uint32_t small_group_mark(int64_t length) {
    return OPEN | STALE | (length > 1 ? TIED : 0);
}

LWI_DEVICE uint32_t chunks_of(int64_t length) {
    return uint32_t(lwi_divide_up(length, suffix_tuning::chunk));
}

LWI_DEVICE void push_group(const group_list &list, large_group group) {
    const uint32_t chunks = chunks_of(group.length);
    const uint32_t index = atomicAdd(&list.size->groups, 1U);
    group.first_chunk = atomicAdd(&list.size->chunks, chunks);
    list.groups[index] = group;
    for (uint32_t chunk = 0; chunk < chunks; chunk++) {
        list.owners[group.first_chunk + chunk] = index;
    }
}

LWI_DEVICE uint64_t budget_of(const text_block &block) {
    return uint64_t(block.length) * suffix_tuning::cost_per_byte;
}

LWI_SCALAR bool is_tiny(const suffix_sort &sort, int64_t length) {
    return sort.rotates && length <= suffix_tuning::tiny_block;
}

/* A hard block is finished by doubling. */
LWI_DEVICE bool is_hard(const suffix_sort &sort, const text_block &block) {
    return !sort.rotates || __ldcg(&sort.costs[block.index]) > budget_of(block);
}

/* Pays for comparisons before they are made. */
LWI_DEVICE void charge(const suffix_sort &sort, const text_block &block, uint64_t cost) {
    if (cost != 0 && atomicAdd(&sort.costs[block.index], cost) + cost > budget_of(block)) {
        sort.progress->any_hard = 1;
    }
}

/* Charges the sum of a warp's costs. */
LWI_DEVICE void charge_warp(const suffix_sort &sort, const text_block &block, uint64_t cost) {
    const uint64_t sum = lwi_warp_scan<LW_SUM>(cost);
    if (lwi_lane() == LWI_WARP - 1) {
        charge(sort, block, sum);
    }
}

template <typename T>
struct scan_shared {
    T totals[LWI_WARP];
};

/* The sum of the values of the threads before this one. Synchronises before and within. */
template <typename T>
LWI_DEVICE T sum_before(T value, scan_shared<T> &shared, T *total = nullptr) {
    constexpr int warps = suffix_tuning::threads / LWI_WARP;
    const T through = lwi_warp_scan<LW_SUM>(value);
    __syncthreads();
    if (lwi_lane() == LWI_WARP - 1) {
        shared.totals[lwi_warp()] = through;
    }
    __syncthreads();
    const T own = lwi_lane() < warps ? shared.totals[lwi_lane()] : 0;
    const T ends = lwi_warp_scan<LW_SUM>(own);
    if (total != nullptr) {
        *total = __shfl_sync(LWI_ALL_LANES, ends, warps - 1);
    }
    return __shfl_sync(LWI_ALL_LANES, ends - own, lwi_warp()) + through - value;
}

LWI_DEVICE int row_item(int row) {
    return row * suffix_tuning::threads + int(threadIdx.x);
}

#endif
