/* Whether a tridiagonal matrix can be singular, without rounding. Floats are integers times powers
 * of two, so the determinant has an exact residue modulo a prime, and a singular matrix's is 0.
 *
 * The determinant is the first entry of the product of [b -a; c 0] over the rows, last row first.
 */
#ifndef LWI_TRIDIAGONAL_DETERMINANT_CUH
#define LWI_TRIDIAGONAL_DETERMINANT_CUH

#include "cuda/launch.cuh"

#include <math.h>

namespace {

constexpr int PRIME_BITS = 61;
constexpr uint64_t PRIME = (uint64_t(1) << PRIME_BITS) - 1;

/* That product over some rows. Residues here may be a little above PRIME. */
struct residues {
    uint64_t entries[2][2];
};

LWI_DEVICE uint64_t fold(uint64_t number) {
    return (number & PRIME) + (number >> PRIME_BITS);
}

/* Of the number times a constant power of two. */
LWI_DEVICE uint64_t residue_of(double number) {
    constexpr int fraction_bits = 52;
    constexpr uint64_t leading_bit = uint64_t(1) << fraction_bits;
    const auto bits = uint64_t(__double_as_longlong(fabs(number)));
    const auto exponent = uint32_t(bits >> fraction_bits);
    const uint64_t digits = exponent != 0 ? bits % leading_bit + leading_bit : 2 * bits;
    const uint32_t turn = exponent % PRIME_BITS;
    const uint64_t residue = (digits << turn & PRIME) | digits >> (PRIME_BITS - turn);
    return number < 0 ? PRIME - residue : residue;
}

LWI_DEVICE residues residues_of_row(double a, double b, double c) {
    return {{{residue_of(b), residue_of(-a)}, {residue_of(c), 0}}};
}

LWI_DEVICE residues join_residues(const residues &earlier, const residues &later) {
    residues joined;
#pragma unroll
    for (int row = 0; row < 2; row++) {
#pragma unroll
        for (int column = 0; column < 2; column++) {
            const __uint128_t sum =
                __uint128_t(later.entries[row][0]) * earlier.entries[0][column] +
                __uint128_t(later.entries[row][1]) * earlier.entries[1][column];
            joined.entries[row][column] =
                fold((uint64_t(sum) & PRIME) + uint64_t(sum >> PRIME_BITS));
        }
    }
    return joined;
}

LWI_DEVICE bool may_be_singular(const residues &all_rows) {
    return all_rows.entries[0][0] % PRIME == 0;
}

} // namespace

#endif
