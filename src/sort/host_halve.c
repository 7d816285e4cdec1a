/* Sorting integer keys without values that fit in the second-level cache, on one thread.
 *
 * At this size a few vector partitions cost less than one split. They are not stable, which does
 * not show when equal keys are identical. One sorted sample gives all the pivots, so they follow
 * any distribution, and a part that outlasts its pivots goes back to being split. */
#include "sort/host_sort.h"

typedef struct halving {
    const lwi_sort_crew *crew;
    const lwi_key_kernels *kernels;
    int64_t pivots[LWI_SORT_WIDELY_HALVED_BYTES / sizeof(uint32_t) / LWI_SORT_KEYS_PER_PIVOT];
} halving;

int64_t lwi_halving_limit(const lwi_sorter *sorter, const lwi_sort_range *range,
                          const lwi_key_survey *survey) {
    if (range->halved || lwi_kernels_for(sorter, range)->partition == NULL ||
        !lwi_numbers_suffice(sorter, range, survey)) {
        return 0;
    }
    return (lwi_has_wide_vectors(sorter) ? LWI_SORT_WIDELY_HALVED_BYTES : LWI_SORT_HALVED_BYTES) /
           (int64_t)sorter->key_size;
}

bool lwi_worth_halving(const lwi_sort_crew *crew, const lwi_sort_range *range,
                       const lwi_key_survey *survey) {
    return crew->workers == 1 && range->count <= lwi_halving_limit(crew->sorter, range, survey);
}

/* The range's sampled keys are pivots `first` up to `end`. */
static void halve(const halving *work, lwi_sort_range range, int first, int end) {
    const lwi_sorter *sorter = work->crew->sorter;
    const int leaf =
        lwi_has_wide_vectors(sorter) ? LWI_SORT_WIDELY_HALVED_LEAF : LWI_SORT_HALVED_LEAF;
    if (range.count <= leaf || end == first || work->pivots[first] == work->pivots[end - 1]) {
        (void)lwi_sort_range_with(*work->crew, range);
        return;
    }
    /* The pivot is the first of its value, and not the lowest, so both parts get keys. */
    int middle = (first + end) / 2;
    while (work->pivots[middle] == work->pivots[first]) {
        middle++;
    }
    while (work->pivots[middle - 1] == work->pivots[middle]) {
        middle--;
    }
    const char *keys = lwi_keys_at(sorter, range.side, range.begin);
    range.side = range.side == LWI_IN_SCRATCH ? LWI_IN_OUTPUT : LWI_IN_SCRATCH;
    lwi_sort_range lower = range;
    lower.count = work->kernels->partition(keys, range.count, range.order, work->pivots[middle],
                                           lwi_keys_at(sorter, range.side, range.begin));
    range.begin += lower.count;
    range.count -= lower.count;
    halve(work, lower, first, middle);
    halve(work, range, middle, end);
}

void lwi_sort_by_halving(const lwi_sort_crew *crew, lwi_sort_range range) {
    const lwi_sort_crew alone = {.sorter = crew->sorter, .workers = 1, .rooms = crew->rooms};
    halving work;
    work.crew = &alone;
    work.kernels = lwi_kernels_for(crew->sorter, &range);
    const int samples = (int)(range.count / LWI_SORT_KEYS_PER_PIVOT);
    uint64_t keys[LWI_COUNT_OF(work.pivots)];
    lwi_take_sample(crew->sorter, &range, samples, keys);
    lwi_sort_loose_keys(crew, &range, keys, samples);
    work.kernels->ranks(keys, samples, range.order, work.pivots);
    range.halved = true;
    halve(&work, range, 0, samples);
}
