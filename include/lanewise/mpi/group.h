/* A group is the ranks that work together. lanewise_mpi.h makes one from a communicator.
 *
 * A spread array is its ranks' shares, in order of rank, and a global index counts through them
 * all. Shares may be uneven or empty. Calls on a group keep the rules of context.h, and these:
 * - They are collective. Every rank makes the same calls in the same order, with the same types and
 *   options; otherwise all get LW_ERROR_ARGUMENT. Each may use any device.
 * - A failure on any rank gives every rank its status and message. The group is still usable. The
 *   exceptions are a NULL group, and a failure of MPI itself, which gives LW_ERROR_DEVICE wherever
 *   the communicator's error handler returns.
 * - They wait for the context's stream, so a graph cannot capture them.
 * - They use at most the group's threads, and call MPI on the calling thread alone.
 * - A group serves one call at a time, except that a minimiser's function may use it. A failure
 *   there ends the minimisation on every rank. */
#ifndef LANEWISE_MPI_GROUP_H
#define LANEWISE_MPI_GROUP_H

#include "../context.h"

#ifdef __cplusplus
extern "C" {
#endif

#define LW_MPI_MAX_RANKS 65536

typedef struct lw_mpi_group lw_mpi_group;

typedef struct lw_mpi_options {
    size_t size;
    /* The most threads of this rank's calls. Default 0: its share of the CPUs that it may run on,
     * which it divides with the other ranks that may run there. */
    int threads;
    /* 1 hands MPI device memory, and 0 goes through pinned memory. Default -1: ask MPI. */
    int cuda_aware;
    /* An exchange of any size goes in rounds, in which a rank sends at most this many bytes. From
     * the number of ranks to 2^30; default 0, for 16 MiB or 64 KiB a rank if that is more. */
    int64_t round_bytes;
} lw_mpi_options;

typedef struct lw_mpi_info {
    int rank;
    int ranks;
    int threads; /* give the same to contexts that do other work on this rank */
    bool cuda_aware;
    int64_t bytes_sent; /* by this rank to others so far: elements, samples and counts */
} lw_mpi_info;

/* Where a rank's share lies in a spread array. */
typedef struct lw_mpi_share {
    int64_t total;
    int64_t first; /* the global index of its first element */
    int64_t even;  /* what it would hold if shares were even, the lowest ranks having 1 more */
} lw_mpi_share;

LW_API void lw_mpi_options_init(lw_mpi_options *options);

/* Collective, before MPI_Finalize. NULL is ignored. */
LW_API void lw_mpi_destroy(lw_mpi_group *group);

/* Not collective. */
LW_API lw_status lw_mpi_describe(const lw_mpi_group *group, lw_mpi_info *info);

/* `count` is the size of this rank's share. */
LW_API lw_status lw_mpi_locate(lw_mpi_group *group, int64_t count, lw_mpi_share *share);

/* Shares the outcome of the caller's own work: gives every rank the status and lw_last_error of the
 * lowest one that failed, or LW_OK. A rank that has failed may call this in place of whichever call
 * the others make next, which then fails likewise. */
LW_API lw_status lw_mpi_agree(lw_mpi_group *group, lw_status status);

#ifdef __cplusplus
}
#endif
#endif
