/* The cases of random numbers, vector operations and minimisers. Their peers are in
 * vector_bench.py; here they are set beside the copy, which moves two arrays of their input's size.
 */
#ifndef BENCH_VECTORS_H
#define BENCH_VECTORS_H

#include "harness/harness.h"

/* Arrays moved: random numbers 1, scale 2, axpy 3, dot 2, the largest norm 1, norms 4/3 and a FIRE
 * step 7. Counts are of elements, three to a vector. */
extern const bench_extension bench_uniform, bench_normal, bench_scale, bench_axpy, bench_dot,
    bench_largest_norm, bench_norms, bench_fire_step;

#endif
