/* Chooses a block's Huffman tables by Lloyd's iteration: each group takes its cheapest table, and
 * each table is fitted to its groups. In a small block the tables' own size matters, so fewer are
 * tried too. For a team; see encode_plan.h. */
#ifndef LWI_BZIP2_ENCODE_TABLES_H
#define LWI_BZIP2_ENCODE_TABLES_H

#include "bzip2/encode_plan.h"
#include "huffman/lengths.h"

enum {
    ROUNDS = 4,
    SAMPLED_GROUPS = 512, /* suffice to deal the first ranges */
    SMALL_GROUPS = 300,   /* with fewer, every number of tables is tried */
    TINY_GROUPS = 12,     /* with fewer, every tolerance too */
    TOLERANCE = 3,        /* in occurrences; see level_stretch */
    WEIGHT_SCALE = 8,     /* the weight of one occurrence */
    LEAST_WEIGHT = 4,     /* when levelling */
    FLOOR_SHIFT = 17,     /* no weight is a smaller share of all than this power of two */
    COST_BITS = 10,       /* hold a group's cost in one table */
    NO_TABLE = (1 << SELECTOR_BITS) - 1
};

typedef struct table_work {
    uint64_t costs[TABLE_PITCH]; /* a symbol's lengths in all the tables */
    uint32_t counts[LWI_BZIP2_MAX_TABLES][TABLE_PITCH];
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
    team_sync();
}

/* Each table starts as a range of symbols, all of about the same total count, that cost nothing. */
TEAM_FUNCTION void deal_ranges(block_plan *plan, const uint32_t *counts) {
    uint32_t left = 0;
    for (int symbol = 0; symbol < plan->alphabet; symbol++) {
        left += counts[symbol];
    }
    int next = 0;
    for (int parts = plan->tables; parts > 0; parts--) {
        const int first = next;
        uint32_t taken = 0;
        while (taken < left / (uint32_t)parts && next < plan->alphabet) {
            taken += counts[next++];
        }
        /* Every other inner range stops short of its share instead of passing it. */
        if (next > first + 1 && parts > 1 && (plan->tables - parts) % 2 == 1) {
            taken -= counts[--next];
        }
        for (int symbol = first; symbol < next; symbol++) {
            plan->lengths[parts - 1][symbol] = 0;
        }
        left -= taken;
    }
}

TEAM_FUNCTION void start_tables(block_plan *plan, table_work *work, const uint16_t *symbols) {
    forget_groups(plan, work);
    const int stride = (int)lwi_max(1, plan->groups / SAMPLED_GROUPS);
    for (int index = team_member() * stride; index < plan->groups; index += TEAM_SIZE * stride) {
        const symbol_group group = load_group(symbols, index);
        count_group(work->counts[0], &group, 1);
    }
    for (int symbol = team_member(); symbol < TABLE_PITCH; symbol += TEAM_SIZE) {
        for (int table = 0; table < LWI_BZIP2_MAX_TABLES; table++) {
            plan->lengths[table][symbol] = symbol < plan->alphabet;
        }
    }
    team_sync();
    if (team_member() == 0) {
        deal_ranges(plan, work->counts[0]);
    }
    forget_groups(plan, work);
}

/* Gives each group its cheapest table, and returns the bits of this member's symbols. Without
 * `recount` the counts are of no use afterwards. */
TEAM_STEP uint32_t assign_groups(block_plan *plan, table_work *work, const uint16_t *symbols,
                                 bool recount) {
    const int tables = plan->tables;
    for (int symbol = team_member(); symbol < TABLE_PITCH; symbol += TEAM_SIZE) {
        uint64_t costs = 0;
        for (int table = 0; table < tables; table++) {
            costs |= (uint64_t)plan->lengths[table][symbol] << COST_BITS * table;
        }
        work->costs[symbol] = costs;
    }
    team_sync();
    uint32_t bits = 0;
    const int end = share_start(plan, team_member() + 1);
    for (int index = share_start(plan, team_member()); index < end; index++) {
        const symbol_group group = load_group(symbols, index);
        uint64_t costs = 0;
        TEAM_UNROLL
        for (int i = 0; i < LWI_BZIP2_GROUP; i++) {
            costs += work->costs[group_symbol(&group, i)];
        }
        uint32_t best = UINT32_MAX;
        for (int table = 0; table < tables; table++, costs >>= COST_BITS) {
            const uint32_t offer = (uint32_t)costs % (1U << COST_BITS) << SELECTOR_BITS | table;
            best = offer < best ? offer : best;
        }
        bits += best >> SELECTOR_BITS;
        const uint32_t chosen = best & NO_TABLE;
        const uint32_t former = plan->selectors[index] & NO_TABLE;
        plan->selectors[index] = (uint8_t)chosen;
        if (recount && chosen != former) {
            count_group(work->counts[chosen], &group, 1);
            if (former != NO_TABLE) {
                count_group(work->counts[former], &group, UINT32_MAX);
            }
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

/* A table is written as steps between lengths, at two bits each. So neighbours whose counts differ
 * little get one weight. A floor keeps nearly every code within the limit. */
TEAM_FUNCTION void weigh_symbols(const uint32_t *counts, int alphabet, int tolerance,
                                 uint32_t *keys) {
    uint32_t all = 0;
    for (int symbol = 0; symbol < alphabet; symbol++) {
        all += counts[symbol] * WEIGHT_SCALE;
    }
    const uint32_t least =
        (uint32_t)lwi_max(tolerance > 0 ? LEAST_WEIGHT : WEIGHT_SCALE, all >> FLOOR_SHIFT);
    for (int symbol = 0; symbol < alphabet;) {
        int end = symbol + 1;
        uint32_t weight = counts[symbol] * WEIGHT_SCALE;
        if (tolerance > 0) {
            int total = 0;
            end = level_stretch(counts, symbol, alphabet, tolerance, &total);
            weight = (uint32_t)(total * WEIGHT_SCALE / (end - symbol));
        }
        for (; symbol < end; symbol++) {
            keys[symbol] = (uint32_t)lwi_huffman_key(weight > least ? weight : least, symbol);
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

TEAM_STEP void fit_tables(block_plan *plan, table_work *work, int tolerance) {
    const int alphabet = plan->alphabet;
    for (int table = team_first_chore(); table < plan->tables; table += TEAM_CHORES) {
        weigh_symbols(work->counts[table], alphabet, tolerance, work->keys[table]);
    }
    team_sync();
    for (int i = team_member(); i < plan->tables * alphabet; i += TEAM_SIZE) {
        const uint32_t *keys = work->keys[i / alphabet];
        const uint32_t key = keys[i % alphabet];
        work->huffman[i / alphabet].keys[count_below(keys, alphabet, key)] = key;
    }
    team_sync();
    for (int table = team_first_chore(); table < plan->tables; table += TEAM_CHORES) {
        lwi_huffman_sorted_lengths(&work->huffman[table], alphabet, LWI_BZIP2_MAX_CODE_LENGTH,
                                   plan->lengths[table]);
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

TEAM_FUNCTION void copy_lengths(uint8_t *target, const uint8_t *source, int tables) {
    for (int i = team_member(); i < tables * TABLE_PITCH; i += TEAM_SIZE) {
        target[i] = source[i];
    }
}

TEAM_FUNCTION void set_tables(block_plan *plan, table_work *work, int tables) {
    team_sync();
    if (team_member() == 0) {
        plan->tables = tables;
    }
    forget_groups(plan, work);
}

/* Drops the table with the fewest symbols. */
TEAM_FUNCTION void drop_table(block_plan *plan, table_work *work) {
    const int last = plan->tables - 1;
    uint32_t least = UINT32_MAX;
    for (int table = 0; table <= last; table++) {
        uint32_t total = 0;
        for (int symbol = 0; symbol < plan->alphabet; symbol++) {
            total += work->counts[table][symbol];
        }
        least = (uint32_t)lwi_min(least, total << SELECTOR_BITS | (uint32_t)table);
    }
    set_tables(plan, work, last);
    copy_lengths(plan->lengths[least & NO_TABLE], plan->lengths[last], 1);
    team_sync();
}

/* The tables that the bzip2 program gives to so many groups. */
TEAM_FUNCTION int most_tables(int groups) {
    return groups <= 4 ? 2 : groups <= 12 ? 3 : groups <= 24 ? 4 : groups <= 48 ? 5 : 6;
}

/* Leaves the best of the lengths that it tries. */
TEAM_FUNCTION void try_smaller_tables(block_plan *plan, table_work *work, const uint16_t *symbols) {
    uint32_t best_bits = UINT32_MAX;
    int best_tables = 0;
    for (int tried = 0;;) {
        settle_plan(plan, work, symbols, true);
        if (block_bits(plan) < best_bits) {
            best_bits = block_bits(plan);
            best_tables = plan->tables;
            copy_lengths((uint8_t *)work->best_lengths, (uint8_t *)plan->lengths, best_tables);
        }
        if (plan->groups < TINY_GROUPS && tried <= TOLERANCE) {
            fit_tables(plan, work, tried++);
        } else if (plan->tables > 1) {
            drop_table(plan, work);
            assign_groups(plan, work, symbols, true);
            fit_tables(plan, work, TOLERANCE);
            tried = 0;
        } else {
            break;
        }
    }
    set_tables(plan, work, best_tables);
    copy_lengths((uint8_t *)plan->lengths, (uint8_t *)work->best_lengths, best_tables);
    team_sync();
}

/* Completes a plan that has its map, its alphabet and its number of groups. */
TEAM_FUNCTION void plan_block(block_plan *plan, table_work *work, const uint16_t *symbols) {
    set_tables(plan, work, most_tables(plan->groups));
    start_tables(plan, work, symbols);
    for (int round = 1; round <= ROUNDS; round++) {
        assign_groups(plan, work, symbols, true);
        fit_tables(plan, work, round == ROUNDS ? TOLERANCE : 0);
    }
    if (plan->groups < SMALL_GROUPS) {
        try_smaller_tables(plan, work, symbols);
    }
    settle_plan(plan, work, symbols, false);
}

#endif
