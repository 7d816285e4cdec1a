/* The cases of the sort by columns, merging, searching and the string sort. */
#ifndef BENCH_ORDERING_H
#define BENCH_ORDERING_H

#include "harness/harness.h"

LWI_BEGIN_C

/* Their `side` holds, for `count` elements of input:
 * - one column: nothing; two columns: the second, as BENCH_INDICES;
 * - merges: the input with each half sorted. The input itself serves as the values;
 * - the search: the input sorted. The input itself is the queries;
 * - strings: count + 1 offsets of 32 bits, and then the bytes. */
extern const bench_extension bench_one_column, bench_two_columns, bench_merge, bench_merge_pairs,
    bench_search, bench_words, bench_urls;

static inline const uint8_t *bench_string_data(const bench_work *work) {
    return (const uint8_t *)((const uint32_t *)work->side + work->count + 1);
}

LWI_END_C
#endif
