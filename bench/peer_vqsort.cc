/* Highway's vqsort. It sorts in place and is not stable, so it is given, untimed, a fresh copy of
 * the keys, or 64-bit words that hold a key above its position. */
#include "peers.h"

#include <cstring>
#include <hwy/contrib/sort/vqsort.h>

template <typename Key>
static lw_status sort(void *keys, int64_t count) {
    static const hwy::Sorter sorter;
    sorter(static_cast<Key *>(keys), static_cast<size_t>(count), hwy::SortAscending());
    return LW_OK;
}

static lw_status reset(const bench_work *work) {
    if (work->what->operation == BENCH_SORT) {
        std::memcpy(work->output, work->input, bench_output_bytes(work));
        return LW_OK;
    }
    const auto *keys = static_cast<const uint32_t *>(work->input);
    for (int64_t i = 0; i < work->count; i++) {
        static_cast<uint64_t *>(work->spare)[i] = uint64_t{keys[i]} << 32 | i;
    }
    return LW_OK;
}

static lw_status run(const bench_work *work) {
    if (work->what->operation != BENCH_SORT) {
        return sort<uint64_t>(work->spare, work->count);
    }
    switch (work->what->type) {
    case LW_I16:
        return sort<int16_t>(work->output, work->count);
    case LW_U32:
        return sort<uint32_t>(work->output, work->count);
    case LW_F32:
        return sort<float>(work->output, work->count);
    case LW_F64:
        return sort<double>(work->output, work->count);
    default:
        return sort<uint64_t>(work->output, work->count);
    }
}

static lw_status unpack(const bench_work *work) {
    const bench_operation operation = work->what->operation;
    void *positions = operation == BENCH_ARGSORT ? work->output : work->side_output;
    for (int64_t i = 0; operation != BENCH_SORT && i < work->count; i++) {
        const uint64_t pair = static_cast<const uint64_t *>(work->spare)[i];
        static_cast<uint32_t *>(work->output)[i] = static_cast<uint32_t>(pair >> 32);
        static_cast<uint32_t *>(positions)[i] = static_cast<uint32_t>(pair);
    }
    return LW_OK;
}

const bench_peer bench_vqsort = {"vqsort", nullptr, reset, run, unpack};
