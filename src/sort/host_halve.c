/* Sorting keys without values by vector partitions in place, on one thread.
 *
 * In the cache, partitions cost less a bit than a split does. They are not stable, which does not
 * show when equal keys are identical. Where keys seem evenly spread, a pivot is interpolated so
 * that the leaves come out nearly full. Elsewhere it is the median of a sample. A part that uses up
 * its budget of partitions is cut at the middle of its range, which bounds the depth. */
#include "sort/host_sort.h"

#include <stdlib.h>

enum { LEAF_BYTES = 8 << 10, SAMPLES = 32, SPARE_PARTITIONS = 8 };

/* Keys in the output, whose numbers lie from `low` to `high`. */
typedef struct part {
    lwi_sort_range range;
    uint64_t low;
    uint64_t high;
    bool even;
    int budget;
} part;

static uint64_t middle_of(const part *keys) {
    return keys->low + (keys->high - keys->low) / 2;
}

/* Returns the median, and sets whether the middle of the range would have served too. */
static uint64_t sampled_pivot(const lwi_sort_crew *crew, part *keys) {
    uint64_t numbers[SAMPLES];
    lwi_sample_numbers(crew, &keys->range, SAMPLES, numbers);
    keys->even =
        numbers[SAMPLES * 3 / 8] <= middle_of(keys) && middle_of(keys) <= numbers[SAMPLES * 5 / 8];
    return numbers[SAMPLES / 2];
}

lwi_sort_range lwi_cut_below(const lwi_sorter *sorter, lwi_sort_range *range, uint64_t pivot) {
    lwi_sort_range lower = *range;
    lower.count = lwi_kernels_for(sorter, range)
                      ->partition(lwi_keys_at(sorter, range->side, range->begin), range->count,
                                  range->order, pivot);
    range->begin += lower.count;
    range->count -= lower.count;
    return lower;
}

static void halve(const lwi_sort_crew *crew, part keys, int64_t leaf) {
    while (keys.low < keys.high) {
        const int64_t count = keys.range.count;
        if (count <= leaf + leaf / 2) {
            lwi_sort_alone(crew, 0, keys.range);
            return;
        }
        /* The lower part is to be whole leaves, so that only the last is short. */
        const int64_t fill = lwi_leaf_fill(leaf);
        const int64_t aim = (count / fill + 1) / 2 * fill;
        const bool interpolated = keys.even;
        uint64_t pivot = keys.budget-- <= 0 ? middle_of(&keys)
                         : interpolated     ? keys.low + (uint64_t)((double)(keys.high - keys.low) *
                                                                ((double)aim / (double)count))
                                            : sampled_pivot(crew, &keys);
        pivot += pivot == keys.low;
        part lower = keys;
        lower.range = lwi_cut_below(crew->sorter, &keys.range, pivot);
        lower.high = pivot - 1;
        keys.low = pivot;
        if (interpolated) {
            keys.even = lower.even = llabs(lower.range.count - aim) < count / 4;
        }
        halve(crew, lower, leaf);
    }
}

void lwi_sort_by_halving(const lwi_sort_crew *crew, lwi_sort_range range,
                         const lwi_key_survey *survey) {
    const lwi_sorter *sorter = crew->sorter;
    lwi_settle(sorter, range);
    range.side = LWI_IN_OUTPUT;
    if (range.floats) {
        /* Floats of one sign are integers, which fall in the first half and rise in the second. */
        const uint64_t sign = (uint64_t)1 << (8 * sorter->key_size - 1);
        range.floats = false;
        range.order.flip ^= sign;
        lwi_sort_range halves[2];
        halves[0] = lwi_cut_below(sorter, &range, sign);
        halves[1] = range;
        for (int half = 0; half < 2; half++) {
            halves[half].order.flip = half == 0 ? range.order.mask : 0;
            lwi_sort_alone(crew, 0, halves[half]);
        }
        return;
    }
    const int64_t leaf = LEAF_BYTES / (int64_t)sorter->key_size;
    const int budget = 2 * lwi_bit_length((uint64_t)(range.count / leaf)) + SPARE_PARTITIONS;
    const bool even = !sorter->floats || range.depth > 0; /* a whole array's bits seldom are */
    halve(crew, (part){range, survey->low, survey->high, even, budget}, leaf);
}
