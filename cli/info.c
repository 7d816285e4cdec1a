#include "command.h"

#include <stdio.h>

static lw_status describe(lw_device device, int gpu, lw_context_info *info) {
    lw_context *context = NULL;
    lw_context_options options;
    lw_context_options_init(&options);
    options.device = device;
    options.gpu = gpu;
    LWI_TRY(gpu > 0 ? lw_context_create(&options, &context) : cli_create_context(device, &context));
    const lw_status status = lw_context_describe(context, info);
    lw_context_destroy(context);
    return status;
}

static lw_status print_gpus(void) {
    int count = 0;
    LWI_TRY(cli_count_gpus(&count));
    for (int gpu = 0; gpu < count; gpu++) {
        lw_context_info info;
        LWI_TRY(describe(LW_DEVICE_CUDA, gpu, &info));
        (void)printf("cuda %d: %s, %.1f GiB\n", gpu, info.gpu_name,
                     (double)info.gpu_memory / (1 << 30));
    }
    return LW_OK;
}

static lw_status run_info(const char *path) {
    (void)path;
    cli_device device = CLI_AUTO;
    LWI_TRY(cli_chosen_device(&device));
    lw_context_info info;
    LWI_TRY(describe(LW_DEVICE_CPU, 0, &info));
    (void)printf("lanewise %s\ncpu: instruction set %s, threads %d\n", lw_version(),
                 lw_isa_name(info.isa), info.threads);
    const lw_status status = device == CLI_CPU ? LW_OK : print_gpus();
    if (status != LW_OK && device == CLI_AUTO) {
        (void)printf("cuda: none (%s)\n", lw_last_error());
        return LW_OK;
    }
    return status;
}

const cli_command cli_info = {
    "info", .summary = "Print the version, the instruction set, the threads and the GPUs",
    .run = run_info};
