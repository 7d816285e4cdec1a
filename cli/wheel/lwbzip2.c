/* The wheel's lwbzip2: runs the lanewise program in its own folder, under this name. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static const char program[] = "lanewise";
    static char name[] = "lwbzip2";
    char path[PATH_MAX + sizeof program];
    if (argc > 0 && realpath("/proc/self/exe", path) != NULL) {
        memcpy(strrchr(path, '/') + 1, program, sizeof program);
        argv[0] = name;
        (void)execv(path, argv);
    }
    perror("lwbzip2: cannot run lanewise from the same folder");
    return EXIT_FAILURE;
}
