/* Large groups, and the first half of one level of a sample sort with buckets for keys that equal a
 * splitter (Bingmann and Sanders, 2013). Only positions move, since keys are cheap to find again.
 * Nothing is stable, as the final order has no ties that matter. */
#ifndef LWI_TEXT_LARGE_GROUPS_CUH
#define LWI_TEXT_LARGE_GROUPS_CUH

#include "text/pivot_keys.cuh"
#include "text/tile_order.cuh"

enum {
    MOST_SPLITTERS = SEARCH_SPAN<suffix_tuning::split_search_steps>,
    MOST_BUCKETS = 2 << suffix_tuning::split_search_steps,
    BUCKETS_PER_THREAD = MOST_BUCKETS / suffix_tuning::threads,
    MARK_SHIFT = 56
};

LWI_DEVICE uint32_t chunks_of(int64_t length) {
    return uint32_t(lwi_divide_up(length, suffix_tuning::chunk));
}

LWI_DEVICE list_size reserve_in(list_size &size, list_size wanted) {
    return {atomicAdd(&size.groups, wanted.groups), atomicAdd(&size.chunks, wanted.chunks)};
}

LWI_DEVICE void put_group(const group_list &list, list_size place, large_group group) {
    group.first_chunk = place.chunks;
    group.signature = 0;
    list.groups[place.groups] = group;
    const uint32_t chunks = chunks_of(group.length);
    for (uint32_t chunk = 0; chunk < chunks; chunk++) {
        list.owners[place.chunks + chunk] = place.groups;
    }
}

LWI_DEVICE void push_group(const group_list &list, const large_group &group) {
    put_group(list, reserve_in(*list.size, {1, chunks_of(group.length)}), group);
}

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
    const int splitters = int(lwi_min(room - 1, MOST_SPLITTERS));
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
    return sort.pass == 1;
}

LWI_DEVICE int64_t position_at(const suffix_sort &sort, const group_split &split, const void *array,
                               int64_t slot) {
    return is_untouched(sort) ? slot - split.block.start : load_index(sort, array, slot);
}

LWI_DEVICE bool uses_pivot(const suffix_sort &sort, const large_group &group) {
    return sort.step == 0 && group.depth >= KEY_BYTES;
}

/* Whether a listed group is left as it is. Comparisons can make that so at any time. */
LWI_DEVICE bool is_passed_over(const suffix_sort &sort, const group_split &split) {
    const large_group &group = split.group;
    if (sort.step != 0) {
        return !is_hard(sort, split.block);
    }
    return uses_pivot(sort, group) &&
           (!needs_order(group.signature) || group.depth == split.block.length ||
            is_hard(sort, split.block));
}

/* Sets the keys of this thread's rows of the items at slot_of(item), or returns false if the block
 * is hard. */
template <typename Slot>
LWI_DEVICE bool find_keys(const suffix_sort &sort, const group_split &split, int count,
                          const Slot &slot_of, key_shared &shared) {
    const large_group &group = split.group;
    const auto position_of = [&](int item) {
        return position_at(sort, split, sort.order, slot_of(item));
    };
    if (uses_pivot(sort, group)) {
        const auto *order = static_cast<const uint32_t *>(sort.order);
        const uint32_t pivot = order[group.begin + group.length / 2];
        const auto member_of = [&](int item) {
            return group_member{order[slot_of(item)], pivot, group.depth, uint32_t(group.length)};
        };
        return find_pivot_keys(sort, split.block, count, member_of, shared);
    }
    if (sort.step == 0) {
        const auto start_of = [&](int item) { return position_of(item) + group.depth; };
        find_plain_keys(text_of(sort, split.block), count, start_of, shared);
    } else {
        find_rank_keys(sort, split.block, count, position_of, shared);
    }
    return true;
}

/* A block for each chunk writes the last bytes of a group that may need no order. */
LWI_DEVICE void sign_groups(const suffix_sort &sort, lwi_no_shared &) {
    const uint32_t index = sort.current.owners[blockIdx.x];
    const group_split split = split_of(sort, index);
    if (!uses_pivot(sort, split.group)) {
        return;
    }
    const group_chunk chunk = chunk_of(split.group);
    const uint32_t *order = static_cast<const uint32_t *>(sort.order) + chunk.begin;
    uint8_t *last_bytes = sort.last_bytes + (chunk.begin - split.block.start + split.block.offset);
    uint32_t signature = 0;
#pragma unroll 8
    for (int item = int(threadIdx.x); item < chunk.count; item += suffix_tuning::threads) {
        const uint32_t position = __ldg(&order[item]);
        const uint8_t byte = last_byte(short_text_of(sort, split.block), position);
        last_bytes[item] = byte;
        signature |= signature_of(position, byte);
    }
    signature = __reduce_or_sync(LWI_ALL_LANES, signature);
    if (lwi_lane() == 0 && (signature & ~split.group.signature) != 0) {
        atomicOr(&sort.current.groups[index].signature, signature);
    }
}

/* A block for each group. */
LWI_DEVICE void sample_groups(const suffix_sort &sort, order_shared &shared) {
    const group_split split = split_of(sort, blockIdx.x);
    if (__syncthreads_or(is_passed_over(sort, split)) != 0) {
        return;
    }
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
    const auto slot_of = [&](int item) {
        const uint64_t draw = uint64_t(scramble(item + uint32_t(split.group.length))) << 32;
        const auto within = int64_t(__umul64hi(draw, stride + (item < longer ? 1 : 0)));
        return split.group.begin + item * stride + min(item, longer) + within;
    };
    if (!find_keys(sort, split, count, slot_of, shared)) {
        return;
    }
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
    uint64_t splitters[MOST_SPLITTERS];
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
    if (__syncthreads_or(is_passed_over(sort, split)) != 0) {
        return;
    }
#pragma unroll 1
    for (int done = 0; done < chunk.count; done += suffix_tuning::tile) {
        const int64_t first = chunk.begin + done;
        const int count = min(chunk.count - done, int(suffix_tuning::tile));
        if (!find_keys(
                sort, split, count, [&](int item) { return first + item; }, shared)) {
            return;
        }
        uint16_t *buckets = sort.buckets + first;
#pragma unroll 4
        for (int item = int(threadIdx.x); item < count; item += suffix_tuning::threads) {
            const int bucket = bucket_among<suffix_tuning::split_search_steps>(
                shared.splitters, 0, split.splitters, shared.keys[item]);
            buckets[item] = uint16_t(bucket);
            atomicAdd(&shared.counts[bucket], 1U);
        }
    }
    if (!is_untouched(sort)) {
#pragma unroll 4
        for (int item = int(threadIdx.x); item < chunk.count; item += suffix_tuning::threads) {
            store_index(sort, sort.spare, chunk.begin + item,
                        load_index(sort, sort.order, chunk.begin + item));
        }
    }
    __syncthreads();
    for (int bucket = int(threadIdx.x); bucket < split.buckets; bucket += suffix_tuning::threads) {
        if (shared.counts[bucket] != 0) {
            atomicAdd(&sort.cursors[2 * split.first_splitter + bucket], shared.counts[bucket]);
        }
    }
}

#endif
