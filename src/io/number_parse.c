#include "io/number.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    SAFE_DIGITS = 19,    /* any this many fit in 64 bits */
    LONGEST_TEXT = 1100, /* enough to write any double exactly */
    HUGE_EXPONENT = 100000
};

static inline bool is_digit(char character) {
    return (unsigned char)(character - '0') < 10;
}

/* Eight characters, in which digits have become their values. */
static inline uint64_t load_eight(const char *at) {
    uint64_t word = 0;
    memcpy(&word, at, sizeof word);
    return word ^ 0x3030303030303030U;
}

static inline bool all_digits(uint64_t word) {
    return (((word + 0x7676767676767676U) | word) & 0x8080808080808080U) == 0;
}

static inline uint32_t value_of_eight(uint64_t word) {
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ffU;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffffU;
    return (uint32_t)(word * 10000 + (word >> 32));
}

/* Appends the run of digits at `at` to *value, which may wrap, and returns the end of the run. */
static inline const char *take_digits(const char *begin, const char *at, const char *end,
                                      uint64_t *value) {
    static const uint32_t scales[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000};
    uint64_t total = *value;
    for (; end - at >= 8 && all_digits(load_eight(at)); at += 8) {
        total = total * 100000000 + value_of_eight(load_eight(at));
    }
    /* The text's last eight bytes give the rest at once, without a branch on how many there are. */
    if (end - begin >= 8 && end - at < 8) {
        const uint64_t rest = load_eight(end - 8) & ~(UINT64_MAX >> (8 * (end - at)));
        if (all_digits(rest)) {
            *value = total * scales[end - at] + value_of_eight(rest);
            return end;
        }
    }
    for (; at < end && is_digit(*at); at++) {
        total = total * 10 + (uint64_t)(*at - '0');
    }
    *value = total;
    return at;
}

static bool overflows(const char *at, const char *end) {
    uint64_t total = 0;
    for (; at < end; at++) {
        if (is_digit(*at) && (__builtin_mul_overflow(total, 10, &total) ||
                              __builtin_add_overflow(total, *at - '0', &total))) {
            return true;
        }
    }
    return false;
}

static bool is_named_float(const char *at, const char *end) {
    const size_t length = (size_t)(end - at);
    return (length == 3 && strncasecmp(at, "nan", length) == 0) ||
           ((length == 3 || length == 8) && strncasecmp(at, "infinity", length) == 0);
}

/* Fortran writes d for e. */
static bool parse_exponent(const char *at, const char *end, lwi_decimal *number) {
    const char letter = (char)(*at++ | ('a' - 'A'));
    if ((letter != 'e' && letter != 'd') || at == end) {
        return false;
    }
    const bool negative = *at == '-';
    at += negative || *at == '+';
    const char *first = at;
    int64_t exponent = 0;
    for (; at < end && is_digit(*at); at++) {
        exponent = lwi_min(exponent * 10 + (*at - '0'), HUGE_EXPONENT);
    }
    number->exponent += negative ? -exponent : exponent;
    number->integer = false;
    number->grouped = false;
    return at == end && at != first;
}

bool lwi_parse_decimal(const char *begin, const char *end, lwi_decimal *number) {
    if (begin == end || end - begin > LONGEST_TEXT) {
        return false;
    }
    *number = (lwi_decimal){.negative = *begin == '-', .integer = true};
    const char *first = begin + (*begin == '-' || *begin == '+');
    const char *at = take_digits(begin, first, end, &number->digits);
    int64_t digit_count = at - first;
    if (at < end && (*at == '.' || *at == ',')) {
        const char *mark = at;
        at = take_digits(begin, mark + 1, end, &number->digits);
        number->mark = *mark;
        number->integer = false;
        number->exponent = mark + 1 - at;
        number->grouped = at - mark == 4 && digit_count >= 1 && digit_count <= 3 && *first != '0';
        digit_count -= number->exponent;
        if (number->exponent == 0 && *mark == ',') {
            return false;
        }
    }
    if (digit_count == 0) {
        number->integer = false;
        number->overlong = true;
        return is_named_float(first, end);
    }
    number->overlong = digit_count > SAFE_DIGITS && overflows(first, at);
    return at == end || parse_exponent(at, end, number);
}

/* After Eisel and Lemire: 128 bits of digits * 10^exponent, at most 2 too low, settle the rounding
 * unless they lie that near to half way. Fails for those and for numbers that are not normal. */
static bool round_product(uint64_t digits, int exponent, double *value) {
    enum { FRACTION_BITS = 52, BIAS = 1023, DROPPED_BITS = 127 - FRACTION_BITS };
    const int zeros = __builtin_clzll(digits);
    digits <<= zeros;
    const lwi_u128 power = lwi_power_of_ten(exponent);
    lwi_u128 product = (power >> 64) * digits + ((lwi_u128)(uint64_t)power * digits >> 64);
    const int top_bit = (int)(product >> 127);
    product = top_bit ? product : product << 1;
    const lwi_u128 half = (lwi_u128)1 << (DROPPED_BITS - 1);
    const lwi_u128 dropped = product & (2 * half - 1);
    const int biased = lwi_binary_exponent(exponent) + 63 - zeros + top_bit + BIAS;
    if (half - dropped <= 4 || biased < 1 || biased >= 2 * BIAS) {
        return false;
    }
    /* The hidden bit, and any carry out of the fraction, add to the exponent. */
    const uint64_t bits = ((uint64_t)(biased - 1) << FRACTION_BITS) +
                          (uint64_t)(product >> DROPPED_BITS) + (dropped > half);
    memcpy(value, &bits, sizeof bits);
    return true;
}

/* strtod gets digits and an exponent but no decimal mark, so the locale does not matter. */
static __attribute__((noinline)) double convert_slowly(const lwi_decimal *number, const char *begin,
                                                       const char *end) {
    char text[LONGEST_TEXT + LWI_NUMBER_ROOM];
    size_t length = 0;
    const char *at = begin + (*begin == '-' || *begin == '+');
    if (is_named_float(at, end)) {
        return (*at | ('a' - 'A')) == 'n' ? __builtin_nan("") : __builtin_inf();
    }
    for (; at < end && (is_digit(*at) || *at == number->mark); at++) {
        text[length] = *at;
        length += is_digit(*at);
    }
    (void)snprintf(text + length, sizeof text - length, "e%d", (int)number->exponent);
    return strtod(text, NULL);
}

double lwi_decimal_value(const lwi_decimal *number, const char *begin, const char *end) {
    double value = 0;
    const bool in_table =
        number->exponent >= LWI_LEAST_POWER && number->exponent <= LWI_GREATEST_POWER;
    if (number->overlong ||
        (number->digits != 0 &&
         !(in_table && round_product(number->digits, (int)number->exponent, &value)))) {
        value = convert_slowly(number, begin, end);
    }
    return __builtin_copysign(value, 0.5 - number->negative);
}
