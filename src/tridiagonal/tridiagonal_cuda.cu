/* Every system is tried without pivoting, and gets a verdict before any of its x is written. A last
 * kernel solves those that failed, unless the batch is small enough for the first to do so. */
#include "tridiagonal/dominant.cuh"
#include "tridiagonal/long_system.cuh"

namespace {

enum {
    FEWEST_THREADS = 128,
    SEGMENT_THREADS = 256,
    ODD_THREADS = 320,              /* fits floats just too many for SEGMENT_THREADS, three times */
    RESIDENT_REGISTER_BYTES = 4096, /* threads times element size on a multiprocessor */
    /* Of neighbouring interleaved systems. Two passes over full runs beat one over short ones. */
    FULL_RUN_BYTES = 128,
    SHORTEST_RUN_BYTES = 64,
    SECTOR_BYTES = 32
};

/* Shares of a block's threads that have rows. Below the second, two passes are faster. */
constexpr double WELL_FILLED = 0.75;
constexpr double LEAST_FILLED = 0.55;

/* The sizes of block, which end at one that fills a multiprocessor. */
constexpr int next_block(int threads, int64_t size) {
    if (threads == ODD_THREADS) {
        return 2 * SEGMENT_THREADS;
    }
    return threads == SEGMENT_THREADS && size == sizeof(float) ? ODD_THREADS : 2 * threads;
}

tiling cut_segments(int threads, int64_t abreast, int64_t parts) {
    const int64_t segments = lwi_divide_up(parts, threads / abreast);
    return {threads, int(abreast), int(lwi_divide_up(parts, segments)), segments};
}

/* Whole systems in the smallest block that they fill well, or else segments. */
tiling tile_contiguous(int64_t parts, int most_threads, int64_t size) {
    tiling best = cut_segments(FEWEST_THREADS, 1, parts);
    double best_filled = LEAST_FILLED;
    for (int threads = FEWEST_THREADS; threads <= most_threads;
         threads = next_block(threads, size)) {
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
    for (int threads = FEWEST_THREADS; threads <= most_threads;
         threads = next_block(threads, size)) {
        if (run * parts <= threads) {
            return {threads, int(threads / (run * parts) * run), int(parts), 1};
        }
    }
    const int64_t run_bytes = most_threads / parts * size / SECTOR_BYTES * SECTOR_BYTES;
    if (run_bytes >= SHORTEST_RUN_BYTES) {
        return {most_threads, int(run_bytes / size), int(parts), 1};
    }
    return cut_segments(SEGMENT_THREADS, run, parts);
}

tiling choose_tiling(const lwi_tridiagonal_job &job) {
    const int64_t size = int64_t(lw_type_size(job.type));
    const int64_t parts = lwi_divide_up(job.length, PART_ROWS);
    const int most_threads = int(RESIDENT_REGISTER_BYTES / size);
    return job.interleaved ? tile_interleaved(parts, most_threads, job.systems, size)
                           : tile_contiguous(parts, most_threads, size);
}

template <typename T>
constexpr int resident_tiles(int threads) {
    return int(RESIDENT_REGISTER_BYTES / (threads * sizeof(T)));
}

int64_t blocks_of(const tile_arguments &arguments) {
    return lwi_divide_up(arguments.job.systems, arguments.tiles.abreast) * arguments.tiles.segments;
}

template <typename T, int Threads = FEWEST_THREADS>
lw_status run_stage(lw_context *context, tile_arguments &arguments, stage doing) {
    if constexpr (Threads * sizeof(T) < RESIDENT_REGISTER_BYTES) {
        if (arguments.tiles.threads > Threads) {
            return run_stage<T, next_block(Threads, sizeof(T))>(context, arguments, doing);
        }
    }
    arguments.doing = doing;
    return lwi_launch<solve_tile<T, Threads>, Threads, resident_tiles<T>(Threads)>(
        context, blocks_of(arguments), arguments);
}

tile_arguments plan_tiles(const lwi_tridiagonal_job &job, bool original) {
    tile_arguments arguments = {};
    arguments.job = job;
    const tiling &tiles = arguments.tiles = choose_tiling(job);
    arguments.original = original;
    arguments.packets = has_whole_packets(job);
    arguments.inner_inverse =
        uint32_t(lwi_divide_up(1 << INVERSE_BITS, job.interleaved ? tiles.abreast : tiles.parts));
    return arguments;
}

/* Leaves a verdict for each system, and solves those that need no pivoting. */
template <typename T>
lw_status solve_dominant(lw_context *context, tile_arguments arguments, uint32_t *verdicts) {
    const lwi_tridiagonal_job &job = arguments.job;
    const int64_t segments = arguments.tiles.segments;
    arguments.verdicts = verdicts;
    if (segments == 1) {
        return run_stage<T>(context, arguments, stage::WHOLE);
    }
    void *memory = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, 8 * segments * job.systems * sizeof(T), &memory));
    arguments.ends = lwi_system_of_ends(&job, segments, memory);
    if (arguments.original) {
        LWI_TRY_CUDA(
            cudaMemsetAsync(verdicts, 0, job.systems * sizeof *verdicts, context->gpu->stream));
    }
    LWI_TRY(run_stage<T>(context, arguments, stage::FIND_ENDS));
    LWI_TRY(solve_dominant<T>(context, plan_tiles(arguments.ends, false), verdicts));
    return run_stage<T>(context, arguments, stage::FILL_IN);
}

template <typename T>
lw_status launch_long_failed(lw_context *context, const pivoting_arguments &pivoting) {
    const lwi_tridiagonal_job &job = pivoting.job;
    const int64_t leaves = lwi_divide_up(job.length, LEAF_ROWS);
    const int64_t system_tiles = lwi_divide_up(leaves, LONG_THREADS);
    const int64_t tiles = system_tiles * job.systems;
    void *memory = nullptr;
    void *counters = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, tiles * sizeof(long_tile), &memory));
    LWI_TRY(lwi_gpu_persistent(context, LWI_COUNTERS, (1 + tiles) * sizeof(uint32_t), &counters));
    return lwi_launch<solve_long_failed<T>, LONG_THREADS, LONG_RESIDENT<T>>(
        context, lwi_resident_blocks(context, tiles, LONG_RESIDENT<T>),
        {pivoting, has_whole_packets(job), uint32_t(leaves), uint32_t(system_tiles),
         static_cast<long_tile *>(memory), static_cast<uint32_t *>(counters)});
}

/* If all the blocks run at once, so can the threads among them that pivot. */
template <typename T>
bool pivots_in_tiles(const lw_context *context, const tile_arguments &arguments) {
    const int resident = resident_tiles<T>(arguments.tiles.threads);
    return arguments.tiles.segments == 1 &&
           blocks_of(arguments) <= lwi_resident_blocks(context, INT64_MAX, resident);
}

template <typename T>
lw_status solve(lw_context *context, const lwi_tridiagonal_job &job) {
    tile_arguments tiled = plan_tiles(job, true);
    const bool few_and_long =
        job.length >= SHORTEST_LONG_SYSTEM && job.systems <= MOST_LONG_SYSTEMS;
    const bool one_launch = !few_and_long && pivots_in_tiles<T>(context, tiled);
    const int64_t blocks = lwi_resident_blocks(
        context, lwi_divide_up(job.systems, PIVOTING_THREADS), PIVOTING_RESIDENT);
    const int64_t workers =
        few_and_long || one_launch ? job.systems : lwi_min(job.systems, blocks * PIVOTING_THREADS);
    const int64_t rows = few_and_long ? lwi_round_up(job.length, LEAF_ROWS) : job.length;
    void *upper = nullptr;
    void *verdicts = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, 2 * workers * rows * sizeof(T), &upper));
    LWI_TRY(lwi_gpu_scratch(context, job.systems * sizeof(uint32_t), &verdicts));
    const pivoting_arguments pivoting = {job, static_cast<uint32_t *>(verdicts), upper,
                                         context->gpu->problem};
    if (one_launch) {
        tiled.upper = upper;
        tiled.problem = pivoting.problem;
        LWI_TRY(lwi_promise_verdict(context, &tiled.promised));
        return solve_dominant<T>(context, tiled, pivoting.verdicts);
    }
    LWI_TRY(solve_dominant<T>(context, tiled, pivoting.verdicts));
    return few_and_long ? launch_long_failed<T>(context, pivoting)
                        : lwi_launch<solve_failed<T>, PIVOTING_THREADS>(context, blocks, pivoting);
}

} // namespace

lw_status lwi_tridiagonal_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_tridiagonal_job *>(untyped);
    if (job.systems == 0 || (job.length == 0 && job.singular == nullptr)) {
        return LW_OK;
    }
    if (job.length == 0) {
        return lwi_cuda_status(cudaMemsetAsync(job.singular, 0, job.systems, context->gpu->stream));
    }
    return job.type == LW_F32 ? solve<float>(context, job) : solve<double>(context, job);
}
