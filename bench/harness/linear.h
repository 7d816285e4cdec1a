/* The cases of tridiagonal systems and list ranking. Their peers are timed from Python. */
#ifndef BENCH_LINEAR_H
#define BENCH_LINEAR_H

#include "harness/harness.h"

extern const bench_extension bench_tridiagonal, bench_list_rank;

#endif
