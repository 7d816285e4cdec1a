/* What the host learns before it can size a neighbour list, and a GPU's short way to it. */
#ifndef LWI_FEW_H
#define LWI_FEW_H

#include "particles/particles.h"

LWI_BEGIN_C

enum { LWI_FEW_PARTICLES = 512 };

/* These words lie together, from the end of the images' starts, so that one copy reads them. */
typedef struct lwi_census {
    int64_t images;
    lwi_findings findings;
} lwi_census;

typedef struct lwi_summary {
    lwi_census census;
    int64_t pairs;
    int64_t most_pairs;
} lwi_summary;

LWI_SCALAR lwi_census *lwi_census_of(const lwi_particle_job *job) {
    return (lwi_census *)(job->image_starts + 2 * job->particles.count);
}

/* Does everything up to the pairs' starts, for a narrow job of few particles and systems that has
 * room for job->images. If the census has a flaw or more images, no pairs are counted. */
lw_status lwi_count_few_cuda(lw_context *context, lwi_particle_job *job, lwi_summary *summary);

LWI_END_C
#endif
