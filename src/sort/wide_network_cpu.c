/* The network for wide words. */
#include "sort/host_network.h"

#define WORD LW_F64
#include "sort/network_typed.h"

void LWI_CPU(lwi_sort_wide_words)(uint64_t *words, int count, uint64_t *sorted) {
    sort_words((row *)words, count, (row *)sorted);
}
