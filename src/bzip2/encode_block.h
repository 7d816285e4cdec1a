/* The CPU's work on one block, on one thread. For files named *_cpu.c. */
#ifndef LWI_BZIP2_ENCODE_BLOCK_H
#define LWI_BZIP2_ENCODE_BLOCK_H

#include "bzip2/encode.h"

/* Every array here may be read or written this far past its end. */
enum { LWI_BZIP2_PADDING = 128 };

typedef struct lwi_bzip2_block {
    uint8_t *bytes; /* run-length coded */
    int64_t length;
    uint32_t crc;
} lwi_bzip2_block;

/* Adds the codes of the input's tokens to *length until that reaches `limit`, and returns the bytes
 * taken. Unless the input is the `last`, a token that might go on is left. */
int64_t LWI_CPU(lwi_bzip2_measure_runs)(const uint8_t *input, int64_t count, bool last,
                                        int64_t limit, int64_t *length);

/* Codes whole tokens, and returns the code's length. */
int64_t LWI_CPU(lwi_bzip2_code_runs)(const uint8_t *input, int64_t count, uint8_t *code);

size_t LWI_CPU(lwi_bzip2_block_scratch)(int64_t longest);

/* Codes a block, whose bytes are lost, and returns the bits written. Zeros fill the last byte. */
int64_t LWI_CPU(lwi_bzip2_code_block)(const lw_context *context, const lwi_bzip2_block *block,
                                      void *scratch, uint8_t *output);

#endif
