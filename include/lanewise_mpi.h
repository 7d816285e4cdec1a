/* lanewise on arrays that are spread over the ranks of an MPI communicator.
 *
 * liblanewise-mpi holds all of lanewise, so it is the only library to link. */
#ifndef LANEWISE_MPI_H
#define LANEWISE_MPI_H

#include "lanewise.h"
#include "lanewise/mpi/group.h"
#include "lanewise/mpi/operations.h"

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Collective. Sets *group to a new group of an intracommunicator's ranks, or to NULL on failure.
 * It talks on a duplicate, so its messages never meet the caller's. */
LW_API lw_status lw_mpi_create(MPI_Comm communicator, const lw_mpi_options *options,
                               lw_mpi_group **group);

#ifdef __cplusplus
}
#endif
#endif
