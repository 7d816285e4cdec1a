/* The kernel that solves without pivoting: it finds each thread's rows, and judges their system. */
#ifndef LWI_TRIDIAGONAL_DOMINANT_CUH
#define LWI_TRIDIAGONAL_DOMINANT_CUH

#include "cuda/verdict.cuh"
#include "tridiagonal/pivoting.cuh"
#include "tridiagonal/tile.cuh"

namespace {

enum class stage {
    WHOLE,     /* solves systems of one segment */
    FIND_ENDS, /* writes each segment's two rows of the shorter system */
    FILL_IN    /* solves each segment from its ends */
};

/* A block takes the same segment of `abreast` systems. */
struct tiling {
    int threads;
    int abreast;
    int parts;
    int64_t segments;
};

enum { INVERSE_BITS = 20 }; /* enough for exact quotients up to 1,024 */

struct tile_arguments {
    lwi_tridiagonal_job job;
    lwi_tridiagonal_job ends;
    tiling tiles;
    stage doing;
    bool original; /* and not a system of ends, whose dominance rounding may have spoilt */
    bool packets;  /* every part starts and ends on a packet's boundary */
    uint32_t *verdicts;
    uint32_t inner_inverse; /* 2^INVERSE_BITS over the length of a row of threads, rounded up */
    void *upper; /* NULL, or scratch for every system, with which the kernel also pivots */
    uint64_t *problem;
    lwi_verdict promised;
};

template <typename T, int Threads>
struct tile_shared {
    union {
        equation_board<T, Threads> boards[2];
        T solved[Threads * (PART_ROWS + 1)];
    };
    uint32_t verdicts[Threads];
};

struct assignment {
    part_place part;
    int64_t system;
    int64_t segment;
    int slot; /* its system among the block's */
    bool busy;
    seat among;
};

LWI_DEVICE assignment find_part(const tile_arguments &arguments) {
    const lwi_tridiagonal_job &job = arguments.job;
    const tiling &tiles = arguments.tiles;
    const unsigned inner = job.interleaved ? tiles.abreast : tiles.parts;
    const int quotient = int(threadIdx.x * arguments.inner_inverse >> INVERSE_BITS);
    const int remainder = int(threadIdx.x - quotient * inner);
    unsigned group = blockIdx.x;
    assignment place;
    place.segment = 0;
    if (tiles.segments > 1) {
        const auto segments = unsigned(tiles.segments);
        const unsigned block_inner = job.interleaved ? gridDim.x / segments : segments;
        group = job.interleaved ? blockIdx.x % block_inner : blockIdx.x / block_inner;
        place.segment = job.interleaved ? blockIdx.x / block_inner : blockIdx.x % block_inner;
    }
    place.slot = job.interleaved ? remainder : quotient;
    place.system = int64_t(group) * tiles.abreast + place.slot;
    const int part = job.interleaved ? quotient : remainder;
    place.busy = place.slot < tiles.abreast && part < tiles.parts && place.system < job.systems;
    /* An idle thread sits too far away to have neighbours. */
    place.among = {place.busy ? part : INT32_MIN / 2, tiles.parts,
                   job.interleaved ? tiles.abreast : 1};
    place.part = place_part(job, place.system, (place.segment * tiles.parts + part) * PART_ROWS);
    place.part.count = place.busy ? place.part.count : 0;
    return place;
}

/* Replaces row `Row`, which is the segment's first or last. To find the ends, it moves to the
 * shorter system, and its unknown is made equal to the one outside. To fill in, that is known. */
template <int Row, typename T>
LWI_DEVICE void replace_end(const tile_arguments &arguments, const assignment &place,
                            part_rows<T> &rows) {
    const lwi_tridiagonal_job &ends = arguments.ends;
    const int64_t at = lwi_row_place(&ends, place.system, 2 * place.segment + (Row != 0));
    const bool finding = arguments.doing == stage::FIND_ENDS;
    T *known = static_cast<T *>(ends.x) + at;
    if (finding) {
        static_cast<T *>(const_cast<void *>(ends.a))[at] = rows.a[Row];
        static_cast<T *>(const_cast<void *>(ends.b))[at] = rows.b[Row];
        static_cast<T *>(const_cast<void *>(ends.c))[at] = rows.c[Row];
        *known = rows.d[Row];
    }
    rows.a[Row] = finding && Row == 0 ? -1 : 0;
    rows.b[Row] = 1;
    rows.c[Row] = finding && Row != 0 ? -1 : 0;
    rows.d[Row] = finding ? 0 : *known;
}

/* Eliminates the inner unknown next to an end from that end's row. `inner` ties it to the unknown
 * before its part and to the part's last, which `before` and `last` tie to the ends. */
template <typename T>
LWI_DEVICE void finish_end(const lwi_tridiagonal_job &ends, const assignment &place, bool is_last,
                           equation<T> inner, equation<T> before, equation<T> last) {
    const T to_first = -(inner.a * before.a + inner.c * last.a);
    const T to_last = -(inner.a * before.c + inner.c * last.c);
    const T constant = inner.d - (inner.a * before.d + inner.c * last.d);
    const int64_t at = lwi_row_place(&ends, place.system, 2 * place.segment + is_last);
    T *inward = static_cast<T *>(const_cast<void *>(is_last ? ends.a : ends.c)) + at;
    const T weight = *inward;
    static_cast<T *>(const_cast<void *>(ends.b))[at] -= weight * (is_last ? to_last : to_first);
    static_cast<T *>(ends.x)[at] -= weight * constant;
    *inward = -weight * (is_last ? to_first : to_last);
}

/* No x is written unless its system's verdict is final and allows it. Anything infinite or NaN
 * reaches the last unknown of some part of the shortest system, where it is noticed. */
template <typename T, int Threads>
LWI_DEVICE void solve_tile(const tile_arguments &arguments, tile_shared<T, Threads> &shared) {
    const assignment place = find_part(arguments);
    const stage doing = arguments.doing;
    const bool is_first = place.among.part == 0;
    const bool is_last = place.among.part == place.among.parts - 1;
    /* While ends are being found, the verdict may be out of date, which only costs time. */
    uint32_t verdict = 0;
    if (doing != stage::WHOLE || !arguments.original) {
        verdict = place.busy ? arguments.verdicts[place.system] : uint32_t(LWI_NEEDS_PIVOTING);
        if (__syncthreads_or(verdict != LWI_NEEDS_PIVOTING) == 0) {
            return;
        }
    }
    part_rows<T> rows = load_part<T>(arguments.job, arguments.packets, place.part);
    if (doing != stage::FILL_IN && arguments.original) {
        verdict = judge_rows(rows);
    }
    shared.verdicts[threadIdx.x] = 0;
    if (doing != stage::WHOLE && is_first) {
        replace_end<0>(arguments, place, rows);
    }
    if (doing != stage::WHOLE && is_last) {
        replace_end<PART_ROWS - 1>(arguments, place, rows);
    }
    sweep_down(rows);
    const auto [before, last] = solve_lasts(rows, place.among, shared.boards);
    if (doing == stage::FIND_ENDS) {
        if (is_first) {
            finish_end(arguments.ends, place, false, between_lasts<1>(rows), before, last);
        }
        if (is_last) {
            finish_end(arguments.ends, place, true, between_lasts<PART_ROWS - 2>(rows), before,
                       last);
        }
    } else {
        sweep_up(rows, before.d, last.d);
    }
    if (doing == stage::WHOLE && !isfinite(rows.d[0])) {
        verdict = LWI_NEEDS_PIVOTING;
    }
    if (verdict != 0 && place.busy) {
        atomicOr(&shared.verdicts[place.slot], verdict);
    }
    __syncthreads();
    verdict = shared.verdicts[place.slot];
    if (doing == stage::FIND_ENDS) {
        if (is_first && verdict != 0 && arguments.original) {
            atomicOr(&arguments.verdicts[place.system], verdict);
        }
        return;
    }
    if (doing == stage::WHOLE && is_first) {
        arguments.verdicts[place.system] = verdict;
    }
    const bool failed = verdict == LWI_NEEDS_PIVOTING;
    store_part(arguments.job, arguments.packets, place.part.at, failed ? 0 : place.part.count,
               rows.d, shared.solved);
    if (arguments.upper != nullptr) {
        const lwi_tridiagonal_job &job = arguments.job;
        T *upper = static_cast<T *>(arguments.upper) + place.system;
        const bool reported = is_first && conclude_system(job, place.system, failed, upper,
                                                          job.systems, arguments.problem);
        lwi_give_verdict(arguments.promised, reported);
    }
}

} // namespace

#endif
