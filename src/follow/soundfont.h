#ifndef LWI_FOLLOW_SOUNDFONT_H
#define LWI_FOLLOW_SOUNDFONT_H

#include "follow/fft.h"
#include "follow/score.h"

/* Plays each pitch on the instruments that have it in the part, and adds its power spectrum to its
 * row of `bins` in `powers`. The FFT is of floats, on the host. */
lw_status lwi_learn_pitches(const char *path, const lwi_part *part, const lwi_fft *fft, int bins,
                            float *powers);

#endif
