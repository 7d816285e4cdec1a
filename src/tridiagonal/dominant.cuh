/* The kernel that solves without pivoting: it finds each thread's rows, moves them, and judges
 * their system. */
#ifndef LWI_TRIDIAGONAL_DOMINANT_CUH
#define LWI_TRIDIAGONAL_DOMINANT_CUH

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
};

template <typename T, int Threads>
struct tile_shared {
    union {
        equation_board<T, Threads> boards[2];
        T solved[Threads * (PART_ROWS + 1)];
    };
    uint32_t verdicts[Threads];
};

/* A thread's rows. */
struct part_place {
    int64_t system;
    int64_t segment;
    int64_t row;
    int64_t at;
    int count; /* of rows that exist */
    int slot;  /* its system among the block's */
    bool busy;
    seat among;
};

LWI_DEVICE part_place find_part(const tile_arguments &arguments) {
    const lwi_tridiagonal_job &job = arguments.job;
    const tiling &tiles = arguments.tiles;
    const unsigned inner = job.interleaved ? tiles.abreast : tiles.parts;
    const int quotient = int(threadIdx.x * arguments.inner_inverse >> INVERSE_BITS);
    const int remainder = int(threadIdx.x - quotient * inner);
    unsigned group = blockIdx.x;
    part_place place;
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
    place.row = (place.segment * tiles.parts + part) * PART_ROWS;
    place.at = lwi_row_place(&job, place.system, place.row);
    place.count = place.busy ? int(lwi_max(0, lwi_min(PART_ROWS, job.length - place.row))) : 0;
    return place;
}

template <typename T>
LWI_DEVICE void load_packets(const void *array, const part_place &place, T (&items)[PART_ROWS]) {
    constexpr int WIDTH = LWI_PACKET_BYTES / sizeof(T);
#pragma unroll
    for (int i = 0; i < PART_ROWS; i += WIDTH) {
        if (i < place.count) {
            const auto packet =
                lwi_load_packet<WIDTH>(static_cast<const T *>(array) + place.at + i);
#pragma unroll
            for (int item = 0; item < WIDTH; item++) {
                items[i + item] = packet.items[item];
            }
        }
    }
}

template <typename T>
LWI_DEVICE void load_items(const void *array, const part_place &place, int64_t stride,
                           T (&items)[PART_ROWS]) {
    const T *item = static_cast<const T *>(array) + place.at;
#pragma unroll
    for (int i = 0; i < PART_ROWS; i++, item += stride) {
        items[i] = i < place.count ? *item : items[i];
    }
}

/* Past its end, a system goes on as the identity. */
template <typename T>
LWI_DEVICE part_rows<T> load_part(const tile_arguments &arguments, const part_place &place) {
    const lwi_tridiagonal_job &job = arguments.job;
    part_rows<T> rows = {};
#pragma unroll
    for (T &diagonal : rows.b) {
        diagonal = 1;
    }
    if (arguments.packets) {
        load_packets(job.a, place, rows.a);
        load_packets(job.b, place, rows.b);
        load_packets(job.c, place, rows.c);
        load_packets(job.d, place, rows.d);
    } else {
        load_items(job.a, place, lwi_row_stride(&job), rows.a);
        load_items(job.b, place, lwi_row_stride(&job), rows.b);
        load_items(job.c, place, lwi_row_stride(&job), rows.c);
        load_items(job.d, place, lwi_row_stride(&job), rows.d);
    }
    const int last = place.row + PART_ROWS >= job.length ? place.count - 1 : -1;
    rows.a[0] = place.row == 0 ? 0 : rows.a[0];
#pragma unroll
    for (int i = 0; i < PART_ROWS; i++) {
        rows.c[i] = i == last ? 0 : rows.c[i];
    }
    return rows;
}

/* Single elements of consecutive rows would each be a separate write, so a warp transposes them. */
template <typename T>
LWI_DEVICE void store_transposed(T *x, int64_t at, int count, const T (&items)[PART_ROWS],
                                 T *solved) {
#pragma unroll
    for (int i = 0; i < PART_ROWS; i++) {
        solved[threadIdx.x * (PART_ROWS + 1) + i] = items[i];
    }
    __syncwarp();
    const int row = lwi_lane() % PART_ROWS;
    const int64_t place_and_count = at * (2 * PART_ROWS) + count;
#pragma unroll
    for (int turn = 0; turn < PART_ROWS; turn++) {
        const int owner = (turn * LWI_WARP + lwi_lane()) / PART_ROWS;
        const uint64_t owners = __shfl_sync(LWI_ALL_LANES, place_and_count, owner);
        if (row < int(owners % (2 * PART_ROWS))) {
            x[owners / (2 * PART_ROWS) + row] =
                solved[(lwi_warp() * LWI_WARP + owner) * (PART_ROWS + 1) + row];
        }
    }
}

template <typename T>
LWI_DEVICE void store_part(const tile_arguments &arguments, int64_t at, int count,
                           const T (&items)[PART_ROWS], T *solved) {
    constexpr int WIDTH = LWI_PACKET_BYTES / sizeof(T);
    T *x = static_cast<T *>(arguments.job.x);
    if (arguments.packets) {
#pragma unroll
        for (int i = 0; i < PART_ROWS; i += WIDTH) {
            lwi_packet<T> packet;
            memcpy(&packet, &items[i], sizeof packet);
            if (i < count) {
                lwi_store_packet(x + at + i, packet);
            }
        }
    } else if (arguments.job.interleaved) {
#pragma unroll
        for (int i = 0; i < PART_ROWS; i++) {
            if (i < count) {
                x[at + i * arguments.job.systems] = items[i];
            }
        }
    } else {
        store_transposed(x, at, count, items, solved);
    }
}

/* Replaces row `Row`, which is the segment's first or last. To find the ends, it moves to the
 * shorter system, and its unknown is made equal to the one outside. To fill in, that is known. */
template <int Row, typename T>
LWI_DEVICE void replace_end(const tile_arguments &arguments, const part_place &place,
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
LWI_DEVICE void finish_end(const lwi_tridiagonal_job &ends, const part_place &place, bool is_last,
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
    const part_place place = find_part(arguments);
    const stage doing = arguments.doing;
    const bool is_first = place.among.part == 0;
    const bool is_last = place.among.part == place.among.parts - 1;
    part_rows<T> rows = load_part<T>(arguments, place);
    const bool judged_before = doing == stage::FILL_IN || !arguments.original;
    uint32_t verdict = !judged_before ? judge_rows(rows)
                       : place.busy   ? arguments.verdicts[place.system]
                                      : 0;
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
    store_part(arguments, place.at, verdict == LWI_NEEDS_PIVOTING ? 0 : place.count, rows.d,
               shared.solved);
}

} // namespace

#endif
