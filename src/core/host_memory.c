#include "core/host_memory.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

static uint64_t lesser(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

/* A group without a limit says "max". */
static uint64_t read_limit(const char *path) {
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return UINT64_MAX;
    }
    char text[32];
    const uint64_t limit = fgets(text, sizeof text, file) != NULL ? strtoull(text, NULL, 10) : 0;
    (void)fclose(file);
    return limit != 0 ? limit : UINT64_MAX;
}

/* A container may be told its group's full name and yet have that group as its root, so missing
 * folders are passed over. */
static uint64_t least_above(const char *mount, const char *hierarchy, char *group,
                            const char *name) {
    uint64_t least = UINT64_MAX;
    for (char *end = strchrnul(group, '\n'); end != NULL; end = strrchr(group, '/')) {
        char path[PATH_MAX];
        *end = '\0';
        (void)snprintf(path, sizeof path, "%s%s%s/%s", mount, hierarchy, group, name);
        least = lesser(least, read_limit(path));
    }
    return least;
}

uint64_t lwi_container_memory(const char *membership, const char *mount) {
    static const struct {
        const char *controller;
        const char *hierarchy;
        const char *name;
    } versions[] = {{"::", "", "memory.max"}, {":memory:", "/memory", "memory.limit_in_bytes"}};
    uint64_t least = UINT64_MAX;
    FILE *groups = fopen(membership, "re");
    if (groups == NULL) {
        return least;
    }
    char line[PATH_MAX];
    while (fgets(line, sizeof line, groups) != NULL) {
        char *rest = strchrnul(line, ':');
        for (size_t i = 0; i < sizeof versions / sizeof *versions; i++) {
            const size_t length = strlen(versions[i].controller);
            if (strncmp(rest, versions[i].controller, length) == 0) {
                least = lesser(least, least_above(mount, versions[i].hierarchy, rest + length,
                                                  versions[i].name));
            }
        }
    }
    (void)fclose(groups);
    return least;
}

static uint64_t container;

static void find_container(void) {
    container = lwi_container_memory("/proc/self/cgroup", "/sys/fs/cgroup");
}

uint64_t lwi_host_memory(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_container);
    struct sysinfo host;
    struct rlimit allowed;
    if (sysinfo(&host) != 0 || getrlimit(RLIMIT_AS, &allowed) != 0) {
        return UINT64_MAX;
    }
    const uint64_t resident = lesser((uint64_t)host.totalram * host.mem_unit, container);
    return lesser(resident + (uint64_t)host.totalswap * host.mem_unit, allowed.rlim_cur);
}
