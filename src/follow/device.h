/* Small steps on a context's device that both methods take. */
#ifndef LWI_FOLLOW_DEVICE_H
#define LWI_FOLLOW_DEVICE_H

#include "core/call.h"

LWI_BEGIN_C

/* Allocates where the context works and, unless `host` is NULL, copies there. `memory` is the
 * address of a pointer. */
lw_status lwi_upload(lw_context *context, const void *host, size_t bytes, void *memory);

/* Finds a row's first least element, and copies it to just after the row. */
lw_status lwi_find_least(lw_context *context, lw_type type, void *row, int64_t length,
                         int64_t *position);

LWI_END_C
#endif
