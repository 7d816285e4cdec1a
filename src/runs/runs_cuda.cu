/* Unique keys, run lengths and totals by key, in one launch that reads its input once.
 *
 * A head is a key that differs from the one before, and the array's end counts as one more. Each
 * head writes its own run's key and start, and the length or total of the run before it. Only the
 * first head of a warp's part needs more for that than the part holds. One warp of the block looks
 * back for the number of heads, while another looks back for the open run's length or total. */
#include "runs/carry.cuh"
#include "runs/part.cuh"
#include "runs/runs.h"

#include <type_traits>

struct runs_tuning {
    static constexpr int resident_bytes = 216 << 10; /* of shared memory on a multiprocessor */
    static constexpr int most_tile_bytes = resident_bytes / 3;
    static constexpr int most_warps = 8;
};

namespace {

struct runs_arguments {
    lwi_runs_job job;
    part_source keys;
    part_source values;
    void *results;
    int result_size;
    run_operator how;
    uint64_t flip; /* see operators.cuh */
    bool float_keys;
    lwi_chain head_chain;
    lwi_chain open_chain;
    uint64_t *problem;
};

struct no_values {};

template <typename Key, typename Value>
struct runs_part {
    part_rows<Key> keys;
    part_rows<Value> values;
    uint8_t heads[PART_SIZE];
};
template <typename Key>
struct runs_part<Key, no_values> {
    part_rows<Key> keys;
    uint8_t heads[PART_SIZE];
};

template <typename Value>
constexpr bool has_values = sizeof(Value) >= 4;

template <typename Key, typename Value>
struct runs_shared {
    static constexpr int part_bytes = sizeof(runs_part<Key, Value>);
    static constexpr int room = runs_tuning::most_tile_bytes / part_bytes;
    static constexpr int warps = room < runs_tuning::most_warps ? room : runs_tuning::most_warps;
    static constexpr int resident = runs_tuning::resident_bytes / (warps * part_bytes);

    runs_part<Key, Value> parts[warps];
    uint64_t window[LOOK_WINDOW];
    uint64_t trails[warps];  /* the length or total from a part's last head on, or of all of it */
    uint64_t carries[warps]; /* that of the run which is open where the part begins */
    uint32_t head_counts[warps];
    uint64_t heads_before;
    lwi_ticket ticket;
};

enum { COUNTING_WARP, CARRYING_WARP };

LWI_DEVICE void prefetch_part(const part_source &source, int64_t begin, int64_t count) {
    lwi_prefetch_range(source.array, begin * source.size,
                       lwi_min(begin + PART_SIZE, count) * source.size);
}

/* Loads the part, and returns a bit for each head in this lane's row. */
template <typename Key, typename Value>
LWI_DEVICE uint32_t find_heads(const runs_arguments &runs, int64_t begin,
                               runs_part<Key, Value> &part) {
    const int left = int(lwi_max(-1, lwi_min(PART_SIZE, runs.job.count - begin)));
    load_part<sizeof(Key) == 4>(runs.keys, begin, left, part.keys);
    if constexpr (has_values<Value>) {
        load_part<true>(runs.values, begin, left, part.values);
    }
    Key before = 0;
    if (begin != 0 && left > 0) {
        with_size<Key>(runs.keys.size, [&](auto key) {
            before = static_cast<const decltype(key) *>(runs.keys.array)[begin - 1];
        });
    }
    lwi_await_copies();
    __syncwarp();
    uint32_t heads = runs.float_keys ? mark_changes<true>(part.keys, before)
                                     : mark_changes<false>(part.keys, before);
    heads |= uint32_t(begin == 0 && lwi_lane() == 0);
    const int end = left - lwi_lane() * LWI_WARP;
    return end >= LWI_WARP ? heads : end < 0 ? 0 : (heads & ((1U << end) - 1)) | 1U << end;
}

template <typename Value>
LWI_DEVICE uint64_t to_carried(run_operator how, Value total) {
    if (sizeof(Value) == 4 && how.floats) {
        return lwi_bit_cast<uint64_t>(double(lwi_bit_cast<float>(total)));
    }
    return total;
}

template <typename Value>
LWI_DEVICE Value from_carried(run_operator how, uint64_t total) {
    if (sizeof(Value) == 4 && how.floats) {
        return lwi_bit_cast<uint32_t>(float(lwi_bit_cast<double>(total)));
    }
    return Value(total);
}

/* Returns the part's trail in the last lane. */
template <typename Key, typename Value>
LWI_DEVICE uint64_t find_trail(const runs_arguments &runs, uint32_t heads,
                               runs_part<Key, Value> &part) {
    if constexpr (has_values<Value>) {
        using real = std::conditional_t<sizeof(Value) == 4, float, double>;
        Value trail = 0;
        with_operator<Value, real>(runs.how, [&](auto op, auto zero) {
            trail = lwi_bit_cast<Value>(
                fold_part<decltype(op)::value, decltype(zero)>(heads, runs.flip, part.values));
        });
        return to_carried(runs.how, trail);
    } else {
        const unsigned after = (LWI_WARP - 1 - lwi_lane()) * LWI_WARP + __clz(int(heads)) + 1;
        return __reduce_min_sync(LWI_ALL_LANES, heads != 0 ? after : unsigned(PART_SIZE));
    }
}

template <typename Shared>
LWI_DEVICE void count_heads(const runs_arguments &runs, uint32_t own, Shared &shared) {
    const uint64_t before = count_back(runs.head_chain, shared.ticket);
    announce(runs.head_chain, shared.ticket, before + own, true);
    if (lwi_lane() != 0) {
        return;
    }
    shared.heads_before = before;
    if (shared.ticket.tile == gridDim.x - 1) {
        const auto found = int64_t(before + own - 1);
        *runs.job.runs = found;
        if (found > runs.job.capacity) {
            lwi_report(runs.problem, LWI_OUTPUT_FULL, found);
        }
    }
}

/* In lane p, the run that is open after the tile's first p + 1 parts. */
struct open_run {
    uint64_t total; /* or length, within the tile */
    bool starts_here;
};

template <typename Shared>
LWI_DEVICE open_run announce_open_run(const runs_arguments &runs, run_operator how,
                                      const Shared &shared) {
    const int part = min(lwi_lane(), Shared::warps - 1);
    const unsigned restarted =
        __ballot_sync(LWI_ALL_LANES, shared.head_counts[part] != 0) & ((2U << part) - 1);
    const int from = LWI_WARP - 1 - __clz(int(restarted | 1));
    const open_run open = {fold_totals(how, shared.trails[from], shared.trails, from + 1, part + 1),
                           restarted != 0};
    announce(runs.open_chain, shared.ticket, open.total, open.starts_here);
    return open;
}

template <bool Totals, typename Shared>
LWI_DEVICE void carry_open_run(const runs_arguments &runs, run_operator how, open_run open,
                               Shared &shared) {
    const lwi_ticket ticket = shared.ticket;
    uint64_t before = 0;
    if (ticket.tile != 0) {
        before = Totals ? total_back(runs.open_chain, ticket, how, shared.window)
                        : count_back(runs.open_chain, ticket);
    }
    if (!open.starts_here) {
        open.total = fold_totals(how, before, &open.total, 0, 1);
        announce(runs.open_chain, ticket, open.total, true);
    }
    if (lwi_lane() < Shared::warps - 1) {
        shared.carries[lwi_lane() + 1] = open.total;
    } else if (lwi_lane() == Shared::warps - 1) {
        shared.carries[0] = before;
    }
}

/* The part has `heads`, of which the first starts run number `first`. */
template <typename Key, typename Value>
LWI_DEVICE void write_runs(const runs_arguments &runs, int64_t begin, int64_t first, int heads,
                           const head_list &places, uint64_t carry, runs_part<Key, Value> &part) {
    const lwi_runs_job &job = runs.job;
    const int room = int(lwi_max(-1, lwi_min(PART_SIZE, job.capacity - first)));
    const int started = min(room, heads - int(job.count - begin < PART_SIZE));
    const int ended = min(room + 1, heads);
    const int first_ended = int(first == 0);
    if (job.unique != nullptr) {
        with_size<Key>(sizeof(Key) == 4 ? runs.keys.size : int(sizeof(Key)), [&](auto key) {
            write_items(static_cast<decltype(key) *>(job.unique), first, 0, started,
                        [&](int head) { return part.keys[places[head]]; });
        });
    }
    if constexpr (has_values<Value>) {
        if (lwi_lane() == 0) {
            Value &lead = part.values[places[0]];
            const uint64_t own = to_carried(runs.how, lead);
            lead = from_carried<Value>(runs.how, fold_totals(runs.how, carry, &own, 0, 1));
        }
        __syncwarp();
        with_size<Value>(
            sizeof(Value) == 4 ? runs.result_size : int(sizeof(Value)), [&](auto result) {
                write_items(static_cast<decltype(result) *>(runs.results), first - 1, first_ended,
                            ended,
                            [&](int head) { return part.values[places[head]] ^ Value(runs.flip); });
            });
    } else {
        if (job.starts != nullptr) {
            write_items(job.starts, first, 0, started,
                        [&](int head) { return begin + places[head]; });
        }
        if (job.lengths != nullptr) {
            write_items(job.lengths, first - 1, first_ended, ended, [&](int head) {
                return places[head] + (head != 0 ? -int64_t(places[head - 1]) : int64_t(carry));
            });
        }
    }
}

template <typename Key, typename Value>
LWI_DEVICE void runs_tile(const runs_arguments &runs, runs_shared<Key, Value> &shared) {
    constexpr int warps = runs_shared<Key, Value>::warps;
    const int warp = lwi_warp();
    if (threadIdx.x == 0) {
        shared.ticket = lwi_take_ticket(runs.head_chain);
    }
    if (lwi_lane() == 1) {
        /* While the ticket is on its way. If it is another tile's, some other block gains. */
        const int64_t likely = (int64_t(blockIdx.x) * warps + warp) * PART_SIZE;
        prefetch_part(runs.keys, likely, runs.job.count);
        prefetch_part(runs.values, likely, runs.job.count);
    }
    __syncthreads();

    runs_part<Key, Value> &part = shared.parts[warp];
    const int64_t begin = (int64_t(shared.ticket.tile) * warps + warp) * PART_SIZE;
    const uint32_t heads = find_heads(runs, begin, part);
    const uint32_t heads_so_far = lwi_warp_scan<LW_SUM>(uint32_t(__popc(heads)));
    const auto leave_trail = [&] {
        const uint64_t trail = find_trail(runs, heads, part);
        if (lwi_lane() == LWI_WARP - 1) {
            shared.trails[warp] = trail;
        }
    };
    if (lwi_lane() == LWI_WARP - 1) {
        shared.head_counts[warp] = heads_so_far;
    }
    if constexpr (!has_values<Value>) {
        leave_trail();
    }
    __syncthreads();

    const bool counts = warp == COUNTING_WARP;
    const bool carries =
        warp == CARRYING_WARP && (has_values<Value> || runs.job.lengths != nullptr);
    const run_operator how = has_values<Value> ? runs.how : run_operator{LW_SUM, false};
    const uint32_t tile_heads = lwi_sum_before(shared.head_counts, warps);
    if (counts) {
        announce(runs.head_chain, shared.ticket, tile_heads, shared.ticket.tile == 0);
    }
    if constexpr (has_values<Value>) { /* slow, and later tiles are waiting for the count */
        leave_trail();
        __syncthreads();
    }
    const open_run open = carries ? announce_open_run(runs, how, shared) : open_run{};
    const head_list places = list_heads(heads, heads_so_far, part.heads);
    if (counts) {
        count_heads(runs, tile_heads, shared);
    } else if (carries) {
        carry_open_run<has_values<Value>>(runs, how, open, shared);
    }
    __syncthreads();

    const auto first = int64_t(shared.heads_before + lwi_sum_before(shared.head_counts, warp));
    if (shared.head_counts[warp] != 0) {
        write_runs(runs, begin, first, int(shared.head_counts[warp]), places, shared.carries[warp],
                   part);
    }
}

template <typename Key, typename Value>
lw_status launch_tiles(lw_context *context, runs_arguments &runs) {
    constexpr int warps = runs_shared<Key, Value>::warps;
    const int64_t tiles = runs.job.count / (warps * PART_SIZE) + 1;
    const int64_t words = tiles * lwi_words_of<uint64_t>;
    const bool carries = has_values<Value> || runs.job.lengths != nullptr;
    LWI_TRY(lwi_open_chain(context, tiles, tiles, carries ? 2 * words : words, &runs.head_chain));
    runs.open_chain = runs.head_chain;
    runs.open_chain.words += carries && tiles > 1 ? words : 0;
    return lwi_launch<runs_tile<Key, Value>, warps * LWI_WARP, runs_shared<Key, Value>::resident>(
        context, tiles, runs);
}

template <typename Value>
lw_status launch_runs(lw_context *context, const lwi_runs_job &job, runs_arguments &runs) {
    runs.job = job;
    runs.keys = {job.keys, int(lw_type_size(job.type)), 0};
    runs.float_keys = lwi_is_float(job.type);
    runs.problem = context->gpu->problem;
    return runs.keys.size == 8 ? launch_tiles<uint64_t, Value>(context, runs)
                               : launch_tiles<uint32_t, Value>(context, runs);
}

} // namespace

lw_status lwi_runs_cuda(lw_context *context, const void *untyped) {
    runs_arguments runs = {};
    return launch_runs<no_values>(context, *static_cast<const lwi_runs_job *>(untyped), runs);
}

lw_status lwi_by_key_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_by_key_job *>(untyped);
    runs_arguments runs = {};
    const int value_size = int(lw_type_size(job.type));
    runs.results = job.results;
    runs.result_size = int(lw_type_size(job.result_type));
    const bool extends = runs.result_size > value_size && lwi_is_signed_integer(job.type);
    runs.values = {job.values, value_size, extends ? uint64_t(1) << (8 * value_size - 1) : 0};
    runs.how = {job.op == LW_MAX ? LW_MIN : job.op, lwi_is_float(job.type)};
    runs.flip = runs.how.op == LW_MIN ? lwi_order_flip(job.op, job.type) : 0;
    return runs.result_size == 8 ? launch_runs<uint64_t>(context, job.runs, runs)
                                 : launch_runs<uint32_t>(context, job.runs, runs);
}
