/* The kernels that search a table and add nothing to it, with a thread for each key. */
#ifndef LWI_HASH_SEARCHES_CUH
#define LWI_HASH_SEARCHES_CUH

#include "hash/step.cuh"

/* The place of a code's value, or NULL if it is absent. */
template <typename Code>
LWI_DEVICE void *find_value(const lwi_table_job &job, Code code) {
    Code *codes = nullptr;
    const int slot = search(job, first_probe(job.table, code), codes).slot;
    return slot >= 0 ? value_of(job.table, codes, slot) : nullptr;
}

/* For LWI_ASSIGN, this empties the values that will be replaced. */
template <typename Code>
LWI_DEVICE void find_keys(const probe_arguments &step, lwi_no_shared &) {
    const lwi_table_job &job = step.job;
    const int size = job.table.value_size;
    if (own_item() >= job.count) {
        return;
    }
    void *place = find_value(job, read_code<Code>(step, own_item()));
    const uint64_t value = place != nullptr ? lwi_word_at(place, 0, size) : empty_value(size);
    if (job.step == LWI_ASSIGN && value != empty_value(size)) {
        lwi_set_word(place, 0, size, UINT64_MAX);
    }
    if (job.results != nullptr) {
        lwi_set_word(job.results, own_item(), size, place != nullptr ? value : job.missing);
    }
    if (job.flags != nullptr) {
        job.flags[own_item()] = place != nullptr;
    }
}

template <typename Code, typename Value>
struct fetched_buckets {
    static constexpr int packets =
        (LWI_CODE_BYTES + slots_of<Code> * sizeof(Value)) / LWI_PACKET_BYTES;
    uint4 of_thread[probe_tuning::threads][packets | 1]; /* an odd number has no bank conflicts */
};

/* The whole warp calls this. Neighbouring lanes fetch a bucket with one request to memory. */
template <typename Code, typename Value>
LWI_DEVICE void fetch_buckets(const lwi_table &table, uint32_t own_bucket,
                              fetched_buckets<Code, Value> &shared) {
    constexpr int packets = fetched_buckets<Code, Value>::packets;
    uint4 fetched[packets];
#pragma unroll
    for (int i = 0; i < packets; i++) {
        const int packet = i * LWI_WARP + lwi_lane();
        const uint64_t bucket = __shfl_sync(LWI_ALL_LANES, own_bucket, packet / packets);
        fetched[i] =
            lwi_read_bits(table.memory + (bucket * packets + packet % packets) * LWI_PACKET_BYTES);
    }
#pragma unroll
    for (int i = 0; i < packets; i++) {
        const int packet = i * LWI_WARP + lwi_lane();
        shared.of_thread[lwi_warp() * LWI_WARP + packet / packets][packet % packets] = fetched[i];
    }
    __syncwarp();
}

template <typename Value>
struct finding {
    Value value; /* or the job's `missing` */
    bool found;
    bool unsettled; /* the bucket was full of other codes */
};

/* Looks in the first bucket, where the number of requests to memory sets the pace. The whole warp
 * calls this. */
template <typename Code, typename Value>
LWI_DEVICE finding<Value> find_at_home(const lwi_table_job &job, probe<Code> home,
                                       fetched_buckets<Code, Value> &shared) {
    fetch_buckets(job.table, home.bucket, shared);
    const auto *own = reinterpret_cast<const Code *>(shared.of_thread[threadIdx.x]);
    const bucket_view view = view_bucket(own, home.code);
    const Value value = reinterpret_cast<const Value *>(own + slots_of<Code>)[max(view.slot, 0)];
    const bool found = view.slot >= 0;
    return {found ? value : Value(job.missing), found, !found && view.empty == 0};
}

template <typename Value, typename Code>
LWI_DEVICE finding<Value> find_beyond(const lwi_table_job &job, probe<Code> home) {
    const uint32_t second = lwi_next_bucket(&job.table, home.bucket, uint32_t(home.code), 1);
    Code *codes = nullptr;
    const int slot = search(job, {home.code, second}, codes, 2).slot;
    const auto *values = reinterpret_cast<const Value *>(codes + slots_of<Code>);
    return {slot >= 0 ? values[slot] : Value(job.missing), slot >= 0, false};
}

/* find_keys for a table far larger than the cache. The keys and results make way there for it. */
template <typename Code, typename Value>
LWI_DEVICE void find_far_keys(const probe_arguments &step, fetched_buckets<Code, Value> &shared) {
    const lwi_table_job &job = step.job;
    const Code key =
        __ldcs(static_cast<const Code *>(job.keys) + lwi_min(own_item(), job.count - 1));
    const probe<Code> home = first_probe(job.table, code_of(job.table, key));
    finding<Value> result = find_at_home(job, home, shared);
    if (result.unsettled) {
        result = find_beyond<Value>(job, home);
    }
    if (own_item() < job.count && job.results != nullptr) {
        __stcs(static_cast<Value *>(job.results) + own_item(), result.value);
    }
    if (own_item() < job.count && job.flags != nullptr) {
        job.flags[own_item()] = result.found;
    }
}

/* A bucket that has an empty slot has never been full, so no search needs to pass it. */
template <typename Code>
LWI_DEVICE void erase_keys(const probe_arguments &step, lwi_no_shared &) {
    const lwi_table &table = step.job.table;
    bool erased = false;
    bool full = false;
    if (own_item() < step.job.count) {
        const probe<Code> at = first_probe(table, read_code<Code>(step, own_item()));
        Code *codes = nullptr;
        const bucket_view view = search(step.job, at, codes);
        full = view.empty == 0;
        const Code mark = full ? Code(table.erased) : empty_code<Code>;
        erased = view.slot >= 0 && atomicCAS(codes + view.slot, at.code, mark) == at.code;
        if (erased) {
            lwi_set_word(value_of(table, codes, view.slot), 0, table.value_size, UINT64_MAX);
        }
    }
    count(step, erased, erased && full);
}

template <typename Code>
LWI_DEVICE void sketch_keys(const probe_arguments &step, lwi_no_shared &) {
    Code codes[probe_tuning::items_per_streaming_thread];
    read_codes(step, codes);
    uint32_t set = 0;
#pragma unroll
    for (const Code code : codes) {
        if ((code & Code(step.job.sample_mask)) != 0) {
            continue;
        }
        const auto place = uint32_t(code >> (8 * sizeof code - LWI_SKETCH_LOG));
        const uint32_t bit = 1U << place % 32;
        if ((step.sketch[place / 32] & bit) == 0 &&
            (step.job.vacant || find_value(step.job, code) == nullptr)) {
            set += (atomicOr(&step.sketch[place / 32], bit) & bit) == 0;
        }
    }
    count(step, set);
}

#endif
