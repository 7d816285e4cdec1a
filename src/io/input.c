#include "io/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Smaller files are read, which is as quick and suits those whose size is not known, as in /proc.
 */
enum { SMALLEST_MAPPED = 1 << 16 };

lw_status lwi_file_error(const char *name) {
    return LWI_FAIL(errno == ENOMEM ? LW_ERROR_MEMORY : LW_ERROR_DATA, "%s: %s", name,
                    strerror(errno));
}

static lw_status read_stream(int descriptor, lwi_input *input) {
    char *bytes = NULL;
    for (size_t room = 0;;) {
        if (input->size == room) {
            room += room / 2 + SMALLEST_MAPPED;
            bytes = realloc(bytes, room);
            if (bytes == NULL) {
                return lwi_file_error(input->name);
            }
            input->bytes = bytes;
        }
        const ssize_t got = read(descriptor, bytes + input->size, room - input->size);
        if (got <= 0) {
            return got == 0 ? LW_OK : lwi_file_error(input->name);
        }
        input->size += (size_t)got;
    }
}

static lw_status load(int descriptor, lwi_input *input) {
    struct stat file;
    if (fstat(descriptor, &file) != 0) {
        return lwi_file_error(input->name);
    }
    if (!S_ISREG(file.st_mode) || file.st_size < SMALLEST_MAPPED ||
        lseek(descriptor, 0, SEEK_CUR) != 0) {
        return read_stream(descriptor, input);
    }
    const void *bytes = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED) {
        return lwi_file_error(input->name);
    }
    *input = (lwi_input){input->name, bytes, (size_t)file.st_size, true};
    return LW_OK;
}

lw_status lwi_open_input(const char *path, lwi_input *input) {
    if (strcmp(path, "-") == 0) {
        *input = (lwi_input){.name = "standard input"};
        return load(STDIN_FILENO, input);
    }
    *input = (lwi_input){.name = path};
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return lwi_file_error(path);
    }
    const lw_status status = load(descriptor, input);
    (void)close(descriptor);
    return status;
}

void lwi_close_input(lwi_input *input) {
    if (input->mapped) {
        (void)munmap((void *)input->bytes, input->size);
    } else {
        free((void *)input->bytes);
    }
    *input = (lwi_input){0};
}
