#ifndef LWI_MTF_PATTERNS_H
#define LWI_MTF_PATTERNS_H

#include <stdint.h>

/* Row r is the shuffle that moves byte r to the front. */
extern const uint8_t lwi_mtf_patterns[64][64] __attribute__((visibility("hidden")));

#endif
