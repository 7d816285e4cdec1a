/* The inside of a group, and the steps in which its ranks talk.
 *
 * Every such step opens with a vote, and so does the end of a call. A rank that fails just returns,
 * and its last vote meets whichever one the others reach next. So all learn of the failure at once,
 * and an algorithm needs no error paths beyond LWI_TRY. */
#ifndef LWI_MPI_GROUP_H
#define LWI_MPI_GROUP_H

#include "core/portable.h"
#include "lanewise/mpi/operations.h"
#include "mpi/link.h"

enum { LWI_GATHER_BYTES = 1024, LWI_MOST_CLAUSES = 8, LWI_VERDICT_BYTES = 508 };

typedef struct lwi_verdict {
    lw_status status;
    char message[LWI_VERDICT_BYTES];
} lwi_verdict;

struct lw_mpi_group {
    lwi_link *link;
    lw_mpi_info info;
    int64_t round_bytes;
    lw_context *host; /* computes the same bits on every rank */
    void *gathered;   /* LWI_GATHER_BYTES for each rank */
    char *pinned;     /* NULL, or a round's outgoing bytes and then its incoming ones */

    int depth;           /* of calls within calls */
    lwi_verdict verdict; /* a failure that all know of stands until the outermost call ends */
    int culprit;         /* the rank that it came from */
    bool broken;         /* MPI itself has failed, so other ranks may not know */
};

/* Collective. Takes the link, even on failure. */
lw_status lwi_create_group(lwi_link *link, const lw_mpi_options *options, lw_mpi_group **group);

/* The two ends of a call. The second returns what all ranks agree on, except that an inner call
 * that succeeds leaves others' failures for the outer one to hear. */
void lwi_enter_group(lw_mpi_group *group);
lw_status lwi_leave_group(lw_mpi_group *group, lw_status status);

/* Runs `flow` between them, on the group's threads. */
lw_status lwi_run_together(lw_context *context, lw_mpi_group *group, lwi_backend *flow,
                           const void *job);

/* Runs `flow`, and takes back its scratch memory. */
static inline lw_status lwi_run_scoped(lw_context *context, lwi_backend *flow, const void *job) {
    return lwi_run(context, LWI_PORTABLE(flow), job, NULL, 0);
}

/* Scratch for `count` items where the context works. `field` is the address of a pointer. */
lw_status lwi_take_items(lw_context *context, int64_t count, size_t item_size, void *field);

/* The same on the host. */
lw_status lwi_take_host_items(lw_context *context, int64_t count, size_t item_size, void *field);

/* Something that must be the same on every rank. */
typedef struct lwi_clause {
    const char *name;
    int64_t value;
} lwi_clause;

/* A value for a clause about some bytes, which may be NULL. */
int64_t lwi_digest(const void *bytes, size_t count);

/* Fails unless every rank has reached the step of this name, with the same clauses. */
lw_status lwi_vote(lw_mpi_group *group, const char *step, const lwi_clause *clauses, int count);

/* Takes what a function of the link returned. */
lw_status lwi_check_link(lw_mpi_group *group, const char *problem);

/* Fills `gathered` with every rank's bytes, without gaps. */
lw_status lwi_gather_all(lw_mpi_group *group, const void *own, size_t bytes);

/* Sets *starts to host scratch with the global index of each rank's first element, and the end. */
lw_status lwi_find_starts(lw_context *context, lw_mpi_group *group, int64_t count,
                          int64_t **starts);

#endif
