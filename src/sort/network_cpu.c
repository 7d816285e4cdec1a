/* The network for 32-bit words. */
#include "sort/host_network.h"

#define WORD LW_U32
#include "sort/network_typed.h"

void lwi_sort_words_avx2(uint32_t *words, int count, uint32_t *sorted);

void LWI_CPU(lwi_sort_columns)(uint32_t *words, ptrdiff_t count) {
    LWI_TRY_MAXIMA(lwi_sort_columns_by_maxima(words, count));
    sort_columns((row *)words, count);
}

void LWI_CPU(lwi_sort_words)(uint32_t *words, int count, uint32_t *sorted) {
#if defined(__AVX512F__)
    /* The least matrix is a square, so narrower vectors pad less. */
    if (count <= LANES * LANES / 2) {
        lwi_sort_words_avx2(words, count, sorted);
        return;
    }
#endif
    LWI_TRY_MAXIMA(lwi_sort_words_by_maxima(words, count, sorted));
    sort_words((row *)words, count, (row *)sorted);
}
