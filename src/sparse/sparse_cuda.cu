/* One kernel cuts the merge path into tiles, the next sums the rows in each tile, and the last adds
 * to each row what it had in earlier tiles. Every sum has a fixed order. */
#include "cuda/warp_scan.cuh"
#include "sparse/sparse.h"

namespace {

enum {
    THREADS = 256,
    ITEMS = 7, /* odd, so that a thread's run of them has no bank conflicts */
    TILE = THREADS * ITEMS,
    WARPS = THREADS / LWI_WARP,
    HELPER_THREADS = 64,
    FEW_CARRIES = 4,
};

template <typename T, typename Index>
constexpr int RESIDENT = sizeof(T) + sizeof(Index) == 8 ? 8 : 5;

struct spmv_arguments {
    lwi_spmv_job job;
    int64_t tiles;
    int64_t *rows_before; /* for each tile, and the end; unused with one tile */
    void *carries;        /* each tile's sum after its last row's end */
    uint64_t *problem;
};

LWI_DEVICE int64_t steps_before(const spmv_arguments &arguments, int64_t tile) {
    return lwi_min(tile * TILE, arguments.job.matrix.rows + arguments.job.matrix.entries);
}

LWI_DEVICE void cut_path(const spmv_arguments &arguments, lwi_no_shared &) {
    const int64_t tile = int64_t(blockIdx.x) * HELPER_THREADS + threadIdx.x;
    if (tile <= arguments.tiles) {
        arguments.rows_before[tile] = lwi_rows_ended(&arguments.job, steps_before(arguments, tile));
    }
}

template <typename T>
struct tile_shared {
    T sums[TILE];
    uint64_t starts[THREADS]; /* a byte for each of a thread's items: whether a row starts there */
    T warp_sums[WARPS];
    bool warp_starts[WARPS];
};

template <typename T, typename Index>
LWI_DEVICE void multiply_entries(const spmv_arguments &arguments, int64_t begin, int count,
                                 T *products) {
    const lwi_spmv_job &job = arguments.job;
    const Index *indices = static_cast<const Index *>(job.matrix.indices) + begin + threadIdx.x;
    const T *values = static_cast<const T *>(job.matrix.values) + begin + threadIdx.x;
    const int mine = count - int(threadIdx.x);
    Index columns[ITEMS];
    T factors[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        columns[i] = i * THREADS < mine ? __ldcs(indices + i * THREADS) : 0;
        factors[i] = i * THREADS < mine ? __ldcs(values + i * THREADS) : 0;
    }
    int bad = -1;
    T elements[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        const bool valid = columns[i] < job.column_limit;
        elements[i] =
            i * THREADS < mine && valid ? __ldg(static_cast<const T *>(job.x) + columns[i]) : 0;
        bad = i * THREADS < mine && !valid ? i : bad;
    }
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        products[i * THREADS + threadIdx.x] = factors[i] * elements[i];
    }
    if (bad >= 0) {
        lwi_report(arguments.problem, LWI_BAD_INDEX, begin + bad * THREADS + threadIdx.x);
    }
}

/* Turns the products into running sums that restart with each row. */
template <typename T>
LWI_DEVICE void scan_rows(tile_shared<T> &shared) {
    T *own = shared.sums + threadIdx.x * ITEMS;
    const uint64_t starts = shared.starts[threadIdx.x];
    T sums[ITEMS];
    T sum = 0;
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        sum = (starts >> 8 * i & 1) != 0 ? own[i] : sum + own[i];
        sums[i] = sum;
    }
    const unsigned starting = __ballot_sync(LWI_ALL_LANES, starts != 0);
    const int nearest_start = 31 - __clz((starting & (lwi_lanes_below() * 2 + 1)) | 1);
    sum = lwi_warp_scan<LW_SUM>(sum, lwi_lane() - nearest_start);
    if (lwi_lane() == LWI_WARP - 1) {
        shared.warp_sums[lwi_warp()] = sum;
        shared.warp_starts[lwi_warp()] = starting != 0;
    }
    T carried = __shfl_up_sync(LWI_ALL_LANES, sum, 1);
    carried = lwi_lane() > 0 ? carried : 0;
    __syncthreads();
    bool open = (starting & lwi_lanes_below()) == 0;
    for (int warp = lwi_warp() - 1; open && warp >= 0; warp--) {
        carried += shared.warp_sums[warp];
        open = !shared.warp_starts[warp];
    }
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        own[i] = (starts & ((uint64_t(2) << 8 * i) - 1)) == 0 ? carried + sums[i] : sums[i];
    }
}

/* A row's offset within a tile of `count` entries from `begin`, or the nearer end of the tile. */
LWI_DEVICE int clamp_offset(uint64_t offset, int64_t begin, int count) {
    return offset < uint64_t(begin) ? 0 : int(min(offset - begin, uint64_t(count)));
}

/* A tile writes the rows that end in it. Every row ends in some tile, which checks its offsets. */
template <typename T, typename Index>
LWI_DEVICE void sum_tile(const spmv_arguments &arguments, tile_shared<T> &shared) {
    const lwi_spmv_job &job = arguments.job;
    const int64_t tile = blockIdx.x;
    const bool alone = arguments.tiles == 1;
    const int64_t first_row = alone ? 0 : arguments.rows_before[tile];
    const int64_t end_row = alone ? job.matrix.rows : arguments.rows_before[tile + 1];
    shared.starts[threadIdx.x] = 0;
    __syncthreads();
    const int64_t begin = tile * TILE - first_row;
    const int64_t end = steps_before(arguments, tile + 1) - end_row;
    bool sound = first_row <= end_row && begin <= end;
    const int count = sound ? int(end - begin) : 0;
    const int rows = sound ? int(end_row - first_row) : 0;
    if (int(threadIdx.x) < rows) {
        lwi_prefetch(static_cast<const char *>(job.matrix.offsets) +
                     (first_row + threadIdx.x) * (job.wide_offsets ? 8 : 4));
    }
    multiply_entries<T, Index>(arguments, begin, count, shared.sums);
    for (int row = int(threadIdx.x); row < rows; row += THREADS) {
        const uint64_t offset = lwi_row_offset(&job, first_row + row + 1);
        const int place = clamp_offset(offset, begin, count);
        sound &=
            offset == uint64_t(begin + place) && lwi_row_offset(&job, first_row + row) <= offset;
        reinterpret_cast<uint8_t *>(shared.starts)[place + place / ITEMS] = 1;
    }
    if (!sound || (tile == 0 && threadIdx.x == 0 && !lwi_offsets_span_entries(&job))) {
        lwi_report(arguments.problem, LWI_BAD_ROWS, job.matrix.entries);
    }
    __syncthreads();
    scan_rows(shared);
    __syncthreads();
    T *y = static_cast<T *>(job.y) + first_row;
    for (int row = int(threadIdx.x); row <= rows; row += THREADS) {
        const int from = clamp_offset(lwi_row_offset(&job, first_row + row), begin, count);
        const int to = row < rows
                           ? clamp_offset(lwi_row_offset(&job, first_row + row + 1), begin, count)
                           : count;
        const T sum = from < to ? shared.sums[to - 1] : 0;
        if (row < rows) {
            y[row] = job.accumulate ? y[row] + sum : sum;
        } else if (!alone) {
            static_cast<T *>(arguments.carries)[tile] = sum;
        }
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
        first = int64_t(min((lwi_row_offset(&arguments.job, row) + row) / TILE, uint64_t(tile)));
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
    return lwi_launch<sum_tile<T, Index>, THREADS, RESIDENT<T, Index>>(context, arguments.tiles,
                                                                       arguments);
}

template <typename T>
lw_status multiply(lw_context *context, const lwi_spmv_job &job) {
    const int64_t tiles = lwi_divide_up(job.matrix.rows + job.matrix.entries, TILE);
    const int64_t helpers = tiles > 1 ? lwi_divide_up(tiles + 1, HELPER_THREADS) : 0;
    spmv_arguments arguments = {job, tiles, nullptr, nullptr, context->gpu->problem};
    if (tiles > 1) {
        void *memory = nullptr;
        LWI_TRY(lwi_gpu_scratch(context, (tiles + 1) * (sizeof(int64_t) + sizeof(T)), &memory));
        arguments.rows_before = static_cast<int64_t *>(memory);
        arguments.carries = arguments.rows_before + tiles + 1;
    }
    LWI_TRY((lwi_launch<cut_path, HELPER_THREADS>(context, helpers, arguments)));
    LWI_TRY((job.wide_indices ? launch_tiles<T, uint64_t>(context, arguments)
                              : launch_tiles<T, uint32_t>(context, arguments)));
    return lwi_launch<add_carries<T>, HELPER_THREADS>(context, helpers, arguments);
}

} // namespace

lw_status lwi_spmv_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_spmv_job *>(untyped);
    return job.matrix.type == LW_F32   ? multiply<float>(context, job)
           : job.matrix.type == LW_F64 ? multiply<double>(context, job)
                                       : multiply<uint32_t>(context, job);
}
