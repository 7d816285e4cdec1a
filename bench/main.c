/* lanewise_bench: times each operation beside its peer and a plain copy. */
#include "peers.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: lanewise_bench [OPTION]...\n"
    "  -c, --cases LIST          names or shell patterns, such as 'scan,sort-*'; default all\n"
    "  -n, --sizes LIST          such as 2^20,3e6,1000; default 2^10,2^16,2^20,2^24,2^28\n"
    "  -d, --distributions LIST  uniform, normal, sorted, reversed, skewed, few-valued or all;\n"
    "                            default all for sorts and histograms, and otherwise uniform\n"
    "      --device NAME         cpu, cuda, or all (the default) for each one present\n"
    "  -t, --threads N           default every CPU\n"
    "      --no-peers            time lanewise and the copy alone, unchecked\n"
    "      --tsv FILE            also write the results there\n";

typedef struct choices {
    bench_request request;
    bool cpu;
    bool cuda; /* if there is a GPU, unless it is the only choice */
    const char *tsv_path;
    int threads;
    bool peers;
} choices;

static lw_status run_on(lw_device device, const choices *settings) {
    bench_request request = settings->request;
    if (settings->peers && device == LW_DEVICE_CPU) {
        request.rivals = &bench_cpu_rivals;
    }
#ifdef BENCH_WITH_CUB
    if (settings->peers && device == LW_DEVICE_CUDA) {
        request.rivals = bench_cuda_rivals();
    }
#endif
    lw_context_options options;
    lw_context_options_init(&options);
    options.device = device;
    options.threads = settings->threads;
    lw_context *context = NULL;
    LWI_TRY(lw_context_create(&options, &context));
    const lw_status status = bench_run(context, &request);
    lw_context_destroy(context);
    return status;
}

static lw_status run(const choices *settings) {
    if (!settings->cpu && !settings->cuda) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "--device takes cpu, cuda or all");
    }
    int gpus = 0;
    if (settings->cuda && (!settings->cpu || lw_gpu_count(&gpus) == LW_OK)) {
        LWI_TRY(run_on(LW_DEVICE_CUDA, settings));
    }
    return settings->cpu ? run_on(LW_DEVICE_CPU, settings) : LW_OK;
}

static void parse(int argc, char **argv, choices *settings) {
    static const struct option options[] = {
        {"cases", required_argument, NULL, 'c'},
        {"sizes", required_argument, NULL, 'n'},
        {"distributions", required_argument, NULL, 'd'},
        {"device", required_argument, NULL, 'D'},
        {"threads", required_argument, NULL, 't'},
        {"no-peers", no_argument, NULL, 'P'},
        {"tsv", required_argument, NULL, 'T'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int key; (key = getopt_long(argc, argv, "c:n:d:t:h", options, NULL)) != -1;) {
        switch (key) {
        case 'c':
            settings->request.cases = optarg;
            break;
        case 'n':
            settings->request.sizes = optarg;
            break;
        case 'd':
            settings->request.distributions = optarg;
            break;
        case 'D':
            settings->cpu = strcmp(optarg, "all") == 0 || strcmp(optarg, "cpu") == 0;
            settings->cuda = strcmp(optarg, "all") == 0 || strcmp(optarg, "cuda") == 0;
            break;
        case 't':
            settings->threads = (int)strtol(optarg, NULL, 10);
            break;
        case 'P':
            settings->peers = false;
            break;
        case 'T':
            settings->tsv_path = optarg;
            break;
        default:
            (void)fputs(usage, key == 'h' ? stdout : stderr);
            exit(key == 'h' ? EXIT_SUCCESS : 2);
        }
    }
    if (optind < argc) {
        (void)fputs(usage, stderr);
        exit(2);
    }
}

int main(int argc, char **argv) {
    choices settings = {{.sizes = "2^10,2^16,2^20,2^24,2^28", .text = stdout},
                        .cpu = true,
                        .cuda = true,
                        .peers = true};
    parse(argc, argv, &settings);
    if (settings.tsv_path != NULL) {
        settings.request.tsv = fopen(settings.tsv_path, "w");
        if (settings.request.tsv == NULL) {
            perror(settings.tsv_path);
            return EXIT_FAILURE;
        }
        bench_write_tsv_header(settings.request.tsv);
    }
    const lw_status status = run(&settings);
    if (status != LW_OK) {
        (void)fprintf(stderr, "lanewise_bench: %s\n", lw_last_error());
    }
    FILE *tsv = settings.request.tsv;
    if (tsv != NULL && (ferror(tsv) | fclose(tsv)) != 0) {
        perror(settings.tsv_path);
        return EXIT_FAILURE;
    }
    return status == LW_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
