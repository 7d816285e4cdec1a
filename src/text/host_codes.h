/* Codes that order tied suffixes by comparing each with one of them, the pivot.
 *
 * A code is a class and then a payload. For a suffix below the pivot the class is the length that
 * they share, and the payload is the suffix's next bytes. A long match has a class of its own, and
 * its length as the payload. Above the pivot, classes and lengths run the other way. So codes order
 * as the suffixes do, and equal codes say how many more bytes are equal. */
#ifndef LWI_TEXT_HOST_CODES_H
#define LWI_TEXT_HOST_CODES_H

#include "text/host_bytes.h"

enum {
    LWI_FIRST_LOOK = 32, /* bytes; each further look takes 64 */
    LWI_LONG_MATCH = 224,
    LWI_CLASS_BITS = 9,
    LWI_MOST_CODES = 256,     /* at once */
    LWI_LONG_CODE_COST = 768, /* in credit, beyond the bytes compared */
    LWI_LEAST_BORDER = 1024,
    LWI_REPEAT_BITS = 12 /* of the table of repeats' size */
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

LWI_INLINE lwi_repeat *lwi_repeat_slot(lwi_matcher *matcher, int64_t distance, int64_t border) {
    if (!matcher->remembers) {
        memset(matcher->repeats, 0, sizeof matcher->repeats);
        matcher->remembers = true;
    }
    const uint64_t key = (uint64_t)distance + ((uint64_t)border << 16);
    return &matcher->repeats[key * 0x9e3779b97f4a7c15U >> (64 - LWI_REPEAT_BITS)];
}

/* Where a match that reaches `end` stops, or some place past `limit`. That is remembered at borders
 * on the way, each rounder than the last, for when many repeats have one distance. */
static inline int64_t lwi_cross_borders(lwi_matcher *matcher, int64_t distance, int64_t end,
                                        int64_t limit) {
    const int64_t first = lwi_round_up(end + 1, LWI_LEAST_BORDER);
    int64_t border = first;
    for (;; border += border & -border) {
        end += lwi_paid_match(matcher, end, end + distance, lwi_min(border, limit) - end);
        if (end < border) {
            break;
        }
        const lwi_repeat *known = lwi_repeat_slot(matcher, distance, border);
        if (known->distance == distance && known->begin == border) {
            end = known->end +
                  lwi_paid_match(matcher, known->end, known->end + distance, limit - known->end);
            break;
        }
    }
    for (int64_t passed = first; passed <= lwi_min(border, end); passed += passed & -passed) {
        *lwi_repeat_slot(matcher, distance, passed) = (lwi_repeat){distance, passed, end};
    }
    return end;
}

/* The same for a match from `begin`, which is likely to be part of the last at its distance. */
static inline int64_t lwi_follow_repeat(lwi_matcher *matcher, int64_t distance, int64_t begin,
                                        int64_t end, int64_t limit) {
    lwi_repeat *slot = lwi_repeat_slot(matcher, distance, 0);
    const lwi_repeat known = *slot;
    if (known.distance == distance && begin <= known.end) {
        if (end < known.begin) {
            end = lwi_cross_borders(matcher, distance, end, lwi_min(known.begin, limit));
        }
        if (end >= known.begin) {
            begin = lwi_min(begin, known.begin);
            end = lwi_max(end, known.end);
        }
    }
    end = lwi_cross_borders(matcher, distance, end, limit);
    *slot = (lwi_repeat){distance, begin, end};
    return end;
}

/* The period, from 2 to LWI_LONG_MATCH, of a long stretch that starts at `begin`, or 0. */
static inline int64_t lwi_period_at(const lwi_padded_text *text, int64_t begin) {
    const uint8_t *bytes = lwi_text_at(text, begin);
    for (int64_t period = 1; period <= LWI_LONG_MATCH; period++) {
        if (memcmp(bytes, bytes + period, sizeof(uint64_t)) == 0 &&
            lwi_text_match(text, begin, begin + period, LWI_LEAST_BORDER) == LWI_LEAST_BORDER) {
            return period > 1 ? period : 0;
        }
    }
    return 0;
}

/* Suffixes and their pivots, from where they are not yet known to be equal. The arrays have room
 * for whole vectors. `most` fits the payload, and is LWI_FIRST_LOOK or at least LWI_LONG_MATCH. */
typedef struct lwi_coding {
    const int64_t *cursors;
    const int64_t *pivots;
    int64_t count;
    int64_t most;
    int payload_bits;
    /* 0, or that of the one pivot, whose place is then taken by the string that keeps it for ever.
     * So all the suffixes in a periodic stretch are measured by one repeat. */
    int64_t period;
} lwi_coding;

/* The code of a long match is this, XORed with its length. */
LWI_INLINE uint64_t lwi_long_class(bool above, int payload_bits) {
    return ((uint64_t)LWI_LONG_MATCH << payload_bits) ^
           (-(uint64_t)above & lwi_low_bits(LWI_CLASS_BITS + payload_bits));
}

/* The code of a long match, which is followed for `most` bytes. */
static inline uint64_t lwi_long_code(lwi_matcher *matcher, const lwi_coding *job, int64_t number) {
    const int64_t cursor = job->cursors[number];
    const int64_t rival = job->period != 0 ? cursor - job->period : job->pivots[number];
    const int64_t origin = lwi_min(cursor, rival);
    const int64_t end =
        lwi_follow_repeat(matcher, lwi_max(cursor, rival) - origin, origin + job->period,
                          origin + LWI_LONG_MATCH, origin + job->most);
    const int64_t length = lwi_min(job->most, end - origin);
    matcher->credit -= LWI_LONG_CODE_COST;
    const bool above = (length < job->most) & (*lwi_text_at(&matcher->text, cursor + length) >
                                               *lwi_text_at(&matcher->text, rival + length));
    return lwi_long_class(above, job->payload_bits) ^ (uint64_t)length;
}

/* The cursors from `begin` to `last` that are a whole number of periods from `begin` match a
 * periodic pivot up to `end`, so their codes need no look at the text. */
typedef struct lwi_stretch {
    int64_t begin;
    int64_t last;
    int64_t end;
    uint64_t inverse; /* 2^64 / period, rounded up */
    uint64_t long_class;
} lwi_stretch;

/* Those in the pivot's own stretch, but for a few at its ends. */
static inline lwi_stretch lwi_find_stretch(lwi_matcher *matcher, const lwi_coding *job) {
    const int64_t pivot = job->pivots[0];
    const int64_t period = job->period;
    const int64_t end =
        pivot + period + lwi_paid_match(matcher, pivot, pivot + period, LW_MAX_COUNT);
    const int64_t step = lwi_round_up(LWI_LEAST_BORDER, period);
    int64_t begin = pivot;
    while (begin >= step && lwi_paid_match(matcher, begin - step, begin, step) == step) {
        begin -= step;
    }
    begin += lwi_round_up(lwi_max(0, end - begin - job->most + 1), period);
    const bool above =
        *lwi_text_at(&matcher->text, end) > *lwi_text_at(&matcher->text, end - period);
    return (lwi_stretch){begin, end - LWI_LONG_MATCH, end, UINT64_MAX / (uint64_t)period + 1,
                         lwi_long_class(above, job->payload_bits)};
}

/* Tests for a multiple as Lemire, Kaser and Kurz do (2019). */
LWI_INLINE bool lwi_in_stretch(lwi_stretch stretch, int64_t cursor) {
    return cursor >= stretch.begin && cursor <= stretch.last &&
           (uint64_t)(cursor - stretch.begin) * stretch.inverse < stretch.inverse;
}

LWI_INLINE void lwi_prefetch_look(const uint8_t *text, int64_t cursor) {
    lwi_prefetch_text(text, cursor);
    lwi_prefetch_text(text, cursor + LWI_FIRST_LOOK - 1);
}

/* What is known of each suffix of a coding. */
typedef struct lwi_matches {
    const uint8_t *owns[LWI_MOST_CODES];
    const uint8_t *pivots[LWI_MOST_CODES];
    uint8_t lengths[LWI_MOST_CODES];
    uint8_t open[LWI_MOST_CODES]; /* the numbers of those that have matched all the way */
    int64_t open_count;
} lwi_matches;

/* Measures the matches up to LWI_FIRST_LOOK. A real pivot's match with itself is not left open. */
LWI_INLINE void lwi_look_first(const lwi_matcher *matcher, lwi_coding job,
                               lwi_matches *restrict found) {
    memset(found->lengths, 0, sizeof found->lengths);
#pragma GCC unroll 2
    for (int64_t i = 0; i < job.count; i++) {
        const uint8_t *own = lwi_text_at(&matcher->text, job.cursors[i]);
        const uint8_t *pivot = lwi_text_at(&matcher->text, job.pivots[i]);
        found->owns[i] = own;
        found->pivots[i] = pivot;
        found->lengths[i] = (uint8_t)__builtin_ctzll(lwi_equal_32_bytes(own, pivot) + (uint64_t)1);
    }
    int64_t open_count = 0;
    for (int64_t first = 0; first < job.count; first += 64) {
        uint64_t bits = 0;
        for (int i = 0; i < 64; i += LWI_VECTOR_BYTES) {
            bits |= lwi_equal_bits(lwi_load(found->lengths + first + i),
                                   lwi_splat(LWI_FIRST_LOOK, 1), LW_U8)
                    << i;
        }
        for (int i = 0; job.period == 0 && i < lwi_min(64, job.count - first);
             i += LWI_WIDE_LANES) {
            bits &= ~(lwi_equal_bits(lwi_load(job.cursors + first + i),
                                     lwi_load(job.pivots + first + i), LW_U64)
                      << i);
        }
        for (; bits != 0; bits &= bits - 1) {
            found->open[open_count++] = (uint8_t)(first + __builtin_ctzll(bits));
        }
    }
    found->open_count = open_count;
}

/* Follows the open matches up to LWI_LONG_MATCH, a look at a time, with no branch on the bytes. */
LWI_INLINE void lwi_look_further(lwi_matcher *matcher, lwi_matches *restrict found) {
    int64_t open_count = found->open_count;
    for (int64_t length = LWI_FIRST_LOOK; length < LWI_LONG_MATCH; length += 64) {
        matcher->credit -= 64 * open_count;
        int64_t still_open = 0;
        for (int64_t k = 0; k < open_count; k++) {
            const uint8_t i = found->open[k];
            found->lengths[i] = (uint8_t)(length + lwi_match_64(found->owns[i] + length,
                                                                found->pivots[i] + length));
        }
        for (int64_t k = 0; k < open_count; k++) {
            const uint8_t i = found->open[k];
            found->open[still_open] = i;
            still_open += found->lengths[i] == length + 64;
        }
        open_count = still_open;
    }
    found->open_count = open_count;
}

/* Each step has a loop of its own, so that many suffixes are in flight. */
static void lwi_pivot_codes(lwi_matcher *matcher, lwi_coding job, uint64_t *restrict codes) {
    lwi_matches found;
    lwi_look_first(matcher, job, &found);
    if (job.most > LWI_FIRST_LOOK) {
        lwi_look_further(matcher, &found);
    }
    uint8_t rivals[LWI_MOST_CODES] = {0};
#pragma GCC unroll 2
    for (int64_t i = 0; i < job.count; i++) {
        const uint8_t length = found.lengths[i];
        codes[i] = lwi_leading_bits(found.owns[i] + length, 64);
        rivals[i] = found.pivots[i][length];
    }
    const lwi_vector pivots_code =
        lwi_splat((uint64_t)LWI_LONG_MATCH << job.payload_bits | (uint64_t)job.most, 8);
    for (int64_t i = 0; i < job.count; i += LWI_WIDE_LANES) {
        const lwi_u64s bytes = (lwi_u64s)lwi_load(codes + i);
        const lwi_u64s lengths = (lwi_u64s)lwi_load_extended(found.lengths + i, 1, 8);
        const lwi_u64s above = ((lwi_u64s)lwi_load_extended(rivals + i, 1, 8) - (bytes >> 56)) >>
                               (64 - LWI_CLASS_BITS);
        const lwi_u64s code =
            (lengths ^ above) << job.payload_bits | bytes >> (64 - job.payload_bits);
        const lwi_vector is_pivot =
            lwi_equal(lwi_load(job.cursors + i), lwi_load(job.pivots + i), LW_U64);
        lwi_store(codes + i, lwi_select(is_pivot, pivots_code, (lwi_vector)code));
    }
    for (int64_t k = 0; k < found.open_count; k++) {
        const uint8_t i = found.open[k];
        codes[i] =
            job.most == LWI_FIRST_LOOK ? (uint64_t)pivots_code[0] : lwi_long_code(matcher, &job, i);
    }
}

/* How many more bytes the suffixes with each code share. Higher bits are ignored. */
LWI_INLINE lwi_u64s lwi_code_lengths(lwi_u64s codes, int payload_bits) {
    const int all_bits = LWI_CLASS_BITS + payload_bits;
    const lwi_u64s folded = (codes ^ -(codes >> (all_bits - 1) & 1)) & lwi_low_bits(all_bits);
    const lwi_u64s shared = folded >> payload_bits;
    return (lwi_u64s)lwi_select(lwi_equal((lwi_vector)shared, lwi_splat(LWI_LONG_MATCH, 8), LW_U64),
                                (lwi_vector)(folded & lwi_low_bits(payload_bits)),
                                (lwi_vector)(shared + (uint64_t)payload_bits / 8));
}

#endif
