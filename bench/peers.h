/* The libraries that lanewise is timed beside. */
#ifndef BENCH_PEERS_H
#define BENCH_PEERS_H

#include "harness/harness.h"

LWI_BEGIN_C

/* vqsort for sorts, if the build has it, and a plain loop for the rest. */
extern const bench_rivals bench_cpu_rivals;
extern const bench_peer bench_vqsort;
const bench_peer *bench_abseil_peer(const bench_case *what);

/* CUB, and Thrust where CUB has no such call. */
const bench_rivals *bench_cuda_rivals(void);
extern const bench_peer bench_cub_grouping;
extern const bench_peer bench_cub_runs;
const bench_peer *bench_cub_ordering_peer(const bench_case *what);

#ifdef __CUDACC__
static inline lw_status bench_cuda_status(cudaError_t error) {
    return error == cudaSuccess ? LW_OK
                                : LWI_FAIL(LW_ERROR_DEVICE, "peer: %s", cudaGetErrorString(error));
}
#endif

LWI_END_C
#endif
