/* A system's lattice: reducing it, and bounding the images that lie near its cell. */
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
    lwi_matrix reduction;      /* vectors = reduction x cell, in whole numbers */
    lwi_matrix normals;        /* each vector less its projections on the earlier ones */
    lwi_matrix along;          /* those projections, in normals */
    double inverses[LWI_WIDE]; /* of the normals' squares */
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
    int flaw; /* 0, or an lwi_flaw, and then nothing else is set */
    bool binned;
    uint32_t first; /* particle */
    uint32_t count;
    double half_per_particle; /* 0.5 / count */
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
    LWI_UNROLLED
    for (int earlier = 0; earlier < row; earlier++) {
        const double *other = basis->normals[earlier];
        basis->along[row][earlier] = lwi_axis_dot(normal, other, width) * basis->inverses[earlier];
        lwi_subtract_multiple(normal, basis->along[row][earlier], other, width);
    }
    const double square = lwi_axis_dot(normal, normal, width);
    basis->inverses[row] = 1 / square;
    return square;
}

LWI_SHAPED void lwi_swap_with_previous(lwi_basis *basis, int row, int width) {
    for (int axis = 0; axis < width; axis++) {
        const double vector = basis->vectors[row - 1][axis];
        const double reduction = basis->reduction[row - 1][axis];
        basis->vectors[row - 1][axis] = basis->vectors[row][axis];
        basis->reduction[row - 1][axis] = basis->reduction[row][axis];
        basis->vectors[row][axis] = vector;
        basis->reduction[row][axis] = reduction;
    }
}

/* Takes the periodic rows of a system's cell, and says whether they are finite and independent. */
LWI_SHAPED bool lwi_read_basis(const lw_particles *particles, int64_t system, lwi_basis *basis,
                               int width) {
    const double least_squared_sine = 1e-24;
    bool periodic[LWI_WIDE];
    LWI_UNROLLED
    for (int row = 0; row < width; row++) {
        periodic[row] = lwi_is_periodic(particles, system, row);
        lwi_read_cell_row(particles, system, row, basis->vectors[row], width);
        for (int axis = 0; axis < width; axis++) {
            basis->reduction[row][axis] = periodic[row] && axis == row;
        }
    }
    basis->rank = 0;
    LWI_UNROLLED
    for (int row = 0; row < width; row++) {
        LWI_UNROLLED
        for (int place = row; place > 0; place--) {
            if (periodic[row] && place > basis->rank) {
                lwi_swap_with_previous(basis, place, width);
            }
        }
        basis->rank += periodic[row];
    }
    bool independent = true;
    LWI_UNROLLED
    for (int row = 0; row < width; row++) {
        if (row < basis->rank) {
            const double square = lwi_axis_dot(basis->vectors[row], basis->vectors[row], width);
            independent &= lwi_orthogonalize(basis, row, width) > least_squared_sine * square;
        }
    }
    return independent;
}

/* Shortens a row by the earlier ones, and returns the row to go on with. */
LWI_SHAPED int lwi_reduce_row(lwi_basis *basis, int row, int width) {
    const double lovasz = 0.75;
    LWI_UNROLLED
    for (int earlier = row - 1; earlier >= 0; earlier--) {
        const double times =
            rint(lwi_axis_dot(basis->vectors[row], basis->normals[earlier], width) *
                 basis->inverses[earlier]);
        lwi_subtract_multiple(basis->vectors[row], times, basis->vectors[earlier], width);
        lwi_subtract_multiple(basis->reduction[row], times, basis->reduction[earlier], width);
    }
    const double square = lwi_orthogonalize(basis, row, width);
    const double along = row > 0 ? basis->along[row][row - 1] : 0;
    if (row > 0 && square * basis->inverses[row - 1] < lovasz - along * along) {
        lwi_swap_with_previous(basis, row, width);
        return row - 1;
    }
    return row + 1;
}

/* The reduction of Lenstra, Lenstra and Lovasz. A skewed cell would need far more images. */
LWI_SHAPED bool lwi_reduce_basis(lwi_basis *basis, int width) {
    enum { MOST_ROUNDS = 4096 };
    int next = 1;
    for (int round = 0; next < basis->rank && round < MOST_ROUNDS; round++) {
        LWI_UNROLLED
        for (int row = 0; row < width; row++) {
            next = row == next && row < basis->rank ? lwi_reduce_row(basis, row, width) : next;
        }
    }
    return next >= basis->rank;
}

/* Row k has a dot product of 1 with vector k and 0 with the others, and lies in their span. */
LWI_SHAPED void lwi_find_dual(const lwi_basis *basis, lwi_matrix dual, int width) {
    LWI_UNROLLED
    for (int row = width - 1; row >= 0; row--) {
        for (int axis = 0; axis < width; axis++) {
            dual[row][axis] =
                row < basis->rank ? basis->normals[row][axis] * basis->inverses[row] : 0;
        }
        LWI_UNROLLED
        for (int later = row + 1; later < width; later++) {
            const double along = later < basis->rank ? basis->along[later][row] : 0;
            lwi_subtract_multiple(dual[row], along, dual[later], width);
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
    LWI_UNROLLED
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

/* Returns an lwi_flaw or 0. */
LWI_SHAPED int lwi_prepare_lattice(const lwi_particle_job *job, int64_t system,
                                   lwi_lattice *__restrict lattice, int width) {
    const lw_particles *particles = &job->particles;
    lwi_basis basis;
    if (!lwi_is_sound_system(particles, system)) {
        return LWI_SYSTEM_OUTSIDE;
    }
    /* Centring on a particle keeps a droplet whole and its floats precise, wherever it is. */
    const int64_t first = lwi_system_start(particles, system);
    const int64_t count = lwi_system_start(particles, system + 1) - first;
    double origin[LWI_WIDE] = {0};
    if (count > 0) {
        lwi_read_position(particles, first, origin, width);
    }
    LWI_UNROLLED
    for (int row = 0; row < width; row++) {
        lwi_read_cell_row(particles, system, row, lattice->cell[row], width);
    }
    if (!lwi_read_basis(particles, system, &basis, width) || !lwi_reduce_basis(&basis, width)) {
        return LWI_CELL_SINGULAR;
    }
    lwi_find_dual(&basis, lattice->dual, width);
    lwi_bound_lattice(lattice, &basis, job->cutoff, width);
    if (!(lattice->most_turns >= 0)) {
        return LWI_CELL_OUT_OF_SCALE;
    }
    const bool near = lwi_taxicab(origin, width) < LWI_FARTHEST * job->cutoff;
    for (int axis = 0; axis < width; axis++) {
        lattice->origin[axis] = near ? origin[axis] : 0;
    }
    lattice->binned = count > lwi_most_unbinned(particles->dimensions);
    lattice->first = (uint32_t)first;
    lattice->count = (uint32_t)count;
    lattice->half_per_particle = 0.5 / (double)lwi_max(1, count);
    return 0;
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
