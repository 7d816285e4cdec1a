/* A progress bar on standard error, for work that takes long, on a terminal only. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include "io/input.h"

/* Begins a stage, and returns the counters that its work may advance. */
lwi_progress *cli_begin_stage(const char *name);

/* Erases the bar. Call it before writing to the terminal. */
void cli_end_progress(void);

#endif
