/* Moving data: fill, copy, gather and scatter.
 *
 * Gather and scatter move items of 1 to 2^31 - 1 bytes, at any alignment. Their indices are
 * LW_I32, LW_U32, LW_I64 or LW_U64. An index out of range, a negative one included, is never
 * followed and gives LW_ERROR_DATA; the items that the others address may have been moved. */
#ifndef LANEWISE_MOVE_H
#define LANEWISE_MOVE_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lw_scatter_options {
    size_t size;
    /* A promise that no index repeats, which saves time. If one does, its item is undefined.
     * Default false. */
    bool unique;
} lw_scatter_options;

/* Sets `count` elements to *value, which is on the host. */
LW_API lw_status lw_fill(lw_context *context, lw_type type, const void *value, int64_t count,
                         void *output);

/* Copies bytes. A CUDA context copies in any direction between host and device. The output may be
 * the input. */
LW_API lw_status lw_copy(lw_context *context, const void *input, size_t bytes, void *output);

/* output[i] = input[indices[i]] for i below `count`. */
LW_API lw_status lw_gather(lw_context *context, size_t item_size, const void *input,
                           int64_t input_count, lw_type index_type, const void *indices,
                           int64_t count, void *output);

LW_API void lw_scatter_options_init(lw_scatter_options *options);

/* output[indices[i]] = input[i] for i below `count`. Where an index repeats, the highest i wins.
 * Other output is left as it was. */
LW_API lw_status lw_scatter(lw_context *context, size_t item_size, const void *input,
                            lw_type index_type, const void *indices, int64_t count, void *output,
                            int64_t output_count, const lw_scatter_options *options);

#ifdef __cplusplus
}
#endif
#endif
