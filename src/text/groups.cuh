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
    static constexpr int warps = threads / LWI_WARP;
    static constexpr int resident = 1024 / threads;
    static constexpr int rows = 8;
    static constexpr int tile = threads * rows;
    static constexpr int batch = 4; /* rows whose words are loaded together */

    static constexpr int tiny_block = 128; /* up to which one warp transforms a block */
    static constexpr int short_group = 48; /* up to which all pairs of keys are compared */
    static constexpr int stratum = 16;     /* keys of a longer group for each of its splitters */
    static constexpr int tile_search_steps = 8;

    static constexpr int chunk = 2 * tile; /* the slots of a large group that one block takes */
    static constexpr int splitters_per_chunk = 16;
    static constexpr int split_search_steps = 9;
    static constexpr int samples_per_splitter = 8;

    /* Small groups are counted by windows of slots, which are joined into spans of about so many
     * items. What the running blocks read should fit the L2 cache. */
    static constexpr int window = 3584;
    static constexpr int text_span = 12288;
    static constexpr int rank_span = 6144;
    static constexpr int spans_per_multiprocessor = 4;

    /* Bytes that one round compares with a pivot: the least, and as multiples of the depth. */
    static constexpr int least_reach = 32;
    static constexpr int least_reach_factor = 3;
    static constexpr int most_reach_factor = 31;
    static constexpr int thread_reach = 128; /* after which warps take over */
    static constexpr int warp_words = 2;     /* that each lane then compares at a time */

    /* A group that compares so many bytes, or half its block, votes for a period. Breaks are used
     * if they double the depth, or for a group so long with so many periods before the next. */
    static constexpr int vote_cost = 4 << 20;
    static constexpr int least_periodic_group = 16;
    static constexpr int least_periods = 4;

    /* Limits on comparing, past which doubling is faster. Costs are in bytes compared. */
    static constexpr int block_cost = 384;    /* for each of a block's bytes */
    static constexpr int key_cost = 32;       /* at least, for each key */
    static constexpr int warp_credit = 16384; /* that a warp compares before it pays */
    static constexpr int most_passes = 80;

    /* Past its allowance in a tile, or its share of the block if that is more, a warp keeps the
     * rest of the GPU waiting and pays for that too. */
    static constexpr int warp_allowance = 1 << 20;
    static constexpr int warp_share = 32;
    static constexpr int straggler_factor = 128;

    static constexpr int most_ranks_per_key = 3;
};

constexpr int KEY_BYTES = 8;

/* The marks of a slot. A large group's have none. */
constexpr uint32_t HEAD = 1;  /* the first of its group */
constexpr uint32_t TIED = 2;  /* its group has others */
constexpr uint32_t OPEN = 4;  /* its group awaits a round by text */
constexpr uint32_t STALE = 8; /* its group's ranks must be written */

/* While they pass through shared memory, positions have other things above them. */
enum { POSITION_BITS = 40 };
constexpr uint64_t POSITION_MASK = (uint64_t(1) << POSITION_BITS) - 1;

struct large_group {
    int64_t block;
    int64_t begin;
    int64_t length;
    int64_t rank;   /* the slot that `ranks` gives for its positions, or -1 */
    uint32_t depth; /* bytes that its strings are known to share */
    uint32_t first_chunk;
    uint32_t signature; /* of its last bytes, once they have been read */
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

/* What the host reads after each pass, which is a level of splits or a round of small groups. */
struct sort_progress {
    list_size sizes[LISTS];
    unsigned long long longest; /* of the blocks */
    uint32_t any_bad;
    uint32_t any_hard;
    /* The last pass that left a small group open, left one tied, split any, and saw a period. */
    uint32_t open_pass;
    uint32_t tied_pass;
    uint32_t split_pass;
    uint32_t period_pass;
};

struct block_state {
    unsigned long long cost;
    unsigned long long vote; /* a pass, above the complement of the shortest period that it saw */
    uint32_t period;         /* whose breaks are known, or 0 */
};

/* Slots that hold only whole small groups, and the first block that they are in. */
struct slot_span {
    int64_t begin;
    int64_t end;
    int64_t block;
};

struct span_queue {
    uint32_t listed;
    uint32_t taken;
};

struct suffix_sort {
    const uint8_t *text;
    lw_shape shape;
    int64_t slots;
    bool rotates; /* the strings are rotations, and the next two are the output */
    uint8_t *last_bytes;
    int64_t *indices;
    bool compares; /* it rotates, with positions of 31 bits, and tries to finish by text */

    bool wide; /* the next three have 64-bit items */
    void *order;
    void *spare;
    void *ranks; /* by position: a slot of its group, counted from the block's first */
    uint8_t *marks;
    block_state *states;

    /* An open small group's first slot has its depth, and its second its pivot's position. These
     * take turns in the memory of `ranks` and `spare`. */
    uint32_t *notes;
    uint32_t *next_notes;

    group_list current;
    group_list next;    /* to be split again in this round */
    group_list waiting; /* for the next round by ranks */
    uint16_t *buckets;  /* by slot */
    uint64_t *splitters;
    unsigned long long *cursors; /* by bucket: its count, and then its next free slot */
    uint64_t *bucket_heads;      /* by bucket: its first slot, below its mark */

    slot_span *spans;
    span_queue *queue;
    int window_slots;
    int span_items;
    uint32_t sought; /* the mark of the groups that spans are listed for, or 0 for any slots */

    uint32_t *breaks; /* see periods.cuh */
    uint32_t *next_breaks;

    sort_progress *progress;
    uint64_t *problem;
    uint32_t pass;    /* from 1 */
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

/* The first block for which end_of(index) is above `place`, or the number of blocks. */
template <typename End>
LWI_DEVICE int64_t find_block(const suffix_sort &sort, int64_t place, const End &end_of) {
    int64_t block = 0;
    for (int64_t end = sort.shape.groups; block < end;) {
        const int64_t middle = (block + end) / 2;
        const bool earlier = end_of(middle) <= place;
        block = earlier ? middle + 1 : block;
        end = earlier ? end : middle;
    }
    return block;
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

LWI_DEVICE uint32_t small_group_mark(int64_t length) {
    return OPEN | STALE | (length > 1 ? TIED : 0);
}

/* A group's signature is the OR of its rotations' last bytes beside the OR of their complements. If
 * those share no bit the bytes are all alike, and the transform does not depend on the group's
 * order. The block's own rotation is like no other, because its place is the index. */
LWI_DEVICE uint32_t signature_of(uint32_t position, uint32_t last_byte) {
    return position == 0 ? UINT16_MAX : last_byte << 8 | (last_byte ^ UINT8_MAX);
}

LWI_DEVICE bool needs_order(uint32_t signature) {
    return (signature >> 8 & signature) != 0;
}

LWI_SCALAR bool is_tiny(const suffix_sort &sort, int64_t length) {
    return sort.rotates && length <= suffix_tuning::tiny_block;
}

LWI_DEVICE uint64_t budget_of(const text_block &block) {
    return uint64_t(block.length) * suffix_tuning::block_cost;
}

/* A hard block is finished by doubling. A block may turn hard while comparisons run. */
LWI_DEVICE bool is_hard(const suffix_sort &sort, const text_block &block) {
    return !sort.compares || __ldcg(&sort.states[block.index].cost) > budget_of(block);
}

/* Pays for comparisons, and returns whether the block is now hard. */
LWI_DEVICE bool charge(const suffix_sort &sort, const text_block &block, uint64_t cost) {
    const bool hard = atomicAdd(&sort.states[block.index].cost, cost) + cost > budget_of(block);
    if (hard) {
        sort.progress->any_hard = 1;
    }
    return hard;
}

struct scan_shared {
    uint64_t totals[LWI_WARP];
};

/* The sum of the values of the threads before this one. Synchronises before and within. */
template <typename T>
LWI_DEVICE T sum_before(T value, scan_shared &shared, T *total = nullptr) {
    const T through = lwi_warp_scan<LW_SUM>(value);
    __syncthreads();
    if (lwi_lane() == LWI_WARP - 1) {
        shared.totals[lwi_warp()] = through;
    }
    __syncthreads();
    const T own = lwi_lane() < suffix_tuning::warps ? T(shared.totals[lwi_lane()]) : 0;
    if constexpr (sizeof(T) == sizeof(uint32_t)) {
        if (total != nullptr) {
            *total = __reduce_add_sync(LWI_ALL_LANES, own);
        }
        return __reduce_add_sync(LWI_ALL_LANES, lwi_lane() < lwi_warp() ? own : 0) + through -
               value;
    } else {
        const T before = lwi_warp_scan<LW_SUM>(own) - own;
        return __shfl_sync(LWI_ALL_LANES, before, lwi_warp()) + through - value;
    }
}

/* Opaque, or the compiler computes each row's addresses once for all tiles, and spills them. */
LWI_DEVICE int row_item(int row) {
    return row * suffix_tuning::threads + lwi_opaque(int(threadIdx.x));
}

#endif
