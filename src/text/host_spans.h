/* Inducing from a span of suffixes, for step 4 of host_suffixes.h. A tile's preceding bytes are
 * fetched first, in a loop whose loads overlap. Vectors then pick the suffixes to deal. */
#ifndef LWI_TEXT_HOST_SPANS_H
#define LWI_TEXT_HOST_SPANS_H

#include "text/host_bytes.h"
#include "text/host_deal.h"
#include "text/host_suffixes.h"

enum {
    TILE = LWI_MOST_DEALT,
    CACHED_TEXT = 1 << 20, /* bytes; prefetching them would not pay */
    FEW = 24               /* shorter spans go one suffix at a time */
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

LWI_INLINE void fetch_sized(induction *work, int64_t begin, int64_t end, int size) {
    const void *suffixes = work->sort->suffixes;
    const uint8_t *text = work->sort->text;
    uint8_t *before = work->sort->before;
    const int64_t prefetched_end = work->sort->count > CACHED_TEXT ? end - LWI_PREFETCH_AHEAD : 0;
#pragma GCC unroll 4
    for (int64_t i = begin; i < end; i++) {
        int64_t position = lwi_index_at(suffixes, size, i);
        if (i < prefetched_end) {
            lwi_prefetch_text(text, lwi_index_at(suffixes, size, i + LWI_PREFETCH_AHEAD) - 1);
        }
        if (__builtin_expect(position == 0, 0)) {
            work->whole_text = i;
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

/* Lists the suffixes that a tile induces, and their first bytes. Returns how many. */
LWI_INLINE int64_t pick(const induction *work, span tile, void *positions, uint8_t *bytes,
                        int size) {
    const char *suffixes = work->sort->suffixes;
    const uint8_t *before = work->sort->before;
    const int64_t skipped = work->whole_text;
    const lwi_vector limit = lwi_splat((uint64_t)tile.limit, 1);
    /* As a byte, a limit of 256 is 0, which nothing is below. */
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

static int64_t length_of(span part) {
    return part.end - part.begin;
}

/* How many of a span's places a scan meets before a border between two places. */
static int64_t length_until(span whole, int64_t border) {
    const int64_t length = whole.backward ? whole.end - border : border - whole.begin;
    return lwi_max(0, lwi_min(length, length_of(whole)));
}

/* The part of a span that a scan meets after `skipped` places. */
static span within(span whole, int64_t skipped, int64_t count) {
    count = lwi_min(count, length_of(whole) - skipped);
    whole.begin = whole.backward ? whole.end - skipped - count : whole.begin + skipped;
    whole.end = whole.begin + count;
    return whole;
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

static void scan_few(induction *work, span few) {
    const lwi_suffix_sort *sort = work->sort;
    fetch(work, few);
    for (int64_t turn = 0; turn < length_of(few); turn++) {
        const int64_t i = few.backward ? few.end - 1 - turn : few.begin + turn;
        const int64_t position = lwi_index_at(sort->suffixes, sort->index_size, i);
        if (position > 0 && (sort->before[i] < few.limit) == few.backward) {
            put(&work->edges[sort->before[i]], sort->index_size, few.backward, position - 1);
        }
    }
}

static void scan(induction *work, span whole) {
    if (length_of(whole) < FEW) {
        scan_few(work, whole);
        return;
    }
    for (int64_t skipped = 0; skipped < length_of(whole); skipped += TILE) {
        const span tile = within(whole, skipped, TILE);
        fetch(work, tile);
        spread(work, tile, work->edges);
    }
}

#endif
