/* Sorting words in cache with a network, which takes the same time on any input. */
#ifndef LWI_SORT_HOST_NETWORK_H
#define LWI_SORT_HOST_NETWORK_H

#include "core/call.h"
#include "sort/key_order.h"

/* The words of room that sorting `count` of them needs. */
static inline int lwi_network_room(int count) {
    enum { LEAST = 256 };
    return count <= LEAST ? LEAST : 2 << (31 - __builtin_clz((unsigned)count - 1));
}

/* Sorts `words` into `sorted` and destroys them. Both have lwi_network_room(count) and are aligned
 * to LWI_ALIGNMENT. */
void LWI_CPU(lwi_sort_words)(uint32_t *words, int count, uint32_t *sorted);

/* Wide words lie from LWI_LOWEST_WIDE_WORD to 2^62 above it. There they are normal doubles in the
 * same order, and every instruction set has the minimum of doubles. */
#define LWI_LOWEST_WIDE_WORD ((uint64_t)1 << 52)
enum { LWI_WIDE_WORD_BITS = 62 };

/* lwi_sort_words for wide words. */
void LWI_CPU(lwi_sort_wide_words)(uint64_t *words, int count, uint64_t *sorted);

/* lwi_sort_words for more than half of LWI_LEAST_NARROW_ROOM signed words of 16 bits. */
enum { LWI_LEAST_NARROW_ROOM = 1024 };
void LWI_CPU(lwi_sort_narrow_words)(int16_t *words, int count, int16_t *sorted);

/* Sorts each column of `count` aligned rows of one vector each: a power of two, at least 8. */
void LWI_CPU(lwi_sort_columns)(uint32_t *words, ptrdiff_t count);
void LWI_CPU(lwi_sort_wide_columns)(int64_t *words, ptrdiff_t count);

/* With AVX-512, AMD's processors find a maximum sooner than the XOR that suits Intel's (see
 * simd_sort.h), and the networks take a quarter less time. So those are compiled both ways. */
void lwi_sort_words_by_maxima(uint32_t *words, int count, uint32_t *sorted);
void lwi_sort_narrow_words_by_maxima(int16_t *words, int count, int16_t *sorted);
void lwi_sort_columns_by_maxima(uint32_t *words, ptrdiff_t count);

/* Makes such a call and returns, if it suits the processor. */
#if defined(__AVX512F__)
#define LWI_TRY_MAXIMA(call)                                                                       \
    if (__builtin_cpu_is("amd")) {                                                                 \
        call;                                                                                      \
        return;                                                                                    \
    }
#else
#define LWI_TRY_MAXIMA(call)
#endif

enum { LWI_LARGEST_NEARBY_CELL = 17 };

/* Takes keys of 4 or 8 bytes in consecutive cells, none of whose keys sort after the next cell's,
 * and sorts each cell of up to LWI_LARGEST_NEARBY_CELL. Larger ones are only permuted. `sorted` may
 * be `keys`. Takes no bit range, NaN or -0.0. */
void LWI_CPU(lwi_sort_nearby)(const void *keys, int64_t count, size_t size, lwi_key_order order,
                              bool floats, void *sorted);

/* Turns the counts of cells, padded with zeros to whole vectors, into the places where they start.
 * Lists up to `most_large` of those over LWI_LARGEST_NEARBY_CELL, and returns how many. */
int LWI_CPU(lwi_place_cells)(uint32_t *counts, int cells, uint32_t *large, int most_large);

#endif
