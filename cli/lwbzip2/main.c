/* lwbzip2 runs `lanewise bzip2`, from the folder that it is in. A wheel cannot hold a link. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static char program[] = "lanewise";
    static char command[] = "bzip2";
    char path[PATH_MAX + sizeof program] = "/proc/self/exe";
    char *arguments[argc + 2];
    char *own = realpath(path, NULL);
    if (own != NULL) {
        (void)snprintf(path, sizeof path, "%.*s/%s", (int)(strrchr(own, '/') - own), own, program);
        free(own);
        arguments[0] = program;
        memcpy(arguments + 1, argv, (size_t)(argc + 1) * sizeof *argv);
        arguments[1] = command;
        (void)execv(path, arguments);
    }
    perror(path);
    return EXIT_FAILURE;
}
