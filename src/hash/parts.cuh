/* Filling a vacant table part by part in shared memory, from codes in order of their top bits.
 *
 * A block takes the codes that share those bits, and the buckets from the first one's home up to
 * the next part's. A code that finds no nest there is listed, to be inserted afterwards like any
 * other. All its copies are too, because they meet the same full buckets.
 *
 * Claiming slots makes a warp wait for its unluckiest lane. So codes are first dealt to their home
 * buckets by counting, copies and all. Each bucket merges its copies, and the codes that came too
 * late then claim slots, side by side. */
#ifndef LWI_HASH_PARTS_CUH
#define LWI_HASH_PARTS_CUH

#include "hash/step.cuh"

struct parts_tuning {
    static constexpr int threads = 256;
    static constexpr int resident = 5;
    static constexpr uint32_t dealt = 4096; /* the most codes; any more just claim slots */
    static constexpr int buckets = 512;     /* the most in one part */
    static constexpr int in_flight = 4;
    static constexpr uint32_t gathered = 128; /* left-over keys that a block lists at once */
    /* A part with this many times the usual number of keys would hold up the rest. */
    static constexpr int64_t overfull = 16;
};

struct parts_arguments {
    lwi_table_job job; /* with codes for keys */
    int bits;
    uint32_t *bounds; /* where each part's codes start, and then the end */
    uint32_t *left_over;
    uint32_t *left_count;
    uint32_t *added;
};

template <typename Code>
struct parts_shared {
    static constexpr int slots = parts_tuning::buckets * slots_of<Code>;
    alignas(LWI_CODE_BYTES) Code codes[slots];
    uint32_t ranks[slots];
    uint32_t arrivals[parts_tuning::buckets];
    uint16_t late[parts_tuning::dealt]; /* counted from the part's first item */
    uint32_t late_count;
    uint32_t left_over[parts_tuning::gathered];
    uint32_t left_count;
    uint32_t first_listed;
    uint32_t added;
};

static inline int bits_for_parts(const lwi_table &table) {
    int bits = 1;
    while (table.buckets >> bits >= parts_tuning::buckets) {
        bits++;
    }
    return bits;
}

template <typename Code>
LWI_DEVICE void bound_parts(const parts_arguments &parts, lwi_no_shared &) {
    const uint32_t part = blockIdx.x * parts_tuning::threads + threadIdx.x;
    if (part > 1U << parts.bits) {
        return;
    }
    const auto *codes = static_cast<const Code *>(parts.job.keys);
    uint32_t low = 0;
    for (auto high = uint32_t(parts.job.count); low < high;) {
        const uint32_t middle = (low + high) / 2;
        const bool before = codes[middle] >> (8 * sizeof(Code) - parts.bits) < part;
        low = before ? middle + 1 : low;
        high = before ? high : middle;
    }
    parts.bounds[part] = low;
}

struct part_extent {
    uint32_t first_bucket;
    uint32_t buckets;
};

template <typename Code>
LWI_DEVICE void place_in_part(const parts_arguments &parts, parts_shared<Code> &shared,
                              part_extent own, Code code, uint32_t rank) {
    probe<Code> at = first_probe(parts.job.table, code);
    for (uint32_t probes = 1; at.bucket - own.first_bucket < own.buckets && probes <= LWI_NESTS;
         probes++) {
        const uint32_t first_slot = (at.bucket - own.first_bucket) * slots_of<Code>;
        bool added = false;
        const int slot = claim_in_bucket(shared.codes + first_slot, at.code, added);
        if (slot >= 0) {
            atomicMin(&shared.ranks[first_slot + slot], rank);
            return;
        }
        at.bucket = lwi_next_bucket(&parts.job.table, at.bucket, uint32_t(at.code), probes);
    }
    const uint32_t place = atomicAdd(&shared.left_count, 1U);
    if (place < parts_tuning::gathered) {
        shared.left_over[place] = rank;
    } else {
        parts.left_over[atomicAdd(parts.left_count, 1U)] = rank;
    }
}

template <typename Code>
LWI_DEVICE void deal_items(const parts_arguments &parts, parts_shared<Code> &shared,
                           part_extent own, uint32_t begin, uint32_t count) {
    constexpr int threads = parts_tuning::threads;
    constexpr int in_flight = parts_tuning::in_flight;
    const Code *given = static_cast<const Code *>(parts.job.keys) + begin;
    for (uint32_t first = threadIdx.x; first < count; first += in_flight * threads) {
        Code codes[in_flight];
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            codes[i] = given[min(first + i * threads, count - 1)];
        }
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            const uint32_t item = first + i * threads;
            if (item >= count) {
                break;
            }
            const uint32_t bucket =
                first_probe(parts.job.table, codes[i]).bucket - own.first_bucket;
            const uint32_t slot =
                bucket < own.buckets ? atomicAdd(&shared.arrivals[bucket], 1U) : slots_of<Code>;
            if (slot < slots_of<Code>) {
                shared.codes[bucket * slots_of<Code> + slot] = codes[i];
                shared.ranks[bucket * slots_of<Code> + slot] =
                    rank_or_item(parts.job, begin + item);
            } else {
                shared.late[atomicAdd(&shared.late_count, 1U)] = uint16_t(item);
            }
        }
    }
}

template <typename Code>
LWI_DEVICE void merge_copies(parts_shared<Code> &shared, uint32_t bucket) {
    constexpr int slots = slots_of<Code>;
    Code *codes = shared.codes + bucket * slots;
    uint32_t *ranks = shared.ranks + bucket * slots;
    const lwi_packet<Code> halves[] = {lwi_load_packet<slots / 2>(codes),
                                       lwi_load_packet<slots / 2>(codes + slots / 2)};
    const auto held = [&](int slot) {
        return halves[slot / (slots / 2)].items[slot % (slots / 2)];
    };
#pragma unroll
    for (int slot = 1; slot < slots; slot++) {
        int first = slot;
#pragma unroll
        for (int earlier = slot - 1; earlier >= 0; earlier--) {
            first = held(earlier) == held(slot) ? earlier : first;
        }
        if (first != slot && held(slot) != empty_code<Code>) {
            ranks[first] = min(ranks[first], ranks[slot]);
            ranks[slot] = UINT32_MAX;
            codes[slot] = empty_code<Code>;
        }
    }
}

/* Starts and ends with a barrier. */
template <typename Code>
LWI_DEVICE void place_items(const parts_arguments &parts, parts_shared<Code> &shared,
                            part_extent own, uint32_t begin, uint32_t end) {
    const uint32_t dealt = min(end - begin, uint32_t(parts_tuning::dealt));
    __syncthreads();
    deal_items(parts, shared, own, begin, dealt);
    __syncthreads();
    for (uint32_t bucket = threadIdx.x; bucket < own.buckets; bucket += parts_tuning::threads) {
        merge_copies(shared, bucket);
    }
    __syncthreads();
    const uint32_t late = shared.late_count;
    for (uint32_t nth = threadIdx.x; nth < late + (end - begin - dealt);
         nth += parts_tuning::threads) {
        const uint32_t item = begin + (nth < late ? shared.late[nth] : nth - late + dealt);
        place_in_part(parts, shared, own, static_cast<const Code *>(parts.job.keys)[item],
                      rank_or_item(parts.job, item));
    }
    __syncthreads();
}

template <typename Value>
LWI_DEVICE void write_values(const lwi_table_job &job, lwi_packet<uint32_t> ranks, void *target) {
    constexpr int step = LWI_PACKET_BYTES / sizeof(Value);
    lwi_packet<Value> packets[4 / step];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const uint32_t rank = ranks.items[i];
        packets[i / step].items[i % step] =
            rank != UINT32_MAX ? static_cast<const Value *>(job.values)[rank_or_item(job, rank)]
                               : ~Value(0);
    }
#pragma unroll
    for (int i = 0; i < 4 / step; i++) {
        lwi_store_packet(static_cast<Value *>(target) + i * step, packets[i]);
    }
}

/* Ends with a barrier. */
template <typename Code>
LWI_DEVICE void write_part(const parts_arguments &parts, parts_shared<Code> &shared,
                           part_extent own) {
    constexpr int halves = slots_of<Code> / 4; /* of four slots each */
    const lwi_table &table = parts.job.table;
    uint32_t added = 0;
    for (uint32_t four = threadIdx.x; four < own.buckets * halves; four += parts_tuning::threads) {
        const auto ranks = lwi_load_packet<4>(shared.ranks + 4 * four);
        Code *codes = codes_of<Code>(table, own.first_bucket + four / halves);
        const int first = int(four % halves) * 4;
        if (table.value_size == 4) {
            write_values<uint32_t>(parts.job, ranks, value_of(table, codes, first));
        } else {
            write_values<uint64_t>(parts.job, ranks, value_of(table, codes, first));
        }
        constexpr int step = LWI_PACKET_BYTES / sizeof(Code);
#pragma unroll
        for (int slot = 0; slot < 4; slot += step) {
            lwi_store_packet(codes + first + slot,
                             lwi_load_packet<step>(shared.codes + 4 * four + slot));
        }
#pragma unroll
        for (const uint32_t rank : ranks.items) {
            added += rank != UINT32_MAX;
        }
    }
    added = __reduce_add_sync(LWI_ALL_LANES, added);
    if (lwi_lane() == 0) {
        atomicAdd(&shared.added, added);
    }
    __syncthreads();
    if (threadIdx.x == 0) {
        atomicAdd(parts.added, shared.added);
    }
}

/* Lists the items by rising rank, which spares most of their atomic operations. */
template <typename Code>
LWI_DEVICE void pass_on(const parts_arguments &parts, parts_shared<Code> &shared, uint32_t begin,
                        uint32_t end) {
    if (threadIdx.x == 0) {
        shared.first_listed = atomicAdd(parts.left_count, end - begin);
    }
    __syncthreads();
    const uint32_t lowest = min(rank_or_item(parts.job, begin), rank_or_item(parts.job, end - 1));
    uint32_t *list = parts.left_over + shared.first_listed;
    for (uint32_t i = threadIdx.x; i < end - begin; i += parts_tuning::threads) {
        list[i] = lowest + i;
    }
}

template <typename Code>
LWI_DEVICE void empty_part(parts_shared<Code> &shared, uint32_t buckets) {
    const uint4 ones = make_uint4(UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX);
    for (uint32_t half = threadIdx.x; half < 2 * buckets; half += parts_tuning::threads) {
        reinterpret_cast<uint4 *>(shared.codes)[half] = ones;
        if (half < buckets * slots_of<Code> / 4) {
            reinterpret_cast<uint4 *>(shared.ranks)[half] = ones;
        }
        if (half < buckets) {
            shared.arrivals[half] = 0;
        }
    }
}

template <typename Code>
LWI_DEVICE void build_part(const parts_arguments &parts, parts_shared<Code> &shared) {
    const lwi_table_job &job = parts.job;
    const uint32_t begin = parts.bounds[blockIdx.x];
    const uint32_t end = parts.bounds[blockIdx.x + 1];
    if (begin == end) {
        return;
    }
    if (end - begin > parts_tuning::overfull * ((job.count >> parts.bits) + 1)) {
        pass_on(parts, shared, begin, end);
        return;
    }
    const auto first_bucket = uint32_t(uint64_t(blockIdx.x) * job.table.buckets >> parts.bits);
    const auto end_bucket = uint32_t(uint64_t(blockIdx.x + 1) * job.table.buckets >> parts.bits);
    const part_extent own = {first_bucket, end_bucket - first_bucket};
    if (threadIdx.x == 0) {
        lwi_prefetch_range(job.values, int64_t(begin) * job.table.value_size,
                           int64_t(end) * job.table.value_size);
        lwi_prefetch_range(job.keys, int64_t(begin) * sizeof(Code), int64_t(end) * sizeof(Code));
        shared.added = 0;
        shared.late_count = 0;
        shared.left_count = 0;
    }
    empty_part(shared, own.buckets);
    place_items(parts, shared, own, begin, end);
    const uint32_t left = min(shared.left_count, uint32_t(parts_tuning::gathered));
    if (threadIdx.x == parts_tuning::threads - 1) {
        shared.first_listed = atomicAdd(parts.left_count, left);
    }
    write_part(parts, shared, own);
    if (threadIdx.x < left) {
        parts.left_over[shared.first_listed + threadIdx.x] = shared.left_over[threadIdx.x];
    }
}

#endif
