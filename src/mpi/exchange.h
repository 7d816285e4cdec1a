/* Moving arrays between ranks. */
#ifndef LWI_MPI_EXCHANGE_H
#define LWI_MPI_EXCHANGE_H

#include "mpi/group.h"

/* On the host: where the items for each rank start, and those from each, and then the ends. */
typedef struct lwi_traffic {
    int64_t *sent;
    int64_t *received;
} lwi_traffic;

static inline lwi_traffic lwi_reversed(lwi_traffic traffic) {
    return (lwi_traffic){traffic.received, traffic.sent};
}

/* Takes scratch for both tables. */
lw_status lwi_take_traffic(lw_context *context, const lw_mpi_group *group, lwi_traffic *traffic);

/* Fills `received` from every rank's `sent`. */
lw_status lwi_announce(lw_mpi_group *group, lwi_traffic traffic);

/* Both arrays are where the context works. */
lw_status lwi_exchange(lw_context *context, lw_mpi_group *group, lwi_traffic traffic,
                       size_t item_size, const void *outgoing, void *incoming);

/* Items from all over a spread array, in its order and the same on every rank. */
typedef struct lwi_sample {
    int64_t count; /* 0 only if the array is empty */
    int64_t *indices;
    char *items;
} lwi_sample;

/* Draws a sample into host scratch. It is never much larger than an even share. */
lw_status lwi_draw_sample(lw_context *context, lw_mpi_group *group, const int64_t *starts,
                          size_t item_size, const void *items, lwi_sample *sample);

#endif
