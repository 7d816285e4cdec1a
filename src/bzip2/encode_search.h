/* Chooses a block's Huffman tables by Lloyd's iteration: each group takes its cheapest table, and
 * each table is fitted to its groups. For a team; see encode_plan.h.
 *
 * On regular data the outcome swings by several percent with the start, so this starts where the
 * bzip2 program does. The two then end close together, unless a table starves, or the block is so
 * small that the tables' own size matters. Those blocks get a longer search. */
#ifndef LWI_BZIP2_ENCODE_SEARCH_H
#define LWI_BZIP2_ENCODE_SEARCH_H

#include "bzip2/encode_tables.h"

#include <limits.h>

enum {
    ROUNDS = 4,
    TOLERANCE = 3,        /* in occurrences; see level_stretch */
    STARVING_ROUND = 2,   /* shows whether a table starves */
    STARVING_SHARE = 512, /* it then has at most one group in this many */
    UNDERFED_SHARE = 64,  /* once one does, any with at most one in this many is fed */
    MOST_SPLITS = 3,
    WORTHWHILE_SHARE = 300, /* of the bits, that a split must save for another to be tried */
    SMALL_GROUPS = 300,     /* with fewer, every number of tables is tried */
    TINY_GROUPS = 12        /* with fewer, every tolerance too */
};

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
    for (int index = team_member(); index < plan->groups; index += TEAM_SIZE) {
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

/* Drops the table with the fewest groups. */
TEAM_FUNCTION void drop_table(block_plan *plan, table_work *work) {
    const int last = plan->tables - 1;
    int least = 0;
    for (int table = 1; table <= last; table++) {
        least = work->groups[table] < work->groups[least] ? table : least;
    }
    set_tables(plan, work, last);
    copy_lengths(plan->lengths[least], plan->lengths[last], 1);
    team_sync();
}

/* The tables that the bzip2 program gives to so many groups. */
TEAM_FUNCTION int most_tables(int groups) {
    return groups <= 4 ? 2 : groups <= 12 ? 3 : groups <= 24 ? 4 : groups <= 48 ? 5 : 6;
}

typedef struct best_tables {
    uint32_t bits;
    int tables;
} best_tables;

/* Measures the plan's lengths, and keeps them if they are the best yet. */
TEAM_FUNCTION void try_tables(block_plan *plan, table_work *work, const uint16_t *symbols,
                              best_tables *best) {
    settle_plan(plan, work, symbols, true);
    if (block_bits(plan) < best->bits) {
        best->bits = block_bits(plan);
        best->tables = plan->tables;
        copy_lengths((uint8_t *)work->best_lengths, (uint8_t *)plan->lengths, plan->tables);
    }
}

/* Gives a table the later half of the busiest one's groups. */
TEAM_FUNCTION void feed_table(block_plan *plan, table_work *work, const uint16_t *symbols,
                              uint32_t table) {
    uint32_t busiest = 0;
    for (uint32_t other = 1; other < (uint32_t)plan->tables; other++) {
        busiest = work->groups[other] > work->groups[busiest] ? other : busiest;
    }
    const int begin = share_start(plan, team_member());
    const int end = share_start(plan, team_member() + 1);
    const uint32_t half = work->groups[busiest] / 2;
    uint32_t own = 0;
    for (int index = begin; index < end; index++) {
        own += (plan->selectors[index] & NO_TABLE) == busiest;
    }
    uint32_t all = 0;
    uint32_t earlier = team_scan(&work->space, own, &all);
    for (int index = begin; index < end; index++) {
        if ((plan->selectors[index] & NO_TABLE) == busiest && earlier++ >= half) {
            const symbol_group group = load_group(symbols, index);
            move_group(work, &group, busiest, table);
            plan->selectors[index] = (uint8_t)table;
        }
    }
    team_sync();
}

TEAM_FUNCTION void try_splitting(block_plan *plan, table_work *work, const uint16_t *symbols,
                                 best_tables *best) {
    for (int split = 0; split < MOST_SPLITS; split++) {
        const uint32_t enough = best->bits - best->bits / WORTHWHILE_SHARE;
        for (int table = 0; table < plan->tables; table++) {
            if (work->groups[table] * UNDERFED_SHARE <= (uint32_t)plan->groups) {
                feed_table(plan, work, symbols, (uint32_t)table);
            }
        }
        fit_tables(plan, work, 0);
        assign_groups(plan, work, symbols, true);
        fit_tables(plan, work, TOLERANCE);
        try_tables(plan, work, symbols, best);
        if (best->bits > enough) {
            break;
        }
    }
}

TEAM_FUNCTION void try_shrinking(block_plan *plan, table_work *work, const uint16_t *symbols,
                                 best_tables *best) {
    for (;;) {
        for (int tolerance = 0; plan->groups < TINY_GROUPS && tolerance <= TOLERANCE; tolerance++) {
            fit_tables(plan, work, tolerance);
            try_tables(plan, work, symbols, best);
        }
        if (plan->tables == 1) {
            return;
        }
        drop_table(plan, work);
        assign_groups(plan, work, symbols, true);
        fit_tables(plan, work, TOLERANCE);
        try_tables(plan, work, symbols, best);
    }
}

/* Completes the plan with the best tables that it finds, starting from the plan's own. */
TEAM_FUNCTION void search_tables(block_plan *plan, table_work *work, const uint16_t *symbols,
                                 bool small, bool starving) {
    best_tables best = {UINT32_MAX, 0};
    try_tables(plan, work, symbols, &best);
    if (small) {
        fit_tables(plan, work, TOLERANCE);
        try_tables(plan, work, symbols, &best);
    }
    /* In noise, tables starve because one is as good as another. */
    if (starving && best.bits < (uint32_t)plan->groups * LWI_BZIP2_GROUP * CHAR_BIT) {
        try_splitting(plan, work, symbols, &best);
    }
    if (small) {
        try_shrinking(plan, work, symbols, &best);
    }
    if (block_bits(plan) > best.bits) {
        set_tables(plan, work, best.tables);
        copy_lengths((uint8_t *)plan->lengths, (uint8_t *)work->best_lengths, best.tables);
        team_sync();
        settle_plan(plan, work, symbols, false);
    }
}

/* Completes a plan that has its map, its alphabet and its number of groups. */
TEAM_FUNCTION void plan_block(block_plan *plan, table_work *work, const uint16_t *symbols) {
    set_tables(plan, work, most_tables(plan->groups));
    start_tables(plan, work, symbols);
    const bool small = plan->groups < SMALL_GROUPS;
    bool starving = false;
    for (int round = 1; round <= ROUNDS; round++) {
        assign_groups(plan, work, symbols, true);
        for (int table = 0; round == STARVING_ROUND && table < plan->tables; table++) {
            starving |= work->groups[table] * STARVING_SHARE <= (uint32_t)plan->groups;
        }
        fit_tables(plan, work, round == ROUNDS && !small ? TOLERANCE : 0);
    }
    if (small || starving) {
        search_tables(plan, work, symbols, small, starving);
    } else {
        settle_plan(plan, work, symbols, false);
    }
}

#endif
