/* A whole input file in memory. */
#ifndef LWI_INPUT_H
#define LWI_INPUT_H

#include "core/base.h"

typedef struct lwi_input {
    const char *name; /* for messages */
    const char *bytes;
    size_t size;
    bool mapped;
} lwi_input;

/* "-" is standard input. Close the input whatever the status. */
lw_status lwi_open_input(const char *path, lwi_input *input);
void lwi_close_input(lwi_input *input);

/* Sets the message to the name and errno's text. */
lw_status lwi_file_error(const char *name);

/* How far a long read or write has come, for another thread to show. */
typedef struct lwi_progress {
    _Atomic int64_t done;
    _Atomic int64_t total;
} lwi_progress;

#endif
