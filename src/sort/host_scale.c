/* Choosing the map from keys to cells, and from cells to buckets. */
#include "sort/host_sort.h"

#include <float.h>
#include <math.h>

/* Only a plain scale promises to narrow the range, so only the first few splits may use another. */
enum { FREE_CHOICE_DEPTH = 3 };

enum { SAMPLES = 64, BINS = 16, PAIRS = SAMPLES * (SAMPLES - 1) / 2 };

/* Evenly spread keys seldom seem more crowded than this. */
static const double even_crowding = 1.25;

/* Floats' magnitudes seldom come near zero's, so closing that gap gains several bits. */
static uint64_t close_gap(uint64_t number, uint64_t gap, size_t size) {
    const uint64_t zero = (uint64_t)1 << (8 * size - 1);
    return number < zero ? number + gap : number > zero ? number - gap : zero;
}

lwi_key_scale lwi_fit_scale(const lwi_sorter *sorter, const lwi_sort_range *range,
                            const lwi_key_survey *survey, int bits) {
    const size_t size = sorter->key_size;
    /* A cell or two of the gap stay open, so that zero shares its cell with no other key. */
    const uint64_t extent =
        close_gap(survey->high, survey->gap, size) - close_gap(survey->low, survey->gap, size);
    const uint64_t open = extent >> (bits - 2);
    const uint64_t gap = survey->gap > open ? survey->gap - open : 0;
    lwi_key_scale scale = {.order = range->order,
                           .gap = gap,
                           .low = close_gap(survey->low, gap, size),
                           .clamps = survey->nan || survey->sampled};
    scale.high = close_gap(survey->high, gap, size) + survey->nan;
    scale.shift =
        (int)lwi_max(lwi_idle_bits(range->order), lwi_bit_length(scale.high - scale.low) - bits);
    scale.last_cell = (uint32_t)((scale.high - scale.low) >> scale.shift);
    return scale;
}

static lwi_key_scale logarithmic(lwi_key_scale scale) {
    const uint64_t extent = scale.high - scale.low;
    scale.logarithmic = true;
    scale.shift = (int)lwi_max(lwi_idle_bits(scale.order),
                               lwi_bit_length(extent >> LWI_LOGARITHM_INPUT_BITS));
    scale.last_cell = lwi_logarithmic_cell(extent >> scale.shift);
    return scale;
}

static double value_of(const lwi_sorter *sorter, const lwi_sort_range *range, uint64_t number) {
    const uint32_t offset = 0;
    lwi_value key = {.u64 = 0};
    lwi_kernels_for(sorter, range)->restore(&offset, 1, number, range->order, &key);
    return sorter->key_size == sizeof(float) ? key.f32 : key.f64;
}

/* Leaves the scale as it is if the values are too far apart or too close for a float's slope. */
static lwi_key_scale by_value(const lwi_sorter *sorter, const lwi_sort_range *range,
                              const lwi_key_survey *survey, lwi_key_scale scale) {
    const double origin = value_of(sorter, range, survey->low);
    const double extent = value_of(sorter, range, survey->high) - origin;
    const double most = sorter->key_size == sizeof(float) ? FLT_MAX : DBL_MAX;
    if (fabs(extent) < most && fabs(extent) > 2.0 * scale.last_cell / most) {
        scale.origin = origin;
        scale.slope = scale.last_cell / extent;
    }
    return scale;
}

void lwi_aim_scale(lwi_key_scale *scale, int buckets, int parts) {
    scale->fraction_bits = 32 - lwi_bit_length((uint64_t)buckets * (uint64_t)parts);
    scale->multiplier =
        ((uint32_t)buckets << scale->fraction_bits) / (scale->last_cell + 1) * (uint32_t)parts;
}

/* Estimated from how many pairs of sampled keys share a bin. */
static double crowding_of(const lwi_sorter *sorter, const lwi_sort_range *range,
                          lwi_key_scale scale, const void *keys) {
    uint32_t bins[SAMPLES];
    int counts[BINS] = {0};
    int pairs = 0;
    lwi_aim_scale(&scale, BINS, 1);
    lwi_find_buckets(sorter, range, &scale, keys, SAMPLES, bins);
    for (int sample = 0; sample < SAMPLES; sample++) {
        pairs += counts[bins[sample]]++;
    }
    return pairs * ((double)BINS / PAIRS);
}

double lwi_choose_scale(const lwi_sorter *sorter, const lwi_sort_range *range,
                        const lwi_key_survey *survey, int bits, lwi_key_scale *scale) {
    uint64_t keys[SAMPLES];
    lwi_take_sample(sorter, range, SAMPLES, keys);
    const lwi_key_scale plain = lwi_fit_scale(sorter, range, survey, bits);
    *scale = plain;
    double least = crowding_of(sorter, range, plain, keys);
    for (int kind = !sorter->floats;
         kind < 2 && least > even_crowding && range->depth < FREE_CHOICE_DEPTH; kind++) {
        const lwi_key_scale other =
            kind == 0 ? by_value(sorter, range, survey, plain) : logarithmic(plain);
        const double crowding = crowding_of(sorter, range, other, keys);
        if (crowding < least) {
            least = crowding;
            *scale = other;
        }
    }
    return least > even_crowding ? least : 1;
}

void lwi_allow_for_tail(const lwi_sorter *sorter, const lwi_sort_range *range,
                        lwi_key_scale *scale) {
    enum { GLANCE = 16, BOTTOM_SHARE = 64 };
    uint64_t keys[GLANCE];
    uint32_t cells[GLANCE];
    lwi_take_sample(sorter, range, GLANCE, keys);
    lwi_kernels_for(sorter, range)->find_cells(keys, GLANCE, scale, cells);
    int at_bottom = 0;
    for (int sample = 0; sample < GLANCE; sample++) {
        at_bottom += cells[sample] < scale->last_cell / BOTTOM_SHARE;
    }
    if (at_bottom > GLANCE / 2) {
        *scale = logarithmic(*scale);
    }
}
