/* What reduce, scan and sort share: an array comes from a file, and another goes to the output. */
#ifndef CLI_JOB_H
#define CLI_JOB_H

#include "destination.h"
#include "io/table.h"

extern const cli_option cli_input_options[];

/* The options that say how a text table is written, and what they said. */
extern const cli_option cli_table_options[];
lw_status cli_table_format(lwi_table_options *options);

typedef struct cli_job {
    lw_context *host; /* owns the arrays */
    lwi_input file;
    bool from_table;
    lwi_column column;
    lwi_ndarray *input; /* with the axis to work along last, and packed as `shape` says */
    int axis;           /* where that axis was */
    lw_shape shape;     /* a group for each run along it */
    lwi_ndarray result;
} cli_job;

typedef struct cli_operation {
    const char *stage;  /* for the progress bar */
    bool whole_array;   /* the default axis is all of them, not the last */
    bool takes_columns; /* as lw_columns, so that an array is not transposed */
    bool writes_rows;   /* the result is the table's rows, not an array */
    /* A guess at one CPU thread's time, or 0 if that is less than the trip to a GPU takes. */
    double seconds_per_byte;
    /* Checks the input, and sets the result's type and extents. They start as the input's. */
    lw_status (*describe)(cli_job *job);
    /* Fills the result. */
    lw_status (*compute)(lw_context *context, cli_job *job);
    /* NULL, or does all that is left once the file is open, if it is text and no column is named.
     */
    lw_status (*on_plain_text)(cli_job *job, lwi_output *output);
} cli_operation;

lw_status cli_run_job(const char *path, const cli_operation *operation);

/* The name of an option that was given and only applies to tables and arrays, or NULL. */
const char *cli_given_input_option(void);

/* Work on host arrays, which a context on either device can do. */
typedef struct cli_work {
    lw_status (*run)(lw_context *context, void *data);
    void *data;
    double seconds; /* a guess at one CPU thread's time */
    double bytes;   /* that would travel to a GPU */
} cli_work;

/* Runs it where --device says, or where it should finish first. */
lw_status cli_run_on_device(lw_context *host, const cli_work *work);

void cli_begin_writing(lwi_output *output);

/* Sets the result's type to that of a sum, product, minimum or maximum, and warns if a table's
 * integers overflow it. */
void cli_widen_result(cli_job *job, lw_op op, bool reverse);

#endif
