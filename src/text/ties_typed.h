/* host_ties.c for one type of INDEX. In `order`, 0 also means an empty place. */

/* A text of names, and its buckets. */
typedef struct TYPED(level) {
    const INDEX *text;
    int64_t count;
    int64_t symbols;
    INDEX *order;
    INDEX *edges;
    INDEX *sizes; /* `edges` itself if there is no room for both */
} TYPED(level);

static void TYPED(count_symbols)(const TYPED(level) * at) {
    memset(at->sizes, 0, (size_t)at->symbols * sizeof(INDEX));
    for (int64_t i = 0; i < at->count; i++) {
        at->sizes[at->text[i]]++;
    }
}

static lw_status TYPED(open_buckets)(workshop *shop, TYPED(level) * at) {
    const size_t bytes = (size_t)at->symbols * sizeof(INDEX);
    LWI_TRY(lwi_suffix_cancelled(shop->sort));
    LWI_TRY(make_room(shop, bytes));
    at->edges = shop->room;
    at->sizes = at->edges;
    if (2 * bytes <= shop->room_bytes) {
        at->sizes += at->symbols;
        TYPED(count_symbols)(at);
    }
    return LW_OK;
}

static void TYPED(find_edges)(const TYPED(level) * at, bool ends) {
    if (at->sizes == at->edges) {
        TYPED(count_symbols)(at);
    }
    INDEX total = 0;
    for (int64_t symbol = 0; symbol < at->symbols; symbol++) {
        const INDEX size = at->sizes[symbol];
        total += size;
        at->edges[symbol] = ends ? total : total - size;
    }
}

/* Lists the valleys in the text's order, so that they end at `end`. Overwrites one more place. */
static int64_t TYPED(list_valleys)(const TYPED(level) * at, INDEX *end) {
    const INDEX *text = at->text;
    INDEX *next = end;
    bool rises = false;
    for (int64_t i = at->count - 1; i > 0; i--) {
        const bool earlier_rises = text[i - 1] < text[i] + rises;
        next[-1] = (INDEX)i;
        next -= rises & !earlier_rises;
        rises = earlier_rises;
    }
    return end - next;
}

static void TYPED(induce_falling)(const TYPED(level) * at) {
    const INDEX *text = at->text;
    INDEX *order = at->order;
    INDEX *edges = at->edges;
    const int64_t count = at->count;
    TYPED(find_edges)(at, false);
    order[edges[text[count - 1]]++] = (INDEX)(count - 1);
    for (int64_t i = 0; i < count; i++) {
        __builtin_prefetch(&text[order[lwi_min(i + AHEAD, count - 1)]]);
        const INDEX start = order[i];
        if (start > 0 && text[start - 1] >= text[start]) {
            order[edges[text[start - 1]]++] = start - 1;
        }
    }
}

/* If `gathers`, the valleys end up sorted at the end of the order, and the rest is spoilt. */
static inline void TYPED(induce_rising)(const TYPED(level) * at, bool gathers) {
    const INDEX *text = at->text;
    INDEX *order = at->order;
    INDEX *edges = at->edges;
    INDEX *gathered = order + at->count;
    TYPED(find_edges)(at, true);
    for (int64_t i = at->count - 1; i >= 0; i--) {
        __builtin_prefetch(&text[order[lwi_max(i - AHEAD, 0)]]);
        const INDEX start = order[i];
        if (start == 0) {
            continue;
        }
        const bool rises = edges[text[start]] <= i;
        if (text[start - 1] < text[start] + rises) {
            order[--edges[text[start - 1]]] = start - 1;
        } else if (gathers) {
            gathered[-1] = start;
            gathered -= rises;
        }
    }
}

/* Sorts the valleys by their symbols up to the next valley, and counts them. */
static int64_t TYPED(sort_stretches)(const TYPED(level) * at) {
    const INDEX *text = at->text;
    memset(at->order, 0, (size_t)at->count * sizeof(INDEX));
    TYPED(find_edges)(at, true);
    int64_t valleys = 0;
    bool rises = false;
    for (int64_t i = at->count - 1; i > 0; i--) {
        const bool earlier_rises = text[i - 1] < text[i] + rises;
        if (rises && !earlier_rises) {
            at->order[--at->edges[text[i]]] = (INDEX)i;
            valleys++;
        }
        rises = earlier_rises;
    }
    if (valleys > 0) {
        TYPED(induce_falling)(at);
        TYPED(induce_rising)(at, true);
    }
    return valleys;
}

/* Replaces the sorted valleys with their stretches' names in the text's order, and counts the
 * names. Meanwhile a valley's length, and then its name plus one, is kept at half its position. */
static int64_t TYPED(name_stretches)(const TYPED(level) * at, int64_t valleys) {
    const INDEX *text = at->text;
    INDEX *notes = at->order;
    INDEX *sorted = at->order + at->count - valleys;
    const int64_t note_count = at->count / 2;
    bool rises = false;
    memset(notes, 0, (size_t)note_count * sizeof(INDEX));
    for (int64_t i = at->count - 1, next = at->count; i > 0; i--) {
        const bool earlier_rises = text[i - 1] < text[i] + rises;
        const int64_t is_valley = -(int64_t)(rises & !earlier_rises);
        notes[i / 2] |= (INDEX)((next - i + 1) & is_valley);
        next += (i - next) & is_valley;
        rises = earlier_rises;
    }
    INDEX names = 0;
    for (int64_t i = 0, last = 0, last_length = 0; i < valleys; i++) {
        const INDEX coming = sorted[lwi_min(i + AHEAD, valleys - 1)];
        __builtin_prefetch(&notes[coming / 2]);
        __builtin_prefetch(&text[coming]);
        const int64_t start = sorted[i];
        const int64_t length = notes[start / 2];
        int64_t same = 0;
        if (length == last_length && lwi_max(start, last) + length <= at->count) {
            while (same < length && text[start + same] == text[last + same]) {
                same++;
            }
        }
        names += same < length;
        notes[start / 2] = names;
        last = start;
        last_length = length;
    }
    for (int64_t i = 0, found = 0; found < valleys; i++) {
        sorted[found] = notes[i] - 1;
        found += notes[i] != 0;
    }
    return names;
}

static lw_status TYPED(sort_level)(workshop *shop, TYPED(level) at) {
    INDEX *order = at.order;
    if (at.symbols == at.count) {
        for (int64_t i = 0; i < at.count; i++) {
            order[at.text[i]] = (INDEX)i;
        }
        return LW_OK;
    }
    LWI_TRY(TYPED(open_buckets)(shop, &at));
    const int64_t valleys = TYPED(sort_stretches)(&at);
    if (valleys > 0) {
        INDEX *shorter = order + at.count - valleys;
        const int64_t names = TYPED(name_stretches)(&at, valleys);
        LWI_TRY(
            TYPED(sort_level)(shop, (TYPED(level)){shorter, valleys, names, order, NULL, NULL}));
        TYPED(list_valleys)(&at, order + at.count);
        for (int64_t i = 0; i < valleys; i++) {
            order[i] = shorter[order[i]];
        }
        memset(order + valleys, 0, (size_t)(at.count - valleys) * sizeof(INDEX));
        LWI_TRY(TYPED(open_buckets)(shop, &at));
        TYPED(find_edges)(&at, true);
        for (int64_t i = valleys - 1; i >= 0; i--) {
            __builtin_prefetch(&at.text[order[lwi_max(i - AHEAD, 0)]]);
            const INDEX start = order[i];
            order[i] = 0;
            order[--at.edges[at.text[start]]] = start;
        }
    }
    TYPED(induce_falling)(&at);
    TYPED(induce_rising)(&at, false);
    return LW_OK;
}

/* Moves the words' positions to the front, and their marks to `tied`. Sets the members' bits. */
static void TYPED(unpack_words)(const lwi_suffix_sort *sort, uint64_t *members, uint64_t *tied) {
    INDEX *order = sort->suffixes;
    const int64_t valleys = lwi_valley_count(sort);
    memset(members, 0, lwi_bitmap_bytes(sort->count));
    const lwi_valley_word *words = sort->words;
    const int position_bits = sort->position_bits;
    for (int64_t first = 0; first < valleys; first += 64) {
        uint64_t bits = 0;
        for (int64_t i = first; i < lwi_min(valleys, first + 64); i++) {
            const uint64_t word = words[i];
            const uint64_t position = (uint64_t)lwi_word_position(word, position_bits);
            if (((word | words[lwi_min(i + 1, valleys - 1)]) & LWI_TIED) != 0) {
                members[position / 64] |= (uint64_t)1 << position % 64;
            }
            bits |= (uint64_t)(word >= LWI_TIED) << (i - first);
            order[i] = (INDEX)position;
        }
        tied[first / 64] = bits;
    }
}

/* Writes the shorter text after the valleys and counts its names. The members leave the order, and
 * `marks` changes from saying which were tied to saying where they were. */
static int64_t TYPED(name_members)(const lwi_suffix_sort *sort, const uint64_t *members,
                                   uint64_t *marks) {
    INDEX *order = sort->suffixes;
    const int64_t valleys = lwi_valley_count(sort);
    INDEX *shorter = order + valleys;
    const uint64_t *counts = sort->valley_bits;
    int64_t names = 0;
    for (int64_t first = 0, others = 0; first < valleys; first += 64) {
        uint64_t bits = marks[first / 64];
        for (int64_t i = first; i < lwi_min(valleys, first + 64); i++) {
            const uint64_t position = (uint64_t)order[i];
            const uint64_t through = members[position / 64] << (63 - position % 64);
            if (through >> 63 == 0) {
                order[others++] = (INDEX)position;
                continue;
            }
            names += (int64_t)(~bits >> (i - first) & 1);
            bits |= (uint64_t)1 << (i - first);
            shorter[counts[position / 64] + (uint64_t)__builtin_popcountll(through) - 1] =
                (INDEX)(names - 1);
        }
        marks[first / 64] = bits;
    }
    return names;
}

/* Merges the sorted members, which follow the other valleys, back into their places. */
static void TYPED(plant_merged)(const lwi_suffix_sort *sort, const uint64_t *members,
                                const uint64_t *places, int64_t member_count) {
    INDEX *order = sort->suffixes;
    const int64_t valleys = lwi_valley_count(sort);
    int64_t others = valleys - member_count;
    INDEX *positions = order + valleys;
    for (int64_t word = 0, found = 0; found < member_count; word++) {
        for (uint64_t bits = members[word]; bits != 0; bits &= bits - 1) {
            positions[found++] = (INDEX)(64 * word + __builtin_ctzll(bits));
        }
    }
    for (int64_t i = others; i < valleys; i++) {
        order[i] = positions[order[i]];
    }
    memcpy(positions, order + others, (size_t)member_count * sizeof(INDEX));
    for (int64_t i = valleys - 1; member_count > 0; i--) {
        order[i] = bit_at(places, i) ? positions[--member_count] : order[--others];
    }
    lwi_plant_positions(sort);
}

static lw_status TYPED(break_ties)(const lwi_suffix_sort *sort) {
    const size_t bitmap = lwi_bitmap_bytes(sort->count);
    uint64_t *members = (uint64_t *)(sort->spare + bitmap);
    uint64_t *marks = (uint64_t *)(sort->spare + 2 * bitmap);
    TYPED(unpack_words)(sort, members, marks);
    const int64_t count =
        add_successors(members, sort->valley_bits, lwi_divide_up(sort->count, 64));
    const int64_t names = TYPED(name_members)(sort, members, marks);

    const int64_t valleys = lwi_valley_count(sort);
    INDEX *shorter = (INDEX *)sort->suffixes + valleys;
    const workshop apart = {sort, sort->spare + 3 * bitmap, sort->spare_bytes - 3 * bitmap};
    const workshop inside = {sort, shorter + count,
                             (size_t)(sort->count - valleys - count) * sizeof(INDEX)};
    workshop shop = inside.room_bytes > apart.room_bytes ? inside : apart;
    LWI_TRY(TYPED(sort_level)(&shop,
                              (TYPED(level)){shorter, count, names, shorter - count, NULL, NULL}));
    TYPED(plant_merged)(sort, members, marks, count);
    return LW_OK;
}

#undef INDEX
#undef TYPED
