/* Sorting keys without values by vector partitions in place, on one thread.
 *
 * In the cache, partitions cost less a bit than a split does. They are not stable, which does not
 * show when equal keys are identical. Where keys seem evenly spread, a pivot is interpolated so
 * that the leaves come out nearly full. Elsewhere it is a very common key, or the median of a
 * sample. A part that uses up its budget is cut at the middle of its range, which bounds the depth.
 */
#include "merge/keys.h"
#include "sort/host_sort.h"

#include <stdlib.h>

/* Tuning. */
enum {
    LEAF = 4096,
    LEAF_BYTES = 16 << 10,
    LEAST_PART = 256,
    SAMPLES = 32,
    GLANCE = 8,
    SPARE_PARTITIONS = 8
};

_Static_assert(LEAF + LEAF / 2 <= LWI_SORT_LARGE_LEAF, "the last part must be a leaf");

/* Integer keys in the output, whose numbers lie from `low` to `high`. */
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
    const uint64_t middle = middle_of(keys);
    keys->even = numbers[SAMPLES * 3 / 8] <= middle && middle <= numbers[SAMPLES * 5 / 8];
    return numbers[SAMPLES / 2];
}

/* Sets `number` to that of some key, and says whether that key seems to be a large share. */
static bool find_common_key(const lwi_sorter *sorter, const lwi_sort_range *range,
                            uint64_t *number) {
    const void *keys = lwi_keys_at(sorter, range->side, range->begin);
    const int size = (int)sorter->key_size;
    const uint64_t key = lwi_bits_at(keys, size, range->count / 2);
    const int glances = range->repetitive ? 4 * GLANCE : GLANCE;
    const int64_t stretch = range->count / glances;
    int copies = 0;
    for (int glance = 0; glance < glances; glance++) {
        copies += lwi_bits_at(keys, size, glance * stretch + stretch / 2) == key;
    }
    *number = lwi_order_integer(key, range->order);
    return copies >= 2;
}

lwi_sort_range lwi_cut_below(const lwi_sorter *sorter, lwi_sort_range *range, uint64_t pivot) {
    lwi_sort_range lower = *range;
    void *keys = lwi_keys_at(sorter, range->side, range->begin);
    lower.count =
        lwi_kernels_for(sorter, range)->partition(keys, range->count, range->order, pivot);
    range->begin += lower.count;
    range->count -= lower.count;
    return lower;
}

static void halve(const lwi_sort_crew *crew, part keys, int64_t leaf) {
    while (keys.low < keys.high) {
        const int64_t count = keys.range.count;
        /* The lower part is to be whole leaves, so that only the last is short. */
        const int64_t aim = (count / lwi_leaf_fill(leaf) + 1) / 2 * lwi_leaf_fill(leaf);
        const bool within_budget = keys.budget-- > 0;
        bool interpolated = false;
        uint64_t pivot = 0;
        if (within_budget && count > LEAST_PART &&
            find_common_key(crew->sorter, &keys.range, &pivot)) {
            const lwi_key_survey survey = lwi_survey_alone(crew->sorter, &keys.range);
            if (survey.low == survey.high) {
                return;
            }
            keys.low = survey.low;
            keys.high = survey.high;
        } else if (count <= leaf + leaf / 2) {
            lwi_sort_alone(crew, 0, keys.range);
            return;
        } else if (within_budget && keys.even) {
            const double share = (double)aim / (double)count;
            pivot = keys.low + (uint64_t)((double)(keys.high - keys.low) * share);
            interpolated = true;
        } else {
            pivot = within_budget ? sampled_pivot(crew, &keys) : middle_of(&keys);
        }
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

/* Floats of one sign are integers, which fall in the first half and rise in the second. */
static void sort_by_sign(const lwi_sort_crew *crew, lwi_sort_range range) {
    const uint64_t sign = (uint64_t)1 << (8 * crew->sorter->key_size - 1);
    range.floats = false;
    range.order.flip ^= sign;
    lwi_sort_range falling = lwi_cut_below(crew->sorter, &range, sign);
    falling.order.flip = range.order.mask;
    range.order.flip = 0;
    lwi_sort_alone(crew, 0, falling);
    lwi_sort_alone(crew, 0, range);
}

void lwi_sort_by_halving(const lwi_sort_crew *crew, lwi_sort_range range,
                         const lwi_key_survey *survey) {
    const lwi_sorter *sorter = crew->sorter;
    lwi_settle(sorter, range);
    range.side = LWI_IN_OUTPUT;
    if (range.floats) {
        sort_by_sign(crew, range);
        return;
    }
    const int64_t leaf = lwi_min(LEAF, LEAF_BYTES / (int64_t)sorter->key_size);
    const int budget = 2 * lwi_bit_length((uint64_t)(range.count / leaf)) + SPARE_PARTITIONS;
    const bool even = !sorter->floats || range.depth > 0; /* a whole array's bits seldom are */
    halve(crew, (part){range, survey->low, survey->high, even, budget}, leaf);
}
