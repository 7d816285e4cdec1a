/* A system's lattice: reducing it, and finding the images of a particle that lie near its cell. */
#ifndef LWI_LATTICE_H
#define LWI_LATTICE_H

#include "particles/particles.h"

/* Periodic systems may reach this many cutoffs from zero. Their doubles then round by less than
 * the margins of pairs.h and images.h. */
#define LWI_FARTHEST 0x1p34

/* So that the difference of two shifts fits 32 bits. */
#define LWI_MOST_SHIFT 0x1p29

typedef double lwi_matrix[LWI_WIDE][LWI_WIDE];

/* Rows from `rank` on are zeros. */
typedef struct lwi_basis {
    int rank;
    lwi_matrix vectors;
    lwi_matrix reduction; /* vectors = reduction x cell, in whole numbers */
    lwi_matrix normals;   /* each vector less its projections on the earlier ones */
    lwi_matrix along;     /* those projections, in normals */
    double squares[LWI_WIDE];
} lwi_basis;

/* Particles are wrapped into the reduced cell that is centred on `origin`. */
typedef struct lwi_lattice {
    lwi_matrix cell; /* the caller's, with zeros for open axes */
    lwi_matrix dual; /* of the reduced cell: gives fractional coordinates */
    int32_t reduction[LWI_WIDE][LWI_WIDE];
    double halo[LWI_WIDE]; /* images are needed to these fractional coordinates, either way */
    double origin[LWI_WIDE];
    double most_turns; /* that a particle may be from the cell */
    double farthest;
    bool usable;
    bool binned;
} lwi_lattice;

LWI_SHAPED void lwi_subtract_multiple(double *vector, double factor, const double *other,
                                      int width) {
    for (int axis = 0; axis < width; axis++) {
        vector[axis] -= factor * other[axis];
    }
}

/* Gram-Schmidt for one row. Returns the square of its normal. */
LWI_SHAPED double lwi_orthogonalize(lwi_basis *basis, int row, int width) {
    double *normal = basis->normals[row];
    for (int axis = 0; axis < width; axis++) {
        normal[axis] = basis->vectors[row][axis];
    }
    for (int earlier = 0; earlier < row; earlier++) {
        const double *other = basis->normals[earlier];
        basis->along[row][earlier] = lwi_axis_dot(normal, other, width) / basis->squares[earlier];
        lwi_subtract_multiple(normal, basis->along[row][earlier], other, width);
    }
    basis->squares[row] = lwi_axis_dot(normal, normal, width);
    return basis->squares[row];
}

/* Takes the periodic rows of a system's cell, and says whether they are finite and independent. */
LWI_SHAPED bool lwi_read_basis(const lw_particles *particles, int64_t system, lwi_basis *basis,
                               int width) {
    const double least_squared_sine = 1e-24;
    basis->rank = 0;
    for (int row = 0; row < width; row++) {
        for (int axis = 0; axis < width; axis++) {
            basis->reduction[row][axis] = 0;
        }
        if (!lwi_is_periodic(particles, system, row)) {
            continue;
        }
        double *vector = basis->vectors[basis->rank];
        lwi_read_cell_row(particles, system, row, vector, width);
        basis->reduction[basis->rank][row] = 1;
        const double square = lwi_axis_dot(vector, vector, width);
        if (!(lwi_orthogonalize(basis, basis->rank++, width) > least_squared_sine * square)) {
            return false;
        }
    }
    return true;
}

LWI_SHAPED void lwi_swap_with_previous(lwi_matrix matrix, int row, int width) {
    for (int axis = 0; axis < width; axis++) {
        const double previous = matrix[row - 1][axis];
        matrix[row - 1][axis] = matrix[row][axis];
        matrix[row][axis] = previous;
    }
}

/* The reduction of Lenstra, Lenstra and Lovasz. A skewed cell would need far more images. */
LWI_SHAPED bool lwi_reduce_basis(lwi_basis *basis, int width) {
    enum { MOST_ROUNDS = 4096 };
    const double lovasz = 0.75;
    int row = 1;
    for (int round = 0; row < basis->rank && round < MOST_ROUNDS; round++) {
        for (int earlier = row - 1; earlier >= 0; earlier--) {
            const double times =
                rint(lwi_axis_dot(basis->vectors[row], basis->normals[earlier], width) /
                     basis->squares[earlier]);
            lwi_subtract_multiple(basis->vectors[row], times, basis->vectors[earlier], width);
            lwi_subtract_multiple(basis->reduction[row], times, basis->reduction[earlier], width);
        }
        const double square = lwi_orthogonalize(basis, row, width);
        const double along = row > 0 ? basis->along[row][row - 1] : 0;
        if (row > 0 && square < (lovasz - along * along) * basis->squares[row - 1]) {
            lwi_swap_with_previous(basis->vectors, row, width);
            lwi_swap_with_previous(basis->reduction, row, width);
            row--;
        } else {
            row++;
        }
    }
    return row >= basis->rank;
}

/* Row k has a dot product of 1 with vector k and 0 with the others, and lies in their span. */
LWI_SHAPED void lwi_find_dual(const lwi_basis *basis, lwi_matrix dual, int width) {
    for (int row = width - 1; row >= 0; row--) {
        const double inverse = row < basis->rank ? 1 / basis->squares[row] : 0;
        for (int axis = 0; axis < width; axis++) {
            dual[row][axis] = row < basis->rank ? basis->normals[row][axis] * inverse : 0;
        }
        for (int later = row + 1; later < basis->rank; later++) {
            lwi_subtract_multiple(dual[row], basis->along[later][row], dual[later], width);
        }
    }
}

/* Sets the halo and the limits within which shifts fit and rounding stays harmless. */
LWI_SHAPED void lwi_bound_lattice(lwi_lattice *lattice, const lwi_basis *basis, double cutoff,
                                  int width) {
    const double slack = 0x1p-14;
    double widest = 0;
    double shifts = 0; /* from one turn along every reduced vector */
    double length = 0; /* the same */
    for (int row = 0; row < width; row++) {
        const double *dual = lattice->dual[row];
        lattice->halo[row] = (0.5 + cutoff * sqrt(lwi_axis_dot(dual, dual, width))) * (1 + slack);
        widest = lattice->halo[row] > widest ? lattice->halo[row] : widest;
        for (int axis = 0; axis < width; axis++) {
            const double times = basis->reduction[row][axis];
            lattice->reduction[row][axis] = fabs(times) < LWI_MOST_SHIFT ? (int32_t)times : 0;
            shifts += fabs(times);
            length += fabs(times) * lwi_taxicab(lattice->cell[axis], width);
        }
    }
    const bool open = basis->rank == 0;
    const double by_shift = open ? LWI_MOST_SHIFT : LWI_MOST_SHIFT / shifts;
    const double by_length = open ? LWI_MOST_SHIFT : LWI_FARTHEST * cutoff / length;
    lattice->most_turns = (by_shift < by_length ? by_shift : by_length) - widest - 0.5;
    lattice->farthest = open ? INFINITY : LWI_FARTHEST * cutoff;
}

/* Small systems skip the buckets, and each particle looks at all their images. These sizes also
 * keep a particle's rows of buckets apart: see lwi_row_multiplier. */
LWI_SHAPED int64_t lwi_most_unbinned(int dimensions) {
    return dimensions <= 3 ? 128 : dimensions == 4 ? 256 : dimensions == 5 ? 1024 : 2048;
}

LWI_SHAPED void lwi_prepare_lattice(const lwi_particle_job *job, int64_t system, int width) {
    const lw_particles *particles = &job->particles;
    lwi_lattice *lattice = &job->lattices[system];
    lwi_basis basis;
    lattice->usable = false;
    if (!lwi_check_system(job, system)) {
        return;
    }
    if (!lwi_read_basis(particles, system, &basis, width) || !lwi_reduce_basis(&basis, width)) {
        lwi_note_flaw(job, LWI_CELL_SINGULAR, system);
        return;
    }
    for (int row = 0; row < width; row++) {
        lwi_read_cell_row(particles, system, row, lattice->cell[row], width);
    }
    lwi_find_dual(&basis, lattice->dual, width);
    lwi_bound_lattice(lattice, &basis, job->cutoff, width);
    if (!(lattice->most_turns >= 0)) {
        lwi_note_flaw(job, LWI_CELL_OUT_OF_SCALE, system);
        return;
    }
    /* Centring on a particle keeps a droplet whole and its floats precise, wherever it is. */
    const int64_t first = lwi_system_start(particles, system);
    const int64_t count = lwi_system_start(particles, system + 1) - first;
    double origin[LWI_WIDE] = {0};
    if (count > 0) {
        lwi_read_position(particles, first, origin, width);
    }
    const bool near = lwi_taxicab(origin, width) < LWI_FARTHEST * job->cutoff;
    for (int axis = 0; axis < width; axis++) {
        lattice->origin[axis] = near ? origin[axis] : 0;
    }
    lattice->usable = true;
    lattice->binned = count > lwi_most_unbinned(particles->dimensions);
    if (lattice->binned) {
        lwi_raise(&job->findings->binned, 1);
    }
}

/* A particle's images within the halo: a box of turns along the reduced vectors. */
typedef struct lwi_images {
    double relative[LWI_WIDE]; /* the position, from the origin */
    double lowest[LWI_WIDE];
    double extent[LWI_WIDE];
    double count;
    double home; /* the number, row-major in the box, of the image inside the cell */
} lwi_images;

/* Returns an lwi_flaw or 0. */
LWI_SHAPED int lwi_find_images(const lwi_particle_job *job, const lwi_lattice *lattice,
                               int64_t particle, lwi_images *images, int width) {
    lwi_read_position(&job->particles, particle, images->relative, width);
    bool finite = true;
    bool near = lwi_taxicab(images->relative, width) <= lattice->farthest;
    for (int axis = 0; axis < width; axis++) {
        finite &= fabs(images->relative[axis]) < INFINITY;
        images->relative[axis] -= lattice->origin[axis];
    }
    images->count = 1;
    images->home = 0;
    for (int row = 0; row < width; row++) {
        const double fraction = lwi_axis_dot(lattice->dual[row], images->relative, width);
        const double turns = rint(fraction);
        const double below = floor(lattice->halo[row] + (fraction - turns));
        const double above = floor(lattice->halo[row] - (fraction - turns));
        near &= fabs(turns) <= lattice->most_turns;
        /* Both are at least 0, because the halo is over a half. */
        images->lowest[row] = -turns - below;
        images->extent[row] = below + 1 + above;
        images->count *= images->extent[row];
        images->home = images->home * images->extent[row] + below;
    }
    return !finite ? LWI_POSITION_NOT_FINITE : !near ? LWI_POSITION_FAR : 0;
}

/* Adds S.cell to a vector. Negating both negates the result exactly. */
LWI_SHAPED void lwi_add_shift(const lwi_matrix cell, const int32_t *shift, double *vector,
                              int width) {
    for (int axis = 0; axis < width; axis++) {
        double sum = shift[0] * cell[0][axis];
        for (int row = 1; row < width; row++) {
            sum += shift[row] * cell[row][axis];
        }
        vector[axis] += sum;
    }
}

#endif
