/* Step 2 of host_suffixes.h: sorting the valleys by their bytes.
 *
 * A multikey quicksort partitions the words, and gives new keys to any part whose keys are equal. A
 * part that fits a network is sorted, and its ties wait on a stack. Each round takes a batch of
 * them, from many groups, and sorts it at once by group and code, so that small groups cost no
 * mispredicted branches.
 *
 * Sorted words earn credit, and all deeper work spends it. Without credit, a group stays tied as
 * soon as its shared bytes include the next valley, which is what step 3 needs. */
#include "text/host_codes.h"
#include "text/host_partition.h"

enum {
    BATCH_BITS = 8,
    BATCH = 1 << BATCH_BITS,
    MARGIN = LWI_ALIGNMENT / 8,
    BATCH_PAYLOAD_BITS = LWI_WIDE_WORD_BITS - (BATCH_BITS - 1) - LWI_CLASS_BITS - BATCH_BITS,
    PLAIN_DEPTH = 9,    /* until here a part's keys are just its next bytes */
    SHALLOW_DEPTH = 9,  /* groups that share less are never left tied */
    SHARED_WORDS = 8192, /* parts of this size are offered to other workers */
    MOST_SHARED = 1024,  /* parts on offer */
    LOPSIDED = 16,       /* a split is bad if it parts off less than one word in this many */
    WORD_CREDIT = 2560,  /* about what step 3 would take for a word */
    MOST_DEBT = 4096, /* in words */
    ADVANCE_ONE_IN = 8,  /* the share of all credit that is given at the start */
    ROUND_COST = 256,    /* for a word in a batch */
    PART_COST = 512      /* for a word that gets a new code in a part */
};

/* Words whose suffixes share `depth` bytes. Their keys describe what follows. */
typedef struct part {
    int64_t begin;
    int64_t count;
    int64_t depth;
    bool coded;
} part;

typedef struct shared_parts {
    const lwi_suffix_sort *sort;
    bool any_tied; /* accessed atomically */
    bool locked;
    int count; /* these two change under the lock, and are read without it */
    int busy;
    part parts[MOST_SHARED];
} shared_parts;

enum { STACK_ROOM = 2 * BATCH + LWI_WIDE_LANES };

/* Tied words, group by group. */
typedef struct tie_stack {
    int64_t
        slots[STACK_ROOM]; /* twice a word's place, plus one if it is tied with the one before */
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

static bool gives_up(sorter *s, int64_t position, int64_t depth, int64_t cost) {
    if (s->matcher.credit > cost || depth < SHALLOW_DEPTH ||
        !holds_valley(&s->matcher.text, position, position + depth)) {
        return false;
    }
    __atomic_store_n(&s->shared->any_tied, true, __ATOMIC_RELAXED);
    return true;
}

/* Words that stay tied take back more than they earn, so a hopeless text wastes little. The debt
 * is limited, so that one hopeless stretch does not condemn the rest. */
static void forfeit(sorter *s, int64_t count) {
    const int64_t fine = (count + count / 4) * s->word_credit;
    s->matcher.credit -= lwi_min(fine, lwi_max(0, s->matcher.credit + MOST_DEBT * s->word_credit));
}

/* How far to follow each of `count` matches. Groups that go on without credit double their depth,
 * so that they take few rounds. */
static int64_t affordable(const sorter *s, int64_t count, int64_t depth, int payload_bits) {
    const int64_t most = s->matcher.credit > 0 ? s->matcher.credit / count : depth;
    return most < LWI_LONG_MATCH ? LWI_FIRST_LOOK : lwi_min(most, (int64_t)lwi_low_bits(payload_bits));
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
        dropping = slot % 2 == 0 ? gives_up(s, ties->positions[i], depth, 0) : dropping;
        if (dropping) {
            s->words[slot / 2] |= slot % 2 * LWI_TIED;
            continue;
        }
        ties->slots[kept] = slot;
        ties->positions[kept] = ties->positions[i];
        ties->cursors[kept++] = ties->cursors[i];
        least_depth = lwi_min(least_depth, depth);
    }
    forfeit(s, ties->count - kept);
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
    return top + lwi_count_wide_lanes(tied);
}

/* Makes a word of each tie from `first` on: its group, its code and its number in the batch. */
static void code_batch(sorter *s, int64_t first, int64_t most) {
    const int64_t count = s->ties.count - first;
    const int64_t *slots = s->ties.slots + first;
    const int64_t *cursors = s->ties.cursors + first;
    int64_t pivots[BATCH];
    uint8_t groups[BATCH];
#pragma GCC unroll 2
    for (int64_t i = 0, pivot = 0, group = -1; i < count; i++) {
        const int64_t leads = (slots[i] & 1) - 1;
        pivot = lwi_max(pivot, i & leads);
        group -= leads;
        pivots[i] = cursors[pivot];
        groups[i] = (uint8_t)group;
    }
    lwi_pivot_codes(&s->matcher, (lwi_coding){cursors, pivots, count, most, BATCH_PAYLOAD_BITS},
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

/* Takes the groups at the top of the stack one code further. */
static __attribute__((noinline)) void run_round(sorter *s) {
    tie_stack *ties = &s->ties;
    int64_t first = lwi_max(0, ties->count - BATCH);
    while (ties->slots[first] % 2 != 0) {
        first++;
    }
    const int64_t depth = s->matcher.credit > 0 ? 0 : drop_groups(s, first);
    const int64_t count = ties->count - first;
    if (count == 0) {
        return;
    }
    code_batch(s, first, affordable(s, count, depth, BATCH_PAYLOAD_BITS));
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

/* The bytes that each of a part's words shares with others of the same key. */
LWI_INLINE lwi_u64s depths_with_keys(part within, lwi_u64s words, int position_bits) {
    const int bits = LWI_WIDE_WORD_BITS - position_bits;
    const lwi_u64s keys = (words - LWI_LOWEST_WIDE_WORD) >> position_bits;
    return (uint64_t)within.depth + (within.coded ? lwi_code_lengths(keys, bits - LWI_CLASS_BITS)
                                                  : (lwi_u64s)lwi_splat((uint64_t)bits / 8, 8));
}

static __attribute__((noinline)) void sort_leaf(sorter *s, part leaf) {
    tie_stack *ties = &s->ties;
    lwi_valley_word *words = s->words + leaf.begin;
    memcpy(s->unsorted, words, (size_t)leaf.count * sizeof *words);
    const uint64_t *sorted = sort_unsorted(s, leaf.count);
    memcpy(words, sorted, (size_t)leaf.count * sizeof *words);
    const int position_bits = s->position_bits;
    int64_t top = ties->count;
    for (int64_t i = 0; i < leaf.count; i += LWI_WIDE_LANES) {
        const lwi_u64s positions = load_words(sorted + i) & lwi_low_bits(position_bits);
        const lwi_u64s depths = depths_with_keys(leaf, load_words(sorted + i), position_bits);
        const lwi_u64s places = (lwi_u64s)lwi_lane_numbers(8) + (uint64_t)(leaf.begin + i);
        top = push_ties(ties, top,
                        (candidates){sorted + i, leaf.count - i, position_bits, places, positions,
                                     positions + depths});
    }
    const uint8_t *text = s->matcher.text.bytes;
    for (int64_t i = ties->count; i < top; i++) {
        __builtin_prefetch(text + ties->cursors[i], 0, LOCAL);
        __builtin_prefetch(text + ties->cursors[i] + LWI_FIRST_LOOK - 1, 0, LOCAL);
    }
    ties->count = top;
    s->matcher.credit += leaf.count * s->word_credit;
    while (ties->count >= BATCH) {
        run_round(s);
    }
}

LWI_INLINE uint64_t with_key(uint64_t word, uint64_t key, int position_bits) {
    return LWI_LOWEST_WIDE_WORD + (key << position_bits) +
           (uint64_t)lwi_word_position(word, position_bits);
}

static void give_plain_keys(sorter *s, part within) {
    lwi_valley_word *words = s->words + within.begin;
    const int position_bits = s->position_bits;
    const lwi_padded_text text = s->matcher.text;
    for (int64_t first = 0; first < within.count; first += BATCH) {
        const int64_t count = lwi_min(BATCH, within.count - first);
        uint64_t keys[BATCH];
        for (int64_t i = 0; i < count; i++) {
            const int64_t position = lwi_word_position(words[first + i], position_bits);
            if (FAR) __builtin_prefetch(text.bytes + within.depth + lwi_word_position(words[lwi_min(first + i + FAR, within.count - 1)], position_bits), 0, LOCAL);
            keys[i] = lwi_leading_bits(lwi_text_at(&text, position + within.depth), 64);
        }
        for (int64_t i = 0; i < count; i++) {
            words[first + i] =
                with_key(words[first + i], keys[i] >> (64 - LWI_WIDE_WORD_BITS + position_bits),
                         position_bits);
        }
    }
}

static void give_codes(sorter *s, part within, int64_t pivot) {
    lwi_valley_word *words = s->words + within.begin;
    const int position_bits = s->position_bits;
    const int payload_bits = LWI_WIDE_WORD_BITS - position_bits - LWI_CLASS_BITS;
    const int64_t most = affordable(s, within.count, within.depth, payload_bits);
    int64_t pivots[BATCH];
    for (int64_t i = 0; i < BATCH; i++) {
        pivots[i] = pivot + within.depth;
    }
    for (int64_t first = 0; first < within.count; first += BATCH) {
        const int64_t count = lwi_min(BATCH, within.count - first);
        int64_t cursors[BATCH];
        for (int64_t i = 0; i < count; i++) {
            cursors[i] = lwi_word_position(words[first + i], position_bits) + within.depth;
 if (FAR) __builtin_prefetch(s->matcher.text.bytes + cursors[i], 0, LOCAL), __builtin_prefetch(s->matcher.text.bytes + cursors[i] + 31, 0, LOCAL);
        }
        lwi_pivot_codes(&s->matcher, (lwi_coding){cursors, pivots, count, most, payload_bits},
                        s->unsorted);
        for (int64_t i = 0; i < count; i++) {
            words[first + i] = with_key(words[first + i], s->unsorted[i], position_bits);
        }
    }
    s->matcher.credit -= within.count * PART_COST;
}

/* Gives new keys to a part whose keys are equal, or leaves it tied and empty. */
static __attribute__((noinline)) part go_deeper(sorter *s, part equal) {
    lwi_valley_word *words = s->words + equal.begin;
    const int64_t depth = (int64_t)depths_with_keys(equal, load_words(words), s->position_bits)[0];
    const int64_t pivot = lwi_word_position(words[equal.count / 2], s->position_bits);
    if (gives_up(s, pivot, depth, equal.count * PART_COST)) {
        for (int64_t i = 1; i < equal.count; i++) {
            words[i] |= LWI_TIED;
        }
        forfeit(s, equal.count);
        return (part){0};
    }
    const part deeper = {equal.begin, equal.count, depth, depth >= PLAIN_DEPTH};
    if (deeper.coded) {
        give_codes(s, deeper, pivot);
    } else {
        give_plain_keys(s, deeper);
    }
    return deeper;
}

LWI_INLINE uint64_t median(uint64_t a, uint64_t b, uint64_t c) {
    return (uint64_t)lwi_max(lwi_min((int64_t)a, (int64_t)b),
                             lwi_min(lwi_max((int64_t)a, (int64_t)b), (int64_t)c));
}

/* A word that parts the keys, none of them being on both sides, or 0 if they are all equal. It is
 * near the median, or else halfway between the extremes, which bounds the number of bad splits. */
static __attribute__((noinline)) uint64_t choose_bound(sorter *s, part whole, bool halfway) {
    const lwi_valley_word *words = s->words + whole.begin;
    const uint64_t step = (uint64_t)1 << s->position_bits;
    int64_t lowest = INT64_MAX;
    int64_t highest = 0;
    uint64_t sample[9];
    const int64_t gap = whole.count / 9;
    s->random = s->random * 6364136223846793005U + 1;
    const int64_t first = (int64_t)((s->random >> 48) * (uint64_t)gap >> 16);
    for (int i = 0; i < 9; i++) {
        sample[i] = words[first + i * gap];
        lowest = lwi_min(lowest, (int64_t)sample[i]);
        highest = lwi_max(highest, (int64_t)sample[i]);
    }
    uint64_t bound =
        median(median(sample[0], sample[1], sample[2]), median(sample[3], sample[4], sample[5]),
               median(sample[6], sample[7], sample[8]));
    if (halfway || (uint64_t)(lowest ^ highest) < step) {
        for (int64_t i = 0; i < whole.count; i++) {
            lowest = lwi_min(lowest, (int64_t)words[i]);
            highest = lwi_max(highest, (int64_t)words[i]);
        }
        if ((uint64_t)(lowest ^ highest) < step) {
            return 0;
        }
        bound = halfway ? (uint64_t)(lowest + (highest - lowest) / 2) : bound;
    }
    bound &= -step;
    return bound <= (uint64_t)lowest ? bound + step : bound;
}

static void lock(shared_parts *shared) {
    for (int turns = 0; __atomic_test_and_set(&shared->locked, __ATOMIC_ACQUIRE);) {
        lwi_wait_turn(&turns);
    }
}

static void unlock(shared_parts *shared) {
    __atomic_clear(&shared->locked, __ATOMIC_RELEASE);
}

static bool offer(shared_parts *shared, part offered) {
    if (offered.count < SHARED_WORDS || shared->sort->workers == 1) {
        return false;
    }
    lock(shared);
    const bool fits = shared->count < MOST_SHARED;
    if (fits) {
        shared->parts[shared->count] = offered;
        __atomic_store_n(&shared->count, shared->count + 1, __ATOMIC_RELAXED);
    }
    unlock(shared);
    return fits;
}

static bool is_cancelled(const shared_parts *shared) {
    return shared->sort->context != NULL && lwi_cancel_pending(shared->sort->context);
}

static __attribute__((noinline)) int64_t partition(lwi_valley_word *words, int64_t count,
                                                   uint64_t bound) {
    return lwi_partition(words, count, bound);
}

static void sort_part(sorter *s, part rest) {
    int bad_splits = 0;
    while (rest.count > BATCH) {
        if (is_cancelled(s->shared)) {
            return;
        }
        const uint64_t bound = choose_bound(s, rest, bad_splits >= 3);
        if (bound == 0) {
            rest = go_deeper(s, rest);
            bad_splits = 0;
            continue;
        }
        const int64_t lows = partition(s->words + rest.begin, rest.count, bound);
        const part low = {rest.begin, lows, rest.depth, rest.coded};
        const part high = {rest.begin + lows, rest.count - lows, rest.depth, rest.coded};
        const part smaller = low.count < high.count ? low : high;
        bad_splits = bad_splits < 3 && smaller.count < rest.count / LOPSIDED ? bad_splits + 1 : 0;
        rest = low.count < high.count ? high : low;
        if (!offer(s->shared, smaller)) {
            sort_part(s, smaller);
        }
    }
    if (rest.count > 1) {
        sort_leaf(s, rest);
    }
}

/* Waits for a part, or until nobody can offer one any more. */
static bool take(shared_parts *shared, bool was_busy, part *taken) {
    for (int turns = 0;; was_busy = false) {
        lock(shared);
        const bool found = shared->count > 0;
        if (found) {
            *taken = shared->parts[shared->count - 1];
        }
        const int busy = shared->busy + found - was_busy;
        __atomic_store_n(&shared->count, shared->count - found, __ATOMIC_RELAXED);
        __atomic_store_n(&shared->busy, busy, __ATOMIC_RELAXED);
        unlock(shared);
        if (found || busy == 0) {
            return found;
        }
        while (__atomic_load_n(&shared->count, __ATOMIC_RELAXED) == 0 &&
               __atomic_load_n(&shared->busy, __ATOMIC_RELAXED) > 0) {
            lwi_wait_turn(&turns);
        }
    }
}

static void sort_task(void *untyped, int64_t task, int worker) {
    (void)worker;
    shared_parts *shared = untyped;
    const lwi_suffix_sort *sort = shared->sort;
    sorter *s = lwi_worker_spare(sort, (int)task);
    s->ties.count = 0;
    s->shared = shared;
    s->words = sort->words;
    s->position_bits = sort->position_bits;
    s->random = (uint64_t)task;
    lwi_pad_text(&s->matcher.text, sort->text, sort->count);
    s->word_credit = WORD_CREDIT * (1 + lwi_min(sort->workers, 32)) / 2;
    s->matcher.credit = lwi_valley_count(sort) * s->word_credit / ADVANCE_ONE_IN / sort->workers;
    s->matcher.remembers = false;
    part next;
    for (bool busy = false; take(shared, busy, &next); busy = true) {
        sort_part(s, next);
    }
    while (s->ties.count > 0) {
        run_round(s);
    }
}

lw_status LWI_CPU(lwi_sort_valleys)(const lwi_suffix_sort *sort, bool *any_tied) {
    shared_parts shared;
    shared.sort = sort;
    shared.any_tied = false;
    shared.locked = false;
    shared.count = 0;
    shared.busy = 0;
    /* The largest parts go on top, to be started first. */
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        const int64_t begin = sort->valley_starts[byte];
        const part next = {begin, sort->valley_starts[byte + 1] - begin, 1, false};
        if (next.count > 1) {
            int place = shared.count++;
            for (; sort->workers > 1 && place > 0 && shared.parts[place - 1].count > next.count;
                 place--) {
                shared.parts[place] = shared.parts[place - 1];
            }
            shared.parts[place] = next;
        }
    }
    LWI_TRY(lwi_suffix_tasks(sort, sort->workers, sort_task, &shared));
    *any_tied = shared.any_tied;
    return lwi_suffix_cancelled(sort);
}
