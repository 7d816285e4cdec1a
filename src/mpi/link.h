/* All that the algorithms ask of MPI. They reach it through this table, and link.c needs nothing of
 * lanewise, so Python's extension holds the algorithms and loads MPI only when it is used. */
#ifndef LWI_MPI_LINK_H
#define LWI_MPI_LINK_H

#include <stdbool.h>
#include <stdint.h>

typedef struct lwi_link lwi_link;

/* The functions return NULL, or why they failed. */
struct lwi_link {
    int rank;
    int ranks;
    int threads; /* this rank's share of its machine */
    bool cuda_aware;

    const char *(*maximize)(lwi_link *link, int64_t *words, int count);
    const char *(*broadcast)(lwi_link *link, void *data, int bytes, int root);
    const char *(*gather)(lwi_link *link, const void *own, int bytes, void *all);
    /* Completes `all` on every rank. Each has written its own `bytes` at its `start`. */
    const char *(*complete)(lwi_link *link, void *all, const int *bytes, const int *starts);
    /* Word r goes to rank r, and word r comes from there. */
    const char *(*transpose)(lwi_link *link, const int64_t *sent, int64_t *received);

    /* Between two waits, one message may be started to each rank and one from each. */
    const char *(*send)(lwi_link *link, int peer, const void *data, int bytes);
    const char *(*receive)(lwi_link *link, int peer, void *data, int bytes);
    const char *(*wait)(lwi_link *link);

    void (*close)(lwi_link *link);
};

/* Collective. `communicator` is a Fortran handle. */
const char *lwi_open_link(int communicator, lwi_link **link);

#endif
