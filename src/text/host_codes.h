/* Codes that order tied suffixes by comparing each with one of them, the pivot.
 *
 * A code is a class and then a payload. For a suffix below the pivot the class is the length that
 * they share, and the payload is the suffix's next bytes. A long match has the class LONG, and its
 * length as the payload. Above the pivot, classes and lengths run the other way. So codes order as
 * the suffixes do, and equal codes say how many more bytes are equal. */
#ifndef LWI_TEXT_HOST_CODES_H
#define LWI_TEXT_HOST_CODES_H

#include "text/host_bytes.h"

enum {
    LWI_CLASS_BITS = 7,
    LWI_LONG_CLASS = 63,
    LWI_LAST_CLASS = 127,
    LWI_LONG_MATCH = LWI_VECTOR_BYTES < LWI_LONG_CLASS ? LWI_VECTOR_BYTES : LWI_LONG_CLASS,
    LWI_REMEMBERED_MATCH = 256,
    LWI_REPEAT_BITS = 12
};

/* The bytes from `begin` to `end` recur `distance` later. */
typedef struct lwi_repeat {
    int64_t distance;
    int64_t begin;
    int64_t end;
} lwi_repeat;

/* Every suffix in a long repeat meets its twin at the same distance, so a repeat that is remembered
 * is compared only once. */
typedef struct lwi_matcher {
    lwi_padded_text text;
    int64_t credit; /* the work that may still be spent, in bytes compared */
    bool remembers; /* `repeats` has been cleared */
    lwi_repeat repeats[1 << LWI_REPEAT_BITS];
} lwi_matcher;

static inline int64_t lwi_paid_match(lwi_matcher *matcher, int64_t a, int64_t b, int64_t most) {
    const int64_t length = lwi_text_match(&matcher->text, a, b, lwi_max(0, most));
    matcher->credit -= length;
    return length;
}

/* Where a match from `begin`, which is known to reach `end`, stops, or some place past `limit`. */
static inline int64_t lwi_follow_repeat(lwi_matcher *matcher, int64_t distance, int64_t begin,
                                        int64_t end, int64_t limit) {
    if (!matcher->remembers) {
        memset(matcher->repeats, 0, sizeof matcher->repeats);
        matcher->remembers = true;
    }
    lwi_repeat *known =
        &matcher->repeats[(uint64_t)distance * 0x9e3779b97f4a7c15U >> (64 - LWI_REPEAT_BITS)];
    if (known->distance == distance && begin <= known->end) {
        end += lwi_paid_match(matcher, end, end + distance, lwi_min(known->begin, limit) - end);
        if (end >= known->begin) {
            begin = lwi_min(begin, known->begin);
            end = lwi_max(end, known->end);
        }
    }
    end += lwi_paid_match(matcher, end, end + distance, limit - end);
    *known = (lwi_repeat){distance, begin, end};
    return end;
}

/* The code of a long match, which is followed for `most` bytes. */
static __attribute__((noinline)) uint64_t
lwi_long_code(lwi_matcher *matcher, int64_t cursor, int64_t pivot, int64_t most, int payload_bits) {
    int64_t length = lwi_paid_match(matcher, cursor, pivot, lwi_min(most, LWI_REMEMBERED_MATCH));
    if (length == LWI_REMEMBERED_MATCH) {
        const int64_t begin = lwi_min(cursor, pivot);
        const int64_t distance = lwi_max(cursor, pivot) - begin;
        const int64_t end =
            lwi_follow_repeat(matcher, distance, begin, begin + length, begin + most);
        length = lwi_min(most, end - begin);
    }
    const bool above = length<most && * lwi_text_at(&matcher->text, cursor + length)> *
                       lwi_text_at(&matcher->text, pivot + length);
    const uint64_t code = (uint64_t)LWI_LONG_CLASS << payload_bits | (uint64_t)length;
    return above ? code ^ lwi_low_bits(LWI_CLASS_BITS + payload_bits) : code;
}

/* `most` is at least LWI_LONG_MATCH, fits the payload, and is the same for all that share a pivot.
 */
LWI_INLINE uint64_t lwi_pivot_code(lwi_matcher *matcher, int64_t cursor, int64_t pivot,
                                   int64_t most, int payload_bits) {
    const uint8_t *own = lwi_text_at(&matcher->text, cursor);
    const uint8_t *other = lwi_text_at(&matcher->text, pivot);
    const uint64_t is_pivot = cursor == pivot;
    const uint64_t differing =
        (lwi_differing(own, other) | is_pivot) & lwi_low_bits(LWI_LONG_MATCH);
    if (__builtin_expect(differing == 0, 0)) {
        return lwi_long_code(matcher, cursor, pivot, most, payload_bits);
    }
    const uint64_t length = (uint64_t)__builtin_ctzll(differing);
    const uint64_t above = -(uint64_t)(own[length] > other[length]);
    const uint64_t code = (length ^ (above & LWI_LAST_CLASS)) << payload_bits |
                          lwi_leading_bits(own + length, payload_bits);
    const uint64_t pivots_code = (uint64_t)LWI_LONG_CLASS << payload_bits | (uint64_t)most;
    return code ^ ((code ^ pivots_code) & -is_pivot);
}

/* How many more bytes the suffixes with this code share. */
LWI_INLINE int64_t lwi_code_length(uint64_t code, int payload_bits) {
    const int all_bits = LWI_CLASS_BITS + payload_bits;
    const uint64_t folded = (code ^ -(code >> (all_bits - 1) & 1)) & lwi_low_bits(all_bits);
    const uint64_t shared = folded >> payload_bits;
    return (int64_t)(shared == LWI_LONG_CLASS ? folded & lwi_low_bits(payload_bits)
                                              : shared + (uint64_t)payload_bits / 8);
}

#endif
