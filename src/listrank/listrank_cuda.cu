/* The list of pieces is ranked in the same way, until one block can finish by pointer jumping. */
#include "core/layout.h"
#include "cuda/packet.cuh"
#include "cuda/ptx.cuh"
#include "listrank/trace.cuh"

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
    CACHED_NODES = 1 << 15,  /* for each multiprocessor; longer lists are traced */
    TRACED_PIECES_BITS = 21, /* of the number that tracing aims at */
    MOST_NARROW_NODES = INT32_MAX - 2,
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
    uint64_t links[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        links[item] = read_link(level, lwi_min(item_place(item), level.count - 1));
    }
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
        const int64_t at = item_place(item);
        if (at < level.count) {
            level.nodes[at] = {check_link(level, at, links[item]), 1};
        }
    }
}

/* A thread starts its next piece within the same loop, so no lane waits for a longer piece. A walk
 * meets a walked node only in a broken list. */
template <typename Word>
LWI_DEVICE void walk_pieces(const list_level<Word> &level, lwi_no_shared &) {
    const int64_t pieces = ((level.count - 1) >> level.shift) + 1;
    int64_t piece = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    Word at = splitter_of(level, piece);
    Word passed = 0;
    while (__any_sync(LWI_ALL_LANES, piece < pieces)) {
        if (piece >= pieces) {
            continue;
        }
        const node<Word> found = pass_node(level.nodes + at, {Word(piece) | WALKED<Word>, passed});
        passed += found.number;
        at = found.link;
        const bool ends = at >= BROKEN<Word>;
        if (ends || at == splitter_of(level, at >> level.shift)) {
            const Word link = !ends ? at >> level.shift : at == TAIL<Word> ? at : BROKEN<Word>;
            level.pieces[piece] = {link, passed};
            piece += int64_t(gridDim.x) * THREADS;
            at = splitter_of(level, piece);
            passed = 0;
        }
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
        if (item_place(item) == level.head && level.unsound != nullptr) {
            *level.unsound = broken;
        }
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

/* Of a list and all the shorter ones. A level's pieces follow its nodes in memory. */
int64_t nodes_from(int64_t count) {
    return count > 0 ? count + nodes_from(pieces_of(count)) : 0;
}

template <typename Word>
list_level<Word> list_of_pieces(list_level<Word> level, int64_t pieces) {
    level.nodes = level.pieces;
    level.count = pieces;
    level.head >>= level.shift;
    level.ranks = nullptr;
    return level;
}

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
    LWI_TRY(rank_level(context, list_of_pieces(level, pieces)));
    return lwi_launch<add_piece_ranks<Word>, THREADS>(
        context, lwi_divide_up(level.count, THREADS * ITEMS), level);
}

template <typename Word>
lw_status rank_by_marking(lw_context *context, list_level<Word> level) {
    const lwi_array_part nodes = LWI_PART(level.nodes, nodes_from(level.count));
    LWI_TRY(lwi_scratch_parts(context, &nodes, 1));
    LWI_TRY((lwi_launch<copy_links<Word>, THREADS>(
        context, lwi_divide_up(level.count, THREADS * ITEMS), level)));
    return rank_level(context, level);
}

template <typename Word>
lw_status rank_by_tracing(lw_context *context, const list_level<Word> &original) {
    const int64_t count = original.count;
    const int count_bits = 64 - __builtin_clzll(count - 1);
    trace_arguments<Word> trace = {};
    list_level<Word> &level = trace.level = original;
    level.shift =
        int(lwi_max(LEAST_TRACE_SHIFT, lwi_min(count_bits - TRACED_PIECES_BITS, MOST_TRACE_SHIFT)));
    trace.runs = lwi_divide_up(count, int64_t(1) << level.shift);
    trace.spare_pieces = count / longest_piece(level.shift);
    trace.window_shift = count_bits - WINDOW_BITS;
    const int64_t pieces = trace.runs + trace.spare_pieces;
    const int64_t walkers =
        lwi_resident_blocks(context, lwi_divide_up(trace.runs, TRACE_THREADS), TRACE_RESIDENT);
    trace.share = lwi_divide_up(trace.runs, walkers);
    const lwi_array_part parts[] = {
        LWI_PART(trace.records, count),
        LWI_PART(trace.tallies, 1),
        LWI_PART(level.pieces, nodes_from(pieces)),
    };
    LWI_TRY(lwi_scratch_parts(context, parts, LWI_COUNT_OF(parts)));
    level.unsound = &trace.tallies->unsound;
    LWI_TRY((lwi_launch<prepare_trace<Word>, TRACE_THREADS>(
        context, lwi_divide_up(trace.spare_pieces, TRACE_THREADS), trace)));
    LWI_TRY(
        (lwi_launch<trace_pieces<Word>, TRACE_THREADS, TRACE_RESIDENT>(context, walkers, trace)));
    LWI_TRY(rank_level(context, list_of_pieces(level, pieces)));
    return lwi_launch<rank_records<Word>, TRACE_THREADS>(
        context, lwi_divide_up(count, TRACE_THREADS * RECORDS_HELD), trace);
}

template <typename Word>
lw_status rank_list(lw_context *context, const lwi_list_job &job) {
    const size_t index_size = lw_type_size(job.index_type);
    list_level<Word> level = {};
    level.count = job.count;
    level.head = job.head;
    level.job = job;
    level.wide_indices = index_size == 8;
    level.ranks = job.output;
    level.problem = context->gpu->problem;
    if (job.item_size != 0) {
        LWI_TRY(lwi_gpu_scratch(context, job.count * index_size, &level.ranks));
    }
    const bool traces = job.count > int64_t(context->gpu->multiprocessors) * CACHED_NODES &&
                        job.count <= int64_t(1) << MOST_TRACED_BITS;
    LWI_TRY(traces ? rank_by_tracing(context, level) : rank_by_marking(context, level));
    return job.item_size != 0 ? lwi_place_by_rank(context, &job, level.ranks) : LW_OK;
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
