#include "io/number.h"

#include <string.h>

/* Text is moved in blocks of a fixed size, which costs less than moving its exact length. */
enum { MOST_DIGITS = 24, EIGHT_DIGITS = 100000000 };

#define ZERO_CHARACTERS 0x3030303030303030U

/* The eight digits of a value below 10^8, one a byte, found by halving every field at once. */
static inline uint64_t spread_digits(uint64_t value) {
    const uint64_t fours = value / 10000 | value % 10000 << 32;
    const uint64_t hundreds = (fours * 10486 >> 20) & 0x7f0000007fU;
    const uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    const uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000fU;
    return tens | (twos - 10 * tens) << 8;
}

static inline char *write_eight(uint64_t value, char *text) {
    const uint64_t characters = spread_digits(value) | ZERO_CHARACTERS;
    memcpy(text, &characters, sizeof characters);
    return text + 8;
}

static inline char *write_up_to_eight(uint64_t value, char *text) {
    const uint64_t digits = spread_digits(value);
    const int zeros = __builtin_ctzll(digits | (uint64_t)1 << 56) / 8;
    const uint64_t characters = (digits | ZERO_CHARACTERS) >> (8 * zeros);
    memcpy(text, &characters, sizeof characters);
    return text + 8 - zeros;
}

static char *write_unsigned(uint64_t value, char *text) {
    if (value < EIGHT_DIGITS) {
        return write_up_to_eight(value, text);
    }
    const uint64_t upper = value / EIGHT_DIGITS;
    if (upper < EIGHT_DIGITS) {
        text = write_up_to_eight(upper, text);
    } else {
        text = write_eight(upper % EIGHT_DIGITS, write_up_to_eight(upper / EIGHT_DIGITS, text));
    }
    return write_eight(value % EIGHT_DIGITS, text);
}

static char *write_signed(int64_t value, char *text) {
    *text = '-';
    return write_unsigned(value < 0 ? 0 - (uint64_t)value : (uint64_t)value, text + (value < 0));
}

/* The top 64 bits of the product, made odd if it is not a whole number. */
static inline uint64_t scale(lwi_u128 power, uint64_t value) {
    const lwi_u128 product = (power >> 64) * value + ((lwi_u128)(uint64_t)power * value >> 64);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

/* The shortest decimal that rounds to significand * 2^exponent, by Giulietti's Schubfach method.
 * In the chosen unit, the interval that rounds to the number is 1 to 10 long, so it holds at most
 * one multiple of ten, and at least one of the two integers around the number. */
static lwi_decimal shortest(uint64_t significand, int exponent, bool narrow_below) {
    enum { LAST_EXACT_POWER = 55 };
    const int unit = (exponent * 1262611 - (narrow_below ? 524031 : 0)) >> 22;
    const lwi_u128 power = lwi_power_of_ten(-unit) + (unit > 0 || -unit > LAST_EXACT_POWER);
    const int shift = exponent + lwi_binary_exponent(-unit) + 1;
    const uint64_t odd = significand & 1;
    /* These three count quarters of the unit. */
    const uint64_t lowest = scale(power, (4 * significand - 2 + narrow_below) << shift) + odd;
    const uint64_t middle = scale(power, 4 * significand << shift);
    const uint64_t highest = scale(power, (4 * significand + 2) << shift) - odd;

    const uint64_t tens = middle / 40;
    const bool ten_above_fits = 40 * tens + 40 <= highest;
    if (tens > 0 && (lowest <= 40 * tens) != ten_above_fits) {
        return (lwi_decimal){.digits = tens + ten_above_fits, .exponent = unit + 1};
    }
    const uint64_t below = middle / 4;
    const bool above_fits = 4 * below + 4 <= highest;
    const bool above_nearer = middle + (below & 1) > 4 * below + 2;
    const bool up = (lowest <= 4 * below) != above_fits ? above_fits : above_nearer;
    return (lwi_decimal){.digits = below + up, .exponent = unit};
}

static char *write_scientific(const char *digits, int length, int exponent, char *text) {
    text[0] = digits[0];
    text[1] = '.';
    memcpy(text + 2, digits + 1, MOST_DIGITS);
    text += length == 1 ? 1 : length + 1;
    *text++ = 'e';
    *text++ = exponent < 0 ? '-' : '+';
    const int magnitude = exponent < 0 ? -exponent : exponent;
    *text = '0';
    return write_up_to_eight((uint64_t)magnitude, text + (magnitude < 10));
}

static char *write_decimal(lwi_decimal number, char *text) {
    enum { MOST_WHOLE_DIGITS = 16, MOST_LEADING_ZEROS = 3 };
    char digits[2 * MOST_DIGITS];
    memset(digits, '0', sizeof digits);
    int length = (int)(write_unsigned(number.digits, digits) - digits);
    memset(digits + length, '0', sizeof(uint64_t));
    const int whole = length + (int)number.exponent;
    while (length > 1 && digits[length - 1] == '0') {
        length--;
    }
    if (whole > MOST_WHOLE_DIGITS || whole < -MOST_LEADING_ZEROS) {
        return write_scientific(digits, length, whole - 1, text);
    }
    if (whole <= 0) {
        memset(text, '0', sizeof(uint64_t));
        text[1] = '.';
        memcpy(text + 2 - whole, digits, MOST_DIGITS);
        return text + 2 - whole + length;
    }
    memcpy(text, digits, MOST_WHOLE_DIGITS);
    text[whole] = '.';
    memcpy(text + whole + 1, digits + whole, MOST_WHOLE_DIGITS);
    return text + 1 + lwi_max(length, whole + 1);
}

static inline char *write_float(uint64_t bits, int exponent_bits, int fraction_bits, char *text) {
    const uint64_t hidden_bit = (uint64_t)1 << fraction_bits;
    const uint64_t fraction = bits & (hidden_bit - 1);
    const int all_ones = (1 << exponent_bits) - 1;
    const int biased = (int)(bits >> fraction_bits) & all_ones;
    if (biased == all_ones && fraction != 0) {
        return stpcpy(text, "nan");
    }
    *text = '-';
    text += bits >> (exponent_bits + fraction_bits);
    if (biased == all_ones || (biased == 0 && fraction == 0)) {
        return stpcpy(text, biased == 0 ? "0.0" : "inf");
    }
    const int exponent = (int)lwi_max(biased, 1) - all_ones / 2 - fraction_bits;
    const uint64_t significand = biased == 0 ? fraction : fraction | hidden_bit;
    return write_decimal(shortest(significand, exponent, fraction == 0 && biased > 1), text);
}

char *lwi_format_element(lw_type type, const void *array, int64_t index, char *text) {
    switch (type) {
    case LW_I8:
        return write_signed(((const int8_t *)array)[index], text);
    case LW_U8:
        return write_unsigned(((const uint8_t *)array)[index], text);
    case LW_I16:
        return write_signed(((const int16_t *)array)[index], text);
    case LW_U16:
        return write_unsigned(((const uint16_t *)array)[index], text);
    case LW_I32:
        return write_signed(((const int32_t *)array)[index], text);
    case LW_U32:
        return write_unsigned(((const uint32_t *)array)[index], text);
    case LW_I64:
        return write_signed(((const int64_t *)array)[index], text);
    case LW_U64:
        return write_unsigned(((const uint64_t *)array)[index], text);
    case LW_F32:
        return write_float(((const uint32_t *)array)[index], 8, 23, text);
    default:
        return write_float(((const uint64_t *)array)[index], 11, 52, text);
    }
}
