#include "merge/columns.h"
#include "sort/any_key.cuh"

struct columns_tuning {
    static constexpr int threads = 256;
    static constexpr int resident = 8;
    static constexpr int ranked_per_thread = 8;
};

template <bool Unpacks>
LWI_DEVICE void convert_words(const lwi_word_columns &packed, lwi_no_shared &) {
    const int64_t threads = int64_t(gridDim.x) * columns_tuning::threads;
#pragma unroll 1
    for (int64_t place = int64_t(blockIdx.x) * columns_tuning::threads + threadIdx.x;
         place < packed.count; place += threads) {
        if constexpr (Unpacks) {
            lwi_unpack_word(&packed, place);
        } else {
            lwi_pack_word(&packed, place);
        }
    }
}

lw_status lwi_convert_words_cuda(lw_context *context, const void *job) {
    using tuning = columns_tuning;
    const auto &packed = *static_cast<const lwi_word_columns *>(job);
    const int64_t blocks = lwi_resident_blocks(
        context, lwi_divide_up(packed.count, tuning::threads), tuning::resident);
    return packed.unpacks ? lwi_launch<convert_words<true>, tuning::threads, tuning::resident>(
                                context, blocks, packed)
                          : lwi_launch<convert_words<false>, tuning::threads, tuning::resident>(
                                context, blocks, packed);
}

struct row_rank_arguments {
    lwi_columns_job job;
    key_format formats[LW_MAX_SORT_COLUMNS];
    value_format values;
};

struct row_rank_shared {
    uint32_t counts[columns_tuning::threads / LWI_WARP];
};

/* Counts the thread's `tied` rows that this column puts before the block's, and keeps those that
 * still tie. */
LWI_DEVICE uint32_t count_ahead(const key_format &format, const void *keys, unsigned &tied) {
    constexpr int held = columns_tuning::ranked_per_thread;
    const lwi_key_kind kind = {format.size, format.floats};
    uint64_t others[held];
    with_unit(format.size, [&](auto zero) {
        const auto *own = static_cast<const decltype(zero) *>(keys) + threadIdx.x;
#pragma unroll
        for (int i = 0; i < held; i++) {
            others[i] = (tied >> i & 1) != 0 ? own[i * columns_tuning::threads] : 0;
        }
    });
    const uint64_t own = lwi_number_at(keys, blockIdx.x, kind, format.order);
    uint32_t ahead = 0;
#pragma unroll
    for (int i = 0; i < held; i++) {
        const uint64_t other = lwi_key_number(others[i], kind, format.order);
        ahead += other < own ? tied >> i & 1 : 0;
        tied &= other == own ? ~0U : ~(1U << i);
    }
    return ahead;
}

/* A bit for each of the thread's rows that is before `end`. */
LWI_DEVICE unsigned rows_before(uint32_t end) {
    return (1U << (end + columns_tuning::threads - 1 - threadIdx.x) / columns_tuning::threads) - 1;
}

/* A few rows take one launch, in which a block compares its row with all the others. */
LWI_DEVICE void rank_rows(const row_rank_arguments &sort, row_rank_shared &shared) {
    const lwi_columns_job &job = sort.job;
    const uint32_t row = blockIdx.x;
    unsigned tied = rows_before(gridDim.x);
    uint32_t ahead = 0;
    for (int column = 0; column < job.column_count && tied != 0; column++) {
        ahead += count_ahead(sort.formats[column], job.columns[column].keys, tied);
    }
    ahead = __reduce_add_sync(LWI_ALL_LANES, ahead + __popc(tied & rows_before(row)));
    if (lwi_lane() == 0) {
        shared.counts[lwi_warp()] = ahead;
    }
    __syncthreads();
    const uint32_t rank = lwi_sum_before(shared.counts, LWI_COUNT_OF(shared.counts));
    const int thread = int(threadIdx.x);
    if (thread < job.column_count && job.columns[thread].sorted != nullptr) {
        const int size = sort.formats[thread].size;
        copy_value({size, size}, job.columns[thread].keys, row, job.columns[thread].sorted, rank);
    } else if (thread == LWI_WARP && job.value_size != 0) {
        copy_value(sort.values, job.values, row, job.sorted_values, rank);
    } else if (thread == LWI_WARP && job.indices != nullptr) {
        lwi_set_bits(job.indices, sort.values.size, rank, row);
    }
}

lw_status lwi_sort_columns_cuda(lw_context *context, const void *untyped) {
    using tuning = columns_tuning;
    const auto &job = *static_cast<const lwi_columns_job *>(untyped);
    if (job.count > tuning::threads * tuning::ranked_per_thread) {
        return lwi_sort_columns_host(context, untyped);
    }
    const size_t size = job.indices != nullptr ? lw_type_size(job.index_type) : job.value_size;
    row_rank_arguments sort = {job, {}, value_format_of(size, job.values, job.sorted_values)};
    for (int i = 0; i < job.column_count; i++) {
        const lw_sort_column &column = job.columns[i];
        sort.formats[i] = key_format_of(column.type, lwi_order_of(column.type, column.descending));
    }
    return lwi_launch<rank_rows, tuning::threads>(context, job.count, sort);
}
