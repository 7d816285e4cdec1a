/* Finding the winners of many rows in one pass.
 *
 * Each lane keeps the least value that it has seen, and that value's rank: how far into the search
 * it came. A few rows go at once, because each minimum waits for the one before. Neighbouring lanes
 * then play each other in rounds, for all the rows together, so no step works on part of a vector.
 * A long row is ranked only by windows of a few vectors, and its winning window is read again. */
#include "cpu/simd_order.h"
#include "reduce/search.h"

enum { MOST_ROWS = 4, WINDOWS_FROM_VECTORS = 12, LEAST_AHEAD_BYTES = 4 << 10 };

/* The first two are constants. */
typedef struct contest {
    lw_type type;
    int width; /* the vectors in a window */
    uint64_t flip;
    bool last;
    bool cached;
} contest;

typedef struct leaders {
    lwi_vector least;
    lwi_vector ranks;
} leaders;

/* Ranks have lanes of the values' size. The upper halves of 8 bytes are zero. */
LWI_INLINE lw_type rank_type(lw_type type) {
    return type == LW_I16 ? LW_I16 : LW_I32;
}

/* The winners among a's pairs of lanes, and then among b's. */
LWI_INLINE leaders play_round(lw_type type, leaders a, leaders b) {
    const int size = lwi_lane_size(type);
    const leaders even = {lwi_unzip(a.least, b.least, false, size),
                          lwi_unzip(a.ranks, b.ranks, false, size)};
    const leaders odd = {lwi_unzip(a.least, b.least, true, size),
                         lwi_unzip(a.ranks, b.ranks, true, size)};
    lwi_vector ranks = lwi_lesser(even.ranks, odd.ranks, rank_type(type));
    ranks = lwi_where_less(even.least, odd.least, type, even.ranks, ranks);
    ranks = lwi_where_less(odd.least, even.least, type, odd.ranks, ranks);
    return (leaders){lwi_unzipped(lwi_lesser(even.least, odd.least, type)), lwi_unzipped(ranks)};
}

LWI_INLINE int rows_at_once(lw_type type) {
    return (int)lwi_min(MOST_ROWS, LWI_VECTOR_BYTES / lwi_lane_size(type));
}

/* Takes the window at `offset` in each row. Unless `ahead` is 0 it prefetches as much from there
 * on, in one stream, which memory serves faster. The sum of floats shows a NaN. */
LWI_INLINE void take_windows(contest c, const char *const *rows, int64_t offset, int64_t ahead,
                             lwi_vector ranks, leaders *lead, lwi_vector *sum) {
    const int count = rows_at_once(c.type);
    const int64_t bytes = (int64_t)count * c.width * LWI_VECTOR_BYTES;
    if (ahead != 0) {
#pragma GCC unroll 16
        for (int64_t line = 0; line < bytes; line += LWI_CACHE_LINE) {
            lwi_prefetch(rows[0], (uint64_t)(ahead + count * offset + line));
        }
    }
#pragma GCC unroll 4
    for (int row = 0; row < count; row++) {
        const char *window = rows[row] + offset;
        lwi_vector least = lwi_to_operands(LW_MIN, c.type, c.flip, lwi_load(window));
        lwi_vector own_sum = least;
#pragma GCC unroll 4
        for (int64_t i = 1; i < c.width; i++) {
            const lwi_vector values =
                lwi_to_operands(LW_MIN, c.type, c.flip, lwi_load(window + i * LWI_VECTOR_BYTES));
            least = lwi_lesser(values, least, c.type);
            own_sum = lwi_combine(LW_SUM, c.type, own_sum, values);
        }
        lead[row].ranks = lwi_where_less(least, lead[row].least, c.type, ranks, lead[row].ranks);
        lead[row].least = lwi_lesser(least, lead[row].least, c.type);
        if (lwi_is_float(c.type)) {
            sum[row % 2] = lwi_combine(LW_SUM, c.type, sum[row % 2], own_sum);
        }
    }
}

/* Returns the rows from `first` on, each in its own part of the lanes. The last row stands in for
 * any that are missing, and a row's last window may overlap the one before. */
LWI_INLINE leaders read_rows(contest c, lwi_batch batch, int64_t first, lwi_vector *sum) {
    const int size = lwi_lane_size(c.type);
    const int lanes = LWI_VECTOR_BYTES / size;
    const int count = rows_at_once(c.type);
    const int64_t window = (int64_t)c.width * LWI_VECTOR_BYTES;
    const int64_t top = batch.length * size - window;
    const bool fetches = !c.cached && batch.pitch < 2 * batch.length;
    const int64_t ahead = fetches ? lwi_max(LEAST_AHEAD_BYTES, count * batch.pitch * size) : 0;
    const lwi_vector first_ranks =
        c.width > 1 ? (lwi_vector){0}
                    : lwi_lane_numbers(size) ^ lwi_splat(c.last ? lanes - 1 : 0, size);
    const char *rows[MOST_ROWS];
    leaders lead[MOST_ROWS];
#pragma GCC unroll 4
    for (int row = 0; row < count; row++) {
        rows[row] = batch.input + lwi_min(first + row, batch.count - 1) * batch.pitch * size;
        lead[row] = (leaders){lwi_neutral(LW_MIN, c.type), first_ranks};
    }
    const int64_t stride = c.last ? -window : window;
    int64_t offset = c.last ? top : 0;
    lwi_vector ranks = first_ranks;
#pragma GCC unroll 1
    for (int64_t left = top; left > 0; left -= window, offset += stride) {
        take_windows(c, rows, offset, ahead, ranks, lead, sum);
        ranks += lwi_splat((uint64_t)(window / size), size);
    }
    take_windows(c, rows, c.last ? 0 : top, ahead,
                 first_ranks + lwi_splat((uint64_t)(top / size), size), lead, sum);
    const leaders front = play_round(c.type, lead[0], lead[1]);
    return count == 2 ? front : play_round(c.type, front, play_round(c.type, lead[2], lead[3]));
}

/* Finds the winners in the winning windows. */
LWI_INLINE void search_windows(contest c, lwi_batch batch, const leaders *slots, int64_t *places) {
    const int size = lwi_lane_size(c.type);
    const int lanes = LWI_VECTOR_BYTES / size;
    for (int64_t row = 0; row < batch.count; row++) {
        uint64_t least = 0;
        memcpy(&least, (const char *)&slots[row / lanes].least + row % lanes * size, (size_t)size);
        const lwi_vector wanted = lwi_splat(least ^ c.flip, size);
        uint64_t rank = 0;
        memcpy(&rank, (const char *)&slots[row / lanes].ranks + row % lanes * size, (size_t)size);
        const int64_t begin =
            c.last ? batch.length - (int64_t)c.width * lanes - (int64_t)rank : (int64_t)rank;
        const char *window = batch.input + (row * batch.pitch + begin) * size;
        uint64_t matches = 0;
#pragma GCC unroll 4
        for (int64_t i = 0; i < c.width; i++) {
            matches |= lwi_equal_bits(lwi_load(window + i * LWI_VECTOR_BYTES), wanted, c.type)
                       << i * lanes;
        }
        places[row] = begin + lwi_place_in_word(matches, c.last);
    }
}

LWI_INLINE bool hold_contest(contest c, lwi_batch batch, int64_t *places) {
    const int size = lwi_lane_size(c.type);
    const int lanes = LWI_VECTOR_BYTES / size;
    leaders slots[LWI_BATCH_GROUPS / 2];
    lwi_vector sum[2] = {{0}, {0}};
    int64_t vectors = 0;
    for (int64_t first = 0; first < batch.count; first += rows_at_once(c.type)) {
        slots[vectors++] = read_rows(c, batch, first, sum);
    }
    const lwi_vector total = lwi_combine(LW_SUM, c.type, sum[0], sum[1]);
    if (lwi_is_float(c.type) && lwi_equal_bits(total, total, c.type) != lwi_low_bits(lanes)) {
        return false;
    }
#pragma GCC unroll 1
    for (int rows = rows_at_once(c.type); rows < lanes; rows *= 2) {
        for (int64_t pair = 0; 2 * pair < vectors; pair++) {
            slots[pair] =
                play_round(c.type, slots[2 * pair], slots[lwi_min(2 * pair + 1, vectors - 1)]);
        }
        vectors = (vectors + 1) / 2;
    }
    if (c.width > 1) {
        search_windows(c, batch, slots, places);
        return true;
    }
    const int64_t origin = c.last ? batch.length - 1 : 0;
    const int64_t turn = -(int64_t)c.last;
    for (int64_t first = 0; first < batch.count; first += LWI_VECTOR_BYTES / 8) {
        const char *ranks = (const char *)&slots[first / lanes].ranks + first % lanes * size;
        const lwi_vector found = origin + ((lwi_load_extended(ranks, size, 8) ^ turn) - turn);
        if (batch.count - first < LWI_VECTOR_BYTES / 8) {
            lwi_store_part(places + first, found, (batch.count - first) * 8);
        } else {
            lwi_store(places + first, found);
        }
    }
    return true;
}

LWI_INLINE bool hold_as(lw_type type, contest c, const lwi_batch *batch, int64_t *places) {
    const int size = lwi_lane_size(type);
    c.type = type;
    if (batch->length * size < (int64_t)WINDOWS_FROM_VECTORS * LWI_VECTOR_BYTES) {
        c.width = 1;
        return hold_contest(c, *batch, places);
    }
    c.width = LWI_VECTOR_BYTES / size > 16 ? 2 : 4; /* so that a window's matches fit a word */
    return hold_contest(c, *batch, places);
}

bool LWI_CPU(lwi_hold_contest)(lw_type type, uint64_t flip, const lwi_batch *batch, bool last,
                               bool cached, int64_t *places) {
    const contest c = {.flip = flip, .last = last, .cached = cached};
    switch (lwi_kernel_type(type)) {
    case LW_I16:
        return hold_as(LW_I16, c, batch, places);
    case LW_I32:
        return hold_as(LW_I32, c, batch, places);
    case LW_F32:
        return hold_as(LW_F32, c, batch, places);
    case LW_F64:
        return hold_as(LW_F64, c, batch, places);
    default:
        return hold_as(LW_I64, c, batch, places);
    }
}
