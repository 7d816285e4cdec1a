/* The counters that a GPU's binning and counting share. Binning clears them first. */
#ifndef LWI_TALLY_CUH
#define LWI_TALLY_CUH

#include "cuda/warp_scan.cuh"
#include "particles/probes.cuh"

struct lwi_tally {
    lwi_census census;
    int64_t listed;   /* chunks, when all are kept */
    uint32_t ordered; /* particles in job.order */
    uint32_t arrived; /* blocks of the search */
};

LWI_DEVICE int64_t lwi_add_to(int64_t *counter, int64_t amount) {
    return int64_t(atomicAdd(reinterpret_cast<unsigned long long *>(counter),
                             static_cast<unsigned long long>(amount)));
}

#endif
