/* A few long systems that failed without pivoting, by rotations on the whole GPU.
 *
 * A thread brings a leaf of rows down to a span, and the spans are joined in a binary tree: first
 * within a tile, and then by the last block to finish each group of tiles. A second pass follows
 * the tree from its root to each leaf's ends, and solves the leaf from those. A system that may be
 * singular goes to one thread instead, so that pivoting decides, as it does on a CPU. */
#ifndef LWI_TRIDIAGONAL_LONG_SYSTEM_CUH
#define LWI_TRIDIAGONAL_LONG_SYSTEM_CUH

#include "cuda/ptx.cuh"
#include "tridiagonal/part.cuh"
#include "tridiagonal/pivoting.cuh"
#include "tridiagonal/rotations.cuh"

namespace {

enum {
    TILE_LEVELS = 7,
    LONG_THREADS = 1 << TILE_LEVELS,
    LEAF_PARTS = 2,
    LEAF_ROWS = LEAF_PARTS * PART_ROWS,
    MOST_LEVELS = 32,
    /* Otherwise a thread for each system is as fast. */
    SHORTEST_LONG_SYSTEM = 1024,
    MOST_LONG_SYSTEMS = 4096
};

template <typename T>
constexpr int LONG_RESIDENT = sizeof(T) == sizeof(float) ? 4 : 3;

/* Later bits of a verdict, for which a system's tiles wait. */
enum { ENDS_FOUND = 4, DOUBTFUL = 8 };

struct span_ends {
    unknown_pair first;
    unknown_pair last;
};

/* That of a group's first tile serves the group, and in the end the system. */
union long_tile {
    row_span span;
    span_ends ends;
};

struct long_arguments {
    pivoting_arguments pivoting;
    bool packets;
    uint32_t leaves; /* of one system */
    uint32_t system_tiles;
    long_tile *tiles;
    uint32_t *counters; /* of tickets, and then of arrivals at each tile's first cut */
};

struct long_shared {
    union {
        row_span spans[LONG_THREADS];
        kept_equations kept[LONG_THREADS + MOST_LEVELS]; /* the tile's, and one for each level */
        double solved[LONG_THREADS * (PART_ROWS + 1)];
    };
    uint32_t ticket;
};

/* A system's scratch has the kept equations of the cut before each leaf, or serves pivoting. */
template <typename T>
constexpr int64_t LEAF_SCRATCH = 2 * sizeof(T[LEAF_ROWS]);
static_assert(sizeof(kept_equations) <= LEAF_SCRATCH<float>);

template <typename T>
LWI_DEVICE void *scratch_of(const long_arguments &arguments, uint32_t system) {
    return static_cast<char *>(arguments.pivoting.upper) +
           LEAF_SCRATCH<T> * arguments.leaves * system;
}

template <typename T>
LWI_DEVICE part_rows<T> load_leaf_part(const long_arguments &arguments, uint32_t system,
                                       uint32_t leaf, int part) {
    const lwi_tridiagonal_job &job = arguments.pivoting.job;
    return load_part<T>(job, arguments.packets,
                        place_part(job, system, int64_t(leaf) * LEAF_ROWS + part * PART_ROWS));
}

template <typename T>
LWI_DEVICE plain_row row_of(const part_rows<T> &rows, int row) {
    return {rows.a[row], rows.b[row], rows.c[row], rows.d[row]};
}

/* A span of no rows says that its last pair equals its first. */
template <typename T>
LWI_DEVICE row_span span_of_leaf(const long_arguments &arguments, uint32_t system, uint32_t leaf) {
    growing_span<3> span = {{1, 0}, 1, {{0, -1, 0}, {0, 0, -1}}, false};
    residues determinant = {{{1, 0}, {0, 1}}};
#pragma unroll 1
    for (int part = 0; part < LEAF_PARTS; part++) {
        const part_rows<T> rows = load_leaf_part<T>(arguments, system, leaf, part);
#pragma unroll
        for (int i = 0; i < PART_ROWS; i++) {
            const plain_row row = row_of(rows, i);
            span.stuck |= leading_word(row) == leading_word(INFINITY);
            add_row(span, equilibrate(row));
            determinant = join_residues(determinant, residues_of_row(row.a, row.b, row.c));
        }
    }
    const auto &[upper, lower] = span.sides;
    return {{{upper[1], upper[2], span.earlier[0], 0, upper[0]},
             {lower[1], lower[2], span.earlier[1], span.later, lower[0]}},
            span.stuck ? residues{} : determinant};
}

/* Gives the first thread the join of `count` threads' spans, of `width` leaves each. */
LWI_DEVICE void join_threads(row_span &own, uint32_t count, uint32_t width, kept_equations *kept,
                             long_shared &shared) {
    const uint32_t left = 2 * threadIdx.x;
#pragma unroll 1
    for (; count > 1; count = (count + 1) / 2, width *= 2) {
        if (threadIdx.x < count) {
            shared.spans[threadIdx.x] = own;
        }
        __syncthreads();
        if (left + 1 < count) {
            kept_equations middle = {};
            own = join_spans(shared.spans[left], shared.spans[left + 1], middle);
            kept[(left + 1) * width] = middle;
        } else if (left < count) {
            own = shared.spans[left];
        }
        __syncthreads();
    }
}

/* The first pass. A group of 2^bits leaves has a thread for each span of the level below. */
template <typename T>
LWI_DEVICE void join_tile(const long_arguments &arguments, uint32_t system, uint32_t tile,
                          long_shared &shared) {
    auto *kept = static_cast<kept_equations *>(scratch_of<T>(arguments, system));
    long_tile *tiles = arguments.tiles + system * arguments.system_tiles;
    uint32_t *arrivals = arguments.counters + 1 + system * arguments.system_tiles;
    row_span own = span_of_leaf<T>(arguments, system, tile * LONG_THREADS + threadIdx.x);
    uint32_t count = min(uint32_t(LONG_THREADS), arguments.leaves - tile * LONG_THREADS);
#pragma unroll 1
    for (uint32_t width = 1;; width *= LONG_THREADS) {
        /* The spans have `width` leaves, so their join has as many tiles. */
        join_threads(own, count, width, kept + tile * LONG_THREADS, shared);
        if (width >= arguments.system_tiles) {
            break;
        }
        const uint32_t group = tile & -(width * LONG_THREADS);
        count = min(uint32_t(LONG_THREADS), (arguments.system_tiles - group - 1) / width + 1);
        if (threadIdx.x == 0) {
            tiles[tile].span = own;
        }
        if (__syncthreads_or(threadIdx.x == 0 &&
                             (count == 1 || lwi_arrive(&arrivals[group + width], count))) == 0) {
            return;
        }
        tile = group;
        own = tiles[tile + min(threadIdx.x, count - 1) * width].span;
    }
    if (threadIdx.x == 0) {
        span_ends ends = {};
        const bool solved = solve_whole(own, ends.first, ends.last);
        tiles[0].ends = ends;
        __threadfence();
        atomicOr(&arguments.pivoting.verdicts[system], solved ? ENDS_FOUND : DOUBTFUL);
    }
}

/* The cut that halves a leaf's ancestor of 2^(level + 1) leaves. */
LWI_DEVICE uint32_t cut_above(uint32_t leaf, int level) {
    return (leaf >> level | 1) << level;
}

template <typename T>
LWI_DEVICE span_ends find_leaf_ends(const long_arguments &arguments, uint32_t system, uint32_t leaf,
                                    long_shared &shared) {
    const auto *kept = static_cast<const kept_equations *>(scratch_of<T>(arguments, system));
    span_ends ends = arguments.tiles[system * arguments.system_tiles].ends;
    if (threadIdx.x != 0 && leaf < arguments.leaves) {
        shared.kept[threadIdx.x] = kept[leaf];
    }
    if (threadIdx.x >= TILE_LEVELS && threadIdx.x < MOST_LEVELS &&
        cut_above(leaf, int(threadIdx.x)) < arguments.leaves) {
        shared.kept[LONG_THREADS + threadIdx.x] = kept[cut_above(leaf, int(threadIdx.x))];
    }
    __syncthreads();
#pragma unroll 2
    for (int level = 31 - __clz(arguments.leaves - 1); level >= 0; level--) {
        const uint32_t cut = cut_above(leaf, level);
        if (cut < arguments.leaves) {
            const uint32_t slot = level < TILE_LEVELS ? cut % LONG_THREADS : LONG_THREADS + level;
            const unknown_pair middle = find_middle(shared.kept[slot], ends.first, ends.last);
            ends = leaf < cut ? span_ends{ends.first, middle} : span_ends{middle, ends.last};
        }
    }
    __syncthreads();
    return ends;
}

/* The second pass. */
template <typename T>
LWI_DEVICE void solve_leaf(const long_arguments &arguments, uint32_t system, uint32_t leaf,
                           long_shared &shared) {
    const lwi_tridiagonal_job &job = arguments.pivoting.job;
    part_rows<T> rows = load_leaf_part<T>(arguments, system, leaf, 0);
    const auto [first, last] = find_leaf_ends<T>(arguments, system, leaf, shared);
    growing_span<1> span = {{1, 0}, 1, {{first.earlier}, {first.later}}, false};
    substitution before[LEAF_ROWS]; /* for the unknown before each row */
#pragma unroll
    for (int row = 0; row < LEAF_ROWS; row++) {
        if (row != 0 && row % PART_ROWS == 0) {
            rows = load_leaf_part<T>(arguments, system, leaf, row / PART_ROWS);
        }
        before[row] = add_row(span, equilibrate(row_of(rows, row % PART_ROWS)));
    }
    unknown_pair known = last;
#pragma unroll
    for (int row = LEAF_ROWS - 1; row >= 0; row--) {
        const auto [side, next, after] = before[row];
        rows.d[row % PART_ROWS] = T(known.earlier);
        known = {fma(-next, known.earlier, fma(-after, known.later, side)), known.earlier};
        if (row % PART_ROWS == 0) {
            const part_place place = place_part(job, system, int64_t(leaf) * LEAF_ROWS + row);
            __syncwarp();
            store_part(job, arguments.packets, place.at, place.count, rows.d,
                       reinterpret_cast<T *>(shared.solved));
        }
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

/* Returns a system's verdict, once its ends have been looked for if it failed. */
LWI_DEVICE uint32_t await_ends(const pivoting_arguments &pivoting, uint32_t system) {
    uint32_t verdict = 0;
    while ((verdict = lwi_load_relaxed(&pivoting.verdicts[system])) == LWI_NEEDS_PIVOTING) {
        lwi_spin();
    }
    __threadfence();
    return verdict;
}

/* Every tile has two tickets. They are drawn in order, so a block waits only for running blocks.
 * Each block draws one too many, and the last of those leaves the counter at 0. */
template <typename T>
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
        const uint32_t system = ticket % tiles / arguments.system_tiles;
        const uint32_t tile = ticket % arguments.system_tiles;
        if (ticket < tiles) {
            if (has_failed(pivoting, system)) {
                join_tile<T>(arguments, system, tile, shared);
            }
        } else if (__syncthreads_or(threadIdx.x == 0 &&
                                    (await_ends(pivoting, system) & ENDS_FOUND) != 0) != 0) {
            solve_leaf<T>(arguments, system, tile * LONG_THREADS + threadIdx.x, shared);
        }
        __syncthreads();
    }
}

template <typename T>
LWI_DEVICE void solve_long_failed(const long_arguments &arguments, long_shared &shared) {
    const pivoting_arguments &pivoting = arguments.pivoting;
    const bool any = any_has_failed(pivoting);
    if (any) {
        solve_by_rotations<T>(arguments, shared);
    }
    for (uint32_t system = blockIdx.x * LONG_THREADS + threadIdx.x; system < pivoting.job.systems;
         system += gridDim.x * LONG_THREADS) {
        const bool doubtful = any && (await_ends(pivoting, system) & DOUBTFUL) != 0;
        conclude_system(pivoting.job, system, doubtful,
                        static_cast<T *>(scratch_of<T>(arguments, system)), 1, pivoting.problem);
    }
}

} // namespace

#endif
