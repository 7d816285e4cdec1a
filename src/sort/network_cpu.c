/* The network for 32-bit words. */
#include "sort/host_network.h"

#define WORD LW_U32
#include "sort/network_typed.h"

void LWI_CPU(lwi_sort_columns)(uint32_t *words, ptrdiff_t count) {
    LWI_TRY_MAXIMA(lwi_sort_columns_by_maxima(words, count));
    sort_columns((row *)words, count);
}

void LWI_CPU(lwi_sort_words)(uint32_t *words, int count, uint32_t *sorted) {
    LWI_TRY_MAXIMA(lwi_sort_words_by_maxima(words, count, sorted));
    sort_words((row *)words, count, (row *)sorted);
}
