/* What a GPU's binning leaves for its search: a spot and a tag in each slot, and a probe for each
 * particle. */
#ifndef LWI_PROBES_CUH
#define LWI_PROBES_CUH

#include "cuda/launch.cuh"
#include "particles/pairs.h"

/* What the search needs of a particle's home. Only `width` axes are stored. In a small system the
 * place has no spread, and its hash and bucket are where the system's buckets begin and end. */
typedef struct __attribute__((aligned(16))) lwi_probe {
    uint32_t home; /* its slot */
    uint32_t system;
    lwi_place place;
} lwi_probe;

LWI_SCALAR int64_t lwi_probe_bytes(int width) {
    return width == LWI_NARROW ? 32 : (int64_t)sizeof(lwi_probe);
}

LWI_DEVICE lwi_probe *lwi_probe_of(const lwi_particle_job *job, int64_t particle, int width) {
    return (lwi_probe *)(job->probes + particle * lwi_probe_bytes(width));
}

LWI_DEVICE float lwi_spot_along(const lwi_particle_job *job, uint32_t slot, int axis) {
    return job->spots[(1 + axis) * job->pitch + slot].real;
}

#endif
