/* --device and --threads. */
#include "command.h"

#include <stdlib.h>

static const char *device_name;
static const char *threads;

const cli_option cli_device_options[] = {
    {"device", 0, "NAME", &device_name, "cpu, cuda or auto (the default)"},
    {"threads", 0, "N", &threads, "default: LANEWISE_THREADS, or every CPU"},
    {0},
};

lw_status cli_chosen_device(cli_device *device) {
    static const char *const names[] = {"auto", "cpu", "cuda", NULL};
    int index = CLI_AUTO;
    LWI_TRY(cli_choose("--device", device_name, names, &index));
    *device = (cli_device)index;
    return LW_OK;
}

typedef void constructor(void);

/* From late_cuda.ld. */
extern constructor *const cli_cuda_constructors[];
extern constructor *const cli_cuda_constructors_end[];

/* The driver takes a tenth of a second to make its usual eight queues, and one serves as well. */
static void construct_cuda(void) {
    static constructor *const *next = cli_cuda_constructors;
    (void)setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", false);
    while (next != cli_cuda_constructors_end) {
        (*next++)();
    }
}

lw_status cli_count_gpus(int *count) {
    construct_cuda();
    return lw_gpu_count(count);
}

lw_status cli_create_context(lw_device device, lw_context **context) {
    if (device == LW_DEVICE_CUDA) {
        construct_cuda();
    }
    lw_context_options options;
    lw_context_options_init(&options);
    options.device = device;
    if (threads != NULL) {
        LWI_TRY(cli_integer("--threads", threads, 1, LW_MAX_THREADS, &options.threads));
    }
    return lw_context_create(&options, context);
}
