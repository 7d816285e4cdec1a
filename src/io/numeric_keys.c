/* Strings that compare as numbers do.
 *
 * As for POSIX sort, a number is blanks, perhaps a minus sign, digits, and perhaps a point and more
 * digits. A line without one counts as zero. A positive number's key is the count of its digits
 * before the point, and then all its digits, two to a byte, closed by a half byte below any digit.
 * No key starts with another, so inverting its bits gives the negative number's. */
#include "cpu/pool.h"
#include "io/lines.h"
#include "lanewise/scan.h"

#include <string.h>

/* A key's first byte. From LONG_COUNT on, the count follows it in eight more. */
enum { ZERO = 0x80, FIRST_COUNT = 0x81, LONG_COUNT = UINT8_MAX - FIRST_COUNT };

enum { LINES_PER_TASK = 1 << 14 };

/* Without leading zeros before the point, or trailing ones after it. */
typedef struct decimal {
    bool negative;
    const char *digits;
    size_t whole; /* the point, if any, follows these */
    size_t fraction;
} decimal;

static const char *skip_digits(const char *next, const char *end) {
    while (next < end && *next >= '0' && *next <= '9') {
        next++;
    }
    return next;
}

static decimal read_decimal(const lwi_strings *lines, int64_t line) {
    const char *next = lines->bytes + lines->starts[line];
    const char *end = next + lwi_line_length(lines, line);
    while (next < end && (*next == ' ' || *next == '\t')) {
        next++;
    }
    decimal number = {.negative = next < end && *next == '-'};
    next += number.negative;
    while (next < end && *next == '0') {
        next++;
    }
    const char *point = skip_digits(next, end);
    number.digits = next;
    number.whole = (size_t)(point - next);
    if (point < end && *point == '.') {
        number.fraction = (size_t)(skip_digits(point + 1, end) - point - 1);
        while (number.fraction > 0 && point[number.fraction] == '0') {
            number.fraction--;
        }
    }
    return number;
}

static size_t key_length(decimal number) {
    const size_t digits = number.whole + number.fraction;
    return digits == 0 ? 1 : 2 + (number.whole >= LONG_COUNT ? sizeof(uint64_t) : 0) + digits / 2;
}

static unsigned half_byte(decimal number, size_t place) {
    return place < number.whole + number.fraction
               ? (unsigned)(number.digits[place + (place >= number.whole)] - '0' + 1)
               : 0;
}

static uint8_t *write_key(decimal number, uint8_t *key) {
    const size_t digits = number.whole + number.fraction;
    if (digits == 0) {
        *key++ = ZERO;
        return key;
    }
    const unsigned flip = number.negative ? UINT8_MAX : 0;
    *key++ = (uint8_t)((FIRST_COUNT + lwi_min((int64_t)number.whole, LONG_COUNT)) ^ flip);
    for (int shift = 56; shift >= 0 && number.whole >= LONG_COUNT; shift -= 8) {
        *key++ = (uint8_t)(number.whole >> shift ^ flip);
    }
    for (size_t place = 0; place <= digits; place += 2) {
        *key++ = (uint8_t)((half_byte(number, place) << 4 | half_byte(number, place + 1)) ^ flip);
    }
    return key;
}

typedef struct key_maker {
    const lwi_strings *lines;
    bool then_bytes;
    int64_t *starts;
    uint8_t *keys; /* NULL while they are measured */
} key_maker;

static void make_keys(void *shared, int64_t task, int worker) {
    (void)worker;
    const key_maker maker = *(const key_maker *)shared;
    const lwi_strings lines = *maker.lines;
    const int64_t end = lwi_min(lines.count, (task + 1) * LINES_PER_TASK);
    for (int64_t line = task * LINES_PER_TASK; line < end; line++) {
        const decimal number = read_decimal(&lines, line);
        const size_t appended = maker.then_bytes ? lwi_line_length(&lines, line) : 0;
        if (maker.keys == NULL) {
            maker.starts[line + 1] = (int64_t)(key_length(number) + appended);
        } else {
            memcpy(write_key(number, maker.keys + maker.starts[line]),
                   lines.bytes + lines.starts[line], appended);
        }
    }
}

lw_status lwi_make_numeric_keys(lw_context *context, const lwi_strings *lines, bool then_bytes,
                                lwi_strings *keys) {
    const int64_t count = lines->count;
    const int64_t tasks = lwi_divide_up(count, LINES_PER_TASK);
    const int workers = lwi_workers(context, tasks, 1);
    void *memory = NULL;
    LWI_TRY(lw_allocate(context, (size_t)(count + 1) * sizeof *keys->starts, &memory));
    *keys = (lwi_strings){.count = count, .starts = memory};
    keys->starts[0] = 0;
    key_maker maker = {lines, then_bytes, keys->starts, NULL};
    LWI_TRY(lwi_parallel(context, workers, tasks, make_keys, &maker));
    LWI_TRY(lw_scan(context, LW_SUM, LW_I64, memory, lw_whole(count + 1), memory, NULL));
    keys->size = keys->starts[count];
    LWI_TRY(lw_allocate(context, (size_t)keys->size, &memory));
    keys->bytes = memory;
    maker.keys = memory;
    return lwi_parallel(context, workers, tasks, make_keys, &maker);
}
