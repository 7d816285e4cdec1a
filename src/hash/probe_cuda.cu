/* The steps of a hash table on a GPU, with a thread for each key.
 *
 * To let the last of a key's values win, its threads first leave the least of their ranks, counted
 * from the batch's end, where the value will go. A second launch replaces each rank by its value.
 *
 * Random writes to memory are slow, so a large batch is first put in order of its codes' top bits.
 * A vacant table is then built in shared memory. In any other, the threads that run at one time
 * work on a stretch that fits the L2 cache. */
#include "hash/evict.h"
#include "hash/parts.cuh"
#include "lanewise/sort.h"

struct probe_tuning {
    static constexpr int threads = 256;
    static constexpr int resident = 8;
    static constexpr int evicting_resident = 4;
    static constexpr int items_per_streaming_thread = 4;
    static constexpr int counters = 32; /* so that warps seldom add to the same one */
    static constexpr uint32_t probes_between_polls = 8;
    static constexpr int64_t swept_slots_per_key = 8; /* a sparser batch lists its slots */
    static constexpr int64_t ordered_from_bytes = 64 << 20;
    static constexpr int64_t ordered_bytes_per_key = 128;
    static constexpr int ordered_bits = 8;
    static constexpr int64_t in_parts_from_bytes = 32 << 20;
};

namespace {

struct alignas(32) counter {
    uint32_t changed;
    int32_t buried;
    uint32_t crowded; /* only the first counter's is used, here and below */
    uint32_t left_over;
    uint32_t strays;
    uint32_t overflowed;
};

struct probe_arguments {
    lwi_table_job job;
    bool hashed; /* job.keys holds codes */
    counter *counters;
    uint32_t *sketch; /* or the buckets' locks */
    uint64_t *strays;
    uint32_t stray_room;
    const uint32_t *chosen; /* NULL, or the ranks of the only keys to claim slots for */
    int64_t claims;
    void **ranked;   /* NULL, or for each key NULL or a rank's place, every place once */
    void *codes;     /* where hash_keys writes */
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
    return job.values != nullptr ? load_value(job.values, item, job.table.value_size)
                                 : job.first_value + uint64_t(item);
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

/* The place of an item's value, or NULL if its key is absent. */
template <typename Code>
LWI_DEVICE void *find_value(const lwi_table_job &job, Code code) {
    Code *codes = nullptr;
    const int slot = search(job, first_probe(job.table, code), codes).slot;
    return slot >= 0 ? value_of(job.table, codes, slot) : nullptr;
}

/* For LWI_ADMIT, this flags the keys whose own value was kept. For LWI_ASSIGN, it empties the
 * values that will be replaced. */
template <typename Code>
LWI_DEVICE void find_keys(const probe_arguments &step, lwi_no_shared &) {
    const lwi_table_job &job = step.job;
    const int size = job.table.value_size;
    const int64_t item = own_item();
    if (item >= job.count) {
        return;
    }
    void *place = find_value(job, read_code<Code>(step, item));
    const bool found = place != nullptr;
    if (job.step == LWI_FIND && job.results != nullptr) {
        store_value(job.results, item, size, found ? load_value(place, 0, size) : job.missing);
    }
    if (job.step == LWI_ASSIGN && found && load_value(place, 0, size) != empty_value(size)) {
        store_value(place, 0, size, UINT64_MAX);
    }
    if (job.flags != nullptr) {
        job.flags[item] =
            found && (job.step == LWI_FIND || load_value(place, 0, size) == given_value(job, item));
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
            store_value(value_of(table, codes, view.slot), 0, table.value_size, UINT64_MAX);
        }
    }
    count(step, erased, erased && full);
}

LWI_DEVICE void list_stray(const probe_arguments &step, uint64_t slot) {
    const uint32_t place = atomicAdd(&step.counters->strays, 1U);
    if (place < step.stray_room) {
        step.strays[place] = slot;
    }
}

/* The place of the code's value, or NULL if the table is too crowded. */
template <typename Code>
LWI_DEVICE void *claim(const probe_arguments &step, Code code, bool &added) {
    const lwi_table &table = step.job.table;
    probe<Code> at = first_probe(table, code);
    for (uint32_t probes = 1;; probes++) {
        Code *codes = codes_of<Code>(table, at.bucket);
        const int slot = claim_in_bucket(codes, at.code, added);
        if (slot >= 0) {
            if (added && probes > LWI_NESTS) {
                list_stray(step, uint64_t(at.bucket) * slots_of<Code> + slot);
            }
            return value_of(table, codes, slot);
        }
        if (probes == step.job.probes) {
            lwi_store_relaxed(&step.counters->crowded, 1U);
            return nullptr;
        }
        /* Giving up is safe only if the key cannot have had its value emptied. */
        if (step.job.vacant && probes % probe_tuning::probes_between_polls == 0 &&
            lwi_load_relaxed(&step.counters->crowded) != 0) {
            return nullptr;
        }
        at.bucket = lwi_next_bucket(&table, at.bucket, uint32_t(at.code), probes);
    }
}

/* Says, if asked, whether this was the first number there. Low numbers run first, so the copies of
 * a frequent key seldom need the atomic operation. */
template <typename Word>
LWI_DEVICE bool keep_least(Word *place, Word number, bool added, bool asked) {
    if (!added && *place <= number) {
        return false;
    }
    if (asked) {
        return atomicMin(place, number) == ~Word(0);
    }
    atomicMin(place, number);
    return false;
}

template <typename Code>
LWI_DEVICE void claim_keys(const probe_arguments &step, lwi_no_shared &) {
    const lwi_table_job &job = step.job;
    bool added = false;
    if (own_item() < step.claims) {
        const auto rank = step.chosen != nullptr ? step.chosen[own_item()] : uint32_t(own_item());
        const int64_t item = rank_or_item(job, rank);
        const uint64_t number = job.step == LWI_ADMIT ? given_value(job, item) : uint64_t(rank);
        const bool listed = step.ranked != nullptr;
        void *place = claim(step, read_code<Code>(step, item), added);
        const bool first =
            place != nullptr &&
            (job.table.value_size == 4
                 ? keep_least(static_cast<unsigned *>(place), unsigned(number), added, listed)
                 : keep_least(static_cast<wide_word *>(place), wide_word(number), added, listed));
        if (listed) {
            step.ranked[own_item()] = first ? place : nullptr;
        }
    }
    count(step, added);
}

/* Goes through the listed places, or else through every slot of a table that was vacant. */
template <typename Code>
LWI_DEVICE void replace_ranks(const probe_arguments &step, lwi_no_shared &) {
    constexpr int items = probe_tuning::items_per_streaming_thread;
    const lwi_table_job &job = step.job;
    const int size = job.table.value_size;
    void *places[items];
    uint64_t values[items];
#pragma unroll
    for (int i = 0; i < items; i++) {
        const int64_t item = own_item(i);
        const auto bucket = uint32_t(uint64_t(item) / slots_of<Code>);
        if (step.ranked != nullptr) {
            places[i] = item < step.claims ? step.ranked[item] : nullptr;
        } else {
            Code *codes = codes_of<Code>(job.table, bucket);
            const int slot = int(item) & (slots_of<Code> - 1);
            places[i] = bucket <= job.table.buckets ? value_of(job.table, codes, slot) : nullptr;
        }
        values[i] = places[i] != nullptr ? load_value(places[i], 0, size) : UINT64_MAX;
    }
#pragma unroll
    for (int i = 0; i < items; i++) {
        places[i] = values[i] < uint64_t(job.count) ? places[i] : nullptr;
        values[i] = places[i] != nullptr ? given_value(job, job.count - 1 - int64_t(values[i])) : 0;
    }
#pragma unroll
    for (int i = 0; i < items; i++) {
        if (places[i] != nullptr) {
            store_value(places[i], 0, size, values[i]);
        }
    }
}

template <typename Code>
LWI_DEVICE void adopt_pairs(const probe_arguments &step, lwi_no_shared &) {
    const lwi_table &source = step.job.source;
    const auto bucket = uint32_t(uint64_t(own_item()) / slots_of<Code>);
    const int slot = int(own_item()) & (slots_of<Code> - 1);
    bool added = false;
    if (bucket <= source.buckets) {
        Code *codes = codes_of<Code>(source, bucket);
        const Code held = codes[slot];
        const bool side = bucket == source.buckets;
        if (held != empty_code<Code> && (side || held != Code(source.erased))) {
            const uint64_t value = load_value(value_of(source, codes, slot), 0, source.value_size);
            const Code code = !side ? held : held == 0 ? empty_code<Code> : Code(source.erased);
            store_value(claim(step, code, added), 0, source.value_size, value);
        }
    }
    count(step, added);
}

/* A crowded table is about to be rebuilt, and its strays can be found until then. */
template <typename Code>
LWI_DEVICE void evict(const probe_arguments &step, lwi_no_shared &) {
    counter &first = *step.counters;
    const uint32_t listed = first.crowded != 0 ? 0 : min(first.strays, step.stray_room);
    lwi_evictor evictor = {step.job.table, step.sketch, {}, 0, listed < first.strays};
    /* Walks diverge, so a short list is spread over many warps. */
    const int64_t warps = int64_t(gridDim.x) * (probe_tuning::threads / LWI_WARP);
    for (int64_t i = lwi_lane() * warps + own_item() / LWI_WARP; i < listed;
         i += warps * LWI_WARP) {
        lwi_bring_home(&evictor, step.strays[i], sizeof(Code));
    }
    const int buried = __reduce_add_sync(LWI_ALL_LANES, evictor.buried);
    if (lwi_lane() == 0 && buried != 0) {
        atomicAdd(&step.counters[blockIdx.x % probe_tuning::counters].buried, buried);
    }
    if (evictor.overflowed) {
        lwi_store_relaxed(&first.overflowed, 1U);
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

template <typename Code>
LWI_DEVICE void hash_keys(const probe_arguments &step, lwi_no_shared &) {
    Code codes[probe_tuning::items_per_streaming_thread];
    read_codes(step, codes);
#pragma unroll
    for (int i = 0; i < probe_tuning::items_per_streaming_thread; i++) {
        const int64_t item = own_item(i);
        if (item < step.job.count) {
            static_cast<Code *>(step.codes)[item] = codes[i];
        }
        if (item < step.job.count && step.positions != nullptr) {
            store_value(step.positions, item, step.job.table.value_size,
                        step.job.first_value + uint64_t(item));
        }
    }
}

template <auto Kernel>
lw_status launch(lw_context *context, int64_t items, const probe_arguments &step,
                 int items_per_thread = 1) {
    const int64_t blocks = lwi_divide_up(items, int64_t(probe_tuning::threads) * items_per_thread);
    return lwi_launch<Kernel, probe_tuning::threads, probe_tuning::resident>(context, blocks, step);
}

template <typename Code>
int64_t slot_count(const lwi_table &table) {
    return (int64_t(table.buckets) + 1) * slots_of<Code>;
}

/* Replaces the keys by their codes, in order of the top bits. The sort is stable. */
template <typename Code>
lw_status put_in_order(lw_context *context, probe_arguments &step, int bits) {
    lwi_table_job &job = step.job;
    const auto value_size = size_t(job.table.value_size);
    void *sorted_codes = nullptr;
    void *sorted_values = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, size_t(job.count) * sizeof(Code), &step.codes));
    LWI_TRY(lwi_gpu_scratch(context, size_t(job.count) * sizeof(Code), &sorted_codes));
    LWI_TRY(lwi_gpu_scratch(context, size_t(job.count) * value_size, &sorted_values));
    if (job.values == nullptr) {
        LWI_TRY(lwi_gpu_scratch(context, size_t(job.count) * value_size, &step.positions));
    }
    LWI_TRY(launch<hash_keys<Code>>(context, job.count, step,
                                    probe_tuning::items_per_streaming_thread));
    lw_sort_options options;
    lw_sort_options_init(&options);
    options.begin_bit = 8 * int(sizeof(Code)) - bits;
    LWI_TRY(lw_sort_pairs(context, sizeof(Code) == 4 ? LW_U32 : LW_U64, step.codes, value_size,
                          job.values != nullptr ? job.values : step.positions, job.count,
                          sorted_codes, sorted_values, &options));
    job.keys = sorted_codes;
    job.values = sorted_values;
    step.hashed = true;
    return LW_OK;
}

/* Leaves as the step's claims those keys that did not stay in their parts. */
template <typename Code>
lw_status build_in_parts(lw_context *context, probe_arguments &step) {
    const int bits = bits_for_parts(step.job.table);
    const int64_t count = int64_t(1) << bits;
    void *bounds = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, size_t(count + 1) * sizeof(uint32_t), &bounds));
    LWI_TRY(put_in_order<Code>(context, step, bits));
    /* The unsorted codes are no longer needed. */
    auto *left_over = static_cast<uint32_t *>(step.codes);
    const parts_arguments parts = {step.job,
                                   bits,
                                   static_cast<uint32_t *>(bounds),
                                   left_over,
                                   &step.counters->left_over,
                                   &step.counters->changed};
    constexpr int threads = parts_tuning::threads;
    LWI_TRY((lwi_launch<bound_parts<Code>, threads>(context, count / threads + 1, parts)));
    LWI_TRY((lwi_launch<build_part<Code>, threads, parts_tuning::resident>(context, count, parts)));
    /* Plain CUDA calls leave earlier calls' bad data to be reported once the table is whole. */
    uint32_t claims = 0;
    LWI_TRY_CUDA(cudaMemcpyAsync(&claims, parts.left_count, sizeof claims, cudaMemcpyDefault,
                                 context->gpu->stream));
    LWI_TRY_CUDA(cudaStreamSynchronize(context->gpu->stream));
    step.chosen = left_over;
    step.claims = claims;
    return LW_OK;
}

/* Every allocation comes before the first change to the table. */
template <typename Code>
lw_status insert(lw_context *context, const probe_arguments &given) {
    probe_arguments step = given;
    const lwi_table_job &job = step.job;
    const auto bytes = int64_t(lwi_table_bytes(&job.table));
    const int64_t slots = slot_count<Code>(job.table);
    const bool large_batch = bytes <= job.count * probe_tuning::ordered_bytes_per_key;
    const bool in_parts = job.vacant && large_batch && bytes >= probe_tuning::in_parts_from_bytes;
    const bool swept =
        job.vacant && !in_parts && slots <= job.count * probe_tuning::swept_slots_per_key;
    if (job.step == LWI_ASSIGN && !swept) {
        void *memory = nullptr;
        LWI_TRY(lwi_gpu_scratch(context, size_t(job.count) * sizeof(void *), &memory));
        step.ranked = static_cast<void **>(memory);
    }
    step.claims = job.count;
    if (in_parts) {
        LWI_TRY(build_in_parts<Code>(context, step));
    } else if (large_batch && bytes >= probe_tuning::ordered_from_bytes) {
        LWI_TRY(put_in_order<Code>(context, step, probe_tuning::ordered_bits));
    }
    if (job.step == LWI_ADMIT) {
        LWI_TRY(launch<claim_keys<Code>>(context, step.claims, step));
        return launch<find_keys<Code>>(context, job.count, given);
    }
    LWI_TRY(launch<find_keys<Code>>(context, job.vacant ? 0 : job.count, step));
    LWI_TRY(launch<claim_keys<Code>>(context, step.claims, step));
    return launch<replace_ranks<Code>>(context, swept ? slots : step.claims, step,
                                       probe_tuning::items_per_streaming_thread);
}

template <typename Code>
lw_status queue_step(lw_context *context, const probe_arguments &step) {
    const lwi_table_job &job = step.job;
    switch (job.step) {
    case LWI_FIND:
        return launch<find_keys<Code>>(context, job.count, step);
    case LWI_ERASE:
        return launch<erase_keys<Code>>(context, job.count, step);
    case LWI_SKETCH:
        return launch<sketch_keys<Code>>(context, job.count, step,
                                         probe_tuning::items_per_streaming_thread);
    case LWI_ADOPT:
        LWI_TRY(launch<adopt_pairs<Code>>(context, slot_count<Code>(job.source), step));
        break;
    default:
        LWI_TRY(insert<Code>(context, step));
    }
    const int64_t blocks = lwi_divide_up(step.stray_room, probe_tuning::threads);
    return lwi_launch<evict<Code>, probe_tuning::threads, probe_tuning::evicting_resident>(
        context, lwi_resident_blocks(context, blocks, probe_tuning::evicting_resident), step);
}

lw_status open_counters(lw_context *context, probe_arguments &step) {
    const bool adding = lwi_adds_keys(step.job.step);
    const size_t bytes = probe_tuning::counters * sizeof(counter) +
                         (adding ? lwi_lock_bytes(&step.job.table) : LWI_SKETCH_BITS / 8);
    step.stray_room = adding ? uint32_t(lwi_min(lwi_stray_room(step.job.count), INT32_MAX)) : 0;
    void *memory = nullptr;
    LWI_TRY(lwi_gpu_scratch(context, bytes + step.stray_room * sizeof *step.strays, &memory));
    step.strays = reinterpret_cast<uint64_t *>(static_cast<char *>(memory) + bytes);
    step.counters = static_cast<counter *>(memory);
    step.sketch = reinterpret_cast<uint32_t *>(step.counters + probe_tuning::counters);
    return lwi_cuda_status(cudaMemsetAsync(memory, 0, bytes, context->gpu->stream));
}

/* The wait may report an earlier call's bad data, and the counts are right even then. */
lw_status read_counters(lw_context *context, const probe_arguments &step) {
    counter counters[probe_tuning::counters] = {};
    const lw_status status = lwi_gpu_copy(context, counters, step.counters, sizeof counters);
    lwi_tally &tally = *step.job.tally;
    for (const counter &part : counters) {
        tally.changed += part.changed;
        tally.buried += part.buried;
    }
    tally.crowded = counters[0].crowded != 0;
    tally.overflowed = counters[0].overflowed != 0;
    return status;
}

} // namespace

lw_status lwi_probe_cuda(lw_context *context, const void *untyped) {
    probe_arguments step = {};
    step.job = *static_cast<const lwi_table_job *>(untyped);
    const bool counted = step.job.tally != nullptr;
    LWI_TRY(counted ? open_counters(context, step) : LW_OK);
    LWI_TRY(step.job.table.key_size == 4 ? queue_step<unsigned>(context, step)
                                         : queue_step<wide_word>(context, step));
    return counted ? read_counters(context, step) : LW_OK;
}
