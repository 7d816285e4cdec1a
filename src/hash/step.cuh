/* What the kernels of a hash table share: their arguments, their items and their counters. */
#ifndef LWI_HASH_STEP_CUH
#define LWI_HASH_STEP_CUH

#include "hash/bucket.cuh"

struct probe_tuning {
    static constexpr int threads = 256;
    static constexpr int resident = 8;
    static constexpr int items_per_streaming_thread = 4;
    static constexpr int counters = 32; /* so that warps seldom add to the same one */
    static constexpr uint32_t probes_between_polls = 8;
};

struct alignas(32) counter {
    uint32_t changed;
    int32_t buried;
    uint32_t crowded; /* only the first counter's is used, here and below */
    uint32_t left_over;
    uint32_t strays;
    uint32_t overflowed;
    uint32_t arrivals;
};

struct probe_arguments {
    lwi_table_job job;
    bool hashed; /* job.keys holds codes */
    counter *counters;
    lwi_table_tally *posted; /* in the host's memory */
    uint32_t *sketch;        /* or the buckets' locks */
    uint64_t *strays;
    uint32_t stray_room;
    const uint32_t *chosen; /* NULL, or the ranks of the only keys to claim slots for */
    int64_t first_claim;
    int64_t claims;
    void **ranked;   /* NULL, or for each key NULL or a rank's place, every place once */
    void *codes;     /* NULL, or where hash_keys writes them */
    void *positions; /* NULL, or where it writes the values that the job implies */
};

LWI_DEVICE int64_t own_item() {
    return int64_t(blockIdx.x) * probe_tuning::threads + threadIdx.x;
}

/* The nth item of a thread that has several. */
LWI_DEVICE int64_t own_item(int nth) {
    return (int64_t(blockIdx.x) * probe_tuning::items_per_streaming_thread + nth) *
               probe_tuning::threads +
           threadIdx.x;
}

template <typename Code>
LWI_DEVICE Code read_code(const probe_arguments &step, int64_t item) {
    const Code given = static_cast<const Code *>(step.job.keys)[item];
    return step.hashed ? given : code_of(step.job.table, given);
}

LWI_DEVICE uint64_t given_value(const lwi_table_job &job, int64_t item) {
    return job.values != nullptr ? lwi_word_at(job.values, item, job.table.value_size)
                                 : job.first_value + uint64_t(item);
}

/* Ranks count from the copy of a key whose value is kept. The mapping is its own inverse. */
LWI_DEVICE uint32_t rank_or_item(const lwi_table_job &job, uint32_t number) {
    return job.step == LWI_ADMIT ? number : uint32_t(job.count) - 1 - number;
}

/* The whole warp calls this. */
LWI_DEVICE void count(const probe_arguments &step, uint32_t changed, uint32_t buried = 0) {
    const uint32_t both = __reduce_add_sync(LWI_ALL_LANES, buried << 16 | changed);
    counter &own = step.counters[blockIdx.x % probe_tuning::counters];
    if (lwi_lane() == 0 && (both & 0xffff) != 0) {
        atomicAdd(&own.changed, both & 0xffff);
    }
    if (lwi_lane() == 0 && both >> 16 != 0) {
        atomicAdd(&own.buried, int(both >> 16));
    }
}

/* The last block to call this tells the host what the step did, which is quicker than a copy, and
 * leaves the counters and the sketch as zeros. An adoption may add 2^32 keys or more. */
LWI_DEVICE void post_tally(const probe_arguments &step) {
    static_assert(probe_tuning::counters == LWI_WARP);
    __syncthreads();
    const bool last = threadIdx.x == 0 && lwi_arrive(&step.counters->arrivals, gridDim.x);
    if (!__any_sync(LWI_ALL_LANES, last)) {
        return;
    }
    __syncwarp();
    const counter own = step.counters[lwi_lane()];
    const int64_t high = __reduce_add_sync(LWI_ALL_LANES, own.changed >> 16);
    const int64_t changed = (high << 16) + __reduce_add_sync(LWI_ALL_LANES, own.changed & 0xffff);
    const int buried = __reduce_add_sync(LWI_ALL_LANES, own.buried);
    if (lwi_lane() == 0) {
        *step.posted = {changed, buried, own.overflowed != 0, own.crowded != 0};
    }
    step.counters[lwi_lane()] = {};
    const int packets = step.job.step == LWI_SKETCH ? LWI_SKETCH_BITS / 8 / LWI_PACKET_BYTES : 0;
    for (int packet = lwi_lane(); packet < packets; packet += LWI_WARP) {
        reinterpret_cast<uint4 *>(step.sketch)[packet] = uint4{};
    }
}

template <typename Code>
LWI_DEVICE void read_codes(const probe_arguments &step,
                           Code (&codes)[probe_tuning::items_per_streaming_thread]) {
#pragma unroll
    for (int i = 0; i < probe_tuning::items_per_streaming_thread; i++) {
        codes[i] = read_code<Code>(step, lwi_min(own_item(i), step.job.count - 1));
    }
}

#endif
