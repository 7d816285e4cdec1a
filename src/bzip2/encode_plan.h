/* A block's symbols, and how they are to be coded.
 *
 * encode_search.h makes the plan and encode_pack.h follows it. Both are written for a team, whose
 * members all call each function, so that the devices share them and write the same bits. A team is
 * one CPU thread (encode_team.h) or one block of GPU threads (encode_team.cuh). */
#ifndef LWI_BZIP2_ENCODE_PLAN_H
#define LWI_BZIP2_ENCODE_PLAN_H

#include "bzip2/format.h"

enum {
    NO_SYMBOL = LWI_BZIP2_MAX_ALPHABET, /* fills the last group; it has no bits */
    TABLE_PITCH = NO_SYMBOL + 2,
    MAP_ROWS = 256 / LWI_BZIP2_MAP_BITS,
    SELECTOR_BITS = 4
};

typedef struct block_plan {
    uint16_t used[MAP_ROWS]; /* the map of the bytes in use */
    int alphabet;
    int groups;
    int tables; /* a lone one is written with a second, to satisfy the format */
    uint32_t selector_bits;
    uint32_t symbol_bits;
    uint32_t table_bits[LWI_BZIP2_MAX_TABLES];
    uint8_t lengths[LWI_BZIP2_MAX_TABLES][TABLE_PITCH];
    /* Where each member's share of the selectors and of the symbols begins, in bits. */
    uint32_t selector_starts[TEAM_SIZE];
    uint32_t symbol_starts[TEAM_SIZE];
    /* The table, and above it its rank in the list of tables moved to front. */
    uint8_t selectors[LWI_BZIP2_MAX_SELECTORS];
} block_plan;

TEAM_FUNCTION uint16_t map_bit(int byte) {
    return (uint16_t)(1U << (LWI_BZIP2_MAP_BITS - 1 - byte % LWI_BZIP2_MAP_BITS));
}

/* Member m has the groups from share_start(plan, m) up to share_start(plan, m + 1). */
TEAM_FUNCTION int share_start(const block_plan *plan, int member) {
    return plan->groups * member / TEAM_SIZE;
}

TEAM_FUNCTION int tables_written(const block_plan *plan) {
    return (int)lwi_max(plan->tables, LWI_BZIP2_MIN_TABLES);
}

/* Everything before the selectors. */
TEAM_FUNCTION uint32_t header_bits(const block_plan *plan) {
    uint32_t bits = LWI_BZIP2_MARK_BITS + LWI_BZIP2_CRC_BITS + 1 + LWI_BZIP2_ROW_BITS + MAP_ROWS +
                    LWI_BZIP2_TABLE_COUNT_BITS + LWI_BZIP2_SELECTOR_COUNT_BITS;
    for (int row = 0; row < MAP_ROWS; row++) {
        bits += plan->used[row] != 0 ? LWI_BZIP2_MAP_BITS : 0;
    }
    return bits;
}

/* Where a table begins. The symbols follow the last. */
TEAM_FUNCTION uint32_t table_start(const block_plan *plan, int table) {
    uint32_t bits = header_bits(plan) + plan->selector_bits;
    for (int earlier = 0; earlier < table; earlier++) {
        bits += plan->table_bits[earlier];
    }
    return bits;
}

TEAM_FUNCTION uint32_t block_bits(const block_plan *plan) {
    return table_start(plan, tables_written(plan)) + plan->symbol_bits;
}

/* A run of zeros has this many digits, which are the low bits of its length plus one. */
TEAM_FUNCTION int run_digits(uint32_t length) {
    return highest_bit(length + 1);
}

#endif
