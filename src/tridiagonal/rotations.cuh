/* Elimination by plane rotations, which is stable in any order (Wright, "Stable parallel algorithms
 * for two-point boundary value problems", 1992). It is done in doubles for either type.
 *
 * A cut between two rows has a pair of unknowns: those of the rows on either side. A span of rows
 * comes down to two equations between the pairs at its ends. Joining two spans eliminates the pair
 * between them, and keeps two equations from which it can be had back. */
#ifndef LWI_TRIDIAGONAL_ROTATIONS_CUH
#define LWI_TRIDIAGONAL_ROTATIONS_CUH

#include "cuda/ptx_reciprocal.cuh"
#include "tridiagonal/determinant.cuh"

namespace {

struct unknown_pair {
    double earlier;
    double later;
};

/* The terms of an equation: two for each pair, and the right-hand side. */
enum { MIDDLE_PAIR = 0, FIRST_PAIR = 2, LAST_PAIR = 4, RIGHT_SIDE = 6, TERMS = 7 };

struct row_span {
    double equations[2][TERMS - FIRST_PAIR];
    residues determinant; /* made 0 by anything that rotations cannot solve */
};

/* The middle pair's terms are triangular, with reciprocals on the diagonal. */
struct kept_equations {
    double terms[2][TERMS];
};

struct plain_row {
    double a, b, c, d;
};

/* Rotations mix rows, so each is first brought to one scale by a power of two. */
LWI_DEVICE plain_row equilibrate(plain_row row) {
    int exponent = 0;
    frexp(fmax(fmax(fabs(row.a), fabs(row.b)), fabs(row.c)), &exponent);
    const auto power = [](int bits) { return __longlong_as_double(int64_t(1023 - bits) << 52); };
    const double half = power(exponent / 2);
    const double rest = power(exponent - exponent / 2);
    return {row.a * half * rest, row.b * half * rest, row.c * half * rest, row.d * half * rest};
}

LWI_DEVICE row_span span_of(plain_row first, plain_row second) {
    const auto residues_of = [](plain_row row) {
        const bool infinite = isinf(row.a) || isinf(row.b) || isinf(row.c);
        return infinite ? residues{} : residues_of_row(row.a, row.b, row.c);
    };
    const plain_row upper = equilibrate(first);
    const plain_row lower = equilibrate(second);
    return {{{upper.a, upper.b, upper.c, 0, upper.d}, {0, lower.a, lower.b, lower.c, lower.d}},
            join_residues(residues_of(first), residues_of(second))};
}

/* Clears a term of `other`, whose earlier terms are 0 like those of `pivot`. Returns the
 * reciprocal of the pivot's term, unless that is 0. */
template <int Term>
LWI_DEVICE double rotate(double (&pivot)[TERMS], double (&other)[TERMS]) {
    constexpr double tiny = 0x1p-400; /* below it, squares come near to underflow */
    const double size = fabs(pivot[Term]) + fabs(other[Term]);
    const double scale = size < tiny ? 0x1p600 : 1;
    const double along = size == 0 ? 1 : pivot[Term] * scale;
    const double across = other[Term] * scale;
    const double inverse = lwi_reciprocal_root(fma(along, along, across * across));
    const double cosine = along * inverse;
    const double sine = across * inverse;
#pragma unroll
    for (int term = Term; term < TERMS; term++) {
        const double upper = pivot[term];
        pivot[term] = fma(cosine, upper, sine * other[term]);
        other[term] = fma(cosine, other[term], -sine * upper);
    }
    return inverse * scale;
}

LWI_DEVICE row_span join_spans(const row_span &first, const row_span &last, kept_equations &kept) {
    double rows[4][TERMS];
#pragma unroll
    for (int i = 0; i < 2; i++) {
        const double *upper = first.equations[i];
        const double *lower = last.equations[i];
        const double both[2][TERMS] = {{upper[2], upper[3], upper[0], upper[1], 0, 0, upper[4]},
                                       {lower[0], lower[1], 0, 0, lower[2], lower[3], lower[4]}};
#pragma unroll
        for (int term = 0; term < TERMS; term++) {
            rows[i][term] = both[0][term];
            rows[2 + i][term] = both[1][term];
        }
    }
    rotate<0>(rows[0], rows[1]);
    rotate<0>(rows[2], rows[3]);
    double reciprocals[2];
    reciprocals[0] = rotate<0>(rows[0], rows[2]);
    rotate<1>(rows[1], rows[3]);
    reciprocals[1] = rotate<1>(rows[1], rows[2]);
    constexpr double least_pivot = 0x1p-1022;
    const bool stuck = fabs(rows[0][0]) < least_pivot || fabs(rows[1][1]) < least_pivot;
    row_span joined;
    joined.determinant = stuck ? residues{} : join_residues(first.determinant, last.determinant);
#pragma unroll
    for (int i = 0; i < 2; i++) {
#pragma unroll
        for (int term = i; term < TERMS; term++) {
            kept.terms[i][term] = term == i ? reciprocals[i] : rows[i][term];
        }
#pragma unroll
        for (int term = FIRST_PAIR; term < TERMS; term++) {
            joined.equations[i][term - FIRST_PAIR] = rows[2 + i][term];
        }
    }
    return joined;
}

LWI_DEVICE unknown_pair find_middle(const kept_equations &kept, unknown_pair first,
                                    unknown_pair last) {
    const auto rest_of = [&](const double *terms) {
        double rest = terms[RIGHT_SIDE];
        rest = fma(-terms[FIRST_PAIR], first.earlier, rest);
        rest = fma(-terms[FIRST_PAIR + 1], first.later, rest);
        rest = fma(-terms[LAST_PAIR], last.earlier, rest);
        return fma(-terms[LAST_PAIR + 1], last.later, rest);
    };
    const double later = rest_of(kept.terms[1]) * kept.terms[1][1];
    return {fma(-kept.terms[0][1], later, rest_of(kept.terms[0])) * kept.terms[0][0], later};
}

/* A whole system's span has no unknowns beyond its ends. Returns false, if it may be singular. */
LWI_DEVICE bool solve_whole(const row_span &whole, unknown_pair &first, unknown_pair &last) {
    const double *upper = whole.equations[0];
    const double *lower = whole.equations[1];
    double rows[2][TERMS] = {{upper[1], upper[2], upper[4]}, {lower[1], lower[2], lower[4]}};
    rotate<0>(rows[0], rows[1]);
    last = {rows[1][2] / rows[1][1], 0};
    first = {0, fma(-rows[0][1], last.earlier, rows[0][2]) / rows[0][0]};
    return !may_be_singular(whole.determinant) && rows[0][0] != 0 && rows[1][1] != 0;
}

} // namespace

#endif
