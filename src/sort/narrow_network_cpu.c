/* The network for narrow words. */
#include "sort/host_network.h"

#define WORD LW_I16
#include "sort/network_typed.h"

void LWI_CPU(lwi_sort_narrow_words)(int16_t *words, int count, int16_t *sorted) {
    LWI_TRY_MAXIMA(lwi_sort_narrow_words_by_maxima(words, count, sorted));
    sort_words((row *)words, count, (row *)sorted);
}
