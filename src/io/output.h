/* Output that is written whole or not at all. */
#ifndef LWI_OUTPUT_H
#define LWI_OUTPUT_H

#include "io/input.h"

#include <limits.h>

typedef struct lwi_output {
    const char *name; /* for messages */
    int descriptor;
    bool replaces;
    bool durable; /* set it if the file and its name must be on the disk once it is closed */
    lwi_progress *progress; /* may be NULL */
    char path[PATH_MAX];
    /* Where a file's bytes go until they are complete; empty for a pipe or a device. A program's
     * signal handler should unlink it. */
    char temporary[PATH_MAX];
} lwi_output;

/* "-" is standard output. After success, end with lwi_close_output. */
lw_status lwi_open_output(const char *path, lwi_output *output);

/* The same for a regular file that only its owner may read, which takes the place of whatever has
 * that name, even a link. */
lw_status lwi_open_new_output(const char *path, lwi_output *output);

/* Fails if the output is a file, and its disk has not this much free. */
lw_status lwi_check_disk(const lwi_output *output, double bytes);

/* A wider pipe wakes its ends less often. Other files ignore this. */
void lwi_widen_pipe(int descriptor);

/* A failure leaves errno set. */
lw_status lwi_write(lwi_output *output, const void *bytes, size_t size);

/* Gives the file its name if `status`, that of the work so far, is LW_OK, and otherwise removes it.
 * Returns the first failure. */
lw_status lwi_close_output(lwi_output *output, lw_status status);

/* Items that become text a range at a time. */
typedef struct lwi_text_source {
    const void *items;
    int64_t count;
    size_t (*room)(const void *items, int64_t begin, int64_t end); /* most bytes `format` uses */
    char *(*format)(const void *items, int64_t begin, int64_t end,
                    char *text); /* returns its end */
} lwi_text_source;

/* Formats on the context's threads and writes in order. */
lw_status lwi_write_text(lw_context *context, lwi_output *output, const lwi_text_source *source);

#endif
