/* Dividing space among the ranks, and sending points to the domains that need them. */
#ifndef LWI_MPI_DOMAINS_H
#define LWI_MPI_DOMAINS_H

#include "mpi/exchange.h"
#include "mpi/steps.h"

/* Sets `cuts`, in scratch memory, so that the domains hold about equal numbers of all ranks'
 * points. `stretches` is NULL for 1, or has an entry for each axis, on the host. */
lw_status lwi_cut_domains(lw_context *context, lw_mpi_group *group, const int64_t *starts,
                          const void *points, const double *stretches, lwi_domains *domains);

/* Visits in order of rank and then of point, so each rank gets its points in their global order.
 * The arrays are scratch. */
typedef struct lwi_route {
    lw_mpi_group *group;
    lwi_traffic traffic;
    int64_t count;    /* of the points */
    int64_t sent;     /* visits from here */
    int64_t received; /* and to here */
    int64_t *sources;
    int64_t *labels;
} lwi_route;

/* `visits` lacks only its outputs. */
lw_status lwi_plan_route(lw_context *context, lw_mpi_group *group, const lwi_visits *visits,
                         int64_t count, lwi_route *route);

/* Sends each visit's point, or its label. `field` is the address of a pointer, which gets scratch
 * with those that came here. */
lw_status lwi_send_points(lw_context *context, const lwi_route *route, const lwi_visits *visits,
                          void *field);
lw_status lwi_send_labels(lw_context *context, const lwi_route *route, void *field);

/* Answers each visit that came here with an item. `field` gets scratch with the answers to ours. */
lw_status lwi_send_back(lw_context *context, const lwi_route *route, size_t item_size,
                        const void *answers, void *field);

/* Turns `count` lengths into starts, and writes their total after them and to the host. */
lw_status lwi_lengths_to_starts(lw_context *context, int64_t *lengths, int64_t count,
                                int64_t *total);

#endif
