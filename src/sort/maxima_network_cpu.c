/* The network for 32-bit words, where wide maxima are cheap. */
#define LWI_CHEAP_MAXIMA
#include "sort/host_network.h"

#if defined(__AVX512F__)
#define WORD LW_U32
#include "sort/network_typed.h"

void lwi_sort_columns_by_maxima(uint32_t *words, ptrdiff_t count) {
    sort_columns((row *)words, count);
}

void lwi_sort_words_by_maxima(uint32_t *words, int count, uint32_t *sorted) {
    sort_words((row *)words, count, (row *)sorted);
}
#endif
