#include "cuda/launch.cuh"
#include "merge/columns.h"

struct columns_tuning {
    static constexpr int threads = 256;
    static constexpr int resident = 8;
    static constexpr int words_per_thread = 4;
};

template <bool Unpacks>
LWI_DEVICE void convert_words(const lwi_word_columns &packed, lwi_no_shared &) {
    constexpr int tile = columns_tuning::threads * columns_tuning::words_per_thread;
    const int64_t end = lwi_min(packed.count, (int64_t(blockIdx.x) + 1) * tile);
#pragma unroll 1
    for (int64_t place = int64_t(blockIdx.x) * tile + threadIdx.x; place < end;
         place += columns_tuning::threads) {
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
    const int64_t blocks = lwi_divide_up(packed.count, tuning::threads * tuning::words_per_thread);
    return packed.unpacks ? lwi_launch<convert_words<true>, tuning::threads, tuning::resident>(
                                context, blocks, packed)
                          : lwi_launch<convert_words<false>, tuning::threads, tuning::resident>(
                                context, blocks, packed);
}
