/* The network for wide words. */
#include "sort/host_network.h"

#include "cpu/simd_sort.h"

#define WIDTH 2
#define HIGHEST ((lwi_u32s)((lwi_f64s){0} + __DBL_MAX__))

LWI_INLINE void order(lwi_u32s *low, lwi_u32s *high) {
    const lwi_u32s lesser = (lwi_u32s)lwi_lesser((lwi_vector)*low, (lwi_vector)*high, LW_F64);
    *high ^= *low ^ lesser;
    *low = lesser;
}

#include "sort/network_typed.h"

void LWI_CPU(lwi_sort_wide_words)(uint64_t *words, int count, uint64_t *sorted) {
    sort_words((row *)words, count, (row *)sorted);
}
