/* A few long systems that failed without pivoting, by rotations on the whole GPU.
 *
 * Blocks bring each tile down to a span. The last to finish a system joins those and finds the
 * unknowns at the tiles' ends, and the tiles are then solved from their ends. A system that may be
 * singular goes to one thread instead, so that pivoting decides, as it does on a CPU. */
#ifndef LWI_TRIDIAGONAL_LONG_SYSTEM_CUH
#define LWI_TRIDIAGONAL_LONG_SYSTEM_CUH

#include "cuda/packet.cuh"
#include "cuda/ptx.cuh"
#include "tridiagonal/pivoting.cuh"
#include "tridiagonal/rotations.cuh"

namespace {

enum {
    LONG_THREADS = 128,
    LONG_RESIDENT = 4,
    THREAD_SPANS = 8, /* of two rows each, in a tile */
    LONG_TILE = LONG_THREADS * THREAD_SPANS * 2,
    /* Otherwise a thread for each system is as fast. */
    SHORTEST_LONG_SYSTEM = 1024,
    MOST_LONG_SYSTEMS = 4096
};

/* Later bits of a verdict, for which a system's tiles wait. */
enum { ENDS_FOUND = 4, DOUBTFUL = 8 };

struct span_ends {
    unknown_pair first;
    unknown_pair last;
};

struct long_tile {
    row_span span;
    kept_equations kept;
    span_ends ends;
};

struct long_arguments {
    pivoting_arguments pivoting; /* with a worker for each system */
    uint32_t system_tiles;
    long_tile *tiles;
    uint32_t *counters; /* of tickets, and then of each system's finished spans */
};

struct long_shared {
    row_span spans[LONG_THREADS];
    kept_equations kept[LONG_THREADS];    /* for the cut before each thread's span */
    unknown_pair pairs[LONG_THREADS + 1]; /* at those cuts */
    uint32_t ticket;
};

/* Leaves the join of the threads' spans as the first. */
LWI_DEVICE void join_threads(const row_span &own, long_shared &shared) {
    shared.spans[threadIdx.x] = own;
#pragma unroll 1
    for (unsigned width = 1; width < LONG_THREADS; width *= 2) {
        __syncthreads();
        const unsigned first = 2 * width * threadIdx.x;
        if (first < LONG_THREADS) {
            shared.spans[first] = join_spans(shared.spans[first], shared.spans[first + width],
                                             shared.kept[first + width]);
        }
    }
}

/* Goes from the block's ends, which the first thread gives, to those of each thread. */
LWI_DEVICE span_ends part_threads(const span_ends &ends, long_shared &shared) {
    if (threadIdx.x == 0) {
        shared.pairs[0] = ends.first;
        shared.pairs[LONG_THREADS] = ends.last;
    }
#pragma unroll 1
    for (unsigned width = LONG_THREADS / 2; width > 0; width /= 2) {
        const unsigned first = 2 * width * threadIdx.x;
        if (first < LONG_THREADS) {
            shared.pairs[first + width] = find_middle(
                shared.kept[first + width], shared.pairs[first], shared.pairs[first + 2 * width]);
        }
        __syncthreads();
    }
    return {shared.pairs[threadIdx.x], shared.pairs[threadIdx.x + 1]};
}

LWI_DEVICE row_span read_span(const lwi_tridiagonal_job &job, int64_t system, int64_t row) {
    const auto span_by = [&](auto read) {
        const auto first = read(&job, system, row);
        const auto second = read(&job, system, row + 1);
        return lwi_packet<plain_row, 2>{
            {{first.a, first.b, first.c, first.d}, {second.a, second.b, second.c, second.d}}};
    };
    const auto rows = job.type == LW_F32 ? span_by(read_row_f32) : span_by(read_row_f64);
    return span_of(rows.items[0], rows.items[1]);
}

LWI_DEVICE void write_unknown(const lwi_tridiagonal_job &job, int64_t system, int64_t row,
                              double unknown) {
    if (row < job.length && job.type == LW_F32) {
        static_cast<float *>(job.x)[lwi_row_place(&job, system, row)] = float(unknown);
    } else if (row < job.length) {
        static_cast<double *>(job.x)[lwi_row_place(&job, system, row)] = unknown;
    }
}

LWI_DEVICE int64_t first_row_in(uint32_t tile) {
    return int64_t(tile) * LONG_TILE + threadIdx.x * THREAD_SPANS * 2;
}

/* Only a judging pass finds the determinant. */
template <bool Judging>
LWI_DEVICE void join_tile(const lwi_tridiagonal_job &job, int64_t system, uint32_t tile,
                          kept_equations (&kept)[THREAD_SPANS], long_shared &shared) {
    row_span own = read_span(job, system, first_row_in(tile));
#pragma unroll 1
    for (int i = 1; i < THREAD_SPANS; i++) {
        own = join_spans(own, read_span(job, system, first_row_in(tile) + 2 * i), kept[i]);
    }
    own.determinant = Judging ? own.determinant : residues{};
    join_threads(own, shared);
}

LWI_DEVICE void solve_from_ends(const lwi_tridiagonal_job &job, int64_t system, uint32_t tile,
                                const span_ends &tile_ends, long_shared &shared) {
    kept_equations kept[THREAD_SPANS];
    join_tile<false>(job, system, tile, kept, shared);
    span_ends ends = part_threads(tile_ends, shared);
#pragma unroll 1
    for (int i = THREAD_SPANS - 1; i >= 0; i--) {
        const unknown_pair cut = i > 0 ? find_middle(kept[i], ends.first, ends.last) : ends.first;
        write_unknown(job, system, first_row_in(tile) + 2 * i, cut.later);
        write_unknown(job, system, first_row_in(tile) + 2 * i + 1, ends.last.earlier);
        ends.last = cut;
    }
}

/* Each thread takes a run of the system's tiles, or else rows of the identity. */
LWI_DEVICE void find_tile_ends(const long_arguments &arguments, uint32_t system,
                               long_shared &shared) {
    const pivoting_arguments &pivoting = arguments.pivoting;
    const int run = int((arguments.system_tiles - 1) / LONG_THREADS + 1);
    const int skipped = min(int(threadIdx.x) * run, int(arguments.system_tiles));
    const int count = min(run, int(arguments.system_tiles) - skipped);
    long_tile *tiles = arguments.tiles + size_t(system) * arguments.system_tiles + skipped;
    row_span own = count > 0 ? tiles[0].span : span_of({0, 1, 0, 0}, {0, 1, 0, 0});
#pragma unroll 1
    for (int i = 1; i < count; i++) {
        own = join_spans(own, tiles[i].span, tiles[i].kept);
    }
    join_threads(own, shared);
    span_ends ends = {};
    const bool solved = threadIdx.x == 0 && solve_whole(shared.spans[0], ends.first, ends.last);
    ends = part_threads(ends, shared);
#pragma unroll 1
    for (int i = count - 1; i >= 0; i--) {
        const unknown_pair cut =
            i > 0 ? find_middle(tiles[i].kept, ends.first, ends.last) : ends.first;
        tiles[i].ends = {cut, ends.last};
        ends.last = cut;
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        atomicOr(&pivoting.verdicts[system], solved ? ENDS_FOUND : DOUBTFUL);
    }
}

LWI_DEVICE bool has_failed(const pivoting_arguments &pivoting, uint32_t system) {
    return lwi_load_relaxed(&pivoting.verdicts[system]) >= LWI_NEEDS_PIVOTING;
}

LWI_DEVICE bool any_has_failed(const pivoting_arguments &pivoting) {
    bool any = false;
#pragma unroll 8
    for (uint32_t system = threadIdx.x; system < pivoting.job.systems; system += LONG_THREADS) {
        any |= has_failed(pivoting, system);
    }
    return __syncthreads_or(any) != 0;
}

/* Waits until a failed system's ends have been looked for. Returns whether they were found. */
LWI_DEVICE bool await_ends(const pivoting_arguments &pivoting, uint32_t system) {
    uint32_t verdict = 0;
    while ((verdict = lwi_load_relaxed(&pivoting.verdicts[system])) < ENDS_FOUND) {
        lwi_spin();
    }
    __threadfence();
    return (verdict & ENDS_FOUND) != 0;
}

/* Every tile has two tickets. They are drawn in order, so a block waits only for running blocks.
 * Each block draws one too many, and the last of those leaves the counter at 0. */
LWI_DEVICE void solve_by_rotations(const long_arguments &arguments, long_shared &shared) {
    const pivoting_arguments &pivoting = arguments.pivoting;
    const uint32_t tiles = arguments.system_tiles * uint32_t(pivoting.job.systems);
    for (;;) {
        if (threadIdx.x == 0) {
            shared.ticket = atomicInc(arguments.counters, 2 * tiles + gridDim.x - 1);
        }
        __syncthreads();
        const uint32_t ticket = shared.ticket;
        if (ticket >= 2 * tiles) {
            return;
        }
        long_tile &own = arguments.tiles[ticket % tiles];
        const uint32_t system = ticket % tiles / arguments.system_tiles;
        const uint32_t tile = ticket % arguments.system_tiles;
        const bool failed = has_failed(pivoting, system);
        if (failed && ticket < tiles) {
            kept_equations unused[THREAD_SPANS];
            join_tile<true>(pivoting.job, system, tile, unused, shared);
            bool is_last = false;
            if (threadIdx.x == 0) {
                own.span = shared.spans[0];
                is_last = lwi_arrive(&arguments.counters[1 + system], arguments.system_tiles);
            }
            if (__syncthreads_or(is_last) != 0) {
                find_tile_ends(arguments, system, shared);
            }
        } else if (failed && __syncthreads_or(threadIdx.x == 0 && await_ends(pivoting, system))) {
            solve_from_ends(pivoting.job, system, tile, own.ends, shared);
        }
        __syncthreads();
    }
}

LWI_DEVICE void solve_long_failed(const long_arguments &arguments, long_shared &shared) {
    const pivoting_arguments &pivoting = arguments.pivoting;
    const bool any = any_has_failed(pivoting);
    if (any) {
        solve_by_rotations(arguments, shared);
    }
    for (uint32_t system = blockIdx.x * LONG_THREADS + threadIdx.x; system < pivoting.job.systems;
         system += gridDim.x * LONG_THREADS) {
        const bool solved = !any || !has_failed(pivoting, system) || await_ends(pivoting, system);
        report_system(pivoting, system, solved || pivot_system(pivoting, system, system));
    }
}

} // namespace

#endif
