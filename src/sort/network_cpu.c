/* The network for 32-bit words. */
#include "sort/host_network.h"

#include "cpu/simd_sort.h"

#define WIDTH 1
#define HIGHEST (~(lwi_u32s){0})

LWI_INLINE void order(lwi_u32s *low, lwi_u32s *high) {
    const lwi_u32s lesser = lwi_lesser_words(*low, *high);
    *high = lwi_greater_words(*low, *high);
    *low = lesser;
}

#include "sort/network_typed.h"

void LWI_CPU(lwi_sort_columns)(uint32_t *words, ptrdiff_t count) {
    sort_columns((row *)words, count);
}

void LWI_CPU(lwi_sort_words)(uint32_t *words, int count, uint32_t *sorted) {
    sort_words((row *)words, count, (row *)sorted);
}
