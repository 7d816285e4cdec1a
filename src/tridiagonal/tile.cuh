/* A block's solution of diagonally dominant segments.
 *
 * Each thread eliminates a part of PART_ROWS rows in registers, which leaves one equation between
 * its last unknown and those of its neighbours. The threads solve these by parallel cyclic
 * reduction, and substitute back. */
#ifndef LWI_TRIDIAGONAL_TILE_CUH
#define LWI_TRIDIAGONAL_TILE_CUH

#include "cuda/packet.cuh"
#include "tridiagonal/tridiagonal.h"

#include <math.h>

namespace {

enum { PART_ROWS = 8 };

template <typename T>
struct part_rows {
    T a[PART_ROWS];
    T b[PART_ROWS];
    T c[PART_ROWS];
    T d[PART_ROWS];
};

/* a * (an earlier unknown) + (its own) + c * (a later one) = d */
template <typename T>
struct equation {
    T a, c, d;
};

/* A thread's place among the `parts` threads of a segment, which are `spacing` threads apart. */
struct seat {
    int part;
    int parts;
    int spacing;
};

template <typename T, int Threads>
struct equation_board {
    T a[Threads];
    T c[Threads];
    T d[Threads];
};

template <typename T, int Threads>
LWI_DEVICE void post(equation_board<T, Threads> &board, equation<T> own) {
    board.a[threadIdx.x] = own.a;
    board.c[threadIdx.x] = own.c;
    board.d[threadIdx.x] = own.d;
}

/* The equation of the thread `distance` parts away, or `outside` if the segment has none. */
template <typename T, int Threads>
LWI_DEVICE equation<T> neighbor(const equation_board<T, Threads> &board, seat place, int distance,
                                equation<T> outside) {
    if (unsigned(place.part + distance) >= unsigned(place.parts)) {
        return outside;
    }
    const int thread = int(threadIdx.x) + distance * place.spacing;
    return {board.a[thread], board.c[thread], board.d[thread]};
}

template <typename T>
LWI_DEVICE uint32_t judge_rows(const part_rows<T> &rows) {
    bool dominant = true;
    bool leans_on_next = false;
    bool leans_on_previous = false;
#pragma unroll
    for (int i = 0; i < PART_ROWS; i++) {
        dominant &= fabs(rows.b[i]) >= fabs(rows.a[i]) + fabs(rows.c[i]);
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
        const T scale = 1 / fma(-rows.a[i], above.c, rows.b[i]);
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

/* Returns the equation between the part's last unknown and the two just outside the segment. The
 * segment's own can be read from boards[0] afterwards. */
template <typename T, int Threads>
LWI_DEVICE equation<T> solve_lasts(const part_rows<T> &rows, seat place,
                                   equation_board<T, Threads> (&boards)[2]) {
    /* These say that an unknown outside equals itself, so links to it pass through unchanged. */
    const equation<T> before = {-1, 0, 0};
    const equation<T> after = {0, -1, 0};
    const int steps = 32 - __clz(place.parts - 1);
    int turn = (steps + 1) % 2;
    post(boards[turn], between_lasts<0>(rows));
    __syncthreads();
    const equation<T> first = neighbor(boards[turn], place, 1, after);
    equation<T> own = {rows.a[PART_ROWS - 1], rows.c[PART_ROWS - 1], rows.d[PART_ROWS - 1]};
    T scale = 1 / fma(-own.c, first.a, T(1));
    own = {own.a * scale, -own.c * first.c * scale, fma(-own.c, first.d, own.d) * scale};
    for (int distance = 1;; distance *= 2) {
        turn ^= 1;
        post(boards[turn], own);
        __syncthreads();
        if (distance >= place.parts) {
            return own;
        }
        const equation<T> above = neighbor(boards[turn], place, -distance, before);
        const equation<T> below = neighbor(boards[turn], place, distance, after);
        scale = 1 / fma(-own.c, below.a, fma(-own.a, above.c, T(1)));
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
