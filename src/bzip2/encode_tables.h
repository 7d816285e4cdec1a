/* The steps from which a block's Huffman tables are chosen. For a team; see encode_plan.h. */
#ifndef LWI_BZIP2_ENCODE_TABLES_H
#define LWI_BZIP2_ENCODE_TABLES_H

#include "bzip2/encode_plan.h"
#include "bzip2/encode_ties.h"

enum {
    WEIGHT_SCALE = 8, /* the weight of one occurrence */
    LEAST_WEIGHT = 4, /* when levelling */
    FLOOR_SHIFT = 17, /* no weight is a smaller share of all than this power of two */
    COST_BITS = 10,   /* hold a group's cost in one table */
    NO_TABLE = (1 << SELECTOR_BITS) - 1
};

typedef struct table_work {
    uint64_t
        costs[TABLE_PITCH]; /* a symbol's lengths in all the tables; an absent one never wins */
    uint32_t counts[LWI_BZIP2_MAX_TABLES][TABLE_PITCH];
    uint32_t groups[LWI_BZIP2_MAX_TABLES]; /* that are in each table's counts */
    uint32_t keys[LWI_BZIP2_MAX_TABLES][TABLE_PITCH];
    lwi_huffman_work huffman[LWI_BZIP2_MAX_TABLES];
    int16_t last_use[LWI_BZIP2_MAX_TABLES][TEAM_SIZE];
    uint8_t best_lengths[LWI_BZIP2_MAX_TABLES][TABLE_PITCH];
    team_space space;
} table_work;

TEAM_FUNCTION void count_group(uint32_t *counts, const symbol_group *group, uint32_t change) {
    TEAM_UNROLL
    for (int i = 0; i < LWI_BZIP2_GROUP; i++) {
        team_add(&counts[group_symbol(group, i)], change);
    }
}

TEAM_FUNCTION void move_group(table_work *work, const symbol_group *group, uint32_t from,
                              uint32_t to) {
    count_group(work->counts[to], group, 1);
    team_add(&work->groups[to], 1);
    if (from != NO_TABLE) {
        count_group(work->counts[from], group, UINT32_MAX);
        team_add(&work->groups[from], UINT32_MAX);
    }
}

TEAM_FUNCTION uint64_t group_costs(const table_work *work, const symbol_group *group) {
    uint64_t costs = 0;
    TEAM_UNROLL
    for (int i = 0; i < LWI_BZIP2_GROUP; i++) {
        costs += work->costs[group_symbol(group, i)];
    }
    return costs;
}

TEAM_FUNCTION uint32_t cost_in(uint64_t costs, int table) {
    return (uint32_t)(costs >> COST_BITS * table) % (1U << COST_BITS);
}

/* Makes every group nobody's. */
TEAM_FUNCTION void forget_groups(block_plan *plan, table_work *work) {
    team_sync();
    for (int group = team_member(); group < plan->groups; group += TEAM_SIZE) {
        plan->selectors[group] = NO_TABLE;
    }
    for (int symbol = team_member(); symbol < TABLE_PITCH; symbol += TEAM_SIZE) {
        for (int table = 0; table < LWI_BZIP2_MAX_TABLES; table++) {
            work->counts[table][symbol] = 0;
        }
    }
    for (int table = team_member(); table < LWI_BZIP2_MAX_TABLES; table += TEAM_SIZE) {
        work->groups[table] = 0;
    }
    team_sync();
}

/* Gives each group its cheapest table, and returns the bits of this member's symbols. Without
 * `recount` the counts are of no use afterwards. */
TEAM_STEP uint32_t assign_groups(block_plan *plan, table_work *work, const uint16_t *symbols,
                                 bool recount) {
    const int tables = plan->tables;
    for (int symbol = team_member(); symbol < TABLE_PITCH; symbol += TEAM_SIZE) {
        uint64_t costs = 0;
        for (int table = 0; table < LWI_BZIP2_MAX_TABLES; table++) {
            const int length =
                table < tables ? plan->lengths[table][symbol] : (int)LWI_BZIP2_MAX_CODE_LENGTH;
            costs |= (uint64_t)length << COST_BITS * table;
        }
        work->costs[symbol] = costs;
    }
    team_sync();
    uint32_t bits = 0;
    const int end = share_start(plan, team_member() + 1);
    for (int index = share_start(plan, team_member()); index < end; index++) {
        const symbol_group group = load_group(symbols, index);
        const uint64_t costs = group_costs(work, &group);
        uint32_t best = UINT32_MAX;
        for (int table = 0; table < LWI_BZIP2_MAX_TABLES; table++) {
            const uint32_t offer = cost_in(costs, table) << SELECTOR_BITS | (uint32_t)table;
            best = offer < best ? offer : best;
        }
        bits += best >> SELECTOR_BITS;
        const uint32_t chosen = best & NO_TABLE;
        const uint32_t former = plan->selectors[index] & NO_TABLE;
        plan->selectors[index] = (uint8_t)chosen;
        if (recount && chosen != former) {
            move_group(work, &group, former, chosen);
        }
    }
    team_sync();
    return bits;
}

/* The end of the longest stretch from `first` whose running count keeps within `tolerance` of a
 * straight line. The line's least and greatest slopes are fractions. */
TEAM_FUNCTION int level_stretch(const uint32_t *counts, int first, int alphabet, int tolerance,
                                int *total) {
    int low = (int)counts[first] - tolerance;
    int high = (int)counts[first] + tolerance;
    int low_over = 1;
    int high_over = 1;
    int length = 1;
    for (*total = (int)counts[first]; first + length < alphabet; length++) {
        const int sum = *total + (int)counts[first + length];
        const int over = length + 1;
        if ((sum - tolerance) * low_over > low * over) {
            low = sum - tolerance;
            low_over = over;
        }
        if ((sum + tolerance) * high_over < high * over) {
            high = sum + tolerance;
            high_over = over;
        }
        if (low * high_over > high * low_over) {
            break;
        }
        *total = sum;
    }
    return first + length;
}

/* A floor on the weights keeps nearly every code within the limit. */
TEAM_FUNCTION uint32_t weight_key(const table_work *work, int table, int symbol, uint32_t weight,
                                  uint32_t least) {
    const uint32_t floor = work->groups[table] * LWI_BZIP2_GROUP * WEIGHT_SCALE >> FLOOR_SHIFT;
    return (uint32_t)lwi_huffman_key((uint64_t)lwi_max(weight, lwi_max(least, floor)), symbol);
}

/* A table is written as steps between lengths, at two bits each. So neighbours whose counts differ
 * little get one weight. */
TEAM_FUNCTION void level_weights(table_work *work, int table, int alphabet, int tolerance) {
    for (int symbol = 0; symbol < alphabet;) {
        int total = 0;
        const int end = level_stretch(work->counts[table], symbol, alphabet, tolerance, &total);
        const uint32_t weight = (uint32_t)(total * WEIGHT_SCALE / (end - symbol));
        for (uint32_t key = weight_key(work, table, symbol, weight, LEAST_WEIGHT); symbol < end;) {
            work->keys[table][symbol++] = key++;
        }
    }
}

TEAM_FUNCTION void weigh_symbols(const block_plan *plan, table_work *work, int tolerance) {
    if (tolerance > 0) {
        for (int table = team_first_chore(); table < plan->tables; table += TEAM_CHORES) {
            level_weights(work, table, plan->alphabet, tolerance);
        }
        return;
    }
    for (int table = 0; table < plan->tables; table++) {
        for (int symbol = team_member(); symbol < plan->alphabet; symbol += TEAM_SIZE) {
            const uint32_t weight = work->counts[table][symbol] * WEIGHT_SCALE;
            work->keys[table][symbol] = weight_key(work, table, symbol, weight, WEIGHT_SCALE);
        }
    }
}

TEAM_FUNCTION int count_below(const uint32_t *keys, int count, uint32_t key) {
    int below = 0;
    for (int i = 0; i < count; i++) {
        below += keys[i] < key;
    }
    return below;
}

/* A tolerance of 0 fits the counts as they are. */
TEAM_STEP void fit_tables(block_plan *plan, table_work *work, int tolerance) {
    const int alphabet = plan->alphabet;
    weigh_symbols(plan, work, tolerance);
    team_sync();
    for (int i = team_member(); i < plan->tables * alphabet; i += TEAM_SIZE) {
        const uint32_t *keys = work->keys[i / alphabet];
        const uint32_t key = keys[i % alphabet];
        work->huffman[i / alphabet].keys[count_below(keys, alphabet, key)] = key;
    }
    team_sync();
    for (int table = team_first_chore(); table < plan->tables; table += TEAM_CHORES) {
        lwi_huffman_work *huffman = &work->huffman[table];
        uint8_t *lengths = plan->lengths[table];
        if (tolerance > 0 || alphabet > HEAP_ALPHABET ||
            !lengths_by_heap(huffman, work->keys[table], alphabet, lengths)) {
            lwi_huffman_sorted_lengths(huffman, alphabet, LWI_BZIP2_MAX_CODE_LENGTH, lengths);
        }
    }
    team_sync();
}

/* A selector's rank is the number of tables used since its own last was. Returns the bits of this
 * member's selectors. */
TEAM_FUNCTION uint32_t rank_selectors(block_plan *plan, table_work *work) {
    const int member = team_member();
    const int begin = share_start(plan, member);
    const int end = share_start(plan, member + 1);
    for (int table = 0; table < LWI_BZIP2_MAX_TABLES; table++) {
        work->last_use[table][member] = INT16_MIN;
    }
    for (int group = begin; group < end; group++) {
        work->last_use[plan->selectors[group]][member] = (int16_t)group;
    }
    team_sync();
    for (int table = team_first_chore(); table < LWI_BZIP2_MAX_TABLES; table += TEAM_CHORES) {
        int16_t latest = (int16_t)(-1 - table);
        for (int other = 0; other < TEAM_SIZE; other++) {
            const int16_t own = work->last_use[table][other];
            work->last_use[table][other] = latest;
            latest = own > latest ? own : latest;
        }
    }
    team_sync();
    uint32_t bits = 0;
    for (int group = begin; group < end; group++) {
        int16_t *own = &work->last_use[plan->selectors[group]][member];
        uint32_t rank = 0;
        for (int table = 0; table < LWI_BZIP2_MAX_TABLES; table++) {
            rank += work->last_use[table][member] > *own;
        }
        *own = (int16_t)group;
        plan->selectors[group] |= (uint8_t)(rank << SELECTOR_BITS);
        bits += rank + 1;
    }
    return bits;
}

/* The complete code that is cheapest to write. */
TEAM_FUNCTION void fill_spare_table(uint8_t *lengths, int alphabet) {
    const int longest = highest_bit((uint32_t)alphabet - 1) + 1;
    for (int symbol = 0; symbol < alphabet; symbol++) {
        lengths[symbol] = (uint8_t)(longest - (symbol < (1 << longest) - alphabet));
    }
}

/* Completes the plan from its lengths. */
TEAM_STEP void settle_plan(block_plan *plan, table_work *work, const uint16_t *symbols,
                           bool recount) {
    const uint32_t symbol_bits = assign_groups(plan, work, symbols, recount);
    const uint32_t selector_bits = rank_selectors(plan, work);
    for (int table = team_first_chore(); table < tables_written(plan); table += TEAM_CHORES) {
        uint8_t *lengths = plan->lengths[table];
        if (table >= plan->tables) {
            fill_spare_table(lengths, plan->alphabet);
        }
        int bits = LWI_BZIP2_FIRST_LENGTH_BITS + plan->alphabet;
        for (int symbol = 1; symbol < plan->alphabet; symbol++) {
            const int step = lengths[symbol] - lengths[symbol - 1];
            bits += 2 * (step < 0 ? -step : step);
        }
        plan->table_bits[table] = (uint32_t)bits;
    }
    plan->symbol_starts[team_member()] = team_scan(&work->space, symbol_bits, &plan->symbol_bits);
    plan->selector_starts[team_member()] =
        team_scan(&work->space, selector_bits, &plan->selector_bits);
}

#endif
