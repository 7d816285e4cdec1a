/* The host's view of one system's cell, for cutting space along its axes. */
#ifndef LWI_FRAME_H
#define LWI_FRAME_H

#include "particles/lattice.h"

/* Reads the periodic vectors from where the context works, and refuses dependent ones. */
lw_status lwi_fetch_basis(lw_context *context, const lw_particles *particles, lwi_basis *basis,
                          int *periodic_axes);

/* Extends the basis by the Cartesian axis that is furthest from it, preferring `axis`, and returns
 * the part of that at right angles to it. */
const double *lwi_add_open_direction(lwi_basis *basis, int axis, int dimensions);

#endif
