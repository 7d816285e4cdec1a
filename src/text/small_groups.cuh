/* The kernels for small groups. */
#ifndef LWI_TEXT_SMALL_GROUPS_CUH
#define LWI_TEXT_SMALL_GROUPS_CUH

#include "text/pivot_keys.cuh"
#include "text/spans.cuh"

/* A sort that compares has one round by plain keys and then rounds by pivots, which both write the
 * last bytes and leave open only the groups that need an order. Doubling's rounds are by ranks,
 * after one by plain keys if it does not compare. */
enum round_kind { FIRST_ROUND, PIVOT_ROUND, DOUBLING_ROUND };

/* What does not change stays in shared memory, to spare registers. */
struct small_tile {
    const text_block &block;
    const int64_t &base;
    int count;
};

/* An item's record holds its position, the head of its new group, and that of its old one, or any
 * other if its rank is stale. In a sort that compares, its last byte tops its position. */
enum { BYTE_SHIFT = 32, HEAD_SHIFT = POSITION_BITS, OLD_HEAD_SHIFT = HEAD_SHIFT + 12 };
static_assert(suffix_tuning::tile <= 1 << (OLD_HEAD_SHIFT - HEAD_SHIFT));

/* A new group's counter holds its signature above its length. */
enum { LENGTH_BITS = 16, LENGTH_MASK = (1 << LENGTH_BITS) - 1 };

LWI_DEVICE void find_first_keys(const suffix_sort &sort, const small_tile &tile,
                                tile_shared &shared) {
    const span_arrays arrays = arrays_of(shared);
    const short_text text = short_text_of(sort, tile.block);
    const auto start_of = [&](int item) {
        return arrays.order[shared.slots[item]] +
               arrays.notes[shared.slots[shared.ranges[item].begin]];
    };
#pragma unroll 1
    for (int row = 0; row_item(row) < tile.count; row += suffix_tuning::batch) {
        uint32_t slots[suffix_tuning::batch];
        uint32_t bytes[suffix_tuning::batch];
#pragma unroll
        for (int i = 0; i < suffix_tuning::batch; i++) {
            slots[i] = shared.slots[min(row_item(row + i), tile.count - 1)];
            bytes[i] = last_byte(text, arrays.order[slots[i]]);
        }
        find_plain_batch(text, row, tile.count, start_of, shared);
#pragma unroll
        for (int i = 0; i < suffix_tuning::batch; i++) {
            if (row_item(row + i) < tile.count) {
                arrays.last_bytes[slots[i]] = uint8_t(bytes[i]);
            }
        }
    }
}

LWI_DEVICE bool find_later_keys(const suffix_sort &sort, const small_tile &tile,
                                tile_shared &shared) {
    const span_arrays arrays = arrays_of(shared);
    const auto member_of = [&](int item) {
        const item_range group = shared.ranges[item];
        const uint32_t *notes = arrays.notes + shared.slots[group.begin];
        return group_member{arrays.order[shared.slots[item]], notes[1], notes[0],
                            uint32_t(group.end - group.begin)};
    };
    return find_pivot_keys(sort, tile.block, tile.count, member_of, shared);
}

/* Returns false if they are ranks that split no group. */
LWI_DEVICE bool find_doubling_keys(const suffix_sort &sort, const small_tile &tile,
                                   tile_shared &shared) {
    const auto position_of = [&](int item) {
        return load_index(sort, sort.order, tile.base + shared.slots[item]);
    };
    if (sort.step == 0) {
        const auto start_of = [&](int item) {
            return position_of(item) +
                   sort.notes[tile.base + shared.slots[shared.ranges[item].begin]];
        };
        find_plain_keys(text_of(sort, tile.block), tile.count, start_of, shared);
        return true;
    }
    find_rank_keys(sort, tile.block, tile.count, position_of, shared);
    __syncthreads();
    bool differ = false;
    for (int item = int(threadIdx.x); item < tile.count; item += suffix_tuning::threads) {
        differ |= shared.keys[item] != shared.keys[shared.ranges[item].begin];
    }
    const bool splits = __syncthreads_or(differ) != 0;
    if (threadIdx.x == 0) {
        *(splits ? &sort.progress->split_pass : &sort.progress->tied_pass) = sort.pass;
    }
    return splits;
}

/* Each item takes a place in its new group, and `items` gives each place's spot. The spot then has
 * the item's record instead of its key, and after pivots its gain in depth instead of its range. */
template <round_kind Kind>
LWI_DEVICE void join_groups(const suffix_sort &sort, const small_tile &tile,
                            const tile_route (&routes)[suffix_tuning::rows], tile_shared &shared) {
    int64_t positions[suffix_tuning::rows];
    uint32_t bytes[suffix_tuning::rows]; /* last bytes, or marks when doubling */
#pragma unroll
    for (int row = 0; row < suffix_tuning::rows; row++) {
        const uint32_t slot = shared.slots[min(row_item(row), tile.count - 1)];
        if constexpr (Kind == DOUBLING_ROUND) {
            positions[row] = load_index(sort, sort.order, tile.base + slot);
            bytes[row] = arrays_of(shared).marks[slot];
        } else {
            positions[row] = arrays_of(shared).order[slot];
            bytes[row] = arrays_of(shared).last_bytes[slot];
        }
    }
#pragma unroll
    for (int row = 0; row < suffix_tuning::rows; row++) {
        if (row_item(row) >= tile.count) {
            break;
        }
        const uint32_t spot = uint16_t(routes[row]);
        const uint32_t head = shared.ranges[spot].begin;
        const uint32_t seen = atomicAdd(&shared.counters[head], 1U);
        uint32_t old_head = routes[row] >> 16;
        uint64_t record = positions[row];
        if constexpr (Kind == DOUBLING_ROUND) {
            old_head = (bytes[row] & STALE) != 0 ? head ^ 1 : old_head;
        } else {
            const uint32_t signature = signature_of(uint32_t(record), bytes[row]) << LENGTH_BITS;
            if ((signature & ~seen) != 0) {
                atomicOr(&shared.counters[head], signature);
            }
            record |= uint64_t(bytes[row]) << BYTE_SHIFT;
        }
        if constexpr (Kind == PIVOT_ROUND) {
            shared.gains[spot] = pivot_gain(shared.keys[spot], shared.keys[spot]);
        }
        shared.keys[spot] =
            record | uint64_t(head) << HEAD_SHIFT | uint64_t(old_head) << OLD_HEAD_SHIFT;
        shared.items[head + (seen & LENGTH_MASK)] = uint16_t(spot);
    }
}

/* Writes an open group's notes. The best pivot ends in a rare byte, because it may split the others
 * into groups that need no order. One that ends unlike the head is likely to. Returns whether the
 * group needs another round, as equal rotations do not. */
template <round_kind Kind>
LWI_DEVICE bool leave_open(const small_tile &tile, int place, int head, uint64_t record,
                           const tile_shared &shared) {
    uint32_t *notes = arrays_of(shared).next_notes + shared.slots[head];
    const int head_spot = shared.items[head];
    if (uint32_t(record) == 0 || uint8_t((record ^ shared.keys[head_spot]) >> BYTE_SHIFT) != 0) {
        notes[1] = uint32_t(record);
    }
    if (place != head) {
        return false;
    }
    const uint32_t depth = arrays_of(shared).notes[shared.slots[record >> OLD_HEAD_SHIFT]] +
                           (Kind == FIRST_ROUND ? KEY_BYTES : shared.gains[head_spot]);
    notes[0] = min(depth, uint32_t(tile.block.length));
    return depth < tile.block.length;
}

/* Returns TIED and OPEN for what is left to do. */
template <round_kind Kind>
LWI_DEVICE uint32_t write_place(const suffix_sort &sort, const small_tile &tile, int place,
                                const tile_shared &shared) {
    const uint64_t record = shared.keys[shared.items[place]];
    const uint32_t head = uint32_t(record >> HEAD_SHIFT) % suffix_tuning::tile;
    const uint32_t counter = shared.counters[head];
    const uint32_t slot = shared.slots[place];
    uint32_t left = (counter & LENGTH_MASK) > 1 ? TIED : 0;
    uint32_t mark = left | (uint32_t(place) == head ? HEAD : 0);
    bool is_own = false; /* the block's own rotation */
    if constexpr (Kind == DOUBLING_ROUND) {
        mark |= record >> OLD_HEAD_SHIFT != head ? STALE : 0;
        is_own = sort.rotates && (record & POSITION_MASK) == 0;
        store_index(sort, sort.order, tile.base + slot, record & POSITION_MASK);
    } else {
        mark |= STALE;
        is_own = uint32_t(record) == 0;
        arrays_of(shared).order[slot] = uint32_t(record);
        arrays_of(shared).last_bytes[slot] = uint8_t(record >> BYTE_SHIFT);
        if (left != 0 && needs_order(counter >> LENGTH_BITS)) {
            mark |= OPEN;
            left |= leave_open<Kind>(tile, place, head, record, shared) ? OPEN : 0;
        }
    }
    arrays_of(shared).marks[slot] = uint8_t(mark);
    if (is_own) {
        sort.indices[tile.block.index] = tile.base + shared.slots[head] - tile.block.start;
    }
    return left;
}

template <round_kind Kind>
LWI_DEVICE uint32_t sort_tile(const suffix_sort &sort, const small_tile &tile,
                              tile_shared &shared) {
    if constexpr (Kind == FIRST_ROUND) {
        find_first_keys(sort, tile, shared);
    } else if (!(Kind == PIVOT_ROUND ? find_later_keys(sort, tile, shared)
                                     : find_doubling_keys(sort, tile, shared))) {
        return 0;
    }
    tile_route routes[suffix_tuning::rows];
    order_tile(tile.count, routes, shared);
    join_groups<Kind>(sort, tile, routes, shared);
    __syncthreads();
    uint32_t left = 0;
#pragma unroll 1
    for (int place = int(threadIdx.x); place < tile.count; place += suffix_tuning::threads) {
        left |= write_place<Kind>(sort, tile, place, shared);
    }
    return left;
}

template <round_kind Kind>
LWI_DEVICE void sort_small_groups(const suffix_sort &sort, tile_shared &shared) {
    uint32_t left = 0;
    for_each_tile(sort, shared, [&](int count) {
        left |= sort_tile<Kind>(sort, {shared.origin.block, shared.origin.base, count}, shared);
    });
    left = __reduce_or_sync(LWI_ALL_LANES, left);
    if (lwi_lane() == 0 && (left & OPEN) != 0) {
        sort.progress->open_pass = sort.pass;
    }
    if (lwi_lane() == 0 && (left & TIED) != 0) {
        sort.progress->tied_pass = sort.pass;
    }
}

/* A small group's rank is its head. */
LWI_DEVICE void rank_small_groups(const suffix_sort &sort, tile_shared &shared) {
    for_each_tile(sort, shared, [&](int count) {
        const int64_t base = shared.origin.base;
        const int64_t start = shared.origin.block.start;
#pragma unroll 4
        for (int item = int(threadIdx.x); item < count; item += suffix_tuning::threads) {
            const int64_t slot = base + shared.slots[item];
            const item_range group = shared.ranges[item];
            store_index(sort, sort.ranks, start + load_index(sort, sort.order, slot),
                        base + shared.slots[group.begin] - start);
            sort.marks[slot] = uint8_t((item == group.begin ? HEAD : 0) |
                                       (group.end - group.begin > 1 ? TIED : 0));
        }
    });
}

/* Other blocks' last bytes were written as they were sorted. */
LWI_DEVICE void write_hard_blocks(const suffix_sort &sort, spans_shared &shared) {
    for_each_range(sort, shared, [&](slot_range range) {
        const text_block block = shared.origin.block;
        const int64_t base = shared.origin.base;
#pragma unroll 4
        for (int i = range.begin + int(threadIdx.x); i < range.end; i += suffix_tuning::threads) {
            sort.last_bytes[base + i - block.start + block.offset] =
                last_byte(text_of(sort, block), load_index(sort, sort.order, base + i));
        }
    });
}

#endif
