/* Finding so many keys that they share buckets, in a table far larger than the cache.
 *
 * Each tile of keys is grouped by the part of the table where their searches start. The groups are
 * then searched part by part, so that memory gives each bucket once, and each code is replaced by
 * its value. Last, each tile is put back in order. */
#ifndef LWI_HASH_SWEEP_CUH
#define LWI_HASH_SWEEP_CUH

#include "cuda/warp_scan.cuh"
#include "hash/searches.cuh"

struct sweep_tuning {
    static constexpr int threads = 512;
    static constexpr int items = 16;
    static constexpr int tile = threads * items;
    static constexpr int most_bits = 8;
    static constexpr int most_parts = 1 << most_bits;
};

struct sweep_arguments {
    lwi_table_job job;
    int bits; /* at the top of a code, which name its part */
    uint32_t tiles;
    void *words; /* grouped codes and then values, in the size of the larger; may be the results */
    uint16_t *places; /* each key's, in its grouped tile */
    uint16_t *starts; /* by part, with one more for the ends, and then by tile */
};

template <typename Code, typename Value>
using sweep_word = lwi_word<sizeof(Code) == 8 ? 8 : sizeof(Value)>;

LWI_DEVICE uint32_t own_place() {
    return blockIdx.x * sweep_tuning::tile + threadIdx.x;
}

/* Calls work(i, offset) for each of this thread's places in the block's tile. The ith is `offset`
 * after own_place. */
template <typename Work>
LWI_DEVICE void for_places(const sweep_arguments &sweep, const Work &work) {
    const int rest = lwi_opaque(int(uint32_t(sweep.job.count) - own_place()));
#pragma unroll
    for (int i = 0; i < sweep_tuning::items; i++) {
        if (i * sweep_tuning::threads < rest) {
            work(i, i * sweep_tuning::threads);
        }
    }
}

template <typename Code>
struct grouping_shared {
    Code codes[sweep_tuning::tile];
    uint32_t counts[sweep_tuning::threads]; /* of each part, and then its next place */
    uint32_t totals[LWI_WARP];
};

template <typename Code, typename Word>
LWI_DEVICE void group_keys(const sweep_arguments &sweep, grouping_shared<Code> &shared) {
    static_assert(sweep_tuning::most_parts < sweep_tuning::threads);
    const Code *keys = static_cast<const Code *>(sweep.job.keys) + own_place();
    const int shift = 8 * int(sizeof(Code)) - sweep.bits;
    Code codes[sweep_tuning::items] = {};
    for_places(sweep, [&](int i, int offset) { codes[i] = keys[offset]; });
    shared.counts[threadIdx.x] = 0;
    __syncthreads();
    for_places(sweep, [&](int i, int) {
        codes[i] = code_of(sweep.job.table, codes[i]);
        atomicAdd(&shared.counts[codes[i] >> shift], 1U);
    });
    __syncthreads();
    const uint32_t count = shared.counts[threadIdx.x];
    const uint32_t through = lwi_warp_scan<LW_SUM>(count);
    if (lwi_lane() == LWI_WARP - 1) {
        shared.totals[lwi_warp()] = through;
    }
    __syncthreads();
    const uint32_t start = through - count + lwi_sum_before(shared.totals, lwi_warp());
    shared.counts[threadIdx.x] = start;
    if (threadIdx.x <= 1U << sweep.bits) {
        sweep.starts[threadIdx.x * sweep.tiles + blockIdx.x] = uint16_t(start);
    }
    __syncthreads();
    uint16_t *places = sweep.places + own_place();
    for_places(sweep, [&](int i, int offset) {
        const uint32_t grouped = atomicAdd(&shared.counts[codes[i] >> shift], 1U);
        shared.codes[grouped] = codes[i];
        places[offset] = uint16_t(grouped);
    });
    __syncthreads();
    Word *words = static_cast<Word *>(sweep.words) + own_place();
    for_places(sweep, [&](int, int offset) { words[offset] = shared.codes[threadIdx.x + offset]; });
}

template <typename Code, typename Value>
struct groups_shared {
    static constexpr int warps = probe_tuning::threads / LWI_WARP;
    fetched_buckets<Code, Value> buckets;
    /* Each warp's unsettled codes, and their places. */
    Code codes[warps][2 * LWI_WARP];
    uint16_t places[warps][2 * LWI_WARP];
};

/* A warp takes one tile's codes of one part. Those that must search on wait until they fill it. */
template <typename Code, typename Value>
LWI_DEVICE void find_groups(const sweep_arguments &sweep, groups_shared<Code, Value> &shared) {
    using Word = sweep_word<Code, Value>;
    const lwi_table_job &job = sweep.job;
    const auto group = uint32_t(own_item() / LWI_WARP);
    if (group >= sweep.tiles << sweep.bits) {
        return;
    }
    const int end = sweep.starts[group + sweep.tiles];
    int first = sweep.starts[group];
    const uint32_t begin = group % sweep.tiles * sweep_tuning::tile;
    Word *words = static_cast<Word *>(sweep.words);
    /* An idle lane looks for the key 0, in the side bucket. */
    const auto read = [&](int place) {
        return place < end ? Code(__ldcs(words + (begin + place))) : empty_code<Code>;
    };
    const auto deliver = [&](int place, finding<Value> result) {
        __stcs(words + (begin + place), Word(result.value));
        if (job.flags != nullptr) {
            job.flags[begin + place] = result.found;
        }
    };
    Code *waiting_codes = shared.codes[lwi_warp()];
    uint16_t *waiting_places = shared.places[lwi_warp()];
    int waiting = 0;
    for (Code code = read(first + lwi_lane()); first < end; first += LWI_WARP) {
        const int place = first + lwi_lane();
        const Code next = read(place + LWI_WARP);
        const auto result = find_at_home(job, first_probe(job.table, code), shared.buckets);
        const unsigned unsettled = __ballot_sync(LWI_ALL_LANES, result.unsettled);
        if (result.unsettled) {
            const int turn = waiting + __popc(unsettled & lwi_lanes_below());
            waiting_codes[turn] = code;
            waiting_places[turn] = uint16_t(place);
        } else if (place < end) {
            deliver(place, result);
        }
        waiting += __popc(unsettled);
        code = next;
        __syncwarp();
        for (; waiting >= (first + LWI_WARP < end ? LWI_WARP : 1);
             waiting -= min(waiting, LWI_WARP)) {
            const int turn = waiting - 1 - lwi_lane();
            if (turn >= 0) {
                deliver(waiting_places[turn],
                        find_beyond<Value>(job, first_probe(job.table, waiting_codes[turn])));
            }
        }
    }
}

template <typename Value>
struct ungrouping_shared {
    Value values[sweep_tuning::tile];
};

/* The whole block calls this. The target may be the source. */
template <typename From, typename To, typename Value>
LWI_DEVICE void ungroup(const sweep_arguments &sweep, const From *source, To *target,
                        ungrouping_shared<Value> &shared) {
    To held[sweep_tuning::items] = {};
    uint32_t places[sweep_tuning::items] = {};
    source += own_place();
    target += own_place();
    for_places(sweep, [&](int i, int offset) { held[i] = To(source[offset]); });
    for_places(sweep, [&](int i, int offset) { places[i] = (sweep.places + own_place())[offset]; });
    for_places(sweep, [&](int i, int offset) { shared.values[threadIdx.x + offset] = held[i]; });
    __syncthreads();
    for_places(sweep, [&](int i, int offset) { target[offset] = To(shared.values[places[i]]); });
}

template <typename Word, typename Value>
LWI_DEVICE void ungroup_results(const sweep_arguments &sweep, ungrouping_shared<Value> &shared) {
    const lwi_table_job &job = sweep.job;
    if (job.results != nullptr) {
        ungroup(sweep, static_cast<const Word *>(sweep.words), static_cast<Value *>(job.results),
                shared);
    }
    if (job.flags != nullptr) {
        __syncthreads();
        ungroup(sweep, job.flags, job.flags, shared);
    }
}

#endif
