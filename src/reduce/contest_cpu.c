/* Finding the winners of many rows in one pass.
 *
 * Each lane keeps the least value that it has seen, and that value's rank: how far into the search
 * it came. A few rows go at once, because each minimum waits for the one before. Neighbouring lanes
 * then play each other in rounds, for all the rows together, so no step works on part of a vector.
 */
#include "cpu/simd_order.h"
#include "reduce/search.h"

enum { MOST_ROWS = 4, LEAST_AHEAD_BYTES = 4 << 10 };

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

/* Takes the vector at `offset` in each row, and prefetches as many in one stream from `ahead` on,
 * if that is not 0, which memory serves faster. The sum of floats shows a NaN. */
LWI_INLINE void take_vectors(lw_type type, uint64_t flip, const char *const *rows, int64_t offset,
                             int64_t ahead, lwi_vector ranks, leaders *lead, lwi_vector *sum) {
    const int count = rows_at_once(type);
    lwi_vector values[MOST_ROWS];
#pragma GCC unroll 4
    for (int row = 0; row < count; row++) {
        if (ahead != 0) {
            lwi_prefetch(rows[0],
                         (uint64_t)(ahead + count * offset + (int64_t)row * LWI_VECTOR_BYTES));
        }
        values[row] = lwi_to_operands(LW_MIN, type, flip, lwi_load(rows[row] + offset));
        lead[row].ranks =
            lwi_where_less(values[row], lead[row].least, type, ranks, lead[row].ranks);
        lead[row].least = lwi_lesser(values[row], lead[row].least, type);
    }
    if (lwi_is_float(type)) {
        sum[0] = lwi_combine(LW_SUM, type, sum[0], lwi_combine(LW_SUM, type, values[0], values[1]));
    }
    if (lwi_is_float(type) && count > 2) {
        sum[1] = lwi_combine(LW_SUM, type, sum[1], lwi_combine(LW_SUM, type, values[2], values[3]));
    }
}

/* Returns the rows from `first` on, each in its own part of the lanes. The last row stands in for
 * any that are missing, and a row's last vector may overlap the one before. */
LWI_INLINE leaders read_rows(lw_type type, uint64_t flip, lwi_batch batch, int64_t first, bool last,
                             bool cached, lwi_vector *sum) {
    const int size = lwi_lane_size(type);
    const int lanes = LWI_VECTOR_BYTES / size;
    const int count = rows_at_once(type);
    const int64_t top = batch.length * size - LWI_VECTOR_BYTES;
    const bool fetches = !cached && batch.pitch < 2 * batch.length;
    const int64_t ahead = !fetches ? 0 : lwi_max(LEAST_AHEAD_BYTES, count * batch.pitch * size);
    const lwi_vector lane_ranks = lwi_lane_numbers(size) ^ lwi_splat(last ? lanes - 1 : 0, size);
    const char *rows[MOST_ROWS];
    leaders lead[MOST_ROWS];
#pragma GCC unroll 4
    for (int row = 0; row < count; row++) {
        rows[row] = batch.input + lwi_min(first + row, batch.count - 1) * batch.pitch * size;
        lead[row] = (leaders){lwi_neutral(LW_MIN, type), lane_ranks};
    }
    const int64_t stride = last ? -LWI_VECTOR_BYTES : LWI_VECTOR_BYTES;
    int64_t offset = last ? top : 0;
    lwi_vector ranks = lane_ranks;
#pragma GCC unroll 1
    for (int64_t left = top; left > 0; left -= LWI_VECTOR_BYTES, offset += stride) {
        take_vectors(type, flip, rows, offset, ahead, ranks, lead, sum);
        ranks += lwi_splat(lanes, size);
    }
    take_vectors(type, flip, rows, last ? 0 : top, ahead,
                 lane_ranks + lwi_splat((uint64_t)(batch.length - lanes), size), lead, sum);
    const leaders front = play_round(type, lead[0], lead[1]);
    return count == 2 ? front : play_round(type, front, play_round(type, lead[2], lead[3]));
}

LWI_INLINE bool hold_contest(lw_type type, uint64_t flip, lwi_batch batch, bool last, bool cached,
                             int64_t *places) {
    const int size = lwi_lane_size(type);
    const int lanes = LWI_VECTOR_BYTES / size;
    leaders slots[LWI_BATCH_GROUPS / 2 + 1];
    lwi_vector sum[MOST_ROWS / 2] = {{0}, {0}};
    int64_t vectors = 0;
    for (int64_t first = 0; first < batch.count; first += rows_at_once(type)) {
        slots[vectors++] = read_rows(type, flip, batch, first, last, cached, sum);
    }
    const lwi_vector total = lwi_combine(LW_SUM, type, sum[0], sum[1]);
    if (lwi_is_float(type) && lwi_equal_bits(total, total, type) != lwi_low_bits(lanes)) {
        return false;
    }
#pragma GCC unroll 1
    for (int rows = rows_at_once(type); rows < lanes; rows *= 2) {
        for (int64_t pair = 0; 2 * pair < vectors; pair++) {
            slots[pair] =
                play_round(type, slots[2 * pair], slots[lwi_min(2 * pair + 1, vectors - 1)]);
        }
        vectors = (vectors + 1) / 2;
    }
    const int64_t origin = last ? batch.length - 1 : 0;
    const int64_t turn = -(int64_t)last;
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

bool LWI_CPU(lwi_hold_contest)(lw_type type, uint64_t flip, const lwi_batch *batch, bool last,
                               bool cached, int64_t *places) {
    switch (lwi_kernel_type(type)) {
    case LW_I16:
        return hold_contest(LW_I16, flip, *batch, last, cached, places);
    case LW_I32:
        return hold_contest(LW_I32, flip, *batch, last, cached, places);
    case LW_F32:
        return hold_contest(LW_F32, flip, *batch, last, cached, places);
    case LW_F64:
        return hold_contest(LW_F64, flip, *batch, last, cached, places);
    default:
        return hold_contest(LW_I64, flip, *batch, last, cached, places);
    }
}
