/* Elements of any type as plain numbers, for the oracles, and random numbers. */
#ifndef NUMBERS_H
#define NUMBERS_H

#include "suite.h"

#include <math.h>

enum { TYPE_COUNT = LW_F64 + 1 };

/* Signed integers are sign-extended, and floats are doubles. */
typedef union number {
    uint64_t u;
    int64_t i;
    double f;
} number;

static inline bool is_float(lw_type type) {
    return type == LW_F32 || type == LW_F64;
}
static inline bool is_signed(lw_type type) {
    return type == LW_I8 || type == LW_I16 || type == LW_I32 || type == LW_I64;
}

static inline int width_of(lw_type type) {
    static const int widths[TYPE_COUNT] = {8, 8, 16, 16, 32, 32, 64, 64, 32, 64};
    return widths[type];
}

static inline uint64_t low_bits(int count) {
    return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

/* Bytes are copied, so that the same array may be read as bits and as floats. */
static inline uint64_t load_bits(lw_type type, const void *array, int64_t i) {
    const unsigned char *bytes = array;
    uint64_t bits = 0;
    switch (width_of(type)) {
    case 8:
        return bytes[i];
    case 16:
        memcpy(&bits, bytes + 2 * i, 2);
        return bits;
    case 32:
        memcpy(&bits, bytes + 4 * i, 4);
        return bits;
    default:
        memcpy(&bits, bytes + 8 * i, 8);
        return bits;
    }
}

static inline void store_bits(lw_type type, void *array, int64_t i, uint64_t bits) {
    unsigned char *bytes = array;
    switch (width_of(type)) {
    case 8:
        bytes[i] = (unsigned char)bits;
        break;
    case 16:
        memcpy(bytes + 2 * i, &bits, 2);
        break;
    case 32:
        memcpy(bytes + 4 * i, &bits, 4);
        break;
    default:
        memcpy(bytes + 8 * i, &bits, 8);
    }
}

typedef union single {
    uint32_t bits;
    float value;
} single;

static inline number load(lw_type type, const void *array, int64_t i) {
    const uint64_t bits = load_bits(type, array, i);
    if (type == LW_F32) {
        return (number){.f = (single){.bits = (uint32_t)bits}.value};
    }
    const uint64_t sign = is_signed(type) ? (uint64_t)1 << (width_of(type) - 1) : 0;
    return (number){.u = (bits ^ sign) - sign};
}

static inline uint64_t bits_of(lw_type type, number value) {
    return type == LW_F32 ? (single){.value = (float)value.f}.bits : value.u;
}

static inline void store(lw_type type, void *array, int64_t i, number value) {
    store_bits(type, array, i, bits_of(type, value));
}

static inline number from_integer(lw_type type, int64_t value) {
    return is_float(type) ? (number){.f = (double)value} : (number){.i = value};
}

static inline double to_double(lw_type type, number value) {
    return is_float(type) ? value.f : is_signed(type) ? (double)value.i : (double)value.u;
}

static inline bool is_nan(lw_type type, number value) {
    return is_float(type) && isnan(value.f);
}

static inline bool is_less(lw_type type, number a, number b) {
    return is_float(type) ? a.f < b.f : is_signed(type) ? a.i < b.i : a.u < b.u;
}

static inline number identity(lw_op op, lw_type type) {
    if (op == LW_SUM || op == LW_PRODUCT) {
        return from_integer(type, op == LW_PRODUCT);
    }
    if (is_float(type)) {
        return (number){.f = op == LW_MIN ? INFINITY : -INFINITY};
    }
    const uint64_t highest = low_bits(width_of(type) - is_signed(type));
    return (number){.u = op == LW_MIN ? highest : is_signed(type) ? ~highest : 0};
}

static inline number combine(lw_op op, lw_type type, number a, number b) {
    if (op == LW_SUM) {
        return is_float(type) ? (number){.f = a.f + b.f} : (number){.u = a.u + b.u};
    }
    if (op == LW_PRODUCT) {
        return is_float(type) ? (number){.f = a.f * b.f} : (number){.u = a.u * b.u};
    }
    if (is_nan(type, a) || is_nan(type, b)) {
        return (number){.f = NAN};
    }
    const bool a_is_lower = is_less(type, a, b) || (is_float(type) && a.f == b.f && signbit(a.f));
    return a_is_lower == (op == LW_MIN) ? a : b;
}

static inline lw_type widened(lw_op op, lw_type type) {
    return is_float(type) || op == LW_MIN || op == LW_MAX ? type
           : is_signed(type)                              ? LW_I64
                                                          : LW_U64;
}

/* SplitMix64's mixing function. */
static inline uint64_t scramble(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

static inline uint64_t random_bits(uint64_t *state) {
    return scramble(*state += 0x9e3779b97f4a7c15U);
}

/* 0 if the limit is. */
static inline int64_t random_below(uint64_t *state, int64_t limit) {
    return (int64_t)((__uint128_t)random_bits(state) * (uint64_t)limit >> 64);
}

static inline double random_fraction(uint64_t *state) {
    return (double)(int64_t)(random_bits(state) >> 11) * 0x1p-53;
}

/* Close to a standard normal: the sum of three uniform numbers. */
static inline double random_normal(uint64_t *state) {
    return 2 * (random_fraction(state) + random_fraction(state) + random_fraction(state)) - 3;
}

#endif
