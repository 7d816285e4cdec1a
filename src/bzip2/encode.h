/* What the encoder asks of a device: to cut input into blocks, code them and write them in order.
 *
 * The input is a sequence of tokens: runs of one byte, cut after every LWI_BZIP2_LONGEST_TOKEN. A
 * block ends with the token that brings its run-length code to lwi_bzip2_block_limit. These are the
 * bzip2 program's blocks, so that no data can be much luckier with that than with us. */
#ifndef LWI_BZIP2_ENCODE_H
#define LWI_BZIP2_ENCODE_H

#include "bzip2/format.h"
#include "bzip2/stream.h"
#include "core/call.h"

LWI_BEGIN_C

enum { LWI_BZIP2_LONGEST_TOKEN = 255, LWI_BZIP2_LONGEST_TOKEN_CODE = LWI_BZIP2_RUN_START + 1 };

LWI_SCALAR int lwi_bzip2_block_limit(int level) {
    enum { MARGIN = 19 };
    return level * LWI_BZIP2_LEVEL_BYTES - MARGIN;
}

LWI_SCALAR int lwi_bzip2_longest_block(int level) {
    return lwi_bzip2_block_limit(level) + LWI_BZIP2_LONGEST_TOKEN_CODE - 1;
}

/* The most that run-length coding can make of `count` bytes. */
LWI_SCALAR int64_t lwi_bzip2_runs_bound(int64_t count) {
    return count + count / LWI_BZIP2_RUN_START;
}

/* The most bytes that a block of `length` takes. An optimal code spends at most 9 bits a symbol.
 * The rest is for selectors, tables and what levelling the weights can lose. */
LWI_SCALAR int64_t lwi_bzip2_block_bound(int64_t length) {
    enum { BITS_A_SYMBOL = 10, SLACK_BYTES = 80 << 10 };
    return length * BITS_A_SYMBOL / 8 + SLACK_BYTES;
}

/* The end of what has been written. */
typedef struct lwi_bzip2_tail {
    uint32_t crc;
    int bits;     /* 0 to 7, that wait for their byte to fill */
    uint8_t byte; /* holds them, highest first */
} lwi_bzip2_tail;

/* The part of a job that its back end changes. */
typedef struct lwi_bzip2_flow {
    lw_bzip2_input inputs[2]; /* one after the other; the first is only memory */
    lw_bzip2_output *output;
    lwi_bzip2_tail *tail;
    int64_t consumed; /* input bytes in the blocks written */
} lwi_bzip2_flow;

typedef struct lwi_bzip2_encode_job {
    int level;
    bool last; /* otherwise the input after the last whole block is left out */
    lwi_bzip2_flow *flow;
} lwi_bzip2_encode_job;

LWI_DECLARE_BACKENDS(lwi_bzip2_encode);

/* lwi_bzip2_read for the inputs together. */
lw_status lwi_bzip2_take(lwi_bzip2_flow *flow, uint8_t *bytes, int64_t room, int64_t *stored);

/* The bytes of input that are left, or -1 if that is not known. */
int64_t lwi_bzip2_input_left(const lwi_bzip2_flow *flow);

/* Takes the bits of `bytes` from tail->bits up to `end`, with zeros before and after them. Puts the
 * tail in front, makes a new one, and returns the number of whole bytes, which are to be written.
 */
int64_t lwi_bzip2_join(lwi_bzip2_tail *tail, uint8_t *bytes, int64_t end);

LWI_END_C
#endif
