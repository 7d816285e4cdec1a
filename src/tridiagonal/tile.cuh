/* A block's solution of diagonally dominant segments.
 *
 * Each thread eliminates a part of PART_ROWS rows in registers, which leaves one equation between
 * its last unknown and those of its neighbours. The threads solve these by parallel cyclic
 * reduction, and substitute back. */
#ifndef LWI_TRIDIAGONAL_TILE_CUH
#define LWI_TRIDIAGONAL_TILE_CUH

#include "cuda/ptx_reciprocal.cuh"
#include "tridiagonal/part.cuh"

#include <math.h>

namespace {

/* a * (an earlier unknown) + (its own) + c * (a later one) = d */
template <typename T>
struct alignas(sizeof(T) == 4 ? 4 * sizeof(T) : sizeof(T)) equation {
    T a, c, d;
};

/* A thread's place among the `parts` threads of a segment, which are `spacing` threads apart. */
struct seat {
    int part;
    int parts;
    int spacing;
};

/* Each thread's equation, and then two which say that the unknown before a segment and the one
 * after it equal themselves, so that links to those pass through unchanged. */
template <typename T, int Threads>
struct equation_board {
    equation<T> posts[Threads + 2];
};

LWI_DEVICE bool has_neighbor(seat place, int distance) {
    return unsigned(place.part + distance) < unsigned(place.parts);
}

/* The equation of the part `distance` away, on the `Side` -1 or 1. */
template <int Side, typename T, int Threads>
LWI_DEVICE equation<T> neighbor(const equation_board<T, Threads> &board, seat place, int distance) {
    const int thread = int(threadIdx.x) + Side * distance * place.spacing;
    return board.posts[has_neighbor(place, Side * distance) ? thread : Threads + (Side > 0)];
}

template <typename T>
LWI_DEVICE uint32_t judge_rows(const part_rows<T> &rows) {
    constexpr T greatest = LWI_MOST_INVERTIBLE<T> / 16; /* with room for a pivot to grow */
    bool dominant = true;
    bool leans_on_next = false;
    bool leans_on_previous = false;
#pragma unroll
    for (int i = 0; i < PART_ROWS; i++) {
        dominant &=
            fabs(rows.b[i]) >= fabs(rows.a[i]) + fabs(rows.c[i]) && fabs(rows.b[i]) <= greatest;
        leans_on_next |= fabs(rows.b[i]) <= fabs(rows.c[i]);
        leans_on_previous |= fabs(rows.b[i]) <= fabs(rows.a[i]);
    }
    return (leans_on_next || !dominant ? LWI_LEANS_ON_NEXT : 0) |
           (leans_on_previous || !dominant ? LWI_LEANS_ON_PREVIOUS : 0);
}

/* Makes each row an equation between the unknown before the part, its own and the next. */
template <typename T>
LWI_DEVICE void sweep_down(part_rows<T> &rows) {
    equation<T> above = {-1, 0, 0};
#pragma unroll
    for (int i = 0; i < PART_ROWS; i++) {
        const T scale = lwi_reciprocal(fma(-rows.a[i], above.c, rows.b[i]));
        above = {-rows.a[i] * above.a * scale, rows.c[i] * scale,
                 fma(-rows.a[i], above.d, rows.d[i]) * scale};
        rows.a[i] = above.a;
        rows.c[i] = above.c;
        rows.d[i] = above.d;
    }
}

/* A swept row as an equation between the unknown before the part and the part's last. */
template <int Row, typename T>
LWI_DEVICE equation<T> between_lasts(const part_rows<T> &rows) {
    equation<T> below = {rows.a[PART_ROWS - 2], rows.c[PART_ROWS - 2], rows.d[PART_ROWS - 2]};
#pragma unroll
    for (int i = PART_ROWS - 3; i >= Row; i--) {
        below = {fma(-rows.c[i], below.a, rows.a[i]), -rows.c[i] * below.c,
                 fma(-rows.c[i], below.d, rows.d[i])};
    }
    return below;
}

/* Equations between an unknown and the two just outside the segment. */
template <typename T>
struct part_ends {
    equation<T> before; /* the unknown before the part */
    equation<T> last;
};

/* Links decay as they lengthen, and the steps stop once all are exactly 0. But whatever is not
 * finite goes on to reach every part. */
template <typename T, int Threads>
LWI_DEVICE part_ends<T> solve_lasts(const part_rows<T> &rows, seat place,
                                    equation_board<T, Threads> (&boards)[2]) {
    if (threadIdx.x < 2) {
        boards[threadIdx.x].posts[Threads] = {-1, 0, 0};
        boards[threadIdx.x].posts[Threads + 1] = {0, -1, 0};
    }
    boards[1].posts[threadIdx.x] = between_lasts<0>(rows);
    __syncthreads();
    const equation<T> first = neighbor<1>(boards[1], place, 1);
    equation<T> own = {rows.a[PART_ROWS - 1], rows.c[PART_ROWS - 1], rows.d[PART_ROWS - 1]};
    T scale = lwi_reciprocal(fma(-own.c, first.a, T(1)));
    own = {own.a * scale, -own.c * first.c * scale, fma(-own.c, first.d, own.d) * scale};
#pragma unroll 2
    for (int distance = 1, turn = 0;; distance *= 2, turn ^= 1) {
        auto &board = boards[turn];
        board.posts[threadIdx.x] = own;
        const T zero_or_nan = own.d * 0;
        const bool linked = (has_neighbor(place, -distance) && own.a != zero_or_nan) ||
                            (has_neighbor(place, distance) && own.c != zero_or_nan);
        if (__syncthreads_or(linked) == 0) {
            return {neighbor<-1>(board, place, 1), own};
        }
        const equation<T> above = neighbor<-1>(board, place, distance);
        const equation<T> below = neighbor<1>(board, place, distance);
        scale = lwi_reciprocal(fma(-own.c, below.a, fma(-own.a, above.c, T(1))));
        own = {-own.a * above.a * scale, -own.c * below.c * scale,
               fma(-own.c, below.d, fma(-own.a, above.d, own.d)) * scale};
    }
}

/* Turns d into the solution, given the unknown before the part and its last. */
template <typename T>
LWI_DEVICE void sweep_up(part_rows<T> &rows, T before, T last) {
    rows.d[PART_ROWS - 1] = last;
#pragma unroll
    for (int i = PART_ROWS - 2; i >= 0; i--) {
        rows.d[i] = fma(-rows.c[i], rows.d[i + 1], fma(-rows.a[i], before, rows.d[i]));
    }
}

} // namespace

#endif
