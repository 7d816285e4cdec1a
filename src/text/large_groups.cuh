/* The kernels for large groups: one level of a sample sort with buckets for keys that equal a
 * splitter (Bingmann and Sanders, 2013). Only positions move, since keys are cheap to find again.
 * Nothing is stable, as the final order has no ties that matter. */
#ifndef LWI_TEXT_LARGE_GROUPS_CUH
#define LWI_TEXT_LARGE_GROUPS_CUH

#include "text/tile_order.cuh"

enum {
    MOST_BUCKETS = 2 * suffix_tuning::most_splitters,
    BUCKETS_PER_THREAD = MOST_BUCKETS / suffix_tuning::threads
};

/* A large group, and its part of the arrays of splitters and buckets. */
struct group_split {
    large_group group;
    text_block block;
    int64_t first_splitter; /* its buckets start at twice that */
    int splitters;
    int buckets;
};

LWI_DEVICE group_split split_of(const suffix_sort &sort, uint32_t index) {
    const large_group group = sort.current.groups[index];
    const int64_t room = int64_t(chunks_of(group.length)) * suffix_tuning::splitters_per_chunk;
    const int splitters = int(lwi_min(room, suffix_tuning::most_splitters)) - 1;
    return {group, block_at(sort, group.block),
            int64_t(group.first_chunk) * suffix_tuning::splitters_per_chunk, splitters,
            2 * splitters + 1};
}

/* This block's slots. */
struct group_chunk {
    int64_t begin;
    int count;
};

LWI_DEVICE group_chunk chunk_of(const large_group &group) {
    const int64_t skipped = int64_t(blockIdx.x - group.first_chunk) * suffix_tuning::chunk;
    return {group.begin + skipped, int(lwi_min(group.length - skipped, suffix_tuning::chunk))};
}

/* Before the first split, positions are in order and not stored. */
LWI_DEVICE bool is_untouched(const suffix_sort &sort) {
    return sort.round == 1 && sort.first_level;
}

LWI_DEVICE int64_t position_at(const suffix_sort &sort, const group_split &split, const void *array,
                               int64_t slot) {
    return is_untouched(sort) ? slot - split.block.start : load_index(sort, array, slot);
}

LWI_DEVICE key_source source_at(const suffix_sort &sort, const group_split &split, int64_t slot) {
    return {position_at(sort, split, sort.order, slot), split.group.depth,
            split.group.begin + split.group.length / 2};
}

/* A block for each group. */
LWI_DEVICE void sample_groups(const suffix_sort &sort, order_shared &shared) {
    const group_split split = split_of(sort, blockIdx.x);
    const int spacing =
        min(int(suffix_tuning::samples_per_splitter), suffix_tuning::tile / (split.splitters + 1));
    const int count = spacing * (split.splitters + 1);
    for (int item = int(threadIdx.x); item < count; item += suffix_tuning::threads) {
        shared.ranges[item] = {0, uint16_t(count)};
    }
    for (int bucket = int(threadIdx.x); bucket < split.buckets; bucket += suffix_tuning::threads) {
        sort.cursors[2 * split.first_splitter + bucket] = 0;
    }
    const int64_t stride = split.group.length / count;
    const int longer = int(split.group.length % count); /* strata with one more slot */
    const auto source_of = [&](int item) {
        const uint64_t draw = uint64_t(scramble(item + uint32_t(split.group.length))) << 32;
        const auto within = int64_t(__umul64hi(draw, stride + (item < longer ? 1 : 0)));
        return source_at(sort, split,
                         split.group.begin + item * stride + min(item, longer) + within);
    };
    find_keys(sort, split.block, true, count, source_of, shared);
    tile_route routes[suffix_tuning::rows];
    order_tile(count, routes, shared);
    for (int spot = int(threadIdx.x); spot < count; spot += suffix_tuning::threads) {
        const uint32_t head = shared.ranges[spot].begin;
        const uint32_t place = head + atomicAdd(&shared.counters[head], 1U);
        if (place % spacing == 0 && place != 0) {
            sort.splitters[split.first_splitter + place / spacing - 1] = shared.keys[spot];
        }
    }
}

struct count_shared : key_shared {
    uint64_t splitters[suffix_tuning::most_splitters];
    uint32_t counts[MOST_BUCKETS];
};

/* A block for each chunk notes its slots' buckets, counts them, and sets its positions aside. */
LWI_DEVICE void count_buckets(const suffix_sort &sort, count_shared &shared) {
    const group_split split = split_of(sort, sort.current.owners[blockIdx.x]);
    const group_chunk chunk = chunk_of(split.group);
    for (int bucket = int(threadIdx.x); bucket < split.buckets; bucket += suffix_tuning::threads) {
        shared.counts[bucket] = 0;
        if (bucket < split.splitters) {
            shared.splitters[bucket] = sort.splitters[split.first_splitter + bucket];
        }
    }
#pragma unroll 1
    for (int done = 0; done < chunk.count; done += suffix_tuning::tile) {
        const int64_t first = chunk.begin + done;
        const int count = min(chunk.count - done, int(suffix_tuning::tile));
        const auto source_of = [&](int item) { return source_at(sort, split, first + item); };
        find_keys(sort, split.block, true, count, source_of, shared);
#pragma unroll 2
        for (int item = int(threadIdx.x); item < count; item += suffix_tuning::threads) {
            if (!is_untouched(sort)) {
                store_index(sort, sort.spare, first + item,
                            load_index(sort, sort.order, first + item));
            }
            const int bucket = bucket_among(shared.splitters, split.splitters, shared.keys[item]);
            sort.buckets[first + item] = uint16_t(bucket);
            atomicAdd(&shared.counts[bucket], 1U);
        }
    }
    __syncthreads();
    for (int bucket = int(threadIdx.x); bucket < split.buckets; bucket += suffix_tuning::threads) {
        if (shared.counts[bucket] != 0) {
            atomicAdd(&sort.cursors[2 * split.first_splitter + bucket], shared.counts[bucket]);
        }
    }
}

/* A large group keeps its rank while that is one of its slots, so that losing a few strings at
 * either end does not rewrite the ranks of all the rest. */
LWI_DEVICE int64_t rank_of(const large_group &group) {
    const bool inside = group.rank >= group.begin && group.rank < group.begin + group.length;
    return inside ? group.rank : group.begin + group.length / 2;
}

/* The bucket as a group, without its slots. Adds what comparing it would cost. */
LWI_DEVICE large_group describe_bucket(const suffix_sort &sort, const group_split &split,
                                       int bucket, int64_t length, uint64_t &cost) {
    large_group part = split.group;
    part.length = length;
    if (sort.step != 0) {
        part.rank = sort.first_level ? rank_of(split.group) : part.rank;
        return part;
    }
    if (length == 0 || bucket == 0 || bucket == split.buckets - 1) {
        cost += part.depth >= KEY_BYTES ? cost_of(split.block, length, part.depth) : 0;
        return part;
    }
    const uint64_t *splitters = sort.splitters + split.first_splitter;
    const uint64_t low = splitters[(bucket - 1) / 2];
    const uint64_t high = splitters[bucket / 2];
    part.depth = depth_between(split.block, part.depth, true, low, high);
    if (part.depth >= KEY_BYTES) {
        const bool large = length > suffix_tuning::tile;
        const bool stuck =
            large && split.group.depth >= KEY_BYTES && low == LIKE_PIVOT && high == low;
        cost += large && part.depth == split.block.length
                    ? budget_of(split.block) + 1
                    : cost_of(split.block, length, part.depth) *
                          (stuck ? suffix_tuning::stuck_factor : 1);
    }
    return part;
}

/* A block for each group gives the buckets their slots, and lists those that are still large. */
LWI_DEVICE void place_buckets(const suffix_sort &sort, scan_shared<uint64_t> &shared) {
    const group_split split = split_of(sort, blockIdx.x);
    const int first = int(threadIdx.x) * BUCKETS_PER_THREAD;
    const int64_t first_cell = 2 * split.first_splitter + first;
    large_group parts[BUCKETS_PER_THREAD];
    uint64_t sum = 0;
    uint64_t cost = 0;
#pragma unroll
    for (int i = 0; i < BUCKETS_PER_THREAD; i++) {
        const int64_t length = first + i < split.buckets ? sort.cursors[first_cell + i] : 0;
        parts[i] = describe_bucket(sort, split, first + i, length, cost);
        sum += length;
    }
    charge_warp(sort, split.block, sort.rotates ? cost : 0);
    int64_t slot = split.group.begin + int64_t(sum_before(sum, shared));
#pragma unroll
    for (int i = 0; i < BUCKETS_PER_THREAD; i++) {
        large_group &part = parts[i];
        if (part.length == 0) {
            continue;
        }
        const bool large = part.length > suffix_tuning::tile;
        part.begin = slot;
        sort.cursors[first_cell + i] = slot;
        sort.bucket_heads[first_cell + i] =
            slot | uint64_t(large ? 0 : small_group_mark(part.length)) << MARK_SHIFT;
        if (large) {
            const bool waits = sort.step != 0
                                   ? (first + i) % 2 != 0
                                   : part.depth >= KEY_BYTES && is_hard(sort, split.block);
            push_group(waits ? sort.waiting : sort.next, part);
        } else if (sort.step == 0) {
            sort.depths[slot] = part.depth;
        }
        if (slot == split.group.begin && part.length != split.group.length) {
            sort.progress->split_round = sort.round;
        }
        slot += part.length;
    }
}

struct move_shared {
    uint64_t records[suffix_tuning::chunk]; /* position, bucket and mark, grouped by bucket */
    int64_t offsets[MOST_BUCKETS];          /* from a place in `records` to its slot */
    uint32_t counters[MOST_BUCKETS];        /* a count, and then a place below a mark */
    scan_shared<uint32_t> scan;
};

/* Takes slots for this chunk's part of each bucket. The part that comes first has the head. */
LWI_DEVICE void reserve_slots(const suffix_sort &sort, const group_split &split,
                              move_shared &shared) {
    const int first = int(threadIdx.x) * BUCKETS_PER_THREAD;
    const int64_t first_cell = 2 * split.first_splitter + first;
    uint32_t counts[BUCKETS_PER_THREAD];
    uint64_t slots[BUCKETS_PER_THREAD];
    uint64_t heads[BUCKETS_PER_THREAD];
    uint32_t sum = 0;
#pragma unroll
    for (int i = 0; i < BUCKETS_PER_THREAD; i++) {
        counts[i] = shared.counters[first + i];
        slots[i] = counts[i] != 0 ? atomicAdd(&sort.cursors[first_cell + i], counts[i]) : 0;
        heads[i] = counts[i] != 0 ? sort.bucket_heads[first_cell + i] : 0;
        sum += counts[i];
    }
    uint32_t place = sum_before(sum, shared.scan);
#pragma unroll
    for (int i = 0; i < BUCKETS_PER_THREAD; i++) {
        const auto mark = uint32_t(heads[i] >> MARK_SHIFT);
        const bool leads = mark != 0 && slots[i] == (heads[i] & POSITION_MASK);
        shared.counters[first + i] = (mark | (leads ? HEAD : 0)) << 16 | place;
        shared.offsets[first + i] = int64_t(slots[i]) - place;
        place += counts[i];
    }
}

/* A block for each chunk moves its positions to their buckets, and marks them. */
LWI_DEVICE void move_to_buckets(const suffix_sort &sort, move_shared &shared) {
    constexpr int rows = suffix_tuning::chunk / suffix_tuning::threads;
    const group_split split = split_of(sort, sort.current.owners[blockIdx.x]);
    const group_chunk chunk = chunk_of(split.group);
    uint32_t tickets[rows]; /* the arrival above the bucket */
#pragma unroll
    for (int row = 0; row < rows; row++) {
        tickets[row] = sort.buckets[chunk.begin + min(row_item(row), chunk.count - 1)];
    }
    for (int bucket = int(threadIdx.x); bucket < MOST_BUCKETS; bucket += suffix_tuning::threads) {
        shared.counters[bucket] = 0;
    }
    __syncthreads();
#pragma unroll
    for (int row = 0; row < rows; row++) {
        if (row_item(row) < chunk.count) {
            tickets[row] |= atomicAdd(&shared.counters[tickets[row]], 1U) << 16;
        }
    }
    __syncthreads();
    reserve_slots(sort, split, shared);
    __syncthreads();
#pragma unroll
    for (int row = 0; row < rows; row++) {
        const int64_t position =
            position_at(sort, split, sort.spare, chunk.begin + min(row_item(row), chunk.count - 1));
        const uint32_t bucket = uint16_t(tickets[row]);
        const uint32_t arrival = tickets[row] >> 16;
        const uint32_t counter = shared.counters[bucket];
        const uint32_t mark = counter >> 16 & (arrival == 0 ? ~0U : ~HEAD);
        if (row_item(row) < chunk.count) {
            shared.records[uint16_t(counter) + arrival] =
                position | uint64_t(bucket) << POSITION_BITS | uint64_t(mark) << MARK_SHIFT;
        }
    }
    __syncthreads();
#pragma unroll 4
    for (int place = int(threadIdx.x); place < chunk.count; place += suffix_tuning::threads) {
        const uint64_t record = shared.records[place];
        const auto bucket = uint32_t(record >> POSITION_BITS) % MOST_BUCKETS;
        const auto mark = uint8_t(record >> MARK_SHIFT);
        const int64_t slot = shared.offsets[bucket] + place;
        store_index(sort, sort.order, slot, record & POSITION_MASK);
        if (mark != 0) {
            sort.marks[slot] = mark;
        }
        if ((record & POSITION_MASK) == 0 && sort.rotates) {
            const uint64_t head = sort.bucket_heads[2 * split.first_splitter + bucket];
            sort.indices[split.block.index] = int64_t(head & POSITION_MASK) - split.block.start;
        }
    }
}

/* A block for each chunk. */
LWI_DEVICE void rank_large_groups(const suffix_sort &sort, lwi_no_shared &) {
    const group_split split = split_of(sort, sort.current.owners[blockIdx.x]);
    const group_chunk chunk = chunk_of(split.group);
    const int64_t rank = rank_of(split.group);
    if (rank == split.group.rank) {
        return;
    }
#pragma unroll 4
    for (int item = int(threadIdx.x); item < chunk.count; item += suffix_tuning::threads) {
        const int64_t position = load_index(sort, sort.order, chunk.begin + item);
        store_index(sort, sort.ranks, split.block.start + position, rank - split.block.start);
    }
}

#endif
