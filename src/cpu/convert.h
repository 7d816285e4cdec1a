/* Converting a short run of elements into a buffer, so that one kernel serves every type. Each call
 * returns the converted elements: the buffer, or the input if it needs no change. */
#ifndef LWI_CPU_CONVERT_H
#define LWI_CPU_CONVERT_H

#include "core/call.h"

/* For integer types. LW_U64 keeps its bits. */
const int64_t *LWI_CPU(lwi_to_int64)(lw_type type, const void *input, int64_t count,
                                     int64_t *buffer);

const double *LWI_CPU(lwi_to_double)(lw_type type, const void *input, int64_t count,
                                     double *buffer);

#endif
