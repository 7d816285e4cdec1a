#include "destination.h"
#include "harness/harness.h"

#include <unistd.h>

static bench_request request = {.sizes = "2^16,2^24", .distributions = "uniform"};
static const char *tsv;

static const cli_option options[] = {
    {"cases", 0, "LIST", &request.cases, "names or patterns, such as 'scan,sort-*'; default all"},
    {"sizes", 0, "LIST", &request.sizes, "counts, such as 5000,3e6; default 2^16,2^24"},
    {"distributions", 0, "LIST", &request.distributions,
     "uniform (the default), normal, sorted, reversed, skewed, few-valued or all"},
    {"tsv", 0, NULL, &tsv, "print tab-separated values"},
    {0},
};

static lw_status run_on(lw_device device) {
    lw_context *context = NULL;
    LWI_TRY(cli_create_context(device, &context));
    const lw_status status = bench_run(context, &request);
    lw_context_destroy(context);
    return status;
}

static lw_status run_on_devices(FILE *stream) {
    cli_device device = CLI_AUTO;
    LWI_TRY(cli_chosen_device(&device));
    *(tsv != NULL ? &request.tsv : &request.text) = stream;
    if (tsv != NULL) {
        bench_write_tsv_header(stream);
    }
    if (device != CLI_CUDA) {
        LWI_TRY(run_on(LW_DEVICE_CPU));
    }
    int gpus = 0;
    const bool on_gpu =
        device == CLI_CUDA || (device == CLI_AUTO && cli_count_gpus(&gpus) == LW_OK);
    return on_gpu ? run_on(LW_DEVICE_CUDA) : LW_OK;
}

static lw_status run_bench(const char *path) {
    (void)path;
    if (cli_writes_npy()) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "bench prints text, so it cannot write a .npy file");
    }
    lwi_output *output = NULL;
    LWI_TRY(cli_open_output(&output));
    FILE *stream = fdopen(dup(output->descriptor), "w");
    if (stream == NULL) {
        return lwi_close_output(output, lwi_file_error(output->name));
    }
    lw_status status = run_on_devices(stream);
    if ((ferror(stream) | fclose(stream)) != 0 && status == LW_OK) {
        status = lwi_file_error(output->name);
    }
    return lwi_close_output(output, status);
}

const cli_command cli_bench = {"bench",
                               false,
                               "Time each operation beside a plain copy, on each device present",
                               {options, cli_output_options},
                               run_bench};
