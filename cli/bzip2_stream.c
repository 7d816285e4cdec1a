/* lanewise bzip2: one call of the library, whose threads do the reading and writing. */
#include "bzip2.h"
#include "job.h"
#include "progress.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SIGNATURE_BYTES = 4, COPY_BYTES = 1 << 16 };

/* Rough seconds for a byte of input, which decide when a GPU repays its start. */
static const struct {
    double cpu_thread;
    double gpu;
} costs[] = {
    [CLI_COMPRESS] = {25e-9, 0.3e-9}, [CLI_DECOMPRESS] = {50e-9, 1e-9}, [CLI_TEST] = {50e-9, 1e-9}};

typedef struct stream {
    cli_bzip2_transfer *transfer;
    lwi_progress *progress; /* may be NULL */
    /* The input's first bytes, if they were read ahead. */
    uint8_t first[SIGNATURE_BYTES];
    int64_t first_count;
    /* Each is an errno, because the thread that met it has messages of its own. */
    int read_error;
    int write_error;
} stream;

static int64_t read_input(void *user, void *bytes, int64_t room) {
    stream *flow = user;
    const ssize_t count = read(flow->transfer->input, bytes, (size_t)room);
    if (count < 0) {
        flow->read_error = errno;
        return -1;
    }
    flow->transfer->bytes_read += count;
    if (flow->progress != NULL) {
        flow->progress->done = flow->transfer->bytes_read;
    }
    return count;
}

static bool write_output(void *user, const void *bytes, int64_t count) {
    stream *flow = user;
    cli_bzip2_transfer *transfer = flow->transfer;
    if (transfer->output != NULL && lwi_write(transfer->output, bytes, (size_t)count) != LW_OK) {
        flow->write_error = errno;
        return false;
    }
    transfer->bytes_written += count;
    return true;
}

static lw_status code(lw_context *context, void *data) {
    stream *flow = data;
    cli_bzip2_transfer *transfer = flow->transfer;
    const lw_bzip2_input input = {flow->first, flow->first_count, read_input, flow};
    lw_bzip2_output output = {.write = write_output, .user = flow};
    lw_bzip2_options options;
    lw_bzip2_options_init(&options);
    options.level = transfer->settings->level;
    const lw_status status =
        transfer->settings->mode == CLI_COMPRESS
            ? lw_bzip2_compress(context, &input, &output, &options)
            : lw_bzip2_decompress(context, &input, &output, &options, &transfer->report);
    if (status != LW_ERROR_MEMORY && status != LW_ERROR_NO_DEVICE) {
        return status;
    }
    /* After these the CPU gets a turn, which is right only if it can start from the beginning. */
    const int64_t taken = transfer->bytes_read - flow->first_count;
    if (transfer->bytes_written > 0 ||
        (taken > 0 && lseek(transfer->input, -taken, SEEK_CUR) < 0)) {
        return LW_ERROR_DEVICE;
    }
    transfer->bytes_read = flow->first_count;
    return status;
}

static lw_status code_on_best_device(stream *flow, int64_t size) {
    const cli_bzip2_settings *settings = flow->transfer->settings;
    lw_context_info host;
    LWI_TRY(lw_context_describe(settings->host, &host));
    /* Only the CPU's time beyond the GPU's can repay the start. */
    const double beyond =
        costs[settings->mode].cpu_thread - host.threads * costs[settings->mode].gpu;
    const cli_work work = {.run = code, .data = flow, .seconds = (double)size * beyond};
    return cli_run_on_device(settings->host, &work);
}

/* Reads the input's first bytes. False if a stream could begin so, or if reading failed. */
static bool is_other_data(stream *flow) {
    for (int64_t count = 1; count > 0 && flow->first_count < SIGNATURE_BYTES;) {
        count =
            read_input(flow, flow->first + flow->first_count, SIGNATURE_BYTES - flow->first_count);
        flow->first_count += lwi_max(count, 0);
    }
    const uint8_t level = flow->first[SIGNATURE_BYTES - 1];
    return memcmp(flow->first, "BZh", (size_t)lwi_min(flow->first_count, SIGNATURE_BYTES - 1)) !=
               0 ||
           (flow->first_count == SIGNATURE_BYTES && (level < '1' || level > '9'));
}

static lw_status copy_unchanged(stream *flow) {
    uint8_t bytes[COPY_BYTES];
    int64_t count = flow->first_count;
    memcpy(bytes, flow->first, (size_t)count);
    while (count > 0 && write_output(flow, bytes, count)) {
        count = read_input(flow, bytes, sizeof bytes);
    }
    return count == 0 ? LW_OK : LW_ERROR_CANCELLED;
}

/* A bar would spoil the screen of a pager, or of tar, at the other end of a pipe. */
static bool shows_progress(const cli_bzip2_transfer *transfer) {
    const cli_bzip2_settings *settings = transfer->settings;
    if (settings->quiet ||
        (transfer->input == STDIN_FILENO && !S_ISREG(transfer->source.st_mode))) {
        return false;
    }
    return settings->mode != CLI_DECOMPRESS ||
           lseek(transfer->output->descriptor, 0, SEEK_CUR) >= 0;
}

static lw_status explain(const stream *flow, lw_status status) {
    cli_bzip2_transfer *transfer = flow->transfer;
    if (flow->write_error != 0) {
        if (flow->write_error == EPIPE) {
            (void)raise(SIGPIPE); /* which the library's threads block */
        }
        transfer->write_failed = true;
        errno = flow->write_error;
        return lwi_file_error(transfer->output->name);
    }
    if (flow->read_error != 0) {
        errno = flow->read_error;
        return lwi_file_error(transfer->name);
    }
    if (status == LW_OK) {
        return LW_OK;
    }
    static const char parameter[] = "input: ";
    char cause[256];
    const char *message = lw_last_error();
    const bool named = strncmp(message, parameter, strlen(parameter)) == 0;
    (void)snprintf(cause, sizeof cause, "%s", message + (named ? strlen(parameter) : 0));
    return LWI_FAIL(status == LW_ERROR_NO_DEVICE ? status : LW_ERROR_DATA, "%s: %s", transfer->name,
                    cause);
}

lw_status cli_bzip2_stream(cli_bzip2_transfer *transfer) {
    static const char *const stages[] = {"compressing", "decompressing", "testing"};
    const cli_bzip2_settings *settings = transfer->settings;
    const int64_t size = S_ISREG(transfer->source.st_mode) ? transfer->source.st_size : 0;
    stream flow = {.transfer = transfer};
    if (shows_progress(transfer)) {
        flow.progress = cli_begin_stage(stages[settings->mode]);
        flow.progress->total = size;
    }
    lwi_widen_pipe(transfer->input);
    if (transfer->output != NULL) {
        lwi_widen_pipe(transfer->output->descriptor);
    }
    const bool copies = settings->mode == CLI_DECOMPRESS && settings->force && is_other_data(&flow);
    const lw_status status = copies ? copy_unchanged(&flow) : code_on_best_device(&flow, size);
    cli_end_progress();
    return explain(&flow, status);
}
