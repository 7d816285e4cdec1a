/* lanewise bzip2: its options, messages and exit statuses. */
#include "bzip2.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_DAMAGED = 2, SMALL_LEVEL = 2, MOST_ENVIRONMENT_FLAGS = 32 };

/* Options that share a variable override each other, and the last one wins. */
static struct {
    const char *mode;
    const char *level;
    const char *to_standard_output;
    const char *keep;
    const char *force;
    const char *quiet;
    const char *verbose;
    const char *small;
    const char *version;
    const char *ignored;
} given;

static const cli_option options[] = {
    {"compress", 'z', NULL, &given.mode, "turn FILE into FILE.bz2 (the default)"},
    {"decompress", 'd', NULL, &given.mode, "turn FILE.bz2 into FILE"},
    {"test", 't', NULL, &given.mode, "check compressed files, and write nothing"},
    {"stdout", 'c', NULL, &given.to_standard_output, "write to standard output, and keep FILE"},
    {"keep", 'k', NULL, &given.keep, "keep FILE"},
    {"force", 'f', NULL, &given.force, "replace existing files, and accept links"},
    {"quiet", 'q', NULL, &given.quiet, "show no warnings and no progress"},
    {"verbose", 'v', NULL, &given.verbose, "report on each file"},
    {"fast", '1', NULL, &given.level, "blocks of 100 kB; -2 to -8 lie between"},
    {"best", '9', NULL, &given.level, "blocks of 900 kB (the default)"},
    {"small", 's', NULL, &given.small, "blocks of at most 200 kB"},
    {"version", 'V', NULL, &given.version, "print the version"},
    {"2", '2', NULL, &given.level, NULL},
    {"3", '3', NULL, &given.level, NULL},
    {"4", '4', NULL, &given.level, NULL},
    {"5", '5', NULL, &given.level, NULL},
    {"6", '6', NULL, &given.level, NULL},
    {"7", '7', NULL, &given.level, NULL},
    {"8", '8', NULL, &given.level, NULL},
    {"license", 'L', NULL, &given.version, NULL},
    {"exponential", 0, NULL, &given.ignored, NULL},
    {"repetitive-best", 0, NULL, &given.ignored, NULL},
    {"repetitive-fast", 0, NULL, &given.ignored, NULL},
    {0},
};

static int exit_status;

/* The letter of the option that set a variable. */
static char letter_of(const char *name, char otherwise) {
    for (const cli_option *option = options; option->name != NULL; option++) {
        if (option->name == name) {
            return option->letter;
        }
    }
    return otherwise;
}

static lw_status read_settings(cli_bzip2_settings *settings) {
    const char mode = letter_of(given.mode, 'z');
    const int level = letter_of(given.level, '9') - '0';
    *settings = (cli_bzip2_settings){
        .mode = mode == 'z'   ? CLI_COMPRESS
                : mode == 'd' ? CLI_DECOMPRESS
                              : CLI_TEST,
        .level = given.small != NULL ? (int)lwi_min(level, SMALL_LEVEL) : level,
        .to_standard_output = given.to_standard_output != NULL,
        .keep = given.keep != NULL,
        .force = given.force != NULL,
        .quiet = given.quiet != NULL,
    };
    if (settings->mode == CLI_TEST && settings->to_standard_output) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "-t writes nothing, so it cannot go with -c");
    }
    cli_device device = CLI_AUTO;
    LWI_TRY(cli_chosen_device(&device));
    return cli_create_context(LW_DEVICE_CPU, &settings->host);
}

static void report_success(const cli_bzip2_transfer *done) {
    const cli_bzip2_settings *settings = done->settings;
    if (done->report.trailing_garbage && !settings->quiet) {
        (void)fprintf(stderr, "lanewise: %s: ignored trailing garbage after byte %" PRId64 "%s\n",
                      done->name, done->report.input_bytes,
                      done->spared ? ", so the file is kept" : "");
    }
    if (given.verbose == NULL) {
        return;
    }
    if (settings->mode != CLI_COMPRESS) {
        (void)fprintf(stderr, "  %s: %s\n", done->name, settings->mode == CLI_TEST ? "ok" : "done");
    } else if (done->bytes_read == 0) {
        (void)fprintf(stderr, "  %s: no data compressed.\n", done->name);
    } else {
        const double share = (double)done->bytes_written / (double)done->bytes_read;
        (void)fprintf(stderr,
                      "  %s: %6.3f:1, %6.3f bits/byte, %5.2f%% saved, %" PRId64 " in, %" PRId64
                      " out.\n",
                      done->name, 1 / share, 8 * share, 100 * (1 - share), done->bytes_read,
                      done->bytes_written);
    }
}

/* Returns whether to go on to the next file. As in bzip2, damage and a failed write end the run. */
static bool process(const cli_bzip2_settings *settings, const char *path) {
    cli_bzip2_transfer transfer = {.settings = settings};
    const lw_status status = cli_bzip2_file(path, &transfer);
    if (status == LW_OK) {
        report_success(&transfer);
        return true;
    }
    if (status != LW_ERROR_ARGUMENT || !settings->quiet) {
        (void)fprintf(stderr, "lanewise: %s\n", lw_last_error());
    }
    const lw_bzip2_fault fault = transfer.report.fault;
    exit_status =
        (int)lwi_max(exit_status, fault != LW_BZIP2_NO_FAULT ? EXIT_DAMAGED : EXIT_FAILURE);
    if (fault != LW_BZIP2_NO_FAULT) {
        return fault == LW_BZIP2_NOT_BZIP2 || settings->mode == CLI_TEST;
    }
    const bool output_is_spoilt = settings->to_standard_output && transfer.bytes_written > 0;
    return !transfer.write_failed && !output_is_spoilt && status != LW_ERROR_NO_DEVICE;
}

static lw_status run(const char *path) {
    if (given.version != NULL) {
        (void)printf("lanewise %s\n", lw_version());
        return LW_OK;
    }
    cli_bzip2_settings settings;
    LWI_TRY(read_settings(&settings));
    char *const *more = cli_more_paths();
    while (process(&settings, path) && *more != NULL) {
        path = *more++;
    }
    for (; *more != NULL && !settings.quiet; more++) {
        (void)fprintf(stderr, "lanewise: %s: was not processed\n", *more);
    }
    lw_context_destroy(settings.host);
    return LW_OK;
}

const cli_command cli_bzip2 = {
    "bzip2", CLI_FILES_TO_REPLACE, "Compress and decompress .bz2 files", {options}, run};

/* Adds the flags in a variable. Its other words are left out, because build systems use BZIP2 for a
 * program's path. */
static int add_flags(char *words, char **arguments, int count) {
    char *rest = NULL;
    for (char *word = strtok_r(words, " \t\n", &rest);
         word != NULL && count <= MOST_ENVIRONMENT_FLAGS; word = strtok_r(NULL, " \t\n", &rest)) {
        if (word[0] == '-' && word[1] != '\0') {
            arguments[count++] = word;
        }
    }
    return count;
}

int cli_bzip2_main(int argc, char **argv) {
    const char *variables[] = {getenv("BZIP2"), getenv("BZIP")};
    char *words = NULL;
    char **arguments = calloc((size_t)argc + MOST_ENVIRONMENT_FLAGS + 1, sizeof *arguments);
    if (arguments == NULL || asprintf(&words, "%s %s", variables[0] != NULL ? variables[0] : "",
                                      variables[1] != NULL ? variables[1] : "") < 0) {
        perror("lanewise");
        free(arguments);
        return EXIT_FAILURE;
    }
    arguments[0] = argv[0];
    const int count = add_flags(words, arguments, 1);
    memcpy(arguments + count, argv + 1, (size_t)(argc - 1) * sizeof *argv);
    if (cli_run(&cli_bzip2, count + argc - 1, arguments) != LW_OK) {
        (void)fprintf(stderr, "lanewise: %s\n", lw_last_error());
        exit_status = EXIT_FAILURE;
    }
    free(words);
    free(arguments);
    return exit_status;
}
