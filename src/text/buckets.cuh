/* The second half of a level of splits, in which the counted buckets become groups, and the ranks
 * of those that stay large. */
#ifndef LWI_TEXT_BUCKETS_CUH
#define LWI_TEXT_BUCKETS_CUH

#include "text/large_groups.cuh"

/* A large group keeps its rank while that is one of its slots, so that losing a few strings at
 * either end does not rewrite the ranks of all the rest. */
LWI_DEVICE int64_t rank_of(const large_group &group) {
    const bool inside = group.rank >= group.begin && group.rank < group.begin + group.length;
    return inside ? group.rank : group.begin + group.length / 2;
}

/* The bucket as a group, but for its slots. */
LWI_DEVICE large_group describe_bucket(const suffix_sort &sort, const group_split &split,
                                       int bucket) {
    large_group part = split.group;
    if (sort.step != 0) {
        part.rank = sort.first_level ? rank_of(split.group) : part.rank;
    } else if (bucket != 0 && bucket != split.buckets - 1) {
        const uint64_t low = sort.splitters[split.first_splitter + (bucket - 1) / 2];
        const uint64_t high = sort.splitters[split.first_splitter + bucket / 2];
        const uint32_t gain =
            uses_pivot(sort, part) ? pivot_gain(low, high) : common_bytes(low, high);
        part.depth = uint32_t(lwi_min(split.block.length, int64_t(part.depth) + gain));
    }
    return part;
}

struct place_shared {
    scan_shared scan;
    list_size sizes[2]; /* of this group's additions to the next and waiting lists; then places */
};

/* A block for each group gives the buckets their slots, and lists those that are still large. They
 * stay together, so that the blocks that take their chunks read the same part of memory. */
LWI_DEVICE void place_buckets(const suffix_sort &sort, place_shared &shared) {
    const group_split split = split_of(sort, blockIdx.x);
    if (is_passed_over(sort, split)) {
        if (threadIdx.x == 0 && sort.step == 0) {
            push_group(sort.waiting, split.group);
        }
        return;
    }
    const int first = int(threadIdx.x) * BUCKETS_PER_THREAD;
    const int64_t first_cell = 2 * split.first_splitter + first;
    int64_t lengths[BUCKETS_PER_THREAD];
    uint64_t sum = 0;
#pragma unroll
    for (int i = 0; i < BUCKETS_PER_THREAD; i++) {
        lengths[i] = first + i < split.buckets ? sort.cursors[first_cell + i] : 0;
        sum += lengths[i];
    }
    if (threadIdx.x < 2) {
        shared.sizes[threadIdx.x] = {};
    }
    int64_t slot = split.group.begin + int64_t(sum_before(sum, shared.scan));
    large_group parts[BUCKETS_PER_THREAD] = {};
    list_size places[BUCKETS_PER_THREAD] = {};
    bool waits[BUCKETS_PER_THREAD] = {};
#pragma unroll
    for (int i = 0; i < BUCKETS_PER_THREAD; slot += lengths[i++]) {
        if (lengths[i] == 0) {
            continue;
        }
        const bool large = lengths[i] > suffix_tuning::tile;
        parts[i] = describe_bucket(sort, split, first + i);
        parts[i].begin = slot;
        parts[i].length = lengths[i];
        sort.cursors[first_cell + i] = slot;
        sort.bucket_heads[first_cell + i] =
            slot | uint64_t(large ? 0 : small_group_mark(lengths[i])) << MARK_SHIFT;
        if (large) {
            waits[i] = sort.step != 0 ? (first + i) % 2 != 0
                                      : !sort.compares && parts[i].depth >= KEY_BYTES;
            places[i] = reserve_in(shared.sizes[waits[i]], {1, chunks_of(lengths[i])});
        } else if (sort.step == 0) {
            sort.notes[slot] = parts[i].depth;
        }
        if (slot == split.group.begin && lengths[i] != split.group.length) {
            sort.progress->split_pass = sort.pass;
        }
    }
    __syncthreads();
    if (threadIdx.x < 2 && shared.sizes[threadIdx.x].groups != 0) {
        list_size &size = shared.sizes[threadIdx.x];
        size = reserve_in(*(threadIdx.x == 0 ? sort.next : sort.waiting).size, size);
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < BUCKETS_PER_THREAD; i++) {
        if (lengths[i] > suffix_tuning::tile) {
            const list_size start = shared.sizes[waits[i]];
            put_group(waits[i] ? sort.waiting : sort.next,
                      {start.groups + places[i].groups, start.chunks + places[i].chunks}, parts[i]);
        }
    }
}

struct move_shared {
    uint64_t records[suffix_tuning::chunk]; /* position, bucket and mark, grouped by bucket */
    int64_t offsets[MOST_BUCKETS];          /* from a place in `records` to its slot */
    uint32_t counters[MOST_BUCKETS];        /* a count, and then a place below a mark */
    scan_shared scan;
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
    if (is_passed_over(sort, split)) {
        return;
    }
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
    if (rank == split.group.rank || is_passed_over(sort, split)) {
        return;
    }
#pragma unroll 4
    for (int item = int(threadIdx.x); item < chunk.count; item += suffix_tuning::threads) {
        const int64_t position = load_index(sort, sort.order, chunk.begin + item);
        store_index(sort, sort.ranks, split.block.start + position, rank - split.block.start);
    }
}

#endif
