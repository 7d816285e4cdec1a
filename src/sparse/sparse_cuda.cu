/* One launch. Each warp finds its own span of the merge path and sums it chunk by chunk, with no
 * barrier. The pieces of a row that spans share meet pairwise, and nobody waits for a warp that has
 * not arrived. Every sum has a fixed order. */
#include "cuda/verdict.cuh"
#include "cuda/warp_scan.cuh"
#include "sparse/sparse.h"

namespace {

enum {
    THREADS = 128,
    WARPS = THREADS / LWI_WARP,
    RESIDENT = 8,
    TEAM = LWI_WARP / 2, /* the lanes that search for one end of a span */
    WAY_BITS = 5,
    WAYS = 1 << WAY_BITS,
    LONGEST_SPAN = 5000,
};

/* A lane's items are odd, so that its run of them has no bank conflicts. */
template <typename T, typename Index>
constexpr int ITEMS = sizeof(T) + sizeof(Index) == 8 ? 15 : 9;

using meeting_word = unsigned long long;

struct spmv_arguments {
    lwi_spmv_job job;
    uint32_t spans;
    int span_steps;
    double rows_per_step;
    meeting_word *meetings; /* for each span's start, a word for each 32 bits of a sum */
    uint64_t *problem;
    lwi_verdict verdict;
};

template <typename T, int Items>
struct warp_shared {
    T sums[Items * LWI_WARP];  /* products, and then each row's sum where the next row starts */
    uint32_t starts[LWI_WARP]; /* a bit for each of a lane's items: whether a row starts there */
    T pieces[2];               /* of the span's first row, and of the one that it leaves open */
};

template <typename T, int Items>
struct block_shared {
    warp_shared<T, Items> warps[WARPS];
};

/* Rows count from first_row and entries from `base`, which is aligned for whole cache lines. */
struct span {
    int64_t first_row;
    int64_t base;
    int begin;
    int end;
    int rows;   /* that end in it; the next one is left open */
    bool sound; /* if the offsets are not, it may be empty */
};

/* How far a warp has got with its rows. */
struct cursor {
    int row;
    int row_begin;
};

/* For each team: how many of the row counts low + gap, low + 2 gap... end within its steps. */
LWI_DEVICE int ways_ended(const lwi_spmv_job &job, int64_t steps, int64_t low, int64_t gap) {
    unsigned ended = 0;
#pragma unroll
    for (int first = 1; first <= WAYS; first += TEAM) {
        const int64_t rows = low + (first + lwi_lane() % TEAM) * gap;
        const uint64_t offset = lwi_row_offset(&job, lwi_min(rows, job.matrix.rows));
        ended += (rows <= job.matrix.rows) & (offset + rows <= uint64_t(steps));
    }
    const int shift = lwi_lane() / TEAM * 8;
    return int(__reduce_add_sync(LWI_ALL_LANES, ended << shift) >> shift & 0xff);
}

/* lwi_rows_ended for both teams at once. It first looks where equal rows would put the answer.
 * Failing that, every warp starts with the same probes, which are therefore cached. */
LWI_DEVICE int64_t rows_ended_by_team(const spmv_arguments &arguments, int64_t steps) {
    const lwi_spmv_job &job = arguments.job;
    const int64_t near = lwi_max(0, int64_t(double(steps) * arguments.rows_per_step) - WAYS / 2);
    const int nearby = ways_ended(job, steps, near, 1);
    const bool found = (nearby > 0 || near == 0) && nearby < WAYS;
    int64_t low = 0;
    if (__any_sync(LWI_ALL_LANES, !found)) {
        const int top_bit = 63 - __clzll(job.matrix.rows);
        for (int shift = top_bit / WAY_BITS * WAY_BITS; shift >= 0; shift -= WAY_BITS) {
            low += int64_t(ways_ended(job, steps, low, int64_t(1) << shift)) << shift;
        }
    }
    return lwi_min(lwi_max(found ? near + nearby : low, steps - job.matrix.entries), steps);
}

LWI_DEVICE span find_span(const spmv_arguments &arguments, uint32_t number) {
    const lw_csr &matrix = arguments.job.matrix;
    const int64_t first_step = int64_t(number) * arguments.span_steps;
    const int steps = int(lwi_min(arguments.span_steps, matrix.rows + matrix.entries - first_step));
    const int64_t bound = rows_ended_by_team(arguments, first_step + lwi_lane() / TEAM * steps);
    const int64_t first_row = __shfl_sync(LWI_ALL_LANES, bound, 0);
    const uint64_t ended = __shfl_sync(LWI_ALL_LANES, bound, TEAM) - first_row;
    const bool sound = ended <= uint64_t(steps);
    const int rows = sound ? int(ended) : 0;
    const int begin = int((first_step - first_row) % LWI_WARP);
    return {first_row, first_step - first_row - begin,
            begin,     begin + (sound ? steps - rows : 0),
            rows,      sound};
}

/* -1 for an offset outside the span, and INT32_MAX for rows after the open one. */
LWI_DEVICE int row_end(const lwi_spmv_job &job, const span &own, int row) {
    if (row >= own.rows) {
        return row == own.rows ? own.end : INT32_MAX;
    }
    const uint64_t end = lwi_row_offset(&job, own.first_row + row + 1) - own.base;
    return end <= uint64_t(own.end) ? int(end) : -1;
}

template <typename T, typename Index>
struct entries {
    Index columns[ITEMS<T, Index>];
    T factors[ITEMS<T, Index>];
};

/* Those after the span are of column 0. */
template <typename T, typename Index>
LWI_DEVICE entries<T, Index> read_entries(const lwi_spmv_job &job, const span &own, int chunk) {
    const int first = chunk + lwi_lane();
    const Index *indices = static_cast<const Index *>(job.matrix.indices) + own.base + first;
    const T *values = static_cast<const T *>(job.matrix.values) + own.base + first;
    const int left = own.end - first;
    entries<T, Index> read;
#pragma unroll
    for (int i = 0; i < ITEMS<T, Index>; i++) {
        read.columns[i] = i * LWI_WARP < left ? __ldcs(indices + i * LWI_WARP) : 0;
        read.factors[i] = i * LWI_WARP < left ? __ldcs(values + i * LWI_WARP) : 0;
    }
    return read;
}

/* Entries just before the span are multiplied too. A row that nobody reads takes them. Returns
 * false if it has reported a bad column. */
template <typename T, typename Index>
LWI_DEVICE bool multiply_entries(const spmv_arguments &arguments, const span &own, int chunk,
                                 const entries<T, Index> &read, T *products) {
    const lwi_spmv_job &job = arguments.job;
    Index highest = 0;
#pragma unroll
    for (const Index column : read.columns) {
        highest = max(highest, column);
    }
    if (highest >= job.column_limit) {
        const int end = min(own.end, chunk + ITEMS<T, Index> * LWI_WARP);
#pragma unroll 1
        for (int64_t at = own.base + chunk + lwi_lane(); at < own.base + end; at += LWI_WARP) {
            if (static_cast<const Index *>(job.matrix.indices)[at] >= job.column_limit) {
                lwi_report(arguments.problem, LWI_BAD_INDEX, at);
            }
        }
        return false;
    }
#pragma unroll
    for (int i = 0; i < ITEMS<T, Index>; i++) {
        products[i * LWI_WARP + lwi_lane()] =
            read.factors[i] * __ldg(static_cast<const T *>(job.x) + read.columns[i]);
    }
    return true;
}

/* Marks where rows end in a chunk, and returns the first row that does not. `end` is that of this
 * lane's first row. */
template <int Items>
LWI_DEVICE int mark_rows(const lwi_spmv_job &job, const span &own, int chunk, int row, int end,
                         uint32_t *starts) {
    for (;; row += LWI_WARP, end = row_end(job, own, row + lwi_lane())) {
        const auto place = unsigned(end - chunk);
        if (place < Items * LWI_WARP) {
            atomicOr(&starts[place / Items], 1U << place % Items);
        }
        const unsigned beyond = __ballot_sync(LWI_ALL_LANES, end - chunk >= Items * LWI_WARP);
        if (beyond != 0) {
            return row + __ffs(beyond) - 1;
        }
    }
}

/* Leaves each row's sum at its mark, and clears the marks. Lane 0's `carry` is the sum so far of
 * the row that is open, and it gets the next chunk's. */
template <typename T, int Items>
LWI_DEVICE T sum_rows(warp_shared<T, Items> &shared, T carry) {
    const int lane = lwi_lane();
    T *run = shared.sums + lane * Items;
    const uint32_t starts = shared.starts[lane];
    shared.starts[lane] = 0;
    T sum = lane == 0 ? carry : 0;
#pragma unroll
    for (int i = 0; i < Items; i++) {
        const T product = run[i];
        if ((starts >> i & 1) != 0) {
            run[i] = sum;
            sum = 0;
        }
        sum += product;
    }
    const unsigned starting = __ballot_sync(LWI_ALL_LANES, starts != 0);
    const int nearest_start = 31 - __clz((starting & (lwi_lanes_below() * 2 + 1)) | 1);
    sum = lwi_warp_scan<LW_SUM>(sum, lane - nearest_start);
    carry = __shfl_sync(LWI_ALL_LANES, sum, (lane + LWI_WARP - 1) % LWI_WARP);
    if (lane != 0 && starts != 0) {
        run[__ffs(starts) - 1] += carry;
    }
    return carry;
}

template <typename T>
LWI_DEVICE void write_row(const lwi_spmv_job &job, int64_t row, T sum) {
    T *y = static_cast<T *>(job.y) + row;
    *y = job.accumulate ? *y + sum : sum;
}

/* Writes the rows up to end_row. Returns false if this lane saw offsets go backwards. */
template <typename T, int Items>
LWI_DEVICE bool write_rows(const lwi_spmv_job &job, const span &own, int chunk, cursor &at,
                           int end_row, int end, warp_shared<T, Items> &shared) {
    bool sound = true;
    while (at.row < end_row) {
        const int count = min(end_row - at.row, int(LWI_WARP));
        const int row = at.row + lwi_lane();
        const int before = __shfl_up_sync(LWI_ALL_LANES, end, 1);
        const int begin = lwi_lane() == 0 ? at.row_begin : before;
        if (lwi_lane() < count) {
            sound &= begin <= end;
            const T sum = begin < end && end >= chunk ? shared.sums[end - chunk] : 0;
            if (row == 0 || row == own.rows) {
                shared.pieces[row != 0] = sum;
            } else {
                write_row(job, own.first_row + row, sum);
            }
        }
        at = {at.row + count, __shfl_sync(LWI_ALL_LANES, end, count - 1)};
        end = at.row < end_row ? row_end(job, own, at.row + lwi_lane()) : end;
    }
    return sound;
}

/* The first of two threads to come leaves its sum and its `cut`, and gets false. The second adds
 * that sum to its own, takes that cut and clears the words. */
template <typename T>
LWI_DEVICE bool meet(meeting_word *words, T &sum, uint32_t &cut) {
    auto halves = lwi_bit_cast<lwi_packet<uint32_t, sizeof(T) / sizeof(uint32_t)>>(sum);
    const meeting_word tag = meeting_word(cut + 1) << 32;
    const meeting_word met = atomicExch(words, tag | halves.items[0]);
    if constexpr (sizeof(T) == 8) {
        meeting_word rest = 0;
        if (met == 0) {
            lwi_store_relaxed(words + 1, tag | halves.items[1]);
        } else {
            while ((rest = lwi_load_relaxed(words + 1)) == 0) {
                lwi_spin();
            }
            lwi_store_relaxed(words + 1, meeting_word(0));
        }
        halves.items[1] = uint32_t(rest);
    }
    if (met == 0) {
        return false;
    }
    lwi_store_relaxed(words, meeting_word(0));
    halves.items[0] = uint32_t(met);
    sum += lwi_bit_cast<T>(halves);
    cut = uint32_t(met >> 32) - 1;
    return true;
}

/* `sum` is a row's piece between two cuts, each a span's number, or 0 where the row ends. A piece
 * joins its neighbour at the cut with fewer trailing zeros, so the pieces form the same tree in
 * whatever order they come. Two come to each cut even if the offsets are bad. */
template <typename T>
LWI_DEVICE void finish_row(const spmv_arguments &arguments, int64_t row, uint32_t left,
                           uint32_t right, T sum) {
    while ((left | right) != 0) {
        const bool leftwards = (left ^ (left - 1)) < (right ^ (right - 1));
        const size_t place = size_t(leftwards ? left : right) * (sizeof(T) / sizeof(uint32_t));
        uint32_t cut = leftwards ? right : left;
        if (!meet(arguments.meetings + place, sum, cut)) {
            return;
        }
        left = leftwards ? cut : left;
        right = leftwards ? right : cut;
    }
    if (row < arguments.job.matrix.rows) {
        write_row(arguments.job, row, sum);
    }
}

/* Returns false if this lane has reported bad data. Every row ends in some span, which checks its
 * offset. */
template <typename T, typename Index>
LWI_DEVICE bool sum_span(const spmv_arguments &arguments, const span &own,
                         warp_shared<T, ITEMS<T, Index>> &shared) {
    constexpr int items = ITEMS<T, Index>;
    const lwi_spmv_job &job = arguments.job;
    const int lane = lwi_lane();
    if (lane == 0) {
        const int64_t size = job.wide_offsets ? 8 : 4;
        lwi_prefetch_range(job.matrix.offsets, own.first_row * size,
                           (own.first_row + own.rows) * size);
    }
    shared.starts[lane] = lane == own.begin / items ? 1U << own.begin % items : 0;
    bool sound = own.sound && (blockIdx.x != 0 || lwi_offsets_span_entries(&job));
    bool columns_fit = true;
    cursor at = {0, own.begin};
    T carry = 0;
    for (int chunk = 0; chunk <= own.end; chunk += items * LWI_WARP) {
        __syncwarp();
        const entries<T, Index> read = read_entries<T, Index>(job, own, chunk);
        const int end = row_end(job, own, at.row + lane);
        columns_fit &= multiply_entries(arguments, own, chunk, read, shared.sums);
        const int end_row = mark_rows<items>(job, own, chunk, at.row, end, shared.starts);
        __syncwarp();
        carry = sum_rows(shared, carry);
        __syncwarp();
        sound &= write_rows(job, own, chunk, at, end_row, end, shared);
    }
    if (!sound) {
        lwi_report(arguments.problem, LWI_BAD_ROWS, job.matrix.entries);
    }
    return sound && columns_fit;
}

template <typename T, typename Index>
LWI_DEVICE void sum_spans(const spmv_arguments &arguments,
                          block_shared<T, ITEMS<T, Index>> &block) {
    const int lane = lwi_lane();
    const uint32_t number = blockIdx.x * WARPS + lwi_warp();
    auto &shared = block.warps[lwi_warp()];
    const bool working = number < arguments.spans;
    const span own = working ? find_span(arguments, number) : span{};
    lwi_give_verdict(arguments.verdict, working && !sum_span<T, Index>(arguments, own, shared));
    __syncwarp();
    const bool first = lane == 0;
    if (working && (first || (lane == 1 && own.rows != 0))) {
        const bool open = (!first || own.rows == 0) && number + 1 < arguments.spans;
        finish_row(arguments, own.first_row + (first ? 0 : own.rows), first ? number : 0,
                   open ? number + 1 : 0, shared.pieces[lane]);
    }
}

/* Spans fill the GPU a whole number of times, unless that would make them shorter than a chunk. */
template <typename T, typename Index>
lw_status multiply(lw_context *context, const lwi_spmv_job &job) {
    constexpr int shortest = (ITEMS<T, Index> - 1) * LWI_WARP;
    const int64_t steps = job.matrix.rows + job.matrix.entries;
    const int64_t resident = lwi_resident_blocks(context, INT64_MAX, RESIDENT) * WARPS;
    const int64_t wanted = lwi_round_up(lwi_divide_up(steps, LONGEST_SPAN), resident);
    const int64_t span_steps = lwi_max(lwi_divide_up(steps, wanted), shortest);
    const int64_t spans = lwi_divide_up(steps, span_steps);
    void *meetings = nullptr;
    LWI_TRY(lwi_gpu_persistent(context, LWI_COUNTERS, size_t(spans) * 2 * sizeof(T), &meetings));
    lwi_verdict verdict = {}; /* which counts in the unused word of cut 0 */
    LWI_TRY(spans <= resident ? lwi_promise_verdict(context, &verdict) : LW_OK);
    const spmv_arguments arguments = {job,
                                      uint32_t(spans),
                                      int(span_steps),
                                      double(job.matrix.rows) / double(steps),
                                      static_cast<meeting_word *>(meetings),
                                      context->gpu->problem,
                                      verdict};
    return lwi_launch<sum_spans<T, Index>, THREADS, RESIDENT>(context, lwi_divide_up(spans, WARPS),
                                                              arguments);
}

template <typename T>
lw_status multiply(lw_context *context, const lwi_spmv_job &job) {
    return job.wide_indices ? multiply<T, uint64_t>(context, job)
                            : multiply<T, uint32_t>(context, job);
}

} // namespace

lw_status lwi_spmv_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_spmv_job *>(untyped);
    return job.matrix.rows == 0        ? LW_OK
           : job.matrix.type == LW_F32 ? multiply<float>(context, job)
           : job.matrix.type == LW_F64 ? multiply<double>(context, job)
                                       : multiply<uint32_t>(context, job);
}
