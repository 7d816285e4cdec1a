/* Commands and their options. LW_ERROR_ARGUMENT from a command means a wrong command line. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "core/base.h"

/* Lists of options end with an entry of zeros. */
typedef struct cli_option {
    const char *name;
    char letter;          /* or 0 */
    const char *argument; /* its name in the help; NULL for a flag */
    const char **value;   /* set to the argument, or for a flag to its name */
    const char *help;     /* NULL leaves the option out of the help */
} cli_option;

enum { CLI_OPTION_LISTS = 4 };

typedef enum cli_files {
    CLI_NO_FILE,
    CLI_ONE_FILE,
    CLI_XYZ_FILE,
    CLI_POINT_FILES,
    CLI_ANY_FILES,
    CLI_FILES_TO_REPLACE,
    CLI_SCORE_AND_AUDIO
} cli_files;

typedef struct cli_command {
    const char *name;
    cli_files takes_file;
    const char *summary;
    const cli_option *options[CLI_OPTION_LISTS];
    lw_status (*run)(const char *path);
} cli_command;

extern const cli_command cli_info, cli_knn, cli_neighbors, cli_reduce, cli_scan, cli_sort,
    cli_bench;

/* Parses the arguments after the command's name, and runs it or prints its help. */
lw_status cli_run(const cli_command *command, int argc, char **argv);

/* For more than one file, the files after the one that `run` is given, which is "-" if there are
 * none. The list ends with NULL. */
char *const *cli_more_paths(void);

/* Sets *index to the place of `value` in a NULL-terminated list. A NULL value leaves it. */
lw_status cli_choose(const char *option, const char *value, const char *const *names, int *index);

lw_status cli_integer(const char *option, const char *value, int least, int greatest, int *number);

typedef enum cli_device { CLI_AUTO, CLI_CPU, CLI_CUDA } cli_device;

/* Every command takes these: --device and --threads. */
extern const cli_option cli_device_options[];

lw_status cli_chosen_device(cli_device *device);

/* The program's first use of CUDA must be one of these two calls, which make it ready. */
lw_status cli_count_gpus(int *count);

/* A context with the threads that the user asked for. */
lw_status cli_create_context(lw_device device, lw_context **context);

#endif
