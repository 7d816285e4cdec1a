/* Suffix arrays, and the Burrows-Wheeler transform and its inverse, for any bytes.
 *
 * Bytes compare as unsigned numbers, and none is reserved. No input takes quadratic time. On CUDA,
 * lw_suffix_array and lw_bwt wait for the stream, and so cannot be captured in a graph. */
#ifndef LANEWISE_TEXT_H
#define LANEWISE_TEXT_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Sets suffixes[k], for k below `count`, to where the kth lowest suffix of the text starts. A
 * suffix comes before the longer ones that start with it. `index_type` is a 32 or 64-bit integer
 * type that holds count - 1. */
LW_API lw_status lw_suffix_array(lw_context *context, const void *text, int64_t count,
                                 lw_type index_type, void *suffixes);

/* Transforms each block of bytes in `shape` on its own, as bzip2 does: sorts the block's rotations
 * and writes the last byte of each.
 *
 * indices[b] is the place of block b itself among its sorted rotations: the lowest if several are
 * equal, and 0 for an empty block. The output is laid out like the input, and bytes in no block are
 * left as they were. After bad offsets the outputs are undefined. */
LW_API lw_status lw_bwt(lw_context *context, const void *input, lw_shape shape, void *output,
                        int64_t *indices);

/* Undoes lw_bwt, with the same layout. indices[b] may name any of the rotations that equal block b,
 * and is ignored for an empty block. An index outside its block gives LW_ERROR_DATA, with the
 * output undefined. Bytes that are the transform of nothing give some bytes, and no error. */
LW_API lw_status lw_unbwt(lw_context *context, const void *input, lw_shape shape,
                          const int64_t *indices, void *output);

#ifdef __cplusplus
}
#endif
#endif
