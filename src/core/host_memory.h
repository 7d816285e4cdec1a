/* How much host memory the process could ever be given. Linux grants more, and then kills the
 * process for using it. */
#ifndef LWI_HOST_MEMORY_H
#define LWI_HOST_MEMORY_H

#include <stdint.h>

/* The least limit of the control groups that `membership` lists, as /proc/self/cgroup does, and of
 * their ancestors, with the hierarchies mounted at `mount`. UINT64_MAX if there is none. */
uint64_t lwi_container_memory(const char *membership, const char *mount);

/* The machine's memory or the container's, with the swap; or the address space if that is less. */
uint64_t lwi_host_memory(void);

#endif
