/* Options, input and output, for both directions. */
#ifndef LWI_BZIP2_STREAM_H
#define LWI_BZIP2_STREAM_H

#include "core/context.h"
#include "lanewise/bzip2.h"

LWI_BEGIN_C

/* Checks `given`, which may be NULL, and fills `options`. */
lw_status lwi_bzip2_take_options(lw_bzip2_options *options, const lw_bzip2_options *given);
lw_status lwi_bzip2_check_ends(const lw_bzip2_input *input, const lw_bzip2_output *output);

/* Moves bytes from the front of the input, which is changed, until `room` are stored or it has no
 * more. In that case *stored is less than `room`, and input->read is NULL from then on. */
lw_status lwi_bzip2_read(lw_bzip2_input *input, uint8_t *bytes, int64_t room, int64_t *stored);

/* For an output without `write`: makes room for `more` bytes after those that it has. */
lw_status lwi_bzip2_reserve(lw_context *context, lw_bzip2_output *output, int64_t more);

lw_status lwi_bzip2_write(lw_context *context, lw_bzip2_output *output, const uint8_t *bytes,
                          int64_t count);

/* Carries the first failure of a pool's tasks, whose message is their thread's, to the caller. */
typedef struct lwi_failure {
    lw_status status;
    char message[256];
} lwi_failure;

/* Not for two threads at once. Does nothing for LW_OK. */
void lwi_keep_failure(lwi_failure *failure, lw_status status);
lw_status lwi_raise_failure(const lwi_failure *failure);

LWI_END_C
#endif
