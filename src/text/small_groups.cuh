/* The kernels for small groups. A block takes a window of slots, and packs the groups there that
 * have some mark into one tile after another. */
#ifndef LWI_TEXT_SMALL_GROUPS_CUH
#define LWI_TEXT_SMALL_GROUPS_CUH

#include "cuda/flags.cuh"
#include "text/tile_order.cuh"

static_assert(suffix_tuning::text_window + suffix_tuning::tile + LWI_PACKET_BYTES <= 1 << 16);

/* Bit i says whether slot i of a packet has the mark. */
LWI_DEVICE uint32_t slots_marked(uint4 marks, uint32_t mark) {
    const uint32_t mask = lwi_repeat(uint8_t(mark));
    return lwi_nonzero_bytes(marks.x & mask) | lwi_nonzero_bytes(marks.y & mask) << 4 |
           lwi_nonzero_bytes(marks.z & mask) << 8 | lwi_nonzero_bytes(marks.w & mask) << 12;
}

LWI_DEVICE uint4 load_marks(const suffix_sort &sort, int64_t slot, int64_t end) {
    return slot < end ? *reinterpret_cast<const uint4 *>(sort.marks + slot) : uint4{};
}

/* A warp finds each window's start. The last window is empty. */
LWI_DEVICE void find_windows(const suffix_sort &sort, lwi_no_shared &) {
    const int64_t window = int64_t(blockIdx.x) * (suffix_tuning::threads / LWI_WARP) + lwi_warp();
    if (window > sort.window_count) {
        return;
    }
    int64_t begin = window * sort.window_slots;
    for (uint32_t found = UINT32_MAX; found == UINT32_MAX;) {
        const uint32_t first = lwi_lane() * LWI_PACKET_BYTES;
        const uint4 marks = load_marks(sort, begin + first, sort.slots);
        const auto starts = uint16_t(slots_marked(marks, HEAD) | ~slots_marked(marks, TIED));
        found =
            __reduce_min_sync(LWI_ALL_LANES, starts != 0 ? first + __ffs(starts) - 1 : UINT32_MAX);
        begin += min(found, uint32_t(LWI_WARP * LWI_PACKET_BYTES));
    }
    int64_t block = 0; /* the first that ends after `begin` */
    for (int64_t end = sort.shape.groups; block < end;) {
        const int64_t middle = (block + end) / 2;
        const bool earlier = block_start(sort.shape, middle + 1) <= begin;
        block = earlier ? middle + 1 : block;
        end = earlier ? end : middle;
    }
    if (lwi_lane() == 0) {
        sort.windows[window] = {begin, block};
    }
}

/* Slots of one block in one window, counted from a `base` that is aligned for packets of marks. */
struct slot_span {
    int64_t base;
    int begin;
    int end;
};

/* Calls body(block, span) for each block that has slots in this window and is not tiny. */
template <typename Body>
LWI_DEVICE void for_each_span(const suffix_sort &sort, const Body &body) {
    const slot_window window = sort.windows[blockIdx.x];
    const int64_t window_end = sort.windows[blockIdx.x + 1].begin;
#pragma unroll 1
    for (int64_t index = window.block; index < sort.shape.groups; index++) {
        const text_block block = block_at(sort, index);
        const int64_t begin = lwi_max(window.begin, block.start);
        const int64_t end = lwi_min(window_end, block.start + block.length);
        if (begin >= window_end) {
            return;
        }
        const int64_t base = begin - begin % LWI_PACKET_BYTES;
        if (begin < end && !is_tiny(sort, block.length)) {
            body(block, slot_span{base, int(begin - base), int(end - base)});
        }
    }
}

using tile_slots = uint16_t[suffix_tuning::tile + 1];

/* Takes as many marked groups from the span as fit a tile, sets their items' slots and ranges, and
 * returns the number of items. Synchronises first and last. */
LWI_DEVICE int take_groups(const suffix_sort &sort, uint32_t mark, slot_span &span,
                           tile_slots &slots, ranges_shared &shared) {
    /* For now the counters hold each group's first item, and an item's range its group's number. */
    int count = 0;
    int groups = 0;
    while (span.begin < span.end && count <= suffix_tuning::tile) {
        const int aligned = span.begin - span.begin % LWI_PACKET_BYTES;
        const int first = aligned + int(threadIdx.x) * LWI_PACKET_BYTES;
        const uint4 marks = load_marks(sort, span.base + first, span.base + span.end);
        uint32_t items = slots_marked(marks, mark) & ~0U << max(span.begin - first, 0) &
                         ~(~0U << min(max(span.end - first, 0), int(LWI_PACKET_BYTES)));
        const uint32_t heads = slots_marked(marks, HEAD) & items;
        uint32_t total = 0;
        const uint32_t before =
            sum_before(uint32_t(__popc(heads) << 16 | __popc(items)), shared.scan, &total);
        int group = groups + int(before >> 16) - 1;
        for (int item = count + uint16_t(before); items != 0 && item <= suffix_tuning::tile;
             item++) {
            const int bit = __ffs(int(items)) - 1;
            items &= items - 1;
            if ((heads >> bit & 1) != 0) {
                shared.counters[++group] = item;
            }
            slots[item] = uint16_t(first + bit);
            shared.ranges[item].begin = uint16_t(group);
        }
        count += uint16_t(total);
        groups += int(total >> 16);
        span.begin = aligned + suffix_tuning::threads * LWI_PACKET_BYTES;
    }
    if (count <= suffix_tuning::tile && threadIdx.x == 0) {
        shared.counters[groups] = count;
    }
    __syncthreads();
    if (count > suffix_tuning::tile) {
        count = int(shared.counters[shared.ranges[suffix_tuning::tile].begin]);
        span.begin = slots[count];
    }
    for (int item = int(threadIdx.x); item < count; item += suffix_tuning::threads) {
        const uint32_t *bounds = &shared.counters[shared.ranges[item].begin];
        shared.ranges[item] = {uint16_t(bounds[0]), uint16_t(bounds[1])};
    }
    __syncthreads();
    return count;
}

struct sort_small_shared : order_shared {
    tile_slots slots;
};

/* A tile of small groups. */
struct small_tile {
    text_block block;
    int64_t base;
    int count;
    bool compares; /* the block is being finished by text */
};

/* An item's record holds its position, last byte, new group's head, and whether it is stale. */
enum { HEAD_SHIFT = POSITION_BITS + 8, STALE_SHIFT = 63 };

/* A new group's counter holds its length, and above that the OR of its last bytes and the OR of
 * their complements. If those share no bit the bytes are all alike, and the transform does not
 * depend on the group's order. The block's own rotation is like no other, as its place matters. */
enum { LENGTH_BITS = 16, LENGTH_MASK = (1 << LENGTH_BITS) - 1 };

LWI_DEVICE uint32_t byte_signature(int64_t position, uint32_t byte) {
    return (position == 0 ? UINT16_MAX : byte << 8 | (byte ^ UINT8_MAX)) << LENGTH_BITS;
}

LWI_DEVICE bool has_unlike_bytes(uint32_t counter) {
    return (counter >> 8 & counter) >> LENGTH_BITS != 0;
}

LWI_DEVICE uint64_t load_record(const suffix_sort &sort, const small_tile &tile, int64_t slot) {
    const int64_t position = load_index(sort, sort.order, slot);
    const uint8_t *byte = !tile.compares ? sort.marks + slot
                          : sort.round == 1
                              ? last_byte_of(sort, tile.block, position)
                              : sort.last_bytes + (slot - tile.block.start + tile.block.offset);
    return position | uint64_t(*byte) << POSITION_BITS;
}

/* Takes a place in the item's new group. Its spot then holds its record instead of its key, and if
 * it is the head, the group's depth instead of its range. `items` gives each place's spot. */
LWI_DEVICE void join_group(const small_tile &tile, tile_route route, uint64_t record,
                           uint32_t depth, sort_small_shared &shared) {
    const uint32_t spot = uint16_t(route);
    const uint32_t head = shared.ranges[spot].begin;
    const uint32_t byte = uint8_t(record >> POSITION_BITS);
    const uint32_t seen = atomicAdd(&shared.counters[head], 1U);
    if (tile.compares) {
        const uint32_t signature = byte_signature(record & POSITION_MASK, byte);
        if ((signature & ~seen) != 0) {
            atomicOr(&shared.counters[head], signature);
        }
        const uint64_t key = shared.keys[spot];
        if ((seen & LENGTH_MASK) == 0) {
            shared.depths[spot] = depth_between(tile.block, depth, true, key, key);
        }
    }
    const bool stale = tile.compares || (byte & STALE) != 0 || head != route >> 16;
    shared.keys[spot] = record | uint64_t(head) << HEAD_SHIFT | uint64_t(stale) << STALE_SHIFT;
    shared.items[head + (seen & LENGTH_MASK)] = uint16_t(spot);
}

/* What a thread has left for later rounds. */
struct work_left {
    uint32_t marks;
    uint64_t cost;
};

LWI_DEVICE void leave_open(const suffix_sort &sort, const text_block &block, int64_t slot,
                           uint32_t length, uint32_t depth, work_left &left) {
    sort.depths[slot] = depth;
    const uint64_t cost = cost_of(block, length, depth);
    if (cost != 0) { /* Equal rotations stay marked, but do not ask for another round. */
        const bool too_slow = cost > uint64_t(lwi_max(suffix_tuning::small_cost, sort.slots / 2)) ||
                              sort.round >= suffix_tuning::most_text_rounds;
        left.marks |= OPEN;
        left.cost += too_slow ? budget_of(block) + 1 : cost;
    }
}

LWI_DEVICE void write_place(const suffix_sort &sort, const small_tile &tile, int place,
                            work_left &left, const sort_small_shared &shared) {
    const int spot = shared.items[place];
    const uint64_t record = shared.keys[spot];
    const int head = int(record >> HEAD_SHIFT) % suffix_tuning::tile;
    const uint32_t counter = shared.counters[head];
    const uint32_t length = counter & LENGTH_MASK;
    const bool open = length > 1 && has_unlike_bytes(counter);
    const uint32_t mark = (place == head ? HEAD : 0) | (length > 1 ? TIED : 0) | (open ? OPEN : 0) |
                          (record >> STALE_SHIFT != 0 ? STALE : 0);
    const int64_t slot = tile.base + shared.slots[place];
    store_index(sort, sort.order, slot, record & POSITION_MASK);
    sort.marks[slot] = uint8_t(mark);
    left.marks |= mark & TIED;
    if (tile.compares) {
        sort.last_bytes[slot - tile.block.start + tile.block.offset] =
            uint8_t(record >> POSITION_BITS);
    }
    if ((record & POSITION_MASK) == 0 && sort.rotates) {
        sort.indices[tile.block.index] = slot - (place - head) - tile.block.start;
    }
    if (open && place == head) {
        leave_open(sort, tile.block, slot, length, shared.depths[spot], left);
    }
}

LWI_DEVICE bool any_keys_differ(int count, const order_shared &shared) {
    bool differ = false;
    for (int item = int(threadIdx.x); item < count; item += suffix_tuning::threads) {
        differ |= shared.keys[item] != shared.keys[shared.ranges[item].begin];
    }
    return __syncthreads_or(differ) != 0;
}

LWI_DEVICE void report_round(uint32_t *word, const suffix_sort &sort, bool happened) {
    if (__any_sync(LWI_ALL_LANES, happened) != 0 && lwi_lane() == 0) {
        *word = sort.round;
    }
}

LWI_DEVICE void sort_tile(const suffix_sort &sort, const small_tile &tile, work_left &left,
                          sort_small_shared &shared) {
    const auto source_of = [&](int item) {
        const item_range group = shared.ranges[item];
        const int64_t head = tile.base + shared.slots[group.begin];
        return key_source{load_index(sort, sort.order, tile.base + shared.slots[item]),
                          sort.step == 0 ? sort.depths[head] : 0,
                          head + (group.end - group.begin) / 2};
    };
    find_keys(sort, tile.block, tile.compares, tile.count, source_of, shared);
    if (sort.step != 0) {
        const bool splits = any_keys_differ(tile.count, shared);
        report_round(&sort.progress->split_round, sort, splits && threadIdx.x == 0);
        if (!splits) {
            left.marks |= TIED;
            return;
        }
    }
    tile_route routes[suffix_tuning::rows];
    order_tile(tile.count, routes, shared);
    uint64_t records[suffix_tuning::rows];
    uint32_t depths[suffix_tuning::rows];
#pragma unroll
    for (int row = 0; row < suffix_tuning::rows; row++) {
        const int item = min(row_item(row), tile.count - 1);
        records[row] = load_record(sort, tile, tile.base + shared.slots[item]);
        depths[row] = tile.compares ? sort.depths[tile.base + shared.slots[routes[row] >> 16]] : 0;
    }
#pragma unroll
    for (int row = 0; row < suffix_tuning::rows; row++) {
        if (row_item(row) < tile.count) {
            join_group(tile, routes[row], records[row], depths[row], shared);
        }
    }
    __syncthreads();
#pragma unroll 1
    for (int place = int(threadIdx.x); place < tile.count; place += suffix_tuning::threads) {
        write_place(sort, tile, place, left, shared);
    }
}

/* One round. The first takes every small group, and leaves it at least KEY_BYTES deep. */
LWI_DEVICE void sort_small_groups(const suffix_sort &sort, sort_small_shared &shared) {
    for_each_span(sort, [&](const text_block &block, slot_span span) {
        const bool hard = __syncthreads_or(threadIdx.x == 0 && is_hard(sort, block)) != 0;
        if (sort.round > 1 && hard != (sort.step != 0)) {
            return;
        }
        work_left left = {};
        while (span.begin < span.end) {
            const int count =
                take_groups(sort, sort.step == 0 ? OPEN : TIED, span, shared.slots, shared);
            if (count != 0) {
                sort_tile(sort, {block, span.base, count, !hard}, left, shared);
            }
        }
        charge_warp(sort, block, left.cost);
        report_round(&sort.progress->open_round, sort, (left.marks & OPEN) != 0);
        report_round(&sort.progress->tied_round, sort, (left.marks & TIED) != 0);
    });
}

struct rank_small_shared : ranges_shared {
    tile_slots slots;
};

/* A small group's rank is its head. */
LWI_DEVICE void rank_small_groups(const suffix_sort &sort, rank_small_shared &shared) {
    for_each_span(sort, [&](const text_block &block, slot_span span) {
        if (!is_hard(sort, block)) {
            return;
        }
        while (span.begin < span.end) {
            const int count = take_groups(sort, STALE, span, shared.slots, shared);
#pragma unroll 4
            for (int item = int(threadIdx.x); item < count; item += suffix_tuning::threads) {
                const int64_t slot = span.base + shared.slots[item];
                const int64_t head = span.base + shared.slots[shared.ranges[item].begin];
                store_index(sort, sort.ranks, block.start + load_index(sort, sort.order, slot),
                            head - block.start);
                sort.marks[slot] &= uint8_t(~STALE);
            }
        }
    });
}

/* Other blocks' last bytes were written as they were sorted. */
LWI_DEVICE void write_hard_blocks(const suffix_sort &sort, lwi_no_shared &) {
    for_each_span(sort, [&](const text_block &block, slot_span span) {
        if (!is_hard(sort, block)) {
            return;
        }
#pragma unroll 4
        for (int i = span.begin + int(threadIdx.x); i < span.end; i += suffix_tuning::threads) {
            const int64_t slot = span.base + i;
            sort.last_bytes[slot - block.start + block.offset] =
                __ldg(last_byte_of(sort, block, load_index(sort, sort.order, slot)));
        }
    });
}

#endif
