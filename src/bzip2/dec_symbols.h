/* From a block's bits to the links of its inverse transform, in one pass on the CPU.
 *
 * Whether the next symbol is a rank or a digit of a run cannot be predicted, so both take the same
 * steps: a digit moves rank 0 to the front, and a rank is a run of one. */
#ifndef LWI_BZIP2_DEC_SYMBOLS_H
#define LWI_BZIP2_DEC_SYMBOLS_H

#include "bzip2/dec_block.h"
#include "mtf/vector_list.h"
#include "text/unbwt.h"

enum {
    LOOKUP_BITS = 10,
    CODES_PER_REFILL = 5,
    /* The most that a group's codes take, and what refills read beyond them. */
    GROUP_READ_BYTES = LWI_BZIP2_GROUP * LWI_BZIP2_MAX_CODE_LENGTH / 8 + 24,
    LINKS_AT_ONCE = 16
};

/* What a code does. One that needs a closer look is all zeros. */
typedef struct action {
    uint8_t bits;
    uint8_t rank;
    uint8_t digit; /* 1 for a rank */
    int8_t in_run; /* all ones for a digit */
} action;

typedef struct lookup {
    action actions[1 << LOOKUP_BITS];
} lookup;

LWI_INLINE action action_of(int symbol, int length) {
    return symbol <= LWI_BZIP2_RUN_B ? (action){(uint8_t)length, 0, (uint8_t)(symbol + 1), -1}
                                     : (action){(uint8_t)length, (uint8_t)(symbol - 1), 1, 0};
}

static void fill_lookup(const lwi_code *code, int last_symbol, lookup *table) {
    enum { UNSEEN_BITS = LWI_BZIP2_MAX_CODE_LENGTH - LOOKUP_BITS };
    int at = 0;
    for (int length = 1; length <= LOOKUP_BITS; length++) {
        for (int place = code->firsts[length]; at < code->ends[length] >> UNSEEN_BITS; place++) {
            const int symbol = code->symbols[place];
            const action found = symbol == last_symbol ? (action){0} : action_of(symbol, length);
            for (const int end = at + (1 << (LOOKUP_BITS - length)); at < end; at++) {
                table->actions[at] = found;
            }
        }
    }
    memset(table->actions + at, 0, sizeof *table - (size_t)at * sizeof(action));
}

/* `bits` holds `count` bits from its top, and `next` is the first byte not wholly among them. */
typedef struct bit_buffer {
    uint64_t bits;
    uint64_t count;
    const uint8_t *next;
} bit_buffer;

LWI_INLINE void refill(bit_buffer *from) {
    uint64_t word = 0;
    memcpy(&word, from->next, sizeof word);
    from->bits |= __builtin_bswap64(word) >> from->count;
    from->next += (63 - from->count) >> 3;
    from->count |= 56;
}

LWI_INLINE void drop_bits(bit_buffer *from, uint64_t count) {
    from->bits <<= count;
    from->count -= count;
}

typedef struct link_writer {
    lwi_mtf_list list;
    uint32_t *next_links;
    uint32_t *target;
    uint32_t *end;
    uint32_t place; /* of the next digit in a run */
} link_writer;

LWI_INLINE void store_links(uint32_t *target, uint32_t first) {
    enum { PER_VECTOR = LWI_VECTOR_BYTES / sizeof *target };
    const lwi_u32s links = (lwi_u32s)lwi_lane_numbers(4) * LWI_LINK_STEP + first;
#pragma GCC unroll 4
    for (uint32_t done = 0; done < LINKS_AT_ONCE; done += PER_VECTOR) {
        lwi_store(target + done, (lwi_vector)(links + done * LWI_LINK_STEP));
    }
}

/* Returns false if the block grows too long, which it does before a digit's place can overflow. */
LWI_INLINE bool act(link_writer *to, const action *what) {
    const uint32_t count = (uint32_t)what->digit << (to->place & (uint32_t)what->in_run);
    to->place = (to->place + 1) & (uint32_t)what->in_run;
    uint32_t *next = &to->next_links[lwi_mtf_decode(&to->list, what->rank)];
    const uint32_t first = *next;
    *next = first + count * LWI_LINK_STEP;
    store_links(to->target, first);
    if (__builtin_expect(count > LINKS_AT_ONCE, 0)) {
        if (count > to->end - to->target) {
            return false;
        }
        for (uint32_t done = LINKS_AT_ONCE; done < count; done += LINKS_AT_ONCE) {
            store_links(to->target + done, first + done * LWI_LINK_STEP);
        }
    }
    to->target += count;
    return to->target <= to->end;
}

typedef enum group_end { GROUP_FULL, BLOCK_ENDED, BLOCK_BROKEN } group_end;

LWI_INLINE group_end decode_group(bit_buffer *from, const lookup *table, const lwi_code *code,
                                  int last_symbol, link_writer *to) {
    for (int done = 0; done < LWI_BZIP2_GROUP; done += CODES_PER_REFILL) {
        refill(from);
#pragma GCC unroll 5
        for (int i = 0; i < CODES_PER_REFILL; i++) {
            const action *what = &table->actions[from->bits >> (64 - LOOKUP_BITS)];
            action rare;
            if (__builtin_expect(what->bits != 0, 1)) {
                drop_bits(from, what->bits);
            } else {
                refill(from);
                const int32_t bits = (int32_t)(from->bits >> (64 - LWI_BZIP2_MAX_CODE_LENGTH));
                const bool is_long = bits >= code->ends[LOOKUP_BITS];
                const int length = lwi_code_length(code, bits, is_long ? LOOKUP_BITS + 1 : 1);
                const int symbol = lwi_code_symbol(code, bits, length);
                drop_bits(from, (uint64_t)length);
                if (symbol >= last_symbol) {
                    return symbol == last_symbol ? BLOCK_ENDED : BLOCK_BROKEN;
                }
                refill(from);
                rare = action_of(symbol, length);
                what = &rare;
            }
            if (!act(to, what)) {
                return BLOCK_BROKEN;
            }
        }
    }
    return GROUP_FULL;
}

/* Sets the candidate's verdict, end and length. A block is broken if it has over `longest` links,
 * beyond which the region has room for LINKS_AT_ONCE. */
static void decode_symbols(const lwi_span *input, lwi_block_header *header, lookup *tables,
                           lwi_region *region, int64_t longest, lwi_candidate *candidate) {
    for (int table = 0; table < header->tables; table++) {
        fill_lookup(&header->codes[table], header->last_symbol, &tables[table]);
    }
    link_writer to = {lwi_mtf_open(header->list), region->next, region->links,
                      region->links + longest, 0};
    int64_t position = header->symbols_start;
    group_end end = GROUP_FULL;
    for (int group = 0; end == GROUP_FULL && group < header->groups && position <= candidate->limit;
         group++) {
        const uint8_t *bytes = input->bytes + (position / 8 - input->begin);
        uint8_t padded[GROUP_READ_BYTES];
        if (input->end - position / 8 < GROUP_READ_BYTES) {
            memset(padded, 0, sizeof padded);
            bytes = memcpy(padded, bytes, (size_t)(input->end - position / 8));
        }
        bit_buffer from = {0, 0, bytes};
        refill(&from);
        drop_bits(&from, (uint64_t)position % 8);
        const int table = header->selectors[group];
        end = decode_group(&from, &tables[table], &header->codes[table], header->last_symbol, &to);
        position = (position / 8 + (from.next - bytes)) * 8 - (int64_t)from.count;
    }
    candidate->end = position;
    candidate->length = (int32_t)(to.target - region->links);
    candidate->verdict = position > candidate->limit                             ? LWI_OVERRUN
                         : end == BLOCK_ENDED && header->row < candidate->length ? LWI_SOUND
                                                                                 : LWI_BROKEN;
}

#endif
