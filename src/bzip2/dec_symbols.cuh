/* From blocks' bits to their symbols on a GPU.
 *
 * Only finding where each group starts is serial, because the code changes between groups. For
 * that, a thread at every bit of a window takes the length of the code that would start there, and
 * pointer jumping crosses 50 codes in a few steps. Then the groups are decoded at once. */
#ifndef LWI_BZIP2_DEC_SYMBOLS_CUH
#define LWI_BZIP2_DEC_SYMBOLS_CUH

#include "bzip2/dec_block.h"
#include "cuda/packet.cuh"

enum {
    FIND_THREADS = 512,
    MOST_GROUP_BITS = 1024,
    STAGED_WORDS = 4096,
    INPUT_PADDING = 4 * STAGED_WORDS + 256,
    /* A complete code of 258 symbols has at most 9 bits after its leading ones. */
    MOST_ONES = 12,
    BITS_AFTER_ONES = 9,
    CELLS_PER_ROW = 1 << (BITS_AFTER_ONES - 1),
    LENGTH_CELLS = (MOST_ONES + 2) * CELLS_PER_ROW,
    GROUP_THREADS = 128,
    GROUP_BLOCKS = (LWI_BZIP2_MAX_SELECTORS + GROUP_THREADS - 1) / GROUP_THREADS,
    SYMBOL_PITCH = GROUP_BLOCKS * GROUP_THREADS * LWI_BZIP2_GROUP
};

/* The first symbol that is not part of the text: its number, then the verdict if nothing before it
 * is wrong, then the bit after it. The least of these words is the first. */
enum { STOP_NUMBER_SHIFT = 40, STOP_VERDICT_SHIFT = 32 };

LWI_DEVICE unsigned long long make_stop(int number, lwi_verdict verdict, uint32_t end) {
    return uint64_t(number) << STOP_NUMBER_SHIFT | uint64_t(verdict) << STOP_VERDICT_SHIFT | end;
}

struct open_plan {
    const uint32_t *input;
    int64_t input_start; /* its first bit's position */
    lwi_candidate *candidates;
    const lwi_block_header *headers;
    const uint8_t *lists;
    uint32_t (*group_starts)[LWI_BZIP2_MAX_SELECTORS];
    int32_t *group_counts;
    unsigned long long *stops;
    uint8_t *ranks;  /* by SYMBOL_PITCH; 0 for a digit */
    uint8_t *digits; /* by SYMBOL_PITCH; 0 for a rank */
    int32_t *symbol_counts;
    int32_t *chunk_lengths;
    uint8_t *last_bytes; /* by LWI_TEXT_PITCH */
    int32_t *lengths;
    int64_t *rows;
    uint8_t *texts;
};

/* A block's bits, counted from the word in which its mark starts. */
struct block_bits {
    const uint32_t *words;
    int64_t origin;
    uint32_t limit;
};

LWI_DEVICE block_bits bits_of(const open_plan &plan, const lwi_candidate &block) {
    const int64_t word = (block.start - plan.input_start) / 32;
    const int64_t origin = plan.input_start + word * 32;
    return {plan.input + word, origin, uint32_t(block.limit - origin)};
}

LWI_DEVICE uint32_t load_word(const block_bits &bits, uint32_t word) {
    return __byte_perm(__ldg(bits.words + word), 0, 0x0123);
}

LWI_DEVICE int32_t code_bits(uint32_t bits) {
    return int32_t(bits >> (32 - LWI_BZIP2_MAX_CODE_LENGTH));
}

LWI_DEVICE void load_codes(const lwi_block_header &header, lwi_code *codes) {
    const int words = header.tables * int(sizeof(lwi_code) / sizeof(uint32_t));
    for (int i = int(threadIdx.x); i < words; i += int(blockDim.x)) {
        reinterpret_cast<uint32_t *>(codes)[i] =
            reinterpret_cast<const uint32_t *>(header.codes)[i];
    }
}

/* Where 1, 4 and 16 codes lead from each bit of a window, as offsets in bytes into these arrays.
 * From a bit outside the window, all lead to `outside`. */
template <int Bits>
struct jump_tables {
    static constexpr int places = Bits + LWI_BZIP2_MAX_CODE_LENGTH + 2;
    static constexpr unsigned outside = (places - 1) * sizeof(uint16_t);
    uint16_t over[3][places];
};

struct find_shared {
    jump_tables<FIND_THREADS> narrow;
    jump_tables<MOST_GROUP_BITS> wide;
    uint32_t words[STAGED_WORDS];
    lwi_code codes[LWI_BZIP2_MAX_TABLES];
    uint8_t lengths[LWI_BZIP2_MAX_TABLES][LENGTH_CELLS]; /* 0 where the cell does not tell */
    uint8_t selectors[LWI_BZIP2_MAX_SELECTORS + 1];
};

template <int Bits>
LWI_DEVICE void fence_in(jump_tables<Bits> &jumps) {
    if (Bits + threadIdx.x < jumps.places) {
        for (auto &table : jumps.over) {
            table[Bits + threadIdx.x] = jumps.outside;
        }
    }
}

LWI_DEVICE void prepare_to_find(const lwi_block_header &header, find_shared &shared) {
    load_codes(header, shared.codes);
    for (int group = int(threadIdx.x); group <= header.groups; group += FIND_THREADS) {
        shared.selectors[group] = header.selectors[min(group, header.groups - 1)];
    }
    fence_in(shared.narrow);
    fence_in(shared.wide);
    __syncthreads();
    for (int i = int(threadIdx.x); i < header.tables * LENGTH_CELLS; i += FIND_THREADS) {
        const int table = i / LENGTH_CELLS;
        const int cell = i % LENGTH_CELLS;
        const int ones = min(cell / CELLS_PER_ROW, int(MOST_ONES));
        const uint32_t after = uint32_t(cell - ones * CELLS_PER_ROW) << (32 - BITS_AFTER_ONES);
        const uint32_t bits = ~(~after >> ones);
        const int length = lwi_code_length(&shared.codes[table], code_bits(bits), 1);
        shared.lengths[table][cell] = uint8_t(length <= ones + BITS_AFTER_ONES ? length : 0);
    }
}

LWI_DEVICE unsigned length_at(const find_shared &shared, int table, uint32_t position) {
    const uint32_t *words = shared.words + position / 32;
    const uint32_t bits = __funnelshift_l(words[1], words[0], position);
    const int ones = __clz(~bits | 1U << (31 - MOST_ONES));
    const unsigned length =
        shared.lengths[table][ones * CELLS_PER_ROW + (bits << ones >> (32 - BITS_AFTER_ONES))];
    return length != 0 ? length : lwi_code_length(&shared.codes[table], code_bits(bits), 1);
}

template <int Hops>
LWI_DEVICE unsigned hop(const uint16_t *table, unsigned offset) {
#pragma unroll
    for (int i = 0; i < Hops; i++) {
        offset =
            *reinterpret_cast<const uint16_t *>(reinterpret_cast<const char *>(table) + offset);
    }
    return offset;
}

/* The offset after the group that starts at a staged position, or `outside`. */
template <int Bits>
LWI_DEVICE unsigned cross_group(const find_shared &shared, jump_tables<Bits> &jumps, int table,
                                uint32_t position) {
    static_assert(LWI_BZIP2_GROUP == 2 + 3 * 16);
    constexpr int items = Bits / FIND_THREADS;
    unsigned own[items];
#pragma unroll
    for (int item = 0; item < items; item++) {
        const unsigned bit = item * FIND_THREADS + threadIdx.x;
        own[item] = (bit + length_at(shared, table, position + bit)) * sizeof(uint16_t);
        jumps.over[0][bit] = uint16_t(own[item]);
    }
    __syncthreads();
    const unsigned after_two = hop<2>(jumps.over[0], 0);
#pragma unroll
    for (int level = 1; level < 3; level++) {
#pragma unroll
        for (int item = 0; item < items; item++) {
            own[item] = hop<3>(jumps.over[level - 1], own[item]);
            jumps.over[level][item * FIND_THREADS + threadIdx.x] = uint16_t(own[item]);
        }
        __syncthreads();
    }
    return hop<3>(jumps.over[2], after_two);
}

/* Groups past the block's last symbol are nonsense, which its stop cuts off. */
LWI_DEVICE void find_groups(const open_plan &plan, find_shared &shared) {
    const lwi_candidate &block = plan.candidates[blockIdx.x];
    const lwi_block_header &header = plan.headers[blockIdx.x];
    int group = 0;
    if (block.verdict == LWI_SOUND) {
        prepare_to_find(header, shared);
        const block_bits bits = bits_of(plan, block);
        const int groups = header.groups;
        uint32_t *starts = plan.group_starts[blockIdx.x];
        auto position = uint32_t(header.symbols_start - bits.origin);
        int table = shared.selectors[0];
        while (group < groups && position <= bits.limit) {
            const uint32_t staged = position / 32 * 32;
            for (int word = int(threadIdx.x); word < STAGED_WORDS; word += FIND_THREADS) {
                shared.words[word] = load_word(bits, staged / 32 + word);
            }
            __syncthreads();
            const uint32_t last =
                min(bits.limit, staged + 32 * (STAGED_WORDS - 2) - MOST_GROUP_BITS);
            for (; group < groups && position <= last; group++) {
                const int next_table = shared.selectors[group + 1];
                if (threadIdx.x == 0) {
                    starts[group] = position;
                }
                unsigned offset = cross_group(shared, shared.narrow, table, position - staged);
                if (offset == shared.narrow.outside) {
                    offset = cross_group(shared, shared.wide, table, position - staged);
                }
                position += offset / sizeof(uint16_t);
                table = next_table;
            }
        }
    }
    if (threadIdx.x == 0) {
        plan.group_counts[blockIdx.x] = group;
        plan.stops[blockIdx.x] = make_stop(group * LWI_BZIP2_GROUP, LWI_BROKEN, 0);
    }
}

struct group_shared {
    alignas(LWI_PACKET_BYTES) uint8_t ranks[GROUP_THREADS * LWI_BZIP2_GROUP];
    alignas(LWI_PACKET_BYTES) uint8_t digits[GROUP_THREADS * LWI_BZIP2_GROUP];
    lwi_code codes[LWI_BZIP2_MAX_TABLES];
};

LWI_DEVICE void decode_group(const open_plan &plan, int block, int group, group_shared &shared) {
    const lwi_block_header &header = plan.headers[block];
    const block_bits bits = bits_of(plan, plan.candidates[block]);
    const lwi_code *code = &shared.codes[header.selectors[group]];
    const int last_symbol = header.last_symbol;
    uint32_t position = plan.group_starts[block][group];
    for (int i = 0; i < LWI_BZIP2_GROUP; i++) {
        const int32_t next = code_bits(__funnelshift_l(load_word(bits, position / 32 + 1),
                                                       load_word(bits, position / 32), position));
        const int length = lwi_code_length(code, next, 1);
        const int symbol = lwi_code_symbol(code, next, length);
        position += length;
        if (symbol >= last_symbol || position > bits.limit) {
            const lwi_verdict verdict = position > bits.limit   ? LWI_OVERRUN
                                        : symbol == last_symbol ? LWI_SOUND
                                                                : LWI_BROKEN;
            atomicMin(plan.stops + block,
                      make_stop(group * LWI_BZIP2_GROUP + i, verdict, position));
            return;
        }
        const bool is_digit = symbol <= LWI_BZIP2_RUN_B;
        shared.ranks[threadIdx.x * LWI_BZIP2_GROUP + i] = uint8_t(is_digit ? 0 : symbol - 1);
        shared.digits[threadIdx.x * LWI_BZIP2_GROUP + i] = uint8_t(is_digit ? symbol + 1 : 0);
    }
}

LWI_DEVICE void decode_groups(const open_plan &plan, group_shared &shared) {
    const int block = int(blockIdx.x / GROUP_BLOCKS);
    const int first = int(blockIdx.x % GROUP_BLOCKS) * GROUP_THREADS;
    if (first >= plan.group_counts[block]) {
        return;
    }
    load_codes(plan.headers[block], shared.codes);
    __syncthreads();
    if (first + int(threadIdx.x) < plan.group_counts[block]) {
        decode_group(plan, block, first + int(threadIdx.x), shared);
    }
    __syncthreads();
    const int64_t begin = int64_t(block) * SYMBOL_PITCH + first * LWI_BZIP2_GROUP;
    for (int at = int(threadIdx.x) * LWI_PACKET_BYTES; at < int(sizeof shared.ranks);
         at += GROUP_THREADS * LWI_PACKET_BYTES) {
        lwi_store_packet(plan.ranks + begin + at,
                         lwi_load_packet<LWI_PACKET_BYTES>(shared.ranks + at));
        lwi_store_packet(plan.digits + begin + at,
                         lwi_load_packet<LWI_PACKET_BYTES>(shared.digits + at));
    }
}

#endif
