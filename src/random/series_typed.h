/* The logarithm, cosine and sine for one type. distributions.h includes it for each. */

typedef union {
    REAL real;
    WORD bits;
} TYPED(lwi_real_bits);

/* A polynomial's first `terms` terms, lowest first. */
static inline REAL TYPED(lwi_series)(const double *coefficients, int terms, REAL x) {
    REAL sum = (REAL)coefficients[terms - 1];
#ifndef __CUDACC__
#pragma GCC unroll 16
#endif
    for (int term = terms - 2; term >= 0; term--) {
        sum = sum * x + (REAL)coefficients[term];
    }
    return sum;
}

/* For a normal x up to 1. With x = m / 2^k and m near 1, log m = 2 atanh((m - 1) / (m + 1)). */
static inline REAL TYPED(lwi_log)(REAL x) {
    static const double atanh_terms[] = {2.0,      2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9,
                                         2.0 / 11, 2.0 / 13, 2.0 / 15, 2.0 / 17, 2.0 / 19};
    const TYPED(lwi_real_bits) highest = {(REAL)M_SQRT2};
    const TYPED(lwi_real_bits) integers = {(REAL)((WORD)1 << FRACTION_BITS)};
    TYPED(lwi_real_bits) m = {x};
    const WORD halvings = (highest.bits - m.bits) >> FRACTION_BITS;
    m.bits += halvings << FRACTION_BITS;
    TYPED(lwi_real_bits) k = integers;
    k.bits += halvings;
    const REAL ratio = (m.real - 1) / (m.real + 1);
    return ratio * TYPED(lwi_series)(atanh_terms, LOG_TERMS, ratio * ratio) -
           (k.real - integers.real) * (REAL)M_LN2;
}

/* Taylor's series about the nearest quarter turn. */
static inline void TYPED(lwi_circle)(REAL turns, REAL *cosine, REAL *sine) {
    static const double cosine_terms[] = {1.0,
                                          -1.0 / 2,
                                          1.0 / 24,
                                          -1.0 / 720,
                                          1.0 / 40320,
                                          -1.0 / 3628800,
                                          1.0 / 479001600,
                                          -1.0 / 87178291200,
                                          1.0 / 20922789888000};
    static const double sine_terms[] = {1.0,
                                        -1.0 / 6,
                                        1.0 / 120,
                                        -1.0 / 5040,
                                        1.0 / 362880,
                                        -1.0 / 39916800,
                                        1.0 / 6227020800,
                                        -1.0 / 1307674368000,
                                        1.0 / 355687428096000};
    /* Adding this rounds to an integer, and leaves it in the low bits. */
    const REAL rounder = (REAL)((WORD)3 << (FRACTION_BITS - 1));
    const TYPED(lwi_real_bits) quarters = {4 * turns + rounder};
    const REAL angle = (4 * turns - (quarters.real - rounder)) * (REAL)M_PI_2;
    const REAL square = angle * angle;
    TYPED(lwi_real_bits) across = {TYPED(lwi_series)(cosine_terms, CIRCLE_TERMS, square)};
    TYPED(lwi_real_bits) up = {angle * TYPED(lwi_series)(sine_terms, CIRCLE_TERMS, square)};
    const int to_sign = 8 * sizeof(WORD) - 2;
    const WORD swap = (across.bits ^ up.bits) & (0 - (quarters.bits & 1));
    across.bits ^= swap ^ ((quarters.bits + 1) & 2) << to_sign;
    up.bits ^= swap ^ (quarters.bits & 2) << to_sign;
    *cosine = across.real;
    *sine = up.real;
}

#undef REAL
#undef WORD
#undef TYPED
#undef FRACTION_BITS
#undef LOG_TERMS
#undef CIRCLE_TERMS
