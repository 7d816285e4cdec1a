/* Gather and scatter on the GPU.
 *
 * One kernel moves items along a route. It gives consecutive threads consecutive words, of the
 * widest kind that the items' size and addresses allow.
 *
 * Where a scatter's indices may repeat, it runs in batches, in order. A batch first finds the
 * highest position of each index in a hash table that fits the L2 cache, and then moves those items
 * alone. So scratch memory is bounded, whatever the size of the input or the output. */
#include "cuda/packet.cuh"
#include "cuda/verdict.cuh"
#include "move/move.h"

namespace {

constexpr int THREADS = 256;
constexpr int RESIDENT = 8;
template <typename Word, bool OneWord>
constexpr int WORDS_PER_THREAD = OneWord && sizeof(Word) <= 4 ? 4 : 2;
constexpr int CLAIMS_PER_THREAD = 4;
constexpr int MOST_SLOT_BITS = 21;
constexpr int SLOTS_PER_CLAIM = 2;

/* 0 for a free slot, or else an index above 1 + its position in the batch. */
using claim = unsigned long long;
constexpr int POSITION_BITS = 24;
constexpr claim POSITION_MASK = (1 << POSITION_BITS) - 1;
static_assert(LW_MAX_COUNT <= int64_t(1) << (64 - POSITION_BITS));

enum route { GATHER, SCATTER, CLAIMED };

struct move_arguments {
    lwi_indexed_job job;
    uint64_t *problem;
    int64_t items; /* to move, or slots to look at */
    uint32_t item_words;
    /* The grid's threads are so many items and words. */
    int64_t grid_items;
    uint32_t grid_words;
    lwi_verdict verdict;
    /* Of a batch: */
    int64_t batch_begin;
    int batch_count;
    claim *slots;
    int slot_bits;
};

LWI_DEVICE uint64_t read_index(const lwi_indexed_job &job, int64_t position) {
    return job.index_size == 4 ? __ldcs(static_cast<const uint32_t *>(job.indices) + position)
                               : __ldcs(static_cast<const uint64_t *>(job.indices) + position);
}

/* What is met in order is marked as streaming, which leaves the cache to the random accesses. */
template <typename Word, route Route, bool OneWord>
LWI_DEVICE void move_kernel(const move_arguments &move, lwi_no_shared &) {
    constexpr int count = WORDS_PER_THREAD<Word, OneWord>;
    const lwi_indexed_job &job = move.job;
    const auto *input = static_cast<const Word *>(job.input);
    auto *output = static_cast<Word *>(job.output);
    const uint32_t words = OneWord ? 1 : move.item_words;
    const uint64_t thread = uint64_t(blockIdx.x) * THREADS + threadIdx.x;

    int64_t items[count] = {int64_t(thread / words)};
    uint32_t offsets[count] = {uint32_t(thread % words)};
    uint64_t entries[count] = {}; /* indices, or claims */
    Word values[count];
#pragma unroll
    for (int i = 0; i < count; i++) {
        if (i > 0) {
            const bool carries = !OneWord && offsets[i - 1] + move.grid_words >= words;
            items[i] = items[i - 1] + move.grid_items + carries;
            offsets[i] = OneWord ? 0 : offsets[i - 1] + move.grid_words - (carries ? words : 0);
        }
        if (items[i] < move.items) {
            entries[i] = Route == CLAIMED ? move.slots[items[i]] : read_index(job, items[i]);
            if (Route == SCATTER) {
                values[i] = __ldcs(input + (items[i] * words + offsets[i]));
            }
        }
    }

    bool wanted[count];
    int64_t bad = -1;
#pragma unroll
    for (int i = 0; i < count; i++) {
        wanted[i] = Route == CLAIMED ? entries[i] != 0
                                     : items[i] < move.items && entries[i] < job.index_limit;
        bad = !wanted[i] && items[i] < move.items ? items[i] : bad;
        if (wanted[i] && Route != SCATTER) {
            const uint64_t source =
                Route == GATHER ? entries[i] : move.batch_begin + (entries[i] & POSITION_MASK) - 1;
            values[i] = __ldg(input + (source * words + offsets[i]));
        }
    }
    if constexpr (Route != CLAIMED) {
        if (bad >= 0) {
            lwi_report(move.problem, LWI_BAD_INDEX, bad);
        }
        lwi_give_verdict(move.verdict, bad >= 0);
    }
#pragma unroll
    for (int i = 0; i < count; i++) {
        if (wanted[i] && Route == GATHER) {
            __stcs(output + (items[i] * words + offsets[i]), values[i]);
        } else if (wanted[i]) {
            const uint64_t target = Route == SCATTER ? entries[i] : entries[i] >> POSITION_BITS;
            output[target * words + offsets[i]] = values[i];
        }
    }
}

LWI_DEVICE uint32_t scramble(uint64_t number, int bits) {
    constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return uint32_t(number * golden_ratio >> (64 - bits));
}

/* Near indices get near slots, which keeps runs coalesced. Small ones get a slot each. */
LWI_DEVICE uint32_t home_slot(uint64_t index, int bits) {
    return (uint32_t(index) + scramble(index >> bits, bits)) & ((1U << bits) - 1);
}

/* `seen` is what `slot` held. It may be stale: a slot's index never changes and its position only
 * rises. */
LWI_DEVICE void stake(const move_arguments &move, uint32_t slot, claim seen, claim mine) {
    const uint64_t index = mine >> POSITION_BITS;
    while (seen != 0 && seen >> POSITION_BITS != index) {
        slot = (slot + (scramble(index, move.slot_bits) | 1)) & ((1U << move.slot_bits) - 1);
        seen = atomicCAS(&move.slots[slot], 0, mine);
    }
    if (seen != 0 && seen < mine) {
        atomicMax(&move.slots[slot], mine);
    }
}

/* Blocks go from the batch's end, so most repeats see that they have lost without an atomic. */
LWI_DEVICE void claim_kernel(const move_arguments &move, lwi_no_shared &) {
    const int last =
        move.batch_count - 1 - int(blockIdx.x * THREADS * CLAIMS_PER_THREAD + threadIdx.x);
    uint64_t indices[CLAIMS_PER_THREAD];
#pragma unroll
    for (int i = 0; i < CLAIMS_PER_THREAD; i++) {
        indices[i] = read_index(move.job, move.batch_begin + max(last - i * THREADS, 0));
    }
    claim mine[CLAIMS_PER_THREAD];
    claim seen[CLAIMS_PER_THREAD];
    uint32_t homes[CLAIMS_PER_THREAD];
#pragma unroll
    for (int i = 0; i < CLAIMS_PER_THREAD; i++) {
        const int position = last - i * THREADS;
        const bool in_range = indices[i] < move.job.index_limit;
        if (position >= 0 && !in_range) {
            lwi_report(move.problem, LWI_BAD_INDEX, move.batch_begin + position);
        }
        const bool repeats = __shfl_up_sync(LWI_ALL_LANES, indices[i], 1) == indices[i];
        const bool beaten = repeats && lwi_lane() != 0;
        mine[i] = position >= 0 && in_range && !beaten
                      ? indices[i] << POSITION_BITS | claim(position + 1)
                      : 0;
        homes[i] = home_slot(indices[i], move.slot_bits);
        seen[i] = __ldcg(&move.slots[homes[i]]);
    }
#pragma unroll
    for (int i = 0; i < CLAIMS_PER_THREAD; i++) {
        if (mine[i] != 0 && seen[i] == 0) {
            seen[i] = atomicCAS(&move.slots[homes[i]], 0, mine[i]);
        }
    }
#pragma unroll
    for (int i = 0; i < CLAIMS_PER_THREAD; i++) {
        if (mine[i] != 0) {
            stake(move, homes[i], seen[i], mine[i]);
        }
    }
}

template <typename Word, route Route, bool OneWord>
lw_status launch_move(lw_context *context, move_arguments move) {
    const int64_t block_turns = lwi_divide_up(move.items * move.item_words, THREADS);
    const int64_t one_wave = lwi_resident_blocks(context, block_turns, RESIDENT);
    const int64_t blocks =
        lwi_max(one_wave, lwi_divide_up(block_turns, WORDS_PER_THREAD<Word, OneWord>));
    if (Route != CLAIMED && blocks != 0 && blocks == one_wave) {
        LWI_TRY(lwi_promise_verdict(context, &move.verdict));
    }
    move.grid_items = blocks * THREADS / move.item_words;
    move.grid_words = uint32_t(blocks * THREADS % move.item_words);
    return lwi_launch<move_kernel<Word, Route, OneWord>, THREADS, RESIDENT>(context, blocks, move);
}

template <typename Word, route Route>
lw_status move_words(lw_context *context, move_arguments move) {
    move.item_words = uint32_t(move.job.item_size / sizeof(Word));
    if constexpr (Route != CLAIMED) {
        if (move.item_words == 1) {
            return launch_move<Word, Route, true>(context, move);
        }
    }
    return launch_move<Word, Route, false>(context, move);
}

template <route Route>
lw_status move_items(lw_context *context, const move_arguments &move) {
    const lwi_indexed_job &job = move.job;
    switch (lwi_common_alignment(uintptr_t(job.input) | uintptr_t(job.output) | job.item_size,
                                 LWI_PACKET_BYTES)) {
    case 1:
        return move_words<uint8_t, Route>(context, move);
    case 2:
        return move_words<uint16_t, Route>(context, move);
    case 4:
        return move_words<uint32_t, Route>(context, move);
    case 8:
        return move_words<uint64_t, Route>(context, move);
    default:
        return move_words<uint4, Route>(context, move);
    }
}

lw_status scatter_highest(lw_context *context, move_arguments move) {
    const int64_t count = move.job.count;
    const auto limit = int64_t(move.job.index_limit);
    move.slot_bits = 1;
    while (move.slot_bits < MOST_SLOT_BITS &&
           int64_t(1) << move.slot_bits < lwi_min(limit, count * SLOTS_PER_CLAIM)) {
        move.slot_bits++;
    }
    move.items = int64_t(1) << move.slot_bits;
    const int64_t batch =
        limit <= move.items ? int64_t(POSITION_MASK) : move.items / SLOTS_PER_CLAIM;
    const size_t table_bytes = size_t(move.items) * sizeof(claim);
    void *table = NULL;
    LWI_TRY(lwi_gpu_scratch(context, table_bytes, &table));
    move.slots = static_cast<claim *>(table);
    for (; move.batch_begin < count; move.batch_begin += batch) {
        move.batch_count = int(lwi_min(batch, count - move.batch_begin));
        const int64_t blocks = lwi_divide_up(move.batch_count, THREADS * CLAIMS_PER_THREAD);
        LWI_TRY_CUDA(cudaMemsetAsync(table, 0, table_bytes, context->gpu->stream));
        LWI_TRY((lwi_launch<claim_kernel, THREADS>(context, blocks, move)));
        LWI_TRY(move_items<CLAIMED>(context, move));
    }
    return LW_OK;
}

move_arguments arguments_for(const lw_context *context, const void *job) {
    move_arguments move = {};
    move.job = *static_cast<const lwi_indexed_job *>(job);
    move.problem = context->gpu->problem;
    move.items = move.job.count;
    return move;
}

} // namespace

lw_status lwi_gather_cuda(lw_context *context, const void *job) {
    return move_items<GATHER>(context, arguments_for(context, job));
}

lw_status lwi_scatter_cuda(lw_context *context, const void *job) {
    const move_arguments move = arguments_for(context, job);
    if (move.job.unique || move.job.count <= 1) {
        return move_items<SCATTER>(context, move);
    }
    return scatter_highest(context, move);
}
