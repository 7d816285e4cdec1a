/* The sample sort's units of work, and how a block gathers the keys of one.
 *
 * A level leaves every tile where it was, grouped by bin, and notes the bins' edges. So some bins
 * of some consecutive tiles are a list of runs, and a task is a slice of those runs laid end to
 * end. */
#ifndef LWI_SORT_TASKS_CUH
#define LWI_SORT_TASKS_CUH

#include "sort/methods.cuh"
#include "sort/tile.cuh"

enum { RUNS_PER_THREAD = 2, MOST_RUNS = RUNS_PER_THREAD * TILE_THREADS };
enum { MOST_OWN_ROWS = 24 }; /* that a lane marks without its warp's help */

/* Where in its array each bin of each tile starts, and the last one ends. */
struct edge_table {
    uint32_t *edges;
    uint32_t tile_stride;
    uint32_t bin_stride;
};

LWI_DEVICE uint32_t &edge_of(const edge_table &table, uint32_t tile, uint32_t bin) {
    return table.edges[tile * table.tile_stride + bin * table.bin_stride];
}

/* The input, and its tiles at the first level. A whole array is one row. */
struct row_layout {
    uint32_t count;
    uint32_t length;
    uint32_t pitch;
    uint32_t tiles; /* in each */
    uint32_t tile_keys;
};

enum task_kind : uint8_t {
    ORDER_KEYS, /* by bin, or fully at the end */
    COPY_KEYS,  /* which are all equal */
    RANK_KEYS   /* which are a slice of a bin too large for shared memory */
};

struct alignas(LWI_PACKET_BYTES) tile_task {
    uint32_t position; /* in the target; for RANK_KEYS, that of the whole bin */
    uint32_t count;    /* likewise */
    uint32_t first_run;
    uint32_t skip; /* keys of the runs, or of the row, before the slice */
    uint32_t tile; /* its own number, in the table that it writes */
    uint16_t runs; /* or 0, if the keys are at `position` in the source too */
    uint16_t first_bin;
    uint16_t end_bin;
    uint16_t segment;
    task_kind kind;
};

struct task_queue {
    uint32_t count;
    uint32_t drawn;
};

struct task_feed {
    tile_task tasks[2];
    uint32_t tickets[2];
};

LWI_DEVICE void fetch_task(tile_task &task, const tile_task &source) {
    for (size_t i = 0; i < sizeof task; i += LWI_PACKET_BYTES) {
        lwi_copy_to_shared(reinterpret_cast<char *>(&task) + i,
                           reinterpret_cast<const char *>(&source) + i);
    }
}

/* The last thread, which seldom has a run to list, stays one task ahead: it calls
 * fetch(task, draw(ticket)) with the last ticket. */
template <typename Draw, typename Fetch, typename Body>
LWI_DEVICE void for_each_task(const task_queue &queue, task_feed &feed, Draw draw, Fetch fetch,
                              Body body) {
    const auto prepare = [&](int turn, uint32_t ticket) {
        const bool exists = ticket < __ldg(&queue.count);
        feed.tickets[turn] = exists ? ticket : UINT32_MAX;
        if (exists) {
            fetch(feed.tasks[turn], ticket);
        }
    };
    if (own_thread() == TILE_THREADS - 1) {
        prepare(0, blockIdx.x);
    }
    for (int turn = 0;; turn ^= 1) {
        lwi_await_copies();
        __syncthreads();
        if (feed.tickets[turn] == UINT32_MAX) {
            return;
        }
        if (own_thread() == TILE_THREADS - 1) {
            prepare(turn ^ 1, draw(feed.tickets[turn]));
        }
        body(feed.tasks[turn]);
    }
}

/* The task after this one, or null. The block has awaited its copies and synchronised. */
LWI_DEVICE const tile_task *task_after(const task_feed &feed, const tile_task &task) {
    const int turn = &task == feed.tasks ? 1 : 0;
    return feed.tickets[turn] == UINT32_MAX ? nullptr : &feed.tasks[turn];
}

/* Blocks take tasks in order, so that those with neighbouring runs meet in the cache. */
LWI_DEVICE uint32_t draw_in_order(task_queue &queue) {
    return gridDim.x + atomicAdd(&queue.drawn, 1U);
}

/* Finds the source of each of a tile's slots. */
template <int Slots>
struct run_list {
    struct alignas(8) row {
        uint32_t heads; /* the slots, other than the first, at which a run starts */
        uint32_t first_run;
    } rows[Slots / LWI_WARP];
    uint32_t shifts[MOST_RUNS]; /* from slot to source, for each run that is not empty */
    uint32_t first_source;
    warp_words keys;
    warp_words runs;
};

/* A whole warp calls this, each lane with a run that may be empty. */
template <int Slots>
LWI_DEVICE void add_runs(run_list<Slots> &list, uint32_t index, uint32_t begin, uint32_t end) {
    if (begin < end && begin % LWI_WARP != 0) {
        atomicOr(&list.rows[begin / LWI_WARP].heads, 1U << begin % LWI_WARP);
    }
    const uint32_t first_row = (begin + LWI_WARP - 1) / LWI_WARP;
    const uint32_t end_row = (end + LWI_WARP - 1) / LWI_WARP;
    const bool is_long = end_row > first_row + MOST_OWN_ROWS;
#pragma unroll 1
    for (uint32_t row = first_row; row < end_row && !is_long; row++) {
        list.rows[row].first_run = index;
    }
    for (unsigned rest = __ballot_sync(LWI_ALL_LANES, is_long); rest != 0; rest &= rest - 1) {
        const int owner = __ffs(int(rest)) - 1;
        const uint32_t shared_index = __shfl_sync(LWI_ALL_LANES, index, owner);
        const uint32_t shared_end = __shfl_sync(LWI_ALL_LANES, end_row, owner);
#pragma unroll 1
        for (uint32_t row = __shfl_sync(LWI_ALL_LANES, first_row, owner) + own_lane();
             row < shared_end; row += LWI_WARP) {
            list.rows[row].first_run = shared_index;
        }
    }
}

/* Lists `count` keys of the task's runs from `skip` on. No thread may still be using the list. */
template <int Slots>
LWI_DEVICE void list_runs(const edge_table &table, const tile_task &task, uint32_t skip, int count,
                          run_list<Slots> &list) {
    static_assert(Slots / LWI_WARP <= TILE_THREADS);
    uint32_t begins[RUNS_PER_THREAD] = {};
    uint32_t lengths[RUNS_PER_THREAD] = {};
    uint32_t keys = 0;
    uint32_t runs = 0;
#pragma unroll
    for (int i = 0; i < RUNS_PER_THREAD; i++) {
        const uint32_t run = own_thread() * RUNS_PER_THREAD + i;
        if (run < task.runs) {
            begins[i] = edge_of(table, task.first_run + run, task.first_bin);
            lengths[i] = edge_of(table, task.first_run + run, task.end_bin);
        }
    }
    if (own_thread() < Slots / LWI_WARP) {
        list.rows[own_thread()] = {};
    }
    if (task.runs == 0) {
        if (own_thread() == 0) {
            list.shifts[0] = task.position;
            list.first_source = task.position;
        }
        __syncthreads();
        return;
    }
#pragma unroll
    for (int i = 0; i < RUNS_PER_THREAD; i++) {
        lengths[i] -= begins[i];
        keys += lengths[i];
        runs += lengths[i] != 0 ? 1 : 0;
    }
    /* Most lists are short, and leave most warps nothing to do. */
    const bool has_runs = own_warp() * LWI_WARP * RUNS_PER_THREAD < task.runs;
    uint32_t index = 0;
    int slot = 0;
    if (has_runs) {
        index = sum_earlier_lanes(runs, list.runs);
        slot = int(sum_earlier_lanes(keys, list.keys) - skip);
    }
    __syncthreads();
    if (has_runs) {
        index += lwi_sum_before(list.runs, own_warp());
        slot += int(lwi_sum_before(list.keys, own_warp()));
#pragma unroll
        for (int i = 0; i < RUNS_PER_THREAD; i++) {
            const int begin = max(slot, 0);
            const int end = min(slot + int(lengths[i]), count);
            if (begin < end) {
                list.shifts[index] = begins[i] - slot;
            }
            if (begin < end && begin == 0) {
                list.first_source = begins[i] - slot;
            }
            add_runs(list, index, begin, begin < end ? end : 0);
            slot += int(lengths[i]);
            index += lengths[i] != 0 ? 1 : 0;
        }
    }
    __syncthreads();
}

template <int Slots>
LWI_DEVICE uint32_t source_of(const run_list<Slots> &list, uint32_t row, uint32_t lane) {
    const auto found = list.rows[row];
    return row * LWI_WARP + lane +
           list.shifts[found.first_run + __popc(found.heads & ~(~1U << lane))];
}

/* Loads the slots `first`, first + Stride and so on, where `first` is the lane modulo 32. Those
 * from `count` on get the first slot's item. */
template <int Stride, int Slots, typename Item, typename Held, int Rows>
LWI_DEVICE void gather_rows(const run_list<Slots> &list, const Item *source, int first, int count,
                            Held (&held)[Rows]) {
    const uint32_t first_row = uint32_t(first) / LWI_WARP;
    const uint32_t lane = uint32_t(first) % LWI_WARP;
    const uint32_t first_source = list.first_source;
#pragma unroll
    for (int row = 0; row < Rows; row++) {
        const uint32_t index = source_of(list, first_row + row * (Stride / LWI_WARP), lane);
        held[row] = source[row * Stride < count - first ? index : first_source];
    }
}

/* Starts bringing a tile's items into the L2 cache. */
template <int Slots>
LWI_DEVICE void prefetch_runs(const run_list<Slots> &list, const void *source, int size,
                              int count) {
    const uint32_t slot = own_thread() * (Slots / TILE_THREADS);
    if (int(slot) < count) {
        lwi_prefetch(static_cast<const char *>(source) +
                     size_t(source_of(list, slot / LWI_WARP, slot % LWI_WARP)) * size);
    }
}

/* What the kernels that move keys are given. */
struct tile_pass {
    sort_arrays source;
    sort_arrays target;
    key_format format;
    int value_size; /* 0, 4 or 8 */
    bool widens;    /* 32-bit positions to 64 bits */
    edge_table read;
    const tile_task *tasks;
    task_queue *queue;
    uint32_t *outcome;
    /* Whether the source, or the target, holds 32-bit keys as 64-bit integers. */
    bool narrows_keys;
    bool widens_keys;
    uint32_t signs; /* all ones if those are signed */
};

/* Even while other blocks change that, all of this one's threads agree. */
LWI_DEVICE bool is_under_way(const uint32_t *outcome) {
    return __syncthreads_or(lwi_load_relaxed(outcome) != UNDER_WAY) == 0;
}

LWI_DEVICE void decline(uint32_t *outcome) {
    lwi_store_relaxed(outcome, uint32_t(DECLINED));
}

LWI_DEVICE uint64_t widened(const tile_pass &pass, uint32_t key) {
    return uint64_t(uint32_t(int32_t(key) >> 31) & pass.signs) << 32 | key;
}

/* Calls body(target, convert), where convert(key) is the key as the pass writes it. */
template <typename Number, typename Body>
LWI_DEVICE void with_key_target(const tile_pass &pass, Body body) {
    if constexpr (sizeof(Number) == 4) {
        if (pass.widens_keys) {
            body(static_cast<uint64_t *>(pass.target.keys),
                 [&](uint32_t key) { return widened(pass, key); });
            return;
        }
    }
    body(static_cast<Number *>(pass.target.keys), [](Number key) { return key; });
}

/* Calls body(from, to) with zeros of the types in which the pass reads and writes values. */
template <typename Item, typename Body>
LWI_DEVICE void with_value_types(const tile_pass &pass, Body body) {
    // NOLINTBEGIN(bugprone-branch-clone): the branches differ in their types
    if (pass.widens) {
        body(uint32_t(), uint64_t());
    } else if (pass.value_size == int(sizeof(Item))) {
        body(Item(), Item());
    } else if (sizeof(Item) == 8 && pass.value_size == 4) {
        body(uint32_t(), uint32_t());
    }
    // NOLINTEND(bugprone-branch-clone)
}

template <typename From, typename To, int Slots, typename Convert>
LWI_DEVICE void copy_items(const run_list<Slots> &list, const void *source, To *target,
                           const tile_task &task, Convert convert) {
    constexpr int rows = Slots / TILE_THREADS;
    const int count = int(task.count);
    const int thread = int(own_thread());
    From held[rows];
    gather_rows<TILE_THREADS>(list, static_cast<const From *>(source), thread, count, held);
    To *own = target + task.position + thread;
#pragma unroll
    for (int row = 0; row < rows; row++) {
        if (row * TILE_THREADS < count - thread) {
            own[row * TILE_THREADS] = convert(held[row]);
        }
    }
}

template <typename Number, typename Item, int Slots>
LWI_DEVICE void copy_tile(const tile_pass &pass, const tile_task &task,
                          const run_list<Slots> &list) {
    if (pass.target.keys != nullptr) {
        with_key_target<Number>(pass, [&](auto *target, auto convert) {
            copy_items<Number>(list, pass.source.keys, target, task, convert);
        });
    }
    with_value_types<Item>(pass, [&](auto from, auto to) {
        copy_items<decltype(from)>(list, pass.source.values,
                                   static_cast<decltype(to) *>(pass.target.values), task,
                                   [](auto value) { return value; });
    });
}

#endif
