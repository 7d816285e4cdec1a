#include "io/output.h"

#include "cpu/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { ITEMS_PER_PIECE = 1 << 14, PIPE_BYTES = 1 << 20 };

static int folder_length(const lwi_output *output) {
    const char *slash = strrchr(output->path, '/');
    return slash == NULL ? 0 : (int)(slash + 1 - output->path);
}

/* The temporary file shares the target's folder, because only there is a rename atomic. */
static lw_status create_temporary(lwi_output *output, mode_t permissions) {
    (void)snprintf(output->temporary, sizeof output->temporary, "%.*s.lanewise-XXXXXX",
                   folder_length(output), output->path);
    output->descriptor = mkostemp(output->temporary, O_CLOEXEC);
    if (output->descriptor < 0) {
        output->temporary[0] = '\0';
        return lwi_file_error(output->name);
    }
    (void)fchmod(output->descriptor, permissions); /* some file systems have none */
    return LW_OK;
}

lw_status lwi_open_output(const char *path, lwi_output *output) {
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) {
        *output = (lwi_output){"standard output", .descriptor = STDOUT_FILENO};
        return LW_OK;
    }
    *output = (lwi_output){path, .descriptor = -1};
    struct stat existing;
    if (stat(path, &existing) != 0) {
        if (errno != ENOENT || path[0] == '\0') {
            return lwi_file_error(path);
        }
        (void)snprintf(output->path, sizeof output->path, "%s", path);
        const mode_t mask = umask(0);
        (void)umask(mask);
        return create_temporary(output, DEFFILEMODE & ~mask);
    }
    if (!S_ISREG(existing.st_mode)) {
        output->descriptor = open(path, O_WRONLY | O_CLOEXEC);
        return output->descriptor < 0 ? lwi_file_error(path) : LW_OK;
    }
    if (access(path, W_OK) != 0 || realpath(path, output->path) == NULL) {
        return lwi_file_error(path);
    }
    output->replaces = true;
    return create_temporary(output, existing.st_mode & ACCESSPERMS);
}

lw_status lwi_open_new_output(const char *path, lwi_output *output) {
    *output = (lwi_output){path, .descriptor = -1, .replaces = access(path, F_OK) == 0};
    (void)snprintf(output->path, sizeof output->path, "%s", path);
    return create_temporary(output, S_IRUSR | S_IWUSR);
}

/* A file system that does not know its size gives 0. */
lw_status lwi_check_disk(const lwi_output *output, double bytes) {
    const double gigabyte = 1e9;
    struct statvfs disk;
    if (output->temporary[0] == '\0' || fstatvfs(output->descriptor, &disk) != 0 ||
        disk.f_blocks == 0) {
        return LW_OK;
    }
    const double spare = (double)disk.f_bavail * (double)disk.f_frsize;
    return bytes <= spare ? LW_OK
                          : LWI_FAIL(LW_ERROR_DATA, "%s: needs %.3g GB, but the disk has %.3g free",
                                     output->name, bytes / gigabyte, spare / gigabyte);
}

/* Returns 0 or an errno. */
static int write_all(int descriptor, const char *bytes, size_t size) {
    while (size > 0) {
        const ssize_t written = write(descriptor, bytes, size);
        if (written < 0) {
            return errno;
        }
        bytes += written;
        size -= (size_t)written;
    }
    return 0;
}

static lw_status report(const lwi_output *output, int error) {
    errno = error;
    return error == 0 ? LW_OK : lwi_file_error(output->name);
}

void lwi_widen_pipe(int descriptor) {
    (void)fcntl(descriptor, F_SETPIPE_SZ, PIPE_BYTES);
}

lw_status lwi_write(lwi_output *output, const void *bytes, size_t size) {
    const int error = write_all(output->descriptor, bytes, size);
    if (output->durable) {
        /* The disk starts now, so that closing has little left to wait for. */
        (void)sync_file_range(output->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    const lw_status status = report(output, error);
    errno = error;
    return status;
}

/* A folder that may not be read, or whose file system cannot sync it, is no failure. */
static lw_status sync_folder(const lwi_output *output) {
    char path[PATH_MAX + 1];
    (void)snprintf(path, sizeof path, "%.*s.", folder_length(output), output->path);
    const int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const int error = folder < 0 || fsync(folder) != 0 ? errno : 0;
    if (folder >= 0) {
        (void)close(folder);
    }
    return report(output, error == EACCES || error == EINVAL ? 0 : error);
}

lw_status lwi_close_output(lwi_output *output, lw_status status) {
    /* Without this, a power cut could lose both the old contents and the new. */
    if (status == LW_OK && (output->replaces || output->durable) &&
        fsync(output->descriptor) != 0) {
        status = lwi_file_error(output->name);
    }
    if (output->descriptor != STDOUT_FILENO && close(output->descriptor) != 0 && status == LW_OK) {
        status = lwi_file_error(output->name);
    }
    if (output->temporary[0] != '\0') {
        if (status == LW_OK && rename(output->temporary, output->path) != 0) {
            status = lwi_file_error(output->name);
        }
        if (status != LW_OK) {
            (void)unlink(output->temporary);
        }
        output->temporary[0] = '\0';
    }
    return status == LW_OK && output->durable ? sync_folder(output) : status;
}

typedef struct text_writer {
    const lwi_text_source *source;
    lwi_output *output;
    pthread_mutex_t lock;
    pthread_cond_t turn_passed;
    int64_t pieces;
    _Atomic int64_t taken;
    int64_t turn; /* the piece to write next */
    _Atomic int error;
} text_writer;

typedef struct text_buffer {
    char *text;
    size_t room;
} text_buffer;

static void write_piece(text_writer *writer, int64_t piece, text_buffer *buffer) {
    const lwi_text_source *source = writer->source;
    const int64_t begin = piece * ITEMS_PER_PIECE;
    const int64_t end = lwi_min(source->count, begin + ITEMS_PER_PIECE);
    const size_t room = source->room(source->items, begin, end);
    if (room > buffer->room) {
        free(buffer->text);
        buffer->room = room + room / 4;
        buffer->text = malloc(buffer->room);
    }
    char *text = buffer->text;
    const size_t size =
        text != NULL ? (size_t)(source->format(source->items, begin, end, text) - text) : 0;

    (void)pthread_mutex_lock(&writer->lock);
    while (writer->turn != piece) {
        (void)pthread_cond_wait(&writer->turn_passed, &writer->lock);
    }
    if (writer->error == 0) {
        writer->error = text == NULL ? ENOMEM : write_all(writer->output->descriptor, text, size);
    }
    if (writer->output->progress != NULL) {
        writer->output->progress->total = source->count;
        writer->output->progress->done = end;
    }
    writer->turn++;
    (void)pthread_cond_broadcast(&writer->turn_passed);
    (void)pthread_mutex_unlock(&writer->lock);
}

static void write_pieces(void *shared, int64_t task, int worker) {
    (void)task, (void)worker;
    text_writer *writer = shared;
    text_buffer buffer = {0};
    for (int64_t piece; writer->error == 0 && (piece = writer->taken++) < writer->pieces;) {
        write_piece(writer, piece, &buffer);
    }
    free(buffer.text);
}

lw_status lwi_write_text(lw_context *context, lwi_output *output, const lwi_text_source *source) {
    text_writer writer = {source, output, PTHREAD_MUTEX_INITIALIZER,
                          .turn_passed = PTHREAD_COND_INITIALIZER,
                          .pieces = lwi_divide_up(source->count, ITEMS_PER_PIECE)};
    const int workers = lwi_workers(context, writer.pieces, 1);
    if (writer.pieces > 1) {
        lwi_widen_pipe(output->descriptor);
    }
    LWI_TRY(lwi_parallel(context, workers, workers, write_pieces, &writer));
    if (writer.error == EPIPE) {
        (void)raise(SIGPIPE); /* which the library's threads block */
    }
    return report(output, writer.error);
}
