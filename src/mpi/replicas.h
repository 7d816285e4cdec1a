/* Neighbour lists for which every rank takes a copy of all the particles, and finds its own rows.
 * No pair then travels, which repays the copies if the ranks are few beside a particle's pairs. */
#ifndef LWI_MPI_REPLICAS_H
#define LWI_MPI_REPLICAS_H

#include "mpi/group.h"

/* Both take a rank's particles, with positions where the context works, and the ranks' `starts`. */

/* Judges by a sample, and gives every rank the same answer. */
lw_status lwi_replicas_repay(lw_context *context, lw_mpi_group *group, const int64_t *starts,
                             const lw_particles *particles, double cutoff, bool *repay);

/* Sets *all to every rank's particles, with positions in scratch memory. */
lw_status lwi_replicate(lw_context *context, lw_mpi_group *group, const int64_t *starts,
                        const lw_particles *particles, lw_particles *all);

#endif
