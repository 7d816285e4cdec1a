/* Numbers to and from decimal text, exactly and whatever the locale. */
#ifndef LWI_NUMBER_H
#define LWI_NUMBER_H

#include "core/base.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "text is handled eight bytes at a time");

/* Bytes that formatting one number may touch. */
enum { LWI_NUMBER_ROOM = 48 };

/* Writes array[index] as Python would, and returns the end of the text. */
char *lwi_format_element(lw_type type, const void *array, int64_t index, char *text);

/* A number as it was written: digits * 10^exponent. */
typedef struct lwi_decimal {
    uint64_t digits;
    int64_t exponent;
    bool negative;
    bool integer;  /* it has no decimal mark and no exponent */
    bool overlong; /* `digits` cannot hold it, or it is inf or nan */
    char mark;     /* '.', ',' or 0 */
    bool grouped;  /* the mark could separate thousands instead, as in 1,234 */
} lwi_decimal;

/* Whether all of the text is one number, with a point or a comma as its decimal mark. */
bool lwi_parse_decimal(const char *begin, const char *end, lwi_decimal *number);

/* The nearest double to a number that was parsed from this text. */
double lwi_decimal_value(const lwi_decimal *number, const char *begin, const char *end);

__extension__ typedef unsigned __int128 lwi_u128;

enum { LWI_LEAST_POWER = -326, LWI_GREATEST_POWER = 326 };

/* The first 128 bits of 10^exponent, rounded down. */
lwi_u128 lwi_power_of_ten(int exponent);

/* floor(log2(10^exponent)), for the same range. */
static inline int lwi_binary_exponent(int exponent) {
    return (exponent * 1741647) >> 19;
}

#endif
