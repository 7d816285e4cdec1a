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

template <typename Key, bool Pairs, int Threads, int Rows, int Resident>
struct split_tuning {
    using key = Key;
    static constexpr bool pairs = Pairs;
    static constexpr int threads = Threads;
    static constexpr int warps = Threads / LWI_WARP;
    static constexpr int rows = Rows; /* keys for each thread */
    static constexpr int tile = Threads * Rows;
    static constexpr int resident = Resident;
    static_assert(Threads >= BINS && tile < 1 << TILE_COUNT_BITS);
};

template <typename Tuning>
struct split_shared {
    static constexpr int item_bytes = Tuning::pairs && !NARROW ? 8 : sizeof(typename Tuning::key);
    alignas(LWI_PACKET_BYTES) unsigned char grouped[(Tuning::tile + 2 * LONGEST_RUN) * item_bytes];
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
LWI_DEVICE unsigned bin_of(key_bits<Key> key, const bin_selector &selector) {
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
LWI_DEVICE void prefetch_tile(const sort_arguments &sort, const void *array, int item_size,
                              uint32_t tile) {
    const int64_t begin = int64_t(tile) * Tuning::tile;
    lwi_prefetch_range(array, begin * item_size, lwi_min(begin + Tuning::tile, sort.count) * item_size);
}

/* One thread draws the block's next tile, and has its keys fetched meanwhile. */
template <typename Tuning>
LWI_DEVICE void draw_ticket(const sort_arguments &sort, split_shared<Tuning> &shared) {
    shared.next_ticket = atomicAdd(&sort.plan->next_ticket, 1U);
#if SORT_AHEAD
    prefetch_tile<Tuning>(sort, shared.stage.source.keys, sizeof(typename Tuning::key),
                          shared.next_ticket - shared.stage.first_ticket);
#endif
}

LWI_DEVICE void clear_bins(uint32_t *bins) {
    for (int i = lwi_lane(); i < BINS / 4; i += LWI_WARP) {
        reinterpret_cast<uint4 *>(bins)[i] = uint4{};
    }
}

/* One thread's bin in the tile. */
struct bin_span {
    uint32_t start;
    uint32_t count;
};

/* Publishes the tile's counts, and turns the warps' counts into places. */
template <typename Tuning>
LWI_DEVICE bin_span place_bins(const sort_arguments &sort, uint32_t tile,
                               split_shared<Tuning> &shared) {
    const unsigned bin = threadIdx.x;
    bin_span span = {0, 0};
    if (bin < BINS) {
#pragma unroll
        for (int warp = 0; warp < Tuning::warps; warp++) {
            span.count += shared.warp_bins[warp][bin];
        }
        publish_count(open_bin_chain(sort, tile, shared.stage.splits_before), span.count);
        span.start = lwi_warp_scan<LW_SUM>(span.count);
        if (lwi_lane() == LWI_WARP - 1) {
            shared.scan_totals[lwi_warp()] = span.start;
        }
    }
    __syncthreads();
    if (bin < BINS) {
        span.start += lwi_sum_before(shared.scan_totals, lwi_warp()) - span.count;
        uint32_t place = span.start;
#pragma unroll
        for (int warp = 0; warp < Tuning::warps; warp++) {
            const uint32_t count = shared.warp_bins[warp][bin];
            shared.warp_bins[warp][bin] = place;
            place += count;
        }
    }
    return span;
}

/* The place of each key in a row: its warp's next for that bin, in lane order. */
LWI_DEVICE uint32_t take_place(uint32_t *bins, unsigned bin) {
#if SORT_ATOMIC == 1
    return atomicAdd(&bins[bin], 1U);
#elif SORT_ATOMIC == 2
    const unsigned peers = lwi_lanes_with_byte(bin);
    const int last = LWI_WARP - 1 - __clz(int(peers));
    const uint32_t earlier = __popc(peers & lwi_lanes_below());
    uint32_t first = 0;
    if (last == lwi_lane()) {
        first = atomicAdd(&bins[bin], earlier + 1);
    }
    return __shfl_sync(LWI_ALL_LANES, first, last) + earlier;
#else
    const unsigned peers = lwi_lanes_with_byte(bin);
    const uint32_t place = bins[bin] + __popc(peers & lwi_lanes_below());
    __syncwarp();
    if ((peers & ~1U << lwi_lane()) == 0) {
        bins[bin] = place + 1;
    }
    __syncwarp();
    return place;
#endif
}

/* For each row, the place that this thread's key went to and the bin of the key it wrote out. */
enum { PLACE_BITS = 16, PLACE_MASK = (1 << PLACE_BITS) - 1 };

/* Values of one word go through shared memory, as their keys did. */
template <typename Tuning, typename Word, typename Written = Word>
LWI_DEVICE void move_words(int64_t begin, int present, const uint32_t (&routes)[Tuning::rows],
                           split_shared<Tuning> &shared) {
    const auto *source = static_cast<const Word *>(shared.stage.source.values);
    Word words[Tuning::rows];
    const Word position = Word(begin + first_place<Tuning>());
    if (source != nullptr) {
        load_rows<Tuning>(lwi_global(source) + begin, present, Word(0), words);
    } else {
#pragma unroll
        for (int row = 0; row < Tuning::rows; row++) {
            words[row] = position + row * LWI_WARP;
        }
    }
    __syncthreads();
    auto *grouped = reinterpret_cast<Word *>(shared.grouped);
#pragma unroll
    for (int row = 0; row < Tuning::rows; row++) {
        grouped[routes[row] & PLACE_MASK] = words[row];
    }
    __syncthreads();
    Written *target = lwi_global(static_cast<Written *>(shared.stage.target.values)) + threadIdx.x;
#pragma unroll
    for (int row = 0; row < Tuning::rows; row++) {
        const int64_t offset = shared.bin_offsets[routes[row] >> PLACE_BITS];
        const Word word = grouped[row * Tuning::threads + threadIdx.x];
        if (row * Tuning::threads < present - int(threadIdx.x)) {
            target[offset + row * Tuning::threads] = word;
        }
    }
}

template <typename Unit>
LWI_DEVICE void copy_units(const split_stage &stage, int value_size, int64_t from, int64_t to) {
    const int units = value_size / int(sizeof(Unit));
    const Unit *source = lwi_global(static_cast<const Unit *>(stage.source.values)) + from * units;
    Unit *target = lwi_global(static_cast<Unit *>(stage.target.values)) + to * units;
#pragma unroll 1
    for (int i = 0; i < units; i++) {
        target[i] = source[i];
    }
}

LWI_DEVICE void move_value(const sort_arguments &sort, const split_stage &stage, int64_t from,
                           int64_t to) {
    if (stage.widens) {
        static_cast<uint64_t *>(stage.target.values)[to] =
            static_cast<const uint32_t *>(stage.source.values)[from];
    } else if (sort.value_unit == 16) {
        copy_units<uint4>(stage, sizeof(uint4), from, to);
    } else if (sort.value_unit == 8) {
        copy_units<uint64_t>(stage, sort.value_size, from, to);
    } else if (sort.value_unit == 4) {
        copy_units<uint32_t>(stage, sort.value_size, from, to);
    } else {
        copy_units<uint8_t>(stage, sort.value_size, from, to);
    }
}

/* Other values are fetched from the cache, by a table of where each place's key came from. */
template <typename Tuning>
LWI_DEVICE void fetch_values(const sort_arguments &sort, int64_t begin, int present,
                             const uint32_t (&routes)[Tuning::rows], split_shared<Tuning> &shared) {
    auto *origins = reinterpret_cast<uint16_t *>(shared.grouped);
    uint16_t *bins = origins + Tuning::tile;
    const int first = first_place<Tuning>();
    __syncthreads();
#pragma unroll
    for (int row = 0; row < Tuning::rows; row++) {
        origins[routes[row] & PLACE_MASK] = uint16_t(first + row * LWI_WARP);
        bins[row * Tuning::threads + threadIdx.x] = uint16_t(routes[row] >> PLACE_BITS);
    }
    __syncthreads();
#pragma unroll 1
    for (int place = int(threadIdx.x); place < present; place += Tuning::threads) {
        move_value(sort, shared.stage, begin + origins[place],
                   shared.bin_offsets[bins[place]] + place);
    }
}

template <typename Tuning>
LWI_DEVICE void move_values(const sort_arguments &sort, int64_t begin, int present,
                            const uint32_t (&routes)[Tuning::rows], split_shared<Tuning> &shared) {
    const int word_size = sort.value_unit == sort.value_size ? sort.value_size : 0;
    if (shared.stage.widens) {
        move_words<Tuning, uint32_t, uint64_t>(begin, present, routes, shared);
    } else if (word_size == 4) {
        move_words<Tuning, uint32_t>(begin, present, routes, shared);
    } else if (word_size == 8 && !NARROW) {
        move_words<Tuning, uint64_t>(begin, present, routes, shared);
    } else {
        fetch_values(sort, begin, present, routes, shared);
    }
}

template <typename Tuning, bool Full>
LWI_DEVICE void write_keys(const bin_selector &selector, int present,
                           uint32_t (&routes)[Tuning::rows], split_shared<Tuning> &shared) {
    using bits = key_bits<typename Tuning::key>;
    auto *target = static_cast<bits *>(shared.stage.target.keys);
#pragma unroll
    for (int row = 0; row < Tuning::rows; row++) {
        const int place = row * Tuning::threads + int(threadIdx.x);
        const bits key = reinterpret_cast<const bits *>(shared.grouped)[place];
        const unsigned bin = bin_of<typename Tuning::key>(key, selector);
        if constexpr (Tuning::pairs) {
 routes[row] = lwi_opaque(routes[row] | bin << PLACE_BITS);
}
        if (Full || (row * Tuning::threads < present - int(threadIdx.x) && target != nullptr)) {
            (lwi_global(target) + threadIdx.x)[shared.bin_offsets[bin] + row * Tuning::threads] = key;
        }
    }
}

/* Also takes the block's next ticket, while it would wait for the look-back anyway. */
template <typename Tuning>
LWI_DEVICE void split_tile(const sort_arguments &sort, uint32_t tile,
                           split_shared<Tuning> &shared) {
    using Key = typename Tuning::key;
    using bits = key_bits<Key>;
    const split_stage &stage = shared.stage;
    const bin_selector selector = {sort.order, stage.shift, stage.bin_flip, stage.bin_mask};
    const int64_t begin = int64_t(tile) * Tuning::tile;
    const int present = int(lwi_min(Tuning::tile, sort.count - begin));
    uint32_t *own_bins = shared.warp_bins[lwi_warp()];

    /* Padding is in the highest bin for every digit, so it stays at the end of the tile. */
    const auto padding = bits(lwi_floating<Key> ? ~uint64_t(0) : ~sort.order.flip);
    key_number<Key> keys[Tuning::rows];
    load_rows<Tuning>(lwi_global(static_cast<const bits *>(stage.source.keys)) + begin, present, padding, keys);
#pragma unroll
    for (int row = 0; row < Tuning::rows; row++) {
        atomicAdd(&own_bins[bin_of<Key>(bits(keys[row]), selector)], 1U);
    }
    __syncthreads();
    const bin_span span = place_bins(sort, tile, shared);
    __syncthreads();

    /* Read again, so that the compiler recomputes the bins rather than holding them all. */
    const bin_selector again = {sort.order, stage.shift, stage.bin_flip, stage.bin_mask};
    uint32_t routes[Tuning::rows];
    if (threadIdx.x == Tuning::threads - 1 && Tuning::pairs && stage.source.values != nullptr && SORT_PV) {
        prefetch_tile<Tuning>(sort, stage.source.values, sort.value_size, tile);
    }
    bin_chain chain;
    chain_view view;
    int64_t bin_start = 0;
#pragma unroll
    for (int row = 0; row < Tuning::rows; row++) {
        routes[row] = take_place(own_bins, bin_of<Key>(bits(keys[row]), again));
        reinterpret_cast<bits *>(shared.grouped)[routes[row]] = bits(keys[row]);
        if (row == (Tuning::rows - 1) * SORT_EARLY / 8 && threadIdx.x < BINS) {
            chain = open_bin_chain(sort, tile, stage.splits_before);
            read_groups(chain, 0, view);
            read_tiles(chain, view);
            bin_start = sort.plan->bin_starts[stage.digit][threadIdx.x];
        }
    }
    __syncwarp();
    clear_bins(own_bins);
    if (threadIdx.x == Tuning::threads - 1) {
        draw_ticket(sort, shared);
    }
    if (threadIdx.x < BINS) {
        shared.bin_offsets[threadIdx.x] =
            bin_start + int64_t(count_earlier(chain, view)) - span.start;
    }
    __syncthreads();

    if (present == Tuning::tile && stage.target.keys != nullptr) {
        write_keys<Tuning, true>(again, present, routes, shared);
    } else {
        write_keys<Tuning, false>(again, present, routes, shared);
    }
    if constexpr (Tuning::pairs) {
        move_values(sort, begin, present, routes, shared);
    }
}

#endif
