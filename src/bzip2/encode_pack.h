/* Writes a block's bits as planned. For a team; see encode_plan.h. */
#ifndef LWI_BZIP2_ENCODE_PACK_H
#define LWI_BZIP2_ENCODE_PACK_H

#include "bzip2/encode_plan.h"
#include "huffman/lengths.h"

enum { LENGTH_BITS = 8 };

/* Each symbol's code, above its length. */
typedef struct code_tables {
    uint32_t codes[LWI_BZIP2_MAX_TABLES][TABLE_PITCH];
} code_tables;

TEAM_FUNCTION void pack_header(bit_writer *writer, const block_plan *plan, uint32_t crc,
                               uint32_t row) {
    enum { HALF_MARK = LWI_BZIP2_MARK_BITS / 2 };
    put_bits(writer, (uint32_t)(LWI_BZIP2_BLOCK_MARK >> HALF_MARK), HALF_MARK);
    put_bits(writer, (uint32_t)(LWI_BZIP2_BLOCK_MARK % (1U << HALF_MARK)), HALF_MARK);
    put_bits(writer, crc, LWI_BZIP2_CRC_BITS);
    put_bits(writer, row, 1 + LWI_BZIP2_ROW_BITS);
    for (int i = 0; i < MAP_ROWS; i++) {
        put_bits(writer, plan->used[i] != 0, 1);
    }
    for (int i = 0; i < MAP_ROWS; i++) {
        put_bits(writer, plan->used[i], plan->used[i] != 0 ? LWI_BZIP2_MAP_BITS : 0);
    }
    put_bits(writer, (uint32_t)tables_written(plan), LWI_BZIP2_TABLE_COUNT_BITS);
    put_bits(writer, (uint32_t)plan->groups, LWI_BZIP2_SELECTOR_COUNT_BITS);
}

TEAM_FUNCTION void pack_table(bit_writer *writer, const uint8_t *lengths, int alphabet,
                              uint32_t *codes) {
    enum { LONGER = 2, SHORTER = 3 };
    lwi_huffman_canonical(lengths, alphabet, codes);
    int length = lengths[0];
    put_bits(writer, (uint32_t)length, LWI_BZIP2_FIRST_LENGTH_BITS);
    for (int symbol = 0; symbol < alphabet; symbol++) {
        const int wanted = lengths[symbol];
        for (; length != wanted; length += length < wanted ? 1 : -1) {
            put_bits(writer, length < wanted ? LONGER : SHORTER, 2);
        }
        put_bits(writer, 0, 1);
        codes[symbol] = codes[symbol] << LENGTH_BITS | (uint32_t)length;
    }
    codes[NO_SYMBOL] = 0;
}

/* The writer is a copy, so that it can stay in registers. */
TEAM_FUNCTION void pack_symbols(bit_writer writer, const block_plan *plan,
                                const code_tables *tables, const uint16_t *symbols, int begin,
                                int end) {
    for (int index = begin; index < end; index++) {
        const uint32_t *codes = tables->codes[plan->selectors[index] % (1U << SELECTOR_BITS)];
        const symbol_group group = load_group(symbols, index);
        TEAM_UNROLL
        for (int i = 0; i < LWI_BZIP2_GROUP; i += 2) {
            const uint32_t first = codes[group_symbol(&group, i)];
            const uint32_t second = codes[group_symbol(&group, i + 1)];
            put_two(&writer, first >> LENGTH_BITS, (uint8_t)first, second >> LENGTH_BITS,
                    (uint8_t)second);
        }
    }
    seek_bit(&writer, 0);
}

/* Writes the block at the writer's origin. */
TEAM_FUNCTION void pack_block(bit_writer writer, const block_plan *plan, code_tables *tables,
                              const uint16_t *symbols, uint32_t crc, uint32_t row) {
    const int member = team_member();
    const int begin = share_start(plan, member);
    const int end = share_start(plan, member + 1);
    if (member == TEAM_SIZE - 1) {
        pack_header(&writer, plan, crc, row);
    }
    seek_bit(&writer, header_bits(plan) + plan->selector_starts[member]);
    for (int index = begin; index < end; index++) {
        const int rank = plan->selectors[index] >> SELECTOR_BITS;
        put_bits(&writer, (2U << rank) - 2, rank + 1);
    }
    for (int table = team_first_chore(); table < tables_written(plan); table += TEAM_CHORES) {
        seek_bit(&writer, table_start(plan, table));
        pack_table(&writer, plan->lengths[table], plan->alphabet, tables->codes[table]);
    }
    team_sync();
    seek_bit(&writer, table_start(plan, tables_written(plan)) + plan->symbol_starts[member]);
    pack_symbols(writer, plan, tables, symbols, begin, end);
}

#endif
