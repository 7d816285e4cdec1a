/* The move-to-front transform. A list starts as the bytes 0, 1, ..., 255. Each byte of the input is
 * replaced with its place in the list, counted from 0, and then moves to the list's front. */
#ifndef LANEWISE_MTF_H
#define LANEWISE_MTF_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Turns bytes into places. The output may be the input. */
LW_API lw_status lw_mtf(lw_context *context, const uint8_t *input, int64_t count, uint8_t *output);

/* Turns places back into bytes. Any input is valid, and the output may be the input. */
LW_API lw_status lw_unmtf(lw_context *context, const uint8_t *input, int64_t count,
                          uint8_t *output);

#ifdef __cplusplus
}
#endif
#endif
