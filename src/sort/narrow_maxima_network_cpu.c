/* The network for narrow words, where wide maxima are cheap. */
#define LWI_CHEAP_MAXIMA
#include "sort/host_network.h"

#if defined(__AVX512F__)
#define WORD LW_I16
#include "sort/network_typed.h"

void lwi_sort_narrow_words_by_maxima(int16_t *words, int count, int16_t *sorted) {
    sort_words((row *)words, count, (row *)sorted);
}
#endif
