/* Step 4 of host_suffixes.h, and the sequence of all four.
 *
 * A forward scan meets the suffixes in order and puts each falling one that starts a byte earlier
 * at the front of its byte's bucket. A backward scan does the same for the rising ones, from the
 * buckets' ends. Both go a span at a time: all that is in place so far in one bucket. A span's
 * preceding bytes are fetched first, in a loop whose loads overlap, and compared as vectors.
 * Threads share a long span by counting those bytes. */
#include "cpu/chain.h"
#include "text/host_bytes.h"
#include "text/host_deal.h"
#include "text/host_suffixes.h"

enum {
    PLANTED_WORDS = 4096, /* by one task */
    FEW = 24,             /* shorter spans go one suffix at a time */
    TILE = 1024,          /* suffixes fetched at once by a lone worker */
    LEAST_SHARE = 2048,   /* of a span, for one worker */
    MOST_SHARE = 1 << 16  /* which stays in its cache */
};

typedef struct induction {
    const lwi_suffix_sort *sort;
    int64_t whole_text;           /* the place of suffix 0, which induces nothing, or -1 */
    char *edges[LWI_BYTE_VALUES]; /* in each bucket, between filled and empty */
} induction;

/* Some places in one bucket, and what to do there. */
typedef struct span {
    int64_t begin;
    int64_t end;
    int limit; /* going forwards, bytes at least this induce; going backwards, those below it */
    bool backward;
    bool fetched;
} span;

LWI_INLINE int64_t index_at(const void *indices, int size, int64_t place) {
    return size == 4 ? ((const uint32_t *)indices)[place] : ((const int64_t *)indices)[place];
}

LWI_INLINE void set_index(void *indices, int size, int64_t place, int64_t index) {
    if (size == 4) {
        ((uint32_t *)indices)[place] = (uint32_t)index;
    } else {
        ((int64_t *)indices)[place] = index;
    }
}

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
        set_index(&positions, size, i, lwi_word_position(words[i], position_bits));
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

LWI_INLINE void fetch_sized(induction *work, int64_t begin, int64_t end, int size) {
    const void *suffixes = work->sort->suffixes;
    const uint8_t *text = work->sort->text;
    uint8_t *before = work->sort->before;
#pragma GCC unroll 4
    for (int64_t i = begin; i < end; i++) {
        int64_t position = index_at(suffixes, size, i);
        if (FAR)
            __builtin_prefetch(text - 1 + index_at(suffixes, size, lwi_min(i + FAR, end - 1)), 0,
                               LOCAL);
        if (__builtin_expect(position == 0, 0)) {
            __atomic_store_n(&work->whole_text, i, __ATOMIC_RELAXED);
            position = work->sort->count;
        }
        before[i] = text[position - 1];
    }
}

static void fetch(induction *work, span part) {
    if (part.fetched) {
        return;
    }
    if (work->sort->index_size == 4) {
        fetch_sized(work, part.begin, part.end, 4);
    } else {
        fetch_sized(work, part.begin, part.end, 8);
    }
}

/* Copies the suffixes of a tile that induce, and their bytes. Returns how many. */
LWI_INLINE int64_t pick(const induction *work, span tile, void *positions, uint8_t *bytes,
                        int size) {
    const char *suffixes = work->sort->suffixes;
    const uint8_t *before = work->sort->before;
    const int64_t skipped = __atomic_load_n(&work->whole_text, __ATOMIC_RELAXED);
    const lwi_vector limit = lwi_splat((uint64_t)tile.limit, 1);
    const uint64_t flip = tile.backward && tile.limit < LWI_BYTE_VALUES ? 0 : UINT64_MAX;
    const int lanes = LWI_VECTOR_BYTES / size;
    int64_t picked = 0;
    for (int64_t first = tile.begin; first < tile.end; first += LWI_VECTOR_BYTES) {
        const int64_t count = lwi_min(LWI_VECTOR_BYTES, tile.end - first);
        const bool whole = count == LWI_VECTOR_BYTES;
        const lwi_vector some =
            whole ? lwi_load(before + first) : lwi_load_part(before + first, count);
        uint64_t bits = (lwi_below_bits(some, limit) ^ flip) & lwi_low_bits(count);
        if ((uint64_t)(skipped - first) < LWI_VECTOR_BYTES) {
            bits &= ~((uint64_t)1 << (skipped - first));
        }
        lwi_store_kept(bytes + picked, some, bits, 1);
#pragma GCC unroll 8
        for (int i = 0; i < LWI_VECTOR_BYTES; i += lanes) {
            const char *source = suffixes + (first + i) * size;
            if (i >= count) {
                break;
            }
            const lwi_vector starts =
                whole ? lwi_load(source) : lwi_load_part(source, lwi_min(lanes, count - i) * size);
            const uint64_t kept = bits >> i & lwi_low_bits(lanes);
            const lwi_vector earlier = size == 4 ? (lwi_vector)((lwi_u32s)starts - 1) : starts - 1;
            lwi_store_kept((char *)positions + picked * size, earlier, kept, size);
            picked += __builtin_popcountll(kept);
        }
    }
    return picked;
}

LWI_INLINE void spread_sized(const induction *work, span tile, char **edges, int size) {
    _Alignas(LWI_ALIGNMENT) char positions[TILE * sizeof(int64_t) + LWI_VECTOR_BYTES];
    uint8_t bytes[TILE + LWI_VECTOR_BYTES];
    const int64_t count = pick(work, tile, positions, bytes, size);
    if (tile.backward) {
        lwi_deal(bytes, positions, count, size, true, edges);
    } else {
        lwi_deal(bytes, positions, count, size, false, edges);
    }
}

static void spread(const induction *work, span tile, char **edges) {
    if (work->sort->index_size == 4) {
        spread_sized(work, tile, edges, 4);
    } else {
        spread_sized(work, tile, edges, 8);
    }
}

/* The part of a span that a scan meets after `skipped` places. */
static span within(span whole, int64_t skipped, int64_t count) {
    count = lwi_min(count, whole.end - whole.begin - skipped);
    whole.begin = whole.backward ? whole.end - skipped - count : whole.begin + skipped;
    whole.end = whole.begin + count;
    return whole;
}

/* What one share of a span will add to each bucket. */
typedef struct share {
    bool counted; /* accessed atomically */
    uint32_t counts[LWI_BYTE_VALUES];
} share;

static void count_share(const induction *work, span part, uint32_t *counts) {
    const uint8_t *before = work->sort->before;
    uint32_t tallies[4][LWI_BYTE_VALUES] = {0};
    int64_t i = part.begin;
    for (; i + 4 <= part.end; i += 4) {
        for (int turn = 0; turn < 4; turn++) {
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

enum { MOST_SHARES = 32 };

typedef struct sharing {
    induction *work;
    span whole;
    int64_t each;
    int64_t share_count;
    char *edges[LWI_BYTE_VALUES]; /* before the span */
    share shares[MOST_SHARES];
} sharing;

static void share_task(void *shared, int64_t task, int worker) {
    (void)worker;
    sharing *all = shared;
    const span part = within(all->whole, task * all->each, all->each);
    fetch(all->work, part);
    const bool last = task == all->share_count - 1;
    if (!last) {
        count_share(all->work, part, all->shares[task].counts);
        __atomic_store_n(&all->shares[task].counted, true, __ATOMIC_RELEASE);
    }
    uint32_t earlier[LWI_BYTE_VALUES] = {0};
    for (int64_t other = 0; other < task; other++) {
        for (int turns = 0; !__atomic_load_n(&all->shares[other].counted, __ATOMIC_ACQUIRE);) {
            lwi_wait_turn(&turns);
        }
        for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
            earlier[byte] += all->shares[other].counts[byte];
        }
    }
    const int64_t step = (int64_t)all->work->sort->index_size * (part.backward ? -1 : 1);
    char *edges[LWI_BYTE_VALUES];
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        edges[byte] = all->edges[byte] + earlier[byte] * step;
    }
    for (int64_t skipped = 0; skipped < part.end - part.begin; skipped += TILE) {
        spread(all->work, within(part, skipped, TILE), edges);
    }
    if (last) {
        memcpy(all->work->edges, edges, sizeof edges);
    }
}

static lw_status scan_together(induction *work, span whole, int64_t share_count) {
    sharing all;
    all.work = work;
    all.whole = whole;
    all.each = lwi_divide_up(whole.end - whole.begin, share_count);
    all.share_count = share_count;
    memcpy(all.edges, work->edges, sizeof all.edges);
    for (int64_t i = 0; i < share_count; i++) {
        all.shares[i].counted = false;
    }
    return lwi_suffix_tasks(work->sort, share_count, share_task, &all);
}

static lw_status scan(induction *work, span whole) {
    const int64_t workers = lwi_min(work->sort->workers, MOST_SHARES);
    for (int64_t done = 0; done < whole.end - whole.begin; done += workers * MOST_SHARE) {
        const span part = within(whole, done, workers * MOST_SHARE);
        const int64_t share_count = lwi_min(workers, (part.end - part.begin) / LEAST_SHARE);
        if (share_count > 1) {
            LWI_TRY(scan_together(work, part, share_count));
            continue;
        }
        for (int64_t skipped = 0; skipped < part.end - part.begin; skipped += TILE) {
            const span tile = within(part, skipped, TILE);
            fetch(work, tile);
            spread(work, tile, work->edges);
        }
        LWI_TRY(lwi_suffix_cancelled(work->sort));
    }
    return LW_OK;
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
    set_index(*edge, size, backward ? 0 : -1, position);
}

/* Finishes a bucket's falling or rising suffixes, from `place` on, once few are pending. Each adds
 * at most one to its own bucket, so they stay few, though a run of its byte can keep them coming.
 */
LWI_INLINE void trickle(induction *work, int byte, int64_t place, bool backward) {
    const lwi_suffix_sort *sort = work->sort;
    char *suffixes = sort->suffixes;
    const uint8_t *text = sort->text;
    uint8_t *before = sort->before;
    const int size = sort->index_size;
    char *edge = work->edges[byte];
    while (suffixes + place * size != edge) {
        const int64_t here = backward ? --place : place++;
        const int64_t position = index_at(suffixes, size, here);
        if (position == 0) {
            fetch(work, (span){.begin = here, .end = here + 1});
            continue;
        }
        const uint8_t earlier = text[position - 1];
        before[here] = earlier;
        if (earlier == byte) {
            put(&edge, size, backward, position - 1);
        } else if ((earlier < byte) == backward) {
            put(&work->edges[earlier], size, backward, position - 1);
        }
    }
    work->edges[byte] = edge;
}

static lw_status scan_forwards(induction *work) {
    const lwi_suffix_sort *sort = work->sort;
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        work->edges[byte] = address_of(sort, sort->starts[byte]);
    }
    put(&work->edges[sort->text[sort->count - 1]], sort->index_size, false, sort->count - 1);
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        int64_t place = sort->starts[byte];
        while (edge_place(work, byte) - place >= FEW) {
            const span falling = {place, edge_place(work, byte), byte, false, false};
            LWI_TRY(scan(work, falling));
            place = falling.end;
        }
        trickle(work, byte, place, false);
        const int64_t end = sort->starts[byte + 1];
        const int64_t valleys = sort->valley_starts[byte + 1] - sort->valley_starts[byte];
        LWI_TRY(scan(work, (span){end - valleys, end, byte, false, false}));
    }
    return LW_OK;
}

static lw_status scan_backwards(induction *work) {
    const lwi_suffix_sort *sort = work->sort;
    for (int byte = 0; byte < LWI_BYTE_VALUES; byte++) {
        work->edges[byte] = address_of(sort, sort->starts[byte + 1]);
    }
    for (int byte = LWI_BYTE_VALUES - 1; byte >= 0; byte--) {
        int64_t place = sort->starts[byte + 1];
        while (place - edge_place(work, byte) >= FEW) {
            const span rising = {edge_place(work, byte), place, byte + 1, true, false};
            LWI_TRY(scan(work, rising));
            place = rising.begin;
        }
        trickle(work, byte, place, true);
        LWI_TRY(scan(work, (span){sort->starts[byte], edge_place(work, byte), byte, true, true}));
    }
    return LW_OK;
}

lw_status LWI_CPU(lwi_sort_suffixes)(lwi_suffix_sort *sort) {
    bool any_tied = false;
    LWI_TRY(LWI_CPU(lwi_find_valleys)(sort));
    LWI_TRY(LWI_CPU(lwi_sort_valleys)(sort, &any_tied));
    LWI_TRY(any_tied ? lwi_break_ties(sort) : plant_valleys(sort));
    induction work = {.sort = sort, .whole_text = -1};
    LWI_TRY(scan_forwards(&work));
    LWI_TRY(scan_backwards(&work));
    return LW_OK;
}
