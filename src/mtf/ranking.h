/* Move-to-front ranks without moving anything, for files named *_cpu.c.
 *
 * Let a symbol's key be the time at which it was last seen. Its rank is the number of times since
 * then, less those at which a symbol came a second time: those whose keys are greater than its own.
 * Within a batch that is a count which vectors do for many symbols at once, the same at any rank.
 */
#ifndef LWI_MTF_RANKING_H
#define LWI_MTF_RANKING_H

#include "mtf/vector_list.h"

enum { LWI_MTF_WORD = 64, LWI_MTF_BATCH = 128, LWI_MTF_KEY_LANES = LWI_VECTOR_BYTES / 2 };

/* Keeps the bytes that differ from the one before, the first from `front`, and counts them. The
 * others have rank 0. changes[w] marks those of the wth LWI_MTF_WORD bytes. `kept` may be `bytes`,
 * and has room for a vector more. */
static inline int64_t lwi_mtf_keep_changes(const uint8_t *bytes, int64_t count, uint8_t front,
                                           uint8_t *kept, uint64_t *changes) {
    lwi_vector before = lwi_splat(front, 1);
    int64_t total = 0;
    uint64_t word = 0;
    for (int64_t first = 0; first < count; first += LWI_VECTOR_BYTES) {
        const int64_t rest = count - first;
        const bool whole = rest >= LWI_VECTOR_BYTES;
        const lwi_vector vector =
            whole ? lwi_load(bytes + first) : lwi_load_part(bytes + first, rest);
        const uint64_t bits = ~lwi_equal_bits(vector, lwi_mtf_shifted(before, vector), LW_U8) &
                              lwi_low_bits(whole ? LWI_VECTOR_BYTES : rest);
        lwi_store_kept(kept + total, vector, bits, 1);
        total += __builtin_popcountll(bits);
        word = (first % LWI_MTF_WORD != 0 ? word : 0) | bits << first % LWI_MTF_WORD;
        changes[first / LWI_MTF_WORD] = word;
        before = vector;
    }
    return total;
}

LWI_INLINE lwi_i16s lwi_mtf_count_less(lwi_i16s counts, const int16_t *earlier, lwi_i16s keys) {
#if LWI_VECTOR_BYTES == 64
    const __mmask32 less = _mm512_cmpgt_epi16_mask((lwi_vector)keys, lwi_load(earlier));
    return (lwi_i16s)_mm512_mask_add_epi16((lwi_vector)counts, less, (lwi_vector)counts,
                                           lwi_splat(1, 2));
#else
    return counts - ((lwi_i16s)lwi_load(earlier) < keys);
#endif
}

/* The first `symbols` times are the list's. A vector of the greatest keys comes before `keys`. */
LWI_INLINE void lwi_mtf_rank_keys(const int16_t *keys, int count, int symbols, uint8_t *ranks) {
    typedef uint8_t narrow __attribute__((vector_size(LWI_MTF_KEY_LANES)));
    for (int first = 0; first < count; first += LWI_MTF_KEY_LANES) {
        const lwi_i16s own = (lwi_i16s)lwi_load(keys + first);
        lwi_i16s sums[4] = {(int16_t)(symbols - 1) - own};
        for (int from = -LWI_MTF_KEY_LANES; from < first; from += LWI_COUNT_OF(sums)) {
            for (int i = 0; i < LWI_COUNT_OF(sums); i++) {
                sums[i] = lwi_mtf_count_less(sums[i], keys + from + i, own);
            }
        }
        const narrow bytes = __builtin_convertvector(sums[0] + sums[1] + sums[2] + sums[3], narrow);
        memcpy(ranks + first, &bytes, sizeof bytes);
    }
}

/* Replaces bytes by their ranks, and leaves the list as it ends. It has `symbols` different bytes,
 * from back to front. A vector after the bytes is overwritten. */
static inline void lwi_mtf_rank(uint8_t *list, int symbols, uint8_t *bytes, int64_t count) {
    enum { TIMES = LWI_MTF_SYMBOLS + LWI_MTF_BATCH + LWI_VECTOR_BYTES };
    _Alignas(LWI_VECTOR_BYTES) uint8_t history[TIMES] = {0};
    _Alignas(LWI_VECTOR_BYTES) uint8_t superseded[TIMES];
    _Alignas(LWI_VECTOR_BYTES) int16_t padded_keys[LWI_MTF_KEY_LANES + LWI_MTF_BATCH] = {0};
    int16_t *keys = padded_keys + LWI_MTF_KEY_LANES;
    int16_t times[LWI_MTF_SYMBOLS];
    lwi_store(padded_keys, lwi_splat(INT16_MAX, 2));
    memcpy(history, list, (size_t)symbols);
    for (int64_t done = 0; done < count; done += LWI_MTF_BATCH) {
        const int batch = (int)lwi_min(LWI_MTF_BATCH, count - done);
#pragma GCC unroll 8
        for (int time = 0; time < symbols; time++) {
            times[history[time]] = (int16_t)time;
        }
        memset(superseded, 0, sizeof superseded);
        memcpy(history + symbols, bytes + done, (size_t)batch);
#pragma GCC unroll 4
        for (int i = 0; i < batch; i++) {
            const uint8_t symbol = bytes[done + i];
            const int16_t key = times[symbol];
            times[symbol] = (int16_t)(symbols + i);
            keys[i] = key;
            superseded[key] = 1;
        }
        lwi_mtf_rank_keys(keys, batch, symbols, bytes + done);
        for (int time = 0, kept = 0; kept < symbols; time += LWI_VECTOR_BYTES) {
            const uint64_t latest =
                lwi_equal_bits(lwi_load(superseded + time), (lwi_vector){0}, LW_U8);
            lwi_store_kept(history + kept, lwi_load(history + time), latest, 1);
            kept += __builtin_popcountll(latest);
        }
    }
    memcpy(list, history, (size_t)symbols);
}

#endif
