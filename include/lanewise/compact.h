/* Compaction: keeping some of an array's elements, in order. */
#ifndef LANEWISE_COMPACT_H
#define LANEWISE_COMPACT_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lw_compact_options {
    size_t size;
    /* Elements that the output has room for; default -1, as many as the input. If more are kept,
     * the first `capacity` are written, *kept counts them all, and the status is LW_ERROR_DATA. */
    int64_t capacity;
} lw_compact_options;

LW_API void lw_compact_options_init(lw_compact_options *options);

/* Copies the elements whose flag byte is not 0 to the front of `output`, leaves the rest of it as
 * it was, and sets *kept to their number. Put `kept` on the device to stay asynchronous. Not in
 * place. */
LW_API lw_status lw_compact(lw_context *context, lw_type type, const void *input,
                            const uint8_t *flags, int64_t count, void *output, int64_t *kept,
                            const lw_compact_options *options);

/* The same, keeping the elements that are not zero. -0.0 is zero, and NaN is not. */
LW_API lw_status lw_compact_nonzero(lw_context *context, lw_type type, const void *input,
                                    int64_t count, void *output, int64_t *kept,
                                    const lw_compact_options *options);

/* Sets *kept to the number of elements that are not zero. For flags, the type is LW_U8. */
LW_API lw_status lw_count_nonzero(lw_context *context, lw_type type, const void *input,
                                  int64_t count, int64_t *kept);

#ifdef __cplusplus
}
#endif
#endif
