#include "destination.h"

#include <signal.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const char *path = "-";
static lwi_output outputs[CLI_MOST_OUTPUTS];

const cli_option cli_output_options[] = {
    {"output", 'o', "FILE", &path, "write there, whole or not at all; as .npy if so named"},
    {0},
};

bool cli_writes_npy(void) {
    const char *extension = strrchr(path, '.');
    return extension != NULL && strcasecmp(extension, ".npy") == 0;
}

void cli_remove_and_die(int number) {
    for (int i = 0; i < CLI_MOST_OUTPUTS; i++) {
        (void)unlink(outputs[i].temporary);
    }
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

lwi_output *cli_guarded_outputs(void) {
    /* SIGBUS comes when another program truncates a mapped input. */
    static const int fatal[] = {SIGHUP, SIGINT,  SIGQUIT, SIGTERM, SIGPIPE,
                                SIGBUS, SIGXCPU, SIGALRM, SIGUSR1, SIGUSR2};
    for (int i = 0; i < LWI_COUNT_OF(fatal); i++) {
        if (signal(fatal[i], cli_remove_and_die) == SIG_IGN) {
            (void)signal(fatal[i], SIG_IGN); /* as nohup asked */
        }
    }
    (void)signal(SIGXFSZ, SIG_IGN); /* so that the write fails and says why */
    return outputs;
}

lw_status cli_open_output(lwi_output **output) {
    *output = cli_guarded_outputs();
    return lwi_open_output(path, *output);
}

lw_status cli_open_new_output(const char *name, lwi_output **output) {
    *output = cli_guarded_outputs();
    return lwi_open_new_output(name, *output);
}
