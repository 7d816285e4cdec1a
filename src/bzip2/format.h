/* The numbers of the bzip2 format, whose bits run from each byte's highest to its lowest.
 *
 * stream:  "BZh", the level as a digit, blocks, END_MARK, the combined CRC, zeros to a whole byte
 * block:   BLOCK_MARK, the CRC of its contents, a "randomised" bit, the original's row among the
 *          sorted rotations, a two-level map of the bytes in use, the numbers of tables and of
 *          selectors, the selectors, each table's code lengths, and the coded symbols
 * symbols: the contents, run-length coded, Burrows-Wheeler transformed and moved to front. A run of
 *          zeros is its length in bijective base 2, lowest digit first; rank r is symbol r + 1; the
 *          last symbol ends the block. A selector names the table of each group of symbols. */
#ifndef LWI_BZIP2_FORMAT_H
#define LWI_BZIP2_FORMAT_H

#include "core/base.h"

#define LWI_BZIP2_BLOCK_MARK UINT64_C(0x314159265359)
#define LWI_BZIP2_END_MARK UINT64_C(0x177245385090)

enum {
    LWI_BZIP2_SIGNATURE = 'B' << 16 | 'Z' << 8 | 'h',
    LWI_BZIP2_HEADER_BYTES = 4,
    LWI_BZIP2_MAX_LEVEL = 9,
    LWI_BZIP2_LEVEL_BYTES = 100000, /* of a block, after run-length coding */
    LWI_BZIP2_MAX_BLOCK = LWI_BZIP2_MAX_LEVEL * LWI_BZIP2_LEVEL_BYTES,

    LWI_BZIP2_MARK_BITS = 48,
    LWI_BZIP2_CRC_BITS = 32,
    LWI_BZIP2_ROW_BITS = 24,
    LWI_BZIP2_MAP_BITS = 16,
    LWI_BZIP2_TABLE_COUNT_BITS = 3,
    LWI_BZIP2_SELECTOR_COUNT_BITS = 15,
    LWI_BZIP2_FIRST_LENGTH_BITS = 5,

    LWI_BZIP2_RUN_START = 4, /* after this many equal bytes comes a count of further ones */

    LWI_BZIP2_RUN_A = 0,
    LWI_BZIP2_RUN_B = 1,
    LWI_BZIP2_MAX_ALPHABET = 258,
    LWI_BZIP2_GROUP = 50,
    LWI_BZIP2_MIN_TABLES = 2,
    LWI_BZIP2_MAX_TABLES = 6,
    LWI_BZIP2_MAX_CODE_LENGTH = 20,
    LWI_BZIP2_MAX_SELECTORS = 18002 /* that a block can use; it may list more */
};

/* A stream's CRC starts at 0 and takes in each block's. */
LWI_SCALAR uint32_t lwi_bzip2_combine_crc(uint32_t stream_crc, uint32_t block_crc) {
    return (stream_crc << 1 | stream_crc >> 31) ^ block_crc;
}

#endif
