/* The cases of segmented sort and multisplit, on 32-bit keys. */
#ifndef BENCH_GROUPING_H
#define BENCH_GROUPING_H

#include "harness/harness.h"

LWI_BEGIN_C

/* A multisplit is by the keys' leading `bits`, or by the same buckets given as splitters. Its pairs
 * have the keys as their values. */
typedef struct bench_grouping {
    bench_extension extension;
    int bits; /* 0 for a segmented sort */
    bool by_splitters;
} bench_grouping;

typedef enum bench_grouping_kind {
    BENCH_SEGMENTED,
    BENCH_SPLIT_32,
    BENCH_SPLIT_32_PAIRS,
    BENCH_SPLIT_32_SPLITTERS,
    BENCH_SPLIT_256,
    BENCH_GROUPINGS
} bench_grouping_kind;

extern const bench_grouping bench_groupings[BENCH_GROUPINGS];

/* NULL if the case is not one of these. */
const bench_grouping *bench_grouping_of(const bench_case *what);

LWI_END_C
#endif
