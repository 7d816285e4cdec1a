/* The list of pieces is ranked in the same way, until one block can finish by pointer jumping. */
#include "cuda/packet.cuh"
#include "cuda/ptx.cuh"
#include "listrank/listrank.h"

namespace {

enum {
    THREADS = 256,
    RESIDENT = 2, /* more walks at once only crowd the cache */
    ITEMS = 4,
    TOP_THREADS = 1024,
    TOP_NODES = TOP_THREADS * ITEMS,
    /* The longest piece sets a short list's time, and the number of pieces a long one's. */
    LONG_LIST = 1 << 22,
    LONG_SHIFT = 4,
    SHORT_SHIFT = 2,
    MOST_NARROW_NODES = INT32_MAX - 2,
};

/* Before a walk passes, a node has its link and the number of original nodes that it stands for.
 * Afterwards it has WALKED with its piece, and the number before it in that piece. Once it is
 * ranked, the number is its rank. */
template <typename Word>
struct alignas(2 * sizeof(Word)) node {
    Word link;
    Word number;
};

template <typename Word>
constexpr Word WALKED = Word(1) << (8 * sizeof(Word) - 1);
template <typename Word>
constexpr Word TAIL = WALKED<Word> - 1;
template <typename Word>
constexpr Word BROKEN = WALKED<Word> - 2;

template <typename Word>
struct list_level {
    node<Word> *nodes;
    int64_t count;
    int64_t head;
    int shift;
    node<Word> *pieces;
    lwi_list_job job;
    bool wide_indices;
    void *ranks; /* NULL unless these are the original nodes */
    uint64_t *problem;
};

template <typename Word>
LWI_DEVICE node<Word> load_node(const node<Word> *source) {
    using word = lwi_word<sizeof(node<Word>)>;
    return lwi_bit_cast<node<Word>>(__ldcg(reinterpret_cast<const word *>(source)));
}

/* Marks a node and returns what it held. A store that overtook the load's cache miss would take
 * several times as long, so a wide node's waits for the link. */
template <typename Word>
LWI_DEVICE node<Word> pass_node(node<Word> *passed, node<Word> mark) {
    using narrow = unsigned long long;
    if constexpr (sizeof mark == sizeof(narrow)) {
        return lwi_bit_cast<node<Word>>(
            atomicExch(reinterpret_cast<narrow *>(passed), lwi_bit_cast<narrow>(mark)));
    } else {
        const node<Word> found = load_node(passed);
        if (found.link < WALKED<Word>) {
            __stcg(reinterpret_cast<uint4 *>(passed), lwi_bit_cast<uint4>(mark));
        }
        return found;
    }
}

LWI_DEVICE int64_t item_place(int item) {
    return (int64_t(blockIdx.x) * ITEMS + item) * blockDim.x + threadIdx.x;
}

/* A copy lets a walk write to the sector that it has just read. */
template <typename Word>
LWI_DEVICE void copy_links(const list_level<Word> &level, lwi_no_shared &) {
    const uint64_t tail = level.wide_indices ? UINT64_MAX : UINT32_MAX;
    uint64_t links[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        const int64_t at = lwi_min(item_place(item), level.count - 1);
        links[item] = level.wide_indices ? static_cast<const uint64_t *>(level.job.next)[at]
                                         : static_cast<const uint32_t *>(level.job.next)[at];
    }
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        const int64_t at = item_place(item);
        const Word link = links[item] < uint64_t(level.count) ? Word(links[item])
                          : links[item] == tail               ? TAIL<Word>
                                                              : BROKEN<Word>;
        if (at < level.count) {
            level.nodes[at] = {link, 1};
        }
        if (at < level.count && link == BROKEN<Word>) {
            lwi_report(level.problem, LWI_BAD_LINK, at);
        }
    }
}

/* A thread starts its next piece within the same loop, so no lane waits for a longer piece. A walk
 * meets a walked node only in a broken list. */
template <typename Word>
LWI_DEVICE void walk_pieces(const list_level<Word> &level, lwi_no_shared &) {
    const auto splitter = [&](int64_t run) {
        return Word(lwi_splitter(run, level.shift, level.count, level.head));
    };
    const int64_t pieces = ((level.count - 1) >> level.shift) + 1;
    int64_t piece = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    Word at = splitter(piece);
    Word passed = 0;
    while (__any_sync(LWI_ALL_LANES, piece < pieces)) {
        if (piece >= pieces) {
            continue;
        }
        const node<Word> found = pass_node(level.nodes + at, {Word(piece) | WALKED<Word>, passed});
        passed += found.number;
        at = found.link;
        const bool ends = at >= BROKEN<Word>;
        if (ends || at == splitter(at >> level.shift)) {
            const Word link = !ends ? at >> level.shift : at == TAIL<Word> ? at : BROKEN<Word>;
            level.pieces[piece] = {link, passed};
            piece += int64_t(gridDim.x) * THREADS;
            at = splitter(piece);
            passed = 0;
        }
    }
}

template <typename Word>
LWI_DEVICE void store_rank(const list_level<Word> &level, int64_t at, Word rank) {
    const Word in_range = rank < uint64_t(level.job.count) ? rank : 0;
    if (level.ranks == nullptr) {
        level.nodes[at].number = rank;
    } else if (level.wide_indices) {
        static_cast<uint64_t *>(level.ranks)[at] = in_range;
    } else {
        static_cast<uint32_t *>(level.ranks)[at] = uint32_t(in_range);
    }
}

template <typename Word>
struct top_shared {
    node<Word> nodes[TOP_NODES];
};

/* After k rounds, a node links 2^k nodes ahead and counts the original nodes up to there. */
template <typename Word>
LWI_DEVICE void jump_pointers(const list_level<Word> &level, top_shared<Word> &shared) {
    node<Word> own[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        own[item] = item_place(item) < level.count ? level.nodes[item_place(item)]
                                                   : node<Word>{TAIL<Word>, 0};
    }
    for (int reach = 1; reach < level.count; reach *= 2) {
#pragma unroll
        for (int item = 0; item < ITEMS; item++) {
            shared.nodes[item_place(item)] = own[item];
        }
        __syncthreads();
#pragma unroll
        for (node<Word> &jumping : own) {
            if (jumping.link < BROKEN<Word>) {
                const node<Word> ahead = shared.nodes[jumping.link];
                jumping = {ahead.link, jumping.number + ahead.number};
            }
        }
        __syncthreads();
    }
    const Word total = Word(level.job.count);
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        if (item_place(item) < level.count) {
            store_rank(level, item_place(item), total - own[item].number);
        }
        const bool broken = own[item].link != TAIL<Word> || own[item].number != total;
        /* A bad link that was reported says more. */
        if (item_place(item) == level.head && broken &&
            *static_cast<volatile uint64_t *>(level.problem) == 0) {
            lwi_report(level.problem, LWI_BROKEN_LIST, level.job.head);
        }
    }
}

template <typename Word>
LWI_DEVICE void add_piece_ranks(const list_level<Word> &level, lwi_no_shared &) {
    node<Word> own[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        own[item] = load_node(level.nodes + lwi_min(item_place(item), level.count - 1));
    }
#pragma unroll
    for (node<Word> &walked : own) {
        if (walked.link >= WALKED<Word>) {
            walked.number += level.pieces[walked.link - WALKED<Word>].number;
        }
    }
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        if (item_place(item) < level.count) {
            store_rank(level, item_place(item), own[item].number);
        }
    }
}

int shift_for(int64_t count) {
    return count >= LONG_LIST ? LONG_SHIFT : SHORT_SHIFT;
}

int64_t pieces_of(int64_t count) {
    return count > TOP_NODES ? lwi_divide_up(count, int64_t(1) << shift_for(count)) : 0;
}

/* A level's pieces follow its nodes in memory. */
template <typename Word>
lw_status rank_level(lw_context *context, list_level<Word> level) {
    const int64_t pieces = pieces_of(level.count);
    if (pieces == 0) {
        return lwi_launch<jump_pointers<Word>, TOP_THREADS>(context, 1, level);
    }
    level.shift = shift_for(level.count);
    level.pieces = level.nodes + level.count;
    const int64_t walkers = lwi_resident_blocks(context, lwi_divide_up(pieces, THREADS), RESIDENT);
    LWI_TRY((lwi_launch<walk_pieces<Word>, THREADS, RESIDENT>(context, walkers, level)));
    list_level<Word> shorter = level;
    shorter.nodes = level.pieces;
    shorter.count = pieces;
    shorter.head = level.head >> level.shift;
    shorter.ranks = nullptr;
    LWI_TRY(rank_level(context, shorter));
    return lwi_launch<add_piece_ranks<Word>, THREADS>(
        context, lwi_divide_up(level.count, THREADS * ITEMS), level);
}

template <typename Word>
lw_status rank_list(lw_context *context, const lwi_list_job &job) {
    int64_t node_count = 0;
    for (int64_t count = job.count; count > 0; count = pieces_of(count)) {
        node_count += count;
    }
    const size_t index_size = lw_type_size(job.index_type);
    void *nodes = nullptr;
    void *ranks = job.output;
    LWI_TRY(lwi_gpu_scratch(context, node_count * sizeof(node<Word>), &nodes));
    if (job.item_size != 0) {
        LWI_TRY(lwi_gpu_scratch(context, job.count * index_size, &ranks));
    }
    const list_level<Word> level = {static_cast<node<Word> *>(nodes),
                                    job.count,
                                    job.head,
                                    0,
                                    nullptr,
                                    job,
                                    index_size == 8,
                                    ranks,
                                    context->gpu->problem};
    LWI_TRY((lwi_launch<copy_links<Word>, THREADS>(
        context, lwi_divide_up(job.count, THREADS * ITEMS), level)));
    LWI_TRY(rank_level(context, level));
    return job.item_size != 0 ? lwi_place_by_rank(context, &job, ranks) : LW_OK;
}

} // namespace

lw_status lwi_list_rank_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_list_job *>(untyped);
    if (job.count == 0) {
        return LW_OK;
    }
    /* The rarest index type always takes wide nodes, so that short lists can test them. */
    return job.count > MOST_NARROW_NODES || job.index_type == LW_U64
               ? rank_list<uint64_t>(context, job)
               : rank_list<uint32_t>(context, job);
}
