/* One tile of a stable split by one digit, as in Onesweep (Adinets and Merrill, 2022).
 *
 * Each warp holds consecutive rows of 32 keys. The block counts its bins and publishes the counts,
 * groups its keys by bin in shared memory, looks back for where each bin goes, and writes them out
 * as runs. Values then take the same way. */
#ifndef LWI_SORT_SPLIT_CUH
#define LWI_SORT_SPLIT_CUH

#include "sort/bin_chain.cuh"

/* What a block knows about the step that it is working on. */
struct split_stage {
    sort_arrays source;
    sort_arrays target;
    lwi_key_order order;
    uint32_t first_ticket;
    uint32_t splits_before;
    uint32_t digit;
    uint32_t shift;
    uint32_t bin_flip;
    uint32_t bin_mask;
    bool finishes;
    bool widens;
    bool stops;
};

/* Word is the unit in which values go through shared memory: of 4 or 8 bytes, or none. The 4-byte
 * kernels also take the values that are not one word. */
struct no_values {};

template <typename Key, typename Word, int Rows>
struct split_tuning {
    using key = Key;
    using word = Word;
    static constexpr bool pairs = sizeof(Word) >= 4;
    static constexpr int item_bytes = sizeof(Key) > sizeof(Word) ? sizeof(Key) : sizeof(Word);
    static constexpr int threads = BINS; /* so that each follows a bin */
    static constexpr int warps = threads / LWI_WARP;
    static constexpr int rows = Rows; /* keys for each thread */
    static constexpr int tile = threads * Rows;
    static constexpr int resident = 2;
    static constexpr int look_back_row =
        (Rows - 1) * 3 / 4; /* after which the chain is first read */
    static_assert(tile < 1 << TILE_COUNT_BITS);
};

template <typename Tuning>
struct split_shared {
    alignas(LWI_PACKET_BYTES) unsigned char grouped[(Tuning::tile + 2 * LONGEST_RUN) *
                                                    Tuning::item_bytes];
    /* Zero between tiles; then each warp's counts; then where its next key of each bin goes. */
    alignas(LWI_PACKET_BYTES) uint32_t warp_bins[Tuning::warps][BINS];
    int64_t bin_offsets[BINS]; /* from a place in `grouped` to its place in the target */
    uint32_t scan_totals[BINS / LWI_WARP];
    split_stage stage;
    uint32_t next_ticket;
};

struct bin_selector {
    lwi_key_order order;
    uint32_t shift;
    uint32_t flip;
    uint32_t mask;
};

template <typename Key>
LWI_DEVICE unsigned bin_of(key_number<Key> key, const bin_selector &selector) {
    if constexpr (lwi_floating<Key>) {
        return unsigned(number_of<Key>(key, selector.order) >> selector.shift) & selector.mask;
    } else {
        return (unsigned(key >> selector.shift) ^ selector.flip) & selector.mask;
    }
}

/* Where this thread's first key is in the tile. */
template <typename Tuning>
LWI_DEVICE int first_place() {
    return lwi_opaque(lwi_warp() * Tuning::rows * LWI_WARP + lwi_lane());
}

template <typename Tuning, typename T, typename Held>
LWI_DEVICE void load_rows(const T *tile, int present, T padding, Held (&held)[Tuning::rows]) {
    const int first = first_place<Tuning>();
    tile += first;
    if (present == Tuning::tile) {
#pragma unroll
        for (int row = 0; row < Tuning::rows; row++) {
            held[row] = tile[row * LWI_WARP];
        }
    } else {
#pragma unroll
        for (int row = 0; row < Tuning::rows; row++) {
            held[row] = row * LWI_WARP < present - first ? tile[row * LWI_WARP] : padding;
        }
    }
}

template <typename Tuning>
LWI_DEVICE void prefetch_values(const sort_arguments &sort, const split_stage &stage,
                                uint32_t tile) {
    const int64_t begin = int64_t(tile) * Tuning::tile;
    lwi_prefetch_range(stage.source.values, begin * sort.values.size,
                       lwi_min(begin + Tuning::tile, sort.count) * sort.values.size);
}

/* Blocks draw their next tile as late as they can without waiting for the answer, because every
 * later tile will wait for its counts. */
template <typename Tuning>
LWI_DEVICE void draw_ticket(const sort_arguments &sort, split_shared<Tuning> &shared) {
    if (threadIdx.x == 0) {
        shared.next_ticket = atomicAdd(&sort.plan->next_ticket, 1U);
    }
}

LWI_DEVICE void clear_bins(uint32_t *bins) {
    for (int i = lwi_lane(); i < BINS / 4; i += LWI_WARP) {
        reinterpret_cast<uint4 *>(bins)[i] = uint4{};
    }
}

/* Publishes the tile's counts, and turns the warps' counts into places. Returns where this
 * thread's bin starts. */
template <typename Tuning>
LWI_DEVICE uint32_t place_bins(const sort_arguments &sort, uint32_t tile,
                               split_shared<Tuning> &shared) {
    const unsigned bin = threadIdx.x;
    uint32_t counts[Tuning::warps];
    uint32_t total = 0;
#pragma unroll
    for (int warp = 0; warp < Tuning::warps; warp++) {
        counts[warp] = shared.warp_bins[warp][bin];
        total += counts[warp];
    }
    publish_count(open_bin_chain(sort, tile, shared.stage.splits_before), total);
    const uint32_t end_in_warp = lwi_warp_scan<LW_SUM>(total);
    if (lwi_lane() == LWI_WARP - 1) {
        shared.scan_totals[lwi_warp()] = end_in_warp;
    }
    __syncthreads();
    const uint32_t start = lwi_sum_before(shared.scan_totals, lwi_warp()) + end_in_warp - total;
    uint32_t place = start;
#pragma unroll
    for (int warp = 0; warp < Tuning::warps; warp++) {
        shared.warp_bins[warp][bin] = place;
        place += counts[warp];
    }
    return start;
}

/* The place of each key in a row: its warp's next for that bin, in lane order. */
LWI_DEVICE uint32_t take_place_among(unsigned peers, uint32_t *bins, unsigned bin) {
    const uint32_t place = bins[bin] + __popc(peers & lwi_lanes_below());
    __syncwarp();
    if ((peers & ~1U << lwi_lane()) == 0) {
        bins[bin] = place + 1;
    }
    __syncwarp();
    return place;
}

LWI_DEVICE uint32_t take_place(uint32_t *bins, unsigned bin) {
    return take_place_among(lwi_lanes_with_byte(bin), bins, bin);
}

/* For each row, the place that this thread's key went to, below the bin of the key it wrote out. */
enum { PLACE_BITS = 16, PLACE_MASK = (1 << PLACE_BITS) - 1 };

LWI_DEVICE bin_selector selector_of(const split_stage &stage) {
    return {stage.order, stage.shift, stage.bin_flip, stage.bin_mask};
}

/* Leaves the tile's keys grouped by bin, and bin_offsets set once the block has synchronised. */
template <typename Tuning>
LWI_DEVICE void group_keys(const sort_arguments &sort, uint32_t tile, int present,
                           uint32_t (&routes)[Tuning::rows], split_shared<Tuning> &shared) {
    using Key = typename Tuning::key;
    using bits = key_bits<Key>;
    const split_stage &stage = shared.stage;
    uint32_t *own_bins = shared.warp_bins[lwi_warp()];

    /* Padding is in the highest bin for every digit, so it stays at the end of the tile. */
    const auto padding = bits(lwi_floating<Key> ? ~uint64_t(0) : ~sort.order.flip);
    key_number<Key> keys[Tuning::rows];
    load_rows<Tuning>(lwi_global(static_cast<const bits *>(stage.source.keys)) +
                          int64_t(tile) * Tuning::tile,
                      present, padding, keys);
    bin_selector selector = selector_of(stage);
#pragma unroll
    for (int row = 0; row < Tuning::rows; row++) {
        if constexpr (sizeof(Key) < 4) {
            keys[row] = lwi_opaque(keys[row]); /* or it keeps a narrow and a wide copy */
        }
        atomicAdd(&own_bins[bin_of<Key>(keys[row], selector)], 1U);
    }
    __syncthreads();
    const uint32_t own_start = place_bins(sort, tile, shared);
    __syncthreads();

    /* Read again, so that the compiler recomputes the bins rather than holding them all. */
    selector = selector_of(stage);
    bin_chain chain;
    chain_view view;
    int64_t bin_start = 0;
#pragma unroll
    for (int row = 0; row < Tuning::rows; row++) {
        routes[row] = take_place(own_bins, bin_of<Key>(keys[row], selector));
        reinterpret_cast<bits *>(shared.grouped)[routes[row]] = bits(keys[row]);
        if (row == Tuning::look_back_row) {
            chain = open_bin_chain(sort, tile, stage.splits_before);
            read_groups(chain, 0, view);
            read_tiles(chain, view);
            bin_start = sort.plan->bin_starts[stage.digit][threadIdx.x];
        }
    }
    clear_bins(own_bins);
    if (!Tuning::pairs) {
        draw_ticket(sort, shared);
    }
    shared.bin_offsets[threadIdx.x] = bin_start + int64_t(count_earlier(chain, view)) - own_start;
}

template <typename Tuning, bool Full>
LWI_DEVICE void write_keys_as(int present, uint32_t (&routes)[Tuning::rows],
                              split_shared<Tuning> &shared) {
    using bits = key_bits<typename Tuning::key>;
    const bin_selector selector = selector_of(shared.stage);
    auto *target = static_cast<bits *>(shared.stage.target.keys);
    /* Or the compiler adds it to each row's start once for all tiles, and spills the sums. */
    const unsigned thread = lwi_opaque(threadIdx.x);
    const int written = target != nullptr ? present - int(threadIdx.x) : 0;
#pragma unroll
    for (int row = 0; row < Tuning::rows; row++) {
        const int first = row * Tuning::threads;
        const bits key = reinterpret_cast<const bits *>(shared.grouped)[first + threadIdx.x];
        const unsigned bin = bin_of<typename Tuning::key>(key, selector);
        if constexpr (Tuning::pairs) {
            routes[row] = lwi_opaque(routes[row] | bin << PLACE_BITS);
        }
        if (Full || first < written) {
            (lwi_global(target) + thread + shared.bin_offsets[bin])[first] = key;
        }
    }
}

template <typename Tuning>
LWI_DEVICE void write_keys(int present, uint32_t (&routes)[Tuning::rows],
                           split_shared<Tuning> &shared) {
    if (present == Tuning::tile && shared.stage.target.keys != nullptr) {
        write_keys_as<Tuning, true>(present, routes, shared);
    } else {
        write_keys_as<Tuning, false>(present, routes, shared);
    }
}

template <typename Tuning>
LWI_DEVICE void load_words(const void *values, int64_t begin, int present,
                           typename Tuning::word (&words)[Tuning::rows]) {
    using word = typename Tuning::word;
    const auto *source = static_cast<const word *>(values);
    if (source != nullptr) {
        load_rows<Tuning>(lwi_global(source) + begin, present, word(0), words);
        return;
    }
    const auto position = word(begin + first_place<Tuning>());
#pragma unroll
    for (int row = 0; row < Tuning::rows; row++) {
        words[row] = position + row * LWI_WARP;
    }
}

template <typename Tuning, typename Written>
LWI_DEVICE void write_words(int present, const uint32_t (&routes)[Tuning::rows],
                            split_shared<Tuning> &shared) {
    const auto *grouped = reinterpret_cast<const typename Tuning::word *>(shared.grouped);
    Written *target =
        lwi_global(static_cast<Written *>(shared.stage.target.values)) + lwi_opaque(threadIdx.x);
#pragma unroll
    for (int row = 0; row < Tuning::rows; row++) {
        const int first = row * Tuning::threads;
        const int64_t offset = shared.bin_offsets[routes[row] >> PLACE_BITS];
        const Written word = grouped[first + threadIdx.x];
        if (first < present - int(threadIdx.x)) {
            target[offset + first] = word;
        }
    }
}

/* Values that are not one word send their positions through shared memory instead, and are then
 * fetched from the cache. */
template <typename Tuning>
LWI_DEVICE void fetch_values(const sort_arguments &sort, int64_t begin, int present,
                             const uint32_t (&routes)[Tuning::rows], split_shared<Tuning> &shared) {
    auto *origins = reinterpret_cast<uint32_t *>(shared.grouped);
#pragma unroll
    for (int row = 0; row < Tuning::rows; row++) {
        uint32_t &origin = origins[row * Tuning::threads + threadIdx.x];
        origin |= routes[row] & ~PLACE_MASK;
    }
#pragma unroll 1
    for (int place = int(threadIdx.x); place < present; place += Tuning::threads) {
        const uint32_t origin = origins[place];
        copy_value(sort.values, shared.stage.source.values, begin + (origin & PLACE_MASK),
                   shared.stage.target.values, shared.bin_offsets[origin >> PLACE_BITS] + place);
    }
}

template <typename Tuning>
LWI_DEVICE void write_pairs(const sort_arguments &sort, uint32_t tile, int present,
                            uint32_t (&routes)[Tuning::rows], split_shared<Tuning> &shared) {
    using word = typename Tuning::word;
    const split_stage &stage = shared.stage;
    const int64_t begin = int64_t(tile) * Tuning::tile;
    const bool fetches = sizeof(word) == 4 && (sort.values.size != 4 || sort.values.unit != 4);
    word words[Tuning::rows];
    if (fetches && threadIdx.x == 0) {
        prefetch_values<Tuning>(sort, stage, tile);
    }
    __syncthreads();
    write_keys(present, routes, shared);
    /* Loading sooner would hide the wait, but take registers that are better spent on more rows. */
    load_words<Tuning>(fetches ? nullptr : stage.source.values, fetches ? 0 : begin, present,
                       words);
    __syncthreads();
#pragma unroll
    for (int row = 0; row < Tuning::rows; row++) {
        reinterpret_cast<word *>(shared.grouped)[routes[row] & PLACE_MASK] = words[row];
    }
    __syncthreads();
    if (fetches) {
        fetch_values(sort, begin, present, routes, shared);
    } else if (sizeof(word) == 4 && stage.widens) {
        write_words<Tuning, uint64_t>(present, routes, shared);
    } else {
        write_words<Tuning, word>(present, routes, shared);
    }
    draw_ticket(sort, shared);
    __syncthreads();
}

/* Also draws the block's next ticket. */
template <typename Tuning>
LWI_DEVICE void split_tile(const sort_arguments &sort, uint32_t tile,
                           split_shared<Tuning> &shared) {
    const int present = int(lwi_min(Tuning::tile, sort.count - int64_t(tile) * Tuning::tile));
    uint32_t routes[Tuning::rows];
    group_keys(sort, tile, present, routes, shared);
    if constexpr (Tuning::pairs) {
        write_pairs(sort, tile, present, routes, shared);
    } else {
        __syncthreads();
        write_keys(present, routes, shared);
    }
}

#endif
