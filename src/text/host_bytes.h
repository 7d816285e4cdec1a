/* Reading and comparing a text's bytes, for files named *_cpu.c. */
#ifndef LWI_TEXT_HOST_BYTES_H
#define LWI_TEXT_HOST_BYTES_H

#include "cpu/simd_bits.h"

enum { LWI_TEXT_REACH = 256 /* the most that one read of a padded text takes */ };

/* A text that goes on with zeros. Reads near its end go to a copy. */
typedef struct lwi_padded_text {
    const uint8_t *bytes;
    int64_t tail_begin;
    uint8_t tail[2 * LWI_TEXT_REACH];
} lwi_padded_text;

static inline void lwi_pad_text(lwi_padded_text *text, const uint8_t *bytes, int64_t count) {
    *text = (lwi_padded_text){bytes, lwi_max(0, count - LWI_TEXT_REACH), {0}};
    memcpy(text->tail, bytes + text->tail_begin, (size_t)(count - text->tail_begin));
}

/* LWI_TEXT_REACH bytes from any position. */
LWI_INLINE const uint8_t *lwi_text_at(const lwi_padded_text *text, int64_t position) {
    if (__builtin_expect(position < text->tail_begin, 1)) {
        return text->bytes + position;
    }
    return text->tail + lwi_min(position - text->tail_begin, LWI_TEXT_REACH);
}

enum { LWI_PREFETCH_AHEAD = 64 /* positions between a prefetch and its use */ };

/* Asks for a position, which need not exist. */
LWI_INLINE void lwi_prefetch_text(const uint8_t *text, int64_t position) {
    lwi_prefetch(text, (uint64_t)position);
}

/* The first `bits` bits, as a number that compares as the bytes do. Reads eight bytes. */
LWI_INLINE uint64_t lwi_leading_bits(const uint8_t *bytes, int bits) {
    uint64_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return __builtin_bswap64(word) >> (64 - bits);
}

/* How many of 64 bytes are equal before any differ. */
LWI_INLINE int64_t lwi_match_64(const uint8_t *a, const uint8_t *b) {
    uint64_t equal = 0;
    for (int i = 0; i < 64; i += LWI_VECTOR_BYTES) {
        equal |= lwi_equal_bits(lwi_load(a + i), lwi_load(b + i), LW_U8) << i;
    }
    return __builtin_ctzll(~equal | (uint64_t)1 << 63) + (equal == UINT64_MAX);
}

/* How many bytes, up to `most`, are equal from two positions. */
static inline int64_t lwi_text_match(const lwi_padded_text *text, int64_t a, int64_t b,
                                     int64_t most) {
    for (int64_t length = 0; length < most; length += 64) {
        const int64_t equal =
            lwi_match_64(lwi_text_at(text, a + length), lwi_text_at(text, b + length));
        if (equal < 64) {
            return lwi_min(most, length + equal);
        }
    }
    return most;
}

#endif
