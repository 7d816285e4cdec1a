/* The walk through a list that outgrows the cache, where a write to a random place costs more than
 * a read. It only reads the links, and leaves a record of each node in the node's window, a range
 * of places whose ranks fit the cache. A sound list fills every window exactly. */
#ifndef LWI_LISTRANK_TRACE_CUH
#define LWI_LISTRANK_TRACE_CUH

#include "cuda/warp_scan.cuh"
#include "listrank/level.cuh"

namespace {

enum {
    WINDOW_BITS = 8,
    TRACE_THREADS = 1 << WINDOW_BITS, /* so that each follows a window */
    TRACE_STEPS = 16,                 /* between a block's deliveries */
    TRACE_TILE = TRACE_THREADS * TRACE_STEPS,
    TRACE_RESIDENT = 4,
    LEAST_TRACE_SHIFT = 3,
    MOST_TRACE_SHIFT = 5,
    OFFSET_BITS = 8,
    MOST_TRACED_BITS = 34, /* of a count whose records fit their words */
    RECORDS_HELD = 8
};

/* A walk goes on as a spare piece when its own has this many nodes. */
LWI_SCALAR uint32_t longest_piece(int shift) {
    return 1U << (OFFSET_BITS - MOST_TRACE_SHIFT + shift);
}

struct trace_tallies {
    unsigned long long records[TRACE_THREADS]; /* in each window */
    unsigned long long spare_pieces;
    unsigned long long unsound;
};

/* A record is a node's piece, above its offset in that, above its place in its window. */
template <typename Word>
struct trace_arguments {
    list_level<Word> level;
    int64_t runs;
    int64_t share;        /* of the runs, for each block */
    int64_t spare_pieces; /* they follow the runs' own, and link to nothing until they are used */
    int window_shift;
    uint64_t *records;
    trace_tallies *tallies;
};

struct trace_shared {
    uint64_t records[TRACE_TILE];
    uint8_t windows[TRACE_TILE];
    uint32_t counts[TRACE_THREADS]; /* of each window's records, and then where they start */
    int64_t offsets[TRACE_THREADS]; /* from their places here to those in the window */
    uint32_t scan_totals[TRACE_THREADS / LWI_WARP];
    uint32_t runs_taken;
};

template <typename Word>
LWI_DEVICE void prepare_trace(const trace_arguments<Word> &trace, lwi_no_shared & /*shared*/) {
    const int64_t spare = int64_t(blockIdx.x) * TRACE_THREADS + threadIdx.x;
    if (spare < trace.spare_pieces) {
        trace.level.pieces[trace.runs + spare] = {BROKEN<Word>, 0};
    }
    if (blockIdx.x == 0) {
        trace.tallies->records[threadIdx.x] = 0;
    }
    if (spare == 0) {
        trace.tallies->spare_pieces = 0;
    }
}

template <typename Word>
struct walker {
    bool busy;
    Word piece;
    Word at;
    Word length; /* of the piece so far */
    Word passed; /* since the splitter */
    Word anchor; /* meeting it again shows a cycle (Brent, 1980) */
};

template <typename Word>
LWI_DEVICE walker<Word> start_walk(const trace_arguments<Word> &trace, trace_shared &shared) {
    const uint32_t taken = atomicAdd(&shared.runs_taken, 1U);
    const int64_t run = blockIdx.x * trace.share + taken;
    const Word splitter = splitter_of(trace.level, run);
    return {taken < trace.share && run < trace.runs, Word(run), splitter, 0, 0, splitter};
}

template <typename Word>
LWI_DEVICE void take_step(const trace_arguments<Word> &trace, walker<Word> &walk,
                          trace_shared &shared) {
    const list_level<Word> &level = trace.level;
    const Word link = check_link(level, walk.at, read_link(level, walk.at));
    const Word length = ++walk.length;
    walk.passed++;
    walk.at = link;
    const Word run = link >> level.shift;
    if (link >= BROKEN<Word> || link == splitter_of(level, run)) {
        level.pieces[walk.piece] = {link >= BROKEN<Word> ? link : run, length};
        walk = start_walk(trace, shared);
        return;
    }
    const bool circles = link == walk.anchor;
    walk.anchor = (walk.passed & (walk.passed - 1)) == 0 ? link : walk.anchor;
    if (circles || length == longest_piece(level.shift)) {
        const auto spare = int64_t(atomicAdd(&trace.tallies->spare_pieces, 1ULL));
        const bool broken = circles || spare >= trace.spare_pieces;
        level.pieces[walk.piece] = {broken ? BROKEN<Word> : Word(trace.runs + spare), length};
        walk.piece = Word(trace.runs + spare);
        walk.length = 0;
        if (broken) {
            walk = start_walk(trace, shared);
        }
    }
}

/* Claims room in each window, and turns the counts into starts. Returns their sum. */
template <typename Word>
LWI_DEVICE uint32_t claim_room(const trace_arguments<Word> &trace, trace_shared &shared) {
    const unsigned window = threadIdx.x;
    const uint32_t count = shared.counts[window];
    const uint64_t earlier = count != 0 ? atomicAdd(&trace.tallies->records[window], count) : 0;
    const uint32_t end = lwi_warp_scan<LW_SUM>(count);
    if (lwi_lane() == LWI_WARP - 1) {
        shared.scan_totals[lwi_warp()] = end;
    }
    __syncthreads();
    const uint32_t start = lwi_sum_before(shared.scan_totals, lwi_warp()) + end - count;
    shared.counts[window] = start;
    shared.offsets[window] = (int64_t(window) << trace.window_shift) + int64_t(earlier) - start;
    return lwi_sum_before(shared.scan_totals, TRACE_THREADS / LWI_WARP);
}

/* Groups the block's records by window, and writes them out. This thread made `steps` of them. */
template <typename Word>
LWI_DEVICE void deliver_records(const trace_arguments<Word> &trace, int steps,
                                trace_shared &shared) {
    uint64_t records[TRACE_STEPS];
    uint32_t windows[TRACE_STEPS / 4] = {};
#pragma unroll
    for (int step = 0; step < TRACE_STEPS; step++) {
        records[step] = shared.records[step * TRACE_THREADS + threadIdx.x];
        windows[step / 4] |= uint32_t(shared.windows[step * TRACE_THREADS + threadIdx.x])
                             << step % 4 * 8;
    }
    __syncthreads();
    const uint32_t total = claim_room(trace, shared);
    __syncthreads();
    /* A walk that stayed in one window may have passed neighbours, so its records stay together. */
    const auto first_window = uint8_t(windows[0]);
    bool stayed = steps == TRACE_STEPS;
#pragma unroll
    for (int i = 0; i < TRACE_STEPS / 4; i++) {
        stayed &= windows[i] == lwi_repeat(first_window);
    }
    const uint32_t first_slot = stayed ? atomicAdd(&shared.counts[first_window], TRACE_STEPS) : 0;
#pragma unroll
    for (int step = 0; step < TRACE_STEPS; step++) {
        if (step < steps) {
            const auto window = uint8_t(windows[step / 4] >> step % 4 * 8);
            const uint32_t slot =
                stayed ? first_slot + step : atomicAdd(&shared.counts[window], 1U);
            shared.records[slot] = records[step];
            shared.windows[slot] = window;
        }
    }
    __syncthreads();
    shared.counts[threadIdx.x] = 0;
#pragma unroll 4
    for (unsigned slot = threadIdx.x; slot < total; slot += TRACE_THREADS) {
        const int64_t index = shared.offsets[shared.windows[slot]] + slot;
        if (index < trace.level.count) { /* a broken list can overfill a window */
            trace.records[index] = shared.records[slot];
        }
    }
}

template <typename Word>
LWI_DEVICE void trace_pieces(const trace_arguments<Word> &trace, trace_shared &shared) {
    const int shift = trace.window_shift;
    shared.counts[threadIdx.x] = 0;
    if (threadIdx.x == 0) {
        shared.runs_taken = 0;
    }
    __syncthreads();
    walker<Word> walk = start_walk(trace, shared);
    while (__syncthreads_or(walk.busy) != 0) {
        int steps = 0;
#pragma unroll 1
        for (unsigned slot = threadIdx.x; slot < TRACE_TILE; slot += TRACE_THREADS) {
            if (walk.busy) {
                const Word window = walk.at >> shift;
                const uint64_t place = uint64_t(walk.piece) << OFFSET_BITS | walk.length;
                shared.records[slot] = place << shift | (walk.at - (window << shift));
                shared.windows[slot] = uint8_t(window);
                atomicAdd(&shared.counts[window], 1U);
                take_step(trace, walk, shared);
                steps++;
            }
            __syncwarp();
        }
        deliver_records(trace, steps, shared);
    }
}

/* Runs once the pieces are ranked. A broken list's records are not read, and its ranks are 0. */
template <typename Word>
LWI_DEVICE void rank_records(const trace_arguments<Word> &trace, lwi_no_shared & /*shared*/) {
    const list_level<Word> &level = trace.level;
    const int shift = trace.window_shift;
    const int64_t first = int64_t(blockIdx.x) * RECORDS_HELD * TRACE_THREADS + threadIdx.x;
    const bool sound = trace.tallies->unsound == 0;
    uint64_t records[RECORDS_HELD];
    Word ranks[RECORDS_HELD];
#pragma unroll
    for (int i = 0; i < RECORDS_HELD; i++) {
        const int64_t index = lwi_min(first + i * TRACE_THREADS, level.count - 1);
        records[i] = sound ? __ldcs(trace.records + index) : index & ((int64_t(1) << shift) - 1);
    }
#pragma unroll
    for (int i = 0; i < RECORDS_HELD; i++) {
        const uint64_t place = records[i] >> shift;
        ranks[i] = level.pieces[place >> OFFSET_BITS].number + Word(place % (1 << OFFSET_BITS));
    }
#pragma unroll
    for (int i = 0; i < RECORDS_HELD; i++) {
        const int64_t index = first + i * TRACE_THREADS;
        const int64_t in_window = (int64_t(1) << shift) - 1;
        if (index < level.count) {
            store_rank(level, (index & ~in_window) | (int64_t(records[i]) & in_window), ranks[i]);
        }
    }
}

} // namespace

#endif
