/* Filling a vacant table part by part in shared memory, from codes in order of their top bits.
 *
 * A block takes the codes that share those bits, and the buckets from the first one's home up to
 * the next part's. A code that finds no nest there is listed, to be inserted afterwards like any
 * other. All its copies are too, because they meet the same full buckets. */
#ifndef LWI_HASH_PARTS_CUH
#define LWI_HASH_PARTS_CUH

#include "hash/bucket.cuh"

struct parts_tuning {
    static constexpr int threads = 128;
    static constexpr int resident = 6;
    static constexpr int buckets = 512; /* the most in one part */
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

/* Ranks count from the copy of a key whose value is kept. The mapping is its own inverse. */
LWI_DEVICE uint32_t rank_or_item(const lwi_table_job &job, uint32_t number) {
    return job.step == LWI_ADMIT ? number : uint32_t(job.count) - 1 - number;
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
LWI_DEVICE void place_items(const parts_arguments &parts, parts_shared<Code> &shared,
                            part_extent own, uint32_t begin, uint32_t end) {
    constexpr int threads = parts_tuning::threads;
    const auto *codes = static_cast<const Code *>(parts.job.keys);
    uint32_t item = begin + threadIdx.x;
    Code next = item < end ? codes[item] : 0;
    for (; item < end; item += threads) {
        const Code code = next;
        next = item + threads < end ? codes[item + threads] : 0;
        place_in_part(parts, shared, own, code, rank_or_item(parts.job, item));
    }
}

/* Ends with a barrier. */
template <typename Code>
LWI_DEVICE void write_part(const parts_arguments &parts, parts_shared<Code> &shared,
                           part_extent own) {
    constexpr int threads = parts_tuning::threads;
    constexpr int in_flight = parts_tuning::in_flight;
    const lwi_table &table = parts.job.table;
    const uint32_t slots = own.buckets * slots_of<Code>;
    uint32_t added = 0;
    for (uint32_t first = threadIdx.x; first < slots; first += in_flight * threads) {
        uint64_t values[in_flight];
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            const uint32_t slot = first + i * threads;
            const uint32_t rank = slot < slots ? shared.ranks[slot] : UINT32_MAX;
            added += rank != UINT32_MAX;
            values[i] =
                rank == UINT32_MAX
                    ? UINT64_MAX
                    : load_value(parts.job.values, rank_or_item(parts.job, rank), table.value_size);
        }
#pragma unroll
        for (int i = 0; i < in_flight; i++) {
            const uint32_t slot = first + i * threads;
            if (slot < slots) {
                Code *codes = codes_of<Code>(table, own.first_bucket + slot / slots_of<Code>);
                const int place = int(slot % slots_of<Code>);
                codes[place] = shared.codes[slot];
                store_value(value_of(table, codes, place), 0, table.value_size, values[i]);
            }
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
        shared.left_count = 0;
    }
    for (uint32_t slot = threadIdx.x; slot < own.buckets * slots_of<Code>;
         slot += parts_tuning::threads) {
        shared.codes[slot] = empty_code<Code>;
        shared.ranks[slot] = UINT32_MAX;
    }
    __syncthreads();
    place_items(parts, shared, own, begin, end);
    __syncthreads();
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
