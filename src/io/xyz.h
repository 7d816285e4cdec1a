/* Plain and extended XYZ files, with any number of frames. */
#ifndef LWI_XYZ_H
#define LWI_XYZ_H

#include "io/input.h"

/* The frames, laid out as a batch of lw_particles in three dimensions. */
typedef struct lwi_xyz {
    int64_t frames;
    int64_t *offsets;  /* frames + 1 */
    int64_t *lines;    /* where each frame starts, from 1 */
    double *positions; /* 3 for each atom */
    double *cells;     /* 9 for each frame; zeros where it has none */
    uint8_t *periodic; /* 3 for each frame */
} lwi_xyz;

/* Damage gives LW_ERROR_DATA and a message with its line. `progress` may be NULL. Free the frames
 * whatever the status. */
lw_status lwi_read_xyz(const lwi_input *input, lwi_progress *progress, lwi_xyz *xyz);
void lwi_free_xyz(lwi_xyz *xyz);

#endif
