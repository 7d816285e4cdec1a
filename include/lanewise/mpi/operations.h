/* Operations on spread arrays. Each gives what its namesake gives for the whole array, except that
 * float sums and products may differ in rounding. Counts are those of this rank's share. */
#ifndef LANEWISE_MPI_OPERATIONS_H
#define LANEWISE_MPI_OPERATIONS_H

#include "../knn.h"
#include "../minimize.h"
#include "../neighbors.h"
#include "../reduce.h"
#include "../scan.h"
#include "../sort.h"
#include "group.h"

#ifdef __cplusplus
extern "C" {
#endif

/* These four write one result, with the same bits on every rank. An index is global, and -1 if
 * every share is empty. The dot product takes `count` floats or doubles. */
LW_API lw_status lw_mpi_reduce(lw_context *context, lw_mpi_group *group, lw_op op, lw_type type,
                               const void *input, int64_t count, void *output,
                               const lw_reduce_options *options);
LW_API lw_status lw_mpi_argmin(lw_context *context, lw_mpi_group *group, lw_type type,
                               const void *input, int64_t count, lw_ties ties, int64_t *index);
LW_API lw_status lw_mpi_argmax(lw_context *context, lw_mpi_group *group, lw_type type,
                               const void *input, int64_t count, lw_ties ties, int64_t *index);
LW_API lw_status lw_mpi_dot(lw_context *context, lw_mpi_group *group, lw_type type, int64_t count,
                            const void *x, const void *y, void *output);

/* The output is spread like the input, and may be the input if their elements have one size. The
 * segments that `heads` marks may span ranks. */
LW_API lw_status lw_mpi_scan(lw_context *context, lw_mpi_group *group, lw_op op, lw_type type,
                             const void *input, int64_t count, void *output,
                             const lw_scan_options *options);

/* Each rank gets exactly `sorted_count` of the sorted keys, and those counts must add up to the
 * number of keys. lw_mpi_locate gives even ones. Not in place. */
LW_API lw_status lw_mpi_sort(lw_context *context, lw_mpi_group *group, lw_type type,
                             const void *keys, int64_t count, void *sorted, int64_t sorted_count,
                             const lw_sort_options *options);
LW_API lw_status lw_mpi_sort_pairs(lw_context *context, lw_mpi_group *group, lw_type type,
                                   const void *keys, size_t value_size, const void *values,
                                   int64_t count, void *sorted_keys, void *sorted_values,
                                   int64_t sorted_count, const lw_sort_options *options);

/* Writes the k nearest of all ranks' points to each of this rank's queries, with global indices.
 * It allocates an index, and frees it again. */
LW_API lw_status lw_mpi_knn(lw_context *context, lw_mpi_group *group, lw_space space,
                            const void *points, int64_t count, const void *queries,
                            int64_t query_count, int64_t k, void *distances, int64_t *indices,
                            const lw_knn_search_options *options);

/* Lists the pairs whose i is one of this rank's particles, grouped by increasing i, with global i
 * and j. `offsets`, `counts` and `sizes` describe this rank's part. The order within a group may
 * depend on the shares. Particles may lie anywhere, whichever rank holds them.
 *
 * There is one system, with the same cell on every rank. Indices are LW_I64 and rows are not
 * padded. It allocates room for the pairs of a domain, and frees it again. */
LW_API lw_status lw_mpi_find_neighbors(lw_context *context, lw_mpi_group *group,
                                       const lw_particles *particles, double cutoff,
                                       const lw_neighbor_options *options,
                                       lw_neighbor_provider *provide, void *user,
                                       lw_neighbor_sizes *sizes);

/* Every rank holds a share of each system. The function writes that share's gradient and its part
 * of each energy, and `minima` describes whole systems. Any rank's `progress` may stop them all.
 * `join` must be NULL. */
LW_API lw_status lw_mpi_minimize(lw_context *context, lw_mpi_group *group, lw_type type,
                                 int dimension, lw_shape shape, lw_energy_function *function,
                                 void *x, lw_minimum *minima, const lw_minimize_options *options);

/* An lw_join_function whose `user` is a group, for a caller that keeps the minimiser's loop. */
LW_API lw_status lw_mpi_join(void *group, lw_total *totals, int64_t count);

#ifdef __cplusplus
}
#endif
#endif
