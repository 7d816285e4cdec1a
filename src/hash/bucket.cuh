/* One thread's search of a table, and its claim of a slot.
 *
 * While a kernel claims, slots only go from empty to taken. So a stale view of a bucket does no
 * harm: it can only offer a slot that the compare-and-swap then refuses. */
#ifndef LWI_HASH_BUCKET_CUH
#define LWI_HASH_BUCKET_CUH

#include "cuda/packet.cuh"
#include "cuda/ptx.cuh"
#include "hash/table.h"

/* Codes are `unsigned` or `unsigned long long`, as the atomic functions want. */
using wide_word = unsigned long long;

template <typename Code>
constexpr int slots_of = LWI_CODE_BYTES / sizeof(Code);
template <typename Code>
constexpr Code empty_code = ~Code(0);

template <typename Code>
LWI_DEVICE Code code_of(const lwi_table &table, Code key) {
    return sizeof(Code) == 4 ? lwi_hash_32(uint32_t(key), table.multiplier)
                             : Code(lwi_hash_64(key, table.multiplier));
}

/* A code as it is stored, and the bucket that it has got to. */
template <typename Code>
struct probe {
    Code code;
    uint32_t bucket;
};

template <typename Code>
LWI_DEVICE probe<Code> first_probe(const lwi_table &table, Code code) {
    if (code == empty_code<Code> || code == Code(table.erased)) {
        return {Code(code != empty_code<Code>), table.buckets};
    }
    return {code, lwi_home_bucket(table.buckets, uint32_t(code >> (8 * sizeof code - 32)))};
}

template <typename Code>
LWI_DEVICE Code *codes_of(const lwi_table &table, uint32_t bucket) {
    const auto bytes = uint32_t(lwi_bucket_bytes(sizeof(Code), table.value_size));
    return reinterpret_cast<Code *>(table.memory + uint64_t(bucket) * bytes);
}

template <typename Code>
LWI_DEVICE void *value_of(const lwi_table &table, Code *codes, int slot) {
    return reinterpret_cast<char *>(codes) + LWI_CODE_BYTES + slot * table.value_size;
}

LWI_DEVICE uint64_t empty_value(int size) {
    return size == 4 ? UINT32_MAX : UINT64_MAX;
}

struct bucket_view {
    int slot;       /* that holds the code, or -1 */
    unsigned empty; /* a bit for each slot */
};

template <typename Code>
LWI_DEVICE bucket_view view_bucket(const Code *codes, Code code) {
    constexpr int half = slots_of<Code> / 2;
    const lwi_packet<Code> halves[] = {lwi_load_packet<half>(codes),
                                       lwi_load_packet<half>(codes + half)};
    bucket_view view = {-1, 0};
#pragma unroll
    for (int slot = 0; slot < slots_of<Code>; slot++) {
        const Code held = halves[slot / half].items[slot % half];
        view.slot = held == code ? slot : view.slot;
        view.empty |= held == empty_code<Code> ? 1U << slot : 0;
    }
    return view;
}

/* Leaves `codes` at the bucket where the search ended. `at` is the nth of its `probes`. */
template <typename Code>
LWI_DEVICE bucket_view search(const lwi_table_job &job, probe<Code> at, Code *&codes,
                              uint32_t probes = 1) {
    for (;; probes++) {
        codes = codes_of<Code>(job.table, at.bucket);
        const bucket_view view = view_bucket(codes, at.code);
        if (view.slot >= 0 || view.empty != 0 || probes == job.probes) {
            return view;
        }
        at.bucket = lwi_next_bucket(&job.table, at.bucket, uint32_t(at.code), probes);
    }
}

/* Returns the slot that holds the code, or -1 if the bucket is full of others. Each code tries the
 * slots in its own order, so that different ones seldom compete. */
template <typename Code>
LWI_DEVICE int claim_in_bucket(Code *codes, Code code, bool &added) {
    constexpr int slots = slots_of<Code>;
    const bucket_view view = view_bucket(codes, code);
    if (view.slot >= 0) {
        return view.slot;
    }
    const int first = int(code >> 5) & (slots - 1);
    unsigned untried = (view.empty | view.empty << slots) >> first & ((1U << slots) - 1);
    for (; untried != 0; untried &= untried - 1) {
        const int slot = (first + __ffs(int(untried)) - 1) & (slots - 1);
        const Code held = atomicCAS(codes + slot, empty_code<Code>, code);
        added = held == empty_code<Code>;
        if (added || held == code) {
            return slot;
        }
    }
    return -1;
}

#endif
