/* Cell lists and neighbour lists of particles.
 *
 * A pair (i, j, S) has the vector D = r[j] - r[i] + S.cell, and is listed if |D| < cutoff. That is
 * decided in double precision whatever the positions' type. Pairs are grouped by increasing i, and
 * their order is the same on every device, instruction set and thread count.
 *
 * Every call here waits for the context's stream, so none can be captured in a graph. Memory
 * follows the number of particles and of their images within the cutoff, never the box's volume. */
#ifndef LANEWISE_NEIGHBORS_H
#define LANEWISE_NEIGHBORS_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

#define LW_MAX_DIMENSIONS 6
#define LW_MAX_PARTICLES ((int64_t)1 << 29)

/* One system of particles, or a batch of systems that do not see each other. Positions must be
 * finite and may lie outside the cell. A cell's rows are its lattice vectors, of any handedness and
 * skew. The rows of periodic axes must be independent, and the other rows are ignored. */
typedef struct lw_particles {
    size_t size;
    lw_type type;          /* LW_F32 or LW_F64, the default */
    int dimensions;        /* 1 to LW_MAX_DIMENSIONS; default 3 */
    int64_t count;         /* in all systems together */
    const void *positions; /* count x dimensions */

    int64_t systems;        /* default 1 */
    const int64_t *offsets; /* systems + 1, rising from 0 to count; may be NULL for one system */

    lw_type cell_type; /* LW_F32 or LW_F64, the default */
    const void *cells; /* NULL, or systems x dimensions x dimensions */
    bool rectangular;  /* a cell is given as its diagonal alone; default false */
    bool shared_cell;  /* one cell serves every system; default false */

    /* Bit k says that axis k is periodic. Default -1: all if there are cells, and else none. */
    int periodic_axes;
    const uint8_t *periodic; /* NULL, or systems x dimensions flags to use instead */
} lw_particles;

LW_API void lw_particles_init(lw_particles *particles);

typedef struct lw_neighbor_options {
    size_t size;
    /* Keeps i < j, and for i = j the shift whose first non-zero entry is positive. Default false.
     */
    bool half;
    /* Gives every particle a row of equal width. Unused entries have j = -1 and a shift, distance
     * and vector of zero. Default false. */
    bool padded;
    int64_t least_width; /* of padded rows, which are wider if a particle needs it; default 0 */
    lw_type index_type;  /* of i and j: LW_I32 or LW_I64, the default */
} lw_neighbor_options;

LW_API void lw_neighbor_options_init(lw_neighbor_options *options);

typedef struct lw_neighbor_sizes {
    int64_t pairs;
    int64_t width;   /* the most pairs that one particle has, or least_width if that is more */
    int64_t entries; /* `pairs`, or count x width if padded */
} lw_neighbor_sizes;

/* Any of these may be NULL. Indices count through the whole batch. */
typedef struct lw_neighbor_arrays {
    int64_t *offsets; /* count + 1: where each particle's entries start, as in CSR */
    int64_t *counts;  /* count: each particle's pairs */
    void *first;      /* entries: i */
    void *second;     /* entries: j */
    int32_t *shifts;  /* entries x dimensions: S */
    void *distances;  /* entries: |D|, of the positions' type */
    void *vectors;    /* entries x dimensions: D, of the positions' type */
} lw_neighbor_arrays;

/* Sets the arrays that it wants written, which start as NULL. It runs once, on the calling thread,
 * and may call lw_allocate and lw_free. A failure ends the search with that status. */
typedef lw_status lw_neighbor_provider(void *user, const lw_neighbor_sizes *sizes,
                                       lw_neighbor_arrays *arrays);

/* Counts the pairs, asks `provide` for arrays of that size, and fills them; on a GPU, arrays on the
 * device are filled asynchronously. With no provider it only counts. `sizes` is on the host, and
 * may be NULL. With one, more pairs than the device's memory could list give LW_ERROR_MEMORY,
 * usually long before they have all been counted. */
LW_API lw_status lw_find_neighbors(lw_context *context, const lw_particles *particles,
                                   double cutoff, const lw_neighbor_options *options,
                                   lw_neighbor_provider *provide, void *user,
                                   lw_neighbor_sizes *sizes);

/* Reads `first`, `second` and `shifts`, and writes `distances` and `vectors` for the particles as
 * they are now. An entry with j = -1 is padding. */
LW_API lw_status lw_measure_pairs(lw_context *context, const lw_particles *particles,
                                  lw_type index_type, int64_t entries,
                                  const lw_neighbor_arrays *arrays);

/* A snapshot is this many doubles, which record positions, cells and the division into systems. */
LW_API lw_status lw_snapshot_length(const lw_particles *particles, int64_t *length);
LW_API lw_status lw_take_snapshot(lw_context *context, const lw_particles *particles,
                                  double *snapshot);

/* Sets *moved, on the host, if a particle is over `distance` from where the snapshot has it, or if
 * anything else in the snapshot differs. */
LW_API lw_status lw_particles_moved(lw_context *context, const lw_particles *particles,
                                    const double *snapshot, int64_t length, double distance,
                                    bool *moved);

/* A Verlet list owns its arrays. It lists the pairs within cutoff + skin, and searches again only
 * when a particle has moved over skin / 2 or a cell has changed. So it always holds every pair
 * within the cutoff, and with a skin of 0 no others. */
typedef struct lw_verlet_list lw_verlet_list;

/* The arrays are where the context works, and last until the list's next update. Distances and
 * vectors are NULL: lw_measure_pairs gives them. */
typedef struct lw_verlet_view {
    bool rebuilt;
    lw_neighbor_sizes sizes;
    lw_neighbor_arrays arrays;
} lw_verlet_view;

/* Sets *list to a new list, or to NULL on failure. The context must outlive it. */
LW_API lw_status lw_verlet_create(lw_context *context, double cutoff, double skin,
                                  const lw_neighbor_options *options, lw_verlet_list **list);
LW_API lw_status lw_verlet_update(lw_verlet_list *list, const lw_particles *particles,
                                  lw_verlet_view *view);

/* NULL is ignored. */
LW_API void lw_verlet_destroy(lw_verlet_list *list);

/* The occupied cells of a grid, in lexicographic order of their coordinates. The caller gives room
 * for as many cells as particles. Any array but `particles` may be NULL. */
typedef struct lw_cell_list {
    int64_t *particles;   /* count: indices in cell order, increasing within a cell */
    void *positions;      /* count x dimensions: in that order, and not wrapped */
    int64_t *offsets;     /* cells + 1: where each cell's particles start */
    int64_t *counts;      /* cells */
    int32_t *coordinates; /* cells x dimensions */

    /* The call sets these. */
    int64_t cells;
    int32_t slices[LW_MAX_DIMENSIONS]; /* of each periodic axis; 0 for an open one */
} lw_cell_list;

/* Sorts one system's particles into cells. A periodic axis is cut into as many equal slices as are
 * at least `width` thick, or into one. An open axis is cut every `width` from the origin, along a
 * direction at right angles to the periodic ones. So particles closer than `width` have coordinates
 * that differ by at most 1, modulo the slices. */
LW_API lw_status lw_build_cell_list(lw_context *context, const lw_particles *particles,
                                    double width, lw_cell_list *list);

#ifdef __cplusplus
}
#endif
#endif
