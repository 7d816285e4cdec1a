/* The kernel that sorts each short group, and each chunk of a long one. A block reads all of a tile
 * before it writes any, so it works in place. */
#ifndef LWI_SEGMENTED_SORT_TILES_CUH
#define LWI_SEGMENTED_SORT_TILES_CUH

#include "segmented/order.cuh"

template <typename Number>
struct sort_tiles_shared {
    union {
        order_shared<Number> order;
        uint64_t units[NETWORK_SLOTS];
    };
    tile_origins origins;
    uint64_t groups[NETWORK_SLOTS >> segmented_tuning::least_level];
    sort_arrays target;
    int64_t skipped; /* see list_entry */
    /* Unless it is 0, a thread's rows of slots are this far apart in the arrays, and are there if
     * its first is and they are among the first `slots`. That spares it their groups' words. */
    uint32_t row_step;
    int slots;
};

/* A group's word has the end of its slots above the array index that slot NETWORK_SLOTS would have,
 * which is never negative. */
enum { GROUP_INDEX_BITS = 48 };

LWI_DEVICE uint64_t group_word(int64_t begin, int64_t length, int first_slot) {
    return uint64_t(first_slot + length) << GROUP_INDEX_BITS |
           uint64_t(begin + NETWORK_SLOTS - first_slot);
}

LWI_DEVICE int64_t index_of(uint64_t word, unsigned slot) {
    return int64_t(word % (uint64_t(1) << GROUP_INDEX_BITS)) + slot - NETWORK_SLOTS;
}

/* Calls body(row, index, is_there) for each of this thread's rows of slots. */
template <typename Number, typename Body>
LWI_DEVICE void for_each_row(const sort_tiles_shared<Number> &shared, int level, Body body) {
    const unsigned thread = lwi_opaque(threadIdx.x);
    const uint64_t *groups = shared.groups;
    if (shared.row_step != 0) {
        const uint64_t word = groups[thread >> level];
        const int64_t first = index_of(word, thread);
        const unsigned step = shared.row_step;
        const int slots =
            thread < unsigned(word >> GROUP_INDEX_BITS) ? shared.slots - int(thread) : 0;
#pragma unroll
        for (int row = 0; row < NETWORK_HELD; row++) {
            body(row, first + uint64_t(step) * row, row * NETWORK_THREADS < slots);
        }
        return;
    }
#pragma unroll
    for (int row = 0; row < NETWORK_HELD; row++) {
        const unsigned slot = row * NETWORK_THREADS + thread;
        const uint64_t word = groups[slot >> level];
        body(row, index_of(word, thread) + row * NETWORK_THREADS,
             slot < unsigned(word >> GROUP_INDEX_BITS));
    }
}

/* `first` is the first of the tile's `groups`. */
template <typename Number>
LWI_DEVICE void find_regularity(const segmented_arguments &sort, int level, list_entry first,
                                int groups, sort_tiles_shared<Number> &shared) {
    const bool alone = level >= NETWORK_LEVEL;
    shared.row_step = alone ? uint32_t(NETWORK_THREADS) : sort.row_step;
    shared.slots =
        alone ? int(lwi_min(first.length - first.skipped, NETWORK_SLOTS)) : groups << level;
}

template <typename Number>
LWI_DEVICE void describe_tile(const segmented_arguments &sort, int level, int64_t tile,
                              sort_tiles_shared<Number> &shared) {
    const int merges = max(level - NETWORK_LEVEL, 0);
    const int groups = NETWORK_SLOTS >> (level - merges);
    const int64_t entries = entry_count(sort, level);
    for (int group = int(threadIdx.x); group < groups; group += NETWORK_THREADS) {
        const int64_t index = tile * groups + group;
        const list_entry entry = index < entries ? entry_at(sort, level, index) : list_entry{};
        shared.groups[group] = group_word(entry.begin + entry.skipped,
                                          lwi_min(entry.length - entry.skipped, NETWORK_SLOTS),
                                          group << (level - merges));
        if (group == 0) {
            find_regularity(sort, level, entry, int(lwi_min(groups, entries - index)), shared);
            shared.skipped = entry.skipped;
            shared.target = sort.sides[merges % 2];
            shared.target.keys = sort.argsort && merges == 0 ? nullptr : shared.target.keys;
        }
    }
}

template <typename Number>
LWI_DEVICE void load_tile(const segmented_arguments &sort, int level,
                          sort_tiles_shared<Number> &shared) {
    const auto padding = last_key<Number>(sort.keys);
    Number bits[NETWORK_HELD];
    with_key_bits<Number>(sort.keys, [&](auto zero) {
        const auto *keys = static_cast<const decltype(zero) *>(sort.input.keys);
        for_each_row(shared, level, [&](int row, int64_t index, bool is_there) {
            bits[row] = is_there ? keys[index] : padding;
        });
    });
#pragma unroll
    for (int row = 0; row < NETWORK_HELD; row++) {
        row_key(shared.order.keys, row) = bits[row];
    }
}

/* Keys that can be had back from their numbers need no origins. Returns whether all could, and then
 * leaves them sorted in shared memory. */
LWI_DEVICE bool sort_directly(const key_format &format, uint32_t (&numbers)[NETWORK_HELD],
                              int level, order_shared<uint32_t> &shared) {
    uint32_t *keys = held_keys(shared.keys);
    if (format.floats || format.order.mask != UINT32_MAX >> (32 - 8 * format.size)) {
        uint32_t lost = 0;
        with_key_kind<uint32_t>(format, [&](auto zero) {
#pragma unroll
            for (int i = 0; i < NETWORK_HELD; i++) {
                lost |= key_of<decltype(zero)>(numbers[i], format.order) ^ keys[i];
            }
        });
        if (__syncthreads_or(lost != 0) != 0) {
            return false;
        }
    }
    sort_words(numbers, level, shared.network);
    with_key_kind<uint32_t>(format, [&](auto zero) {
#pragma unroll
        for (int i = 0; i < NETWORK_HELD; i++) {
            keys[i] = key_of<decltype(zero)>(numbers[i], format.order);
        }
    });
    __syncthreads();
    return true;
}

template <typename Number>
LWI_DEVICE void write_keys(const segmented_arguments &sort, int level, bool sorted,
                           sort_tiles_shared<Number> &shared) {
    Number bits[NETWORK_HELD];
    if (sorted) {
#pragma unroll
        for (int row = 0; row < NETWORK_HELD; row++) {
            bits[row] = row_key(shared.order.keys, row);
        }
    } else {
#pragma unroll
        for (int row = 0; row < NETWORK_HELD; row++) {
            bits[row] = key_at(shared.order.keys, shared.origins.slots[row_slot(row)]);
        }
    }
    with_key_bits<Number>(sort.keys, [&](auto zero) {
        using Bits = decltype(zero);
        auto *keys = lwi_global(static_cast<Bits *>(shared.target.keys));
        for_each_row(shared, level, [&](int row, int64_t index, bool is_there) {
            if (is_there) {
                keys[index] = Bits(bits[row]);
            }
        });
    });
}

template <typename Number>
LWI_DEVICE void write_positions(const segmented_arguments &sort, int level,
                                sort_tiles_shared<Number> &shared) {
    void *values = lwi_global(shared.target.values);
    const int64_t skipped = shared.skipped;
#pragma unroll 4
    for (unsigned slot = threadIdx.x; slot < NETWORK_SLOTS; slot += NETWORK_THREADS) {
        const uint64_t word = shared.groups[slot >> level];
        const unsigned origin = shared.origins.slots[slot];
        const int64_t position = sort.shape.kind == LW_ROWS
                                     ? skipped + (origin & ((1U << level) - 1))
                                     : index_of(word, origin);
        if (slot < unsigned(word >> GROUP_INDEX_BITS)) {
            store_position(sort, values, index_of(word, slot), position);
        }
    }
}

/* Values pass through shared memory one unit at a time. */
template <typename Unit, typename Number>
LWI_DEVICE void write_values(const segmented_arguments &sort, int level,
                             sort_tiles_shared<Number> &shared) {
    const auto units = unsigned(sort.values.size / sizeof(Unit));
    Unit *staged = reinterpret_cast<Unit *>(shared.units);
#pragma unroll 1
    for (unsigned unit = 0; unit < units; unit++) {
        const Unit *source = static_cast<const Unit *>(sort.input.values) + unit;
        Unit *target = lwi_global(static_cast<Unit *>(shared.target.values)) + unit;
        Unit held[NETWORK_HELD];
        for_each_row(shared, level, [&](int row, int64_t index, bool is_there) {
            held[row] = is_there ? source[index * units] : 0;
        });
        __syncthreads();
#pragma unroll
        for (int row = 0; row < NETWORK_HELD; row++) {
            staged[row_slot(row)] = held[row];
        }
        __syncthreads();
#pragma unroll 4
        for (unsigned slot = threadIdx.x; slot < NETWORK_SLOTS; slot += NETWORK_THREADS) {
            const uint64_t word = shared.groups[slot >> level];
            const Unit moved = staged[shared.origins.slots[slot]];
            if (slot < unsigned(word >> GROUP_INDEX_BITS)) {
                target[index_of(word, slot) * units] = moved;
            }
        }
    }
}

template <typename Number>
LWI_DEVICE void sort_tile(const segmented_arguments &sort, int level,
                          sort_tiles_shared<Number> &shared) {
    load_tile(sort, level, shared);
    __syncthreads();
    Number numbers[NETWORK_HELD];
#pragma unroll
    for (int i = 0; i < NETWORK_HELD; i++) {
        numbers[i] = held_keys(shared.order.keys)[i];
    }
    to_numbers(sort.keys, numbers);
    bool sorted = false;
    if constexpr (sizeof(Number) == 4) {
        sorted = sort.values.size == 0 && sort_directly(sort.keys, numbers, level, shared.order);
    }
    if (!sorted) {
        find_order(sort.keys, numbers, level, shared.origins, shared.order);
    }
    if (shared.target.keys != nullptr) {
        write_keys(sort, level, sorted, shared);
    }
    if (sort.argsort) {
        write_positions(sort, level, shared);
    } else if (sort.values.size != 0) {
        with_unit(sort.values.unit,
                  [&](auto zero) { write_values<decltype(zero)>(sort, level, shared); });
    }
}

template <typename Number>
LWI_DEVICE void sort_tiles(const segmented_arguments &sort, sort_tiles_shared<Number> &shared) {
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        sort.summary->merging_tickets = 0;
        sort.summary->merging_done = 0;
    }
    for (tile_cursor at = {most_level_found(sort), blockIdx.x};
         find_level(sort, sort.least_level, at); at.tile += gridDim.x) {
        if (threadIdx.x == NETWORK_THREADS - 1 && sort.tile_bytes != 0) {
            const int64_t begin = (at.tile + gridDim.x) * sort.tile_bytes;
            lwi_prefetch_range(sort.input.keys, begin,
                               lwi_min(begin + sort.tile_bytes, sort.key_bytes));
        }
        describe_tile(sort, at.level, at.tile, shared);
        __syncthreads();
        sort_tile(sort, min(at.level, int(NETWORK_LEVEL)), shared);
        __syncthreads();
    }
}

#endif
