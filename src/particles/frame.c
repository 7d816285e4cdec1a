#include "particles/frame.h"

#include "lanewise/move.h"

#include <string.h>

lw_status lwi_fetch_basis(lw_context *context, const lw_particles *particles, lwi_basis *basis,
                          int *periodic_axes) {
    lw_particles on_host = *particles;
    const size_t axes = (size_t)on_host.dimensions;
    lwi_matrix cell;
    uint8_t periodic[LWI_WIDE];
    if (on_host.cells != NULL) {
        const size_t numbers = axes * (on_host.rectangular ? 1 : axes);
        LWI_TRY(lw_copy(context, on_host.cells, numbers * lw_type_size(on_host.cell_type), cell));
        on_host.cells = cell;
    }
    if (on_host.periodic != NULL) {
        LWI_TRY(lw_copy(context, on_host.periodic, axes, periodic));
        on_host.periodic = periodic;
    }
    *periodic_axes = 0;
    for (int axis = 0; axis < on_host.dimensions; axis++) {
        *periodic_axes |= (int)lwi_is_periodic(&on_host, 0, axis) << axis;
    }
    *basis = (lwi_basis){0};
    return lwi_read_basis(&on_host, 0, basis, LWI_WIDE)
               ? LW_OK
               : lwi_explain_flaw(lwi_flaw_word(LWI_CELL_SINGULAR, 0));
}

const double *lwi_add_open_direction(lwi_basis *basis, int axis, int dimensions) {
    double *vector = basis->vectors[basis->rank];
    int best = axis;
    double best_square = 0;
    for (int step = 0; step <= dimensions; step++) {
        const int tried = step < dimensions ? (axis + step) % dimensions : best;
        memset(vector, 0, sizeof basis->vectors[0]);
        vector[tried] = 1;
        const double square = lwi_orthogonalize(basis, basis->rank, LWI_WIDE);
        if (square > 2 * best_square) {
            best = tried;
            best_square = square;
        }
    }
    return basis->normals[basis->rank++];
}
