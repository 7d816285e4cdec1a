/* Which slots a particle looks at, which of them are its neighbours, and what a pair's entry holds.
 *
 * Searches compare floats, which settles all but the pairs in a thin shell around the cutoff. Those
 * get lwi_is_pair, the definition. */
#ifndef LWI_PAIRS_H
#define LWI_PAIRS_H

#include "particles/images.h"

typedef struct __attribute__((aligned(8))) lwi_slots {
    uint32_t begin;
    uint32_t end;
} lwi_slots;

LWI_SHAPED int lwi_row_count(int dimensions) {
    int rows = 1;
    for (int axis = 1; axis < dimensions; axis++) {
        rows *= 3;
    }
    return rows;
}

/* The part of one of the rows around a particle that its sphere touches. */
LWI_SHAPED lwi_slots lwi_slots_in_row(const lwi_particle_job *job, const lwi_probe *probe, int row,
                                      int width) {
    lwi_slots slots = {0, 0};
    if (probe->spread == 0) {
        slots.begin = probe->hash;
        slots.end = row == 0 ? probe->bucket : probe->hash;
        return slots;
    }
    uint32_t hash = probe->hash;
    float room = 1;
    for (int axis = 1; axis < width; axis++, row /= 3) {
        const float within = probe->axes[axis].within;
        const int side = row % 3; /* its own row, the next, or the previous */
        const float gap = side == 0 ? 0 : side == 1 ? 1 - within : within;
        hash += (uint32_t)(side == 2 ? -1 : side) * lwi_row_multiplier(axis);
        room -= gap * gap;
    }
    const float chord = sqrtf(room > 0 ? room : 0) * LWI_BUCKETS_PER_CUTOFF;
    const float middle = probe->axes[0].within + LWI_BUCKETS_PER_CUTOFF;
    const uint32_t *starts = job->bucket_starts + (probe->bucket - LWI_BUCKETS_PER_CUTOFF +
                                                   lwi_row_start(hash, probe->spread));
    const int lowest = (int)(middle - chord);
    const int beyond = (int)(middle + chord) + 1;
    slots.begin = starts[lowest];
    slots.end = starts[room > 0 ? beyond : lowest];
    return slots;
}

/* Squared distances of spots below `inner` are within the cutoff, and those from `outer` on not. */
typedef struct lwi_shell {
    float inner;
    float outer;
} lwi_shell;

LWI_SHAPED lwi_shell lwi_shell_of(const lwi_probe *probe, int width) {
    float size = 0;
    for (int axis = 0; axis < width; axis++) {
        size += fabsf(probe->axes[axis].spot);
    }
    const float margin = 0x1p-15F + size * 0x1p-22F;
    const lwi_shell shell = {1 - 2 * margin, (1 + margin) * (1 + margin)};
    return shell;
}

/* Returns the other particle. */
LWI_SHAPED int32_t lwi_read_tag(const lwi_particle_job *job, const lwi_probe *probe, uint32_t slot,
                                int32_t *shift, int width) {
    const lwi_field *tag = lwi_record(job->tags, slot, width);
    for (int axis = 0; axis < width; axis++) {
        shift[axis] = tag[1 + axis].whole - probe->axes[axis].shift;
    }
    return tag->whole;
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

/* For any slot but the particle's home. */
LWI_SHAPED bool lwi_is_pair(const lwi_particle_job *job, int64_t particle, uint32_t slot,
                            int width) {
    const lwi_probe *probe = lwi_probe_of(job, particle, width);
    int32_t shift[LWI_WIDE];
    double vector[LWI_WIDE];
    const int32_t other = lwi_read_tag(job, probe, slot, shift, width);
    int64_t leading = other - particle;
    for (int axis = 0; axis < width; axis++) {
        leading = leading != 0 ? leading : shift[axis];
    }
    const lwi_lattice *lattice = &job->lattices[probe->system];
    return (!job->half || leading > 0) &&
           lwi_pair_vector(&job->particles, lattice->cell, particle, other, shift, vector, width) <
               job->square;
}

LWI_SHAPED int64_t lwi_first_entry(const lwi_particle_job *job, int64_t particle) {
    return job->padded ? particle * job->row_width : job->pair_starts[particle];
}

LWI_SHAPED int64_t lwi_read_index(lw_type type, const void *array, int64_t entry) {
    return type == LW_I32 ? ((const int32_t *)array)[entry] : ((const int64_t *)array)[entry];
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

LWI_SHAPED void lwi_describe_row(const lwi_particle_job *job, int64_t particle) {
    if (job->arrays.offsets != NULL) {
        job->arrays.offsets[particle] = lwi_first_entry(job, particle);
    }
    if (job->arrays.counts != NULL && particle < job->particles.count) {
        job->arrays.counts[particle] = job->pair_starts[particle + 1] - job->pair_starts[particle];
    }
}

#endif
