/* A case makes one call on this rank's share. If that succeeds, it compares the results with those
 * of one process for the whole input, which every rank makes alike. */
#ifndef MPI_CASES_H
#define MPI_CASES_H

#include "lanewise_mpi.h"

#define REQUIRE(condition) require(condition, #condition, __FILE__, __LINE__)
#define REQUIRE_OK(call) REQUIRE((call) == LW_OK)

void require(bool holds, const char *text, const char *file, int line);

typedef struct setting {
    lw_context *context;
    lw_context *reference; /* on the CPU */
    lw_mpi_group *group;
    int rank;
    int ranks;
    int64_t count; /* of the whole input */
    int64_t first;
    int64_t own;
} setting;

typedef lw_status mpi_case(const setting *on);

mpi_case sort_case, fold_case, knn_case, neighbor_case, minimize_case;

#endif
