/* The one public call that takes a type of MPI's. */
#include "lanewise_mpi.h"
#include "mpi/group.h"

lw_status lw_mpi_create(MPI_Comm communicator, const lw_mpi_options *options,
                        lw_mpi_group **group) {
    if (group != NULL) {
        *group = NULL;
    }
    lwi_link *link = NULL;
    const char *problem = lwi_open_link(MPI_Comm_c2f(communicator), &link);
    return problem != NULL ? LWI_FAIL(LW_ERROR_ARGUMENT, "communicator: %s", problem)
                           : lwi_create_group(link, options, group);
}
