/* Sorting a range that fits in cache, on one thread.
 *
 * Each item becomes a 32-bit word: the leading bits of its key's number, then its position. No two
 * words are equal, so the network's order is stable, and the positions say what to gather. Keys
 * that differ only in the bits left out are then sorted again among themselves. Keys
 * without values need no position, and are whole in words of 16, 32 or 62 bits if their range
 * allows. */
#include "cpu/items.h"
#include "sort/host_network.h"
#include "sort/host_sort.h"

_Static_assert(LWI_SORT_FEW % (LWI_SORT_MOST_LANES / 2) == 0, "places are whole vectors");
_Static_assert(LWI_SORT_LARGE_LEAF <= 1 << (32 - LWI_LOGARITHM_BITS), "a word must hold both");

/* A room holds the sorted words, and then first the unsorted ones and later gathered items. */
size_t lwi_leaf_bytes(const lwi_sorter *sorter, int count) {
    const int64_t item =
        lwi_max(sizeof(uint32_t), lwi_max((int64_t)sorter->key_size, (int64_t)sorter->value_size));
    const bool wide = sorter->key_size == sizeof(uint64_t) && sorter->value_size == 0;
    const int64_t wide_words = wide ? lwi_network_room((int)lwi_min(count, LWI_SORT_WIDE_LEAF)) : 0;
    return (size_t)lwi_max(lwi_network_room(count) * ((int64_t)sizeof(uint32_t) + item),
                           2 * wide_words * (int64_t)sizeof(uint64_t));
}

void lwi_write_positions(void *target, size_t size, int64_t first, int64_t count) {
    if (size == sizeof(uint32_t)) {
        for (int64_t i = 0; i < count; i++) {
            ((uint32_t *)target)[i] = (uint32_t)(first + i);
        }
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        ((int64_t *)target)[i] = first + i;
    }
}

void lwi_settle(const lwi_sorter *sorter, lwi_sort_range range) {
    const char *keys = lwi_keys_at(sorter, range.side, range.begin);
    const char *values = lwi_values_at(sorter, range.side, range.begin);
    char *sorted_values = lwi_values_at(sorter, LWI_IN_OUTPUT, range.begin);
    if (!sorter->argsort && sorter->keys[range.side] != sorter->keys[LWI_IN_OUTPUT]) {
        memcpy(lwi_keys_at(sorter, LWI_IN_OUTPUT, range.begin), keys,
               (size_t)range.count * sorter->key_size);
    }
    if (values == sorted_values) {
        return;
    }
    if (values == NULL) {
        lwi_write_positions(sorted_values, sorter->value_size, range.begin, range.count);
    } else {
        memcpy(sorted_values, values, (size_t)range.count * sorter->value_size);
    }
}

lwi_sort_range lwi_set_nans_aside(const lwi_sorter *sorter, lwi_sort_range range) {
    lwi_settle(sorter, range);
    range.side = LWI_IN_OUTPUT;
    range.count = lwi_kernels_for(sorter, &range)
                      ->move_nans_last(lwi_keys_at(sorter, range.side, range.begin), range.count);
    return range;
}

/* The bits of words[i] in `mask` are the position of the item that goes to place i. */
typedef struct permutation {
    const uint32_t *words;
    uint32_t mask;
    size_t count;
    char *spare; /* space for the items */
} permutation;

LWI_INLINE void gather_sized(char *target, const char *source, permutation order, size_t size) {
#pragma GCC unroll 4
    for (size_t i = 0; i < order.count; i++) {
        lwi_copy_item(target + i * size, source + (order.words[i] & order.mask) * size, size);
    }
}

/* `source` may be `target`, or NULL for the positions from `first` on. */
static void gather(char *target, const char *source, int64_t first, size_t size,
                   const permutation *order) {
    if (source == NULL) {
        lwi_write_positions(order->spare, size, first, (int64_t)order->count);
        source = order->spare;
    } else if (source == target) {
        source = memcpy(order->spare, source, order->count * size);
    }
    switch (size) {
    case 1:
        gather_sized(target, source, *order, 1);
        break;
    case 2:
        gather_sized(target, source, *order, 2);
        break;
    case 4:
        gather_sized(target, source, *order, 4);
        break;
    case 8:
        gather_sized(target, source, *order, 8);
        break;
    default:
        gather_sized(target, source, *order, size);
    }
}

static void gather_items(const lwi_sorter *sorter, const lwi_sort_range *range,
                         const permutation *order, bool with_keys) {
    if (with_keys) {
        gather(lwi_keys_at(sorter, LWI_IN_OUTPUT, range->begin),
               lwi_keys_at(sorter, range->side, range->begin), 0, sorter->key_size, order);
    }
    if (sorter->value_size != 0) {
        gather(lwi_values_at(sorter, LWI_IN_OUTPUT, range->begin),
               lwi_values_at(sorter, range->side, range->begin), range->begin, sorter->value_size,
               order);
    }
}

static void sort_few(const lwi_sorter *sorter, const lwi_sort_range *range) {
    const int count = (int)range->count;
    int64_t ranks[LWI_SORT_FEW];
    lwi_kernels_for(sorter, range)
        ->ranks(lwi_keys_at(sorter, range->side, range->begin), count, range->order, ranks);
    int64_t places[LWI_SORT_FEW];
    sorter->kernels->find_places(ranks, count, places);
    uint32_t positions[LWI_SORT_FEW];
    for (int i = 0; i < count; i++) {
        positions[places[i]] = (uint32_t)i;
    }
    _Alignas(uint64_t) char spare[LWI_SORT_FEW * LW_MAX_VALUE_SIZE];
    const permutation order = {positions, UINT32_MAX, (size_t)count, spare};
    gather_items(sorter, range, &order, !sorter->argsort);
}

/* Sorts each run of gathered items whose words tie and whose keys are out of order. */
static void break_ties(const lwi_sorter *sorter, const lwi_sort_range *range,
                       const permutation *order, void *room) {
    const int count = (int)range->count;
    uint8_t *marks = (uint8_t *)order->spare;
    lwi_kernels_for(sorter, range)
        ->mark_descents(lwi_keys_at(sorter, LWI_IN_OUTPUT, range->begin), count - 1, range->order,
                        marks);
    marks[count - 1] = 0;
    /* Long runs wait until the end, because sorting them overwrites the room. */
    struct {
        uint16_t begin;
        uint16_t count;
    } waiting[LWI_SORT_LARGE_LEAF / LWI_SORT_FEW];
    int waiting_count = 0;
    lwi_sort_range run = *range;
    run.side = LWI_IN_OUTPUT;
    const uint8_t *mark = memchr(marks, 1, (size_t)count);
    while (mark != NULL) {
        int begin = (int)(mark - marks);
        int end = begin + 2;
        const uint32_t word = order->words[begin];
        while (begin > 0 && (order->words[begin - 1] ^ word) <= order->mask) {
            begin--;
        }
        while (end < count && (order->words[end] ^ word) <= order->mask) {
            end++;
        }
        run.begin = range->begin + begin;
        run.count = end - begin;
        if (run.count <= LWI_SORT_FEW) {
            sort_few(sorter, &run);
        } else {
            waiting[waiting_count].begin = (uint16_t)begin;
            waiting[waiting_count++].count = (uint16_t)run.count;
        }
        mark = memchr(marks + end, 1, (size_t)(count - end));
    }
    for (int i = 0; i < waiting_count; i++) {
        run.begin = range->begin + waiting[i].begin;
        run.count = waiting[i].count;
        lwi_sort_leaf(sorter, run, room);
    }
}

/* Sorts keys whose numbers suffice, if they fit in words. Says whether they do. */
static bool sort_whole_keys(const lwi_sorter *sorter, const lwi_sort_range *range,
                            const lwi_key_survey *survey, void *room) {
    const lwi_key_kernels *kernels = lwi_kernels_for(sorter, range);
    const char *keys = lwi_keys_at(sorter, range->side, range->begin);
    char *output = lwi_keys_at(sorter, LWI_IN_OUTPUT, range->begin);
    const int count = (int)range->count;
    const int bits = lwi_bit_length(survey->high - survey->low);
    if (sorter->key_size == sizeof(int16_t) && count > LWI_LEAST_NARROW_ROOM / 2) {
        int16_t *words = (int16_t *)room + lwi_network_room(count);
        kernels->find_own_words(keys, count, (uint64_t)INT16_MIN, range->order, words);
        sorter->kernels->sort_narrow_words(words, count, room);
        kernels->restore_own(room, count, (uint64_t)INT16_MIN, range->order, output);
        return true;
    }
    if (bits <= 32) {
        uint32_t *words = (uint32_t *)room + lwi_network_room(count);
        const lwi_key_scale whole = {.order = range->order, .low = survey->low};
        if (sorter->key_size == sizeof *words) {
            kernels->find_own_words(keys, count, survey->low, range->order, words);
        } else {
            kernels->find_cells(keys, count, &whole, words);
        }
        sorter->kernels->sort_words(words, count, room);
        kernels->restore(room, count, survey->low, range->order, output);
        return true;
    }
    if (bits > LWI_WIDE_WORD_BITS || count > LWI_SORT_WIDE_LEAF) {
        return false;
    }
    uint64_t *words = (uint64_t *)room + lwi_network_room(count);
    const uint64_t low = survey->low - LWI_LOWEST_WIDE_WORD;
    kernels->find_own_words(keys, count, low, range->order, words);
    sorter->kernels->sort_wide_words(words, count, room);
    kernels->restore_own(room, count, low, range->order, output);
    return true;
}

void lwi_sort_leaf(const lwi_sorter *sorter, lwi_sort_range range, void *room) {
    if (range.count <= LWI_SORT_FEW) {
        sort_few(sorter, &range);
        return;
    }
    lwi_key_survey survey = {.high = range.order.mask};
    if (range.floats || survey.high > UINT32_MAX || !lwi_numbers_suffice(sorter, &range, &survey)) {
        survey = lwi_survey_alone(sorter, &range);
    }
    if (lwi_only_nans_intrude(sorter, &range, &survey)) {
        lwi_sort_leaf(sorter, lwi_set_nans_aside(sorter, range), room);
        return;
    }
    if (lwi_numbers_suffice(sorter, &range, &survey) &&
        sort_whole_keys(sorter, &range, &survey, room)) {
        return;
    }
    const lwi_key_kernels *kernels = lwi_kernels_for(sorter, &range);
    const char *keys = lwi_keys_at(sorter, range.side, range.begin);
    const int count = (int)range.count;
    uint32_t *sorted = room;
    uint32_t *words = sorted + lwi_network_room(count);
    const int position_bits = lwi_bit_length((uint64_t)count - 1);
    lwi_key_scale scale = lwi_fit_scale(sorter, &range, &survey, 32 - position_bits);
    const bool may_tie = scale.shift > lwi_idle_bits(range.order);
    if (may_tie && count >= LWI_SORT_SMALL_LEAF / 4) {
        lwi_allow_for_tail(sorter, &range, &scale);
    }
    scale.position_bits = position_bits;
    kernels->find_cells(keys, count, &scale, words);
    sorter->kernels->sort_words(words, count, sorted);
    const permutation order = {sorted, ((uint32_t)1 << position_bits) - 1, (size_t)count,
                               (char *)words};

    gather_items(sorter, &range, &order, may_tie || !sorter->argsort);
    if (may_tie) {
        break_ties(sorter, &range, &order, room);
    }
}

void lwi_sort_loose_keys(const lwi_sort_crew *crew, const lwi_sort_range *like, void *keys,
                         int count) {
    const lwi_sorter sorter = {.kernels = crew->sorter->kernels,
                               .key_size = crew->sorter->key_size,
                               .keys = {[LWI_IN_OUTPUT] = keys}};
    const lwi_sort_range range = {
        .count = count, .side = LWI_IN_OUTPUT, .floats = like->floats, .order = like->order};
    lwi_sort_leaf(&sorter, range, crew->rooms);
}
