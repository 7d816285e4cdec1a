/* Step 4 of host_suffixes.h, and the sequence of all four.
 *
 * A forward scan meets the suffixes in order and puts each falling one that starts a byte earlier
 * at the front of its byte's bucket. A backward scan does the same for the rising ones, from the
 * buckets' ends. Both go a span at a time: all that is in place so far in one bucket. Threads share
 * a long span by counting its preceding bytes. */
#include "cpu/chain.h"
#include "text/host_spans.h"

enum {
    PLANTED_WORDS = 4096, /* by one task */
    FEW = 24,             /* shorter spans go one suffix at a time */
    LONGEST_SKIP = 1024,  /* through runs of one byte */
    LEAST_SHARE = 2048,   /* of a span, for one worker */
    MOST_SHARE_BYTES = 64 << 10,
    MOST_SHARES = 32,
    TALLIES = 4
};

typedef struct planting {
    const lwi_suffix_sort *sort;
    lwi_chain read;
} planting;

/* Every valley has a higher suffix just before it, so no word lands on a later one. */
static void plant_task(void *shared, int64_t task, int worker) {
    (void)worker;
    planting *work = shared;
    const lwi_suffix_sort *sort = work->sort;
    const int size = sort->index_size;
    const int64_t first = task * PLANTED_WORDS;
    const int64_t count = lwi_min(PLANTED_WORDS, lwi_valley_count(sort) - first);
    const lwi_valley_word *words = sort->words + first;
    const int position_bits = sort->position_bits;
    union {
        uint32_t narrow[PLANTED_WORDS];
        int64_t wide[PLANTED_WORDS];
    } positions;
    for (int64_t i = 0; i < count; i++) {
        lwi_set_index(&positions, size, i, lwi_word_position(words[i], position_bits));
    }
    lwi_chain_pass(&work->read, task, lwi_chain_receive(&work->read, task));
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        const int64_t begin = lwi_max(first, sort->valley_starts[byte]);
        const int64_t end = lwi_min(first + count, sort->valley_starts[byte + 1]);
        if (begin < end) {
            const int64_t place = begin + sort->starts[byte + 1] - sort->valley_starts[byte + 1];
            memcpy((char *)sort->suffixes + place * size,
                   (char *)&positions + (begin - first) * size, (size_t)((end - begin) * size));
        }
    }
}

/* Moves each byte's sorted valleys to the end of its bucket. */
static lw_status plant_valleys(const lwi_suffix_sort *sort) {
    planting work = {.sort = sort};
    lwi_chain_start(&work.read, (lwi_value){0});
    return lwi_suffix_tasks(sort, lwi_divide_up(lwi_valley_count(sort), PLANTED_WORDS), plant_task,
                            &work);
}

/* There are hundreds of spans, too many to call the pool for each. So one task leads the scans, and
 * each other waits for a share of its own. The leader takes any share that nobody has. */
typedef enum share_state { POSTED, CLAIMED, COUNTED, DONE, DISMISSED } share_state;

typedef struct share {
    _Alignas(LWI_ALIGNMENT) share_state state; /* accessed atomically */
    span part;
    bool is_last;
    _Alignas(LWI_ALIGNMENT) uint32_t counts[LWI_BYTE_VALUES]; /* what it adds to each bucket */
} share;

typedef struct team {
    induction work;
    int size;
    char *later_edges[LWI_BYTE_VALUES]; /* after the last share */
    share shares[MOST_SHARES];
} team;

static void set_state(share *of, share_state state) {
    __atomic_store_n(&of->state, state, __ATOMIC_RELEASE);
}

static share_state state_of(const share *of) {
    return __atomic_load_n(&of->state, __ATOMIC_ACQUIRE);
}

static void await_state(const share *of, share_state least) {
    for (int turns = 0; state_of(of) < least;) {
        lwi_wait_turn(&turns);
    }
}

static void count_share(const induction *work, span part, uint32_t *counts) {
    const uint8_t *before = work->sort->before;
    uint32_t tallies[TALLIES][LWI_BYTE_VALUES] = {0};
    int64_t i = part.begin;
    for (; i + TALLIES <= part.end; i += TALLIES) {
        for (int turn = 0; turn < TALLIES; turn++) {
            tallies[turn][before[i + turn]]++;
        }
    }
    for (; i < part.end; i++) {
        tallies[0][before[i]]++;
    }
    const int64_t skipped = __atomic_load_n(&work->whole_text, __ATOMIC_RELAXED);
    if (skipped >= part.begin && skipped < part.end) {
        tallies[0][before[skipped]]--;
    }
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        const uint32_t all =
            tallies[0][byte] + tallies[1][byte] + tallies[2][byte] + tallies[3][byte];
        counts[byte] = (byte < part.limit) == part.backward ? all : 0;
    }
}

/* Deals a share to buckets of its own, and points `firsts` at them. Dealing straight to the true
 * ones would have neighbouring workers pass cache lines to and fro. */
static void stage_share(const induction *work, const share *own, char *room, char **firsts) {
    const span part = own->part;
    char *edges[LWI_BYTE_VALUES];
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        firsts[byte] = room;
        room += (int64_t)own->counts[byte] * work->sort->index_size;
        edges[byte] = part.backward ? room : firsts[byte];
    }
    for (int64_t skipped = 0; skipped < part.end - part.begin; skipped += TILE) {
        spread(work, within(part, skipped, TILE), edges);
    }
}

/* Does a share, unless it is not there to be claimed. */
static bool try_share(team *all, int number) {
    share *own = &all->shares[number];
    share_state expected = POSTED;
    if (state_of(own) != POSTED ||
        !__atomic_compare_exchange_n(&own->state, &expected, CLAIMED, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED)) {
        return false;
    }
    const span part = own->part;
    fetch(&all->work, part);
    count_share(&all->work, part, own->counts);
    set_state(own, COUNTED);
    _Alignas(LWI_ALIGNMENT) char staged[MOST_SHARE_BYTES];
    char *firsts[LWI_BYTE_VALUES];
    stage_share(&all->work, own, staged, firsts);
    uint32_t earlier[LWI_BYTE_VALUES] = {0};
    for (const share *other = all->shares; other < own; other++) {
        await_state(other, COUNTED);
        for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
            earlier[byte] += other->counts[byte];
        }
    }
    const int64_t size = all->work.sort->index_size;
    const int64_t step = part.backward ? -size : size;
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        char *near = all->work.edges[byte] + earlier[byte] * step;
        char *far = near + own->counts[byte] * step;
        if (near != far) {
            memcpy(part.backward ? far : near, firsts[byte], (size_t)(own->counts[byte] * size));
        }
        if (own->is_last) {
            all->later_edges[byte] = far;
        }
    }
    set_state(own, DONE);
    return true;
}

static void scan_together(team *all, span whole, int share_count) {
    const int64_t each = lwi_divide_up(whole.end - whole.begin, share_count);
    for (int i = 0; i < share_count; i++) {
        all->shares[i].part = within(whole, i * each, each);
        all->shares[i].is_last = i == share_count - 1;
        set_state(&all->shares[i], POSTED);
    }
    for (int i = 0; i < share_count; i++) {
        (void)try_share(all, i);
    }
    for (int i = 0; i < share_count; i++) {
        await_state(&all->shares[i], DONE);
    }
    memcpy(all->work.edges, all->later_edges, sizeof all->later_edges);
}

static void scan(team *all, span whole) {
    const int64_t most = (int64_t)all->size * MOST_SHARE_BYTES / all->work.sort->index_size;
    for (int64_t done = 0; done < whole.end - whole.begin; done += most) {
        const span part = within(whole, done, most);
        const int share_count = (int)lwi_min(all->size, (part.end - part.begin) / LEAST_SHARE);
        if (share_count > 1) {
            scan_together(all, part, share_count);
            continue;
        }
        for (int64_t skipped = 0; skipped < part.end - part.begin; skipped += TILE) {
            const span tile = within(part, skipped, TILE);
            fetch(&all->work, tile);
            spread(&all->work, tile, all->work.edges);
        }
    }
}

static char *address_of(const lwi_suffix_sort *sort, int64_t place) {
    return (char *)sort->suffixes + place * sort->index_size;
}

static int64_t edge_place(const induction *work, int byte) {
    return (work->edges[byte] - (char *)work->sort->suffixes) >>
           (work->sort->index_size == 4 ? 2 : 3);
}

LWI_INLINE void put(char **edge, int size, bool backward, int64_t position) {
    *edge += backward ? -size : size;
    lwi_set_index(*edge, size, backward ? 0 : -1, position);
}

/* How many copies of `byte`, up to LONGEST_SKIP, come just before every suffix of a span. */
static int64_t shared_run(const lwi_suffix_sort *sort, span few, int byte) {
    int64_t shortest = LONGEST_SKIP;
    for (int64_t i = few.begin; i < few.end && shortest > 0; i++) {
        const int64_t position = lwi_index_at(sort->suffixes, sort->index_size, i);
        const int64_t most = lwi_min(shortest, position);
        const uint8_t *end = sort->text + position;
        shortest = 0;
        while (shortest + LWI_VECTOR_BYTES <= most &&
               lwi_equal_bits(lwi_load(end - shortest - LWI_VECTOR_BYTES),
                              lwi_splat((uint64_t)byte, 1),
                              LW_U8) == lwi_low_bits(LWI_VECTOR_BYTES)) {
            shortest += LWI_VECTOR_BYTES;
        }
        while (shortest < most && end[-1 - shortest] == byte) {
            shortest++;
        }
    }
    return shortest;
}

LWI_INLINE void copy_lowered(char *restrict target, const char *restrict source, int64_t count,
                             int64_t by, int size) {
    for (int64_t i = 0; i < count; i++) {
        lwi_set_index(target, size, i, lwi_index_at(source, size, i) - by);
    }
}

/* Each step back through a shared run induces the same span again, a byte earlier. Returns the last
 * of those spans. */
static span skip_run(induction *work, span few, int byte) {
    const lwi_suffix_sort *sort = work->sort;
    const int size = sort->index_size;
    const int64_t steps = shared_run(sort, few, byte);
    const int64_t count = few.end - few.begin;
    const int64_t stride = few.backward ? -count : count;
    for (int64_t done = 1; done <= steps; done *= 2) {
        const int64_t copied = lwi_min(done, steps + 1 - done) * count;
        char *source = address_of(sort, few.backward ? few.end - copied : few.begin);
        if (size == 4) {
            copy_lowered(source + done * stride * size, source, copied, done, 4);
        } else {
            copy_lowered(source + done * stride * size, source, copied, done, 8);
        }
    }
    memset(sort->before + (few.backward ? few.end - steps * count : few.begin), byte,
           (size_t)(steps * count));
    work->edges[byte] += steps * stride * size;
    few.begin += steps * stride;
    few.end += steps * stride;
    return few;
}

static void scan_few(induction *work, span few) {
    const lwi_suffix_sort *sort = work->sort;
    fetch(work, few);
    for (int64_t turn = 0; turn < few.end - few.begin; turn++) {
        const int64_t i = few.backward ? few.end - 1 - turn : few.begin + turn;
        const int64_t position = lwi_index_at(sort->suffixes, sort->index_size, i);
        if (position > 0 && (sort->before[i] < few.limit) == few.backward) {
            put(&work->edges[sort->before[i]], sort->index_size, few.backward, position - 1);
        }
    }
}

/* Scans a bucket's falling or rising suffixes, among which each span induces the next. */
static void scan_growing(team *all, int byte, bool backward) {
    induction *work = &all->work;
    int64_t place = work->sort->starts[byte + backward];
    for (int64_t edge = edge_place(work, byte); edge != place; edge = edge_place(work, byte)) {
        span next = {lwi_min(place, edge), lwi_max(place, edge), byte + backward, backward, false};
        if (next.end - next.begin < FEW) {
            next = skip_run(work, next, byte);
            scan_few(work, next);
        } else {
            scan(all, next);
        }
        place = backward ? next.begin : next.end;
    }
}

static void scan_forwards(team *all) {
    const lwi_suffix_sort *sort = all->work.sort;
    char **edges = all->work.edges;
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        edges[byte] = address_of(sort, sort->starts[byte]);
    }
    put(&edges[sort->text[sort->count - 1]], sort->index_size, false, sort->count - 1);
    for (int byte = 0; byte < LWI_BYTE_VALUES && !lwi_suffix_cancel_pending(sort); byte++) {
        scan_growing(all, byte, false);
        const int64_t end = sort->starts[byte + 1];
        const int64_t valleys = sort->valley_starts[byte + 1] - sort->valley_starts[byte];
        scan(all, (span){end - valleys, end, byte, false, false});
    }
}

static void scan_backwards(team *all) {
    const lwi_suffix_sort *sort = all->work.sort;
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        all->work.edges[byte] = address_of(sort, sort->starts[byte + 1]);
    }
    for (int byte = LWI_BYTE_VALUES - 1; byte >= 0 && !lwi_suffix_cancel_pending(sort); byte--) {
        scan_growing(all, byte, true);
        scan(all, (span){sort->starts[byte], edge_place(&all->work, byte), byte, true, true});
    }
}

static void induce_task(void *shared, int64_t task, int worker) {
    (void)worker;
    team *all = shared;
    if (task > 0) {
        for (int turns = 0; state_of(&all->shares[task]) != DISMISSED; lwi_wait_turn(&turns)) {
            turns = try_share(all, (int)task) ? 0 : turns;
        }
        return;
    }
    scan_forwards(all);
    scan_backwards(all);
    for (int i = 0; i < all->size; i++) {
        set_state(&all->shares[i], DISMISSED);
    }
}

static lw_status induce(const lwi_suffix_sort *sort) {
    team all;
    all.work.sort = sort;
    all.work.whole_text = -1;
    all.size = (int)lwi_min(sort->workers, MOST_SHARES);
    for (int i = 0; i < all.size; i++) {
        all.shares[i].state = DONE;
    }
    LWI_TRY(lwi_suffix_tasks(sort, all.size, induce_task, &all));
    return lwi_suffix_cancelled(sort);
}

lw_status LWI_CPU(lwi_sort_suffixes)(lwi_suffix_sort *sort) {
    bool planted = false;
    LWI_TRY(LWI_CPU(lwi_find_valleys)(sort));
    LWI_TRY(LWI_CPU(lwi_sort_by_phrases)(sort, &planted));
    if (!planted) {
        bool any_tied = false;
        LWI_TRY(LWI_CPU(lwi_list_valleys)(sort));
        LWI_TRY(LWI_CPU(lwi_sort_valleys)(sort, lwi_valley_count(sort), &any_tied));
        LWI_TRY(any_tied ? lwi_break_ties(sort) : plant_valleys(sort));
    }
    return induce(sort);
}
