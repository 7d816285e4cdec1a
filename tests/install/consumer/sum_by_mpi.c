/* Each rank holds a million ones, and all learn the total. */
#include <lanewise_mpi.h>

#include <stdio.h>

enum { COUNT = 1000000 };

int main(int argc, char **argv) {
    static int32_t ones[COUNT];
    for (int i = 0; i < COUNT; i++) {
        ones[i] = 1;
    }
    int ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    lw_context *context = NULL;
    lw_mpi_group *group = NULL;
    int32_t total = 0;
    if (lw_context_create(NULL, &context) || lw_mpi_create(MPI_COMM_WORLD, NULL, &group) ||
        lw_mpi_reduce(context, group, LW_SUM, LW_I32, ones, COUNT, &total, NULL)) {
        (void)puts(lw_last_error());
    }
    lw_mpi_destroy(group);
    lw_context_destroy(context);
    MPI_Finalize();
    return total != ranks * COUNT;
}
