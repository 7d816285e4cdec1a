/* Where a command's results go: standard output, or the file that -o names. */
#ifndef CLI_DESTINATION_H
#define CLI_DESTINATION_H

#include "command.h"
#include "io/output.h"

extern const cli_option cli_output_options[];

bool cli_writes_npy(void);

/* Opens the program's one output, and sees to it that a signal leaves no partial file. End with
 * lwi_close_output. */
lw_status cli_open_output(lwi_output **output);

/* The same for lwi_open_new_output, once any earlier output is closed. */
lw_status cli_open_new_output(const char *name, lwi_output **output);

enum { CLI_MOST_OUTPUTS = 3 };

/* For a command that opens several itself. A fatal signal removes those that are not closed. */
lwi_output *cli_guarded_outputs(void);

/* What such a signal does. Safe in a handler. */
void cli_remove_and_die(int number);

#endif
