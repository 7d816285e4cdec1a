/* Reading and comparing a text's bytes, for files named *_cpu.c. */
#ifndef LWI_TEXT_HOST_BYTES_H
#define LWI_TEXT_HOST_BYTES_H

#include "cpu/simd.h"

/* The most that one read of a padded text takes: a vector, or a word that starts within one. */
enum { LWI_TEXT_REACH = 64 + 8 };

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

/* The first `bits` bits, as a number that compares as the bytes do. Reads eight bytes. */
LWI_INLINE uint64_t lwi_leading_bits(const uint8_t *bytes, int bits) {
    uint64_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return __builtin_bswap64(word) >> (64 - bits);
}

/* Bit i says whether the bytes i of two vectors differ. Bits beyond the vector are set. */
LWI_INLINE uint64_t lwi_differing(const uint8_t *a, const uint8_t *b) {
    return ~lwi_equal_bits(lwi_load(a), lwi_load(b), LW_U8);
}

/* How many bytes, up to `most`, are equal from two positions. */
static inline int64_t lwi_text_match(const lwi_padded_text *text, int64_t a, int64_t b,
                                     int64_t most) {
    for (int64_t length = 0; length < most; length += LWI_VECTOR_BYTES) {
        const uint64_t differing =
            lwi_differing(lwi_text_at(text, a + length), lwi_text_at(text, b + length));
        if (differing != ~lwi_low_bits(LWI_VECTOR_BYTES)) {
            return lwi_min(most, length + __builtin_ctzll(differing));
        }
    }
    return most;
}

/* Bit i says whether a[i] < b[i], for unsigned bytes. */
LWI_INLINE uint64_t lwi_below_bits(lwi_vector a, lwi_vector b) {
    return lwi_mask_bits((lwi_vector)((lwi_u8s)a < (lwi_u8s)b), 1);
}

#endif
