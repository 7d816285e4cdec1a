/* Refusing a result that cannot fit. Linux may grant memory that it lacks, and then kill. */
#ifndef CLI_ROOM_H
#define CLI_ROOM_H

#include "io/output.h"

/* The machine's memory and swap in bytes, or the process's limit if that is less. */
double cli_memory(void);

/* LW_ERROR_MEMORY unless this many pairs fit. The message advises a smaller `option`. */
lw_status cli_check_pairs(int64_t pairs, size_t pair_bytes, const char *option);

/* Fails if the output is a file, and its disk has not this much free. */
lw_status cli_check_disk(const lwi_output *output, double bytes);

#endif
