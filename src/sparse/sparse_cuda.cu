/* One kernel cuts the merge path into tiles, the next sums the rows in each tile, and the last adds
 * to each row what it had in earlier tiles. Every sum has a fixed order. */
#include "cuda/warp_scan.cuh"
#include "sparse/sparse.h"

namespace {

enum {
    THREADS = 128,
    WARPS = THREADS / LWI_WARP,
    TEAM = LWI_WARP / 2,
    FEW_TILES = 8, /* for each multiprocessor */
    HELPER_THREADS = 64,
    FEW_CARRIES = 4,
};

/* A thread's items are odd, so that its run of them has no bank conflicts. */
template <typename T>
constexpr int ITEMS = sizeof(T) == 4 ? 15 : 9;
template <typename T>
constexpr int TILE = THREADS *ITEMS<T>;
template <typename Index>
constexpr int RESIDENT = sizeof(Index) == 4 ? 10 : 8;

struct spmv_arguments {
    lwi_spmv_job job;
    int64_t tiles;
    int tile_steps;
    bool searching;       /* a few tiles find their own rows, which saves a launch */
    int64_t *rows_before; /* for each tile, and the end */
    void *carries;        /* each tile's sum after its last row's end */
    uint64_t *problem;
};

LWI_DEVICE int64_t steps_before(const spmv_arguments &arguments, int64_t tile) {
    return lwi_min(tile * arguments.tile_steps,
                   arguments.job.matrix.rows + arguments.job.matrix.entries);
}

LWI_DEVICE void cut_path(const spmv_arguments &arguments, lwi_no_shared &) {
    const int64_t tile = int64_t(blockIdx.x) * HELPER_THREADS + threadIdx.x;
    if (tile <= arguments.tiles) {
        arguments.rows_before[tile] = lwi_rows_ended(&arguments.job, steps_before(arguments, tile));
    }
}

template <typename T>
struct tile_shared {
    int64_t bounds[2];
    T sums[TILE<T>];
    T warp_sums[WARPS];
    uint32_t starts[THREADS]; /* a bit for each of a thread's items: whether a row starts there */
    uint16_t places[TILE<T> + 2]; /* the offsets within the tile, between 0 and its entries */
    bool warp_starts[WARPS];
};

struct tile_span {
    int64_t first_row;
    int64_t begin;
    int rows; /* that end in it */
    int entries;
    bool sound; /* if not, it is empty */
};

/* lwi_rows_ended by half a warp, for both halves at once. */
LWI_DEVICE int64_t rows_ended_by_team(const lwi_spmv_job &job, int64_t steps) {
    enum { PROBES = 4, WAYS = TEAM * PROBES };
    const int member = lwi_lane() % TEAM;
    int64_t low = lwi_max(0, steps - job.matrix.entries);
    int64_t high = lwi_min(steps, job.matrix.rows);
    while (__any_sync(LWI_ALL_LANES, low < high)) {
        const int64_t gap = (high - low) / WAYS + 1;
        unsigned ended = 0;
#pragma unroll
        for (int probe = 0; probe < PROBES; probe++) {
            const int64_t rows = low + (probe * TEAM + member + 1) * gap;
            const uint64_t offset = lwi_row_offset(&job, lwi_min(rows, high));
            ended += (rows <= high) & (offset <= uint64_t(steps - rows));
        }
        const int shift = lwi_lane() / TEAM * 8;
        low += (__reduce_add_sync(LWI_ALL_LANES, ended << shift) >> shift & 0xff) * gap;
        high = lwi_min(high, low + gap - 1);
    }
    return low;
}

/* Includes a barrier. */
LWI_DEVICE tile_span find_tile(const spmv_arguments &arguments, int64_t (&bounds)[2]) {
    const int64_t tile = blockIdx.x;
    if (lwi_warp() == 0) {
        const int side = lwi_lane() / TEAM;
        const int64_t cut = tile + side;
        const bool searching = arguments.searching;
        const int64_t bound = searching
                                  ? rows_ended_by_team(arguments.job, steps_before(arguments, cut))
                                  : arguments.rows_before[cut];
        if (lwi_lane() % TEAM == 0) {
            bounds[side] = bound;
            if (searching && (side == 0 || cut == arguments.tiles)) {
                arguments.rows_before[cut] = bound;
            }
        }
    }
    __syncthreads();
    const int64_t first_row = bounds[0];
    const int64_t end_row = bounds[1];
    const int64_t first_step = tile * arguments.tile_steps;
    const int steps = int(steps_before(arguments, tile + 1) - first_step);
    const bool sound = uint64_t(end_row - first_row) <= uint64_t(steps);
    const int rows = sound ? int(end_row - first_row) : 0;
    return {first_row, first_step - first_row, rows, sound ? steps - rows : 0, sound};
}

/* Products past the tile's entries are of column 0, and no row's sum includes them. */
template <typename T, typename Index>
LWI_DEVICE void multiply_entries(const spmv_arguments &arguments, tile_span span, T *products) {
    const lwi_spmv_job &job = arguments.job;
    const int64_t first = span.begin + threadIdx.x;
    const Index *indices = static_cast<const Index *>(job.matrix.indices) + first;
    const T *values = static_cast<const T *>(job.matrix.values) + first;
    const int mine = span.entries - int(threadIdx.x);
    Index columns[ITEMS<T>];
    T factors[ITEMS<T>];
    Index highest = 0;
#pragma unroll
    for (int i = 0; i < ITEMS<T>; i++) {
        columns[i] = i * THREADS < mine ? __ldcs(indices + i * THREADS) : 0;
        factors[i] = i * THREADS < mine ? __ldcs(values + i * THREADS) : 0;
    }
#pragma unroll
    for (const Index column : columns) {
        highest = max(highest, column);
    }
    if (highest >= job.column_limit) {
#pragma unroll 1
        for (int at = 0; at < mine; at += THREADS) {
            if (indices[at] >= job.column_limit) {
                lwi_report(arguments.problem, LWI_BAD_INDEX, first + at);
            }
        }
        return;
    }
#pragma unroll
    for (int i = 0; i < ITEMS<T>; i++) {
        products[i * THREADS + threadIdx.x] =
            factors[i] * __ldg(static_cast<const T *>(job.x) + columns[i]);
    }
}

/* Fills in the places and the starts. Returns false if an offset is outside the tile. */
template <typename T>
LWI_DEVICE bool mark_rows(const lwi_spmv_job &job, tile_span span, tile_shared<T> &shared) {
    bool sound = span.sound;
#pragma unroll 2
    for (int row = int(threadIdx.x) + 1; row <= span.rows; row += THREADS) {
        const uint64_t offset = lwi_row_offset(&job, span.first_row + row) - span.begin;
        sound &= offset <= uint64_t(span.entries);
        const unsigned place = min(unsigned(offset), unsigned(span.entries));
        shared.places[row] = uint16_t(place);
        atomicOr(&shared.starts[place / ITEMS<T>], 1U << place % ITEMS<T>);
    }
    if (threadIdx.x == 0) {
        shared.places[0] = 0;
        shared.places[span.rows + 1] = uint16_t(span.entries);
    }
    return sound;
}

/* Turns the products into running sums that restart with each row. */
template <typename T>
LWI_DEVICE void scan_rows(tile_shared<T> &shared) {
    T *own = shared.sums + threadIdx.x * ITEMS<T>;
    const uint32_t starts = shared.starts[threadIdx.x];
    T items[ITEMS<T>];
    T sum = 0;
#pragma unroll
    for (int i = 0; i < ITEMS<T>; i++) {
        items[i] = own[i];
        sum = (starts >> i & 1) != 0 ? items[i] : sum + items[i];
    }
    const unsigned starting = __ballot_sync(LWI_ALL_LANES, starts != 0);
    const int nearest_start = 31 - __clz((starting & (lwi_lanes_below() * 2 + 1)) | 1);
    sum = lwi_warp_scan<LW_SUM>(sum, lwi_lane() - nearest_start);
    if (lwi_lane() == LWI_WARP - 1) {
        shared.warp_sums[lwi_warp()] = sum;
        shared.warp_starts[lwi_warp()] = starting != 0;
    }
    sum = __shfl_up_sync(LWI_ALL_LANES, sum, 1);
    sum = lwi_lane() > 0 ? sum : 0;
    __syncthreads();
    bool open = (starting & lwi_lanes_below()) == 0;
#pragma unroll 1
    for (int warp = lwi_warp() - 1; open && warp >= 0; warp--) {
        sum += shared.warp_sums[warp];
        open = !shared.warp_starts[warp];
    }
#pragma unroll
    for (int i = 0; i < ITEMS<T>; i++) {
        sum = (starts >> i & 1) != 0 ? items[i] : sum + items[i];
        own[i] = sum;
    }
}

/* A tile writes the rows that end in it. Every row ends in some tile, which checks its offset. */
template <typename T, typename Index>
LWI_DEVICE void sum_tile(const spmv_arguments &arguments, tile_shared<T> &shared) {
    const lwi_spmv_job &job = arguments.job;
    const int64_t tile = blockIdx.x;
    shared.starts[threadIdx.x] = 0;
    const tile_span span = find_tile(arguments, shared.bounds);
    if (threadIdx.x == 0) {
        const int64_t size = job.wide_offsets ? 8 : 4;
        lwi_prefetch_range(job.matrix.offsets, span.first_row * size,
                           (span.first_row + span.rows) * size);
    }
    multiply_entries<T, Index>(arguments, span, shared.sums);
    bool sound = mark_rows(job, span, shared);
    __syncthreads();
    scan_rows(shared);
    __syncthreads();
    T *y = static_cast<T *>(job.y) + span.first_row;
#pragma unroll 1
    for (int row = int(threadIdx.x); row <= span.rows; row += THREADS) {
        const int from = shared.places[row];
        const int to = shared.places[row + 1];
        const T sum = from < to ? shared.sums[to - 1] : 0;
        sound &= from <= to;
        if (row < span.rows) {
            y[row] = job.accumulate ? y[row] + sum : sum;
        } else {
            static_cast<T *>(arguments.carries)[tile] = sum;
        }
    }
    if (!sound || (tile == 0 && threadIdx.x == 0 && !lwi_offsets_span_entries(&job))) {
        lwi_report(arguments.problem, LWI_BAD_ROWS, job.matrix.entries);
    }
}

/* A thread finishes the first row that ends in its tile. A warp helps with a very long one. */
template <typename T>
LWI_DEVICE void add_carries(const spmv_arguments &arguments, lwi_no_shared &) {
    const T *carries = static_cast<const T *>(arguments.carries);
    const int64_t tile = int64_t(blockIdx.x) * HELPER_THREADS + threadIdx.x;
    const int64_t row = tile < arguments.tiles ? arguments.rows_before[tile] : 0;
    int64_t first = tile;
    if (tile < arguments.tiles && row < arguments.rows_before[tile + 1]) {
        first = int64_t(min((lwi_row_offset(&arguments.job, row) + row) / TILE<T>, uint64_t(tile)));
    }
    const bool many = tile - first > FEW_CARRIES;
    T sum = 0;
    for (int64_t earlier = first; !many && earlier < tile; earlier++) {
        sum += carries[earlier];
    }
    for (unsigned waiting = __ballot_sync(LWI_ALL_LANES, many); waiting != 0;
         waiting &= waiting - 1) {
        const int owner = __ffs(waiting) - 1;
        const int64_t end = tile - lwi_lane() + owner;
        T share = 0;
#pragma unroll 8
        for (int64_t earlier = __shfl_sync(LWI_ALL_LANES, first, owner) + lwi_lane(); earlier < end;
             earlier += LWI_WARP) {
            share += carries[earlier];
        }
        share = __shfl_sync(LWI_ALL_LANES, lwi_warp_scan<LW_SUM>(share), LWI_WARP - 1);
        sum = lwi_lane() == owner ? share : sum;
    }
    if (first < tile) {
        static_cast<T *>(arguments.job.y)[row] += sum;
    }
}

template <typename T, typename Index>
lw_status launch_tiles(lw_context *context, const spmv_arguments &arguments) {
    return lwi_launch<sum_tile<T, Index>, THREADS, RESIDENT<Index>>(context, arguments.tiles,
                                                                    arguments);
}

template <typename T>
lw_status multiply(lw_context *context, const lwi_spmv_job &job) {
    const int64_t tiles = lwi_divide_up(job.matrix.rows + job.matrix.entries, TILE<T>);
    const int64_t helpers = lwi_divide_up(tiles + 1, HELPER_THREADS);
    void *memory = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, (tiles + 1) * (sizeof(int64_t) + sizeof(T)), &memory));
    auto *cuts = static_cast<int64_t *>(memory);
    const bool searching = lwi_resident_blocks(context, tiles, FEW_TILES) == tiles;
    const spmv_arguments arguments = {
        job, tiles, TILE<T>, searching, cuts, cuts + tiles + 1, context->gpu->problem};
    LWI_TRY((lwi_launch<cut_path, HELPER_THREADS>(context, searching ? 0 : helpers, arguments)));
    LWI_TRY((job.wide_indices ? launch_tiles<T, uint64_t>(context, arguments)
                              : launch_tiles<T, uint32_t>(context, arguments)));
    return lwi_launch<add_carries<T>, HELPER_THREADS>(context, tiles > 1 ? helpers : 0, arguments);
}

} // namespace

lw_status lwi_spmv_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_spmv_job *>(untyped);
    return job.matrix.type == LW_F32   ? multiply<float>(context, job)
           : job.matrix.type == LW_F64 ? multiply<double>(context, job)
                                       : multiply<uint32_t>(context, job);
}
