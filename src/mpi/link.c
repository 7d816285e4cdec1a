/* The link, on MPI. */
#include "mpi/link.h"

#include <mpi.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#define TRY_MPI(call)                                                                              \
    do {                                                                                           \
        const int code = (call);                                                                   \
        if (code != MPI_SUCCESS) {                                                                 \
            return explain(code);                                                                  \
        }                                                                                          \
    } while (0)

typedef struct mpi_link {
    lwi_link table;
    MPI_Comm communicator;
    int started;
    MPI_Request requests[];
} mpi_link;

static const char *explain(int code) {
    static _Thread_local char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    if (code == MPI_SUCCESS) {
        return NULL;
    }
    return MPI_Error_string(code, text, &length) == MPI_SUCCESS ? text : "an unknown error";
}

static MPI_Comm communicator_of(const lwi_link *link) {
    return ((const mpi_link *)link)->communicator;
}

static const char *maximize(lwi_link *link, int64_t *words, int count) {
    return explain(
        MPI_Allreduce(MPI_IN_PLACE, words, count, MPI_INT64_T, MPI_MAX, communicator_of(link)));
}

static const char *broadcast(lwi_link *link, void *data, int bytes, int root) {
    return explain(MPI_Bcast(data, bytes, MPI_BYTE, root, communicator_of(link)));
}

static const char *gather(lwi_link *link, const void *own, int bytes, void *all) {
    return explain(
        MPI_Allgather(own, bytes, MPI_BYTE, all, bytes, MPI_BYTE, communicator_of(link)));
}

static const char *complete(lwi_link *link, void *all, const int *bytes, const int *starts) {
    return explain(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, all, bytes, starts, MPI_BYTE,
                                  communicator_of(link)));
}

static const char *transpose(lwi_link *link, const int64_t *sent, int64_t *received) {
    return explain(
        MPI_Alltoall(sent, 1, MPI_INT64_T, received, 1, MPI_INT64_T, communicator_of(link)));
}

static MPI_Request *next_request(lwi_link *link) {
    mpi_link *own = (mpi_link *)link;
    own->requests[own->started] = MPI_REQUEST_NULL;
    return &own->requests[own->started++];
}

static const char *start_sending(lwi_link *link, int peer, const void *data, int bytes) {
    return explain(
        MPI_Isend(data, bytes, MPI_BYTE, peer, 0, communicator_of(link), next_request(link)));
}

static const char *start_receiving(lwi_link *link, int peer, void *data, int bytes) {
    return explain(
        MPI_Irecv(data, bytes, MPI_BYTE, peer, 0, communicator_of(link), next_request(link)));
}

static const char *wait_for_all(lwi_link *link) {
    mpi_link *own = (mpi_link *)link;
    const int started = own->started;
    own->started = 0;
    return explain(MPI_Waitall(started, own->requests, MPI_STATUSES_IGNORE));
}

static bool mpi_is_running(void) {
    int started = 0;
    int ended = 0;
    return MPI_Initialized(&started) == MPI_SUCCESS && MPI_Finalized(&ended) == MPI_SUCCESS &&
           started && !ended;
}

static void close_link(lwi_link *link) {
    if (mpi_is_running()) {
        (void)MPI_Comm_free(&((mpi_link *)link)->communicator);
    }
    free(link);
}

/* Each CPU is divided evenly among the ranks that may run on it. Ranks of the job outside the
 * communicator cannot be asked, so they count as taking an even part of the machine. */
static const char *share_cpus(MPI_Comm communicator, int *threads) {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    (void)sched_getaffinity(0, sizeof mask, &mask);
    int users[CPU_SETSIZE];
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        users[cpu] = CPU_ISSET(cpu, &mask) != 0;
    }
    MPI_Comm machine = MPI_COMM_NULL;
    int members = 0;
    TRY_MPI(MPI_Comm_split_type(communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine));
    TRY_MPI(MPI_Comm_size(machine, &members));
    TRY_MPI(MPI_Allreduce(MPI_IN_PLACE, users, CPU_SETSIZE, MPI_INT, MPI_SUM, machine));
    TRY_MPI(MPI_Comm_free(&machine));
    double share = 1e-9; /* so that three thirds make a whole */
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        share += CPU_ISSET(cpu, &mask) ? 1.0 / users[cpu] : 0;
    }
    const char *launched = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    const long residents = launched != NULL ? strtol(launched, NULL, 10) : 0;
    if (residents > members) {
        const double even = (double)sysconf(_SC_NPROCESSORS_ONLN) / (double)residents;
        share = even < share ? even : share;
    }
    *threads = share < 1 ? 1 : (int)share;
    return NULL;
}

static const char *describe(MPI_Comm communicator, lwi_link *table) {
    if (communicator == MPI_COMM_NULL) {
        return "is null";
    }
    int two_groups = 0;
    TRY_MPI(MPI_Comm_test_inter(communicator, &two_groups));
    if (two_groups) {
        return "is an intercommunicator";
    }
    TRY_MPI(MPI_Comm_rank(communicator, &table->rank));
    TRY_MPI(MPI_Comm_size(communicator, &table->ranks));
#ifdef MPIX_CUDA_AWARE_SUPPORT
    table->cuda_aware = MPIX_Query_cuda_support() == 1;
#endif
    return share_cpus(communicator, &table->threads);
}

static const char *duplicate(MPI_Comm communicator, mpi_link *own) {
    int lacking = own == NULL;
    TRY_MPI(MPI_Allreduce(MPI_IN_PLACE, &lacking, 1, MPI_INT, MPI_MAX, communicator));
    if (lacking || own == NULL) {
        return "a rank is out of memory";
    }
    return explain(MPI_Comm_dup(communicator, &own->communicator));
}

const char *lwi_open_link(int communicator, lwi_link **link) {
    if (!mpi_is_running()) {
        return "MPI is not running";
    }
    lwi_link table = {.maximize = maximize,
                      .broadcast = broadcast,
                      .gather = gather,
                      .complete = complete,
                      .transpose = transpose,
                      .send = start_sending,
                      .receive = start_receiving,
                      .wait = wait_for_all,
                      .close = close_link};
    const char *problem = describe(MPI_Comm_f2c(communicator), &table);
    if (problem != NULL) {
        return problem;
    }
    mpi_link *own = calloc(1, sizeof *own + 2 * (size_t)table.ranks * sizeof(MPI_Request));
    problem = duplicate(MPI_Comm_f2c(communicator), own);
    if (problem != NULL) {
        free(own);
        return problem;
    }
    own->table = table;
    *link = &own->table;
    return NULL;
}
