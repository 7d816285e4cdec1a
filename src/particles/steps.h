/* One item of any step. Both devices call this with a constant step and width. */
#ifndef LWI_STEPS_H
#define LWI_STEPS_H

#include "particles/cell_list.h"
#include "particles/reuse.h"

LWI_SHAPED void lwi_do_item(const lwi_particle_job *job, lwi_particle_step step, int64_t item,
                            int width) {
    switch (step) {
    case LWI_DESCRIBE_ROWS:
        lwi_describe_row(job, item);
        break;
    case LWI_MEASURE_PAIRS:
        lwi_measure_pair(job, item, width);
        break;
    case LWI_TRACK_PARTICLES:
        lwi_track_particle(job, item, width);
        break;
    case LWI_KEY_CELLS:
        lwi_key_cell(job, item, width);
        break;
    case LWI_FLAG_CELLS:
        lwi_flag_cell(job, item, width);
        break;
    default:
        lwi_describe_cell(job, item, width);
    }
}

#endif
