/* Merging along the merge path (Green, McColl and Bader, 2012).
 *
 * A block brings the inputs of one tile of the output into shared memory, padding the last tile
 * with the greatest key. Each thread finds where its own stretch starts, and merges that into
 * registers. The inputs are sorted exactly if the stretches join up and the output is, so checking
 * them costs almost no extra reads. */
#include "cuda/ptx.cuh"
#include "cuda/team_search.cuh"
#include "merge/keys.cuh"
#include "merge/merge.h"
#include "sort/values.cuh"

template <typename Key, bool Pairs>
struct merge_tuning {
    static constexpr int threads = 256;
    static constexpr int items = sizeof(Key) == 8 ? 11 : Pairs ? 15 : 23; /* odd, for the banks */
    static constexpr int tile = threads * items;
    static constexpr int resident = sizeof(Key) < 8 && Pairs ? 5 : 4;
    /* Up to this many tiles, each finds its own splits and a launch is saved. */
    static constexpr int64_t most_unaided_tiles = 512;
    /* Up to this many, several lanes find each split: that takes fewer steps but more reads. */
    static constexpr int64_t most_tiles_for_teams = 16384;
    static constexpr int team = 4;
    static constexpr int prefetched = 3; /* tiles for each multiprocessor */
};

struct merge_arguments {
    lwi_merge_job job;
    value_format values;
    int tile;
    int team;
    int64_t *splits; /* NULL, or a's share of the output before each tile, and of all of it */
    uint64_t *problem;
    int tiles_ahead;
};

template <typename Key, bool Pairs>
struct merge_shared {
    using tuning = merge_tuning<Key, Pairs>;
    key_bits<Key> keys[tuning::tile + 1]; /* a's, then b's; a finished thread reads one too far */
    uint16_t sources[Pairs ? tuning::tile : 1];
    uint16_t starts[tuning::threads];
    int64_t splits[2];
};

/* How many of the first `outputs` come from a, which is known to be from `low` to `high`. */
template <typename Key>
LWI_DEVICE int64_t split_by_team(const lwi_merge_job &job, int64_t outputs, int team,
                                 int64_t low = 0, int64_t high = INT64_MAX) {
    low = lwi_max(low, outputs - job.b_count);
    high = lwi_max(low, lwi_min(high, lwi_min(outputs, job.a_count)));
    return lwi_search_by_team(low, high, team, [&](int64_t probe) {
        return lwi_merges_within(&job, kind_of<Key>(), probe, outputs);
    });
}

template <typename Key>
LWI_DEVICE bool descends_at(const void *keys, int64_t count, int64_t place, lwi_key_order order) {
    return place > 0 && place < count &&
           lwi_number_at(keys, place, kind_of<Key>(), order) <
               lwi_number_at(keys, place - 1, kind_of<Key>(), order);
}

/* No tile sees both keys on either side of a split. */
template <typename Key>
LWI_DEVICE void check_split(const merge_arguments &merge, int64_t of_a, int64_t of_b) {
    const lwi_merge_job &job = merge.job;
    if (descends_at<Key>(job.a, job.a_count, of_a, job.order) ||
        descends_at<Key>(job.b, job.b_count, of_b, job.order)) {
        lwi_report(merge.problem, LWI_NOT_SORTED, 0);
    }
}

/* A warp first finds the splits on either side of all of its own, which then search few pages. */
template <typename Key>
LWI_DEVICE void find_splits(const merge_arguments &merge, lwi_no_shared &) {
    constexpr int half = LWI_WARP / 2;
    const int64_t count = merge.job.a_count + merge.job.b_count;
    const int64_t tile = (int64_t(blockIdx.x) * blockDim.x + threadIdx.x) / merge.team;
    const int64_t outputs = lwi_min(tile * merge.tile, count);
    const int64_t first = __shfl_sync(LWI_ALL_LANES, outputs, 0);
    const int64_t last = __shfl_sync(LWI_ALL_LANES, outputs, LWI_WARP - 1);
    const int64_t outer = split_by_team<Key>(merge.job, lwi_lane() < half ? first : last, half);
    const int64_t before = __shfl_sync(LWI_ALL_LANES, outer, 0);
    const int64_t after = __shfl_sync(LWI_ALL_LANES, outer, half);
    const int64_t split = split_by_team<Key>(merge.job, outputs, merge.team,
                                             lwi_max(before, after - (last - outputs)),
                                             lwi_min(after, before + (outputs - first)));
    if (tile * merge.tile < count + merge.tile) {
        merge.splits[tile] = split;
        check_split<Key>(merge, split, tile * merge.tile - split);
    }
}

/* Shared memory holds integers as their numbers, which then compare as they are. */
template <typename Key>
LWI_DEVICE key_bits<Key> flip_integer(key_bits<Key> bits, lwi_key_order order) {
    return lwi_floating<Key> ? bits : key_bits<Key>(bits ^ order.flip);
}

template <typename Key>
LWI_DEVICE bool held_before(key_bits<Key> one, key_bits<Key> other, lwi_key_order order) {
    if constexpr (lwi_floating<Key>) {
        return number_of<Key>(one, order) < number_of<Key>(other, order);
    } else {
        return one < other;
    }
}

/* One tile's share of the inputs. */
struct merge_tile {
    int64_t a_begin;
    int64_t b_begin;
    int a_count;
    int count;
};

/* The same search in shared memory. */
template <typename Key>
LWI_DEVICE int split_in_tile(const key_bits<Key> *keys, int a_count, int b_count, int outputs,
                             lwi_key_order order) {
    int low = max(0, outputs - b_count);
    int high = min(outputs, a_count);
    while (low < high) {
        const int middle = (low + high) >> 1;
        const bool late =
            held_before<Key>(keys[a_count + outputs - 1 - middle], keys[middle], order);
        low = late ? low : middle + 1;
        high = late ? middle : high;
    }
    return low;
}

/* Item first + offset of a's share followed by b's. A constant offset costs no instructions. An
 * empty input may be NULL, so addresses are integers until one is chosen. */
template <typename T>
LWI_DEVICE T item_of(const void *a, const void *b, merge_tile tile, int first, int offset) {
    const uintptr_t in_a = uintptr_t(a) + (tile.a_begin + first) * sizeof(T);
    const uintptr_t in_b = uintptr_t(b) + (tile.b_begin - tile.a_count + first) * sizeof(T);
    const uintptr_t address = (offset < tile.a_count - first ? in_a : in_b) + offset * sizeof(T);
    return __ldg(reinterpret_cast<const T *>(address)); // NOLINT(*-no-int-to-ptr)
}

/* Only a whole tile's loops are unrolled, here and below: they need no bounds checks. */
template <typename Key, typename Tuning>
LWI_DEVICE void load_keys(const lwi_merge_job &job, merge_tile tile, key_bits<Key> *held) {
    using bits = key_bits<Key>;
    const int thread = int(threadIdx.x);
    if (tile.count < Tuning::tile) {
#pragma unroll 4
        for (int place = thread; place < Tuning::tile; place += Tuning::threads) {
            const bits key = item_of<bits>(job.a, job.b, tile, min(place, tile.count - 1), 0);
            held[place] = place < tile.count ? flip_integer<Key>(key, job.order) : bits(UINT64_MAX);
        }
        return;
    }
    bits keys[Tuning::items];
#pragma unroll
    for (int row = 0; row < Tuning::items; row++) {
        keys[row] = item_of<bits>(job.a, job.b, tile, thread, row * Tuning::threads);
    }
#pragma unroll
    for (int row = 0; row < Tuning::items; row++) {
        held[row * Tuning::threads + thread] = flip_integer<Key>(keys[row], job.order);
    }
}

template <typename Key, typename Tuning>
LWI_DEVICE void store_keys(const lwi_merge_job &job, merge_tile tile, const key_bits<Key> *held) {
    auto *target = static_cast<key_bits<Key> *>(job.merged) + tile.a_begin + tile.b_begin;
    if (tile.count < Tuning::tile) {
#pragma unroll 1
        for (int place = int(threadIdx.x); place < tile.count; place += Tuning::threads) {
            target[place] = flip_integer<Key>(held[place], job.order);
        }
        return;
    }
#pragma unroll
    for (size_t row = 0; row < Tuning::items; row++) {
        const size_t place = row * Tuning::threads + threadIdx.x;
        target[place] = flip_integer<Key>(held[place], job.order);
    }
}

template <typename Tuning, typename Value>
LWI_DEVICE void move_words(const lwi_merge_job &job, merge_tile tile, const uint16_t *sources) {
    Value values[Tuning::items];
#pragma unroll
    for (int row = 0; row < Tuning::items; row++) {
        const int source = sources[row * Tuning::threads + threadIdx.x];
        values[row] =
            item_of<Value>(job.a_values, job.b_values, tile, min(source, tile.count - 1), 0);
    }
    Value *target = static_cast<Value *>(job.merged_values) + tile.a_begin + tile.b_begin;
#pragma unroll
    for (int row = 0; row < Tuning::items; row++) {
        const int place = row * Tuning::threads + int(threadIdx.x);
        if (place < tile.count) {
            target[place] = values[row];
        }
    }
}

template <typename Tuning>
LWI_DEVICE void move_values(const merge_arguments &merge, merge_tile tile,
                            const uint16_t *sources) {
    const lwi_merge_job &job = merge.job;
    if (merge.values.size == 4 && merge.values.unit == 4) {
        move_words<Tuning, uint32_t>(job, tile, sources);
        return;
    }
    if (merge.values.size == 8 && merge.values.unit == 8) {
        move_words<Tuning, uint64_t>(job, tile, sources);
        return;
    }
#pragma unroll 1
    for (int place = int(threadIdx.x); place < tile.count; place += Tuning::threads) {
        const int source = sources[place];
        const bool from_a = source < tile.a_count;
        copy_value(merge.values, from_a ? job.a_values : job.b_values,
                   from_a ? tile.a_begin + source : tile.b_begin + source - tile.a_count,
                   job.merged_values, tile.a_begin + tile.b_begin + place);
    }
}

/* Replaces the shared keys by their merge, unless this thread finds them unsorted and says so. */
template <typename Key, bool Pairs>
LWI_DEVICE bool merge_shared_keys(merge_tile tile, lwi_key_order order,
                                  merge_shared<Key, Pairs> &shared) {
    using tuning = merge_tuning<Key, Pairs>;
    const int first = int(threadIdx.x) * tuning::items;
    int a =
        split_in_tile<Key>(shared.keys, tile.a_count, tuning::tile - tile.a_count, first, order);
    int b = tile.a_count + first - a;
    shared.starts[threadIdx.x] = uint16_t(a);
    key_bits<Key> a_key = shared.keys[a];
    key_bits<Key> b_key = shared.keys[b];
    key_bits<Key> merged[tuning::items];
    bool unsorted = false;
#pragma unroll
    for (int i = 0; i < tuning::items; i++) {
        const bool takes_b =
            (b < tuning::tile) & ((a >= tile.a_count) | held_before<Key>(b_key, a_key, order));
        merged[i] = takes_b ? b_key : a_key;
        unsorted |= i > 0 && held_before<Key>(merged[i], merged[max(i - 1, 0)], order);
        const int source = takes_b ? b : a;
        if constexpr (Pairs) {
            shared.sources[first + i] = uint16_t(source);
        }
        const key_bits<Key> next = shared.keys[source + 1];
        a_key = takes_b ? a_key : next;
        b_key = takes_b ? next : b_key;
        a = takes_b ? a : source + 1;
        b = takes_b ? source + 1 : b;
    }
    /* The next thread's first key is one of the two that this one stopped at. */
    const key_bits<Key> latest = merged[tuning::items - 1];
    unsorted |= (a < tile.a_count && held_before<Key>(a_key, latest, order)) ||
                (b < tuning::tile && held_before<Key>(b_key, latest, order));
    if (__syncthreads_or(unsorted) != 0) {
        return true;
    }
#pragma unroll
    for (int i = 0; i < tuning::items; i++) {
        shared.keys[first + i] = merged[i];
    }
    const bool last = threadIdx.x == tuning::threads - 1;
    return a != (last ? tile.a_count : shared.starts[threadIdx.x + 1]);
}

/* Asks for the keys of a tile that starts about when this one ends, so that memory works while the
 * multiprocessors merge. */
template <typename Key>
LWI_DEVICE void prefetch_later_tile(const merge_arguments &merge) {
    constexpr auto size = int64_t(sizeof(Key));
    const int64_t later = int64_t(blockIdx.x) + merge.tiles_ahead;
    if (later + 1 >= gridDim.x) {
        return;
    }
    const int64_t a_begin = merge.splits[later];
    const int64_t a_count = merge.splits[later + 1] - a_begin;
    const int64_t b_begin = later * merge.tile - a_begin;
    if (a_count >= 0 && a_count <= merge.tile) {
        lwi_prefetch_range(merge.job.a, a_begin * size, (a_begin + a_count) * size);
        lwi_prefetch_range(merge.job.b, b_begin * size, (b_begin + merge.tile - a_count) * size);
    }
}

template <typename Key, bool Pairs>
LWI_DEVICE void merge_tiles(const merge_arguments &merge, merge_shared<Key, Pairs> &shared) {
    using tuning = merge_tuning<Key, Pairs>;
    const lwi_merge_job &job = merge.job;
    const int64_t begin = int64_t(blockIdx.x) * tuning::tile;
    const int count = int(lwi_min(tuning::tile, job.a_count + job.b_count - begin));
    if (merge.splits == nullptr) {
        if (lwi_warp() < 2) {
            shared.splits[lwi_warp()] =
                split_by_team<Key>(job, begin + lwi_warp() * count, LWI_WARP);
        }
        __syncthreads();
    }
    const int64_t a_begin = merge.splits != nullptr ? merge.splits[blockIdx.x] : shared.splits[0];
    const int64_t a_end = merge.splits != nullptr ? merge.splits[blockIdx.x + 1] : shared.splits[1];
    if (a_end < a_begin || a_end - a_begin > count) {
        lwi_report(merge.problem, LWI_NOT_SORTED, 0);
        return;
    }
    const merge_tile tile = {a_begin, begin - a_begin, int(a_end - a_begin), count};
    load_keys<Key, tuning>(job, tile, shared.keys);
    __syncthreads();
    if (merge.splits != nullptr && threadIdx.x == 0) {
        prefetch_later_tile<Key>(merge);
    }
    const bool unsorted = merge_shared_keys(tile, job.order, shared);
    if (__syncthreads_or(unsorted) != 0) {
        lwi_report(merge.problem, LWI_NOT_SORTED, 0);
        return;
    }
    store_keys<Key, tuning>(job, tile, shared.keys);
    if constexpr (Pairs) {
        move_values<tuning>(merge, tile, shared.sources);
    }
    if (merge.splits == nullptr && threadIdx.x == 0) {
        check_split<Key>(merge, tile.a_begin, tile.b_begin);
    }
}

template <typename Key, bool Pairs>
static lw_status launch_merge(lw_context *context, const lwi_merge_job &job) {
    using tuning = merge_tuning<Key, Pairs>;
    merge_arguments merge = {
        job,
        value_format_of(job.value_size, job.a_values, job.b_values, job.merged_values),
        tuning::tile,
        1,
        nullptr,
        context->gpu->problem,
        context->gpu->multiprocessors * tuning::prefetched};
    const int64_t tiles = lwi_divide_up(job.a_count + job.b_count, tuning::tile);
    if (tiles > tuning::most_unaided_tiles) {
        constexpr int threads = 64;
        void *splits = nullptr;
        LWI_TRY(lwi_gpu_scratch(context, size_t(tiles + 1) * sizeof(int64_t), &splits));
        merge.splits = static_cast<int64_t *>(splits);
        merge.team = tiles <= tuning::most_tiles_for_teams ? tuning::team : 1;
        LWI_TRY((lwi_launch<find_splits<Key>, threads>(context, tiles * merge.team / threads + 1,
                                                       merge)));
    }
    return lwi_launch<merge_tiles<Key, Pairs>, tuning::threads, tuning::resident>(context, tiles,
                                                                                  merge);
}

lw_status lwi_merge_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_merge_job *>(untyped);
    return with_key_type(job.kind.size, job.kind.floating, [&](auto key) {
        return job.value_size == 0 ? launch_merge<decltype(key), false>(context, job)
                                   : launch_merge<decltype(key), true>(context, job);
    });
}
