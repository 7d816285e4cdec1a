#include "room.h"

#include <inttypes.h>
#include <math.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>

static const double gigabyte = 1e9;

double cli_memory(void) {
    struct sysinfo machine = {0};
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    (void)getrlimit(RLIMIT_AS, &limit);
    return fmin(sysinfo(&machine) == 0
                    ? (double)(machine.totalram + machine.totalswap) * machine.mem_unit
                    : INFINITY,
                (double)limit.rlim_cur);
}

lw_status cli_check_pairs(int64_t pairs, size_t pair_bytes, const char *option) {
    const double memory = cli_memory();
    if ((double)pairs * (double)pair_bytes > memory) {
        return LWI_FAIL(LW_ERROR_MEMORY,
                        "the result has at least %" PRId64
                        " pairs, too many for %.1f GB of memory; give a smaller %s",
                        pairs, memory / gigabyte, option);
    }
    return LW_OK;
}

/* A file system that does not know its size gives 0. */
lw_status cli_check_disk(const lwi_output *output, double bytes) {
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
