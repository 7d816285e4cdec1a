/* lanewise bzip2: which files it accepts, what it calls its output, and replacing one by the other.
 */
#include "bzip2.h"
#include "destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct suffix {
    const char *compressed;
    const char *plain;
} suffix;

static const suffix suffixes[] = {{".bz2", ""}, {".bz", ""}, {".tbz2", ".tar"}, {".tbz", ".tar"}};

static const suffix *suffix_of(const char *path) {
    const char *dot = strrchr(path, '.');
    for (int i = 0; dot != NULL && i < LWI_COUNT_OF(suffixes); i++) {
        if (strcmp(dot, suffixes[i].compressed) == 0) {
            return &suffixes[i];
        }
    }
    return NULL;
}

static lw_status name_output(const cli_bzip2_settings *settings, const char *path, char *output) {
    const suffix *known = suffix_of(path);
    const int stem = (int)(strlen(path) - (known != NULL ? strlen(known->compressed) : 0));
    const bool guessed = known != NULL && stem > 0 && path[stem - 1] != '/';
    const int length = settings->mode == CLI_COMPRESS ? snprintf(output, PATH_MAX, "%s.bz2", path)
                       : guessed ? snprintf(output, PATH_MAX, "%.*s%s", stem, path, known->plain)
                                 : snprintf(output, PATH_MAX, "%s.out", path);
    if (length >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return lwi_file_error(path);
    }
    if (settings->mode != CLI_COMPRESS && !guessed && !settings->quiet) {
        (void)fprintf(stderr, "lanewise: %s: cannot guess the original name; using %s\n", path,
                      output);
    }
    return LW_OK;
}

/* Removing a link, or one of a file's names, would not do what the user expects. */
static lw_status check_removable(const char *path) {
    struct stat entry;
    if (lstat(path, &entry) != 0) {
        return lwi_file_error(path);
    }
    if (S_ISDIR(entry.st_mode)) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: is a directory", path);
    }
    if (!S_ISREG(entry.st_mode)) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "%s: is not a regular file; -f or -c accepts it", path);
    }
    if (entry.st_nlink > 1) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: has other hard links; -f or -c accepts it", path);
    }
    return LW_OK;
}

static lw_status check_vacant(const cli_bzip2_settings *settings, const char *output) {
    struct stat existing;
    if (lstat(output, &existing) != 0) {
        return errno == ENOENT ? LW_OK : lwi_file_error(output);
    }
    if (S_ISDIR(existing.st_mode)) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: already exists, and is a directory", output);
    }
    return settings->force ? LW_OK
                           : LWI_FAIL(LW_ERROR_DATA, "%s: already exists; -f replaces it", output);
}

/* As far as this user and the file system allow. Nobody gains access by what could not be kept. */
static void copy_attributes(const struct stat *source, int target) {
    mode_t mode = source->st_mode & ALLPERMS;
    if (fchown(target, (uid_t)-1, source->st_gid) != 0) {
        mode &= ~(S_ISGID | (S_IRWXG & ~(mode << 3)));
    }
    if (fchown(target, source->st_uid, (gid_t)-1) != 0) {
        mode &= ~S_ISUID;
    }
    (void)fchmod(target, mode);
    (void)futimens(target, (struct timespec[]){source->st_atim, source->st_mtim});
}

/* Whether only zeros follow the last stream. Anything else may be a stream with a damaged start. */
static bool rest_is_padding(const cli_bzip2_transfer *transfer) {
    static const char zeros[1 << 12];
    char bytes[sizeof zeros];
    ssize_t count = 0;
    for (off_t place = transfer->report.input_bytes;
         (count = pread(transfer->input, bytes, sizeof bytes, place)) > 0 &&
         memcmp(bytes, zeros, (size_t)count) == 0;) {
        place += count;
    }
    return count == 0;
}

static lw_status remove_input(cli_bzip2_transfer *transfer) {
    transfer->spared = transfer->report.trailing_garbage && !rest_is_padding(transfer);
    if (transfer->spared) {
        return LW_OK;
    }
    const struct stat *before = &transfer->source;
    struct stat now;
    if (stat(transfer->name, &now) != 0) {
        return lwi_file_error(transfer->name);
    }
    if (now.st_dev != before->st_dev || now.st_ino != before->st_ino ||
        now.st_size != before->st_size || now.st_mtim.tv_sec != before->st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != before->st_mtim.tv_nsec) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: changed while it was read, so it is kept",
                        transfer->name);
    }
    return unlink(transfer->name) == 0 ? LW_OK : lwi_file_error(transfer->name);
}

static lw_status write_file(cli_bzip2_transfer *transfer) {
    const cli_bzip2_settings *settings = transfer->settings;
    char path[PATH_MAX];
    LWI_TRY(name_output(settings, transfer->name, path));
    LWI_TRY(check_vacant(settings, path));
    LWI_TRY(cli_open_new_output(path, &transfer->output));
    const bool removes = !settings->keep && S_ISREG(transfer->source.st_mode);
    transfer->output->durable = removes;
    lw_status status = cli_bzip2_stream(transfer);
    if (status == LW_OK) {
        copy_attributes(&transfer->source, transfer->output->descriptor);
        status = check_vacant(settings, path);
    }
    LWI_TRY(lwi_close_output(transfer->output, status));
    return removes ? remove_input(transfer) : LW_OK;
}

static lw_status process_open_file(cli_bzip2_transfer *transfer, bool writes_file) {
    const cli_bzip2_mode mode = transfer->settings->mode;
    if (fstat(transfer->input, &transfer->source) != 0) {
        return lwi_file_error(transfer->name);
    }
    if (S_ISDIR(transfer->source.st_mode)) {
        return LWI_FAIL(LW_ERROR_DATA, "%s: is a directory", transfer->name);
    }
    if (mode != CLI_COMPRESS && isatty(transfer->input)) {
        return LWI_FAIL(LW_ERROR_DATA, "will not read compressed data from a terminal; see --help");
    }
    if (writes_file) {
        return write_file(transfer);
    }
    if (mode == CLI_COMPRESS && isatty(STDOUT_FILENO)) {
        return LWI_FAIL(LW_ERROR_DATA, "will not write compressed data to a terminal; see --help");
    }
    if (mode != CLI_TEST) {
        LWI_TRY(cli_open_output(&transfer->output));
    }
    return cli_bzip2_stream(transfer);
}

lw_status cli_bzip2_file(const char *path, cli_bzip2_transfer *transfer) {
    const cli_bzip2_settings *settings = transfer->settings;
    if (strcmp(path, "-") == 0) {
        transfer->name = "standard input";
        transfer->input = STDIN_FILENO;
        return process_open_file(transfer, false);
    }
    const suffix *known = suffix_of(path);
    if (settings->mode == CLI_COMPRESS && known != NULL) {
        return LWI_FAIL(LW_ERROR_ARGUMENT, "%s: already has the suffix %s", path,
                        known->compressed);
    }
    const bool writes_file = settings->mode != CLI_TEST && !settings->to_standard_output;
    if (writes_file && !settings->force) {
        LWI_TRY(check_removable(path));
    }
    transfer->name = path;
    transfer->input = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (transfer->input < 0) {
        return lwi_file_error(path);
    }
    const lw_status status = process_open_file(transfer, writes_file);
    (void)close(transfer->input);
    return status;
}
