/* Elimination by plane rotations, which is stable in any order (Wright, "Stable parallel algorithms
 * for two-point boundary value problems", 1992). It is done in doubles for either type.
 *
 * A cut between two rows has a pair of unknowns: those of the rows on either side. A span of rows
 * comes down to two equations between the pairs at its ends. Joining two spans eliminates the pair
 * between them, and keeps two equations from which it can be had back. */
#ifndef LWI_TRIDIAGONAL_ROTATIONS_CUH
#define LWI_TRIDIAGONAL_ROTATIONS_CUH

#include "cuda/packet.cuh"
#include "cuda/ptx_reciprocal.cuh"
#include "tridiagonal/determinant.cuh"

namespace {

struct unknown_pair {
    double earlier;
    double later;
};

/* The terms of an equation: two for each pair, and the right-hand side. */
enum { MIDDLE_PAIR = 0, FIRST_PAIR = 2, LAST_PAIR = 4, RIGHT_SIDE = 6, TERMS = 7 };

struct alignas(LWI_PACKET_BYTES) row_span {
    double equations[2][TERMS - FIRST_PAIR];
    residues determinant; /* made 0 by anything that rotations cannot solve */
};

/* The middle pair's terms are triangular, with reciprocals on the diagonal. */
struct alignas(LWI_PACKET_BYTES) kept_equations {
    double terms[2][TERMS];
};

struct plain_row {
    double a, b, c, d;
};

/* The upper half of a number's size, which orders sizes roughly. */
LWI_DEVICE uint32_t leading_word(double number) {
    return uint32_t(lwi_bit_cast<uint64_t>(number) >> 32) & INT32_MAX;
}

LWI_DEVICE uint32_t leading_word(plain_row row) {
    return max(max(leading_word(row.a), leading_word(row.b)), leading_word(row.c));
}

/* Rotations mix rows, so each is first brought to one scale by a power of two. */
LWI_DEVICE plain_row equilibrate(plain_row row) {
    const int exponent = max(2 * 1023 - int(leading_word(row) >> 20), 1);
    const auto scale = lwi_bit_cast<double>(uint64_t(exponent) << 52);
    return {row.a * scale, row.b * scale, row.c * scale, row.d * scale};
}

struct rotation {
    double cosine;
    double sine;
    double reciprocal; /* of the term that it leaves, unless that is 0 */
};

/* The rotation that moves all of `other` into `pivot`. */
LWI_DEVICE rotation find_rotation(double pivot, double other) {
    constexpr double tiny = 0x1p-400; /* below it, squares come near to underflow */
    const double size = fabs(pivot) + fabs(other);
    const double scale = size < tiny ? 0x1p600 : 1;
    const double along = size == 0 ? 1 : pivot * scale;
    const double across = other * scale;
    const double inverse = lwi_reciprocal_root(fma(along, along, across * across));
    return {along * inverse, across * inverse, inverse * scale};
}

LWI_DEVICE void turn(rotation by, double &pivot, double &other) {
    const double upper = pivot;
    pivot = fma(by.cosine, upper, by.sine * other);
    other = fma(by.cosine, other, -by.sine * upper);
}

/* Clears a term of `other`, whose earlier terms are 0 like those of `pivot`. Returns the
 * reciprocal of the pivot's term, unless that is 0. */
template <int Term>
LWI_DEVICE double rotate(double (&pivot)[TERMS], double (&other)[TERMS]) {
    const rotation by = find_rotation(pivot[Term], other[Term]);
#pragma unroll
    for (int term = Term; term < TERMS; term++) {
        turn(by, pivot[term], other[term]);
    }
    return by.reciprocal;
}

constexpr double LEAST_PIVOT = 0x1p-1022;

/* A span that grows by a row at a time. Only its second equation has the later of its last pair.
 * `sides` are the right-hand side and then the first pair's terms, unless that pair is known. */
template <int Sides>
struct growing_span {
    double earlier[2];
    double later;
    double sides[2][Sides];
    bool stuck;
};

/* An unknown = side - next * (the next one) - after * (the one after that) */
struct substitution {
    double side, next, after;
};

/* Eliminates the unknown before the row's own. Returns its equation, less the first pair. */
template <int Sides>
LWI_DEVICE substitution add_row(growing_span<Sides> &span, plain_row row) {
    const rotation among = find_rotation(span.earlier[0], span.earlier[1]);
    turn(among, span.earlier[0], span.earlier[1]);
    double next = among.sine * span.later;
    const rotation with_row = find_rotation(span.earlier[0], row.a);
    turn(with_row, span.earlier[0], row.a);
    turn(with_row, next, row.b);
    span.stuck |= span.earlier[0] < LEAST_PIVOT;
    span.earlier[0] = among.cosine * span.later;
    span.earlier[1] = row.b;
    span.later = with_row.cosine * row.c;
    double sides[Sides];
#pragma unroll
    for (int i = 0; i < Sides; i++) {
        sides[i] = span.sides[0][i];
        turn(among, sides[i], span.sides[1][i]);
        span.sides[0][i] = span.sides[1][i];
        span.sides[1][i] = -with_row.sine * sides[i];
    }
    turn(with_row, sides[0], row.d);
    span.sides[1][0] = row.d;
    const double scale = with_row.reciprocal;
    return {sides[0] * scale, next * scale, with_row.sine * row.c * scale};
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
    const bool stuck = fabs(rows[0][0]) < LEAST_PIVOT || fabs(rows[1][1]) < LEAST_PIVOT;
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
