/* lanewise sort on whole lines, with the output of `LC_ALL=C sort`. */
#ifndef CLI_SORT_LINES_H
#define CLI_SORT_LINES_H

#include "job.h"

typedef struct cli_line_order {
    bool numeric;
    bool reverse;
    bool unique;
} cli_line_order;

/* Sorts the lines of the job's file and of those at `more_paths`, which ends with NULL. */
lw_status cli_sort_lines(cli_job *job, char *const *more_paths, cli_line_order order,
                         lwi_output *output);

#endif
