/* The kernels that add keys to a table, with a thread for each key.
 *
 * To let the last of a key's values win, its threads first leave the least of their ranks, counted
 * from the batch's end, where the value will go. A second launch replaces each rank by its value.
 */
#ifndef LWI_HASH_CLAIMS_CUH
#define LWI_HASH_CLAIMS_CUH

#include "hash/evict.h"
#include "hash/step.cuh"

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
    const int64_t nth = step.first_claim + own_item();
    if (nth < step.claims) {
        const auto rank = step.chosen != nullptr ? step.chosen[nth] : uint32_t(nth);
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
            step.ranked[nth] = first ? place : nullptr;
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
        values[i] = places[i] != nullptr ? lwi_word_at(places[i], 0, size) : UINT64_MAX;
    }
#pragma unroll
    for (int i = 0; i < items; i++) {
        places[i] = values[i] < uint64_t(job.count) ? places[i] : nullptr;
        values[i] = places[i] != nullptr ? given_value(job, job.count - 1 - int64_t(values[i])) : 0;
    }
#pragma unroll
    for (int i = 0; i < items; i++) {
        if (places[i] != nullptr) {
            lwi_set_word(places[i], 0, size, values[i]);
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
            const uint64_t value = lwi_word_at(value_of(source, codes, slot), 0, source.value_size);
            const Code code = !side ? held : held == 0 ? empty_code<Code> : Code(source.erased);
            lwi_set_word(claim(step, code, added), 0, source.value_size, value);
        }
    }
    count(step, added);
}

/* Brings any strays home, and posts the tally. A crowded table is about to be rebuilt, and its
 * strays can be found until then. */
template <typename Code>
LWI_DEVICE void close_step(const probe_arguments &step, lwi_no_shared &) {
    counter &first = *step.counters;
    const uint32_t listed = first.crowded != 0 ? 0 : min(first.strays, step.stray_room);
    lwi_evictor evictor = {};
    evictor.table = step.job.table;
    evictor.locks = step.sketch;
    evictor.overflowed = listed < first.strays;
    /* Walks diverge, so a short list is spread over many warps. */
    const int64_t warps = int64_t(gridDim.x) * (probe_tuning::threads / LWI_WARP);
    int64_t next = lwi_lane() * warps + own_item() / LWI_WARP;
    for (bool busy = false; __any_sync(LWI_ALL_LANES, busy || next < listed);) {
        if (!busy && next < listed) {
            lwi_start_stray(&evictor, step.strays[next]);
            next += warps * LWI_WARP;
            busy = true;
        }
        busy = busy && !lwi_move_stray(&evictor, sizeof(Code));
    }
    const int buried = __reduce_add_sync(LWI_ALL_LANES, evictor.buried);
    if (lwi_lane() == 0 && buried != 0) {
        atomicAdd(&step.counters[blockIdx.x % probe_tuning::counters].buried, buried);
    }
    if (evictor.overflowed) {
        lwi_store_relaxed(&first.overflowed, 1U);
    }
    post_tally(step);
}

template <typename Code>
LWI_DEVICE void hash_keys(const probe_arguments &step, lwi_no_shared &) {
    Code codes[probe_tuning::items_per_streaming_thread] = {};
    if (step.codes != nullptr) {
        read_codes(step, codes);
    }
#pragma unroll
    for (int i = 0; i < probe_tuning::items_per_streaming_thread; i++) {
        const int64_t item = own_item(i);
        if (item < step.job.count && step.codes != nullptr) {
            static_cast<Code *>(step.codes)[item] = codes[i];
        }
        if (item < step.job.count && step.positions != nullptr) {
            lwi_set_word(step.positions, item, step.job.table.value_size,
                         step.job.first_value + uint64_t(item));
        }
    }
}

#endif
