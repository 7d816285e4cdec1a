/* The steps that let a list serve while its particles move. */
#ifndef LWI_REUSE_H
#define LWI_REUSE_H

#include "particles/pairs.h"

/* An item is an entry and also a system, as far as there are any. */
LWI_SHAPED void lwi_measure_pair(const lwi_particle_job *job, int64_t entry, int width) {
    const lw_particles *particles = &job->particles;
    if (entry < particles->systems) {
        (void)lwi_check_system(job, entry);
    }
    if (entry >= job->entries) {
        return;
    }
    const int64_t first = lwi_read_index(job->index_type, job->arrays.first, entry);
    const int64_t second = lwi_read_index(job->index_type, job->arrays.second, entry);
    if (first < 0 || first >= particles->count || second < -1 || second >= particles->count) {
        lwi_note_flaw(job, LWI_PAIR_OUTSIDE, entry);
        return;
    }
    int32_t shift[LWI_WIDE];
    lwi_matrix cell;
    if (lwi_read_shift(job->arrays.shifts, particles->dimensions, entry, shift, width)) {
        const int64_t system = lwi_system_of(particles, first);
        for (int row = 0; row < width; row++) {
            lwi_read_cell_row(particles, system, row, cell[row], width);
        }
    }
    lwi_write_geometry(job, (const double(*)[LWI_WIDE])cell, entry, first, second, shift, width);
}

/* A snapshot holds a record for each system and then the positions. A record is the number of
 * dimensions, the periodic axes, where the system ends, and its cell. */
enum { LWI_RECORD_HEAD = 3 };

LWI_SHAPED int64_t lwi_snapshot_record(int dimensions) {
    return LWI_RECORD_HEAD + dimensions * dimensions;
}

/* Stores a value, or else returns its change. */
LWI_SHAPED double lwi_track(const lwi_particle_job *job, int64_t index, double value) {
    if (job->comparing) {
        return value - job->snapshot[index];
    }
    job->snapshot[index] = value;
    return 0;
}

LWI_SHAPED bool lwi_system_changed(const lwi_particle_job *job, int64_t system, int width) {
    const lw_particles *particles = &job->particles;
    const int dimensions = particles->dimensions;
    const int64_t record = system * lwi_snapshot_record(dimensions);
    int64_t next = record + LWI_RECORD_HEAD;
    int periodic = 0;
    double change = 0;
    for (int row = 0; row < dimensions; row++) {
        double vector[LWI_WIDE];
        lwi_read_cell_row(particles, system, row, vector, width);
        for (int axis = 0; axis < width; axis++) {
            change += axis < dimensions ? fabs(lwi_track(job, next++, vector[axis])) : 0;
        }
        periodic |= (int)lwi_is_periodic(particles, system, row) << row;
    }
    change += fabs(lwi_track(job, record, dimensions));
    change += fabs(lwi_track(job, record + 1, periodic));
    change += fabs(lwi_track(job, record + 2, (double)lwi_system_start(particles, system + 1)));
    return !lwi_check_system(job, system) || change != 0;
}

/* An item is a particle and also a system, as far as there are any. */
LWI_SHAPED void lwi_track_particle(const lwi_particle_job *job, int64_t item, int width) {
    const lw_particles *particles = &job->particles;
    const int dimensions = particles->dimensions;
    bool moved = item < particles->systems && lwi_system_changed(job, item, width);
    if (item < particles->count) {
        const int64_t first =
            particles->systems * lwi_snapshot_record(dimensions) + item * dimensions;
        double step[LWI_WIDE];
        lwi_read_position(particles, item, step, width);
        for (int axis = 0; axis < width; axis++) {
            step[axis] = axis < dimensions ? lwi_track(job, first + axis, step[axis]) : 0;
        }
        moved |= !(lwi_axis_dot(step, step, width) <= job->square);
    }
    if (moved) {
        lwi_note_flaw(job, LWI_MOVED, 0);
    }
}

#endif
