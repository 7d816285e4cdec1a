/* Steps 2 and 3 of host_suffixes.h for a text that is mostly repeats (after Boucher et al.,
 * "Prefix-free parsing for building big BWTs", 2019).
 *
 * A valley's tail is its bytes up to the end of its phrase. No tail starts with another, so valleys
 * are in the order of their tails, and then of the phrases that follow. Only one valley with each
 * tail, its delegate, is sorted by its bytes. That names the phrases, and the text of names is
 * sorted by induction. Each phrase in turn then deals its valleys to the places of their tails. */
#include "text/host_phrases.h"

enum {
    LEAST_GUESSED = 1 << 14,   /* valleys; fewer give too small a sample */
    MOST_GUESSED_PERCENT = 60, /* of the valleys, in distinct phrases */
    MOST_KEPT_PERCENT = 68,
    TASK_WORDS = 4096,
    MOST_IN_RUN = 256
};

/* A set of numbers, and how many members come before each of its words. */
typedef struct ranked_set {
    uint64_t *bits;
    uint32_t *counts;
} ranked_set;

static int64_t rank_members(ranked_set set, int64_t limit) {
    uint32_t total = 0;
    for (int64_t word = 0; word <= limit / BLOCK; word++) {
        set.counts[word] = total;
        total += (uint32_t)__builtin_popcountll(set.bits[word]);
    }
    return total;
}

LWI_INLINE uint32_t members_below(ranked_set set, uint64_t number) {
    const uint64_t lower = set.bits[number / BLOCK] & lwi_low_bits((int64_t)(number % BLOCK));
    return set.counts[number / BLOCK] + (uint32_t)__builtin_popcountll(lower);
}

/* Each valley of a model has a cell. A delegate's counts the valleys with its tail, and later holds
 * the place of the next. Any other has this flag, and the number of its delegate's cell. */
static const uint32_t FORWARDS = 1U << 31;
static const uint32_t NO_PHRASE = UINT32_MAX;

typedef struct dictionary {
    phrasing phrases;
    char *unused; /* the rest of the suffixes' memory */
    ranked_set kept;
    uint32_t *cells;
    uint32_t *copies; /* of each model; later the text of names */
    uint32_t *later;  /* the next model in a list; later the order of the text of names */
    lwi_suffix_sort delegates;
} dictionary;

static int64_t numbers_left(const dictionary *all) {
    const lwi_suffix_sort *sort = all->phrases.sort;
    const char *end = (const char *)sort->suffixes + sort->count * sort->index_size;
    return (end - all->unused) / (int64_t)sizeof(uint32_t);
}

static uint32_t *take_numbers(dictionary *all, int64_t count) {
    uint32_t *numbers = (uint32_t *)all->unused;
    all->unused = (char *)(numbers + count);
    return numbers;
}

LWI_INLINE uint32_t *cell_behind(uint32_t *cells, uint32_t cell) {
    return cells + (cells[cell] >= FORWARDS ? cells[cell] - FORWARDS : cell);
}

/* The bits of a word that lie from `begin` to before `end`. */
LWI_INLINE uint64_t bits_between(const uint64_t *bits, int64_t word, int64_t begin, int64_t end) {
    return bits[word] & lwi_low_bits(end - word * BLOCK) &
           ~lwi_low_bits(lwi_max(0, begin - word * BLOCK));
}

static void add_valleys(const lwi_suffix_sort *sort, int64_t begin, int64_t end, uint64_t *set) {
    for (int64_t word = begin / BLOCK; word * BLOCK < end; word++) {
        const uint64_t bits = bits_between(sort->valley_bits, word, begin, end);
        __atomic_fetch_or(&set[word], bits, __ATOMIC_RELAXED);
    }
}

/* Counts the copies, and returns the number of the models' valleys. */
static int64_t keep_models(dictionary *all) {
    const phrasing *phrases = &all->phrases;
    const lwi_suffix_sort *sort = phrases->sort;
    memset(all->copies, 0, (size_t)phrases->count * sizeof *all->copies);
    memset(all->kept.bits, 0, 2 * lwi_bitmap_bytes(sort->count));
    for (int64_t phrase = 0, begin = 0; phrase < phrases->count; phrase++) {
        all->copies[phrases->models[phrase]]++;
        if (phrases->models[phrase] != phrase) {
            if (begin < phrase) {
                add_valleys(sort, phrases->starts[begin], phrases->starts[phrase], all->kept.bits);
            }
            begin = phrase + 1;
        } else if (phrase == phrases->count - 1) {
            add_valleys(sort, phrases->starts[begin], sort->count, all->kept.bits);
        }
    }
    return rank_members(all->kept, sort->count);
}

/* Lists models that end with the same window together. A slot holds the first's number plus one. */
static void chain_task(void *shared, int64_t task, int worker) {
    (void)worker;
    dictionary *all = shared;
    const phrasing *phrases = &all->phrases;
    const int64_t end = lwi_min(phrases->count - 1, (task + 1) * TASK_PHRASES);
    for (int64_t phrase = task * TASK_PHRASES; phrase < end; phrase++) {
        if (phrases->models[phrase] == phrase) {
            const uint8_t *window = phrases->sort->text + phrases->starts[phrase + 1];
            uint32_t *slot = slot_for(phrases, hash_bytes(window, WINDOW));
            all->later[phrase] =
                __atomic_exchange_n(slot, (uint32_t)phrase + 1, __ATOMIC_RELAXED) - 1;
        }
    }
}

typedef struct ending {
    int64_t shared; /* bytes */
    bool is_lower;  /* read backwards, the first phrase is below the second */
} ending;

static ending compare_endings(const phrasing *phrases, uint32_t a, uint32_t b) {
    const int64_t lengths[] = {phrase_length(phrases, a), phrase_length(phrases, b)};
    const int64_t shorter = lwi_min(lengths[0], lengths[1]);
    for (int64_t done = 0; done < shorter;) {
        done = lwi_min(done + 8, shorter);
        uint64_t words[2];
        memcpy(&words[0], phrase_bytes(phrases, a) + lengths[0] - done, sizeof *words);
        memcpy(&words[1], phrase_bytes(phrases, b) + lengths[1] - done, sizeof *words);
        if (words[0] != words[1]) {
            return (ending){done - 8 + __builtin_clzll(words[0] ^ words[1]) / 8,
                            words[0] < words[1]};
        }
    }
    return (ending){shorter, lengths[0] < lengths[1]};
}

/* A merge sort of the list that starts with `first`. Returns its new first. */
static uint32_t sort_by_endings(const dictionary *all, uint32_t first) {
    uint32_t *later = all->later;
    if (first == NO_PHRASE || later[first] == NO_PHRASE) {
        return first;
    }
    uint32_t halves[] = {NO_PHRASE, NO_PHRASE};
    for (uint32_t turn = 0, next = 0; first != NO_PHRASE; turn ^= 1, first = next) {
        next = later[first];
        later[first] = halves[turn];
        halves[turn] = first;
    }
    halves[0] = sort_by_endings(all, halves[0]);
    halves[1] = sort_by_endings(all, halves[1]);
    uint32_t *link = &first;
    while (halves[0] != NO_PHRASE && halves[1] != NO_PHRASE) {
        uint32_t *lower = &halves[compare_endings(&all->phrases, halves[1], halves[0]).is_lower];
        *link = *lower;
        link = &later[*lower];
        *lower = *link;
    }
    *link = halves[halves[0] == NO_PHRASE];
    return first;
}

/* Fills a model's cells. Of the models that end with some tail, those in which it is a valley's
 * have the highest bytes before it. So if an earlier model has a delegate for it, the `previous`
 * has. */
static void fill_cells(const dictionary *all, uint32_t model, uint32_t previous) {
    const phrasing *phrases = &all->phrases;
    const int64_t begin = phrases->starts[model];
    const int64_t end = phrases->starts[model + 1];
    int64_t own_end = end;
    uint32_t previous_end = 0;
    if (previous != NO_PHRASE) {
        const int64_t shared = compare_endings(phrases, previous, model).shared - WINDOW;
        const int64_t parting = phrases->starts[previous + 1] - lwi_max(0, shared);
        const bool at_valley = phrases->sort->valley_bits[parting / BLOCK] >> parting % BLOCK & 1;
        own_end = lwi_min(end, end - shared + !at_valley);
        previous_end = members_below(all->kept, phrases->starts[previous + 1]);
    }
    add_valleys(phrases->sort, begin, own_end, all->delegates.valley_bits);
    const uint32_t first_shared = members_below(all->kept, (uint64_t)own_end);
    const uint32_t cells_end = members_below(all->kept, (uint64_t)end);
    for (uint32_t cell = members_below(all->kept, (uint64_t)begin); cell < first_shared; cell++) {
        all->cells[cell] = all->copies[model];
    }
    for (uint32_t cell = first_shared; cell < cells_end; cell++) {
        uint32_t *delegate = cell_behind(all->cells, previous_end - (cells_end - cell));
        *delegate += all->copies[model];
        all->cells[cell] = FORWARDS + (uint32_t)(delegate - all->cells);
    }
}

static void delegate_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const dictionary *all = shared;
    const int64_t end = lwi_min(all->phrases.table_size, (task + 1) * TASK_PHRASES);
    for (int64_t slot = task * TASK_PHRASES; slot < end; slot++) {
        uint32_t previous = NO_PHRASE;
        for (uint32_t model = sort_by_endings(all, all->phrases.table[slot] - 1);
             model != NO_PHRASE; previous = model, model = all->later[model]) {
            fill_cells(all, model, previous);
        }
    }
}

static lw_status choose_delegates(dictionary *all) {
    phrasing *phrases = &all->phrases;
    const int64_t tasks = lwi_divide_up(phrases->count, TASK_PHRASES);
    clear_table(phrases, phrases->count);
    fill_cells(all, (uint32_t)phrases->count - 1, NO_PHRASE);
    LWI_TRY(lwi_suffix_tasks(phrases->sort, tasks, chain_task, all));
    return lwi_suffix_tasks(phrases->sort, tasks, delegate_task, all);
}

/* Turns the sorted delegates' counts into places. */
static void place_task(void *shared, int64_t task, int worker) {
    (void)worker;
    dictionary *all = shared;
    const lwi_valley_word *words = all->delegates.words + task * TASK_WORDS;
    const int64_t count =
        lwi_min(TASK_WORDS, lwi_valley_count(&all->delegates) - task * TASK_WORDS);
    uint32_t cells[TASK_WORDS];
    uint32_t places[TASK_WORDS];
    for (int64_t i = 0; i < count; i++) {
        const int64_t position = lwi_word_position(words[i], all->delegates.position_bits);
        cells[i] = members_below(all->kept, (uint64_t)position);
    }
    uint32_t total = 0;
    for (int64_t i = 0; i < count; i++) {
        places[i] = total;
        total += all->cells[cells[i]];
    }
    const int64_t first = lwi_chain_receive(&all->phrases.chain, task).i64;
    lwi_chain_pass(&all->phrases.chain, task, (lwi_value){.i64 = first + total});
    for (int64_t i = 0; i < count; i++) {
        all->cells[cells[i]] = (uint32_t)first + places[i];
    }
}

/* Orders the phrases, but the last, by the text that follows each. */
static lw_status sort_phrases(dictionary *all) {
    const phrasing *phrases = &all->phrases;
    const lwi_suffix_sort *sort = phrases->sort;
    const int64_t valleys = lwi_valley_count(sort);
    const ranked_set used = {memset(all->delegates.valley_bits, 0, lwi_bitmap_bytes(valleys)),
                             sort->suffixes};
    uint32_t *names = all->copies;
    for (int64_t phrase = 1; phrase < phrases->count; phrase++) {
        const uint32_t mark = phrases->starts[phrases->models[phrase]];
        const uint32_t place = *cell_behind(all->cells, members_below(all->kept, mark));
        used.bits[place / BLOCK] |= (uint64_t)1 << place % BLOCK;
        names[phrase - 1] = place;
    }
    const int64_t symbols = rank_members(used, valleys);
    for (int64_t i = 0; i < phrases->count - 1; i++) {
        names[i] = members_below(used, names[i]);
    }
    return lwi_sort_names(sort, names, phrases->count - 1, symbols, all->later);
}

/* Deals the valleys of copies of a model, which start at `starts`. */
LWI_INLINE void deal_sized(const dictionary *all, uint32_t model, const uint32_t *starts,
                           int64_t count, int size) {
    char *order = all->phrases.sort->suffixes;
    const int64_t begin = all->phrases.starts[model];
    const int64_t end = all->phrases.starts[model + 1];
    uint32_t cell = members_below(all->kept, (uint64_t)begin);
    for (int64_t word = begin / BLOCK; word * BLOCK < end; word++) {
        for (uint64_t bits = bits_between(all->kept.bits, word, begin, end); bits != 0;
             bits &= bits - 1) {
            const uint32_t offset = (uint32_t)(word * BLOCK + __builtin_ctzll(bits) - begin);
            uint32_t *place = cell_behind(all->cells, cell++);
            void *target = order + (int64_t)*place * size;
            *place += (uint32_t)count;
            for (int64_t i = 0; i < count; i++) {
                lwi_set_index(target, size, i, starts[i] + offset);
            }
        }
    }
}

static void deal_copies(const dictionary *all, uint32_t model, const uint32_t *starts,
                        int64_t count) {
    if (all->phrases.sort->index_size == 4) {
        deal_sized(all, model, starts, count, 4);
    } else {
        deal_sized(all, model, starts, count, 8);
    }
}

/* The first place from `from` on, or else `end`, that no tail is shared across. */
static int64_t next_border(const dictionary *all, int64_t from, int64_t end) {
    const uint8_t *text = all->phrases.sort->text;
    const uint32_t *marks = all->phrases.starts + 1;
    while (from > 0 && from < end &&
           memcmp(text + marks[all->later[from - 1]], text + marks[all->later[from]], WINDOW) ==
               0) {
        from++;
    }
    return from;
}

static void deal_task(void *shared, int64_t task, int worker) {
    (void)worker;
    const dictionary *all = shared;
    const phrasing *phrases = &all->phrases;
    const int64_t share_end = lwi_min(phrases->count - 1, (task + 1) * TASK_PHRASES);
    int64_t place = next_border(all, task * TASK_PHRASES, share_end);
    const int64_t end = place < share_end ? next_border(all, share_end, phrases->count - 1) : 0;
    while (place < end) {
        const uint32_t model = phrases->models[all->later[place]];
        uint32_t starts[MOST_IN_RUN];
        int64_t count = 0;
        do {
            starts[count++] = phrases->starts[all->later[place++]];
        } while (place < end && count < MOST_IN_RUN && phrases->models[all->later[place]] == model);
        deal_copies(all, model, starts, count);
    }
}

/* Fills all but the cells, and says whether that leaves few enough valleys, and room for them. */
static lw_status find_repeats(dictionary *all, bool *found) {
    phrasing *phrases = &all->phrases;
    const lwi_suffix_sort *sort = phrases->sort;
    const int64_t valleys = lwi_valley_count(sort);
    int64_t guess = 0;
    LWI_TRY(guess_distinct_valleys(phrases, &guess));
    if (guess > valleys * MOST_GUESSED_PERCENT / 100) {
        return LW_OK;
    }
    /* The tables, the delegates' words and the sorted valleys take turns in the first part. */
    const int64_t most_kept = valleys * MOST_KEPT_PERCENT / 100;
    all->unused = (char *)sort->suffixes + lwi_max(valleys * sort->index_size, (most_kept + 1) * 8);
    all->kept.counts = take_numbers(all, sort->count / BLOCK + 1);
    phrases->most = lwi_min(valleys / LEAST_VALLEYS + 1, numbers_left(all) / 4 - 1);
    phrases->starts = take_numbers(all, 0);
    LWI_TRY(cut_phrases(phrases));
    if (phrases->count < 2 || phrases->count > phrases->most) {
        return LW_OK;
    }
    (void)take_numbers(all, phrases->count + 1);
    phrases->models = take_numbers(all, phrases->count);
    all->copies = take_numbers(all, phrases->count);
    all->later = take_numbers(all, phrases->count);
    all->cells = take_numbers(all, 0);
    LWI_TRY(match_phrases(phrases, found));
    *found = *found && keep_models(all) <= lwi_min(most_kept, numbers_left(all));
    return LW_OK;
}

lw_status LWI_CPU(lwi_sort_by_phrases)(lwi_suffix_sort *sort, bool *planted) {
    *planted = false;
    if (sort->count > UINT32_MAX || lwi_valley_count(sort) < LEAST_GUESSED) {
        return LW_OK;
    }
    dictionary all = {.phrases = {.sort = sort}, .delegates = *sort};
    lwi_pad_text(&all.phrases.text, sort->text, sort->count);
    all.kept.bits = lwi_worker_spare(sort, sort->workers);
    all.delegates.valley_bits = all.kept.bits + lwi_bitmap_bytes(sort->count) / sizeof(uint64_t);
    bool found = false;
    LWI_TRY(find_repeats(&all, &found));
    if (!found) {
        return LW_OK;
    }
    bool any_tied = false;
    LWI_TRY(choose_delegates(&all));
    LWI_TRY(LWI_CPU(lwi_list_some_valleys)(&all.delegates));
    LWI_TRY(LWI_CPU(lwi_sort_valleys)(&all.delegates, lwi_valley_count(sort), &any_tied));
    if (any_tied) {
        return LWI_CPU(lwi_find_valleys)(sort);
    }
    lwi_chain_start(&all.phrases.chain, (lwi_value){0});
    LWI_TRY(lwi_suffix_tasks(sort, lwi_divide_up(lwi_valley_count(&all.delegates), TASK_WORDS),
                             place_task, &all));
    LWI_TRY(sort_phrases(&all));
    const uint32_t last = (uint32_t)all.phrases.count - 1;
    deal_copies(&all, last, &all.phrases.starts[last], 1);
    LWI_TRY(lwi_suffix_tasks(sort, lwi_divide_up(last, TASK_PHRASES), deal_task, &all));
    lwi_plant_positions(sort);
    *planted = true;
    return LW_OK;
}
