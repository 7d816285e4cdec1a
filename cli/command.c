#include "command.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_OPTIONS = 40, FIRST_LONG_KEY = 256, HELP_COLUMN = 26 };

/* A command's options, and the same as getopt_long wants them. */
typedef struct option_set {
    int count;
    const cli_option *all[MOST_OPTIONS];
    struct option longs[MOST_OPTIONS + 1];
    char letters[2 * MOST_OPTIONS + 2];
} option_set;

static void add_options(option_set *set, const cli_option *options) {
    for (; options != NULL && options->name != NULL; options++) {
        const int key = options->letter != 0 ? options->letter : FIRST_LONG_KEY + set->count;
        set->longs[set->count] =
            (struct option){options->name, options->argument != NULL, NULL, key};
        set->all[set->count++] = options;
        if (options->letter != 0) {
            char *end = strchr(set->letters, '\0');
            end[0] = options->letter;
            end[1] = options->argument != NULL ? ':' : '\0';
        }
    }
}

static void print_help(const cli_command *command, const option_set *set) {
    static const char *const operands[] = {
        "", " FILE", " FILE", " POINTS [QUERIES]", " [FILE]...", " [FILE]...", " SCORE [AUDIO]"};
    const char *about =
        command->takes_file == CLI_SCORE_AND_AUDIO
            ? "SCORE is a MIDI file. AUDIO is a WAV, FLAC, Ogg or MP3 file, or - for raw\n"
              "samples on standard input. Without it, the microphone is heard.\n"
        : command->takes_file == CLI_FILES_TO_REPLACE
            ? "Each FILE is replaced. With none, or -, standard input goes to standard output.\n"
        : command->takes_file == CLI_POINT_FILES
            ? "The files are PLY, PCD, .npy, .fvecs, .bvecs or text tables; - is standard input.\n"
        : command->takes_file == CLI_XYZ_FILE
            ? "FILE is plain or extended XYZ; - is standard input.\n"
            : "FILE is a .npy array or a text table; - is standard input.\n";
    (void)printf("Usage: lanewise %s [OPTION]...%s\n%s.\n%s\n", command->name,
                 operands[command->takes_file], command->summary, command->takes_file ? about : "");
    for (int i = 0; i < set->count; i++) {
        const cli_option *option = set->all[i];
        if (option->help == NULL) {
            continue;
        }
        int width = option->letter != 0 ? printf("  -%c, ", option->letter) : printf("      ");
        width += printf("--%s %s", option->name, option->argument ? option->argument : "");
        (void)printf("%*s %s\n", HELP_COLUMN - width, "", option->help);
    }
}

static lw_status parse_options(const option_set *set, int argc, char **argv) {
    for (int key; (key = getopt_long(argc, argv, set->letters, set->longs, NULL)) != -1;) {
        if (key == ':') {
            return LWI_FAIL(LW_ERROR_ARGUMENT, "%s needs a value", argv[optind - 1]);
        }
        if (key == '?' && optopt > 0 && optopt < FIRST_LONG_KEY && !strchr(set->letters, optopt)) {
            return LWI_FAIL(LW_ERROR_ARGUMENT, "there is no option -%c", optopt);
        }
        if (key == '?') {
            return LWI_FAIL(LW_ERROR_ARGUMENT, "there is no option %s", argv[optind - 1]);
        }
        for (int i = 0; i < set->count; i++) {
            if (set->longs[i].val == key) {
                *set->all[i]->value = set->all[i]->argument != NULL ? optarg : set->all[i]->name;
            }
        }
    }
    return LW_OK;
}

static char *const *more_paths;

char *const *cli_more_paths(void) {
    return more_paths;
}

lw_status cli_run(const cli_command *command, int argc, char **argv) {
    static const char *help;
    static const cli_option help_option[] = {{"help", 'h', NULL, &help, "print this"}, {0}};
    option_set set = {.letters = ":"};
    for (int list = 0; list < CLI_OPTION_LISTS; list++) {
        add_options(&set, command->options[list]);
    }
    add_options(&set, cli_device_options);
    add_options(&set, help_option);
    LWI_TRY(parse_options(&set, argc, argv));
    if (help != NULL) {
        print_help(command, &set);
        return LW_OK;
    }
    more_paths = argv + lwi_min(optind + 1, argc);
    if (command->takes_file >= CLI_ANY_FILES) {
        return command->run(optind < argc ? argv[optind] : "-");
    }
    static const char *const amounts[] = {"no file", "one file", "one or two files"};
    const int files =
        command->takes_file == CLI_POINT_FILES ? 2 : command->takes_file != CLI_NO_FILE;
    if (files > 0 && optind == argc) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "give a file, or - for standard input");
    }
    if (argc - optind > files) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "%s takes %s, so '%s' is one too many", command->name,
                        amounts[files], argv[optind + files]);
    }
    return command->run(argv[optind]);
}

lw_status cli_choose(const char *option, const char *value, const char *const *names, int *index) {
    char list[128] = "";
    for (int place = 0; value != NULL && names[place] != NULL; place++) {
        if (strcasecmp(value, names[place]) == 0) {
            *index = place;
            return LW_OK;
        }
        const size_t used = strlen(list);
        (void)snprintf(list + used, sizeof list - used, " '%s'", names[place]);
    }
    return value == NULL ? LW_OK
                         : LWI_FAIL(LW_ERROR_ARGUMENT, "%s is '%s', but must be one of%s", option,
                                    value, list);
}

lw_status cli_integer(const char *option, const char *value, int least, int greatest, int *number) {
    char *end = NULL;
    const long parsed = strtol(value, &end, 10);
    if (end == value || *end != '\0' || parsed < least || parsed > greatest) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "%s is '%s', but must be a whole number from %d to %d",
                        option, value, least, greatest);
    }
    *number = (int)parsed;
    return LW_OK;
}
