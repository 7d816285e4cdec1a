/* Step 2 of host_suffixes.h: sorting the valleys by their bytes.
 *
 * A multikey quicksort (Bentley and Sedgewick, 1997) partitions the words, and gives new keys to
 * any part whose keys are equal. A part that fits a network is sorted, and its ties go on in
 * batches. */
#include "sort/host_partition.h"
#include "text/host_batches.h"

enum {
    PLAIN_DEPTH = 9, /* until here a part's keys are just its next bytes */
    SAMPLES = 9,
    LOPSIDED = 16,       /* a split is bad if it parts off less than one word in this many */
    MOST_BAD_SPLITS = 3, /* in a row */

    PART_COST = 512,    /* for a word that gets a new code in a part */
    WORD_CREDIT = 2560, /* about what step 3 would take for a word */
    STEP_3_COST = 192,  /* for each valley, tied or not */
    MOST_CREDITED_WORKERS = 32,
    PERIODIC_ONE_IN = 6, /* of all valleys; step 3 is faster for more in many stretches */
    ADVANCE_ONE_IN = 8   /* the share of all credit that is given at the start */
};

/* The bytes that each of a part's words shares with others of the same key. */
LWI_INLINE lwi_u64s depths_with_keys(part within, lwi_u64s words, int position_bits) {
    const int bits = LWI_WIDE_WORD_BITS - position_bits;
    const lwi_u64s keys = (words - LWI_LOWEST_WIDE_WORD) >> position_bits;
    return (uint64_t)within.depth + (within.coded ? lwi_code_lengths(keys, bits - LWI_CLASS_BITS)
                                                  : (lwi_u64s)lwi_splat((uint64_t)bits / 8, 8));
}

static void sort_leaf(sorter *s, part leaf) {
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
        lwi_prefetch_look(text, ties->cursors[i]);
    }
    ties->count = top;
    s->matcher.credit += leaf.count * s->word_credit;
    while (ties->count >= BATCH) {
        settle_batch(s);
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
            const int64_t ahead = lwi_min(first + i + LWI_PREFETCH_AHEAD, within.count - 1);
            lwi_prefetch_text(text.bytes,
                              lwi_word_position(words[ahead], position_bits) + within.depth);
            keys[i] = lwi_leading_bits(lwi_text_at(&text, position + within.depth), 64);
        }
        for (int64_t i = 0; i < count; i++) {
            words[first + i] =
                with_key(words[first + i], keys[i] >> (64 - LWI_WIDE_WORD_BITS + position_bits),
                         position_bits);
        }
    }
}

/* In a stretch with a long period every comparison is long and none can be remembered, which may
 * cost more than starting step 3 would. */
static bool is_ruinous(const sorter *s, int64_t spent, int64_t count) {
    const int64_t to_start = s->any_tied ? 0 : s->shared->all_valleys * STEP_3_COST;
    return spent > count * WORD_CREDIT && spent > to_start;
}

/* Codes up to a batch of words. The job has no cursors yet. */
static void code_words(sorter *s, part some, lwi_coding job, lwi_stretch stretch) {
    lwi_valley_word *words = s->words + some.begin;
    const int position_bits = s->position_bits;
    int64_t cursors[BATCH];
    uint8_t numbers[BATCH];
    int64_t count = 0;
    for (int64_t i = 0; i < some.count; i++) {
        const int64_t cursor = lwi_word_position(words[i], position_bits) + some.depth;
        if (lwi_in_stretch(stretch, cursor)) {
            const uint64_t code = stretch.long_class ^ (uint64_t)(stretch.end - cursor);
            words[i] = with_key(words[i], code, position_bits);
        } else {
            lwi_prefetch_look(s->matcher.text.bytes, cursor);
            numbers[count] = (uint8_t)i;
            cursors[count++] = cursor;
        }
    }
    job.cursors = cursors;
    job.count = count;
    lwi_pivot_codes(&s->matcher, job, s->unsorted);
    for (int64_t i = 0; i < count; i++) {
        words[numbers[i]] = with_key(words[numbers[i]], s->unsorted[i], position_bits);
    }
}

/* Returns false if the part is to stay tied instead. One that may not only doubles its depth. */
static bool give_codes(sorter *s, part within, int64_t pivot) {
    const int payload_bits = LWI_WIDE_WORD_BITS - s->position_bits - LWI_CLASS_BITS;
    const int64_t credit = s->matcher.credit;
    const bool may_stop = can_stay_tied(s, pivot, within.depth);
    const int64_t period = lwi_period_at(&s->matcher.text, pivot + within.depth);
    if (may_stop && credit <= (period != 0 ? 0 : within.count * PART_COST)) {
        return false;
    }
    const int64_t reach = period != 0 ? INT64_MAX : may_stop ? credit / within.count : within.depth;
    int64_t pivots[BATCH];
    for (int64_t i = 0; i < BATCH; i++) {
        pivots[i] = pivot + within.depth;
    }
    const lwi_coding job = {NULL, pivots, 0, look_limit(reach, payload_bits), payload_bits, period};
    lwi_stretch stretch = {0};
    if (period != 0) {
        stretch = lwi_find_stretch(&s->matcher, &job);
        const int64_t others = within.count - (stretch.last - stretch.begin) / period;
        if (may_stop && others >= s->shared->all_valleys / PERIODIC_ONE_IN) {
            return false;
        }
    }
    const int64_t credit_left = s->matcher.credit;
    for (int64_t first = 0; first < within.count; first += BATCH) {
        if (may_stop && is_ruinous(s, credit_left - s->matcher.credit, first)) {
            return false;
        }
        const int64_t count = lwi_min(BATCH, within.count - first);
        code_words(s, (part){within.begin + first, count, within.depth, true}, job, stretch);
    }
    s->matcher.credit -= within.count * PART_COST;
    return true;
}

/* Gives new keys to a part whose keys are equal, or leaves it tied and empty. */
static part go_deeper(sorter *s, part equal) {
    lwi_valley_word *words = s->words + equal.begin;
    const int64_t depth = (int64_t)depths_with_keys(equal, load_words(words), s->position_bits)[0];
    const int64_t pivot = lwi_word_position(words[equal.count / 2], s->position_bits);
    const part deeper = {equal.begin, equal.count, depth, depth >= PLAIN_DEPTH};
    if (!deeper.coded) {
        give_plain_keys(s, deeper);
        return deeper;
    }
    if (give_codes(s, deeper, pivot)) {
        return deeper;
    }
    for (int64_t i = 1; i < equal.count; i++) {
        words[i] |= LWI_TIED;
    }
    leave_tied(s, equal.count);
    return (part){0};
}

LWI_INLINE uint64_t median(uint64_t a, uint64_t b, uint64_t c) {
    return (uint64_t)lwi_max(lwi_min((int64_t)a, (int64_t)b),
                             lwi_min(lwi_max((int64_t)a, (int64_t)b), (int64_t)c));
}

/* A word that parts the keys, none of them being on both sides, or 0 if they are all equal. It is
 * near the median, or else halfway between the extremes, which bounds the number of bad splits. */
static uint64_t choose_bound(sorter *s, part whole, bool halfway) {
    const lwi_valley_word *words = s->words + whole.begin;
    const uint64_t step = (uint64_t)1 << s->position_bits;
    int64_t lowest = INT64_MAX;
    int64_t highest = 0;
    uint64_t sample[SAMPLES];
    const int64_t gap = whole.count / SAMPLES;
    s->random = s->random * 6364136223846793005U + 1;
    const int64_t first = (int64_t)((s->random >> 48) * (uint64_t)gap >> 16);
    for (int i = 0; i < SAMPLES; i++) {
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

static void sort_part(sorter *s, part rest) {
    int bad_splits = 0;
    while (rest.count > BATCH) {
        if (lwi_suffix_cancel_pending(s->shared->sort)) {
            return;
        }
        const uint64_t bound = choose_bound(s, rest, bad_splits == MOST_BAD_SPLITS);
        if (bound == 0) {
            rest = go_deeper(s, rest);
            bad_splits = 0;
            continue;
        }
        const int64_t lows = lwi_partition(LW_F64, s->words + rest.begin, rest.count, 0, bound);
        const part low = {rest.begin, lows, rest.depth, rest.coded};
        const part high = {rest.begin + lows, rest.count - lows, rest.depth, rest.coded};
        const part smaller = low.count < high.count ? low : high;
        bad_splits = bad_splits < MOST_BAD_SPLITS && smaller.count < rest.count / LOPSIDED
                         ? bad_splits + 1
                         : 0;
        rest = low.count < high.count ? high : low;
        if (!offer(s->shared, smaller)) {
            sort_part(s, smaller);
        }
    }
    if (rest.count > 1) {
        sort_leaf(s, rest);
    }
}

static void sort_task(void *untyped, int64_t task, int worker) {
    (void)worker;
    shared_parts *shared = untyped;
    const lwi_suffix_sort *sort = shared->sort;
    sorter *s = lwi_worker_spare(sort, (int)task);
    s->ties.count = 0;
    s->any_tied = false;
    s->shared = shared;
    s->words = sort->words;
    s->position_bits = sort->position_bits;
    s->random = (uint64_t)task;
    lwi_pad_text(&s->matcher.text, sort->text, sort->count);
    /* Step 3 has one thread, so it is the dearer the more there are. */
    s->word_credit = WORD_CREDIT * (1 + lwi_min(sort->workers, MOST_CREDITED_WORKERS)) / 2;
    s->matcher.credit = shared->all_valleys * s->word_credit / ADVANCE_ONE_IN / sort->workers;
    s->matcher.remembers = false;
    part next;
    for (bool busy = false; take(shared, busy, &next); busy = true) {
        sort_part(s, next);
    }
    while (s->ties.count > 0) {
        settle_batch(s);
    }
}

lw_status LWI_CPU(lwi_sort_valleys)(const lwi_suffix_sort *sort, int64_t all_valleys,
                                    bool *any_tied) {
    shared_parts shared;
    shared.all_valleys = all_valleys;
    offer_buckets(&shared, sort);
    LWI_TRY(lwi_suffix_tasks(sort, sort->workers, sort_task, &shared));
    *any_tied = false;
    for (int task = 0; task < sort->workers; task++) {
        *any_tied |= ((const sorter *)lwi_worker_spare(sort, task))->any_tied;
    }
    return lwi_suffix_cancelled(sort);
}
