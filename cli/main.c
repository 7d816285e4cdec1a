/* The lanewise program. Exit status: 0, 1 for a failure, 2 for a wrong command line. */
#include "bzip2.h"
#include "command.h"
#include "follow.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

static const cli_command *const commands[] = {&cli_info,      &cli_reduce, &cli_scan,
                                              &cli_sort,      &cli_bzip2,  &cli_knn,
                                              &cli_neighbors, &cli_follow, &cli_bench};

static void print_commands(FILE *stream) {
    (void)fputs("Usage: lanewise COMMAND [OPTION]... [FILE]\n"
                "Run data-parallel jobs on the CPU or an NVIDIA GPU.\n\n",
                stream);
    for (int i = 0; i < LWI_COUNT_OF(commands); i++) {
        (void)fprintf(stream, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    }
    (void)fputs("\n'lanewise COMMAND --help' lists a command's options.\n", stream);
}

static int run(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "";
    if (argc > 0 && strcmp(basename(argv[0]), "lwbzip2") == 0) {
        return cli_bzip2_main(argc, argv);
    }
    if (strcmp(name, cli_bzip2.name) == 0) {
        return cli_bzip2_main(argc - 1, argv + 1);
    }
    for (int i = 0; i < LWI_COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i]->name) == 0) {
            const lw_status status = cli_run(commands[i], argc - 1, argv + 1);
            if (status == LW_OK) {
                return EXIT_SUCCESS;
            }
            (void)fprintf(stderr, "lanewise: %s\n", lw_last_error());
            return status == LW_ERROR_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
        }
    }
    if (strcmp(name, "--version") == 0) {
        (void)printf("lanewise %s\n", lw_version());
        return EXIT_SUCCESS;
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_commands(stdout);
        return EXIT_SUCCESS;
    }
    if (argc > 1) {
        (void)fprintf(stderr, "lanewise: there is no command '%s'\n", name);
    }
    print_commands(stderr);
    return EXIT_USAGE;
}

/* A file must not take the place of a standard stream that was closed. Using one still fails. */
static void fill_closed_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0) {
            (void)open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
        }
    }
}

int main(int argc, char **argv) {
    fill_closed_streams();
    const int status = run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("lanewise: standard output");
        return EXIT_FAILURE;
    }
    return status;
}
