/* The network for columns of 64-bit integers. */
#include "sort/host_network.h"

#define WORD LW_I64
#include "sort/network_columns.h"

void LWI_CPU(lwi_sort_wide_columns)(int64_t *words, ptrdiff_t count) {
    sort_columns((row *)words, count);
}
