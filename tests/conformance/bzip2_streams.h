/* bzip2 streams for the decoder's tests: libbz2's own, and forged ones that no encoder writes. */
#ifndef BZIP2_STREAMS_H
#define BZIP2_STREAMS_H

#include "lanewise/bzip2.h"
#include "numbers.h"

/* Starts as zeros, and grows. Free `bytes`. */
typedef struct buffer {
    uint8_t *bytes;
    int64_t count;
    int64_t capacity;
} buffer;

void append(buffer *to, const void *bytes, int64_t count);
void append_compressed(buffer *to, const void *text, int64_t count, int level);

typedef struct outcome {
    buffer contents;
    lw_bzip2_report report;
} outcome;

/* What the bzip2 program makes of a file. After a fault the contents hold a bad block's too. */
outcome read_with_libbz2(const buffer *file);

uint32_t crc_of(const buffer *contents);

enum { FORGED_TABLES = 6, MOST_SYMBOLS = 258 };

/* A block of bytes 0 to alphabet - 3, whose groups take the tables in turn. */
typedef struct forged_block {
    int alphabet;
    int tables;
    uint8_t lengths[FORGED_TABLES][MOST_SYMBOLS];
    int spare_selectors;
    int marks;      /* spelt by further spare selectors, which takes three tables */
    int idle_steps; /* pairs that raise the first length and lower it again */
    bool randomised;
    int row;
    const uint16_t *symbols; /* without the last */
    int64_t count;
} forged_block;

/* Appends a stream of copies of the block, with the CRCs of whatever libbz2 gets from it. */
void append_forged(buffer *to, const forged_block *block, int copies, int level);

#endif
