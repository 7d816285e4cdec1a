/* Which slots a particle looks at, which of them are its neighbours, and what a pair's entry holds.
 *
 * Searches compare floats, which settles all but the pairs in a thin shell around the cutoff. Those
 * are tested in doubles, which is the definition. */
#ifndef LWI_PAIRS_H
#define LWI_PAIRS_H

#include "particles/images.h"

LWI_SHAPED int lwi_row_count(int dimensions) {
    int rows = 1;
    for (int axis = 1; axis < dimensions; axis++) {
        rows *= 3;
    }
    return rows;
}

/* One of the rows around a particle. Along each axis it is its own, the next or the previous. */
typedef struct lwi_row {
    uint32_t hash;
    float side[LWI_WIDE];
    float edge[LWI_WIDE]; /* the gap to it from the start of the own row */
} lwi_row;

LWI_SHAPED lwi_row lwi_row_numbered(uint32_t number, int width) {
    lwi_row row = {0, {0}, {0}};
    LWI_UNROLLED
    for (int axis = 1; axis < LWI_WIDE; axis++) {
        const int side = axis >= width ? 0 : (int)((number + 1) % 3) - 1;
        number /= 3;
        row.hash += (uint32_t)side * lwi_row_multiplier(axis);
        row.side[axis] = (float)side;
        row.edge[axis] = side > 0 ? 1 : 0;
    }
    return row;
}

/* Rows have slack for its error, so that only changes how many far spots are looked at. */
LWI_SHAPED float lwi_rough_root(float square) {
#ifdef __CUDA_ARCH__
    return square * rsqrtf(square + 0x1p-100F);
#else
    return sqrtf(square);
#endif
}

/* The buckets that a sphere touches in a row, if any. It has no branch, so that the CPU can take a
 * vector of rows. */
LWI_SHAPED lwi_range lwi_buckets_in_row(const lwi_place *place, const lwi_row *row, int width) {
    float room = 1;
    for (int axis = 1; axis < width; axis++) {
        const float gap = row->edge[axis] - row->side[axis] * place->within[axis];
        room -= gap * gap;
    }
    const float chord = lwi_rough_root(fabsf(room)) * LWI_BUCKETS_PER_CUTOFF;
    const float middle = place->within[0] + LWI_BUCKETS_PER_CUTOFF;
    const uint32_t origin = place->bucket - LWI_BUCKETS_PER_CUTOFF +
                            lwi_row_start(place->hash + row->hash, place->spread);
    const lwi_field signed_room = {.real = room};
    const uint32_t touched = (uint32_t)(~signed_room.whole >> 31);
    const lwi_range buckets = {origin + ((uint32_t)(int32_t)(middle - chord) & touched),
                               origin + ((uint32_t)((int32_t)(middle + chord) + 1) & touched)};
    return buckets;
}

LWI_SHAPED lwi_range lwi_slots_of(const lwi_particle_job *job, lwi_range buckets) {
    const lwi_range slots = {job->bucket_starts[buckets.begin], job->bucket_starts[buckets.end]};
    return slots;
}

/* Squared distances of spots below `inner` are within the cutoff, and those from `outer` on not. */
typedef struct lwi_shell {
    float inner;
    float outer;
} lwi_shell;

/* Bounds the error, in cutoffs, of a difference of floats near `center`. */
LWI_SHAPED float lwi_margin_at(const float *center, int width) {
    float size = 0;
    for (int axis = 0; axis < width; axis++) {
        size += fabsf(center[axis]);
    }
    return 0x1p-15F + size * 0x1p-22F;
}

LWI_SHAPED lwi_shell lwi_shell_of(float margin) {
    const lwi_shell shell = {1 - 2 * margin, (1 + margin) * (1 + margin)};
    return shell;
}

/* Searches find each square less `outer`, whose sign says if the spot is near. As integers, the
 * bits of these excesses are at most the result if the spot is in the shell. */
LWI_SHAPED int32_t lwi_doubtful_bits(lwi_shell shell) {
    const lwi_field excess = {.real = shell.inner - shell.outer};
    return excess.whole;
}

/* Sets D and returns its square. */
LWI_SHAPED double lwi_pair_vector(const lw_particles *particles, const lwi_matrix cell,
                                  int64_t first, int64_t second, const int32_t *shift,
                                  double *vector, int width) {
    double from[LWI_WIDE];
    lwi_read_position(particles, first, from, width);
    lwi_read_position(particles, second, vector, width);
    int32_t shifted = 0;
    for (int axis = 0; axis < width; axis++) {
        vector[axis] -= from[axis];
        shifted |= shift[axis];
    }
    if (shifted != 0) {
        lwi_add_shift(cell, shift, vector, width);
    }
    return lwi_axis_dot(vector, vector, width);
}

LWI_SHAPED bool lwi_is_within(const lwi_particle_job *job, int64_t system, int64_t first,
                              int64_t second, const int32_t *shift, int width) {
    double vector[LWI_WIDE];
    return lwi_pair_vector(&job->particles, job->lattices[system].cell, first, second, shift,
                           vector, width) < job->square;
}

/* `listed` counts from the first listed particle. */
LWI_SHAPED int64_t lwi_first_entry(const lwi_particle_job *job, int64_t listed) {
    return job->padded ? listed * job->row_width : job->pair_starts[listed];
}

LWI_SHAPED int64_t lwi_read_index(lw_type type, const void *array, int64_t entry) {
    return type == LW_I32 ? ((const int32_t *)array)[entry] : ((const int64_t *)array)[entry];
}

/* Says whether it is not zero. */
LWI_SHAPED bool lwi_read_shift(const int32_t *shifts, int dimensions, int64_t entry, int32_t *shift,
                               int width) {
    bool shifted = false;
    for (int axis = 0; axis < width; axis++) {
        shift[axis] = axis < dimensions ? shifts[entry * dimensions + axis] : 0;
        shifted |= shift[axis] != 0;
    }
    return shifted;
}

/* Each of these does nothing if its array is NULL. */
LWI_SHAPED void lwi_write_index(lw_type type, void *array, int64_t entry, int32_t index) {
    if (array != NULL && type == LW_I32) {
        ((int32_t *)array)[entry] = index;
    } else if (array != NULL) {
        ((int64_t *)array)[entry] = index;
    }
}

LWI_SHAPED void lwi_write_real(lw_type type, void *array, int64_t index, double value) {
    if (array != NULL && type == LW_F32) {
        ((float *)array)[index] = (float)value;
    } else if (array != NULL) {
        ((double *)array)[index] = value;
    }
}

LWI_SHAPED bool lwi_wants_geometry(const lwi_particle_job *job) {
    return job->arrays.distances != NULL || job->arrays.vectors != NULL;
}

/* Writes an entry's distance and vector. A negative `second` means padding. */
LWI_SHAPED void lwi_write_geometry(const lwi_particle_job *job, const lwi_matrix cell,
                                   int64_t entry, int64_t first, int64_t second,
                                   const int32_t *shift, int width) {
    const lw_particles *particles = &job->particles;
    double vector[LWI_WIDE] = {0};
    const double square =
        second < 0 ? 0 : lwi_pair_vector(particles, cell, first, second, shift, vector, width);
    if (job->arrays.distances != NULL) {
        lwi_write_real(particles->type, job->arrays.distances, entry, sqrt(square));
    }
    for (int axis = 0; axis < width; axis++) {
        if (axis < particles->dimensions) {
            lwi_write_real(particles->type, job->arrays.vectors,
                           entry * particles->dimensions + axis, vector[axis]);
        }
    }
}

LWI_SHAPED void lwi_describe_row(const lwi_particle_job *job, int64_t listed) {
    if (job->arrays.offsets != NULL) {
        job->arrays.offsets[listed] = lwi_first_entry(job, listed);
    }
    if (job->arrays.counts != NULL && listed < job->listed) {
        job->arrays.counts[listed] = job->pair_starts[listed + 1] - job->pair_starts[listed];
    }
}

#endif
