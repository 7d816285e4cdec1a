/* Where the GPU sorts sample their keys. */
#ifndef LWI_SORT_SAMPLE_PLACE_H
#define LWI_SORT_SAMPLE_PLACE_H

#include "../core/base.h" /* so that a test can include this file alone */

/* A place within the given one of a row of stretches, with no pattern from each to the next. */
LWI_SCALAR uint32_t lwi_place_in(uint32_t stretch, uint32_t width) {
    uint32_t mixed = (stretch + 1) * 0x9e3779b1U;
    mixed = (mixed ^ mixed >> 15) * 0x85ebca6bU;
    return stretch * width + (uint32_t)((uint64_t)(mixed ^ mixed << 13) * width >> 32);
}

enum { LWI_SAMPLE_GRAIN = 4 };

/* The place of a sample of the input, for a stride that is a multiple of the grain. Whatever the
 * stride, only one key of each grain can be chosen, so a test can make keys that mislead. */
LWI_SCALAR uint32_t lwi_sample_place(uint32_t sample, uint32_t stride) {
    return lwi_place_in(lwi_place_in(sample, stride / LWI_SAMPLE_GRAIN), LWI_SAMPLE_GRAIN);
}

/* The stride that gives at most `wanted` samples. */
LWI_SCALAR uint32_t lwi_sample_stride(uint32_t count, uint32_t wanted) {
    return ((count - 1) / (wanted * LWI_SAMPLE_GRAIN) + 1) * LWI_SAMPLE_GRAIN;
}

#endif
