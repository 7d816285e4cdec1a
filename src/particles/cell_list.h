/* The steps of a cell list: particles are sorted by their coordinates, two axes at a time. */
#ifndef LWI_CELL_LIST_H
#define LWI_CELL_LIST_H

#include "particles/lattice.h"

/* A dot product with row k gives the fraction of a periodic axis, or the slices of an open one. */
typedef struct lwi_grid {
    lwi_matrix rows;
    double slices[LWI_WIDE];
} lwi_grid;

LWI_SHAPED int32_t lwi_cell_coordinate(const lwi_particle_job *job, int64_t particle, int axis,
                                       int width) {
    if (axis >= job->particles.dimensions) {
        return 0;
    }
    double position[LWI_WIDE];
    lwi_read_position(&job->particles, particle, position, width);
    const double slices = job->cells.grid->slices[axis];
    const double along = lwi_axis_dot(job->cells.grid->rows[axis], position, width);
    if (!(fabs(along) < INT32_MAX)) {
        lwi_note_bad_position(job, particle, width);
        return 0;
    }
    if (slices == 0) {
        return (int32_t)floor(along);
    }
    /* Just below a whole number, the fraction rounds up to 1. */
    const double slice = (along - floor(along)) * slices;
    return (int32_t)(slice < slices ? slice : slices - 1);
}

LWI_SHAPED void lwi_key_cell(const lwi_particle_job *job, int64_t place, int width) {
    const uint32_t sign = 1U << 31;
    int64_t *order = job->cells.list.particles;
    if (!job->cells.ordered) {
        order[place] = place;
    }
    uint64_t key = 0;
    for (int axis = job->cells.axis; axis < job->cells.axis + 2; axis++) {
        key = key << 32 | ((uint32_t)lwi_cell_coordinate(job, order[place], axis, width) ^ sign);
    }
    job->cells.keys[place] = key;
}

LWI_SHAPED void lwi_flag_cell(const lwi_particle_job *job, int64_t place, int width) {
    const int64_t *order = job->cells.list.particles;
    bool first = place == 0 || job->cells.keys[place] != job->cells.keys[place - 1];
    for (int axis = 2; !first && axis < job->particles.dimensions; axis++) {
        first = lwi_cell_coordinate(job, order[place], axis, width) !=
                lwi_cell_coordinate(job, order[place - 1], axis, width);
    }
    job->cells.numbers[place] = first;
}

/* The end of the run of equal numbers that starts at `place`, found by galloping. */
LWI_SHAPED int64_t lwi_cell_end(const int32_t *numbers, int64_t place, int64_t count) {
    int64_t last = place;
    int64_t step = 1;
    for (; last + step < count && numbers[last + step] == numbers[place]; step *= 2) {
        last += step;
    }
    for (step /= 2; step > 0; step /= 2) {
        last += last + step < count && numbers[last + step] == numbers[place] ? step : 0;
    }
    return last + 1;
}

LWI_SHAPED void lwi_describe_cell(const lwi_particle_job *job, int64_t place, int width) {
    const lw_cell_list *list = &job->cells.list;
    const int32_t *numbers = job->cells.numbers;
    if (place > 0 && numbers[place] == numbers[place - 1]) {
        return;
    }
    const int dimensions = job->particles.dimensions;
    const int64_t cell = numbers[place] - 1;
    const int64_t end = lwi_cell_end(numbers, place, job->particles.count);
    if (list->offsets != NULL) {
        list->offsets[cell + 1] = end;
    }
    if (list->counts != NULL) {
        list->counts[cell] = end - place;
    }
    for (int axis = 0; list->coordinates != NULL && axis < dimensions; axis++) {
        list->coordinates[cell * dimensions + axis] =
            lwi_cell_coordinate(job, list->particles[place], axis, width);
    }
}

#endif
