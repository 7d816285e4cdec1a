/* Every system is tried without pivoting, and gets a verdict before any of its x is written. A last
 * kernel solves those that failed, a thread each. */
#include "tridiagonal/tile.cuh"

namespace {

#define MAGNITUDE fabs
#define REAL float
#define TYPED(name) name##_f32
#include "tridiagonal/pivoting_typed.h"
#undef REAL
#undef TYPED
#define REAL double
#define TYPED(name) name##_f64
#include "tridiagonal/pivoting_typed.h"
#undef REAL
#undef TYPED

enum {
    FEWEST_THREADS = 128,
    SEGMENT_THREADS = 256,
    BLOCK_REGISTER_BYTES = 2048,    /* threads times element size in the largest block */
    RESIDENT_REGISTER_BYTES = 4096, /* and on a multiprocessor */
    /* Of neighbouring interleaved systems. Two passes over full runs beat one over short ones. */
    FULL_RUN_BYTES = 128,
    SHORTEST_RUN_BYTES = 48,
    PIVOTING_THREADS = 64,
    PIVOTING_RESIDENT = 8,
};

constexpr double WELL_FILLED = 0.75; /* the share of a block's threads that have rows */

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

struct tile_arguments {
    lwi_tridiagonal_job job;
    lwi_tridiagonal_job ends;
    tiling tiles;
    stage doing;
    bool original; /* and not a system of ends, whose dominance rounding may have spoilt */
    bool packets;  /* every part starts and ends on a packet's boundary */
    uint32_t *verdicts;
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
    const int quotient = int(threadIdx.x / inner);
    const int remainder = int(threadIdx.x % inner);
    const unsigned block_inner =
        job.interleaved ? gridDim.x / unsigned(tiles.segments) : unsigned(tiles.segments);
    const unsigned group = job.interleaved ? blockIdx.x % block_inner : blockIdx.x / block_inner;
    part_place place;
    place.segment = job.interleaved ? blockIdx.x / block_inner : blockIdx.x % block_inner;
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
#pragma unroll
        for (int i = 0; i < PART_ROWS; i++) {
            const int64_t at = place.at + i * lwi_row_stride(&job);
            if (i < place.count) {
                rows.a[i] = static_cast<const T *>(job.a)[at];
                rows.b[i] = static_cast<const T *>(job.b)[at];
                rows.c[i] = static_cast<const T *>(job.c)[at];
                rows.d[i] = static_cast<const T *>(job.d)[at];
            }
        }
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
    const equation<T> last = solve_lasts(rows, place.among, shared.boards);
    const equation<T> before = neighbor(shared.boards[0], place.among, -1, equation<T>{-1, 0, 0});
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

struct pivoting_arguments {
    lwi_tridiagonal_job job;
    const uint32_t *verdicts;
    void *upper;
    int64_t workers;
    uint64_t *problem;
};

/* Worker w owns elements w, w + workers and so on of `upper`. */
LWI_DEVICE void solve_failed(const pivoting_arguments &arguments, lwi_no_shared &) {
    const lwi_tridiagonal_job &job = arguments.job;
    const int64_t workers = arguments.workers;
    const int64_t worker = int64_t(blockIdx.x) * PIVOTING_THREADS + threadIdx.x;
    for (int64_t system = worker; worker < workers && system < job.systems; system += workers) {
        bool regular = true;
        if (job.length > 0 && arguments.verdicts[system] == LWI_NEEDS_PIVOTING) {
            regular =
                job.type == LW_F32
                    ? solve_pivoting_f32(&job, system,
                                         static_cast<float *>(arguments.upper) + worker, workers)
                    : solve_pivoting_f64(&job, system,
                                         static_cast<double *>(arguments.upper) + worker, workers);
        }
        if (job.singular != nullptr) {
            job.singular[system] = !regular;
        } else if (!regular) {
            lwi_report(arguments.problem, LWI_SINGULAR, system);
        }
    }
}

tiling cut_segments(int threads, int64_t abreast, int64_t parts) {
    const int64_t segments = lwi_divide_up(parts, threads / abreast);
    return {threads, int(abreast), int(lwi_divide_up(parts, segments)), segments};
}

/* Whole systems in the smallest block that they fill well, or else segments. */
tiling tile_contiguous(int64_t parts, int most_threads) {
    tiling best = cut_segments(FEWEST_THREADS, 1, parts);
    double best_filled = 0;
    for (int threads = FEWEST_THREADS; threads <= most_threads; threads *= 2) {
        const int64_t abreast = threads / parts;
        const double filled = double(abreast * parts) / threads;
        if (filled > best_filled && best_filled < WELL_FILLED) {
            best_filled = filled;
            best = {threads, int(abreast), int(parts), 1};
        }
    }
    return best;
}

/* Whole systems in the smallest block that has full runs or in the largest, or else segments. */
tiling tile_interleaved(int64_t parts, int most_threads, int64_t systems, int64_t size) {
    const int64_t run = lwi_min(systems, FULL_RUN_BYTES / size);
    for (int threads = FEWEST_THREADS; threads <= most_threads; threads *= 2) {
        if (run * parts <= threads) {
            return {threads, int(threads / (run * parts) * run), int(parts), 1};
        }
    }
    if (most_threads / parts * size >= SHORTEST_RUN_BYTES) {
        return {most_threads, int(most_threads / parts), int(parts), 1};
    }
    return cut_segments(SEGMENT_THREADS, run, parts);
}

tiling choose_tiling(const lwi_tridiagonal_job &job) {
    const int64_t size = int64_t(lw_type_size(job.type));
    const int64_t parts = lwi_divide_up(job.length, PART_ROWS);
    const int most_threads = int(BLOCK_REGISTER_BYTES / size);
    return job.interleaved ? tile_interleaved(parts, most_threads, job.systems, size)
                           : tile_contiguous(parts, most_threads);
}

template <typename T, int Threads = FEWEST_THREADS>
lw_status launch_tiles(lw_context *context, const tile_arguments &arguments) {
    const tiling &tiles = arguments.tiles;
    if constexpr (Threads * sizeof(T) < BLOCK_REGISTER_BYTES) {
        if (tiles.threads > Threads) {
            return launch_tiles<T, 2 * Threads>(context, arguments);
        }
    }
    const int64_t blocks = lwi_divide_up(arguments.job.systems, tiles.abreast) * tiles.segments;
    constexpr int resident = RESIDENT_REGISTER_BYTES / (Threads * sizeof(T));
    return lwi_launch<solve_tile<T, Threads>, Threads, resident>(context, blocks, arguments);
}

lw_status run_stage(lw_context *context, tile_arguments arguments, stage doing) {
    arguments.doing = doing;
    return arguments.job.type == LW_F32 ? launch_tiles<float>(context, arguments)
                                        : launch_tiles<double>(context, arguments);
}

bool has_whole_packets(const lwi_tridiagonal_job &job) {
    const auto address = [](const void *array) { return reinterpret_cast<uintptr_t>(array); };
    const uintptr_t bits = address(job.a) | address(job.b) | address(job.c) | address(job.d) |
                           address(job.x) | job.length * lw_type_size(job.type);
    return !job.interleaved && bits % LWI_PACKET_BYTES == 0;
}

/* Leaves a verdict for each system, and solves those that need no pivoting. */
lw_status solve_dominant(lw_context *context, const lwi_tridiagonal_job &job, bool original,
                         uint32_t *verdicts) {
    tile_arguments arguments = {
        job, job, choose_tiling(job), stage::WHOLE, original, has_whole_packets(job), verdicts};
    const int64_t segments = arguments.tiles.segments;
    if (segments == 1) {
        return run_stage(context, arguments, stage::WHOLE);
    }
    void *memory = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, 8 * segments * job.systems * lw_type_size(job.type), &memory));
    arguments.ends = lwi_system_of_ends(&job, segments, memory);
    if (original) {
        LWI_TRY_CUDA(
            cudaMemsetAsync(verdicts, 0, job.systems * sizeof *verdicts, context->gpu->stream));
    }
    LWI_TRY(run_stage(context, arguments, stage::FIND_ENDS));
    LWI_TRY(solve_dominant(context, arguments.ends, false, verdicts));
    return run_stage(context, arguments, stage::FILL_IN);
}

} // namespace

lw_status lwi_tridiagonal_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_tridiagonal_job *>(untyped);
    const int64_t blocks = lwi_resident_blocks(
        context, lwi_divide_up(job.systems, PIVOTING_THREADS), PIVOTING_RESIDENT);
    const int64_t workers = lwi_min(job.systems, blocks * PIVOTING_THREADS);
    void *upper = nullptr;
    void *verdicts = nullptr;
    if (job.length > 0 && job.systems > 0) {
        LWI_TRY(
            lwi_gpu_scratch(context, 2 * workers * job.length * lw_type_size(job.type), &upper));
        LWI_TRY(lwi_gpu_scratch(context, job.systems * sizeof(uint32_t), &verdicts));
        LWI_TRY(solve_dominant(context, job, true, static_cast<uint32_t *>(verdicts)));
    }
    return lwi_launch<solve_failed, PIVOTING_THREADS>(
        context, blocks,
        {job, static_cast<uint32_t *>(verdicts), upper, workers, context->gpu->problem});
}
