/* Where the CPU sort samples its keys. It stands alone, so that a test can mislead the sort. */
#ifndef LWI_SORT_HOST_SAMPLE_H
#define LWI_SORT_HOST_SAMPLE_H

#include <stdint.h>

/* 2^64 over it: a multiplier that mixes bits well. */
#define LWI_GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* One place in each of a row of stretches, which no period in the data follows. */
static inline int64_t lwi_sampled_place(int64_t sample, int64_t stretch) {
    const int64_t fraction = (int64_t)((uint64_t)(sample * sample) * LWI_GOLDEN_RATIO >> 48);
    return sample * stretch + (stretch * fraction >> 16);
}

#endif
