/* Finding where a group's minimum or maximum is. -0.0 matches +0.0, and NaN matches NaN. */
#ifndef LWI_SEARCH_H
#define LWI_SEARCH_H

#include "reduce/fold.h"

enum { LWI_LOCATE_BYTES = 4 * LWI_VECTOR_BYTES, LWI_MOST_LOCATED_BYTES = 256 << 10 };

/* The place of the first or the last set bit. */
LWI_INLINE int64_t lwi_place_in_word(uint64_t matches, bool last) {
    return last ? 63 - __builtin_clzll(matches) : __builtin_ctzll(matches);
}

/* Each gives the place of the first or the last match. */
typedef struct lwi_search {
    /* These look for a winner that a fold has found. Only an empty group has none, and gives -1. So
     * do long segments, which count as empty as they do in a fold. */
    int64_t (*run)(const char *input, int64_t count, const char *end, lwi_value wanted, bool last);
    void (*batch)(const lwi_batch *batch, const char *wanted, bool last, int64_t *places);
    /* Needs no fold, for LWI_LOCATE_BYTES to LWI_MOST_LOCATED_BYTES. Gives -1 for floats whose sum
     * is NaN, and so for any run that holds one. It prefetches unless the array is `cached`. */
    int64_t (*locate)(uint64_t flip, const char *input, int64_t count, bool last, bool cached);
} lwi_search;

const lwi_search *LWI_CPU(lwi_choose_search)(lw_type type);

/* Locates the winner of each row, for rows of one vector to LWI_LONGEST_CONTEST_BYTES and a type of
 * 2 bytes or more. Returns false, and writes nothing, for floats whose sum is NaN. It prefetches
 * unless the array is `cached`. */
enum { LWI_LONGEST_CONTEST_BYTES = 256 * LWI_VECTOR_BYTES };
bool LWI_CPU(lwi_hold_contest)(lw_type type, uint64_t flip, const lwi_batch *batch, bool last,
                               bool cached, int64_t *places);

#endif
