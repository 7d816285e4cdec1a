/* Finding the small groups that have some mark. One kernel lists spans of slots with about equal
 * numbers of them. The next one's blocks take spans in turn, and pack their groups into tiles. */
#ifndef LWI_TEXT_SPANS_CUH
#define LWI_TEXT_SPANS_CUH

#include "cuda/flags.cuh"
#include "text/tile_order.cuh"

/* Bit i says whether slot i of a packet has the mark. */
LWI_DEVICE uint32_t slots_marked(uint4 marks, uint32_t mark) {
    const uint32_t mask = lwi_repeat(uint8_t(mark));
    return lwi_nonzero_bytes(uint4{marks.x & mask, marks.y & mask, marks.z & mask, marks.w & mask});
}

LWI_DEVICE uint4 load_marks(const suffix_sort &sort, int64_t slot, int64_t end) {
    return slot < end ? *reinterpret_cast<const uint4 *>(sort.marks + slot) : uint4{};
}

enum { WARP_MARKS = LWI_WARP * LWI_PACKET_BYTES };

/* A warp finds the first slot from an aligned one on that is not inside a small group. */
LWI_DEVICE int64_t next_boundary(const suffix_sort &sort, int64_t slot) {
    const uint32_t first = lwi_lane() * LWI_PACKET_BYTES;
    for (;; slot += WARP_MARKS) {
        const uint4 marks = load_marks(sort, slot + first, sort.slots);
        const auto starts = uint16_t(slots_marked(marks, HEAD) | ~slots_marked(marks, TIED));
        const uint32_t found =
            __reduce_min_sync(LWI_ALL_LANES, starts != 0 ? first + __ffs(starts) - 1 : UINT32_MAX);
        if (found != UINT32_MAX) {
            return slot + found;
        }
    }
}

/* Whether this round has any business with a block. The first seeks stale groups, which all are. */
LWI_DEVICE bool takes_part(const suffix_sort &sort, const text_block &block) {
    if (!sort.compares) {
        return !is_tiny(sort, block.length);
    }
    return !is_tiny(sort, block.length) &&
           (sort.step != 0 ? is_hard(sort, block) : sort.sought == STALE || !is_hard(sort, block));
}

/* A warp counts the sought slots of a window. */
LWI_DEVICE uint32_t count_sought(const suffix_sort &sort, int64_t begin, int64_t block_index) {
    const int64_t end = lwi_min(begin + sort.window_slots, sort.slots);
    if (block_index == sort.shape.groups) {
        return 0;
    }
    const text_block block = block_at(sort, block_index);
    if (block.start + block.length >= end && !takes_part(sort, block)) {
        return 0;
    }
    if (sort.sought == 0) {
        return sort.window_slots;
    }
    const uint32_t mask = lwi_repeat(uint8_t(sort.sought));
    uint32_t count = 0;
#pragma unroll
    for (int first = 0; first < suffix_tuning::window; first += WARP_MARKS) {
        const uint4 marks = load_marks(sort, begin + first + lwi_lane() * LWI_PACKET_BYTES, end);
        count += __popc(marks.x & mask) + __popc(marks.y & mask) + __popc(marks.z & mask) +
                 __popc(marks.w & mask);
    }
    return __reduce_add_sync(LWI_ALL_LANES, count);
}

struct windows_shared {
    slot_span windows[suffix_tuning::warps];
    uint32_t counts[suffix_tuning::warps];
};

/* A warp for each window, which has the groups that start in it. */
LWI_DEVICE void list_spans(const suffix_sort &sort, windows_shared &shared) {
    const int64_t begin =
        (int64_t(blockIdx.x) * suffix_tuning::warps + lwi_warp()) * sort.window_slots;
    slot_span window = {};
    window.block =
        find_block(sort, begin, [&](int64_t block) { return block_start(sort.shape, block + 1); });
    const uint32_t count = count_sought(sort, begin, window.block);
    if (count != 0) {
        window.begin = next_boundary(sort, begin);
        window.end = next_boundary(sort, begin + sort.window_slots);
    }
    if (lwi_lane() == 0) {
        shared.windows[lwi_warp()] = window;
        shared.counts[lwi_warp()] = count;
    }
    __syncthreads();
    if (threadIdx.x != 0) {
        return;
    }
    uint32_t spans = 0; /* which take the windows' place */
    uint32_t items = sort.span_items;
    for (int i = 0; i < suffix_tuning::warps; i++) {
        if (shared.counts[i] != 0 && items >= uint32_t(sort.span_items)) {
            shared.windows[spans++] = shared.windows[i];
            items = 0;
        } else if (shared.counts[i] != 0) {
            shared.windows[spans - 1].end = shared.windows[i].end;
        }
        items += shared.counts[i];
    }
    const uint32_t first = spans != 0 ? atomicAdd(&sort.queue->listed, spans) : 0;
    for (uint32_t i = 0; i < spans; i++) {
        sort.spans[first + i] = shared.windows[i];
    }
}

/* A block, and the slot from which a span's slots in it are counted. That is aligned for packets.
 */
struct span_origin {
    text_block block;
    int64_t base;
};

/* From that slot on. All but the marks serve only a sort that compares. */
struct span_arrays {
    uint8_t *marks;
    uint32_t *order;
    uint8_t *last_bytes;
    const uint32_t *notes;
    uint32_t *next_notes;
};

struct slot_range {
    int begin;
    int end;
};

static_assert(suffix_tuning::warps * suffix_tuning::window + suffix_tuning::tile +
                  LWI_PACKET_BYTES <=
              1 << 16);

struct spans_shared {
    uint16_t slots[suffix_tuning::tile + 1]; /* each item's, from the base */
    slot_span rest;                          /* of the span in hand */
    span_origin origin;
    span_arrays arrays;
    slot_range range; /* empty when nothing is left */
};

LWI_DEVICE span_arrays arrays_of(const spans_shared &shared) {
    const span_arrays &arrays = shared.arrays;
    return {lwi_global(arrays.marks), lwi_global(arrays.order), lwi_global(arrays.last_bytes),
            lwi_global(arrays.notes), lwi_global(arrays.next_notes)};
}

LWI_DEVICE slot_span span_at(const suffix_sort &sort, uint32_t ticket) {
    return ticket < sort.queue->listed ? sort.spans[ticket] : slot_span{0, 0, -1};
}

/* One thread moves on to the next block's slots in the span in hand, or in another. */
LWI_DEVICE void take_range(const suffix_sort &sort, spans_shared &shared) {
    shared.range = {};
    for (slot_span rest = shared.rest; rest.block >= 0;) {
        if (rest.block == sort.shape.groups || rest.begin >= rest.end) {
            rest = span_at(sort, gridDim.x + atomicAdd(&sort.queue->taken, 1U));
            continue;
        }
        const text_block block = block_at(sort, rest.block++);
        const int64_t begin = lwi_max(rest.begin, block.start);
        const int64_t end = lwi_min(rest.end, block.start + block.length);
        rest.begin = lwi_max(begin, end);
        if (begin < end && takes_part(sort, block)) {
            const int64_t base = begin - begin % LWI_PACKET_BYTES;
            shared.rest = rest;
            shared.origin = {block, base};
            uint8_t *last_bytes =
                sort.rotates ? sort.last_bytes + (base - block.start + block.offset) : sort.marks;
            shared.arrays = {sort.marks + base, static_cast<uint32_t *>(sort.order) + base,
                             last_bytes, sort.notes + base, sort.next_notes + base};
            shared.range = {int(begin - base), int(end - base)};
            return;
        }
    }
}

/* Calls body(range), with shared.origin set, until no listed span is left. */
template <typename Body>
LWI_DEVICE void for_each_range(const suffix_sort &sort, spans_shared &shared, const Body &body) {
    if (threadIdx.x == 0) {
        shared.rest = span_at(sort, blockIdx.x);
    }
    for (;;) {
        if (threadIdx.x == 0) {
            take_range(sort, shared);
        }
        __syncthreads();
        if (shared.range.end == 0) {
            return;
        }
        body(shared.range);
        __syncthreads();
    }
}

struct tile_shared : order_shared, spans_shared {};

/* Takes as many sought groups from the range as fit a tile, sets their items' slots and ranges, and
 * returns the number of items. Synchronises first and last. */
LWI_DEVICE int take_groups(const suffix_sort &sort, slot_range &rest, tile_shared &shared) {
    /* For now the counters hold each group's first item, and an item's range its group's number. */
    const int64_t base = shared.origin.base;
    int count = 0;
    int groups = 0;
    while (rest.begin < rest.end && count <= suffix_tuning::tile) {
        const int aligned = rest.begin - rest.begin % LWI_PACKET_BYTES;
        const int first = aligned + int(threadIdx.x) * LWI_PACKET_BYTES;
        const uint4 marks = load_marks(sort, base + first, base + rest.end);
        uint32_t items = slots_marked(marks, sort.sought) & ~0U << max(rest.begin - first, 0) &
                         ~(~0U << min(max(rest.end - first, 0), int(LWI_PACKET_BYTES)));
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
            shared.slots[item] = uint16_t(first + bit);
            shared.ranges[item].begin = uint16_t(group);
        }
        count += uint16_t(total);
        groups += int(total >> 16);
        rest.begin = aligned + suffix_tuning::threads * LWI_PACKET_BYTES;
    }
    if (count <= suffix_tuning::tile && threadIdx.x == 0) {
        shared.counters[groups] = count;
    }
    __syncthreads();
    if (count > suffix_tuning::tile) {
        count = int(shared.counters[shared.ranges[suffix_tuning::tile].begin]);
        rest.begin = shared.slots[count];
    }
    for (int item = int(threadIdx.x); item < count; item += suffix_tuning::threads) {
        const uint32_t *bounds = &shared.counters[shared.ranges[item].begin];
        shared.ranges[item] = {uint16_t(bounds[0]), uint16_t(bounds[1])};
    }
    __syncthreads();
    return count;
}

/* Calls body(count) for each tile of sought groups. */
template <typename Body>
LWI_DEVICE void for_each_tile(const suffix_sort &sort, tile_shared &shared, const Body &body) {
    for_each_range(sort, shared, [&](slot_range rest) {
        while (rest.begin < rest.end) {
            const int count = take_groups(sort, rest, shared);
            if (count != 0) {
                body(count);
            }
        }
    });
}

#endif
