/* The bzip2 command. It reports its own failures, and has bzip2's exit statuses. */
#ifndef CLI_BZIP2_H
#define CLI_BZIP2_H

#include "command.h"
#include "io/output.h"
#include "lanewise/bzip2.h"

#include <sys/stat.h>

extern const cli_command cli_bzip2;

/* Takes the arguments from the command's name on, and returns the exit status. */
int cli_bzip2_main(int argc, char **argv);

typedef enum cli_bzip2_mode { CLI_COMPRESS, CLI_DECOMPRESS, CLI_TEST } cli_bzip2_mode;

typedef struct cli_bzip2_settings {
    cli_bzip2_mode mode;
    int level;
    bool to_standard_output;
    bool keep;
    bool force;
    bool quiet;
    lw_context *host;
} cli_bzip2_settings;

/* One file's way through the library. */
typedef struct cli_bzip2_transfer {
    const cli_bzip2_settings *settings;
    const char *name;
    int input;
    struct stat source;
    lwi_output *output; /* NULL when testing */
    int64_t bytes_read;
    int64_t bytes_written;
    bool write_failed;
    bool spared; /* the input was not removed, because some of it was ignored */
    lw_bzip2_report report;
} cli_bzip2_transfer;

/* bzip2_file.c. "-" is standard input. LW_ERROR_ARGUMENT is a refusal that --quiet hides. */
lw_status cli_bzip2_file(const char *path, cli_bzip2_transfer *transfer);

/* bzip2_stream.c. Codes from the transfer's input to its output, which are open. */
lw_status cli_bzip2_stream(cli_bzip2_transfer *transfer);

#endif
