/* A stream of one channel, brought to LW_FOLLOW_RATE. */
#ifndef LWI_FOLLOW_RESAMPLE_H
#define LWI_FOLLOW_RESAMPLE_H

#include "core/base.h"

typedef struct lwi_resampler lwi_resampler;

/* Destroy the resampler whatever the status. */
lw_status lwi_create_resampler(int rate, lwi_resampler **resampler);
void lwi_destroy_resampler(lwi_resampler *resampler);

/* Takes all the input, given ample room, and returns how many samples it wrote. */
int lwi_resample(lwi_resampler *resampler, const float *input, int count, float *output, int room);

#endif
