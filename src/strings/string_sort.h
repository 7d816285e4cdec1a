/* The string sort's job, and the codes by which both devices sort.
 *
 * A group of strings that agree up to some depth is sorted by one 64-bit code each. Runs of equal
 * codes are then groups at a greater depth. A code says where a string parts from the group's
 * pivot, to which side, and what its next few bytes are, as in offset-value coding (Conner, 1977).
 * Every byte that is compared adds to the string's depth, so the work is linear in the bytes. */
#ifndef LWI_STRING_SORT_H
#define LWI_STRING_SORT_H

#include "core/call.h"
#include "merge/keys.h"

#include <string.h>

LWI_BEGIN_C

typedef struct lwi_string_job {
    const uint8_t *data;
    int64_t bytes;
    lw_type offset_type;
    const void *offsets;
    int terminator; /* -1 for Arrow's layout */
    bool descending;
    int64_t count;
    int index_size;
    void *indices;
} lwi_string_job;

LWI_DECLARE_BACKENDS(lwi_sort_strings);

/* Where a string, or the rest of one, lies in the data. A terminator may end it sooner. */
typedef struct lwi_string {
    int64_t begin;
    int64_t end;
} lwi_string;

LWI_SCALAR int64_t lwi_string_offset(const lwi_string_job *job, int64_t index) {
    return job->offset_type == LW_I32   ? ((const int32_t *)job->offsets)[index]
           : job->offset_type == LW_U32 ? (int64_t)((const uint32_t *)job->offsets)[index]
                                        : ((const int64_t *)job->offsets)[index];
}

/* Sets the span of a string's bytes from `depth` on. If its offsets are bad, that is empty and the
 * result is false. */
LWI_SCALAR bool lwi_find_string(const lwi_string_job *job, int64_t string, int64_t depth,
                                lwi_string *span) {
    const int64_t begin = lwi_string_offset(job, string);
    const int64_t end = job->terminator < 0 ? lwi_string_offset(job, string + 1) : job->bytes;
    const bool valid = begin >= 0 && begin <= end && end <= job->bytes;
    span->begin = valid ? begin + depth : 0;
    span->end = valid ? end : 0;
    return valid;
}

LWI_SCALAR int lwi_leading_zero_bytes(uint64_t word) {
#ifdef __CUDA_ARCH__
    return __clzll((long long)word) / 8;
#else
    return word == 0 ? 8 : __builtin_clzll(word) / 8;
#endif
}

/* Eight bytes of the data with the first on top, and zeros past its end. */
LWI_SCALAR uint64_t lwi_data_word(const lwi_string_job *job, int64_t position) {
    uint64_t word = 0;
#ifdef __CUDA_ARCH__
    const int skew = (int)((uintptr_t)(job->data + position) % 4);
    if (position >= skew && position + 12 <= job->bytes) {
        const uint32_t *parts = (const uint32_t *)(job->data + position - skew);
        const uint32_t middle = __ldg(parts + 1);
        const uint32_t picks = 0x0123 + 0x1111 * skew;
        return (uint64_t)__byte_perm(__ldg(parts), middle, picks) << 32 |
               __byte_perm(middle, __ldg(parts + 2), picks);
    }
#pragma unroll 1
#else
    if (position + 8 <= job->bytes) {
        memcpy(&word, job->data + position, sizeof word);
        return __builtin_bswap64(word);
    }
#endif
    for (int i = 0; i < 8; i++) {
        word = word << 8 | (position + i < job->bytes ? job->data[position + i] : 0);
    }
    return word;
}

/* Up to eight bytes of a string, with zeros past its end. */
typedef struct lwi_chunk {
    uint64_t word;
    int length;
} lwi_chunk;

LWI_SCALAR lwi_chunk lwi_chunk_at(const lwi_string_job *job, lwi_string span, int64_t skipped) {
    lwi_chunk chunk = {lwi_data_word(job, span.begin + skipped),
                       (int)lwi_min(8, span.end - span.begin - skipped)};
    if (job->terminator >= 0) {
        const uint64_t ones = UINT64_MAX / 0xff;
        const uint64_t low_bits = 0x7f * ones;
        const uint64_t others = chunk.word ^ (uint64_t)job->terminator * ones;
        const uint64_t terminators = ~(((others & low_bits) + low_bits) | others | low_bits);
        chunk.length = (int)lwi_min(chunk.length, lwi_leading_zero_bytes(terminators));
    }
    chunk.word &= ~(UINT64_MAX >> 4 * chunk.length >> 4 * chunk.length);
    return chunk;
}

/* From its top, a code holds:
 * - its parting: for a string below the pivot the bytes that they share, for one above it twice the
 *   reach less that, and for one that equals it as far as the reach, the reach;
 * - the next `tail_bytes` of the string, unless it equals the pivot that far;
 * - how many bytes the string has from there on, or LWI_UNDECIDED if the code does not hold all. */
typedef struct lwi_code_format {
    int tail_bytes;
    int tail_bits; /* with the length's */
    int64_t reach;
    uint64_t flip; /* all the code's bits if descending */
} lwi_code_format;

enum { LWI_LENGTH_BITS = 3, LWI_UNDECIDED = (1 << LWI_LENGTH_BITS) - 1 };

/* Codes of up to `bits` bits, of which the parting has at least `parting_bits`. */
LWI_SCALAR lwi_code_format lwi_code_format_for(const lwi_string_job *job, int bits,
                                               int parting_bits) {
    lwi_code_format format;
    format.tail_bytes = (bits - parting_bits - LWI_LENGTH_BITS) / 8;
    format.tail_bits = 8 * format.tail_bytes + LWI_LENGTH_BITS;
    format.reach = ((int64_t)1 << (bits - format.tail_bits - 1)) - 1;
    format.flip = job->descending ? UINT64_MAX >> (64 - bits) : 0;
    return format;
}

LWI_SCALAR uint64_t lwi_string_code(const lwi_string_job *job, lwi_code_format format,
                                    lwi_string string, lwi_string pivot) {
    const uint64_t like_pivot = (uint64_t)format.reach << format.tail_bits;
    int64_t shared = 0;
    lwi_chunk own;
    lwi_chunk other;
    int same = 0;
    do {
        own = lwi_chunk_at(job, string, shared);
        other = lwi_chunk_at(job, pivot, shared);
        same = (int)lwi_min(lwi_leading_zero_bytes(own.word ^ other.word),
                            lwi_min(own.length, other.length));
        shared += same;
        if (shared >= format.reach) {
            return (like_pivot | LWI_UNDECIDED) ^ format.flip;
        }
    } while (same == 8);
    if (own.length == same && other.length == same) {
        return like_pivot ^ format.flip;
    }
    const bool below = (own.word < other.word) | (own.length == same);
    const int64_t parting = below ? shared : 2 * format.reach - shared;
    const lwi_chunk tail = lwi_chunk_at(job, string, shared);
    const int length = tail.length <= format.tail_bytes ? tail.length : LWI_UNDECIDED;
    const uint64_t bytes = tail.word >> (64 - 8 * format.tail_bytes);
    return ((uint64_t)parting << format.tail_bits | bytes << LWI_LENGTH_BITS | (uint64_t)length) ^
           format.flip;
}

/* Whether strings with this code may still differ. */
LWI_SCALAR bool lwi_undecided(lwi_code_format format, uint64_t code) {
    return ((code ^ format.flip) & LWI_UNDECIDED) == LWI_UNDECIDED;
}

/* How many more bytes the strings with an undecided code share. Bits above the code are ignored. */
LWI_SCALAR int64_t lwi_code_depth(lwi_code_format format, uint64_t code) {
    const int64_t parting =
        (int64_t)((code ^ format.flip) >> format.tail_bits) & (2 * format.reach + 1);
    return parting == format.reach
               ? format.reach
               : lwi_min(parting, 2 * format.reach - parting) + format.tail_bytes;
}

LWI_END_C
#endif
