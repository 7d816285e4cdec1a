/* The network for narrow words. */
#include "sort/host_network.h"

#define WORD LW_I16
#define HIGHEST ((lwi_u32s)lwi_splat(INT16_MAX, 2))
#include "sort/network_typed.h"

void LWI_CPU(lwi_sort_narrow_words)(int16_t *words, int count, int16_t *sorted) {
    sort_words((row *)words, count, (row *)sorted);
}
