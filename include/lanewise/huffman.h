/* Huffman coding of bytes, in blocks that decode independently.
 *
 * A table is two arrays of 256. lengths[b] is the number of bits in byte b's code, up to 32, or 0
 * if it has none. codes[b] holds those bits at its low end, the first bit highest. Any codes will
 * do if none is a prefix of another; otherwise LW_ERROR_DATA. NULL for `codes` means the canonical
 * ones, which ascend with length and then with byte.
 *
 * Every LW_HUFFMAN_BLOCK bytes, and any left over, become one block of 32-bit words: a word that
 * counts the rest, then the codes, filling each word from its top bit, padded with zeros. Block k
 * is the words from offsets[k] up to offsets[k + 1]. The words are the same on every device. */
#ifndef LANEWISE_HUFFMAN_H
#define LANEWISE_HUFFMAN_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

#define LW_HUFFMAN_BLOCK 4096

/* The number of blocks that `count` bytes make. There is one more offset than that. */
LW_API int64_t lw_huffman_blocks(int64_t count);

/* Makes the table that codes bytes in the fewest bits, with no code longer than `max_length`, which
 * is 8 to 32. The 256 counts are as lw_bincount gives them: a byte whose count is not positive gets
 * no code, and counts are capped at LW_MAX_COUNT. `codes` gets the canonical ones; it may be NULL.
 */
LW_API lw_status lw_huffman_table(lw_context *context, const int64_t *counts, int max_length,
                                  uint8_t *lengths, uint32_t *codes);

/* Writes the blocks, their offsets, and in *used the number of words. With NULL for `words`, it
 * finds only the last two. A byte without a code, or more words than `capacity`, gives
 * LW_ERROR_DATA, with the outputs undefined. */
LW_API lw_status lw_huffman_encode(lw_context *context, const uint8_t *input, int64_t count,
                                   const uint8_t *lengths, const uint32_t *codes, uint32_t *words,
                                   int64_t capacity, int64_t *offsets, int64_t *used);

/* Decodes `count` bytes. To start at block k, pass offsets + k; `count` must reach the end of a
 * block. A block that lies outside the `word_count` words, or is not exactly the codes of its
 * bytes, gives LW_ERROR_DATA, with the output undefined. There is no
 * checksum, so damage that leaves valid codes gives other bytes. */
LW_API lw_status lw_huffman_decode(lw_context *context, const uint32_t *words, int64_t word_count,
                                   const int64_t *offsets, const uint8_t *lengths,
                                   const uint32_t *codes, uint8_t *output, int64_t count);

#ifdef __cplusplus
}
#endif
#endif
