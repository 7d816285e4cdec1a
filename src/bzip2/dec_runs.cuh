/* Undoing both of bzip2's run-length codes on a GPU: the zeros among the symbols, and the runs of
 * four bytes and a count in the text. Each is measured, and then written, a chunk to a warp. */
#ifndef LWI_BZIP2_DEC_RUNS_CUH
#define LWI_BZIP2_DEC_RUNS_CUH

#include "bzip2/dec_symbols.cuh"
#include "cuda/flags.cuh"
#include "cuda/warp_scan.cuh"

enum {
    CHUNK = LWI_WARP * LWI_WARP,
    CHUNK_WARPS = 8,
    CHUNK_THREADS = CHUNK_WARPS * LWI_WARP,
    CHUNKS = 880, /* to a block, of symbols or of text */
    ROWS_IN_FLIGHT = 4,
    LONGEST_OWN_RUN = 4,
    TOO_HIGH_PLACE = 20,
    NOTE_THREADS = 1024
};
static_assert(CHUNKS * CHUNK >= LWI_BZIP2_MAX_SELECTORS * LWI_BZIP2_GROUP);
static_assert(CHUNKS % CHUNK_WARPS == 0 && CHUNKS * CHUNK <= LWI_TEXT_NOTES);
static_assert(1 << TOO_HIGH_PLACE > LWI_BZIP2_MAX_BLOCK);

struct chunk_place {
    int block;
    int number;
    int first;
};

LWI_DEVICE chunk_place this_chunk() {
    const int chunk = int(blockIdx.x) * CHUNK_WARPS + lwi_warp();
    return {chunk / CHUNKS, chunk % CHUNKS, chunk % CHUNKS * CHUNK};
}

/* Writes each lane's byte `count` times, in the lanes' order, and moves the target on. */
LWI_DEVICE void write_runs(uint8_t *&target, unsigned byte, int count) {
    const int end = lwi_warp_scan<LW_SUM>(count);
#pragma unroll
    for (int i = 0; i < LONGEST_OWN_RUN; i++) {
        if (i < count) {
            target[end - 1 - i] = uint8_t(byte);
        }
    }
    for (unsigned lanes = __ballot_sync(LWI_ALL_LANES, count > LONGEST_OWN_RUN); lanes != 0;
         lanes &= lanes - 1) {
        const int lane = __ffs(lanes) - 1;
        const unsigned run = __shfl_sync(LWI_ALL_LANES, unsigned(count) << 8 | byte, lane);
        uint8_t *begin = target + __shfl_sync(LWI_ALL_LANES, end - count, lane);
        for (int i = lwi_lane(); i < int(run >> 8) - LONGEST_OWN_RUN; i += LWI_WARP) {
            begin[i] = uint8_t(run);
        }
    }
    target += __shfl_sync(LWI_ALL_LANES, end, LWI_WARP - 1);
}

LWI_DEVICE int symbols_of(const open_plan &plan, int block) {
    return int(plan.stops[block] >> STOP_NUMBER_SHIFT);
}

/* Calls visit(byte, count) with the whole warp, for each row of a chunk's symbols. A digit's place
 * is the number of digits just before it. */
template <bool WithBytes, typename Visit>
LWI_DEVICE void for_each_symbol(const open_plan &plan, const chunk_place &chunk, Visit visit) {
    const int symbols = symbols_of(plan, chunk.block);
    const uint8_t *digits = plan.digits + int64_t(chunk.block) * SYMBOL_PITCH;
    const uint8_t *bytes = plan.ranks + int64_t(chunk.block) * SYMBOL_PITCH;
    unsigned before = __ballot_sync(
        LWI_ALL_LANES, chunk.first > 0 && digits[chunk.first - LWI_WARP + lwi_lane()] != 0);
    for (int first = chunk.first; first < min(symbols, chunk.first + CHUNK);
         first += ROWS_IN_FLIGHT * LWI_WARP) {
        unsigned digit[ROWS_IN_FLIGHT];
        unsigned byte[ROWS_IN_FLIGHT];
#pragma unroll
        for (int row = 0; row < ROWS_IN_FLIGHT; row++) {
            const int at = min(first + row * LWI_WARP + lwi_lane(), symbols - 1);
            digit[row] = digits[at];
            byte[row] = WithBytes ? bytes[at] : 0;
        }
#pragma unroll
        for (int row = 0; row < ROWS_IN_FLIGHT; row++) {
            const unsigned here = __ballot_sync(LWI_ALL_LANES, digit[row] != 0);
            const int place = __clz(~__funnelshift_r(before, here, lwi_lane()));
            const int count = max(1, int(digit[row]) << min(place, int(TOO_HIGH_PLACE)));
            visit(byte[row], first + row * LWI_WARP + lwi_lane() < symbols ? count : 0);
            before = here;
        }
    }
}

LWI_DEVICE void measure_symbols(const open_plan &plan, lwi_no_shared & /*shared*/) {
    const chunk_place chunk = this_chunk();
    uint32_t length = 0;
    if (chunk.first < symbols_of(plan, chunk.block)) {
        for_each_symbol<false>(plan, chunk, [&](unsigned /*byte*/, int count) { length += count; });
        length = min(__reduce_add_sync(LWI_ALL_LANES, length), LWI_BZIP2_MAX_BLOCK + 1U);
    }
    if (lwi_lane() == 0) {
        plan.chunk_lengths[chunk.block * CHUNKS + chunk.number] = int32_t(length);
    }
}

LWI_DEVICE int length_before(const open_plan &plan, int block, int chunks) {
    int length = 0;
#pragma unroll 8
    for (int chunk = lwi_lane(); chunk < chunks; chunk += LWI_WARP) {
        length += plan.chunk_lengths[block * CHUNKS + chunk];
    }
    return __reduce_add_sync(LWI_ALL_LANES, length);
}

/* Later steps see a block that is not sound as empty. */
LWI_DEVICE void judge_blocks(const open_plan &plan, lwi_no_shared & /*shared*/) {
    const int number = int(blockIdx.x);
    const int length = length_before(plan, number, CHUNKS);
    if (lwi_lane() != 0) {
        return;
    }
    lwi_candidate &block = plan.candidates[number];
    if (block.verdict == LWI_SOUND) {
        const uint64_t stop = plan.stops[number];
        const auto verdict = lwi_verdict(uint8_t(stop >> STOP_VERDICT_SHIFT));
        plan.rows[number] = plan.headers[number].row;
        const bool broken =
            length > LWI_BZIP2_MAX_BLOCK || (verdict == LWI_SOUND && plan.rows[number] >= length);
        block.verdict = broken ? LWI_BROKEN : verdict;
        block.end = bits_of(plan, block).origin + uint32_t(stop);
        block.length = length;
    }
    plan.lengths[number] = block.verdict == LWI_SOUND ? length : 0;
    plan.symbol_counts[number] = block.verdict == LWI_SOUND ? symbols_of(plan, number) : 0;
}

/* The ranks have become bytes. */
LWI_DEVICE void expand_symbols(const open_plan &plan, lwi_no_shared & /*shared*/) {
    const chunk_place chunk = this_chunk();
    if (chunk.first < plan.symbol_counts[chunk.block]) {
        uint8_t *target = plan.last_bytes + int64_t(chunk.block) * LWI_TEXT_PITCH +
                          length_before(plan, chunk.block, chunk.number);
        for_each_symbol<true>(plan, chunk,
                              [&](unsigned byte, int count) { write_runs(target, byte, count); });
    }
}

struct random_plan {
    uint8_t *text;
    const int32_t *length;
    uint16_t gaps[LWI_RANDOM_GAPS];
};

LWI_DEVICE void derandomise(const random_plan &plan, lwi_no_shared & /*shared*/) {
    int first = -LWI_RANDOM_LEAD;
    int period = 0;
    for (unsigned gap = 0; gap < LWI_RANDOM_GAPS; gap++) {
        first += gap <= threadIdx.x ? plan.gaps[gap] : 0;
        period += plan.gaps[gap];
    }
    for (int at = first; at < *plan.length; at += period) {
        plan.text[at] ^= 1;
    }
}

struct text_notes {
    uint32_t counts[CHUNKS][LWI_WARP]; /* a bit for each byte that is a count */
    int32_t offsets[CHUNKS];           /* of each chunk's output */
};
static_assert(LWI_TEXT_NOTES + sizeof(text_notes) <= LWI_TEXT_PITCH);

/* The state before a byte is how many equal bytes have gone by, and at 4 the byte is a count. What
 * some bytes do is a map of the five states, a nibble for each. Maps compose, so they scan. */
constexpr uint32_t SAME_STATES = 0x43210;

LWI_DEVICE uint32_t apply_map(uint32_t map, uint32_t state) {
    return map >> 4 * state & 7;
}

LWI_DEVICE uint32_t compose_maps(uint32_t first, uint32_t then) {
    uint32_t both = 0;
#pragma unroll
    for (uint32_t state = 0; state <= LWI_BZIP2_RUN_START; state++) {
        both |= apply_map(then, apply_map(first, state)) << 4 * state;
    }
    return both;
}

/* Bit i says whether byte i differs from the one before. Going backwards, with a byte for each
 * state, one permutation puts a step before those that follow it. */
LWI_DEVICE uint32_t map_of(uint32_t changes) {
    uint32_t low = 0x03020100;
    uint32_t high = LWI_BZIP2_RUN_START;
#pragma unroll
    for (int i = LWI_WARP - 1; i >= 0; i--) {
        const uint32_t earlier = __byte_perm(low, high, (changes >> i & 1) != 0 ? 0x1111 : 0x4321);
        high = low;
        low = earlier;
    }
    return __byte_perm(low | low >> 4, high & 7, 0x5420);
}

struct note_shared {
    uint32_t maps[LWI_WARP];
    uint32_t sizes[LWI_WARP];
};

/* Returns the state before this thread's bytes, and moves `state` past every thread's. */
LWI_DEVICE uint32_t scan_states(uint32_t map, uint32_t &state, note_shared &shared) {
#pragma unroll
    for (int distance = 1; distance < LWI_WARP; distance *= 2) {
        const uint32_t earlier = __shfl_up_sync(LWI_ALL_LANES, map, distance);
        map = compose_maps(distance <= lwi_lane() ? earlier : SAME_STATES, map);
    }
    if (lwi_lane() == LWI_WARP - 1) {
        shared.maps[lwi_warp()] = map;
    }
    __syncthreads();
    uint32_t own = 0;
#pragma unroll
    for (int warp = 0; warp < NOTE_THREADS / LWI_WARP; warp++) {
        own = warp == lwi_warp() ? state : own;
        state = apply_map(shared.maps[warp], state);
    }
    const uint32_t before = __shfl_up_sync(LWI_ALL_LANES, map, 1);
    return lwi_lane() > 0 ? apply_map(before, own) : own;
}

using thread_bytes = lwi_packet<uint32_t, 4>[2];

LWI_DEVICE uint32_t changes_in(const thread_bytes &bytes, uint32_t byte_before) {
    uint32_t changes = 0;
    uint32_t before = byte_before << 24;
#pragma unroll
    for (int i = 0; i < 8; i++) {
        const uint32_t word = bytes[i / 4].items[i % 4];
        changes |= lwi_nonzero_bytes(word ^ __funnelshift_l(before, word, 8)) << 4 * i;
        before = word;
    }
    return changes;
}

/* A bit for each count, up to just after the 32 bytes. */
LWI_DEVICE uint64_t counts_in(uint32_t changes, uint32_t state) {
    const uint64_t repeats = uint64_t(~changes) << 3 | (0x76400U >> 4 * state & 7);
    uint64_t possible = (repeats & repeats >> 1 & repeats >> 2) & ~uint64_t(state == 0 ? 0xf : 0);
    uint64_t counts = 0;
    while (possible != 0) {
        const uint64_t lowest = possible & (0 - possible);
        counts |= lowest;
        possible &= 0 - (lowest << (LWI_BZIP2_RUN_START + 1));
    }
    return counts;
}

LWI_DEVICE void note_runs(const open_plan &plan, note_shared &shared) {
    const int length = plan.lengths[blockIdx.x];
    uint8_t *text = plan.texts + int64_t(blockIdx.x) * LWI_TEXT_PITCH;
    auto &notes = *reinterpret_cast<text_notes *>(text + LWI_TEXT_NOTES);
    lwi_candidate &block = plan.candidates[blockIdx.x];
    uint32_t state = 0;
    uint32_t size = 0;
    for (int first = 0; first < length; first += NOTE_THREADS * LWI_WARP) {
        const int at = first + int(threadIdx.x) * LWI_WARP;
        const int present = min(max(length - at, 0), int(LWI_WARP));
        const auto *words = reinterpret_cast<const uint32_t *>(text + (present > 0 ? at : 0));
        const thread_bytes bytes = {lwi_load_packet<4>(words), lwi_load_packet<4>(words + 4)};
        const uint32_t changes = changes_in(bytes, at > 0 && present > 0 ? text[at - 1] : 0);
        const uint64_t found = counts_in(changes, scan_states(map_of(changes), state, shared));
        if (present > 0 && at + present == length && (found >> present & 1) != 0) {
            block.verdict = LWI_BROKEN;
        }
        const auto counts = uint32_t(found & ((uint64_t(1) << present) - 1));
        uint32_t own = present - __popc(counts);
#pragma unroll
        for (int i = 0; i < 8; i++) {
            const uint32_t weights = (counts >> 4 * i & 15) * 0x00204081 & 0x01010101;
            own = __dp4a(bytes[i / 4].items[i % 4], weights, own);
        }
        own = __reduce_add_sync(LWI_ALL_LANES, own);
        if (lwi_lane() == 0) {
            shared.sizes[lwi_warp()] = own;
        }
        __syncthreads();
        const uint32_t offset = size + lwi_sum_before(shared.sizes, lwi_warp());
        size += lwi_sum_before(shared.sizes, NOTE_THREADS / LWI_WARP);
        if (present > 0) {
            notes.counts[at / CHUNK][lwi_lane()] = counts;
        }
        if (present > 0 && lwi_lane() == 0) {
            notes.offsets[at / CHUNK] = int32_t(offset);
        }
    }
    if (threadIdx.x == 0) {
        block.size = int32_t(size);
    }
}

struct expand_plan {
    const uint8_t *texts;
    uint8_t *output;
    int64_t *device_offsets;
    int64_t offsets[LWI_MOST_CANDIDATES + 1];
    int32_t lengths[LWI_MOST_CANDIDATES];
    uint8_t chosen[LWI_MOST_CANDIDATES];
};
static_assert(LWI_MOST_CANDIDATES <= UINT8_MAX + 1);

LWI_DEVICE void expand_texts(const expand_plan &plan, lwi_no_shared & /*shared*/) {
    const chunk_place chunk = this_chunk();
    const int length = plan.lengths[chunk.block];
    if (chunk.number == 0 && lwi_lane() < 2) {
        plan.device_offsets[chunk.block + lwi_lane()] = plan.offsets[chunk.block + lwi_lane()];
    }
    if (chunk.first >= length) {
        return;
    }
    const uint8_t *text = plan.texts + int64_t(plan.chosen[chunk.block]) * LWI_TEXT_PITCH;
    const auto &notes = *reinterpret_cast<const text_notes *>(text + LWI_TEXT_NOTES);
    uint8_t *target = plan.output + plan.offsets[chunk.block] + notes.offsets[chunk.number];
    const uint32_t counts = notes.counts[chunk.number][lwi_lane()];
    for (int first = 0; first < LWI_WARP; first += ROWS_IN_FLIGHT) {
        unsigned byte[ROWS_IN_FLIGHT];
        int count[ROWS_IN_FLIGHT];
#pragma unroll
        for (int row = 0; row < ROWS_IN_FLIGHT; row++) {
            const int at = chunk.first + (first + row) * LWI_WARP + lwi_lane();
            const int is_count = __shfl_sync(LWI_ALL_LANES, counts, first + row) >> lwi_lane() & 1;
            byte[row] = at < length ? text[at - is_count] : 0;
            count[row] = at >= length ? 0 : is_count != 0 ? text[at] : 1;
        }
#pragma unroll
        for (int row = 0; row < ROWS_IN_FLIGHT; row++) {
            write_runs(target, byte[row], count[row]);
        }
    }
}

#endif
