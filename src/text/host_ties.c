/* Step 3 of host_suffixes.h: ordering the valleys that are still tied.
 *
 * Tied valleys share their bytes up to the next valley, so they compare as those next ones do. The
 * members of the shorter text are therefore the tied valleys and their successors, in the text's
 * order, each named by its group's rank. Induced sorting orders its suffixes in linear time. */
#include "text/host_suffixes.h"

#include <string.h>

enum { AHEAD = 32 /* suffixes between a prefetch and its use */ };

/* Where buckets may go. */
typedef struct workshop {
    const lwi_suffix_sort *sort;
    void *room;
    size_t room_bytes;
} workshop;

/* No level has more symbols than there are valleys, so one request serves them all. */
static lw_status make_room(workshop *shop, size_t bytes) {
    if (bytes <= shop->room_bytes) {
        return LW_OK;
    }
    shop->room_bytes = (size_t)(lwi_valley_count(shop->sort) * shop->sort->index_size);
    return lwi_host_scratch(shop->sort->context, shop->room_bytes, &shop->room);
}

static inline bool bit_at(const uint64_t *bits, int64_t place) {
    return bits[place / 64] >> place % 64 & 1;
}

/* Adds each member's successor to the members, and turns the valleys' bits into the number of
 * members before each word. Returns the total. */
static int64_t add_successors(uint64_t *members, uint64_t *valleys, int64_t word_count) {
    int64_t total = 0;
    uint64_t seeking = 0;
    for (int64_t i = 0; i < word_count; i++) {
        /* A carry runs from just after a member through the places that are no valleys. */
        uint64_t reached = 0;
        const bool runs_on =
            __builtin_add_overflow(~valleys[i], members[i] << 1 | seeking, &reached);
        seeking = runs_on | members[i] >> 63;
        members[i] |= reached & valleys[i];
        valleys[i] = (uint64_t)total;
        total += __builtin_popcountll(members[i]);
    }
    return total;
}

void lwi_plant_positions(const lwi_suffix_sort *sort) {
    char *order = sort->suffixes;
    const int size = sort->index_size;
    for (int byte = LWI_BYTE_VALUES - 1; byte >= 0; byte--) {
        const int64_t count = sort->valley_starts[byte + 1] - sort->valley_starts[byte];
        memmove(order + (sort->starts[byte + 1] - count) * size,
                order + sort->valley_starts[byte] * size, (size_t)(count * size));
    }
}

#define INDEX uint32_t
#define TYPED(name) name##_narrow
#include "text/ties_typed.h"

#define INDEX int64_t
#define TYPED(name) name##_wide
#include "text/ties_typed.h"

lw_status lwi_break_ties(const lwi_suffix_sort *sort) {
    return sort->index_size == 4 ? break_ties_narrow(sort) : break_ties_wide(sort);
}

lw_status lwi_sort_names(const lwi_suffix_sort *sort, const uint32_t *names, int64_t count,
                         int64_t symbols, uint32_t *order) {
    workshop shop = {sort, sort->suffixes, (size_t)(lwi_valley_count(sort) * sort->index_size)};
    return sort_level_narrow(&shop, (level_narrow){names, count, symbols, order, NULL, NULL});
}
