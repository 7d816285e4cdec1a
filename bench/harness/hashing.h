/* The cases of hash tables and of runs. */
#ifndef BENCH_HASHING_H
#define BENCH_HASHING_H

#include "harness/harness.h"

LWI_BEGIN_C

/* The input is the keys, and the output what finding each of them gives. A map has a load of 0.8
 * and memory from the start, and its values are in `side`. The id table starts from nothing. */
extern const bench_extension bench_map_insert, bench_map_find, bench_number_keys;

/* The keys are in `side`, in runs whose mean length is 2^bits, and the input is their values. The
 * output is each run's key, and the side output its length or sum. */
extern const bench_extension bench_unique, bench_run_lengths, bench_sum_by_key;

static inline bool bench_is_hashing(const bench_case *what) {
    const bench_extension *kind = what->extension;
    return kind == &bench_map_insert || kind == &bench_map_find || kind == &bench_number_keys;
}

static inline bool bench_is_runs(const bench_case *what) {
    const bench_extension *kind = what->extension;
    return kind == &bench_unique || kind == &bench_run_lengths || kind == &bench_sum_by_key;
}

/* A word after the keys, for the number of runs. */
static inline int64_t *bench_run_count(const bench_work *work) {
    return (int64_t *)work->side + work->count;
}

LWI_END_C
#endif
