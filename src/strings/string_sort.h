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

/* In the following, a word holds eight bytes of the data with the first at the bottom. */

/* How many bytes come before the first that is not zero. */
LWI_SCALAR int lwi_first_set_byte(uint64_t word) {
#ifdef __CUDA_ARCH__
    return __clzll((long long)__brevll(word)) >> 3;
#else
    return (word != 0 ? __builtin_ctzll(word) : 64) >> 3;
#endif
}

LWI_SCALAR uint64_t lwi_reversed_bytes(uint64_t word) {
#ifdef __CUDA_ARCH__
    return (uint64_t)__byte_perm((uint32_t)word, 0, 0x0123) << 32 |
           __byte_perm((uint32_t)(word >> 32), 0, 0x0123);
#else
    return __builtin_bswap64(word);
#endif
}

/* Bytes past the end of the data are zeros. */
LWI_SCALAR uint64_t lwi_data_word(const lwi_string_job *job, int64_t position) {
    uint64_t word = 0;
#ifdef __CUDA_ARCH__
    const int skew = (int)((uintptr_t)(job->data + position) % 4);
    if (position >= skew && position + 12 <= job->bytes) {
        const uint32_t *parts = (const uint32_t *)(job->data + position - skew);
        const uint32_t middle = __ldg(parts + 1);
        return (uint64_t)__funnelshift_r(middle, __ldg(parts + 2), 8 * skew) << 32 |
               __funnelshift_r(__ldg(parts), middle, 8 * skew);
    }
#pragma unroll 1
#else
    if (__builtin_expect(position + 8 <= job->bytes, 1)) {
        memcpy(&word, job->data + position, sizeof word);
        return word;
    }
#endif
    for (int64_t end = lwi_min(position + 8, job->bytes); end > position; end--) {
        word = word << 8 | job->data[end - 1];
    }
    return word;
}

/* A word whose first set byte is at the first terminator, if there is one. */
LWI_SCALAR uint64_t lwi_terminator_mark(const lwi_string_job *job, uint64_t word) {
    const uint64_t ones = UINT64_MAX / UINT8_MAX;
    const uint64_t others = word ^ (uint64_t)job->terminator * ones;
    return (others - ones) & ~others & (job->terminator < 0 ? 0 : ones << 7);
}

/* How many bytes two strings share, up to `most`. */
LWI_SCALAR int64_t lwi_shared_bytes(const lwi_string_job *job, lwi_string one, lwi_string other,
                                    int64_t most) {
    most = lwi_min(most, lwi_min(one.end - one.begin, other.end - other.begin));
    for (int64_t shared = 0;; shared += 8) {
        const uint64_t word = lwi_data_word(job, one.begin + shared);
        const uint64_t stops =
            (word ^ lwi_data_word(job, other.begin + shared)) | lwi_terminator_mark(job, word);
        if (stops != 0 || shared + 8 >= most) {
            return lwi_min(most, shared + lwi_first_set_byte(stops));
        }
    }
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

/* The code of a string that parts from the pivot within the reach. `word` holds its next bytes, of
 * which it has at most `left`. `other` is the pivot's next byte plus 1, or 0 at its end. */
LWI_SCALAR uint64_t lwi_parting_code(const lwi_string_job *job, lwi_code_format format,
                                     int64_t shared, uint64_t word, int64_t left, int other) {
    const int length = (int)lwi_min(left, lwi_first_set_byte(lwi_terminator_mark(job, word)));
    const uint64_t tail = lwi_reversed_bytes(word & ~(UINT64_MAX << 4 * length << 4 * length));
    const int own = (int)(tail >> 56) + (length != 0);
    const int64_t side = (own > other) - (own < other);
    const uint64_t parting = (uint64_t)(format.reach + side * (format.reach - shared));
    const uint64_t rest = (uint64_t)((length | -(length > format.tail_bytes)) & LWI_UNDECIDED);
    return (parting << format.tail_bits | tail >> (64 - 8 * format.tail_bytes) << LWI_LENGTH_BITS |
            rest) ^
           format.flip;
}

LWI_SCALAR uint64_t lwi_string_code(const lwi_string_job *job, lwi_code_format format,
                                    lwi_string string, lwi_string pivot) {
    const int64_t shared = lwi_shared_bytes(job, string, pivot, format.reach);
    if (shared == format.reach) {
        return ((uint64_t)shared << format.tail_bits | LWI_UNDECIDED) ^ format.flip;
    }
    const uint64_t word = lwi_data_word(job, string.begin + shared);
    /* A product keeps the CPU from branching. */
    const int pivot_byte = (int)(lwi_data_word(job, pivot.begin + shared) & UINT8_MAX);
    const int other =
        (pivot_byte + 1) * ((pivot.begin + shared < pivot.end) & (pivot_byte != job->terminator));
    return lwi_parting_code(job, format, shared, word, string.end - string.begin - shared, other);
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
