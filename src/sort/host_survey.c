/* What the CPU sort learns about a range of keys before it moves them. */
#include "cpu/items.h"
#include "sort/host_sort.h"

#include <stdatomic.h>

typedef struct order_check {
    const lwi_sort_crew *crew;
    const lwi_sort_range *range;
    atomic_bool ordered;
} order_check;

/* Compares `count` keys from `begin` with their successors. */
static bool any_descent(const order_check *check, int64_t begin, int count) {
    const lwi_sorter *sorter = check->crew->sorter;
    const lwi_sort_range *range = check->range;
    uint8_t marks[LWI_SORT_BATCH];
    lwi_kernels_for(sorter, range)
        ->mark_descents(lwi_keys_at(sorter, range->side, begin), count, range->order, marks);
    return memchr(marks, 1, (size_t)count) != NULL;
}

static void check_piece(void *shared, int64_t task, int worker) {
    (void)worker;
    order_check *check = shared;
    const lwi_sort_range piece = lwi_crew_piece(check->crew, *check->range, task);
    const int64_t end =
        lwi_min(piece.begin + piece.count, check->range->begin + check->range->count - 1);
    for (int64_t next = piece.begin; next < end && check->ordered; next += LWI_SORT_BATCH) {
        if (any_descent(check, next, (int)lwi_min(LWI_SORT_BATCH, end - next))) {
            check->ordered = false;
        }
    }
}

lw_status lwi_check_order(const lwi_sort_crew *crew, const lwi_sort_range *range, bool *ordered) {
    enum { GLANCE = 32 };
    order_check check = {crew, range, true};
    *ordered = false;
    if (range->count > GLANCE && any_descent(&check, range->begin, GLANCE)) {
        return LW_OK;
    }
    LWI_TRY(lwi_crew_pass(crew, range, check_piece, &check));
    *ordered = check.ordered;
    return LW_OK;
}

typedef struct survey_work {
    const lwi_sort_crew *crew;
    const lwi_sort_range *range;
} survey_work;

static lwi_key_survey survey_keys(const lwi_sorter *sorter, const lwi_sort_range *range) {
    return lwi_kernels_for(sorter, range)
        ->survey(lwi_keys_at(sorter, range->side, range->begin), range->count, range->order);
}

static void survey_piece(void *shared, int64_t task, int worker) {
    (void)worker;
    const survey_work *work = shared;
    const lwi_sort_range piece = lwi_crew_piece(work->crew, *work->range, task);
    const lwi_key_survey survey = survey_keys(work->crew->sorter, &piece);
    memcpy(work->crew->table + task * LWI_SORT_MOST_BUCKETS, &survey, sizeof survey);
}

static lw_status survey_as_is(const lwi_sort_crew *crew, const lwi_sort_range *range,
                              lwi_key_survey *survey) {
    if (crew->context == NULL) {
        *survey = survey_keys(crew->sorter, range);
        return LW_OK;
    }
    survey_work work = {crew, range};
    LWI_TRY(lwi_crew_pass(crew, range, survey_piece, &work));
    *survey = (lwi_key_survey){.low = UINT64_MAX, .gap = UINT64_MAX};
    for (int64_t task = 0; task < lwi_crew_pieces(crew, range->count); task++) {
        lwi_key_survey part;
        memcpy(&part, crew->table + task * LWI_SORT_MOST_BUCKETS, sizeof part);
        survey->low = part.low < survey->low ? part.low : survey->low;
        survey->high = part.high > survey->high ? part.high : survey->high;
        survey->gap = part.gap < survey->gap ? part.gap : survey->gap;
        survey->nan |= part.nan;
        survey->negative_zero |= part.negative_zero;
    }
    return LW_OK;
}

/* Whether floats whose bits range as surveyed have one sign, and none is zero or NaN. */
static bool order_as_integers(const lwi_key_survey *bits, size_t size) {
    const uint64_t sign = bits->low & (uint64_t)1 << (8 * size - 1);
    return bits->low > sign && bits->high <= sign + lwi_infinity_bits(size);
}

lw_status lwi_survey_range(const lwi_sort_crew *crew, lwi_sort_range *range,
                           lwi_key_survey *survey) {
    if (!range->floats) {
        return survey_as_is(crew, range, survey);
    }
    const size_t size = crew->sorter->key_size;
    lwi_sort_range bits = *range;
    bits.floats = false;
    bits.order.flip = 0;
    /* The first few keys nearly always show a mixture of signs. */
    bits.count = lwi_min(range->count, 16);
    *survey = survey_keys(crew->sorter, &bits);
    bits.count = range->count;
    if (order_as_integers(survey, size)) {
        LWI_TRY(survey_as_is(crew, &bits, survey));
    }
    if (!order_as_integers(survey, size)) {
        return survey_as_is(crew, range, survey);
    }
    if ((survey->low ^ range->order.flip) >> (8 * size - 1) != 0) {
        bits.order.flip = bits.order.mask;
        *survey = (lwi_key_survey){.low = survey->high ^ bits.order.flip,
                                   .high = survey->low ^ bits.order.flip};
    }
    *range = bits;
    return LW_OK;
}

lwi_key_survey lwi_survey_alone(const lwi_sorter *sorter, lwi_sort_range *range) {
    lwi_key_survey survey;
    (void)lwi_survey_range(&(lwi_sort_crew){.sorter = sorter, .workers = 1}, range, &survey);
    return survey;
}

void lwi_take_sample(const lwi_sorter *sorter, const lwi_sort_range *range, int samples,
                     void *keys) {
    const int64_t stretch = range->count / samples;
    for (int sample = 0; sample < samples; sample++) {
        const int64_t place = range->begin + lwi_sampled_place(sample, stretch);
        lwi_copy_item((char *)keys + (size_t)sample * sorter->key_size,
                      lwi_keys_at(sorter, range->side, place), sorter->key_size);
    }
}

void lwi_sample_numbers(const lwi_sort_crew *crew, const lwi_sort_range *range, int samples,
                        uint64_t *numbers) {
    const lwi_sorter *sorter = crew->sorter;
    const size_t bytes = (size_t)samples * sorter->key_size;
    lwi_take_sample(sorter, range, samples, numbers);
    lwi_sort_loose_keys(crew, range, numbers, samples);
    lwi_kernels_for(sorter, range)
        ->ranks(memcpy(crew->rooms, numbers, bytes), samples, range->order, (int64_t *)numbers);
    for (int sample = 0; sample < samples; sample++) {
        numbers[sample] +=
            (uint64_t)1 << (sorter->key_size == 8 ? 63 : 31); /* what a rank lacks of its number */
    }
}
