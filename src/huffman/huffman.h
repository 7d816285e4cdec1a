/* Encoding measures every block, scans the sizes into offsets, and then packs each block. */
#ifndef LWI_HUFFMAN_H
#define LWI_HUFFMAN_H

#include "core/call.h"
#include "lanewise/huffman.h"

LWI_BEGIN_C

typedef struct lwi_huffman_table_job {
    const int64_t *counts;
    int max_length;
    uint8_t *lengths;
    uint32_t *codes;
} lwi_huffman_table_job;

typedef struct lwi_huffman_encode_job {
    const uint8_t *input;
    int64_t count;
    const uint8_t *lengths;
    const uint32_t *codes;
    uint32_t *words;
    int64_t capacity;
    int64_t *offsets;
    int64_t *used;
} lwi_huffman_encode_job;

typedef struct lwi_huffman_decode_job {
    const uint32_t *words;
    int64_t word_count;
    const int64_t *offsets;
    const uint8_t *lengths;
    const uint32_t *codes;
    uint8_t *output;
    int64_t count;
} lwi_huffman_decode_job;

LWI_SCALAR int lwi_huffman_block_length(int64_t count, int64_t block) {
    return (int)lwi_min(LW_HUFFMAN_BLOCK, count - block * LW_HUFFMAN_BLOCK);
}

/* The words of a block whose codes take `bits`. */
LWI_SCALAR int64_t lwi_huffman_block_words(int64_t bits) {
    return 1 + lwi_divide_up(bits, 32);
}

/* Turns the job's offsets from 0 and then each block's words into what the caller gets. */
lw_status lwi_huffman_scan_offsets(lw_context *context, const lwi_huffman_encode_job *job);

LWI_DECLARE_BACKENDS(lwi_huffman_table);
LWI_DECLARE_BACKENDS(lwi_huffman_encode);
LWI_DECLARE_BACKENDS(lwi_huffman_decode);

LWI_END_C
#endif
