/* Small groups of tied valleys, for sort_valleys_cpu.c. They wait on a stack. Each round takes a
 * batch of many groups and sorts it at once, by group and code, so that no branch depends on a
 * group's size.
 *
 * Sorted words earn credit, and all deeper work spends it. Without credit, a group stays tied as
 * soon as its shared bytes include the next valley, which is what step 3 needs. */
#ifndef LWI_TEXT_HOST_BATCHES_H
#define LWI_TEXT_HOST_BATCHES_H

#include "text/host_codes.h"
#include "text/host_parts.h"

enum {
    BATCH_BITS = 8,
    BATCH = 1 << BATCH_BITS,
    GROUP_BITS = BATCH_BITS - 1,
    BATCH_PAYLOAD_BITS = LWI_WIDE_WORD_BITS - GROUP_BITS - LWI_CLASS_BITS - BATCH_BITS,
    MARGIN = LWI_ALIGNMENT / 8,
    STACK_ROOM = 2 * BATCH + LWI_WIDE_LANES,

    SHALLOW_DEPTH = 9, /* groups that share fewer bytes are never left tied */
    ROUND_COST = 256,  /* for a word in a batch */
    MOST_DEBT = 4096   /* in words' credit */
};

_Static_assert((int)BATCH <= (int)LWI_MOST_CODES, "a batch is coded at once");

/* Tied words, group by group. A slot is twice a word's place, plus one unless it leads its group.
 */
typedef struct tie_stack {
    int64_t slots[STACK_ROOM];
    int64_t positions[STACK_ROOM];
    int64_t cursors[STACK_ROOM]; /* where the group's shared bytes end */
    int64_t count;
} tie_stack;

typedef struct sorter {
    _Alignas(LWI_ALIGNMENT) uint64_t unsorted[BATCH];
    uint64_t margined[BATCH + 2 * MARGIN]; /* the sorted words, between zeros */
    tie_stack ties;
    shared_parts *shared;
    lwi_valley_word *words;
    int position_bits;
    uint64_t random;
    int64_t word_credit;
    bool any_tied;
    lwi_matcher matcher;
} sorter;

_Static_assert(sizeof(sorter) <= LWI_SUFFIX_WORKER_BYTES, "a worker's memory is too small");

/* Whether some bytes fall and then rise again, which shows a valley after their start. */
static bool holds_valley(const lwi_padded_text *text, int64_t begin, int64_t end) {
    bool fallen = false;
    for (int64_t i = begin; i + 1 < end; i++) {
        const uint8_t *pair = lwi_text_at(text, i);
        if (fallen && pair[0] < pair[1]) {
            return true;
        }
        fallen |= pair[0] > pair[1];
    }
    return false;
}

static bool can_stay_tied(const sorter *s, int64_t position, int64_t depth) {
    return depth >= SHALLOW_DEPTH && holds_valley(&s->matcher.text, position, position + depth);
}

/* Words that stay tied take back more than they earn, so a hopeless text wastes little. The debt
 * is limited, so that one hopeless stretch does not condemn the rest. */
static void leave_tied(sorter *s, int64_t count) {
    s->any_tied |= count > 0;
    const int64_t fine = (count + count / 4) * s->word_credit;
    s->matcher.credit -= lwi_min(fine, lwi_max(0, s->matcher.credit + MOST_DEBT * s->word_credit));
}

/* The nearest that a coding can come to following matches for `wanted` bytes. */
static int64_t look_limit(int64_t wanted, int payload_bits) {
    return wanted < LWI_LONG_MATCH ? LWI_FIRST_LOOK
                                   : lwi_min(wanted, (int64_t)lwi_low_bits(payload_bits));
}

/* Drops the groups from `first` on that stay tied, and returns the least depth of the others. */
static int64_t drop_groups(sorter *s, int64_t first) {
    tie_stack *ties = &s->ties;
    int64_t kept = first;
    int64_t least_depth = INT64_MAX;
    bool dropping = false;
    for (int64_t i = first; i < ties->count; i++) {
        const int64_t slot = ties->slots[i];
        const int64_t depth = ties->cursors[i] - ties->positions[i];
        dropping = slot % 2 == 0 ? can_stay_tied(s, ties->positions[i], depth) : dropping;
        if (dropping) {
            s->words[slot / 2] |= slot % 2 * LWI_TIED;
            continue;
        }
        ties->slots[kept] = slot;
        ties->positions[kept] = ties->positions[i];
        ties->cursors[kept++] = ties->cursors[i];
        least_depth = lwi_min(least_depth, depth);
    }
    leave_tied(s, ties->count - kept);
    ties->count = kept;
    return least_depth;
}

static const uint64_t *sort_unsorted(sorter *s, int64_t count) {
    uint64_t *sorted = s->margined + MARGIN;
    LWI_CPU(lwi_sort_wide_words)(s->unsorted, (int)count, sorted);
    sorted[-1] = 0;
    sorted[count] = 0;
    return sorted;
}

LWI_INLINE lwi_u64s load_words(const void *source) {
    return (lwi_u64s)lwi_load(source);
}

/* A vector of sorted words, and what goes on the stack for each. */
typedef struct candidates {
    const uint64_t *sorted;
    int64_t left; /* words from here on */
    int key_shift;
    lwi_u64s places;
    lwi_u64s positions;
    lwi_u64s cursors;
} candidates;

/* Writes those that share a key with a neighbour at `top`, and returns the new top. */
LWI_INLINE int64_t push_ties(tie_stack *ties, int64_t top, candidates some) {
    const lwi_vector keys = (lwi_vector)(load_words(some.sorted) >> some.key_shift);
    const lwi_vector earlier = (lwi_vector)(load_words(some.sorted - 1) >> some.key_shift);
    const lwi_vector later = (lwi_vector)(load_words(some.sorted + 1) >> some.key_shift);
    const uint64_t tied =
        (lwi_equal_bits(keys, earlier, LW_U64) | lwi_equal_bits(keys, later, LW_U64)) &
        lwi_low_bits(lwi_min(some.left, LWI_WIDE_LANES));
    const lwi_vector slots = (lwi_vector)(2 * some.places) - lwi_equal(keys, earlier, LW_U64);
    lwi_store_kept(ties->slots + top, slots, tied, 8);
    lwi_store_kept(ties->positions + top, (lwi_vector)some.positions, tied, 8);
    lwi_store_kept(ties->cursors + top, (lwi_vector)some.cursors, tied, 8);
    return top + lwi_count_lanes(tied);
}

/* Makes a word of each tie from `first` on: its group, its code and its number in the batch. */
static void code_batch(sorter *s, int64_t first, int64_t most) {
    const int64_t count = s->ties.count - first;
    const int64_t *slots = s->ties.slots + first;
    const int64_t *cursors = s->ties.cursors + first;
    int64_t pivots[BATCH] = {0};
    uint8_t groups[BATCH] = {0};
#pragma GCC unroll 2
    for (int64_t i = 0, pivot = 0, group = -1; i < count; i++) {
        const int64_t leads = (slots[i] & 1) - 1;
        pivot = lwi_max(pivot, i & leads);
        group -= leads;
        pivots[i] = cursors[pivot];
        groups[i] = (uint8_t)group;
    }
    lwi_pivot_codes(&s->matcher, (lwi_coding){cursors, pivots, count, most, BATCH_PAYLOAD_BITS, 0},
                    s->unsorted);
    for (int64_t i = 0; i < count; i += LWI_WIDE_LANES) {
        const lwi_u64s group = (lwi_u64s)lwi_load_extended(groups + i, 1, 8)
                               << (LWI_CLASS_BITS + BATCH_PAYLOAD_BITS);
        const lwi_u64s numbers =
            (lwi_u64s)lwi_lane_numbers(8) + (LWI_LOWEST_WIDE_WORD + (uint64_t)i);
        lwi_store(s->unsorted + i,
                  (lwi_vector)(((group | load_words(s->unsorted + i)) << BATCH_BITS) + numbers));
    }
}

/* Takes the groups from `first` on one code further, following matches for about `reach` bytes. */
static void run_round(sorter *s, int64_t first, int64_t reach) {
    tie_stack *ties = &s->ties;
    const int64_t count = ties->count - first;
    code_batch(s, first, look_limit(reach, BATCH_PAYLOAD_BITS));
    const uint64_t *sorted = sort_unsorted(s, count);
    lwi_valley_word *words = s->words;
    int64_t positions[BATCH];
    int64_t cursors[BATCH];
    int64_t places[BATCH];
#pragma GCC unroll 2
    for (int64_t i = 0; i < count; i++) {
        const int64_t source = first + (int64_t)(sorted[i] % BATCH);
        positions[i] = ties->positions[source];
        cursors[i] = ties->cursors[source];
        places[i] = ties->slots[first + i] >> 1;
        words[places[i]] = (uint64_t)positions[i];
    }
    int64_t top = first;
    for (int64_t i = 0; i < count; i += LWI_WIDE_LANES) {
        const lwi_u64s codes = (load_words(sorted + i) - LWI_LOWEST_WIDE_WORD) >> BATCH_BITS;
        const lwi_u64s further =
            load_words(cursors + i) + lwi_code_lengths(codes, BATCH_PAYLOAD_BITS);
        top = push_ties(ties, top,
                        (candidates){sorted + i, count - i, BATCH_BITS, load_words(places + i),
                                     load_words(positions + i), further});
    }
    ties->count = top;
    s->matcher.credit -= count * ROUND_COST;
}

/* Works on the groups at the top of the stack. Without credit, those that cannot stay tied double
 * their depth until they can, before any shallow newcomers hold them back. */
static void settle_batch(sorter *s) {
    int64_t first = lwi_max(0, s->ties.count - BATCH);
    while (s->ties.slots[first] % 2 != 0) {
        first++;
    }
    if (s->matcher.credit > 0) {
        run_round(s, first, s->matcher.credit / (s->ties.count - first));
        return;
    }
    for (int64_t depth = drop_groups(s, first); s->ties.count > first;
         depth = drop_groups(s, first)) {
        run_round(s, first, depth);
    }
}

#endif
