/* Merging along the merge path (Green, McColl and Bader, 2012).
 *
 * A block brings the inputs of one tile of the output into shared memory. Each thread finds where
 * its own stretch starts, and merges that into registers. The inputs are sorted exactly if no
 * thread meets a descent and each stretch ends where the next starts, so checking costs no extra
 * reads. */
#include "merge/keys.cuh"
#include "merge/merge.h"

template <typename Key, bool Pairs>
struct merge_tuning {
    static constexpr int threads = 256;
    static constexpr int items = sizeof(Key) == 8 ? 11 : Pairs ? 15 : 19; /* odd, for the banks */
    static constexpr int tile = threads * items;
    static constexpr int resident = 4;
    /* Up to this many tiles, each finds its own splits and a launch is saved. */
    static constexpr int64_t most_unaided_tiles = 512;
};

struct merge_arguments {
    lwi_merge_job job;
    value_format values;
    int tile;
    int64_t *splits; /* NULL, or a's share of the output before each tile, and of all of it */
    uint64_t *problem;
};

template <typename Key, bool Pairs>
struct merge_shared {
    using tuning = merge_tuning<Key, Pairs>;
    key_bits<Key> keys[tuning::tile + 2]; /* a's, then b's; a finished thread reads one too far */
    uint16_t sources[Pairs ? tuning::tile : 1];
    uint16_t starts[tuning::threads];
    int64_t splits[2];
};

LWI_DEVICE void find_splits(const merge_arguments &merge, lwi_no_shared &) {
    const int64_t count = merge.job.a_count + merge.job.b_count;
    const int64_t tile = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (tile * merge.tile < count + merge.tile) {
        merge.splits[tile] =
            lwi_merge_split(&merge.job, merge.job.kind, lwi_min(tile * merge.tile, count));
    }
}

/* lwi_merge_split with 32 probes at a time. */
template <typename Key>
LWI_DEVICE int64_t split_by_warp(const lwi_merge_job &job, int64_t outputs) {
    int64_t low = lwi_max(0, outputs - job.b_count);
    int64_t high = lwi_min(outputs, job.a_count);
    while (low < high) {
        const int64_t stride = (high - low) / LWI_WARP + 1;
        const int64_t probe = low + (lwi_lane() + 1) * stride - 1;
        const bool within = probe < high && lwi_merges_within(&job, kind_of<Key>(), probe, outputs);
        low += __popc(__ballot_sync(LWI_ALL_LANES, within)) * stride;
        high = lwi_min(high, low + stride - 1);
    }
    return low;
}

/* One tile's share of the inputs. */
struct merge_tile {
    int64_t a_begin;
    int64_t b_begin;
    int a_count;
    int count;
};

/* The same search in a tile's shared keys. */
template <typename Key>
LWI_DEVICE int split_in_tile(const key_bits<Key> *keys, merge_tile tile, int outputs,
                             lwi_key_order order) {
    int low = max(0, outputs - (tile.count - tile.a_count));
    int high = min(outputs, tile.a_count);
    while (low < high) {
        const int middle = (low + high) >> 1;
        const bool within = number_of<Key>(keys[middle], order) <=
                            number_of<Key>(keys[tile.a_count + outputs - 1 - middle], order);
        low = within ? middle + 1 : low;
        high = within ? high : middle;
    }
    return low;
}

/* Item `place` of a's share followed by b's. */
template <typename T>
LWI_DEVICE T item_of(const void *a, const void *b, merge_tile tile, int place) {
    const T *from_a = static_cast<const T *>(a) + tile.a_begin;
    const T *from_b = static_cast<const T *>(b) + (tile.b_begin - tile.a_count);
    return lwi_global(place < tile.a_count ? from_a : from_b)[place];
}

template <typename Tuning, typename Value>
LWI_DEVICE void move_words(const lwi_merge_job &job, merge_tile tile, const uint16_t *sources) {
    Value values[Tuning::items];
#pragma unroll
    for (int row = 0; row < Tuning::items; row++) {
        const int place = min(row * Tuning::threads + int(threadIdx.x), tile.count - 1);
        values[row] = item_of<Value>(job.a_values, job.b_values, tile, sources[place]);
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

/* Two threads check each input where the tile's share of it meets the last tile's. */
template <typename Key>
LWI_DEVICE bool descends_into(const lwi_merge_job &job, merge_tile tile) {
    const bool of_a = threadIdx.x == 0;
    const int64_t first = of_a ? tile.a_begin : tile.b_begin;
    const auto *keys = static_cast<const key_bits<Key> *>(of_a ? job.a : job.b);
    return threadIdx.x < 2 && first > 0 && first < (of_a ? job.a_count : job.b_count) &&
           number_of<Key>(keys[first], job.order) < number_of<Key>(keys[first - 1], job.order);
}

/* Replaces the shared keys by their merge, and says whether this thread found them unsorted. */
template <typename Key, bool Pairs>
LWI_DEVICE bool merge_shared_keys(merge_tile tile, lwi_key_order order,
                                  merge_shared<Key, Pairs> &shared) {
    using tuning = merge_tuning<Key, Pairs>;
    const int first = min(int(threadIdx.x) * tuning::items, tile.count);
    int a = split_in_tile<Key>(shared.keys, tile, first, order);
    int b = tile.a_count + first - a;
    shared.starts[threadIdx.x] = uint16_t(a);
    key_bits<Key> a_key = shared.keys[a];
    key_bits<Key> b_key = shared.keys[b];
    key_bits<Key> merged[tuning::items];
    bool unsorted = false;
#pragma unroll
    for (int i = 0; i < tuning::items; i++) {
        const bool takes_b =
            b < tile.count &&
            (a >= tile.a_count || number_of<Key>(b_key, order) < number_of<Key>(a_key, order));
        const int source = takes_b ? b : a;
        merged[i] = takes_b ? b_key : a_key;
        if constexpr (Pairs) {
            shared.sources[threadIdx.x * tuning::items + i] = uint16_t(source);
        }
        const key_bits<Key> next = shared.keys[source + 1];
        unsorted |= source + 1 < (takes_b ? tile.count : tile.a_count) &&
                    number_of<Key>(next, order) < number_of<Key>(merged[i], order);
        a_key = takes_b ? a_key : next;
        b_key = takes_b ? next : b_key;
        a = takes_b ? a : min(a + 1, tile.a_count);
        b = takes_b ? b + 1 : b;
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < tuning::items; i++) {
        shared.keys[threadIdx.x * tuning::items + i] = merged[i];
    }
    const bool last = threadIdx.x == tuning::threads - 1;
    return unsorted || a != (last ? tile.a_count : shared.starts[threadIdx.x + 1]);
}

template <typename Key, bool Pairs>
LWI_DEVICE void merge_tiles(const merge_arguments &merge, merge_shared<Key, Pairs> &shared) {
    using tuning = merge_tuning<Key, Pairs>;
    const lwi_merge_job &job = merge.job;
    const int64_t begin = int64_t(blockIdx.x) * tuning::tile;
    const int count = int(lwi_min(tuning::tile, job.a_count + job.b_count - begin));
    if (merge.splits == nullptr) {
        if (lwi_warp() < 2) {
            shared.splits[lwi_warp()] = split_by_warp<Key>(job, begin + lwi_warp() * count);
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
    key_bits<Key> keys[tuning::items];
#pragma unroll
    for (int row = 0; row < tuning::items; row++) {
        const int place = min(row * tuning::threads + int(threadIdx.x), count - 1);
        keys[row] = item_of<key_bits<Key>>(job.a, job.b, tile, place);
    }
    bool unsorted = descends_into<Key>(job, tile);
#pragma unroll
    for (int row = 0; row < tuning::items; row++) {
        shared.keys[row * tuning::threads + threadIdx.x] = keys[row];
    }
    __syncthreads();
    unsorted |= merge_shared_keys(tile, job.order, shared);
    if (__syncthreads_or(unsorted) != 0) {
        lwi_report(merge.problem, LWI_NOT_SORTED, 0);
        return;
    }
    auto *target = static_cast<key_bits<Key> *>(job.merged) + begin;
#pragma unroll
    for (int row = 0; row < tuning::items; row++) {
        const int place = row * tuning::threads + int(threadIdx.x);
        if (place < count) {
            target[place] = shared.keys[place];
        }
    }
    if constexpr (Pairs) {
        move_values<tuning>(merge, tile, shared.sources);
    }
}

template <typename Key, bool Pairs>
static lw_status launch_merge(lw_context *context, const lwi_merge_job &job) {
    using tuning = merge_tuning<Key, Pairs>;
    const uintptr_t addresses = uintptr_t(job.a_values) | uintptr_t(job.b_values) |
                                uintptr_t(job.merged_values) | job.value_size;
    merge_arguments merge = {
        job,
        {int(job.value_size), int(lwi_common_alignment(addresses, LWI_PACKET_BYTES))},
        tuning::tile,
        nullptr,
        context->gpu->problem};
    const int64_t tiles = lwi_divide_up(job.a_count + job.b_count, tuning::tile);
    if (tiles > tuning::most_unaided_tiles) {
        constexpr int threads = 64;
        void *splits = nullptr;
        LWI_TRY(lwi_gpu_scratch(context, size_t(tiles + 1) * sizeof(int64_t), &splits));
        merge.splits = static_cast<int64_t *>(splits);
        LWI_TRY((lwi_launch<find_splits, threads>(context, tiles / threads + 1, merge)));
    }
    return lwi_launch<merge_tiles<Key, Pairs>, tuning::threads, tuning::resident>(context, tiles,
                                                                                  merge);
}

lw_status lwi_merge_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_merge_job *>(untyped);
    return with_key_type(job.kind, [&](auto key) {
        return job.value_size == 0 ? launch_merge<decltype(key), false>(context, job)
                                   : launch_merge<decltype(key), true>(context, job);
    });
}
