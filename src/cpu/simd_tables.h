/* Shuffles for instruction sets that cannot compress a vector. */
#ifndef LWI_SIMD_TABLES_H
#define LWI_SIMD_TABLES_H

#include <stdint.h>

/* Byte k of row `bits` is the place of the kth set bit. The clear bits' places follow. */
extern const uint64_t lwi_set_places[256] __attribute__((visibility("hidden")));

/* The same where each of four bits stands for two neighbouring places. */
extern const uint64_t lwi_set_pair_places[16] __attribute__((visibility("hidden")));

#endif
