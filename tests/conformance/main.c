/* Runs the chosen tests on the chosen targets, each pair as one cmocka test. */
#include "trial.h"

#include <fnmatch.h>
#include <getopt.h>
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

static const char usage[] =
    "usage: conformance [OPTION...]\n"
    "  --target PATTERNS  such as 'avx2-*,cuda-device'\n"
    "  --test PATTERNS    such as '*sort*'\n"
    "  --skip PATTERNS    report these tests as skipped\n"
    "  --size TIER        small, normal, large or huge; by default small on the stand-in,\n"
    "                     normal on the CPU and large on a GPU\n"
    "  --seed N           draw other cases\n"
    "  --rounds N         draw N times as many\n"
    "  --every N          run only every Nth, as under compute-sanitizer\n"
    "  --case N           run only this drawn case\n"
    "  --verbose          print each case before it runs\n"
    "  --list             print the tests' names\n";

enum { MAX_RUNS = 2048, EXIT_USAGE = 2, EXIT_SKIPPED = 77 };

typedef struct target {
    const char *name;
    target_kind kind;
    lw_isa isa;
} target;

static const target real_targets[] = {{"baseline-serial", SERIAL, LW_ISA_BASELINE},
                                      {"baseline-threads", THREADED, LW_ISA_BASELINE},
                                      {"avx2-serial", SERIAL, LW_ISA_AVX2},
                                      {"avx2-threads", THREADED, LW_ISA_AVX2},
                                      {"avx512-serial", SERIAL, LW_ISA_AVX512},
                                      {"avx512-threads", THREADED, LW_ISA_AVX512},
                                      {"cuda-device", DEVICE_ARRAYS, LW_ISA_AVX512},
                                      {"cuda-host", HOST_ARRAYS, LW_ISA_AVX512},
                                      {0}};
static const target stand_in_targets[] = {
    {"simt-device", DEVICE_ARRAYS, LW_ISA_AVX512}, {"simt-host", HOST_ARRAYS, LW_ISA_AVX512}, {0}};

extern const test knn_tests[], knn_known_tests[], knn_filter_tests[];
extern const test tridiagonal_tests[], sparse_tests[], list_tests[], text_tests[];
extern const test mtf_tests[], huffman_tests[], bzip2_encode_tests[], bzip2_decode_tests[];

static const test *const test_lists[] = {
    random_tests,       vector_tests,       minimize_tests,     tridiagonal_tests, sparse_tests,
    list_tests,         split_tests,        merge_tests,        string_tests,      text_tests,
    mtf_tests,          huffman_tests,      neighbor_tests,     hash_tests,        hash_known_tests,
    known_answer_tests, float_tests,        argument_tests,     memory_tests,      context_tests,
    thread_tests,       sharing_tests,      pinned_tests,       gpu_tests,         huge_tests,
    huge_order_tests,   huge_number_tests,  sort_pattern_tests, knn_tests,         knn_known_tests,
    knn_filter_tests,   bzip2_encode_tests, bzip2_decode_tests};

typedef struct run {
    char name[96];
    session on;
    bool skipped;
    const test *written;    /* either this */
    const operation *drawn; /* or this */
} run;

static struct {
    const char *targets;
    const char *tests;
    const char *skips;
    int tier; /* -1 for each target's own */
    bool list;
    session common;
} chosen = {"*", "*", "", -1, false, {.rounds = 1, .every = 1, .only_case = -1}};

static run runs[MAX_RUNS];
static int run_count;
static int skipped;
static char current_case[TRIAL_TEXT_BYTES];

void set_current_case(const char *text) {
    (void)snprintf(current_case, sizeof current_case, "%s", text);
}

void fail_at(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    _fail(file, line);
    abort();
}

void require_failure(const char *file, int line, lw_status wanted, const char *words,
                     lw_status given) {
    if (given != wanted || strstr(lw_last_error(), words) == NULL) {
        fail_at(file, line, "wanted status %d and \"%s\"; got %d and \"%s\"", wanted, words, given,
                given != LW_OK ? lw_last_error() : "");
    }
}

void skip_because(const char *reason) {
    if (chosen.common.verbose) {
        print_message("%s\n", reason);
    }
    skipped++;
    skip();
    abort();
}

void *allocate(size_t bytes) {
    void *memory = NULL;
    REQUIRE(posix_memalign(&memory, 64, bytes + (bytes == 0)) == 0,
            "the test cannot allocate %zu bytes", bytes);
    return memory;
}

static void start(void **state) {
    run *current = *state;
    session *on = &current->on;
    if (current->skipped) {
        skip_because("--skip names it");
    }
    int gpus = 0;
    if ((on->kind & CUDA) != 0 && lw_gpu_count(&gpus) != LW_OK) {
        skip_because(lw_last_error());
    }
    lw_context_info info;
    REQUIRE_OK(lw_context_create(&on->options, &on->context));
    REQUIRE_OK(lw_context_describe(on->context, &info));
    if ((on->kind & CPU) != 0 && info.isa != on->options.max_isa) {
        skip_because("the processor or LANEWISE_ISA rules this instruction set out");
    }
    if (current->written != NULL) {
        current->written->run(on);
    } else {
        run_drawn_cases(on, current->drawn);
    }
    set_current_case("");
}

static int finish(void **state) {
    run *current = *state;
    if (current_case[0] != '\0') {
        print_error("in %s\n", current_case);
        set_current_case("");
    }
    lw_context_destroy(current->on.context);
    return 0;
}

static bool matches(const char *patterns, const char *name) {
    while (*patterns != '\0') {
        const int length = (int)strcspn(patterns, ",");
        char pattern[96];
        (void)snprintf(pattern, sizeof pattern, "%.*s", length, patterns);
        if (fnmatch(pattern, name, 0) == 0) {
            return true;
        }
        patterns += length + (patterns[length] == ',');
    }
    return false;
}

static void add_run(const target *where, const char *name, const test *written,
                    const operation *drawn) {
    if (!matches(chosen.targets, where->name) || !matches(chosen.tests, name)) {
        return;
    }
    REQUIRE(run_count < MAX_RUNS, "raise MAX_RUNS");
    run *next = &runs[run_count++];
    *next = (run){.on = chosen.common, .written = written, .drawn = drawn};
    (void)snprintf(next->name, sizeof next->name, "%s %s", where->name, name);
    next->skipped = matches(chosen.skips, name);
    session *on = &next->on;
    const bool cuda = (where->kind & CUDA) != 0;
    const size_tier usual = !cuda ? NORMAL : gpu_is_stand_in ? SMALL : LARGE;
    on->kind = where->kind;
    on->tier = chosen.tier != -1 ? (size_tier)chosen.tier : usual;
    lw_context_options_init(&on->options);
    on->options.device = cuda ? LW_DEVICE_CUDA : LW_DEVICE_CPU;
    on->options.max_isa = where->isa;
    const int above_cores =
        (int)least(sysconf(_SC_NPROCESSORS_ONLN) + 1 + where->isa, LW_MAX_THREADS);
    on->options.threads = where->kind == SERIAL ? 1 : where->kind == THREADED ? above_cores : 0;
    /* Each target draws its own cases, so that together they cover more. */
    for (const char *letter = next->name; *letter != '\0'; letter++) {
        on->seed = on->seed * 131 + (unsigned char)*letter;
    }
}

static void add_runs(const target *where) {
    for (const operation *const *drawn = operations; *drawn != NULL; drawn++) {
        add_run(where, (*drawn)->name, NULL, *drawn);
    }
    for (int list = 0; list < COUNT_OF(test_lists); list++) {
        for (const test *written = test_lists[list]; written->name != NULL; written++) {
            if ((written->where & where->kind) != 0) {
                add_run(where, written->name, written, NULL);
            }
        }
    }
}

static bool choose_tier(const char *name) {
    static const char *const names[] = {"small", "normal", "large", "huge"};
    for (chosen.tier = 0; chosen.tier < COUNT_OF(names); chosen.tier++) {
        if (strcmp(name, names[chosen.tier]) == 0) {
            return true;
        }
    }
    return false;
}

static bool parse(int argc, char **argv) {
    static const struct option options[] = {{"target", required_argument, NULL, 'g'},
                                            {"test", required_argument, NULL, 't'},
                                            {"size", required_argument, NULL, 'z'},
                                            {"seed", required_argument, NULL, 's'},
                                            {"rounds", required_argument, NULL, 'r'},
                                            {"every", required_argument, NULL, 'e'},
                                            {"case", required_argument, NULL, 'c'},
                                            {"verbose", no_argument, NULL, 'v'},
                                            {"list", no_argument, NULL, 'l'},
                                            {"skip", required_argument, NULL, 'k'},
                                            {0}};
    for (;;) {
        switch (getopt_long(argc, argv, "", options, NULL)) {
        case -1:
            return optind == argc && chosen.common.rounds > 0 && chosen.common.every > 0;
        case 'g':
            chosen.targets = optarg;
            break;
        case 't':
            chosen.tests = optarg;
            break;
        case 'k':
            chosen.skips = optarg;
            break;
        case 's':
            chosen.common.seed = strtoull(optarg, NULL, 0);
            break;
        case 'e':
            chosen.common.every = (int)strtol(optarg, NULL, 0);
            break;
        case 'r':
            chosen.common.rounds = (int)strtol(optarg, NULL, 0);
            break;
        case 'c':
            chosen.common.only_case = strtoll(optarg, NULL, 0);
            break;
        case 'v':
            chosen.common.verbose = true;
            break;
        case 'l':
            chosen.list = true;
            break;
        case 'z':
            if (!choose_tier(optarg)) {
                return false;
            }
            break;
        default:
            return false;
        }
    }
}

int main(int argc, char **argv) {
    if (!parse(argc, argv)) {
        (void)fputs(usage, stderr);
        return EXIT_USAGE;
    }
    /* Faulting in fresh pages for every case would take most of the time. */
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, INT32_MAX);
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    for (const target *where = gpu_is_stand_in ? stand_in_targets : real_targets;
         where->name != NULL; where++) {
        add_runs(where);
    }
    if (run_count == 0) {
        (void)fputs("no test matches; --list prints their names\n", stderr);
        return EXIT_USAGE;
    }
    static struct CMUnitTest tests[MAX_RUNS];
    for (int i = 0; i < run_count; i++) {
        tests[i] = (struct CMUnitTest){runs[i].name, start, NULL, finish, &runs[i]};
        if (chosen.list) {
            puts(runs[i].name);
        }
    }
    if (!chosen.list && _cmocka_run_group_tests("conformance", tests, run_count, NULL, NULL) != 0) {
        return EXIT_FAILURE;
    }
    return skipped == run_count ? EXIT_SKIPPED : EXIT_SUCCESS;
}
