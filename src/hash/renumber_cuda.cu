/* A block takes a stretch of the batch, or as many slots of the table. */
#include "cuda/warp_scan.cuh"
#include "hash/renumber.h"

namespace {

enum { THREADS = 256, ITEMS = LWI_MARKS_PER_STRETCH / THREADS, RESIDENT = 6 };
static_assert(int(LWI_MARKS_PER_WORD) == int(LWI_WARP));

/* A warp's items are next to each other. */
LWI_DEVICE int64_t own_item(int nth) {
    return int64_t(blockIdx.x) * LWI_MARKS_PER_STRETCH + (lwi_warp() * ITEMS + nth) * LWI_WARP +
           lwi_lane();
}

template <typename Value>
LWI_DEVICE void read_values(const lwi_renumber_job &job, Value (&values)[ITEMS]) {
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        values[i] = own_item(i) < job.count ? static_cast<const Value *>(job.values)[own_item(i)]
                                            : ~Value(0);
    }
}

struct mark_shared {
    uint32_t totals[LWI_WARP];
};

template <typename Value>
LWI_DEVICE void mark(const lwi_renumber_job &job, mark_shared &shared) {
    Value values[ITEMS];
    read_values(job, values);
    lwi_marks own = {0, 0};
    uint32_t total = 0;
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        const unsigned bits = __ballot_sync(LWI_ALL_LANES, values[i] == job.first + own_item(i));
        own = lwi_lane() == i ? lwi_marks{bits, total} : own;
        total += __popc(bits);
    }
    if (lwi_lane() == 0) {
        shared.totals[lwi_warp()] = total;
    }
    __syncthreads();
    const uint32_t before = lwi_sum_before(shared.totals, lwi_warp());
    if (lwi_lane() < ITEMS) {
        job.marks[own_item(lwi_lane()) / LWI_MARKS_PER_WORD] = {own.bits, before + own.before};
    }
    if (threadIdx.x == THREADS - 1) {
        job.stretches[blockIdx.x] = before + total;
    }
}

template <typename Value>
LWI_DEVICE void number_batch(const lwi_renumber_job &job, lwi_no_shared &) {
    const int key_size = job.table.key_size;
    Value values[ITEMS];
    read_values(job, values);
    Value ids[ITEMS];
    uint64_t keys[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        ids[i] = Value(lwi_dense_id(&job, values[i]));
        keys[i] =
            values[i] == job.first + own_item(i) ? lwi_word_at(job.keys, own_item(i), key_size) : 0;
    }
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        if (values[i] == job.first + own_item(i)) {
            lwi_set_word(job.new_keys, int64_t(ids[i] - job.first), key_size, keys[i]);
        }
        if (own_item(i) < job.count) {
            static_cast<Value *>(job.values)[own_item(i)] = ids[i];
        }
    }
}

template <typename Value>
LWI_DEVICE void number_table(const lwi_renumber_job &job, lwi_no_shared &) {
    const lwi_table &table = job.table;
    const int slot_bits = table.key_size == 4 ? 3 : 2;
    const size_t bucket_bytes = LWI_CODE_BYTES + (sizeof(Value) << slot_bits);
    const auto place_of = [&](int64_t slot) {
        char *values = table.memory + (slot >> slot_bits) * bucket_bytes + LWI_CODE_BYTES;
        return reinterpret_cast<Value *>(values) + (slot & ((1 << slot_bits) - 1));
    };
    const int64_t slots = (int64_t(table.buckets) + 1) << slot_bits;
    Value values[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        values[i] = own_item(i) < slots ? *place_of(own_item(i)) : ~Value(0);
    }
#pragma unroll
    for (Value &value : values) {
        value = Value(lwi_dense_id(&job, value));
    }
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        if (own_item(i) < slots) {
            *place_of(own_item(i)) = values[i];
        }
    }
}

template <auto Kernel>
lw_status launch(lw_context *context, int64_t items, const lwi_renumber_job &job) {
    return lwi_launch<Kernel, THREADS, RESIDENT>(context,
                                                 lwi_divide_up(items, LWI_MARKS_PER_STRETCH), job);
}

template <typename Value>
lw_status renumber(lw_context *context, const lwi_renumber_job &job) {
    return job.step == LWI_MARK ? launch<mark<Value>>(context, job.count, job)
           : job.step == LWI_NUMBER_BATCH
               ? launch<number_batch<Value>>(context, job.count, job)
               : launch<number_table<Value>>(context, lwi_slot_count(&job.table), job);
}

} // namespace

lw_status lwi_renumber_cuda(lw_context *context, const void *untyped) {
    const auto &job = *static_cast<const lwi_renumber_job *>(untyped);
    return job.table.value_size == 4 ? renumber<uint32_t>(context, job)
                                     : renumber<uint64_t>(context, job);
}
