/* Decoding bzip2 blocks, on either device.
 *
 * A block's length is not stored, so every block mark in the input is a candidate, and the
 * candidates are opened at once: decoded as far as their run-length coded text. The decoder then
 * follows the stream from each block's end to the next one's start, which passes over the marks
 * that were only data, and has the real blocks expanded. */
#ifndef LWI_BZIP2_DEC_BLOCK_H
#define LWI_BZIP2_DEC_BLOCK_H

#include "bzip2/format.h"
#include "core/call.h"

#include <string.h>

LWI_BEGIN_C
#include "cpu/pool.h"

enum {
    LWI_MOST_CANDIDATES = 256,
    /* A candidate's text, and from LWI_TEXT_NOTES, what its device noted about the runs in it. */
    LWI_TEXT_PITCH = 1 << 20,
    LWI_TEXT_NOTES = LWI_BZIP2_MAX_BLOCK + 1120,
    LWI_CODE_SPACE = 1 << LWI_BZIP2_MAX_CODE_LENGTH,
    LWI_NO_SYMBOL = LWI_BZIP2_MAX_ALPHABET,
    LWI_RANDOM_GAPS = 512
};

/* The first thing that is wrong with a block decides, so both devices agree. */
typedef enum lwi_verdict {
    LWI_SOUND,
    LWI_BROKEN,
    LWI_OVERRUN /* it needs bits beyond its limit */
} lwi_verdict;

/* Positions count bits from the start of the input. */
typedef struct lwi_candidate {
    int64_t start; /* of its mark */
    int64_t limit;
    lwi_verdict verdict;
    uint32_t crc; /* as stored */
    int64_t end;
    int32_t length; /* of its text */
    int32_t size;   /* once expanded */
} lwi_candidate;

/* Bytes of the input, the first of them at `begin`. */
typedef struct lwi_span {
    const uint8_t *bytes;
    int64_t begin;
    int64_t end;
} lwi_span;

/* At least 57 bits from a position at or after the span's start, with zeros past its end. */
static inline uint64_t lwi_peek_bits(const lwi_span *span, int64_t position) {
    const int64_t byte = position >> 3;
    uint64_t word = 0;
    if (byte + (int64_t)sizeof word <= span->end) {
        memcpy(&word, span->bytes + (byte - span->begin), sizeof word);
    } else if (byte < span->end) {
        memcpy(&word, span->bytes + (byte - span->begin), (size_t)(span->end - byte));
    }
    return __builtin_bswap64(word) << (position & 7);
}

/* A canonical code. Read as a number, the next 20 bits start with a code of the first length whose
 * end is above them. Codes that do not fit are never met, and bits that no code covers are an
 * error only if they are met. */
typedef struct lwi_code {
    int32_t ends[LWI_BZIP2_MAX_CODE_LENGTH + 1];
    uint16_t firsts[LWI_BZIP2_MAX_CODE_LENGTH + 1]; /* each length's place in `symbols` */
    uint16_t symbols[LWI_BZIP2_MAX_ALPHABET];
} lwi_code;

/* The length is known to be at least `length`. Bits that are no code count as a longest one. */
LWI_SCALAR int lwi_code_length(const lwi_code *code, int32_t bits, int length) {
    while (length < LWI_BZIP2_MAX_CODE_LENGTH && bits >= code->ends[length]) {
        length++;
    }
    return length;
}

LWI_SCALAR int lwi_code_symbol(const lwi_code *code, int32_t bits, int length) {
    const int place = (bits - code->ends[length - 1]) >> (LWI_BZIP2_MAX_CODE_LENGTH - length);
    return bits < code->ends[length] ? code->symbols[code->firsts[length] + place]
                                     : (int)LWI_NO_SYMBOL;
}

typedef struct lwi_block_header {
    uint8_t list[256]; /* the bytes in use, as moving to front starts */
    int64_t symbols_start;
    int32_t row;
    int32_t last_symbol; /* which ends the block */
    int32_t tables;
    int32_t groups;
    bool randomised;
    lwi_code codes[LWI_BZIP2_MAX_TABLES];
    uint8_t selectors[LWI_BZIP2_MAX_SELECTORS];
} lwi_block_header;

/* Sets the candidate's CRC and verdict. */
void lwi_read_block_header(const lwi_span *input, lwi_candidate *candidate,
                           lwi_block_header *header);

/* Old encoders could flip the lowest bit of some bytes of the text: those at each running sum of
 * these numbers, repeated, less LWI_RANDOM_LEAD. */
enum { LWI_RANDOM_LEAD = 2 };
extern const uint16_t lwi_random_gaps[LWI_RANDOM_GAPS];

/* Fills in candidates, which are in order, and their texts. Only the texts are on the device. */
typedef struct lwi_open_job {
    lwi_span input;
    lwi_candidate *candidates;
    int count;
    uint8_t *texts;
    /* Tasks for the host's threads, to run meanwhile. */
    int chores;
    lwi_task *chore;
    void *chore_shared;
} lwi_open_job;

/* Expands sound candidates to consecutive places in host memory, and takes their CRCs. */
typedef struct lwi_expand_job {
    const lwi_candidate *candidates;
    const uint8_t *texts;
    int count;
    int chosen[LWI_MOST_CANDIDATES];
    int64_t offsets[LWI_MOST_CANDIDATES + 1];
    uint8_t *output;
    uint32_t *crcs;
} lwi_expand_job;

LWI_DECLARE_BACKENDS(lwi_bzip2_open);
LWI_DECLARE_BACKENDS(lwi_bzip2_expand);

LWI_END_C
#endif
