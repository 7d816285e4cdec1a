/* A warp takes a chunk. Going forwards, a chunk's summary is the time at which it last saw each
 * symbol; summaries compose by maximum, and sorting by time gives a list. The inverse decodes each
 * chunk from the list 0, 1, ..., 255; the list that this leaves is the summary, summaries compose
 * as permutations, and the chunk's true first list then renames its output. */
#include "mtf/mtf.h"
#include "mtf/warp_list.cuh"
#include "mtf/warp_ranking.cuh"

namespace {

constexpr int SYMBOLS = LWI_MTF_SYMBOLS;
constexpr int CHUNK_WARPS = 4;
constexpr int COMPOSE_WARPS = 32;
constexpr int SHORTEST_CHUNK = 1024;
constexpr int CHUNKS_PER_MULTIPROCESSOR = 32; /* of one sequence; more make composing slow */
constexpr int MOST_WAVES = 4;                 /* of a batch; more even out the chunks' costs */
constexpr int ROWS_IN_FLIGHT = 4;

/* A summary is this many rows of one 64-bit word a lane. */
template <bool Inverse>
constexpr int SUMMARY_ROWS = Inverse ? 1 : SYMBOLS / LWI_WARP;

struct chunk_plan {
    lwi_mtf_batch batch;
    int64_t chunks; /* in each sequence */
    uint64_t *summaries;
};

struct chunk {
    int64_t number; /* among all sequences' */
    int64_t first;  /* in its sequence */
    int count;
    const uint8_t *input;
    uint8_t *output;
};

struct chunk_shared {
    uint64_t times[CHUNK_WARPS][SYMBOLS];
    lwi_mtf_history histories[CHUNK_WARPS];
};

struct summary_shared {
    uint32_t times[CHUNK_WARPS][SYMBOLS];
};

struct compose_shared {
    uint64_t totals[COMPOSE_WARPS][LWI_WARP];
    lwi_mtf_places lists[COMPOSE_WARPS];
};

/* False if the batch has no chunk for this warp. A chunk may be empty. */
LWI_DEVICE bool find_chunk(const chunk_plan &plan, chunk &found) {
    const lwi_mtf_batch &batch = plan.batch;
    found.number = int64_t(blockIdx.x) * CHUNK_WARPS + lwi_warp();
    const int64_t sequence = found.number / plan.chunks;
    if (sequence >= batch.sequences) {
        return false;
    }
    const int64_t start = batch.starts != nullptr ? batch.starts[sequence] : sequence * batch.pitch;
    const int64_t length = batch.lengths != nullptr  ? batch.lengths[sequence]
                           : batch.starts != nullptr ? batch.starts[sequence + 1] - start
                                                     : batch.longest;
    const int64_t chunk_length = lwi_round_up(lwi_divide_up(length, plan.chunks), LWI_WARP);
    found.first = lwi_min(length, found.number % plan.chunks * chunk_length);
    found.count = int(lwi_min(chunk_length, length - found.first));
    found.input = batch.input + start + found.first;
    found.output = batch.output + start + found.first;
    return true;
}

/* Calls visit(position, byte) with the whole warp. Past `count`, the bytes are 0. */
template <typename Visit>
LWI_DEVICE void for_each_row(const uint8_t *bytes, int count, Visit visit) {
    for (int first = 0; first < count; first += ROWS_IN_FLIGHT * LWI_WARP) {
        uint32_t rows = 0;
#pragma unroll
        for (int row = 0; row < ROWS_IN_FLIGHT; row++) {
            const int position = first + row * LWI_WARP + lwi_lane();
            rows |= position < count ? uint32_t(bytes[position]) << 8 * row : 0;
        }
        for (int row = 0; row < ROWS_IN_FLIGHT; row++) {
            visit(first + row * LWI_WARP + lwi_lane(), rows >> 8 * row & 0xff);
        }
    }
}

template <typename Step>
LWI_DEVICE void transform(const chunk &mine, Step step) {
    for_each_row(mine.input, mine.count, [&](int position, unsigned byte) {
        const unsigned result = step(byte);
        if (position < mine.count) {
            mine.output[position] = uint8_t(result);
        }
    });
}

/* Time 0 is never, 1 to 256 are the first list from back to front, and positions follow. */
LWI_DEVICE void note_times(const chunk_plan &plan, summary_shared &shared) {
    chunk mine;
    if (!find_chunk(plan, mine)) {
        return;
    }
    uint32_t *times = shared.times[lwi_warp()];
    for (int symbol = lwi_lane(); symbol < SYMBOLS; symbol += LWI_WARP) {
        times[symbol] = 0;
    }
    __syncwarp();
    for_each_row(mine.input, mine.count, [&](int position, unsigned byte) {
        const unsigned next = __shfl_down_sync(LWI_ALL_LANES, byte, 1);
        const bool repeats = lwi_lane() < LWI_WARP - 1 && next == byte && position + 1 < mine.count;
        if (position < mine.count && !repeats) {
            atomicMax(&times[byte], uint32_t(position + 1));
        }
    });
    __syncwarp();
    for (int symbol = lwi_lane(); symbol < SYMBOLS; symbol += LWI_WARP) {
        plan.summaries[mine.number * SYMBOLS + symbol] =
            times[symbol] > 0 ? SYMBOLS + mine.first + times[symbol] : 0;
    }
}

LWI_DEVICE void encode_chunks(const chunk_plan &plan, chunk_shared &shared) {
    chunk mine;
    if (!find_chunk(plan, mine) || mine.count == 0) {
        return;
    }
    constexpr int rows = SUMMARY_ROWS<false>;
    uint64_t *times = shared.times[lwi_warp()];
    uint64_t own[rows];
    int ranks[rows] = {};
    for (int row = 0; row < rows; row++) {
        const int symbol = row * LWI_WARP + lwi_lane();
        own[row] = times[symbol] = plan.summaries[mine.number * SYMBOLS + symbol];
    }
    __syncwarp();
    for (int symbol = 0; symbol < SYMBOLS; symbol++) {
        for (int row = 0; row < rows; row++) {
            ranks[row] += int(times[symbol] > own[row]);
        }
    }
    lwi_mtf_ranker ranker = {&shared.histories[lwi_warp()], 0, SYMBOLS};
    lwi_mtf_restart(ranker, ranks);
    transform(mine, [&](unsigned byte) { return lwi_mtf_rank_row(ranker, byte); });
}

LWI_DEVICE void decode_chunks(const chunk_plan &plan, lwi_mtf_warp_list (&lists)[CHUNK_WARPS]) {
    chunk mine;
    if (find_chunk(plan, mine)) {
        lwi_mtf_warp_list &list = lists[lwi_warp()];
        lwi_mtf_start(list);
        transform(mine, [&](unsigned rank) { return lwi_mtf_decode_row(list, rank); });
        plan.summaries[mine.number * LWI_WARP + lwi_lane()] = list.symbols.words[lwi_lane()];
    }
}

LWI_DEVICE void rename_chunks(const chunk_plan &plan, lwi_mtf_places (&lists)[CHUNK_WARPS]) {
    chunk mine;
    if (!find_chunk(plan, mine)) {
        return;
    }
    lwi_mtf_places &names = lists[lwi_warp()];
    names.words[lwi_lane()] = plan.summaries[mine.number * LWI_WARP + lwi_lane()];
    __syncwarp();
    for_each_row(mine.output, mine.count, [&](int position, unsigned byte) {
        if (position < mine.count) {
            mine.output[position] = names.bytes[byte];
        }
    });
}

template <bool Inverse>
LWI_DEVICE uint64_t followed_by(uint64_t earlier, uint64_t later, lwi_mtf_places &room) {
    if constexpr (Inverse) {
        __syncwarp();
        room.words[lwi_lane()] = earlier;
        __syncwarp();
        uint64_t both = 0;
        for (int shift = 0; shift < 64; shift += 8) {
            both |= uint64_t(room.bytes[later >> shift & 0xff]) << shift;
        }
        return both;
    }
    return earlier > later ? earlier : later;
}

/* This lane's word, in one row of the summary that stands for a sequence's first list. */
template <bool Inverse>
LWI_DEVICE uint64_t first_summary(const uint8_t *lists, int64_t sequence, int row) {
    const int symbol = row * LWI_WARP + lwi_lane();
    if (lists == nullptr) {
        return Inverse ? lwi_mtf_identity() : SYMBOLS - symbol;
    }
    const uint8_t *list = lists + sequence * SYMBOLS;
    uint64_t word = 0;
    for (int rank = (Inverse ? 8 : SYMBOLS) - 1; rank >= 0; rank--) {
        if constexpr (Inverse) {
            word = word << 8 | list[8 * lwi_lane() + rank];
        } else {
            word = list[rank] == symbol ? SYMBOLS - rank : word;
        }
    }
    return word;
}

/* A block replaces one row of a sequence's summaries with the composition of all before each. */
template <bool Inverse>
LWI_DEVICE void compose(const chunk_plan &plan, compose_shared &shared) {
    constexpr int rows = SUMMARY_ROWS<Inverse>;
    constexpr int pitch = rows * LWI_WARP;
    const int64_t sequence = blockIdx.x / rows;
    const int row = int(blockIdx.x % rows);
    uint64_t *words = plan.summaries + sequence * plan.chunks * pitch + row * LWI_WARP + lwi_lane();
    const int share = int(lwi_divide_up(plan.chunks, COMPOSE_WARPS));
    const int begin = lwi_warp() * share;
    const int end = int(lwi_min(plan.chunks, begin + share));
    lwi_mtf_places &room = shared.lists[lwi_warp()];

    uint64_t state = Inverse ? lwi_mtf_identity() : 0;
#pragma unroll 4
    for (int index = begin; index < end; index++) {
        state = followed_by<Inverse>(state, words[index * pitch], room);
    }
    shared.totals[lwi_warp()][lwi_lane()] = state;
    __syncthreads();
    if (begin >= end) {
        return;
    }
    state = first_summary<Inverse>(plan.batch.lists, sequence, row);
    for (int warp = 0; warp < lwi_warp(); warp++) {
        state = followed_by<Inverse>(state, shared.totals[warp][lwi_lane()], room);
    }
    uint64_t summary = words[begin * pitch];
    for (int index = begin; index < end; index++) {
        const uint64_t next = words[min(index + 1, end - 1) * pitch];
        words[index * pitch] = state;
        state = followed_by<Inverse>(state, summary, room);
        summary = next;
    }
}

template <bool Inverse, auto Summarise, auto Finish>
lw_status launch_steps(lw_context *context, chunk_plan plan) {
    constexpr int rows = SUMMARY_ROWS<Inverse>;
    const int64_t chunks = plan.batch.sequences * plan.chunks;
    void *memory = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, chunks * rows * LWI_WARP * sizeof(uint64_t), &memory));
    plan.summaries = static_cast<uint64_t *>(memory);
    const int64_t blocks = lwi_divide_up(chunks, CHUNK_WARPS);
    LWI_TRY((lwi_launch<Summarise, CHUNK_WARPS * LWI_WARP>(context, blocks, plan)));
    LWI_TRY((lwi_launch<compose<Inverse>, COMPOSE_WARPS * LWI_WARP>(
        context, plan.batch.sequences * rows, plan)));
    return lwi_launch<Finish, CHUNK_WARPS * LWI_WARP>(context, blocks, plan);
}

} // namespace

lw_status lwi_mtf_batch_cuda(lw_context *context, const lwi_mtf_batch *batch) {
    if (batch->sequences == 0 || batch->longest == 0) {
        return LW_OK;
    }
    const int64_t wave = int64_t(context->gpu->multiprocessors) * CHUNKS_PER_MULTIPROCESSOR;
    const int64_t wanted = lwi_min(wave, lwi_divide_up(MOST_WAVES * wave, batch->sequences));
    const int64_t fewest = lwi_divide_up(batch->longest, 1 << 30); /* a chunk's count is an int */
    const int64_t most = lwi_divide_up(batch->longest, SHORTEST_CHUNK);
    const chunk_plan plan = {*batch, lwi_max(fewest, lwi_min(wanted, most)), nullptr};
    const int scratch_used = context->gpu->scratch.used;
    const lw_status status = batch->inverse
                                 ? launch_steps<true, decode_chunks, rename_chunks>(context, plan)
                                 : launch_steps<false, note_times, encode_chunks>(context, plan);
    context->gpu->scratch.used = scratch_used;
    return status;
}

lw_status lwi_mtf_cuda(lw_context *context, const void *job_memory) {
    const auto &job = *static_cast<const lwi_mtf_job *>(job_memory);
    lwi_mtf_batch batch = {};
    batch.inverse = job.inverse;
    batch.input = job.input;
    batch.output = job.output;
    batch.sequences = 1;
    batch.longest = job.count;
    return lwi_mtf_batch_cuda(context, &batch);
}
