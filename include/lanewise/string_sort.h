/* Sorting strings of bytes.
 *
 * Bytes compare as unsigned numbers, and a string comes before any longer one that starts with it.
 * That is memcmp's order, and for UTF-8 the order of code points. The sort is stable in both
 * directions, and its time is linear in the bytes however long the shared prefixes are. */
#ifndef LANEWISE_STRING_SORT_H
#define LANEWISE_STRING_SORT_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lw_string_sort_options {
    size_t size;
    bool descending; /* default false */
    /* The default, -1, means Arrow's layout: there are count + 1 offsets that never decrease, and
     * string i is the bytes from offsets[i] up to offsets[i + 1].
     * With 0 to 255 there are `count` offsets, in any order, and string i runs from offsets[i] up
     * to the first such byte or the end of the data. */
    int terminator;
} lw_string_sort_options;

LW_API void lw_string_sort_options_init(lw_string_sort_options *options);

/* indices[i] is the number of the string that sorts to place i. Offsets and indices are 32 or
 * 64-bit integers, and the indices must hold count - 1. An offset outside 0..bytes, or one that
 * goes backwards in Arrow's layout, gives LW_ERROR_DATA.
 *
 * On a GPU the number of passes depends on the data, so the call waits for its stream and cannot be
 * captured in a graph. It takes fewer than 2^32 strings there. */
LW_API lw_status lw_argsort_strings(lw_context *context, const void *data, int64_t bytes,
                                    lw_type offset_type, const void *offsets, int64_t count,
                                    lw_type index_type, void *indices,
                                    const lw_string_sort_options *options);

#ifdef __cplusplus
}
#endif
#endif
